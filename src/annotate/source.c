// SPDX-License-Identifier: MIT
/* Source files: where they are now, whether they can be trusted, and their lines as safe text. */
#include "internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_SOURCE (64 << 20)
#define LONGEST_LINE 160

struct hunt {
	struct source_file *file;
	struct buffer problem;
	const struct stat *built; /* of the debug file */
	bool is_found;
};

/* Whether every user could read it. `path` must still lead to the file that was opened. */
static bool is_public(const char *path, const struct stat *opened)
{
	AUTO_FREE char *real = realpath(path, NULL);
	struct stat status;

	if (!real || lstat(real, &status) || status.st_dev != opened->st_dev ||
	    status.st_ino != opened->st_ino || !(status.st_mode & S_IROTH))
		return false;
	for (char *slash; (slash = strrchr(real, '/')) > real;) {
		*slash = '\0';
		if (lstat(real, &status) || !S_ISDIR(status.st_mode) || !(status.st_mode & S_IXOTH))
			return false;
	}
	return true;
}

/* A program can name any file as its source, and root's report may be passed around. */
static bool may_show(const struct stat *built, const char *path, const struct stat *source)
{
	return user_is_trusted(built->st_uid) || built->st_uid == source->st_uid ||
	       is_public(path, source);
}

static struct error *read_source(struct hunt *hunt, const char *path, struct stat *status)
{
	struct buffer *contents = &hunt->file->contents;
	AUTO_CLOSE int fd = -1;
	char chunk[16 << 10];
	ssize_t size = 0;

	TRY(file_open_regular(path, &fd, status));
	if (status->st_size > LARGEST_SOURCE)
		return error_new("it is longer than the limit of 64 MiB");
	if (!may_show(hunt->built, path, status))
		return error_new("it is private, and the debug file is another user's");
	buffer_truncate(contents, 0);
	while (contents->len < (size_t)status->st_size &&
	       (size = read(fd, chunk, sizeof(chunk))) > 0)
		buffer_add(contents, chunk, size);
	return size < 0 ? error_system(errno, "cannot read it") : NULL;
}

/* As compilers count them: a line ends in LF, CR LF or CR. */
static void split_lines(struct source_file *file)
{
	char *at = file->contents.text, *end;

	if (!at)
		return;
	end = at + file->contents.len;
	at = text_skip_mark(at);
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
	AUTO(error_guard) struct error *error = NULL;
	struct stat status;

	if (hunt->is_found)
		return;
	error = read_source(hunt, path, &status);
	if (error && !hunt->problem.len && error->number != ENOENT && error->number != ENOTDIR)
		buffer_printf(&hunt->problem, "no source: %s: %s; give --source-dir a copy", path,
			      error->cause);
	if (error)
		return;
	hunt->is_found = true;
	split_lines(hunt->file);
	buffer_truncate(&hunt->problem, 0);
	if (hunt->built->st_mtime && is_later(&status.st_mtim, &hunt->built->st_mtim))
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
	AUTO_FREE char *built_folder = NULL;

	if (hunt.file)
		return hunt.file;
	hunt.file = ARENA_NEW(&sources->arena, struct source_file);
	hashset_put(&sources->index, (uintptr_t)place->full_path, hunt.file);
	vec_push(&sources->files, hunt.file);
	built_folder = path_folder(debug_file_path(built));
	hunt.built = debug_file_status(built);

	vec_for_each(folder, sources->folders)
		try_folder(&hunt, *folder, place);
	try_path(&hunt, NULL, place->full_path);
	try_path(&hunt, built_folder, place->file);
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
