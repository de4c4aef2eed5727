// SPDX-License-Identifier: MIT
/* DTrace's layout, column for column, trailing blanks included. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define TEXT_WIDTH 50
#define DUMP_WIDTH 16
#define END_PROBE_ID 2

void dtrace_add_heading(struct buffer *text)
{
	buffer_printf(text, "%3s %6s %32s\n", "CPU", "ID", "FUNCTION:NAME");
}

void dtrace_add_firing(struct buffer *text, unsigned int cpu, unsigned int id, const char *name)
{
	buffer_printf(text, "%3u %6u %32s ", cpu, id, name);
}

void dtrace_add_stack(struct buffer *text, const struct stack *stack,
		      const struct dtrace_layout *layout)
{
	buffer_putc(text, '\n');
	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		if (!layout->marks_user_mode && frame_is_marker(frame, MARKER_USER))
			continue;
		buffer_printf(text, "%*s", (int)layout->indent, "");
		format_frame(text, frame, STYLE_FULL);
		buffer_putc(text, '\n');
	}
}

static void add_dump(struct buffer *text, const char *bytes)
{
	size_t length = strlen(bytes);

	buffer_printf(text, "\n%11s", "");
	for (int i = 0; i < DUMP_WIDTH; i++)
		buffer_printf(text, "  %x", i);
	buffer_puts(text, "  0123456789abcdef\n");
	for (size_t start = 0; start < length; start += DUMP_WIDTH) {
		unsigned char line[DUMP_WIDTH] = {};

		memcpy(line, bytes + start, MIN(length - start, sizeof(line)));
		buffer_printf(text, "%10zx:", start);
		for (int i = 0; i < DUMP_WIDTH; i++)
			buffer_printf(text, " %02x", line[i]);
		buffer_puts(text, "  ");
		for (int i = 0; i < DUMP_WIDTH; i++)
			buffer_putc(text, (char)(line[i] >= ' ' && line[i] <= '~' ? line[i] : '.'));
		buffer_putc(text, '\n');
	}
}

/* Escapes all that a terminal might obey, but for line feeds and tabs. */
static void add_lines(struct buffer *text, const char *lines)
{
	while (*lines) {
		size_t length = strcspn(lines, "\n\t"), blanks = strspn(lines + length, "\n\t");
		AUTO_FREE char *part = text_copy_part(lines, length);

		buffer_add_printable(text, part);
		buffer_add(text, lines + length, blanks);
		lines += length + blanks;
	}
}

void dtrace_add_text(struct buffer *text, enum key_kind kind, union cell cell)
{
	if ((kind == KEY_TEXT || kind == KEY_STRING) && cell.text)
		add_lines(text, cell.text);
	else
		format_full_cell(text, kind, cell);
}

void dtrace_add_key(struct buffer *text, enum key_kind kind, unsigned int size, union cell cell,
		    const struct dtrace_layout *layout)
{
	static const int widths[] = { [1] = 3, [2] = 5, [4] = 8, [8] = 16 };
	enum cell_type type = key_info(kind)->type;
	AUTO_BUFFER struct buffer name = {};
	AUTO_BUFFER struct buffer lines = {};

	if (type == CELL_STACK) {
		dtrace_add_stack(text, cell.stack, layout);
		return;
	}
	if (type == CELL_NUMBER) {
		/* The numbers that flags can ask for are all ids of 32 bits. */
		buffer_printf(text, " %*" PRId64, widths[size ? MIN(size, 8) : 4], cell.number);
		return;
	}
	dtrace_add_text(&name, kind, cell);
	if (type == CELL_TEXT && cell.text)
		add_lines(&lines, cell.text);
	if (lines.len && strcmp(cell.text, lines.text) != 0)
		add_dump(text, cell.text);
	else
		buffer_printf(text, "  %-*s", TEXT_WIDTH, buffer_text(&name));
}

static void add_label(struct buffer *text, const char *label)
{
	dtrace_add_key(text, KEY_TEXT, 0, (union cell){ .text = label }, &(struct dtrace_layout){});
}

