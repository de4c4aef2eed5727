// SPDX-License-Identifier: MIT
/*
 * Gets hold of the files that processes map, before they are deleted or their namespace goes.
 * Nothing is read until a sample needs it.
 */
#include "internal.h"

#include <elf.h>
#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#define DELETED " (deleted)"
#define LARGEST_VDSO (64 << 10)
#define COMPARED_BYTES 1024
#define SPARE_DESCRIPTORS 128 /* for the rest of ktally */

bool user_file_has_changed(const struct user_file *file)
{
	struct stat now;

	return file->fd >= 0 && (fstat(file->fd, &now) || !file_is_unchanged(&file->status, &now));
}

static bool is_same_file(const void *item, const void *key)
{
	const struct user_file *file = item;
	const struct user_mapping *mapping = key;

	return file->inode == mapping->inode && file->device == mapping->device &&
	       !strcmp(file->image.path ?: file->image.name, mapping->path) &&
	       !user_file_has_changed(file);
}

/* One that could not be opened is never shared: what is at its path next time may be another. */
static void index_file(struct processes *processes, struct user_file *file)
{
	if (!file->is_anonymous && file->fd >= 0)
		hashset_add(&processes->files_by_path,
			    hash_text(file->image.path ?: file->image.name), file);
}

static struct user_file *add_file(struct processes *processes)
{
	struct user_file *file = *vec_push(&processes->files, NEW(struct user_file));

	file->fd = -1;
	return file;
}

/* overlayfs and btrfs give stat() another device than a mapping, and overlayfs adds high bits. */
static bool has_identity(const struct user_file *file)
{
	struct statfs system;

	if (file->status.st_dev == file->device)
		return file->status.st_ino == file->inode;
	return (uint32_t)file->status.st_ino == (uint32_t)file->inode &&
	       !fstatfs(file->fd, &system) &&
	       (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

/* A file that is overwritten keeps its inode, and a new one may be given a deleted one's. */
static bool was_written_since(const struct user_file *file, uint64_t mapped_ns)
{
	uint64_t age_ns = clock_wall_ns() - file_modified_ns(&file->status);

	return mapped_ns && age_ns < clock_monotonic_ns() - mapped_ns;
}

static bool leaves_descriptors(int fd)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) || (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur;
}

static const char *open_or_explain(struct user_file *file, uint64_t mapped_ns, const char *path)
{
	AUTO(error_guard) struct error *error = file_open_regular(path, &file->fd, &file->status);

	if (error ? error->number == EMFILE : !leaves_descriptors(file->fd))
		return TOO_MANY_FILES;
	if (error || !has_identity(file) || was_written_since(file, mapped_ns))
		return "it is gone, replaced or unreadable; run as root, and keep it";
	return NULL;
}

/* It frees the path. */
static void try_path(struct user_file *file, uint64_t mapped_ns, char *path)
{
	if (file->fd < 0)
		file->failure = open_or_explain(file, mapped_ns, path);
	if (file->failure)
		guard_close(&file->fd);
	free(path);
}

static void open_mapped(const struct processes *processes, struct user_file *file, int pid,
			const struct user_mapping *mapping, uint64_t mapped_ns)
{
	if (processes->proc_is_ours) {
		try_path(file, mapped_ns,
			 text_format("/proc/%d/map_files/%llx-%llx", pid,
				     (unsigned long long)mapping->start,
				     (unsigned long long)mapping->end));
		try_path(file, mapped_ns, text_format("/proc/%d/root%s", pid, mapping->path));
		try_path(file, mapped_ns, text_format("/proc/%d/exe", pid));
	}
	try_path(file, mapped_ns, text_copy(mapping->path));
}

static void keep_vdso(struct user_file *file, const void *vdso, size_t size)
{
	file->fd = memfd_create("ktally-vdso", MFD_CLOEXEC);
	if (file->fd >= 0 && (write(file->fd, vdso, size) < 0 || fstat(file->fd, &file->status)))
		guard_close(&file->fd);
}

/* Every 64-bit process has the same one as we do. Its section headers come last. */
static void copy_own_vdso(struct user_file *file)
{
	const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (vdso)
		keep_vdso(file, vdso, vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr));
}

static void copy_32_bit_vdso(const struct processes *processes, struct user_file *file, int pid,
			     const struct user_mapping *mapping)
{
	AUTO(memory_release) struct user_memory memory = memory_of_thread(processes, pid);
	size_t size = MIN(mapping->end - mapping->start, LARGEST_VDSO);
	AUTO_FREE char *vdso = mem_zeroed(1, size);

	if (memory_read(&memory, mapping->start, vdso, size))
		keep_vdso(file, vdso, size);
}

