// SPDX-License-Identifier: MIT
/*
 * Files that appear whole or not at all. A draft has no name until it is published, so neither a
 * failure nor SIGKILL leaves a temporary file, or harms the file that it was to replace.
 */
#include "cli.h"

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

static struct error *open_nameless(struct atomic_file *draft, unsigned int mode, int *fd)
{
	int folder = draft->place.folder;

	if (draft->place.exists) /* replacing a private file must not make it public */
		mode &= draft->place.status.st_mode;
	if (!access("/proc/self/fd", X_OK))
		*fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (*fd >= 0)
		return NULL;
	/* Some filesystems, NFS among them, have no nameless files. */
	draft->temporary = unguessable_name();
	*fd = openat(folder, draft->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	if (*fd >= 0)
		return NULL;
	guard_free(&draft->temporary);
	return destination_failure(errno, draft->path);
}

static struct error *open_stream(struct atomic_file *draft, int *fd)
{
	const struct stat *found = &draft->place.status;
	bool is_descriptor = S_ISLNK(found->st_mode);
	struct stat opened;

	if (S_ISFIFO(found->st_mode) && !user_is_trusted(found->st_uid))
		return error_remedy(error_new("%s is another user's FIFO", draft->path),
				    "Remove it, or give -o another name.");
	/* A FIFO that nobody reads is refused, where a plain open() would wait for ever. */
	*fd = openat(draft->place.folder, draft->place.name,
		     O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC |
			     (is_descriptor ? 0 : O_NOFOLLOW));
	if (*fd < 0 || fcntl(*fd, F_SETFL, O_APPEND) || fstat(*fd, &opened))
		return destination_failure(errno, draft->path);
	if (!is_descriptor && (opened.st_ino != found->st_ino || opened.st_uid != found->st_uid))
		return error_remedy(error_new("%s was replaced as it was opened", draft->path),
				    "Write in a folder that other users cannot change.");
	return NULL;
}

struct error *atomic_file_open(struct atomic_file *draft, const char *path, unsigned int mode)
{
	AUTO_CLOSE int fd = -1;

	*draft = (struct atomic_file){ .path = path };
	TRY(destination_find(&draft->place, path));
	/* A device, a pipe, or /dev/stdout: something to write to, not to replace. */
	draft->is_stream = draft->place.exists && !S_ISREG(draft->place.status.st_mode);
	TRY(draft->is_stream ? open_stream(draft, &fd) : open_nameless(draft, mode, &fd));
	draft->file = fdopen(fd, "w");
	if (!draft->file)
		mem_exhausted();
	fd = -1;
	return NULL;
}

static int give_name(struct atomic_file *draft)
{
	int folder = draft->place.folder;

	if (!draft->temporary) {
		AUTO_FREE char *self = text_format("/proc/self/fd/%d", fileno(draft->file));

		if (!linkat(AT_FDCWD, self, folder, draft->place.name, AT_SYMLINK_FOLLOW))
			return 0;
		/* linkat() will not replace a file, so that takes a name for a moment. */
		draft->temporary = unguessable_name();
		if (linkat(AT_FDCWD, self, folder, draft->temporary, AT_SYMLINK_FOLLOW))
			return -1;
	}
	if (renameat(folder, draft->temporary, folder, draft->place.name))
		return -1;
	guard_free(&draft->temporary);
	return 0;
}

struct error *atomic_file_flush(struct atomic_file *draft)
{
	if (fflush(draft->file) || ferror(draft->file)) {
		struct error *error = destination_failure(errno ?: EIO, draft->path);

		/* Keep the reports that were whole, and nothing of this one. */
		__fpurge(draft->file);
		if (draft->is_published && ftruncate(fileno(draft->file), draft->whole_size))
			return error_prefix(error, "its last report is cut short");
		return error;
	}
	return NULL;
}

struct error *atomic_file_publish(struct atomic_file *draft)
{
	TRY(atomic_file_flush(draft));
	if (draft->is_stream)
		return NULL;
	if (!draft->is_published && give_name(draft))
		return destination_failure(errno, draft->path);
	draft->is_published = true;
	draft->whole_size = ftell(draft->file);
	return NULL;
}

void atomic_file_close(struct atomic_file *draft)
{
	guard_fclose(&draft->file);
	if (draft->temporary)
		unlinkat(draft->place.folder, draft->temporary, 0);
	guard_free(&draft->temporary);
	destination_release(&draft->place);
}
