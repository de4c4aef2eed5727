/* SPDX-License-Identifier: MIT */
/* The data of the HTML page, which page/recording.js reads. Nothing here points into a profile. */
#ifndef KTALLY_REPORT_HTML_H
#define KTALLY_REPORT_HTML_H

#include "flame.h"

/* ---- page_lines.c: source lines, and why some are missing ---- */

#define NO_LINE (-1)

/* Zeroed, it is empty and ready. */
struct page_lines {
	VEC(struct page_line *) all;
	struct hashset index;
	struct profile *texts;
};

/* The line of a step, whose frame is `real` or inlined into it. It returns an id, or NO_LINE. */
int32_t page_lines_add(struct page_lines *lines, const struct profile *profile,
		       const struct step *step, const struct frame *real,
		       const struct report_options *options);
void page_lines_write(const struct page_lines *lines, struct json *json); /* "lines" and "gaps" */
void page_lines_release(struct page_lines *lines);

/* ---- page_parts.c: what each key adds to a path, once for all events and intervals ---- */

struct page_parts {
	struct labels labels;
	struct page_lines lines;
	VEC(struct page_place *) places;
	VEC(struct page_part *) all;
	struct hashset place_index, index;
	VEC(uint32_t) scratch;
	struct arena arena;
};

struct page_part {
	uint32_t id; /* set by page_parts_write() */
	enum nearness nearness;
	uint32_t depth;
	const uint32_t *places;
};

void page_parts_open(struct page_parts *parts);
/* Gives a part for each key, in the order of a path. A marker's one step is in the first. */
void page_parts_add(struct page_parts *parts, const struct table *table,
		    const struct ranked_row *row, const struct report_options *options,
		    const struct page_part **found);
/* Adds the members "labels", "places" and "parts", and those of the lines. */
void page_parts_write(struct page_parts *parts, struct json *json);
void page_parts_release(struct page_parts *parts);

/* ---- page_counts.c: one event's rows, and what each counted in each bar of the timeline ---- */

struct page_count {
	uint32_t bar, row;
	int64_t value, weight;
};

/* The busiest interval of a bar, which joining would hide. */
struct page_peak {
	uint64_t offset_ns; /* of its start, on the timeline */
	int64_t value, weight;
};

/* Zeroed, it is empty and ready. */
struct page_counts {
	VEC(struct page_row *) rows;
	struct hashset index;
	VEC(struct page_count) all; /* by bar */
	VEC(struct page_peak) peaks; /* one for each bar */
	uint64_t samples; /* in rows, and not lost */
	bool has_negatives;
	struct arena arena;
};

/* `bar` is the last one, or the next. */
void page_counts_add(struct page_counts *counts, uint32_t bar, uint64_t offset_ns,
		     const struct table *table, size_t top, struct page_parts *parts,
		     const struct report_options *options);
void page_counts_halve(struct page_counts *counts); /* joins the bars in pairs */
/* Adds the members "rows", "period" and "bars". It may write out the JSON so far, and empty it. */
void page_counts_write(const struct page_counts *counts, struct json *json, FILE *out);
void page_counts_write_peaks(const struct page_counts *counts, struct json *json); /* "peaks" */
void page_counts_release(struct page_counts *counts);

/* Writes the buffer and empties it. Inside a script element only '<' is markup. */
void flush_embedded(FILE *out, struct buffer *json);

/* ---- page_words.c: what the page says, rather than counts ---- */

/* Each adds the members of an event that describe it, such as "title", "summary" and "notes". */
void page_describe_event(struct json *json, const struct table *accounts,
			 const struct page_counts *counts);
void page_describe_change(struct json *json, const struct diff *diff, const struct diff_table *pair,
			  const struct page_counts *counts);
void page_describe_answer(struct json *json, const struct answer *answer,
			  size_t top); /* "answer" */

#endif
