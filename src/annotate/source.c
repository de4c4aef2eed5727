// SPDX-License-Identifier: MIT
/* Source files: where they are now, whether they can be trusted, and their lines as safe text. */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_SOURCE (64 << 20)
#define LONGEST_LINE 160
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct hunt {
	struct source_file *file;
	struct buffer problem;
	struct timespec built; /* 0 if that is not known */
	bool is_found;
};

/* A path comes from the debug file, and so could name a FIFO or a device. */
static const char *read_source(const char *path, const struct stat *status, struct buffer *contents)
{
	AUTO_CLOSE int fd = -1;
	char chunk[16 << 10];
	ssize_t size = 0;

	if (!S_ISREG(status->st_mode))
		return "it is not a regular file";
	if (status->st_size > LARGEST_SOURCE)
		return "it is longer than the limit of 64 MiB";
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	buffer_truncate(contents, 0);
	while (fd >= 0 && contents->len < (size_t)status->st_size &&
	       (size = read(fd, chunk, sizeof(chunk))) > 0)
		buffer_add(contents, chunk, size);
	return fd < 0 || size < 0 ? strerror(errno) : NULL;
}

/* As compilers count them: a line ends in LF, CR LF or CR. */
static void split_lines(struct source_file *file)
{
	char *at = file->contents.text, *end;

	if (!at)
		return;
	end = at + file->contents.len;
	at += text_starts(at, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	while (at < end) {
		vec_push(&file->lines, at);
		while (at < end && *at != '\n' && *at != '\r')
			at++;
		if (at[0] == '\r' && at[1] == '\n')
			*at++ = '\0';
		*at++ = '\0';
	}
}

static bool is_later(const struct timespec *a, const struct timespec *b)
{
	return a->tv_sec != b->tv_sec ? a->tv_sec > b->tv_sec : a->tv_nsec > b->tv_nsec;
}

static void try_path(struct hunt *hunt, const char *folder, const char *name)
{
	AUTO_FREE char *path = folder ? text_format("%s/%s", folder, name) : text_copy(name);
	struct stat status;
	const char *failure;

	if (hunt->is_found)
		return;
	if (!stat(path, &status))
		failure = read_source(path, &status, &hunt->file->contents);
	else if (errno == EACCES)
		failure = strerror(errno);
	else
		return;
	hunt->is_found = !failure;
	if (failure && !hunt->problem.len)
		buffer_printf(&hunt->problem,
			      "no source: cannot read %s: %s; give --source-dir a copy", path,
			      failure);
	if (failure)
		return;
	hunt->file->owner = status.st_uid;
	split_lines(hunt->file);
	buffer_truncate(&hunt->problem, 0);
	if (hunt->built.tv_sec && is_later(&status.st_mtim, &hunt->built))
		buffer_printf(&hunt->problem,
			      "%s is newer than the build, so its lines may have moved", path);
}

/* The folder may be the tree or any above it. A shorter name would fit another folder's main.c. */
static void try_folder(struct hunt *hunt, const char *folder, const struct source_place *place)
{
	size_t shortest = *place->file == '/' ? 1 : strlen(place->file);

	for (const char *name = place->full_path; name; name = strchr(name, '/')) {
		name += *name == '/';
		if (strlen(name) >= shortest)
			try_path(hunt, folder, name);
	}
}

static struct error *check_folder(const char *path)
{
	struct stat status;
	int number = stat(path, &status) ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;

	if (!number)
		return NULL;
	return error_remedy(error_system(number, "cannot look for source in %s", path),
			    "Give --source-dir the top folder of a source tree.");
}

struct error *sources_check_folders(const text_list *folders)
{
	vec_for_each(folder, folders)
		TRY(check_folder(*folder));
	return NULL;
}

struct source_file *sources_find(struct sources *sources, const struct debug_file *built,
				 const struct source_place *place)
{
	struct hunt hunt = { .file = hashset_get(&sources->index, (uintptr_t)place->full_path) };
	AUTO_FREE char *built_path = NULL;
	struct stat status;

	if (hunt.file)
		return hunt.file;
	hunt.file = ARENA_NEW(&sources->arena, struct source_file);
	hashset_put(&sources->index, (uintptr_t)place->full_path, hunt.file);
	vec_push(&sources->files, hunt.file);
	built_path = text_copy(debug_file_path(built));
	if (!stat(built_path, &status))
		hunt.built = status.st_mtim;

	vec_for_each(folder, sources->folders)
		try_folder(&hunt, *folder, place);
	try_path(&hunt, NULL, place->full_path);
	try_path(&hunt, dirname(built_path), place->file);
	hunt.file->is_absent = !hunt.is_found && !hunt.problem.len;
	if (hunt.file->is_absent)
		buffer_printf(
			&hunt.problem,
			"no source: %s is missing; give --source-dir the folder that holds %s",
			place->full_path, place->file);
	if (hunt.problem.len)
		hunt.file->problem =
			arena_text(&sources->arena, hunt.problem.text, hunt.problem.len);
	buffer_release(&hunt.problem);
	return hunt.file;
}

void source_add_line(const struct source_file *file, uint32_t line, struct buffer *text)
{
	AUTO_BUFFER struct buffer shown = {};
	const char *at;

	if (!line || line > file->lines.len)
		return;
	at = file->lines.at[line - 1];
	at += strspn(at, " \t");
	/* It is cut between characters, never before one of UTF-8's continuation bytes. */
	for (; *at && shown.len < LONGEST_LINE + ((*at & 0xc0) == 0x80 ? 3 : 0); at++)
		buffer_putc(&shown, *at == '\t' ? ' ' : *at);
	buffer_add_printable(text, buffer_text(&shown));
	if (*at)
		buffer_puts(text, "...");
}

void sources_release(struct sources *sources)
{
	vec_for_each(file, &sources->files) {
		buffer_release(&(*file)->contents);
		vec_release(&(*file)->lines);
	}
	vec_release(&sources->files);
	hashset_release(&sources->index);
	arena_release(&sources->arena);
}
