// SPDX-License-Identifier: MIT
/* Folded stacks: the keys joined by ';', stacks root first, then a space and a number. */
#include "internal.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static void format_function(struct buffer *text, const struct frame *frame)
{
	struct frame function = frame_reduce(frame, DETAIL_LINE);

	format_frame(text, &function, STYLE_BARE);
	name_fold(text, 0);
	if (frame->flags & FRAME_INLINED)
		buffer_puts(text, FOLDED_INLINED_MARK);
}

/* flamegraph.pl would read "worker 2 17" as two counts. */
static void join_final_number(struct buffer *line)
{
	size_t i = line->len;

	while (i && (isdigit((unsigned char)line->text[i - 1]) || line->text[i - 1] == '.'))
		i--;
	if (i && line->text[i - 1] == ' ') {
		line->text[i - 1] = '_';
	} else if (i >= 2 && text_starts(line->text + i - 2, NO_BREAK_SPACE)) {
		AUTO_FREE char *number = text_copy(line->text + i);

		buffer_truncate(line, i - 2);
		buffer_printf(line, "_%s", number);
	}
}

static void add_cell(struct buffer *line, enum key_kind kind, union cell cell)
{
	size_t start = line->len;

	format_cell(line, kind, cell, STYLE_BARE);
	name_fold(line, start);
	if (line->len == start)
		buffer_puts(line, "[empty]");
}

static void fold_path(struct buffer *line, struct frame_texts *frames,
		      const struct profile *profile, const struct path *path)
{
	buffer_truncate(line, 0);
	vec_for_each(step, &path->steps) {
		if (step > path->steps.at)
			buffer_putc(line, ';');
		if (key_info(step->kind)->type == CELL_STACK)
			frame_texts_add(frames, profile, step->cell.frame, line);
		else
			add_cell(line, step->kind, step->cell);
	}
	if (!path->steps.len)
		buffer_puts(line, MARKER_NONE);
	join_final_number(line);
}

/* A table whose one key is the folded line, so that rows that read the same are one. */
static const struct table *fold_table(struct profile *lines, const struct table *table)
{
	struct table_spec spec = table->spec;
	AUTO(frame_texts_release) struct frame_texts frames = { .format = format_function };
	AUTO_BUFFER struct buffer line = {};
	struct path path = {};
	struct table *folded;

	spec.schema = (struct schema){ .count = 1, .kinds = { KEY_EXECNAME } };
	folded = profile_add_table(lines, &spec);
	folded->accounts = table->accounts;
	vec_for_each(row, &table->rows) {
		row_path(&table->spec.schema, (*row)->key, &path);
		fold_path(&line, &frames, table->profile, &path);
		table_add(folded, &(union cell){ .text = profile_text(lines, line.text) },
			  &(*row)->totals);
	}
	vec_release(&path.steps);
	table_apportion(folded);
	return folded;
}

static void write_table(FILE *out, const struct table *table, const char *prefix, size_t top)
{
	AUTO(profile_guard) struct profile *lines = profile_new(&table->profile->origin);

	table = fold_table(lines, table);
	table_for_each_ranked(at, table, top) {
		if (at.row.is_lost)
			fprintf(out, "%s" MARKER_LOST " %" PRIu64 "\n", prefix,
				table_lost_value(table));
		else
			fprintf(out, "%s%s %" PRId64 "\n", prefix,
				at.row.marker ?: at.row.key[0].text,
				totals_value(&at.row.totals, table->spec.measure));
	}
}

void folded_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	vec_for_each(table, &profile->tables) {
		AUTO_BUFFER struct buffer prefix = {};

		/* Counts of different events must never add up in one frame. */
		if (profile->tables.len > 1) {
			add_cell(&prefix, KEY_EXECNAME,
				 (union cell){ .text = spec_title(&(*table)->spec) });
			buffer_putc(&prefix, ';');
		}
		write_table(out, *table, buffer_text(&prefix), top_or_all(options));
	}
}
