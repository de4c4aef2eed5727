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
	buffer_putc(line, ';');
}

static void fold_row(struct buffer *line, struct frame_texts *frames, const struct table *table,
		     const struct row *row)
{
	buffer_truncate(line, 0);
	for (size_t position = 0; position < table->spec.schema.count; position++) {
		size_t i = schema_path_key(&table->spec.schema, (int)position);
		enum key_kind kind = table->spec.schema.kinds[i];

		if (key_info(kind)->type != CELL_STACK) {
			add_cell(line, kind, row->key[i]);
			continue;
		}
		for (size_t depth = row->key[i].stack->depth; depth--;) {
			frame_texts_add(frames, table->profile, row->key[i].stack->frames[depth],
					line);
			buffer_putc(line, ';');
		}
	}
	if (line->len)
		buffer_truncate(line, line->len - 1);
	else
		buffer_puts(line, MARKER_NONE);
	join_final_number(line);
}

/* A table whose one key is the folded line, so that rows that read the same are one. */
static const struct table *fold_table(struct profile *lines, const struct table *table)
{
	struct table_spec spec = table->spec;
	AUTO(frame_texts_release) struct frame_texts frames = { .spell = format_function };
	AUTO_BUFFER struct buffer line = {};
	struct table *folded;

	spec.schema = (struct schema){ .count = 1, .kinds = { KEY_EXECNAME } };
	folded = profile_add_table(lines, &spec);
	folded->accounts = table->accounts;
	vec_for_each(row, &table->rows) {
		fold_row(&line, &frames, table, *row);
		table_add(folded, &(union cell){ .text = profile_text(lines, line.text) },
			  &(*row)->totals);
	}
	table_apportion(folded);
	return folded;
}

static void write_table(FILE *out, const struct table *table, const char *prefix, size_t top)
{
	AUTO(profile_guard) struct profile *lines = profile_new(&table->profile->origin);
	AUTO(ranking_release) struct ranking ranking = {};

	table = fold_table(lines, table);
	table_rank(table, top, &ranking);
	vec_for_each(row, &ranking.rows)
		fprintf(out, "%s%s %" PRId64 "\n", prefix, (*row)->key[0].text,
			totals_value(&(*row)->totals, table->spec.measure));
	if (ranking.other_rows)
		fprintf(out, "%s" MARKER_OTHER " %" PRId64 "\n", prefix,
			totals_value(&ranking.other, table->spec.measure));
	if (table_lost(table))
		fprintf(out, "%s" MARKER_LOST " %" PRIu64 "\n", prefix,
			table->spec.measure == MEASURE_TIME ? table->accounts.lost_sum :
							      table_lost(table));
}

void folded_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	vec_for_each(table, &profile->tables) {
		AUTO_BUFFER struct buffer prefix = {};

		/* Counts of different events must never add up in one frame. */
		if (profile->tables.len > 1)
			add_cell(&prefix, KEY_EXECNAME,
				 (union cell){ .text = spec_title(&(*table)->spec) });
		write_table(out, *table, buffer_text(&prefix), top_or_all(options));
	}
}
