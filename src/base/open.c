// SPDX-License-Identifier: MIT
/* Opening files as root, where other users choose what is at a path. */
#include "base.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

int file_open(const char *path)
{
	int fd = open(path, READ_FLAGS);

	if (fd >= 0)
		fcntl(fd, F_SETFL, 0);
	return fd;
}

/* The kernel's own files look regular, but to read one can empty a log or reach a device. */
static bool is_stored(int fd, const struct stat *status)
{
	struct statfs system;

	return S_ISREG(status->st_mode) && !fstatfs(fd, &system) &&
	       system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC &&
	       system.f_type != DEBUGFS_MAGIC && system.f_type != TRACEFS_MAGIC;
}

/* Merely opening a device can set it off. So the file is pinned, judged, and only then opened. */
struct error *file_open_regular(const char *path, int *fd, struct stat *status)
{
	AUTO_CLOSE int pinned = open(path, O_PATH | O_CLOEXEC);
	AUTO_FREE char *same = NULL;

	if (pinned < 0 || fstat(pinned, status))
		return error_system(errno, "cannot open it");
	if (!is_stored(pinned, status))
		return error_new("it is not a regular file");
	same = text_format("/proc/self/fd/%d", pinned);
	*fd = open(same, READ_FLAGS);
	if (*fd < 0 && errno == ENOENT) /* without /proc, it can only be judged again */
		*fd = open(path, READ_FLAGS);
	if (*fd < 0)
		return error_system(errno, "cannot open it");
	if (!fstat(*fd, status) && is_stored(*fd, status))
		return NULL;
	guard_close(fd);
	return error_new("it is not a regular file");
}

uint64_t file_modified_ns(const struct stat *status)
{
	return status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec;
}

bool file_is_unchanged(const struct stat *then, const struct stat *now)
{
	return now->st_size == then->st_size && file_modified_ns(now) == file_modified_ns(then);
}

bool user_is_trusted(uid_t user)
{
	const char *invoker = secure_getenv("SUDO_UID");
	uint64_t number;

	return !user || user == geteuid() ||
	       (invoker && !error_discard(parse_number(invoker, 0, UINT32_MAX, &number)) &&
		user == number);
}
