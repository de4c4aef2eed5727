/* SPDX-License-Identifier: MIT */
/* A picture grows downwards, a line of words or a graph at a time. */
#ifndef KTALLY_REPORT_SVG_H
#define KTALLY_REPORT_SVG_H

#include "flame.h"

/* In pixels. */
#define WIDTH 1200
#define MARGIN 12
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define ROW_HEIGHT 18
#define BASELINE 13
#define TEXT_MARGIN 4
#define LETTER_WIDTH 7.25 /* the widest of the usual monospace fonts, at 12 pixels */
#define NARROWEST 1.0 /* narrower frames are drawn together, as one faint strip */

struct picture {
	struct buffer body;
	size_t y;
	bool has_hue[HUES];
	const char *cut; /* what MARKER_CUT means, once it has been drawn */
};

/* ---- svg_text.c ---- */

/* The text must be printable. It is cut short to fit `columns`. */
void svg_add_text(struct buffer *svg, const char *text, size_t columns);
/* Wraps at spaces, and at line feeds. */
void picture_add_words(struct picture *picture, const char *text, const char *attributes);

/* ---- svg_graph.c ---- */

struct subject {
	const struct table *table; /* which gives the widths */
	/* The rest is for a difference, of which that table is one side. */
	const struct diff_table *pair;
	enum side side;
	struct diff_format format;
};

void picture_add_graph(struct picture *picture, struct subject subject,
		       const struct report_options *options);
uint32_t color_of_change(double strength); /* from -1, which shrank the most, through grey, to 1 */

#endif