/* The layout has no titles, so a run of several events has the event as its first key. */
static void add_event(struct buffer *text, const struct table *table)
{
	if (table->spec.role != ROLE_AGGREGATION && table->profile->tables.len > 1)
		add_label(text, table->spec.event);
}

static void add_remainder(struct buffer *text, const struct table *table, const char *label,
			  int64_t value, const struct dtrace_layout *layout)
{
	add_event(text, table);
	if (schema_has_stack(&table->spec.schema))
		buffer_printf(text, "\n%*s%s\n", (int)layout->indent, "", label);
	else
		add_label(text, label);
	buffer_printf(text, " %16" PRId64 "\n", value);
}

static void add_entry(struct buffer *text, const struct table *table,
		      const struct table_entry *entry, const struct dtrace_layout *layout)
{
	const struct table_spec *spec = &table->spec;
	const struct row *row = entry->rows[0];

	add_event(text, table);
	for (size_t i = 0; i < entry_key_count(spec); i++)
		dtrace_add_key(text, spec->schema.kinds[i], spec->key_sizes[i], row->key[i],
			       layout);
	if (spec->measure == MEASURE_HISTOGRAM)
		dtrace_add_histogram(text, table, entry);
	else
		buffer_printf(text, " %16" PRId64, totals_value(&row->totals, spec->measure));
	buffer_putc(text, '\n');
}

/* Sums the entries beyond --top, and notes the first row of each as hidden. */
static void add_other(struct buffer *text, const struct table *table,
		      const struct dtrace_layout *layout, struct hashset *hidden)
{
	AUTO(entries_release) struct entries entries = {};
	struct totals other = {};

	table_entries(table, &(struct entry_order){}, &entries);
	for (size_t i = 0; i + layout->top < entries.list.len; i++) {
		const struct table_entry *entry = &entries.list.at[i];

		hashset_put(hidden, (uintptr_t)entry->rows[0], (void *)entry->rows[0]);
		for (size_t j = 0; j < entry->count; j++)
			totals_add(&other, &entry->rows[j]->totals);
	}
	if (hidden->count)
		add_remainder(text, table, MARKER_OTHER, totals_value(&other, table->spec.measure),
			      layout);
}

void dtrace_add_table(struct buffer *text, const struct table *table,
		      const struct dtrace_layout *layout)
{
	AUTO(entries_release) struct entries entries = {};
	AUTO(hashset_release) struct hashset hidden = {};

	/* As in DTrace, a script's drops go to standard error alone. */
	if (table_lost(table) && table->spec.role != ROLE_AGGREGATION)
		add_remainder(text, table, MARKER_LOST, (int64_t)table_lost_value(table), layout);
	if (layout->top)
		add_other(text, table, layout, &hidden);
	table_entries(table, &layout->order, &entries);
	vec_for_each(entry, &entries.list) {
		if (!hashset_get(&hidden, (uintptr_t)entry->rows[0]))
			add_entry(text, table, entry, layout);
	}
}

void dtrace_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	AUTO(profile_guard) struct profile *shown = profile_reduce(profile, DETAIL_OFFSET);
	struct dtrace_layout layout = { .indent = DTRACE_INDENT, .top = top_or_all(options) };
	bool is_of_script = shown->tables.len && shown->tables.at[0]->spec.role == ROLE_AGGREGATION;
	AUTO_BUFFER struct buffer text = {};

	/* stackcollapse.pl skips three lines. In D, they come from a firing, or not at all. */
	if (!options->is_continued && !is_of_script) {
		dtrace_add_heading(&text);
		dtrace_add_firing(&text, 0, END_PROBE_ID, ":END");
		buffer_putc(&text, '\n');
	}
	buffer_putc(&text, '\n');
	vec_for_each(table, &shown->tables) {
		layout.marks_user_mode = (*table)->spec.role != ROLE_AGGREGATION;
		table_apportion(*table);
		dtrace_add_table(&text, *table, &layout);
	}
	flush_text(out, &text);
}
