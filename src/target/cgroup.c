// SPDX-License-Identifier: MIT
/* Version 2 cgroups: from a path to a descriptor, and from an id back to a path. */
#include "internal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define MOST_NAMES 32768
#define DEEPEST_CGROUP 64

static char *find_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent entry;
	char *found = NULL, strings[4096];

	while (mounts && !found && getmntent_r(mounts, &entry, strings, sizeof(strings))) {
		if (!strcmp(entry.mnt_type, "cgroup2"))
			found = text_copy(entry.mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
	return found;
}

static long filesystem_of(const char *path)
{
	struct statfs status;

	return statfs(path, &status) ? 0 : status.f_type;
}

struct error *cgroup_open(const char *path, int *fd)
{
	AUTO_FREE char *mount = find_mount();
	AUTO_FREE char *inside = text_format("%s/%s", mount ?: "", path + strspn(path, "/"));
	long filesystem = filesystem_of(path);

	if (filesystem == CGROUP_SUPER_MAGIC)
		return error_remedy(
			error_new("%s is a version 1 cgroup, which BPF cannot select", path),
			"Give the version 2 one: the \"0::\" line of /proc/PID/cgroup.");
	if (filesystem != CGROUP2_SUPER_MAGIC && !mount)
		return error_remedy(error_new("no version 2 cgroup filesystem is mounted"),
				    "Mount one with `mount -t cgroup2 none DIR`, or use -p.");
	*fd = open(filesystem == CGROUP2_SUPER_MAGIC ? path : inside,
		   O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0)
		return error_remedy(
			error_system(errno, "cannot open the cgroup %s", path),
			"Give a folder under %s, as on the \"0::\" line of /proc/PID/cgroup.",
			mount ?: "the cgroup2 mount");
	return NULL;
}

static const char *remember(struct cgroup_names *names, uint64_t id, const char *path)
{
	char *known = hashset_get(&names->paths, id);

	if (!known) {
		known = arena_text(&names->arena, path, strlen(path));
		hashset_put(&names->paths, id, known);
	}
	return known;
}

/* A cgroup's id is the inode number of its folder. */
static void walk(struct cgroup_names *names, struct buffer *path, size_t mount_length, int depth)
{
	DIR *folder = depth < DEEPEST_CGROUP ? opendir(path->text) : NULL;
	size_t length = path->len;
	struct dirent *entry;
	struct stat status;

	if (!folder)
		return;
	if (!fstat(dirfd(folder), &status))
		remember(names, status.st_ino, depth ? path->text + mount_length : "/");
	while ((entry = readdir(folder))) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;
		buffer_printf(path, "/%s", entry->d_name);
		walk(names, path, mount_length, depth + 1);
		buffer_truncate(path, length);
	}
	closedir(folder);
}

static void refresh(struct cgroup_names *names)
{
	AUTO_FREE char *mount = find_mount();
	AUTO_BUFFER struct buffer path = {};

	/* Most are of cgroups long gone. The walk brings back the others. */
	if (names->paths.count > MOST_NAMES)
		cgroup_names_release(names);
	names->is_fresh = true;
	if (!mount)
		return;
	buffer_puts(&path, mount);
	walk(names, &path, path.len, 0);
}

const char *cgroup_name(struct cgroup_names *names, uint64_t id)
{
	const char *known = hashset_get(&names->paths, id);
	char unknown[32];

	if (known)
		return known;
	if (!names->is_fresh)
		refresh(names);
	/* It was removed before we looked, or is outside this container's view. */
	snprintf(unknown, sizeof(unknown), "[cgroup %" PRIu64 "]", id);
	return remember(names, id, unknown);
}

void cgroup_names_release(struct cgroup_names *names)
{
	hashset_release(&names->paths);
	arena_release(&names->arena);
}
