// SPDX-License-Identifier: MIT
/* /tmp/perf-PID.map, where a runtime lists the code that it has compiled: "START SIZE NAME". */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LARGEST_MAP (64 << 20)
#define LONGEST_NAME 1024
#define CLOCK_SLACK_NS (2 * NS_PER_S)
#define UNREADABLE "its perf map cannot be read; run as root"

/* Of "Uid:" that is the owner of the files it makes, and of "NSpid:" its innermost pid. */
static long last_number(const char *status, const char *label, long fallback)
{
	const char *line = strstr(status, label);
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;

	return tab ? strtol(tab, NULL, 10) : fallback;
}

static uint64_t start_wall_ns(const char *stat)
{
	const char *field = stat_field(stat, STAT_START_TIME);
	struct timespec up;

	if (!*field || clock_gettime(CLOCK_BOOTTIME, &up))
		return 0;
	return clock_wall_ns() - up.tv_sec * NS_PER_S - up.tv_nsec +
	       strtoull(field, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

/* NULL for a process that has no /tmp, and so no map. */
static const char *reason_for_no_folder(int pid, int number)
{
	AUTO_FREE char *root = text_format("/proc/%d/root", pid);

	if (number == EMFILE)
		return TOO_MANY_FILES;
	if (number == EACCES)
		return UNREADABLE;
	return access(root, F_OK) ?
		       "it ended before its perf map could be sought; run it for longer" :
		       NULL;
}

/* The map may not have been written yet, so this keeps hold of its folder. */
void perf_map_prepare(struct user_file *file, int pid)
{
	AUTO_FREE char *folder = text_format("/proc/%d/root/tmp", pid);
	AUTO_BUFFER struct buffer text = {};
	const char *status = proc_read(pid, "status", &text);

	file->owner = last_number(status, "\nUid:", 0);
	file->inner_pid = (int)last_number(status, "\nNSpid:", pid);
	file->start_wall_ns = start_wall_ns(proc_read(pid, "stat", &text));
	file->fd = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (file->fd < 0)
		file->failure = reason_for_no_folder(pid, errno);
}

static const char *reason_to_refuse(const struct user_file *file, const struct stat *status)
{
	if (!S_ISREG(status->st_mode) || status->st_nlink != 1)
		return "its perf map is a link, or not a regular file; remove it";
	if (status->st_uid != file->owner && status->st_uid != 0)
		return "its perf map belongs to another user; remove it";
	if (status->st_mtime * NS_PER_S + CLOCK_SLACK_NS < file->start_wall_ns)
		return "its perf map is older than the process; remove it";
	if (status->st_size > LARGEST_MAP)
		return "its perf map is over the limit of 64 MiB; restart the program";
	return NULL;
}

static void parse_map(char *text, struct symtab *symtab)
{
	/* A last line without its newline is still being written. */
	for (char *end; (end = strchr(text, '\n')); text = end + 1) {
		struct symbol symbol = {};

		*end = '\0';
		symbol.address = strtoull(text, &text, 16);
		symbol.size = strtoull(text, &text, 16);
		if (*text != ' ' || symbol.address + symbol.size <= symbol.address)
			continue;
		text += strspn(text, " ");
		text[MIN(strcspn(text, "\r"), LONGEST_NAME)] = '\0';
		symbol.name = text;
		if (*text)
			vec_push(&symtab->symbols, symbol);
	}
}

/* The first at or after the index that no line has claimed. It shortens the way as it goes. */
static size_t next_unclaimed(struct map_piece *pieces, size_t index)
{
	for (; pieces[index].line; index += pieces[index].skip)
		pieces[index].skip += pieces[index + pieces[index].skip].skip;
	return index;
}

/* Where code was compiled over other code, the later line counts, so it chooses first. */
static void cut_into_pieces(struct user_file *file)
{
	vec_for_each(symbol, &file->symtab.symbols) {
		vec_push(&file->pieces, (struct map_piece){ .start = symbol->address });
		vec_push(&file->pieces,
			 (struct map_piece){ .start = symbol->address + symbol->size });
	}
	vec_sort_by(&file->pieces, start);
	for (size_t line = file->symtab.symbols.len; line; line--) {
		const struct symbol *symbol = &file->symtab.symbols.at[line - 1];
		struct map_piece *pieces = file->pieces.at;
		size_t i = vec_count_up_to(&file->pieces, start, symbol->address) - 1;

		while (symbol_holds(symbol, pieces[i = next_unclaimed(pieces, i)].start))
			pieces[i] = (struct map_piece){ pieces[i].start, line, .skip = 1 };
	}
}

void perf_map_release(struct user_file *file)
{
	symtab_release(&file->symtab);
	vec_release(&file->pieces);
}

/* Anyone can put anything in /tmp, so it is checked both before and after it is opened. */
static void read_map(struct user_file *file)
{
	AUTO_FREE char *name = text_format("perf-%d.map", file->inner_pid);
	AUTO_CLOSE int fd = -1;
	struct stat status;
	char *text;

	if (fstatat(file->fd, name, &status, AT_SYMLINK_NOFOLLOW))
		return;
	file->failure = reason_to_refuse(file, &status);
	if (file->failure || file_is_unchanged(&file->status, &status))
		return;
	fd = openat(file->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) || reason_to_refuse(file, &status)) {
		file->failure = fd < 0 && errno == EMFILE ? TOO_MANY_FILES : UNREADABLE;
		return;
	}
	file->status = status;
	file->map_has_changed = true;
	perf_map_release(file);
	text = arena_alloc(&file->symtab.arena, status.st_size + 1);
	if (TEMP_FAILURE_RETRY(read(fd, text, status.st_size)) > 0)
		parse_map(text, &file->symtab);
	cut_into_pieces(file);
}

void perf_map_refresh(struct user_file *file)
{
	if (!file->is_read)
		read_map(file);
	file->is_read = true;
}

const struct symbol *perf_map_find(struct user_file *file, uint64_t address)
{
	size_t count, line;

	perf_map_refresh(file);
	count = vec_count_up_to(&file->pieces, start, address);
	line = count ? file->pieces.at[count - 1].line : 0;
	return line ? &file->symtab.symbols.at[line - 1] : NULL;
}
