// SPDX-License-Identifier: MIT
/*
 * The search for a debug file: it tries paths in turn, and records what was wrong with each.
 * A file's build id decides, never its name.
 */
#include "internal.h"

#include <ctype.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct {
	const char *name; /* how uname's begins */
	unsigned int machine;
} architectures[] = {
	{ "x86_64", EM_X86_64 }, { "aarch64", EM_AARCH64 }, { "riscv", EM_RISCV },
	{ "ppc64", EM_PPC64 },	 { "s390", EM_S390 },	    { "i686", EM_386 },
	{ "arm", EM_ARM },
};

static const char *architecture_of(const struct debug_file *file)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
		if (architectures[i].machine == file->header.e_machine)
			return architectures[i].name;
	}
	return "another architecture";
}

static bool is_foreign(const struct search *search, const struct debug_file *file)
{
	if (search->image.kind != IMAGE_KERNEL && search->image.kind != IMAGE_MODULE)
		return false;
	for (size_t i = 0; search->architecture && i < ARRAY_SIZE(architectures); i++) {
		if (text_starts(search->architecture, architectures[i].name))
			return architectures[i].machine != file->header.e_machine;
	}
	return false;
}

static char *without_packing(const char *name)
{
	static const char *const packings[] = { ".gz", ".xz", ".zst", NULL };
	const char *dot = strrchr(name, '.');

	return dot && text_is_one_of(dot, packings) ? text_copy_part(name, (size_t)(dot - name)) :
						      text_copy(name);
}

bool is_debug_ending(const char *ending)
{
	AUTO_FREE char *plain = without_packing(ending);

	/* Unless a package says otherwise, rpm puts "-VERSION-RELEASE.ARCH" before ".debug". */
	if (*plain == '-' && isdigit((unsigned char)plain[1]))
		return text_ends(plain, ".debug");
	return !*plain || !strcmp(plain, ".debug");
}

static bool is_kernel_file_name(const char *name)
{
	AUTO_FREE char *plain = without_packing(name);

	return !strcmp(plain, "vmlinux") || text_starts(plain, "vmlinux-") ||
	       text_starts(plain, "vmlinux.debug") || !strcmp(plain, "vmlinux.unstripped");
}

bool image_has_file_name(const struct image *image, const char *path)
{
	const char *name = basename(path), *wanted = image->name;

	if (image->kind == IMAGE_KERNEL)
		return is_kernel_file_name(name);
	if (image->kind == IMAGE_USER && !strcmp(name, wanted))
		return true;
	/* The kernel turns each '-' in a module's name into '_'. */
	for (; *wanted && (*name == *wanted || (*name == '-' && *wanted == '_')); wanted++)
		name++;
	if (*wanted)
		return false;
	if (text_starts(name, ".ko"))
		return is_debug_ending(name + strlen(".ko"));
	return text_starts(name, ".debug") && is_debug_ending(name);
}

static bool names_other_image(const struct search *search, const char *path)
{
	const char *name = basename(path);

	return (strstr(name, ".ko") || text_starts(name, "vmlinux")) &&
	       !image_has_file_name(&search->image, path);
}

const char *search_text(struct search *search, const char *text)
{
	return text ? arena_text(&search->arena, text, strlen(text)) : NULL;
}

static void record(struct search *search, const char *path, enum debug_outcome outcome,
		   const char *detail)
{
	vec_push(&search->result.attempts,
		 (struct debug_attempt){ search_text(search, path), outcome,
					 search_text(search, detail) });
}

void search_release(struct search *search)
{
	vec_release(&search->result.attempts);
	debug_file_free(search->result.file);
	debug_file_free(search->result.stripped);
	arena_release(&search->arena);
}

bool search_has_sound_id(const struct search *search)
{
	const char *id = search->image.build_id;

	return id && *id && !id[strspn(id, "0123456789abcdef")];
}

void search_build_id(struct search *search, const char *root, const char *folder)
{
	const char *id = search->image.build_id;

	if (strlen(id) > 2)
		search_try(search, "%s%s/.build-id/%.2s/%s.debug", root, folder, id, id + 2);
}

