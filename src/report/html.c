// SPDX-License-Identifier: MIT
/*
 * One page that needs nothing else: the files of page/, around the profile as JSON. That holds
 * stacks and not a tree, so one copy of the data serves every grouping, direction and range.
 *
 * It takes intervals as they come, and keeps only their counts. Each is a bar of the timeline,
 * until there is too much to open quickly. A comparison has two bars, the old and the new.
 */
#include "html.h"
#include "page.h"

#include <stdlib.h>

#define MOST_BARS 200000
#define MOST_COUNTS 3000000 /* beyond the first of each row */

struct bar {
	uint64_t start_ns, duration_ns;
};

struct html_page {
	struct merge accounts; /* a table without rows for each event */
	VEC(struct page_counts) events;
	struct page_parts parts;
	VEC(struct bar) bars;
	size_t intervals, intervals_in_bar;
	const struct diff *diff; /* or NULL */
	const struct answer *answer; /* or NULL */
};

struct html_page *html_page_new(void)
{
	struct html_page *page = NEW(struct html_page);

	page_parts_open(&page->parts);
	page->intervals_in_bar = 1;
	return page;
}

void html_page_free(struct html_page *page)
{
	if (!page)
		return;
	merge_release(&page->accounts);
	vec_for_each(event, &page->events)
		page_counts_release(event);
	vec_release(&page->events);
	page_parts_release(&page->parts);
	vec_release(&page->bars);
	free(page);
}

static bool is_too_large(const struct html_page *page)
{
	size_t counts = 0;

	vec_for_each(event, &page->events)
		counts += event->all.len - event->rows.len;
	return counts > MOST_COUNTS || page->bars.len > MOST_BARS;
}

static void add_time(struct html_page *page, size_t bar, struct bar more)
{
	if (bar < page->bars.len)
		page->bars.at[bar].duration_ns += more.duration_ns;
	else
		vec_push(&page->bars, more);
}

static void join_bars(struct html_page *page)
{
	size_t count = page->bars.len;

	page->bars.len = 0;
	for (size_t i = 0; i < count; i++)
		add_time(page, i / 2, page->bars.at[i]);
	vec_for_each(event, &page->events)
		page_counts_halve(event);
	page->intervals_in_bar *= 2;
}

struct error *html_page_add(struct html_page *page, const struct profile *given,
			    const struct report_options *options)
{
	AUTO(profile_guard)
	struct profile *flat = profile_has_calls(given) ? calls_flatten(given) : NULL;
	const struct profile *interval = flat ?: given;
	AUTO_FREE size_t *positions = mem_zeroed(interval->tables.len, sizeof(*positions));
	size_t bar = page->intervals / page->intervals_in_bar;
	/* As in text, an answer's --top counts findings, and each needs all its rows. */
	size_t top = page->answer ? 0 : top_or_all(options);
	uint64_t offset_ns = page->accounts.sum ? page->accounts.sum->origin.duration_ns : 0;

	TRY(merge_accounts(&page->accounts, interval));
	TRY(pair_tables(page->accounts.sum, interval, positions));
	while (page->events.len < interval->tables.len)
		vec_push(&page->events, (struct page_counts){});
	for (size_t i = 0; i < interval->tables.len; i++)
		page_counts_add(&page->events.at[positions[i]], bar, offset_ns,
				interval->tables.at[i], top, &page->parts, options);
	add_time(page, bar,
		 (struct bar){ interval->origin.start_ns, interval->origin.duration_ns });
	page->intervals++;
	while (is_too_large(page))
		join_bars(page);
	return NULL;
}

static void write_origin(const struct html_page *page, struct json *json)
{
	AUTO_BUFFER struct buffer where = {}, command = {};

	if (page->diff) {
		format_change_origin(&where, page->diff);
	} else {
		format_origin(&where, &page->accounts.sum->origin);
		buffer_add_printable(&command, page->accounts.sum->origin.command_line ?: "");
	}
	json_text(json, "origin", buffer_text(&where));
	json_text(json, "command", buffer_text(&command));
}

/* Each start is in milliseconds after the one before, and the first after the epoch. */
static void write_bars(const struct html_page *page, struct json *json)
{
	int64_t previous = 0;

	json_number(json, "intervalsInBar", page->intervals_in_bar);
	json_open(json, "durations", JSON_PACKED_ARRAY);
	vec_for_each(bar, &page->bars)
		json_number(json, NULL, bar->duration_ns);
	json_close(json);
	json_open(json, "starts", JSON_PACKED_ARRAY);
	vec_for_each(bar, &page->bars) {
		json_signed(json, NULL, (int64_t)(bar->start_ns / NS_PER_MS) - previous);
		previous = (int64_t)(bar->start_ns / NS_PER_MS);
	}
	json_close(json);
}

static void write_hues(struct json *json)
{
	json_open(json, "hues", JSON_OBJECT);
	for (enum hue hue = 0; hue < HUE_OTHER; hue++)
		json_text(json, hue_info(hue)->name, hue_info(hue)->legend);
	json_close(json);
}

static void write_event(FILE *out, const struct html_page *page, size_t event, struct json *json)
{
	const struct page_counts *counts = &page->events.at[event];

	json->wants_new_line = true;
	json_open(json, NULL, JSON_OBJECT);
	if (page->diff)
		page_describe_change(json, page->diff, &page->diff->tables.at[event], counts);
	else
		page_describe_event(json, page->accounts.sum->tables.at[event], counts);
	page_counts_write(counts, json, out);
	if (page->intervals_in_bar > 1)
		page_counts_write_peaks(counts, json);
	json_close(json);
}

void html_page_write(FILE *out, struct html_page *page, const struct report_options *options)
{
	AUTO_BUFFER struct buffer text = {};
	struct json json = { .text = &text };

	fwrite(page_opening, 1, sizeof(page_opening), out);
	json_open(&json, NULL, JSON_OBJECT);
	write_origin(page, &json);
	json_bool(&json, "isBottomUp", options->is_reversed);
	if (page->answer)
		page_describe_answer(&json, page->answer, top_or_all(options));
	write_hues(&json);
	write_bars(page, &json);
	page_parts_write(&page->parts, &json);
	json_open(&json, "events", JSON_ARRAY);
	for (size_t i = 0; i < page->events.len; i++)
		write_event(out, page, i, &json);
	json_close(&json);
	json_close_line(&json);
	flush_embedded(out, &text);
	fwrite(page_closing, 1, sizeof(page_closing), out);
}

void html_write_findings(FILE *out, const struct profile *profile, const struct answer *answer,
			 const struct report_options *options)
{
	AUTO(html_page_guard) struct html_page *page = html_page_new();

	page->answer = answer;
	error_free(html_page_add(page, profile, options)); /* only a second can fail to fit */
	html_page_write(out, page, options);
}

void html_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	html_write_findings(out, profile, NULL, options);
}

void html_write_diff(FILE *out, const struct diff *diff, const struct report_options *options)
{
	AUTO(html_page_guard) struct html_page *page = html_page_new();

	page->diff = diff;
	vec_for_each(pair, &diff->tables) {
		struct page_counts *counts = vec_push(&page->events, (struct page_counts){});

		/* A row that was in the top on one side only would seem to have come or gone. */
		for (enum side side = 0; side < SIDES; side++)
			page_counts_add(counts, side, 0, pair->tables[side], 0, &page->parts,
					options);
	}
	html_page_write(out, page, options);
}
