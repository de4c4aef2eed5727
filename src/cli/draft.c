// SPDX-License-Identifier: MIT
/*
 * Files that appear whole or not at all. A draft has no name until it is published, so neither a
 * failure nor SIGKILL leaves a temporary file, or harms the file that it was to replace.
 */
#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static char *folder_of(const char *path)
{
	AUTO_FREE char *copy = text_copy(path);

	return text_copy(dirname(copy));
}

static char *unguessable_name(const char *path)
{
	AUTO_FREE char *folder = folder_of(path);
	uint64_t random = 0;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
		random = hash_mix(getpid(), clock_monotonic_ns());
	return text_format("%s/.ktally-%016" PRIx64, folder, random);
}

static struct error *cannot_write(int number, const char *path)
{
	struct error *error = error_system(number, "cannot write %s", path);

	if (number == ENOSPC || number == EDQUOT)
		return error_remedy(error, "Free some space there, or write elsewhere with -o.");
	return error_remedy(error, "Give -o a file in a folder that exists and can be written.");
}

/* ktally runs as root, often in /tmp: another user's link could point anywhere. */
static struct error *follow_own_link(const char *path, char **target)
{
	struct stat link;

	*target = NULL;
	if (!lstat(path, &link) && S_ISLNK(link.st_mode)) {
		if (link.st_uid != geteuid() && link.st_uid != 0)
			return error_remedy(error_new("%s is another user's symbolic link", path),
					    "Remove it, or give -o the file that it points to.");
		*target = realpath(path, NULL);
	}
	*target = *target ?: text_copy(path);
	return NULL;
}

static int open_nameless(struct draft *draft, unsigned int mode)
{
	AUTO_FREE char *folder = folder_of(draft->path);
	int fd = access("/proc/self/fd", X_OK) ? -1 :
						 open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);

	if (fd >= 0)
		return fd;
	/* Some filesystems, NFS among them, have no nameless files. */
	draft->temporary = unguessable_name(draft->path);
	fd = open(draft->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	if (fd < 0)
		guard_free(&draft->temporary);
	return fd;
}

/* A device, a pipe, or /dev/stdout: something to write to, not to replace. */
static bool is_stream(const char *path)
{
	struct stat status;

	return !stat(path, &status) &&
	       (!S_ISREG(status.st_mode) || text_starts(path, "/dev/std") ||
		text_starts(path, "/dev/fd/") || text_starts(path, "/proc/"));
}

static int open_stream(const char *path)
{
	/* A FIFO that nobody reads is refused, where a plain open() would wait for ever. */
	int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd >= 0)
		fcntl(fd, F_SETFL, O_APPEND);
	return fd;
}

struct error *draft_open(struct draft *draft, const char *path, unsigned int mode)
{
	struct stat old;
	int fd;

	*draft = (struct draft){ .is_stream = is_stream(path) };
	TRY(follow_own_link(path, &draft->path));
	if (!draft->is_stream && !stat(path, &old))
		mode &= old.st_mode; /* replacing a private file must not make it public */
	fd = draft->is_stream ? open_stream(path) : open_nameless(draft, mode);
	if (fd < 0)
		return cannot_write(errno, path);
	draft->file = fdopen(fd, "w");
	if (!draft->file)
		mem_exhausted();
	return NULL;
}

static int give_name(struct draft *draft)
{
	if (!draft->temporary) {
		AUTO_FREE char *self = text_format("/proc/self/fd/%d", fileno(draft->file));

		if (!linkat(AT_FDCWD, self, AT_FDCWD, draft->path, AT_SYMLINK_FOLLOW))
			return 0;
		/* linkat() will not replace a file, so that takes a name for a moment. */
		draft->temporary = unguessable_name(draft->path);
		if (linkat(AT_FDCWD, self, AT_FDCWD, draft->temporary, AT_SYMLINK_FOLLOW))
			return -1;
	}
	if (rename(draft->temporary, draft->path))
		return -1;
	guard_free(&draft->temporary);
	return 0;
}

struct error *draft_flush(struct draft *draft)
{
	if (fflush(draft->file) || ferror(draft->file)) {
		struct error *error = cannot_write(errno ?: EIO, draft->path);

		/* Keep the reports that were whole, and nothing of this one. */
		__fpurge(draft->file);
		if (draft->is_published && ftruncate(fileno(draft->file), draft->whole_size))
			return error_prefix(error, "its last report is cut short");
		return error;
	}
	return NULL;
}

struct error *draft_publish(struct draft *draft)
{
	TRY(draft_flush(draft));
	if (draft->is_stream)
		return NULL;
	if (!draft->is_published && give_name(draft))
		return cannot_write(errno, draft->path);
	draft->is_published = true;
	draft->whole_size = ftell(draft->file);
	return NULL;
}

void draft_close(struct draft *draft)
{
	guard_fclose(&draft->file);
	if (draft->temporary)
		unlink(draft->temporary);
	guard_free(&draft->temporary);
	guard_free(&draft->path);
}
