// SPDX-License-Identifier: MIT
/* What processes have mapped now, from /proc. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#define LARGEST_MAPS (64 << 20)

/* Compilers that run in a process write to plain memory, or to shared memory mapped twice. */
bool mapping_is_anonymous(const struct user_mapping *mapping)
{
	return (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0) ||
	       text_starts(mapping->path, "/dev/zero") ||
	       text_starts(mapping->path, "/anon_hugepage") ||
	       text_starts(mapping->path, "/memfd:doublemapper") ||
	       text_starts(mapping->path, "/SYSV");
}

/* Reads a number, and steps over the character that ends it. */
static uint64_t take_number(char **text, int base)
{
	uint64_t number = strtoull(*text, text, base);

	*text += **text != '\0';
	return number;
}

/* "START-END r-xp OFFSET MAJOR:MINOR INODE   PATH". Returns whether it is executable. */
static bool parse_line(char *line, struct user_mapping *mapping)
{
	bool is_executable;
	uint64_t major;

	*mapping = (struct user_mapping){ .start = take_number(&line, 16) };
	mapping->end = take_number(&line, 16);
	if (strlen(line) < strlen("r-xp "))
		return false;
	is_executable = line[2] == 'x';
	line += strlen("r-xp ");
	mapping->offset = take_number(&line, 16);
	major = take_number(&line, 16);
	mapping->device = makedev(major, take_number(&line, 16));
	mapping->inode = take_number(&line, 10);
	mapping->path = line + strspn(line, " ");
	/* [vsyscall] is only emulated: nothing runs there. */
	return is_executable && strcmp(mapping->path, "[vsyscall]") != 0;
}

/* Code that was moved to anonymous memory leaves a hole among its file's mappings. */
static void continue_file(const struct user_mapping *before, struct user_mapping *mapping)
{
	if (!before->inode || before->end != mapping->start || mapping_is_anonymous(before) ||
	    !mapping_is_anonymous(mapping))
		return;
	*mapping = (struct user_mapping){
		mapping->start,	      mapping->end,  before->offset + (before->end - before->start),
		before->device,	      before->inode, before->path,
		.follows_file = true,
	};
}

void proc_maps_parse(char *text, mapping_list *mappings)
{
	struct user_mapping before = {}, mapping;

	for (; text; before = mapping) {
		if (!parse_line(strsep(&text, "\n"), &mapping))
			continue;
		continue_file(&before, &mapping);
		vec_push(mappings, mapping);
	}
}

const char *proc_read(int pid, const char *name, struct buffer *text)
{
	AUTO_FREE char *path = text_format("/proc/%d/%s", pid, name);

	return error_discard(file_read(path, LARGEST_MAPS, text)) ? "" : buffer_text(text);
}

void proc_maps_read(int pid, struct buffer *text, mapping_list *mappings)
{
	AUTO_FREE char *folder = text_format("/proc/%d/task", pid);
	bool is_read = *proc_read(pid, "maps", text);
	number_list threads = {};

	/* A first thread that has exited before the others has no memory to show. */
	if (!is_read)
		proc_list_ids(folder, &threads);
	if (threads.len > 1)
		is_read = *proc_read((int)threads.at[1], "maps", text);
	if (is_read)
		proc_maps_parse(text->text, mappings);
	vec_release(&threads);
}