void search_debuglink(struct search *search, const char *root, const char *folder, const char *link)
{
	if (!link || strchr(link, '/'))
		return;
	search_try(search, "%s/%s", folder, link);
	search_try(search, "%s/.debug/%s", folder, link);
	search_try(search, "%s" DEBUG_FOLDER "%s/%s", root,
		   folder + (text_starts(folder, root) ? strlen(root) : 0), link);
}

void search_servers(struct search *search)
{
	AUTO(error_guard) struct error *error = NULL;
	AUTO_FREE char *path = NULL;

	if (search->has_asked_servers || !search_has_sound_id(search) || search->result.file ||
	    !search->debuginfo->options.uses_debuginfod)
		return;
	search->has_asked_servers = true;
	error = search_download(search, &path);
	if (error)
		record(search, "debuginfod", DEBUG_NOT_SERVED, error->cause);
	else
		search_try(search, "%s", path);
}

static char *real_folder(const struct debug_file *file)
{
	AUTO_FREE char *real = realpath(file->path, NULL);

	return path_folder(real ?: file->path);
}

static void follow_debuglink(struct search *search, const struct debug_file *file)
{
	AUTO_FREE char *named_folder = path_folder(file->path);
	AUTO_FREE char *folder = real_folder(file);
	GElf_Word crc;
	const char *link = dwelf_elf_gnu_debuglink(file->elf, &crc);

	/* No tool makes a chain of links, and each file in one would be held in memory. */
	if (!link || strchr(link, '/') || search->is_following_link)
		return;
	search->is_following_link = true;
	search_try(search, "%s/%s", named_folder, link);
	search_debuglink(search, search->debuginfo->options.root, folder, link);
	search->is_following_link = false;
}

/* The folder stands for DEBUG_FOLDER, or for the root of an unpacked package. */
static void try_alt_folder(struct search *alt, const char *root, const char *folder,
			   const char *link)
{
	search_build_id(alt, root, folder);
	search_try(alt, "%s%s/%s", root, folder, link);
	if (text_starts(link, DEBUG_FOLDER))
		search_try(alt, "%s%s%s", root, folder, link + strlen(DEBUG_FOLDER));
}

static struct debug_file *find_alt_file(const struct search *search, const struct debug_file *file,
					const char *link, const char *id)
{
	const struct debuginfo_options *options = &search->debuginfo->options;
	AUTO(search_release)
	struct search alt = { FIND_ALT_FILE, search->debuginfo, .image = search->image };
	AUTO_FREE char *folder = real_folder(file);

	alt.image.build_id = id;
	search_try(&alt, "%s/%s", *link == '/' ? "" : folder, link);
	try_alt_folder(&alt, options->root, DEBUG_FOLDER, link);
	vec_for_each(path, &options->paths) {
		search_try(&alt, "%s", *path);
		try_alt_folder(&alt, "", *path, link);
	}
	search_servers(&alt);
	return TAKE(alt.result.file);
}

/*
 * dwz moves the DWARF that files share into an alt file. Left to itself, libdw would open whatever
 * the link names, a FIFO included, and trust it.
 */
static struct error *attach_alt_file(const struct search *search, struct debug_file *file)
{
	AUTO_BUFFER struct buffer id = {};
	const char *link;
	const void *bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &link, &bytes);

	if (size <= 0)
		return NULL;
	for (ssize_t i = 0; i < size; i++)
		buffer_printf(&id, "%02x", ((const uint8_t *)bytes)[i]);
	file->alt = find_alt_file(search, file, link, id.text);
	if (!file->alt)
		return error_new("part of its DWARF belongs in %s, which does not hold it", link);
	/* One that holds only strings is valid, but elfutils 0.188 does not think so. */
	if (!debug_file_begin_dwarf(file->alt))
		return error_new("part of its DWARF is in %s, which libdw cannot read: %s",
				 file->alt->path, dwarf_errmsg(-1));
	if (dwelf_dwarf_gnu_debugaltlink(file->alt->dwarf, &link, &bytes) > 0)
		return error_new("its DWARF is corrupt: %s has a supplement of its own",
				 file->alt->path);
	dwarf_setalt(file->dwarf, file->alt->dwarf);
	return NULL;
}

