// SPDX-License-Identifier: MIT
/*
 * One page that needs nothing else: the files of page/, around the profile as JSON.
 *
 * Each event has a run of numbers for each interval: a stack, its value and its weight, again and
 * again. A comparison has two intervals, the old and the new. page_stacks.c has the rest.
 */
#include "flame.h"
#include "page.h"

#include <inttypes.h>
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
	struct buffer json;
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

static void add_entry(struct page_event *event, size_t interval, const struct page_stack *stack,
		      struct totals totals)
{
	if (totals.sum < 0)
		event->has_negatives = true;
	else
		vec_push(&event->entries, (struct entry){ interval, stack, totals });
}

static struct page_event *add_table(struct page *page, const struct table *table, size_t interval)
{
	struct page_event *event = event_for(page, table, interval);
	struct page_stacks *stacks = &page->stacks;
	AUTO(ranking_release) struct ranking ranking = {};

	event->tables.at[interval] = table;
	if (!adds_up(table->spec.measure))
		return event;
	table_rank(table, top_or_all(page->options), &ranking);
	vec_for_each(row, &ranking.rows)
		add_entry(event, interval, page_stacks_add_row(stacks, table, *row),
			  (*row)->totals);
	if (ranking.other_rows)
		add_entry(event, interval, page_stacks_add_marker(stacks, MARKER_OTHER),
			  ranking.other);
	if (table_lost(table))
		add_entry(event, interval, page_stacks_add_marker(stacks, MARKER_LOST),
			  table_losses(table));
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
	json_add_text(&page->json, "summary", summary.text);
	buffer_puts(&page->json, ", \"notes\": [");
	vec_for_each(note, &notes.sentences) {
		buffer_puts(&page->json, note == notes.sentences.at ? "" : ", ");
		json_string(&page->json, *note);
	}
	buffer_putc(&page->json, ']');
}

static void write_event(struct page *page, const struct page_event *event)
{
	enum measure measure = event->spec->measure;
	struct buffer *json = &page->json;
	size_t next = 0;

	buffer_puts(json, "\n{\"title\": ");
	json_string(json, spec_title(event->spec));
	json_add_text(json, "unit",
		      measure == MEASURE_TIME	 ? "ns" :
		      measure == MEASURE_SAMPLES ? "sample" :
						   "");
	write_accounts(page, event);
	if (event->scales)
		buffer_printf(json, ", \"scales\": [%.17g, %.17g]", event->scales[SIDE_OLD],
			      event->scales[SIDE_NEW]);
	buffer_puts(json, ", \"rows\": [");
	for (size_t i = 0; i < page->count; i++) {
		buffer_puts(json, i ? ",\n[" : "\n[");
		for (size_t first = next;
		     next < event->entries.len && event->entries.at[next].interval == i; next++) {
			const struct entry *entry = &event->entries.at[next];

			buffer_printf(json, "%s%" PRIu32 ",%" PRId64 ",%" PRId64,
				      next == first ? "" : ",", entry->stack->id,
				      totals_value(&entry->totals, measure), entry->totals.sum);
		}
		buffer_putc(json, ']');
	}
	buffer_puts(json, "]}");
}

static void write_origin(struct page *page)
{
	AUTO_BUFFER struct buffer where = {}, command = {};
	struct buffer *json = &page->json;

	format_origin(&where, page->origin);
	if (page->diff) {
		buffer_puts(&where, where.len ? " → " : "");
		format_origin(&where, &page->intervals[SIDE_NEW]->origin);
	} else {
		buffer_add_printable(&command, page->origin->command_line ?: "");
	}
	buffer_printf(json, "{\"isComparison\": %s", page->diff ? "true" : "false");
	buffer_printf(json, ", \"isBottomUp\": %s", page->options->is_reversed ? "true" : "false");
	json_add_text(json, "origin", buffer_text(&where));
	json_add_text(json, "command", buffer_text(&command));
	buffer_puts(json, ", \"durations\": [");
	for (size_t i = 0; i < page->count; i++)
		buffer_printf(json, "%s%" PRIu64, i ? "," : "",
			      page->intervals[i]->origin.duration_ns);
	buffer_putc(json, ']');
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
	buffer_release(&page->json);
}

static void write_page(FILE *out, struct page *page)
{
	write_origin(page);
	page_stacks_write(&page->stacks, page->options, &page->json);
	buffer_puts(&page->json, ",\n\"events\": [");
	vec_for_each(event, &page->events) {
		buffer_puts(&page->json, event == page->events.at ? "" : ",");
		write_event(page, event);
	}
	buffer_puts(&page->json, "]}\n");

	fwrite(page_opening, 1, sizeof(page_opening), out);
	write_embedded(out, page->json.text);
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
