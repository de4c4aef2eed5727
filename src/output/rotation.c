// SPDX-License-Identifier: MIT
/*
 * File names with the time in them, and --keep.
 *
 * That a name fits the pattern does not prove that the pattern made the file. So ktally deletes
 * only what it remembers writing, or what an earlier run marked with an extended attribute.
 */
#include "output.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#define FIELDS "YmdHMSFTs"
#define MARK "user.ktally.pattern"

/* Not strftime(): its %s would take a time in UTC for a local one. */
static void add_field(struct buffer *name, char field, time_t seconds)
{
	char stamp[32];
	struct tm calendar;
	static const struct {
		int start, length;
	} parts[] = { { 0, 4 },	 { 5, 2 },  { 8, 2 },  { 11, 2 },
		      { 14, 2 }, { 17, 2 }, { 0, 10 }, { 11, 8 } };
	size_t index = strchr(FIELDS, field) - FIELDS;

	strftime(stamp, sizeof(stamp), "%FT%T", gmtime_r(&seconds, &calendar));
	if (index < ARRAY_SIZE(parts))
		buffer_add(name, stamp + parts[index].start, parts[index].length);
	else
		buffer_printf(name, "%lld", (long long)seconds);
}

char *rotation_name(const struct rotation *rotation, uint64_t wall_ns)
{
	const char *next = basename(rotation->pattern);
	struct buffer name = {};

	buffer_add(&name, rotation->pattern, next - rotation->pattern);
	for (; *next; next++) {
		if (*next == '%' && isalpha((unsigned char)next[1])) {
			add_field(&name, *++next, (time_t)(wall_ns / NS_PER_S));
			continue;
		}
		buffer_putc(&name, *next);
		next += text_starts(next, "%%");
	}
	return buffer_take(&name);
}

/* It holds the file's own name too, so a copy under another name is not marked. */
static char *mark_for(const struct rotation *rotation, const char *path)
{
	return text_format("%s/%s", basename(rotation->pattern), basename(path));
}

static struct made_file identify(const struct stat *status)
{
	return (struct made_file){
		.inode = status->st_ino,
		.size = status->st_size,
		.modified_ns = file_modified_ns(status),
	};
}

static void adopt_if_marked(struct rotation *rotation, const char *path)
{
	AUTO_FREE char *wanted = mark_for(rotation, path);
	char mark[2 * NAME_MAX + 2] = "";
	struct stat status;

	if (lgetxattr(path, MARK, mark, sizeof(mark) - 1) > 0 && !strcmp(mark, wanted) &&
	    !lstat(path, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid())
		vec_push(&rotation->files, identify(&status))->path = text_copy(path);
}

static int older_first(const void *first, const void *second)
{
	const struct made_file *a = first, *b = second;

	ORDER_BY(COMPARE(a->modified_ns, b->modified_ns));
	return strcmp(a->path, b->path);
}

static void adopt_earlier_files(struct rotation *rotation)
{
	const char *pattern = rotation->pattern;
	AUTO_FREE char *prefix = text_copy_part(pattern, basename(pattern) - pattern);
	DIR *folder = opendir(*prefix ? prefix : ".");

	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));) {
		AUTO_FREE char *path = text_format("%s%s", prefix, entry->d_name);

		adopt_if_marked(rotation, path);
	}
	closedir(folder);
	vec_sort(&rotation->files, older_first);
}

struct error *rotation_open(struct rotation *rotation, const char *path, uint64_t keep)
{
	bool has_time = false;

	for (const char *next = basename(path); (next = strchr(next, '%')) && *++next; next++) {
		if (!isalpha((unsigned char)*next))
			continue;
		if (!strchr(FIELDS, *next))
			return error_remedy(
				error_usage("-o %s: %%%c is not a time pattern", path, *next),
				"There are %%Y %%m %%d %%H %%M %%S %%F %%T and %%s. %%%% is a percent sign.");
		has_time = true;
	}
	*rotation = (struct rotation){ .pattern = path, .keep = has_time ? keep : 0 };
	if (rotation->keep)
		adopt_earlier_files(rotation);
	return NULL;
}

static struct made_file forget(struct rotation *rotation, size_t index)
{
	struct made_file *files = rotation->files.at, file = files[index];

	memmove(files + index, files + index + 1, (--rotation->files.len - index) * sizeof(file));
	return file;
}

/* A file that was changed or replaced since is somebody else's. */
static struct error *delete_oldest(struct rotation *rotation)
{
	struct made_file then = forget(rotation, 0), now;
	AUTO_FREE char *path = then.path;
	const char *name = basename(path);
	AUTO_FREE char *folder = text_format("%.*s.", (int)(name - path), path);
	AUTO(destination_release) struct destination place = {};
	struct stat status;

	/* The folder is held, so that it cannot be swapped between the look and the deletion. */
	if (error_discard(destination_find(&place, folder)) ||
	    fstatat(place.folder, name, &status, AT_SYMLINK_NOFOLLOW))
		return NULL;
	now = identify(&status);
	if (now.inode != then.inode || now.size != then.size ||
	    now.modified_ns != then.modified_ns || !unlinkat(place.folder, name, 0) ||
	    errno == ENOENT)
		return NULL;
	return error_remedy(error_system(errno, "--keep cannot delete %s", path),
			    "Without that the disk would fill. Check the folder's permissions.");
}

struct error *rotation_note(struct rotation *rotation, const char *path, int fd)
{
	AUTO_FREE char *mark = NULL;
	struct stat status;

	if (!rotation->keep || fstat(fd, &status))
		return NULL;
	/* Where this fails, later runs leave the file alone. */
	mark = mark_for(rotation, path);
	fsetxattr(fd, MARK, mark, strlen(mark), 0);
	for (size_t i = rotation->files.len; i--;) {
		if (!strcmp(rotation->files.at[i].path, path))
			free(forget(rotation, i).path);
	}
	vec_push(&rotation->files, identify(&status))->path = text_copy(path);
	while (rotation->files.len > rotation->keep)
		TRY(delete_oldest(rotation));
	return NULL;
}

void rotation_release(struct rotation *rotation)
{
	vec_for_each(file, &rotation->files)
		free(file->path);
	vec_release(&rotation->files);
}