static struct error *read_dwarf(const struct search *search, struct debug_file *file)
{
	TRY(debug_file_open_dwarf(file));
	if (!file->dwarf)
		return NULL;
	TRY(attach_alt_file(search, file));
	return debug_file_index_units(file);
}

static struct error *open_in_place(const char *path, struct debug_file **opened)
{
	AUTO_CLOSE int fd = -1;
	struct stat status;

	TRY(file_open_regular(path, &fd, &status));
	TRY(debug_file_begin(fd, opened));
	(*opened)->fd = fd;
	fd = -1;
	return NULL;
}

static struct error *open_candidate(const struct search *search, const char *path,
				    struct debug_file **opened)
{
	struct debuginfo *debuginfo = search->debuginfo;

	if (search->goal == FIND_NAMES_IN_PLACE)
		return open_in_place(path, opened);
	if (search->goal != FIND_LINES || !debuginfo->preopened ||
	    strcmp(debuginfo->preopened->path, path) != 0)
		return debug_file_open(path, opened);
	*opened = TAKE(debuginfo->preopened);
	return NULL;
}

static enum debug_outcome check_candidate(struct search *search, const char *path,
					  struct debug_file **opened, struct buffer *detail)
{
	AUTO(error_guard) struct error *error = open_candidate(search, path, opened);
	struct debug_file *file = *opened;

	if (error && (error->number == ENOENT || error->number == ENOTDIR))
		return DEBUG_ABSENT;
	if (!error && is_foreign(search, file)) {
		buffer_printf(detail, "it is for %s, not %s", architecture_of(file),
			      search->architecture);
		return DEBUG_FOREIGN;
	}
	if (!error && text_compare(file->build_id, search->image.build_id)) {
		buffer_printf(detail, "the file has %s, the loaded code %s",
			      file->build_id ?: "none", search->image.build_id);
		return DEBUG_OTHER_BUILD;
	}
	if (!error && search->goal == FIND_ALT_FILE)
		return DEBUG_FOUND;
	if (!error && search->goal != FIND_LINES)
		return symbol_reader_open(file->elf, SHT_SYMTAB).count ? DEBUG_FOUND :
									 DEBUG_STRIPPED;
	error = error ?: read_dwarf(search, file);
	if (error) {
		search->shortage = shortage_remedy(error->number) ?: search->shortage;
		buffer_puts(detail, error->cause);
		return error->number ? DEBUG_UNREADABLE : DEBUG_DAMAGED;
	}
	if (file->units.len)
		return DEBUG_FOUND;
	return debug_file_was_stripped(file) ? DEBUG_STRIPPED : DEBUG_WITHOUT_G;
}

static void try_path(struct search *search, const char *path)
{
	AUTO(debug_file_guard) struct debug_file *file = NULL;
	AUTO_BUFFER struct buffer detail = {};
	struct debug_search *result = &search->result;
	enum debug_outcome outcome = check_candidate(search, path, &file, &detail);
	bool is_same_build = file && !text_compare(file->build_id, search->image.build_id);

	if (outcome != DEBUG_ABSENT && !is_same_build && names_other_image(search, path))
		record(search, path, DEBUG_UNRELATED, NULL);
	else
		record(search, path, outcome, detail.text);

	if (outcome == DEBUG_FOUND) {
		result->file = TAKE(file);
		result->file->code = result->stripped;
	} else if ((outcome == DEBUG_STRIPPED || outcome == DEBUG_WITHOUT_G) &&
		   search->goal != FIND_NAMES_IN_PLACE) {
		const struct debug_file *linked = file;

		result->stripped = result->stripped ?: TAKE(file);
		follow_debuglink(search, linked);
	}
}

void search_try(struct search *search, const char *format, ...)
{
	AUTO_BUFFER struct buffer path = {};
	va_list args;

	if (search->result.file)
		return;
	va_start(args, format);
	buffer_vprintf(&path, format, args);
	va_end(args);
	vec_for_each(attempt, &search->result.attempts) {
		if (!strcmp(attempt->path, path.text))
			return;
	}
	/* Names are sought during a run, which must not wait for a vmlinux to be unpacked. */
	if (search->goal != FIND_NAMES || !names_other_image(search, path.text))
		try_path(search, path.text);
}
