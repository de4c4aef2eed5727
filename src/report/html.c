// SPDX-License-Identifier: MIT
/*
 * One page that needs nothing else: the files of page/, around the profile as JSON.
 *
 * Each event has a run of numbers for each interval: a stack, its value and its weight, again and
 * again. A comparison has two intervals, the old and the new. page_stacks.c has the rest.
 */
#include "flame.h"
#include "page.h"

#include <string.h>

struct entry {
	size_t interval;
	const struct page_stack *stack;
	struct totals totals;
};

struct page_event {
	VEC(const struct table *) tables; /* by interval; NULL where it is absent */
	const struct table_spec *spec;
	VEC(struct entry) entries;
	const double *scales; /* in a comparison: from each side's weights to what is compared */
	bool has_negatives;
};

struct page {
	const struct profile *const *intervals;
	size_t count;
	const struct origin *origin;
	const struct diff *diff; /* or NULL */
	const struct report_options *options;
	VEC(struct page_event) events;
	struct page_stacks stacks;
	struct json json;
};

static struct page_event *event_for(struct page *page, const struct table *table, size_t interval)
{
	struct page_event fresh = { .spec = &table->spec };

	vec_for_each(event, &page->events) {
		if (!event->tables.at[interval] &&
		    !text_compare(spec_title(event->spec), spec_title(&table->spec)))
			return event;
	}
	while (fresh.tables.len < page->count)
		vec_push(&fresh.tables, NULL);
	return vec_push(&page->events, fresh);
}

static struct page_event *add_table(struct page *page, const struct table *table, size_t interval)
{
	struct page_event *event = event_for(page, table, interval);

	event->tables.at[interval] = table;
	if (!measure_adds_up(table->spec.measure))
		return event;
	table_for_each_ranked(at, table, top_or_all(page->options)) {
		struct entry entry = { interval, page_stacks_add(&page->stacks, table, &at.row),
				       at.row.totals };

		if (entry.totals.sum < 0)
			event->has_negatives = true;
		else
			vec_push(&event->entries, entry);
	}
	return event;
}

static void sum_up(const struct page *page, const struct page_event *event, size_t first,
		   size_t end, struct buffer *summary, struct notes *notes)
{
	struct accounts accounts = {};
	uint64_t duration_ns = 0, in_rows = 0;

	for (size_t i = first; i < end; i++) {
		if (event->tables.at[i]) {
			accounts_add(&accounts, &event->tables.at[i]->accounts);
			in_rows += event->tables.at[i]->totals.count;
			duration_ns += page->intervals[i]->origin.duration_ns;
		}
	}
	format_summary(summary, event->spec, &accounts, duration_ns);
	notes_add(notes, event->spec, &accounts, in_rows);
}

static void write_accounts(struct page *page, const struct page_event *event)
{
	static const char *const bases[] = {
		[BASIS_TIME] = "Changes are in the rate each second, as a part of the old total.",
		[BASIS_SHARE] = "Changes are in shares.",
		[BASIS_NONE] = "Changes are in the whole amount, as a part of the old total.",
	};
	AUTO(notes_release) struct notes notes = {};
	AUTO_BUFFER struct buffer summary = {};

	if (page->diff) {
		buffer_puts(&summary, "Old: ");
		sum_up(page, event, SIDE_OLD, SIDE_NEW, &summary, &notes);
		buffer_puts(&summary, "\nNew: ");
		sum_up(page, event, SIDE_NEW, SIDES, &summary, &notes);
		buffer_printf(&summary, "\n%s", bases[page->diff->basis]);
	} else {
		sum_up(page, event, 0, page->count, &summary, &notes);
	}
	if (event->has_negatives)
		vec_push(&notes.sentences,
			 "Rows with a negative sum have no width, and are left out.");
	json_text(&page->json, "summary", summary.text);
	json_open(&page->json, "notes", JSON_ARRAY);
	vec_for_each(note, &notes.sentences)
		json_text(&page->json, NULL, *note);
	json_close(&page->json);
}

static void write_rows(struct page *page, const struct page_event *event)
{
	struct json *json = &page->json;
	size_t next = 0;

	json_open(json, "rows", JSON_PACKED_ARRAY);
	for (size_t i = 0; i < page->count; i++) {
		json->wants_new_line = true;
		json_open(json, NULL, JSON_ARRAY);
		for (; next < event->entries.len && event->entries.at[next].interval == i; next++) {
			const struct entry *entry = &event->entries.at[next];

			json_number(json, NULL, entry->stack->id);
			json_signed(json, NULL, totals_value(&entry->totals, event->spec->measure));
			json_signed(json, NULL, entry->totals.sum);
		}
		json_close(json);
	}
	json_close(json);
}

