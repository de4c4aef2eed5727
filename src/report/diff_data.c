// SPDX-License-Identifier: MIT
/* A diff for programs: as JSON, and as CSV. */
#include "internal.h"

#include <inttypes.h>

static const char *const side_names[SIDES] = { "old", "new" };

static void add_change(struct json *json, const struct change *change, bool has_trend)
{
	for (enum side side = 0; side < SIDES; side++) {
		json_open(json, side_names[side], JSON_OBJECT);
		json_number(json, "count", change->totals[side].count);
		json_signed(json, "weight", change->totals[side].sum);
		buffer_printf(json_value(json, "value"), "%.9g", change->values[side]);
		json_close(json);
	}
	buffer_printf(json_value(json, "change"), "%.9g", change_size(change));
	if (has_trend) {
		buffer_printf(json_value(json, "z"), "%.2f", change->z);
		json_text(json, "trend", trend_name(change->trend));
	} else {
		json_bool(json, "other", true);
	}
}

static void write_json(FILE *out, const struct diff *diff, const struct diff_table *table,
		       const struct report_options *options)
{
	AUTO(changes_release) change_list shown = {};
	struct table_json writer;
	struct json *json = &writer.json;

	table_json_open(&writer, table->tables[SIDE_NEW], options);
	json_text(json, "normalize", basis_name(diff->basis));
	for (enum side side = 0; side < SIDES; side++) {
		json_open(json, side_names[side], JSON_OBJECT);
		json_number(json, "samples", table_samples(table->tables[side]));
		json_number(json, "lost", table_lost(table->tables[side]));
		json_origin(json, &diff->profiles[side]->origin);
		json_close(json);
	}
	json_open(json, "total", JSON_OBJECT);
	add_change(json, &table->total, true);
	json_close(json);
	json_open(json, "rows", JSON_ARRAY);
	diff_top(table, top_or_all(options), &shown);
	vec_for_each(change, &shown) {
		json_open(json, NULL, JSON_OBJECT);
		add_change(json, change, change->row);
		table_json_key(&writer, writer.table->spec.schema.count,
			       change->row ? change->row->key : NULL);
		json_close(json);
		flush_text(out, &writer.text);
	}
	json_close(json);
	table_json_close(&writer, out);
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