static bool is_foreign(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) != 0;
}

static struct user_file *new_file(struct processes *processes, const struct user_mapping *mapping)
{
	struct user_file *file = add_file(processes);
	const char *path = arena_text(&file->arena, mapping->path, strlen(mapping->path));

	file->image = (struct image){ .kind = IMAGE_USER, .name = basename(path) };
	file->image.path = mapping->inode ? path : NULL;
	file->device = mapping->device;
	file->inode = mapping->inode;
	return file;
}

struct user_file *user_file_of(struct processes *processes, int pid,
			       const struct user_mapping *mapping, uint64_t mapped_ns)
{
	size_t suffix = text_ends(mapping->path, DELETED) ? strlen(DELETED) : 0;
	AUTO_FREE char *path = text_copy_part(mapping->path, strlen(mapping->path) - suffix);
	bool is_vdso = !strcmp(path, "[vdso]");
	struct user_mapping plain = *mapping;
	struct user_file *file;

	if (mapping_is_anonymous(mapping))
		return NULL;
	plain.path = is_vdso && mapping->start <= UINT32_MAX ? "[vdso32]" : path;
	file = hashset_find(&processes->files_by_path, hash_text(plain.path), is_same_file, &plain);
	if (file)
		return file;
	file = new_file(processes, &plain);
	if (file->inode)
		open_mapped(processes, file, pid, &plain, mapped_ns);
	else if (mapping->start > UINT32_MAX)
		copy_own_vdso(file);
	else
		copy_32_bit_vdso(processes, file, pid, mapping);
	file->is_foreign = is_foreign(file->fd);
	index_file(processes, file);
	return file;
}

struct user_file *user_file_anonymous(struct processes *processes, int pid)
{
	struct user_file *file = add_file(processes);

	file->is_anonymous = true;
	file->image = (struct image){ .kind = IMAGE_GENERATED, .name = "[jit]" };
	if (processes->proc_is_ours) {
		perf_map_prepare(file, pid);
		file->runtime_flags = runtime_read_flags(pid);
	}
	if (file->fd >= 0 && !leaves_descriptors(file->fd)) {
		guard_close(&file->fd);
		file->failure = TOO_MANY_FILES;
	}
	return file;
}

struct program *user_file_program(const struct processes *processes, struct user_file *file,
				  int pid)
{
	AUTO_FREE char *root = NULL;

	if (user_file_has_changed(file)) {
		file->failure = "it was overwritten during the run; replace it with mv instead";
		return NULL;
	}
	if (file->is_read || file->fd < 0)
		return file->program;
	file->is_read = true;
	root = processes->proc_is_ours ? text_format("/proc/%d/root", pid) : NULL;
	file->program = program_open(file->fd, file->image.path, root);
	if (file->program)
		file->image.build_id = program_build_id(file->program);
	else
		file->failure = "it is not a sound ELF file; check it with readelf";
	return file->program;
}

/* Blank memory would equal the padding in any file. */
bool user_file_is_in(const struct processes *processes, int pid, const struct region *region)
{
	AUTO(memory_release) struct user_memory memory = memory_of_thread(processes, pid);
	char in_memory[COMPARED_BYTES], in_file[COMPARED_BYTES], blank[COMPARED_BYTES] = {};

	return memory_read(&memory, region->start, in_memory, COMPARED_BYTES) &&
	       pread(region->file->fd, in_file, COMPARED_BYTES,
		     (off_t)(region->start - region->bias)) == COMPARED_BYTES &&
	       !memcmp(in_memory, in_file, COMPARED_BYTES) &&
	       memcmp(in_memory, blank, COMPARED_BYTES) != 0;
}

static void user_file_free(struct user_file *file)
{
	program_free(file->program);
	guard_close(&file->fd);
	hashset_release(&file->locations[0]);
	hashset_release(&file->locations[1]);
	hashset_release(&file->variable_names);
	perf_map_release(file);
	arena_release(&file->arena);
	free(file);
}

void user_files_sweep(struct processes *processes)
{
	size_t kept = 0;

	hashset_release(&processes->files_by_path);
	vec_for_each(each, &processes->files) {
		struct user_file *file = *each;

		if (!file->is_in_use) {
			user_file_free(file);
			continue;
		}
		file->is_in_use = false;
		index_file(processes, file);
		processes->files.at[kept++] = file;
	}
	processes->files.len = kept;
}