static void write_event(struct page *page, const struct page_event *event)
{
	enum measure measure = event->spec->measure;
	struct json *json = &page->json;

	json->wants_new_line = true;
	json_open(json, NULL, JSON_OBJECT);
	json_text(json, "title", spec_title(event->spec));
	json_text(json, "unit",
		  measure == MEASURE_TIME    ? "ns" :
		  measure == MEASURE_SAMPLES ? "sample" :
					       "");
	write_accounts(page, event);
	if (event->scales) {
		json_open(json, "scales", JSON_ARRAY);
		for (enum side side = 0; side < SIDES; side++)
			buffer_printf(json_value(json, NULL), "%.17g", event->scales[side]);
		json_close(json);
	}
	write_rows(page, event);
	json_close(json);
}

static void write_origin(struct page *page)
{
	AUTO_BUFFER struct buffer where = {}, command = {};
	struct json *json = &page->json;

	format_origin(&where, page->origin);
	if (page->diff) {
		buffer_puts(&where, where.len ? " → " : "");
		format_origin(&where, &page->intervals[SIDE_NEW]->origin);
	} else {
		buffer_add_printable(&command, page->origin->command_line ?: "");
	}
	json_bool(json, "isComparison", page->diff);
	json_bool(json, "isBottomUp", page->options->is_reversed);
	json_text(json, "origin", buffer_text(&where));
	json_text(json, "command", buffer_text(&command));
	json_open(json, "durations", JSON_PACKED_ARRAY);
	for (size_t i = 0; i < page->count; i++)
		json_number(json, NULL, page->intervals[i]->origin.duration_ns);
	json_close(json);
}

/* Inside a script element only '<' is markup, and in JSON it can only be in a string. */
static void write_embedded(FILE *out, const char *json)
{
	for (const char *end; (end = strchr(json, '<')); json = end + 1) {
		fwrite(json, 1, end - json, out);
		fputs("\\u003c", out);
	}
	fputs(json, out);
}

static void page_release(struct page *page)
{
	vec_for_each(event, &page->events) {
		vec_release(&event->tables);
		vec_release(&event->entries);
	}
	vec_release(&page->events);
	page_stacks_release(&page->stacks);
}

static void write_page(FILE *out, struct page *page)
{
	AUTO_BUFFER struct buffer text = {};

	page->json.text = &text;
	json_open(&page->json, NULL, JSON_OBJECT);
	write_origin(page);
	page_stacks_write(&page->stacks, page->options, &page->json);
	page->json.wants_new_line = true;
	json_open(&page->json, "events", JSON_ARRAY);
	vec_for_each(event, &page->events)
		write_event(page, event);
	json_close(&page->json);
	json_close_line(&page->json);

	fwrite(page_opening, 1, sizeof(page_opening), out);
	write_embedded(out, text.text);
	fwrite(page_closing, 1, sizeof(page_closing), out);
}

void html_write_series(FILE *out, const struct series *series, const struct report_options *options)
{
	AUTO(page_release)
	struct page page = { (const struct profile *const *)series->intervals, series->count,
			     &series->sum->origin, .options = options };

	for (size_t i = 0; i < series->count; i++) {
		vec_for_each(table, &series->intervals[i]->tables)
			add_table(&page, *table, i);
	}
	write_page(out, &page);
}

void html_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	html_write_series(out, &(struct series){ profile, (struct profile *const *)&profile, 1 },
			  options);
}

void html_write_diff(FILE *out, const struct diff *diff, const struct report_options *options)
{
	struct report_options all_rows = *options;
	AUTO(page_release)
	struct page page = { diff->profiles, SIDES, &diff->profiles[SIDE_OLD]->origin, diff,
			     .options = &all_rows };

	/* A row that was in the top on one side only would seem to have come or gone. */
	all_rows.top = 0;
	vec_for_each(pair, &diff->tables) {
		add_table(&page, pair->tables[SIDE_OLD], SIDE_OLD);
		add_table(&page, pair->tables[SIDE_NEW], SIDE_NEW)->scales = pair->scales;
	}
	write_page(out, &page);
}
