// SPDX-License-Identifier: MIT
/* What an answer needs of the command line: the way to ask again, and a module's source lines. */
#include "cli.h"

#include <inttypes.h>
#include <string.h>

/* The innermost line in the function's own file, and not in a header of the kernel's. */
static void locate(void *debuginfo, const struct profile *profile, const struct frame *frame,
		   struct buffer *text)
{
	AUTO_SOURCE_CHAIN source_chain chain = {};

	debuginfo_lines(debuginfo, profile, frame, &chain);
	vec_for_each(place, &chain) {
		if (place->file && !text_compare(place->file, chain.at[chain.len - 1].file)) {
			buffer_printf(text, "%s:%" PRIu32, place->file, place->line);
			return;
		}
	}
}

static void add_option(struct buffer *line, const char *name, const char *value)
{
	if (!value)
		return;
	buffer_printf(line, " %s ", name);
	quote_word(line, value);
}

static void add_ids(struct buffer *line, const char *name, const number_list *ids)
{
	vec_for_each(id, ids)
		buffer_printf(line, "%s%" PRIu64, id == ids->at ? name : ",", *id);
}

static void add_target(struct buffer *line, const struct options *options)
{
	add_ids(line, " -p ", &options->pids);
	add_ids(line, " -t ", &options->tids);
	add_option(line, "--comm", options->comm);
	add_option(line, "--cgroup", options->cgroup);
	add_option(line, "--user", options->user);
	buffer_puts(line, options->whole_system && options->child_argv.len ? " -a" : "");
	buffer_puts(line, options->no_children ? " --no-children" : "");
	if (options->frequency)
		buffer_printf(line, " -F %" PRIu64, options->frequency);
	if (options->duration_ns &&
	    (options->duration_ns != WHY_DURATION_NS || options->child_argv.len))
		buffer_printf(line, " -d %.9g", (double)options->duration_ns / NS_PER_S);
}

struct asking asking_for(const struct options *options, const char *capture,
			 struct debuginfo *debuginfo, struct arena *arena)
{
	AUTO_BUFFER struct buffer before = {};
	AUTO_BUFFER struct buffer after = {};

	buffer_puts(&before, capture ? "ktally report " : "ktally why");
	if (capture)
		quote_word(&before, strcmp(capture, "-") ? capture : "FILE");
	else
		add_target(&before, options);
	vec_for_each(path, &options->debuginfo_paths)
		add_option(&before, "--debuginfo", *path);
	for (size_t i = 0; !capture && i + 1 < options->child_argv.len; i++) {
		buffer_puts(&after, i ? " " : " -- ");
		quote_word(&after, options->child_argv.at[i]);
	}
	return (struct asking){ arena_text(arena, before.text, before.len),
				arena_text(arena, buffer_text(&after), after.len), locate,
				debuginfo };
}
