// SPDX-License-Identifier: MIT
/*
 * Where a path given to -o leads. ktally runs as root, often in /tmp, where another user's link
 * could point anywhere. So the path is walked a name at a time, and its last folder is kept open:
 * nothing that is renamed later can move the file.
 */
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MOST_LINKS 40 /* as in the kernel */

struct walk {
	struct destination *at;
	const char *path;
	char *rest;
	unsigned int links;
};

static const char *write_remedy(int number)
{
	switch (number) {
	case ENOSPC:
		return "Free some space there, or write elsewhere.";
	case EDQUOT:
		return "Free some of your quota there, or write elsewhere.";
	case EROFS:
		return "Remount it for writing, or write to another filesystem.";
	case ENOENT:
	case ENOTDIR:
	case EACCES:
	case EPERM:
		return "Give -o a file in a folder that exists and can be written.";
	case EISDIR:
		return "Give -o the name of a file in it.";
	case ENAMETOOLONG:
		return "Give -o a shorter name.";
	case ELOOP:
		return "Give -o a path whose symbolic links lead somewhere.";
	case ENXIO:
		return "Start a FIFO's reader first. A socket cannot be opened by its name.";
	case EMSGSIZE: /* one record of a capture */
		return "Keep fewer rows: report by interval (-i), or use fewer keys.";
	case EBADF:
		return "Open it for writing, or redirect it to a file.";
	default:
		return "Write elsewhere.";
	}
}

struct error *destination_failure(int number, const char *path)
{
	return error_remedy(error_system(number, "cannot write %s", path), "%s",
			    write_remedy(number));
}

static struct error *enter(struct walk *walk, const char *name, int flags)
{
	int folder = openat(walk->at->folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (folder < 0)
		return destination_failure(errno, walk->path);
	guard_close(&walk->at->folder);
	walk->at->folder = folder;
	return NULL;
}

/* Puts the link's text before the rest of the path. */
static struct error *follow(struct walk *walk, int link)
{
	AUTO_FREE char *rest = TAKE(walk->rest);
	char text[PATH_MAX] = "";

	if (!user_is_trusted(walk->at->status.st_uid))
		return error_remedy(error_new("cannot write %s: %s is another user's symbolic link",
					      walk->path, walk->at->name),
				    "Remove it, or give -o the place that it points to.");
	if (++walk->links > MOST_LINKS)
		return destination_failure(ELOOP, walk->path);
	if (readlinkat(link, "", text, sizeof(text) - 1) < 0)
		return destination_failure(errno, walk->path);
	walk->rest = text_format("%s%s", text, rest ?: "");
	return *text == '/' ? enter(walk, "/", 0) : NULL;
}

static bool is_in_proc(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC;
}

/* Splits the next name off the path. After the last, no rest is left. */
static void take_name(struct walk *walk)
{
	AUTO_FREE char *rest = TAKE(walk->rest);
	const char *name = rest + strspn(rest, "/");
	size_t length = strcspn(name, "/");

	free(walk->at->name);
	walk->at->name = length ? text_copy_part(name, length) : text_copy(".");
	walk->rest = name[length] ? text_copy(name + length) : NULL;
}

static struct error *step(struct walk *walk)
{
	struct destination *at = walk->at;
	AUTO_CLOSE int fd = -1;

	take_name(walk);
	fd = openat(at->folder, at->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	at->exists = fd >= 0 && !fstat(fd, &at->status);
	if (!at->exists)
		return errno == ENOENT && !walk->rest ? NULL :
							destination_failure(errno, walk->path);
	if (!S_ISLNK(at->status.st_mode))
		return walk->rest ? enter(walk, at->name, O_NOFOLLOW) : NULL;
	/* Only the kernel can follow its own links, such as the one behind /dev/stdout. */
	if (is_in_proc(fd))
		return walk->rest ? enter(walk, at->name, 0) : NULL;
	return follow(walk, fd);
}

struct error *destination_find(struct destination *destination, const char *path)
{
	struct walk walk = { .at = destination, .path = path, .rest = text_copy(path) };
	struct error *error = NULL;

	*destination = (struct destination){};
	destination->folder = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
	destination->name = text_copy(".");
	if (destination->folder < 0)
		error = destination_failure(errno, path);
	while (!error && walk.rest)
		error = step(&walk);
	free(walk.rest);
	return error;
}

void destination_release(struct destination *destination)
{
	if (destination->name)
		guard_close(&destination->folder);
	guard_free(&destination->name);
}
