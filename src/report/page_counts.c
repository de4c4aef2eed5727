// SPDX-License-Identifier: MIT
/*
 * What one event of a page counted.
 *
 *   rows    one run of numbers. For each row: its state, and a part for each key
 *   bars    a run of numbers for each: a row, its value and the rest of its weight, again and again
 *   period  a weight is its value times this, and its rest. So at a fixed period, the rest is 0
 *   peaks   only if intervals were joined: for each bar, [offset, value, weight] of its busiest
 */
#include "html.h"

#include <string.h>

enum row_state {
	ROW_ON_CPU,
	ROW_OFF_CPU,
	ROW_MARKER, /* MARKER_LOST or MARKER_OTHER, whichever keys are shown */
};

struct page_row {
	uint32_t id;
	enum row_state state;
	size_t last; /* the position of its latest count */
	size_t width;
	const struct page_part **parts;
};

static size_t size_of_parts(const struct page_row *row)
{
	return row->width * sizeof(const struct page_part *);
}

static bool same_row(const void *item, const void *key)
{
	const struct page_row *a = item, *b = key;

	return a->state == b->state && !memcmp(a->parts, b->parts, size_of_parts(a));
}

static struct page_row *intern_row(struct page_counts *counts, struct page_row wanted)
{
	uint64_t hash = hash_bytes(wanted.parts, size_of_parts(&wanted));
	struct page_row *row = hashset_find(&counts->index, hash, same_row, &wanted);

	if (row)
		return row;
	wanted.id = counts->rows.len;
	wanted.parts = arena_copy(&counts->arena, wanted.parts, size_of_parts(&wanted));
	row = arena_copy(&counts->arena, &wanted, sizeof(wanted));
	hashset_add(&counts->index, hash, row);
	vec_push(&counts->rows, row);
	return row;
}

static void add_count(struct page_counts *counts, struct page_count more)
{
	struct page_row *row = counts->rows.at[more.row];
	struct page_count *last = row->last < counts->all.len ? &counts->all.at[row->last] : NULL;

	if (last && last->row == more.row && last->bar == more.bar) {
		last->value = add_wrapping(last->value, more.value);
		last->weight = add_wrapping(last->weight, more.weight);
		return;
	}
	row->last = counts->all.len;
	vec_push(&counts->all, more);
}

static void add_peak(struct page_counts *counts, size_t bar, struct page_peak peak)
{
	if (bar == counts->peaks.len)
		vec_push(&counts->peaks, peak);
	else if (peak.weight > counts->peaks.at[bar].weight)
		counts->peaks.at[bar] = peak;
}

static enum row_state state_of(const struct table *table, const struct ranked_row *row)
{
	if (!row->key)
		return ROW_MARKER;
	return row_is_off_cpu(&table->spec, row->key) ? ROW_OFF_CPU : ROW_ON_CPU;
}

void page_counts_add(struct page_counts *counts, uint32_t bar, uint64_t offset_ns,
		     const struct table *table, size_t top, struct page_parts *parts,
		     const struct report_options *options)
{
	const struct page_part *found[MAX_KEYS];
	struct page_row row = { .width = MAX(table->spec.schema.count, 1), .parts = found };
	struct totals whole = table_losses(table);

	totals_add(&whole, &table->totals);
	add_peak(counts, bar,
		 (struct page_peak){ offset_ns, totals_value(&whole, table->spec.measure),
				     whole.sum });
	counts->samples += table->totals.count;
	if (!measure_adds_up(table->spec.measure))
		return;
	labels_begin_table(&parts->labels);
	table_for_each_ranked(at, table, top) {
		const struct totals *totals = &at.row.totals;

		counts->has_negatives |= totals->sum < 0;
		if (totals->sum < 0)
			continue;
		page_parts_add(parts, table, &at.row, options, found);
		row.state = state_of(table, &at.row);
		add_count(counts, (struct page_count){ bar, intern_row(counts, row)->id,
						       totals_value(totals, table->spec.measure),
						       totals->sum });
	}
}

void page_counts_halve(struct page_counts *counts)
{
	size_t count = counts->all.len, bars = counts->peaks.len;

	counts->all.len = counts->peaks.len = 0;
	for (size_t i = 0; i < bars; i++)
		add_peak(counts, i / 2, counts->peaks.at[i]);
	for (size_t i = 0; i < count; i++) {
		counts->all.at[i].bar /= 2;
		add_count(counts, counts->all.at[i]);
	}
}

static uint64_t least_period(const struct page_counts *counts)
{
	uint64_t least = UINT32_MAX;

	vec_for_each(count, &counts->all) {
		if (count->value)
			least = MIN(least, (uint64_t)count->weight / (uint64_t)count->value);
	}
	return least;
}

static void write_rows(const struct page_counts *counts, struct json *json)
{
	json->wants_new_line = true;
	json_open(json, "rows", JSON_PACKED_ARRAY);
	vec_for_each(row, &counts->rows) {
		json_number(json, NULL, (*row)->state);
		for (size_t i = 0; i < (*row)->width; i++)
			json_number(json, NULL, (*row)->parts[i]->id);
	}
	json_close(json);
}

/* In JSON it can only be in a string, where an escape means the same. */
void flush_embedded(FILE *out, struct buffer *json)
{
	const char *rest = buffer_text(json);

	for (const char *end; (end = strchr(rest, '<')); rest = end + 1) {
		fwrite(rest, 1, end - rest, out);
		fputs("\\u003c", out);
	}
	fputs(rest, out);
	buffer_truncate(json, 0);
}

void page_counts_write(const struct page_counts *counts, struct json *json, FILE *out)
{
	uint64_t period = least_period(counts);
	size_t next = 0;

	write_rows(counts, json);
	json_number(json, "period", period);
	json_open(json, "bars", JSON_PACKED_ARRAY);
	for (size_t bar = 0; bar < counts->peaks.len; bar++) {
		json->wants_new_line = true;
		json_open(json, NULL, JSON_ARRAY);
		for (; next < counts->all.len && counts->all.at[next].bar == bar; next++) {
			const struct page_count *count = &counts->all.at[next];

			json_number(json, NULL, count->row);
			json_number(json, NULL, count->value);
			json_number(json, NULL, count->weight - count->value * period);
		}
		json_close(json);
		flush_embedded(out, json->text);
	}
	json_close(json);
}

void page_counts_write_peaks(const struct page_counts *counts, struct json *json)
{
	json_open(json, "peaks", JSON_PACKED_ARRAY);
	vec_for_each(peak, &counts->peaks) {
		json_open(json, NULL, JSON_ARRAY);
		json_number(json, NULL, peak->offset_ns);
		json_signed(json, NULL, peak->value);
		json_signed(json, NULL, peak->weight);
		json_close(json);
	}
	json_close(json);
}

void page_counts_release(struct page_counts *counts)
{
	vec_release(&counts->peaks);
	vec_release(&counts->rows);
	hashset_release(&counts->index);
	vec_release(&counts->all);
	arena_release(&counts->arena);
}
