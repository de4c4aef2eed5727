// SPDX-License-Identifier: MIT
/*
 * Files that appear whole or not at all. One has no name until it is published, so neither a
 * failure nor SIGKILL harms the file that it was to replace. linkat() cannot replace a file, so
 * for that it has a temporary name until the rename.
 */
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

static char *unguessable_name(void)
{
	uint64_t random = 0;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
		random = hash_mix(getpid(), clock_monotonic_ns());
	return text_format(".ktally-%016" PRIx64, random);
}

static struct error *open_nameless(struct atomic_file *atomic, unsigned int mode, int *fd)
{
	int folder = atomic->place.folder;

	if (atomic->place.exists) /* replacing a private file must not make it public */
		mode &= atomic->place.status.st_mode;
	if (!access("/proc/self/fd", X_OK))
		*fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (*fd >= 0)
		return NULL;
	/* Some filesystems, NFS among them, have no nameless files. */
	atomic->temporary = unguessable_name();
	*fd = openat(folder, atomic->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	if (*fd >= 0)
		return NULL;
	guard_free(&atomic->temporary);
	return destination_failure(errno, atomic->path);
}

static struct error *open_stream(struct atomic_file *atomic, int *fd)
{
	const struct stat *found = &atomic->place.status;
	bool is_descriptor = S_ISLNK(found->st_mode);
	struct stat opened;

	if (S_ISFIFO(found->st_mode) && !user_is_trusted(found->st_uid))
		return error_remedy(error_new("%s is another user's FIFO", atomic->path),
				    "Remove it, or give -o another name.");
	/* A FIFO that nobody reads is refused, where a plain open() would wait for ever. */
	*fd = openat(atomic->place.folder, atomic->place.name,
		     O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC |
			     (is_descriptor ? 0 : O_NOFOLLOW));
	if (*fd < 0 || fcntl(*fd, F_SETFL, O_APPEND) || fstat(*fd, &opened))
		return destination_failure(errno, atomic->path);
	if (!is_descriptor && (opened.st_ino != found->st_ino || opened.st_uid != found->st_uid))
		return error_remedy(error_new("%s was replaced as it was opened", atomic->path),
				    "Write in a folder that other users cannot change.");
	return NULL;
}

struct error *atomic_file_open(struct atomic_file *atomic, const char *path, unsigned int mode)
{
	AUTO_CLOSE int fd = -1;

	*atomic = (struct atomic_file){ .path = path };
	TRY(destination_find(&atomic->place, path));
	/* A device, a pipe, or /dev/stdout: something to write to, not to replace. */
	atomic->is_stream = atomic->place.exists && !S_ISREG(atomic->place.status.st_mode);
	TRY(atomic->is_stream ? open_stream(atomic, &fd) : open_nameless(atomic, mode, &fd));
	atomic->stream = fdopen(fd, "w");
	if (!atomic->stream)
		mem_exhausted();
	fd = -1;
	return NULL;
}

static int give_name(struct atomic_file *atomic)
{
	int folder = atomic->place.folder;

	if (!atomic->temporary) {
		AUTO_FREE char *self = text_format("/proc/self/fd/%d", fileno(atomic->stream));

		if (!linkat(AT_FDCWD, self, folder, atomic->place.name, AT_SYMLINK_FOLLOW))
			return 0;
		/* linkat() will not replace a file, so that takes a name for a moment. */
		atomic->temporary = unguessable_name();
		if (linkat(AT_FDCWD, self, folder, atomic->temporary, AT_SYMLINK_FOLLOW))
			return -1;
	}
	if (renameat(folder, atomic->temporary, folder, atomic->place.name))
		return -1;
	guard_free(&atomic->temporary);
	return 0;
}

struct error *atomic_file_flush(struct atomic_file *atomic)
{
	if (fflush(atomic->stream) || ferror(atomic->stream)) {
		struct error *error = destination_failure(errno ?: EIO, atomic->path);

		/* Keep the reports that were whole, and nothing of this one. */
		__fpurge(atomic->stream);
		if (atomic->is_published && ftruncate(fileno(atomic->stream), atomic->whole_size))
			return error_prefix(error, "its last report is cut short");
		return error;
	}
	return NULL;
}

struct error *atomic_file_publish(struct atomic_file *atomic)
{
	TRY(atomic_file_flush(atomic));
	if (atomic->is_stream)
		return NULL;
	if (!atomic->is_published && give_name(atomic))
		return destination_failure(errno, atomic->path);
	atomic->is_published = true;
	atomic->whole_size = ftell(atomic->stream);
	return NULL;
}

void atomic_file_close(struct atomic_file *atomic)
{
	guard_fclose(&atomic->stream);
	if (atomic->temporary)
		unlinkat(atomic->place.folder, atomic->temporary, 0);
	guard_free(&atomic->temporary);
	destination_release(&atomic->place);
}
