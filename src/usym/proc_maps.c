// SPDX-License-Identifier: MIT
/* What processes have mapped now, from /proc. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#define LARGEST_MAPS (64 << 20)

/* Reads a number, and steps over the character that ends it. */
static uint64_t take_number(char **text, int base)
{
	uint64_t number = strtoull(*text, text, base);

	*text += **text != '\0';
	return number;
}

/* "START-END r-xp OFFSET MAJOR:MINOR INODE   PATH" */
static void parse_line(char *line, mapping_list *mappings)
{
	struct user_mapping mapping;
	uint64_t major;

	mapping.start = take_number(&line, 16);
	mapping.end = take_number(&line, 16);
	if (strlen(line) < strlen("r-xp ") || line[2] != 'x')
		return;
	line += strlen("r-xp ");
	mapping.offset = take_number(&line, 16);
	major = take_number(&line, 16);
	mapping.device = makedev(major, take_number(&line, 16));
	mapping.inode = take_number(&line, 10);
	mapping.path = line + strspn(line, " ");
	if (strcmp(mapping.path, "[vsyscall]") != 0) /* only emulated: nothing runs there */
		vec_push(mappings, mapping);
}

void proc_maps_parse(char *text, mapping_list *mappings)
{
	while (text)
		parse_line(strsep(&text, "\n"), mappings);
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
