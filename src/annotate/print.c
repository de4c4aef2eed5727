// SPDX-License-Identifier: MIT
/* A listing as text: the hottest lines and instructions first, then all in order of address. */
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

#define HOTTEST_LINES 5
#define HOTTEST_INSTRUCTIONS 3
#define COLD_RATIO 50 /* an instruction is cold if the hottest has this many times its weight */
#define CONTEXT 3 /* instructions kept on each side of one that is not cold */
#define SHORTEST_FOLD 3
#define HOT_PERCENT 20
#define WARM_PERCENT 5
#define SHARE_WIDTH 8

struct page {
	const struct listing *listing;
	const struct annotate_options *options;
	struct buffer *text;
	bool is_colored; /* the line that has been begun */
};

static void begin_line(struct page *page, const char *color)
{
	page->is_colored = color && page->options->color;
	if (page->is_colored)
		buffer_puts(page->text, color);
}

static void end_line(struct page *page)
{
	buffer_trim(page->text);
	buffer_puts(page->text, page->is_colored ? ANSI_PLAIN "\n" : "\n");
	page->is_colored = false;
}

static double percent_of(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

/* Lines have their shares in the first column, and instructions in the second. */
static void begin_with_share(struct page *page, double weight, int column)
{
	double percent = percent_of(weight, page->listing->hotspot.weight);
	int width = SHARE_WIDTH * (column + 1);

	begin_line(page, percent >= HOT_PERCENT	 ? ANSI_RED :
			 percent >= WARM_PERCENT ? ANSI_YELLOW :
						   NULL);
	if (weight <= 0)
		buffer_printf(page->text, "%*s  ", width, "");
	else if (percent < 0.05)
		buffer_printf(page->text, "%*s  ", width, "<0.1%");
	else
		buffer_printf(page->text, "%*.1f%%  ", width - 1, percent);
}

static void add_place(struct page *page, const struct listed_place *listed, bool is_inlined)
{
	const struct source_place *place = &listed->place;

	buffer_add_printable(page->text, place->file ?: "(no line)");
	if (place->file)
		buffer_printf(page->text, ":%" PRIu32, place->line);
	if (is_inlined) {
		buffer_puts(page->text, " [");
		buffer_add_printable(page->text, place->function ?: "inlined");
		buffer_putc(page->text, ']');
	}
	buffer_puts(page->text, "  ");
	if (listed->source)
		source_add_line(listed->source, place->line, page->text);
}

static void add_instruction(struct page *page, const struct entry *entry, int column)
{
	begin_with_share(page, entry->weight, column);
	buffer_printf(page->text, "+0x%-4" PRIx64 " %s%s", entry->offset, entry->text,
		      entry->was_patched ? "  (other code ran here: patched at run time)" : "");
	end_line(page);
}

static int compare_places(const struct source_place *a, const struct source_place *b)
{
	ORDER_BY(text_compare(a->full_path, b->full_path));
	ORDER_BY(COMPARE(a->line, b->line));
	return text_compare(a->function, b->function);
}

static int by_innermost_line(const void *first, const void *second)
{
	const struct entry *a = first, *b = second;

	return compare_places(&a->places[a->depth - 1].place, &b->places[b->depth - 1].place);
}

static int heavier_first(const void *first, const void *second)
{
	const struct entry *a = first, *b = second;

	ORDER_BY(COMPARE(b->weight, a->weight));
	return COMPARE(a->offset, b->offset);
}

/* A compiler scatters a line's instructions, so only here is each line's share whole. */
static void add_hottest_lines(struct page *page)
{
	VEC(struct entry) lines = {};
	size_t count = 0;

	vec_for_each(entry, &page->listing->entries) {
		if (entry->weight > 0 && entry->depth)
			vec_push(&lines, *entry);
	}
	vec_sort(&lines, by_innermost_line);
	vec_for_each(entry, &lines) {
		if (count && !by_innermost_line(&lines.at[count - 1], entry))
			lines.at[count - 1].weight += entry->weight;
		else
			lines.at[count++] = *entry;
	}
	sort_items(lines.at, count, sizeof(*lines.at), heavier_first);
	if (count)
		buffer_puts(page->text, "\n  Hottest lines\n");
	for (size_t i = 0; i < MIN(count, HOTTEST_LINES); i++) {
		const struct entry *line = &lines.at[i];

		begin_with_share(page, line->weight, 0);
		add_place(page, &line->places[line->depth - 1], line->depth > 1);
		end_line(page);
	}
	vec_release(&lines);
}

/* Returns the weight of the hottest. */
static double add_hottest_instructions(struct page *page)
{
	VEC(struct entry) sampled = {};
	double hottest;

	vec_for_each(entry, &page->listing->entries) {
		if (entry->weight > 0)
			vec_push(&sampled, *entry);
	}
	vec_sort(&sampled, heavier_first);
	buffer_puts(page->text, "\n  Hottest instructions\n");
	for (size_t i = 0; i < MIN(sampled.len, HOTTEST_INSTRUCTIONS); i++)
		add_instruction(page, &sampled.at[i], 0);
	hottest = sampled.len ? sampled.at->weight : 0;
	vec_release(&sampled);
	return hottest;
}

/* How many places, from the outermost, two entries have in common. */
static size_t common_depth(const struct entry *a, const struct entry *b)
{
	size_t depth = 0;

	while (depth < a->depth && depth < b->depth &&
	       !compare_places(&a->places[depth].place, &b->places[depth].place))
		depth++;
	return depth;
}

/* The lines that begin at `entry`, each with the weight under it, up to its end or to `end`. */
static void add_lines(struct page *page, const struct entry *previous, const struct entry *entry,
		      const struct entry *end)
{
	size_t depth = previous ? common_depth(previous, entry) : 0;

	/* Back from inlined code, or out of all lines: it must not seem to be under the last. */
	if (previous && depth == entry->depth && depth < previous->depth) {
		begin_with_share(page, 0, 0);
		buffer_printf(page->text, "%*s", 2 * (int)(depth - !!depth), "");
		add_place(page, depth ? &entry->places[depth - 1] : &(struct listed_place){},
			  depth > 1);
		end_line(page);
	}
	for (; depth < entry->depth; depth++) {
		double weight = 0;

		for (const struct entry *at = entry; at < end && common_depth(entry, at) > depth;
		     at++)
			weight += at->weight;
		begin_with_share(page, weight, 0);
		buffer_printf(page->text, "%*s", 2 * (int)depth, "");
		add_place(page, &entry->places[depth], depth > 0);
		end_line(page);
	}
}

static void add_stretch(struct page *page, const struct entry *first, const struct entry *end)
{
	for (const struct entry *entry = first; entry < end; entry++) {
		add_lines(page, entry > first ? entry - 1 : NULL, entry, end);
		add_instruction(page, entry, 1);
	}
}

static void add_fold(struct page *page, const struct entry *first, const struct entry *end)
{
	double weight = 0;

	for (const struct entry *entry = first; entry < end; entry++)
		weight += entry->weight;
	begin_with_share(page, weight, 1);
	buffer_printf(page->text, "... %td cold instructions", end - first);
	end_line(page);
}

static void add_entries(struct page *page, double hottest)
{
	const struct entry *entries = page->listing->entries.at;
	size_t count = page->listing->entries.len, shown = 0, cold = 0;

	buffer_puts(page->text, "\n    line   instr\n");
	for (size_t i = 0; i <= count && !page->options->shows_cold; i++) {
		size_t cold_end = i == count ? count : i - MIN(i, CONTEXT);

		if (i < count && entries[i].weight * COLD_RATIO <= hottest)
			continue;
		if (cold_end >= cold + SHORTEST_FOLD) {
			add_stretch(page, entries + shown, entries + cold);
			add_fold(page, entries + cold, entries + cold_end);
			shown = cold_end;
		}
		cold = i + 1 + CONTEXT;
	}
	add_stretch(page, entries + shown, entries + count);
}

static void add_heading(struct page *page, double table_weight)
{
	const struct hotspot *hotspot = &page->listing->hotspot;

	buffer_putc(page->text, '\n');
	begin_line(page, ANSI_BOLD);
	buffer_add_printable(page->text, hotspot->frame->image->name);
	buffer_putc(page->text, '`');
	buffer_add_printable(page->text, hotspot->frame->function);
	buffer_printf(page->text, "  %.1f%%  %" PRIu64 " sample%s",
		      percent_of(hotspot->weight, table_weight), hotspot->count,
		      plural(hotspot->count));
	end_line(page);
	vec_for_each(note, &page->listing->notes) {
		buffer_puts(page->text, "  ! ");
		buffer_add_printable(page->text, *note);
		end_line(page);
	}
}

void listing_print(const struct listing *listing, double table_weight,
		   const struct annotate_options *options, struct buffer *text)
{
	struct page page = { listing, options, .text = text };

	add_heading(&page, table_weight);
	add_hottest_lines(&page);
	add_entries(&page, add_hottest_instructions(&page));
}
