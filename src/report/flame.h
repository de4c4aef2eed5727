/* SPDX-License-Identifier: MIT */
/* What the page and the picture share. */
#ifndef KTALLY_REPORT_FLAME_H
#define KTALLY_REPORT_FLAME_H

#include "internal.h"

/* ---- flame.c ---- */

/* What a frame's colour says about it. */
enum hue {
	HUE_KERNEL,
	HUE_MODULE,
	HUE_USER,
	HUE_INLINED,
	HUE_GENERATED,
	HUE_LOST,
	HUE_OTHER, /* not code: a marker, or a key such as a task's name */
	HUES,
};

enum hue hue_of(const struct label *label);
const char *hue_name(enum hue hue);
void format_origin(struct buffer *text, const struct origin *origin); /* host, kernel and time */
void format_summary(struct buffer *text, const struct table_spec *spec,
		    const struct accounts *accounts, uint64_t duration_ns);

struct notes {
	text_list sentences;
	struct arena arena;
};

/* Adds what a reader must know to trust the graph, or why it is empty. */
void notes_add(struct notes *notes, const struct table_spec *spec, const struct accounts *accounts,
	       uint64_t in_rows);
void notes_release(struct notes *notes);

/* ---- page_stacks.c: the paths of a page's rows, each once ---- */

struct page_stacks {
	struct labels labels;
	VEC(struct page_place *) places;
	VEC(struct page_line *) lines;
	VEC(struct page_stack *) stacks;
	struct hashset place_index, line_index, stack_index;
	VEC(uint32_t) scratch;
	struct arena arena;
};

struct page_stack {
	uint32_t id; /* set by page_stacks_write() */
	uint32_t running; /* the position of the frame whose own samples these are */
	uint32_t depth;
	const uint32_t *places;
};

const struct page_stack *page_stacks_add(struct page_stacks *all, const struct table *table,
					 const struct ranked_row *row);
/* Adds the members "labels", "places", "lines" and "stacks". */
void page_stacks_write(struct page_stacks *all, const struct report_options *options,
		       struct json *json);
void page_stacks_release(struct page_stacks *all);

#endif
