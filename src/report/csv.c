// SPDX-License-Identifier: MIT
/* CSV, quoted as in RFC 4180: one header, then a line for each row of every interval and event. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

/* Spreadsheets run a cell that begins like a formula, even in quotes, unless an apostrophe leads. */
static void csv_add_text(struct buffer *line, const char *text)
{
	const char *first = text + strspn(text, " ");
	bool is_formula = *first && strchr("=+-@", *first);
	/* Some spreadsheets split at semicolons or blanks, and would start a cell there. */
	bool is_quoted = is_formula || strpbrk(text, ",\"; ");

	buffer_puts(line, is_formula ? "\"'" : is_quoted ? "\"" : "");
	for (; *text; text++) {
		if (*text == '"')
			buffer_putc(line, '"');
		buffer_putc(line, *text);
		if (*text == ';' && text[1] && strchr("=+-@\" ", text[1]))
			buffer_putc(line, '\'');
	}
	buffer_puts(line, is_quoted ? "\"" : "");
}

void csv_add_name(struct buffer *line, const char *name)
{
	AUTO_BUFFER struct buffer printable = {};

	buffer_add_printable(&printable, name);
	csv_add_text(line, buffer_text(&printable));
}

static void add_cell(struct buffer *line, enum key_kind kind, union cell cell)
{
	enum cell_type type = key_info(kind)->type;
	AUTO_BUFFER struct buffer text = {};

	if (type == CELL_NUMBER) {
		format_cell(line, kind, cell, STYLE_BARE);
		return;
	}
	if (type == CELL_STACK)
		format_joined(&text, cell.stack, SIZE_MAX, DETAIL_OFFSET);
	else
		format_cell(&text, kind, cell, STYLE_BARE);
	csv_add_text(line, buffer_text(&text));
}

/* The position of a column's key in a table, or -1. In D, a table can have namesakes. */
static int position_in(const struct table_spec *spec, const text_list *columns, size_t column)
{
	size_t earlier = 0;

	for (size_t i = 0; i < column; i++)
		earlier += !strcmp(columns->at[i], columns->at[column]);
	for (size_t i = 0; i < spec->schema.count; i++) {
		if (!strcmp(spec_key_name(spec, i), columns->at[column]) && !earlier--)
			return (int)i;
	}
	return -1;
}

void csv_find_columns(const struct profile *profile, text_list *columns)
{
	vec_for_each(table, &profile->tables) {
		const struct table_spec *spec = &(*table)->spec;

		/* A column stays if it is the one that this key goes in. */
		for (size_t i = 0; i < spec->schema.count; i++) {
			vec_push(columns, spec_key_name(spec, i));
			columns->len -= position_in(spec, columns, columns->len - 1) != (int)i;
		}
	}
}

void csv_add_headings(struct buffer *line, const text_list *columns)
{
	vec_for_each(name, columns) {
		buffer_putc(line, ',');
		csv_add_name(line, *name);
	}
	buffer_putc(line, '\n');
}

void csv_add_key(struct buffer *line, const text_list *columns, const struct table_spec *spec,
		 const union cell *key, const char *label)
{
	for (size_t i = 0; i < columns->len; i++) {
		int position = position_in(spec, columns, i);

		buffer_putc(line, ',');
		if (position >= 0 && key)
			add_cell(line, spec->schema.kinds[position], key[position]);
		else if (position >= 0)
			buffer_puts(line, label);
	}
	buffer_putc(line, '\n');
}

static void write_table(FILE *out, const text_list *columns, const struct table *table, size_t top)
{
	const struct origin *origin = &table->profile->origin;
	AUTO_BUFFER struct buffer when_and_what = {}, line = {};

	if (origin->start_ns)
		format_time(&when_and_what, origin->start_ns);
	buffer_printf(&when_and_what, ",%" PRIu64 ",", origin->duration_ns);
	csv_add_name(&when_and_what, spec_title(&table->spec));
	table_for_each_ranked(at, table, top) {
		buffer_printf(&line, "%" PRIu64 ",%" PRId64 ",%s", at.row.totals.count,
			      totals_weight(&at.row.totals, table->spec.measure),
			      when_and_what.text);
		csv_add_key(&line, columns, &table->spec, at.row.key, at.row.marker);
		flush_text(out, &line);
	}
}

void csv_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	AUTO(profile_guard) struct profile *shown = profile_reduce(profile, DETAIL_OFFSET);
	AUTO_BUFFER struct buffer header = {};
	text_list columns = {};

	csv_find_columns(shown, &columns);
	if (!options->is_continued) {
		buffer_puts(&header, "count,weight,start,duration_ns,event");
		csv_add_headings(&header, &columns);
		flush_text(out, &header);
	}
	vec_for_each(table, &shown->tables)
		write_table(out, &columns, *table, top_or_all(options));
	vec_release(&columns);
}
