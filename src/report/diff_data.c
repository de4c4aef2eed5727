// SPDX-License-Identifier: MIT
/* A diff for programs: as JSON, and as CSV. */
#include "internal.h"

#include <inttypes.h>

static const char *const side_names[SIDES] = { "old", "new" };

/* Leaves the object open. */
static void add_change(struct buffer *json, const struct change *change, bool has_trend)
{
	for (enum side side = 0; side < SIDES; side++)
		buffer_printf(json,
			      "%s\"%s\": {\"count\": %" PRIu64 ", \"weight\": %" PRId64
			      ", \"value\": %.9g}",
			      side ? ", " : "{", side_names[side], change->totals[side].count,
			      change->totals[side].sum, change->values[side]);
	buffer_printf(json, ", \"change\": %.9g", change_size(change));
	if (has_trend)
		buffer_printf(json, ", \"z\": %.2f, \"trend\": \"%s\"", change->z,
			      trend_name(change->trend));
	else
		buffer_puts(json, ", \"other\": true");
}

static void add_json_row(struct json_writer *writer, const struct change *change)
{
	add_change(&writer->json, change, change->row);
	buffer_puts(&writer->json, ", \"key\": ");
	json_add_key(writer, &writer->table->spec.schema, change->row ? change->row->key : NULL);
	buffer_putc(&writer->json, '}');
}

static void add_side(struct buffer *json, const struct diff *diff, const struct diff_table *table,
		     enum side side)
{
	buffer_printf(json, ", \"%s\": {\"samples\": %" PRIu64, side_names[side],
		      table_samples(table->tables[side]));
	json_add_number(json, "lost", table_lost(table->tables[side]));
	json_add_origin(json, &diff->profiles[side]->origin);
	buffer_putc(json, '}');
}

static void write_json(FILE *out, const struct diff *diff, const struct diff_table *table,
		       const struct report_options *options)
{
	AUTO(changes_release) change_list shown = {};
	struct json_writer writer;
	struct buffer *json = &writer.json;

	json_open(&writer, table->tables[SIDE_NEW], options);
	json_add_text(json, "normalize", basis_name(diff->basis));
	add_side(json, diff, table, SIDE_OLD);
	add_side(json, diff, table, SIDE_NEW);
	buffer_puts(json, ", \"total\": ");
	add_change(json, &table->total, true);
	buffer_puts(json, "}, \"rows\": [");
	diff_top(table, top_or_all(options), &shown);
	vec_for_each(change, &shown) {
		buffer_puts(json, change == shown.at ? "" : ", ");
		add_json_row(&writer, change);
		flush_text(out, json);
	}
	buffer_putc(json, ']');
	json_end(&writer, out);
}

void diff_json_write(FILE *out, const struct diff *diff, const struct report_options *options)
{
	vec_for_each(table, &diff->tables)
		write_json(out, diff, table, options);
}

static void add_csv_row(struct buffer *line, const text_list *columns,
			const struct table_spec *spec, const struct change *change)
{
	buffer_printf(line, "%.9g,%.9g,%.9g,", change->values[SIDE_OLD], change->values[SIDE_NEW],
		      change_size(change));
	if (change->row)
		buffer_printf(line, "%.2f,%s", change->z, trend_name(change->trend));
	else
		buffer_putc(line, ',');
	buffer_printf(line, ",%" PRIu64 ",%" PRIu64 ",", change->totals[SIDE_OLD].count,
		      change->totals[SIDE_NEW].count);
	csv_add_name(line, spec_title(spec));
	csv_add_key(line, columns, spec, change->row ? change->row->key : NULL, MARKER_OTHER);
}

void diff_csv_write(FILE *out, const struct diff *diff, const struct report_options *options)
{
	AUTO_BUFFER struct buffer line = {};
	text_list columns = {};

	csv_find_columns(diff->joint, &columns);
	buffer_puts(&line, "old,new,change,z,trend,old_count,new_count,event");
	csv_add_headings(&line, &columns);
	flush_text(out, &line);
	vec_for_each(table, &diff->tables) {
		AUTO(changes_release) change_list shown = {};

		diff_top(table, top_or_all(options), &shown);
		vec_for_each(change, &shown) {
			add_csv_row(&line, &columns, &table->tables[SIDE_NEW]->spec, change);
			flush_text(out, &line);
		}
	}
	vec_release(&columns);
}
