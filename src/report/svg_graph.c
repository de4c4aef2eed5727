// SPDX-License-Identifier: MIT
/* One flame graph in a picture, with the root at the bottom. */
#include "svg.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define FEWEST_LETTERS 3
#define NARROWEST_SHARE (0.99 * NARROWEST / GRAPH_WIDTH) /* with room for rounding */
#define GREW 0xf2695e
#define SHRANK 0x5a9eed
#define STRONG_CHANGE 0.1 /* of the whole: less never gets the full colour */

struct box {
	const struct call_node *node; /* NULL for a strip of narrow frames */
	double x, width;
	size_t depth;
};

typedef VEC(struct box) box_list;

struct graph {
	struct subject of;
	struct call_tree tree;
	box_list boxes; /* by depth */
	double greatest_change;
};

/* A function has one shade wherever it is, which sets it off from its neighbours. */
static uint32_t shade(enum hue hue, const char *name)
{
	return hue_info(hue)->color - (hue == HUE_OTHER ? 0 : hash_text(name) % 6 * 0x010304);
}

/* Where room is short, the function says more than its module. */
static const char *fitting_name(const char *name, enum hue hue, size_t letters)
{
	const char *quote = strchr(name, '`');

	return quote && hue != HUE_OTHER && text_width(name) > letters ? quote + 1 : name;
}

static void add_rectangle(struct buffer *svg, const struct box *box, size_t y, double part,
			  uint32_t color)
{
	double height = part * (ROW_HEIGHT - 1);

	buffer_printf(
		svg,
		"<rect x=\"%.1f\" y=\"%.7g\" width=\"%.1f\" height=\"%.3g\" fill=\"#%06" PRIx32
		"\"%s/>",
		box->x, (double)y + (ROW_HEIGHT - 1 - height), box->width - MIN(box->width / 4, 1),
		height, color, box->node ? "" : " opacity=\"0.4\"");
}

/* Fills in the old and the new, in the unit shown, and returns the change. */
static double compare(const struct graph *graph, const struct call_node *node, double values[SIDES])
{
	for (enum side side = 0; side < SIDES; side++)
		values[side] =
			(double)(side == graph->of.side ? node->total.sum : node->compared_sum) *
			graph->of.pair->scales[side] * graph->of.format.factor;
	return values[SIDE_NEW] - values[SIDE_OLD];
}

uint32_t color_of_change(double strength)
{
	uint32_t grey = hue_info(HUE_OTHER)->color, full = strength > 0 ? GREW : SHRANK, color = 0;
	double part = sqrt(fmin(fabs(strength), 1));

	for (int shift = 0; shift < 24; shift += 8)
		color |= (uint32_t)lround((grey >> shift & 0xff) * (1 - part) +
					  (full >> shift & 0xff) * part)
			 << shift;
	return color;
}

/* Ends a frame's tooltip, and fills the frame. */
static void add_change(struct buffer *svg, const struct graph *graph, const struct box *box,
		       size_t y)
{
	double values[SIDES], change = compare(graph, box->node, values);
	int decimals = graph->of.format.decimals;

	buffer_printf(svg, "%.*f → %.*f, %+.*f, ", decimals, values[SIDE_OLD], decimals,
		      values[SIDE_NEW], decimals, change);
	format_ratio(svg, values);
	buffer_puts(svg, ")</title>");
	add_rectangle(svg, box, y, 1, color_of_change(change / graph->greatest_change));
}

/* Likewise. The colour of time off the CPU rises from the bottom, as far as its part of the frame. */
static void add_amount(struct picture *picture, const struct table *table, const struct box *box,
		       size_t y, const char *name)
{
	const struct call_node *node = box->node;
	enum hue hue = node->label ? hue_of(node->label) : HUE_OTHER;
	enum hue off_hue = node->label ? hue_off_cpu(node->label) : hue;
	double off = off_hue == hue || node->total.sum <= 0 ?
			     0 :
			     (double)node->off_cpu_sum / (double)node->total.sum;

	format_units(&picture->body, table, &node->total);
	buffer_printf(&picture->body, ", %.1f%%)</title>", 100 * table_share(table, &node->total));
	picture->has_hue[hue] |= off < 1;
	picture->has_hue[off_hue] |= off > 0;
	if (off < 1)
		add_rectangle(&picture->body, box, y, 1, shade(hue, name));
	if (off > 0)
		add_rectangle(&picture->body, box, y, MIN(off, 1), shade(off_hue, name));
}

static void add_frame(struct picture *picture, const struct graph *graph, const struct box *box,
		      size_t y)
{
	const struct label *label = box->node->label;
	size_t letters = (size_t)(MAX(box->width - 2 * TEXT_MARGIN, 0) / LETTER_WIDTH);
	struct buffer *svg = &picture->body;
	AUTO_BUFFER struct buffer name = {};

	if (label)
		format_label(&name, label);
	else
		buffer_puts(&name, "all");
	if (label && !strcmp(name.text, MARKER_CUT))
		picture->cut = picture->cut ?: marker_meaning(label);
	buffer_puts(svg, "<g><title>");
	svg_add_text(svg, name.text, SIZE_MAX);
	buffer_puts(svg, " (");
	if (graph->of.pair)
		add_change(svg, graph, box, y);
	else
		add_amount(picture, graph->of.table, box, y, name.text);
	if (letters >= MIN(FEWEST_LETTERS, name.len)) {
		buffer_printf(svg, "<text x=\"%.1f\" y=\"%zu\">", box->x + TEXT_MARGIN,
			      y + BASELINE);
		svg_add_text(svg,
			     fitting_name(name.text, label ? hue_of(label) : HUE_OTHER, letters),
			     letters);
		buffer_puts(svg, "</text>");
	}
	buffer_puts(svg, "</g>\n");
}

static void lay_out_children(box_list *boxes, struct box parent, const struct table *table)
{
	struct box next = { .x = parent.x, .depth = parent.depth + 1 };

	vec_for_each(child, &parent.node->children) {
		/* Beside negative sums, a share can be more than the whole. */
		double width =
			MIN(GRAPH_WIDTH * table_share(table, &(*child)->total), parent.width);

		if (width < NARROWEST) {
			next.width += width;
			continue;
		}
		vec_push(boxes, (struct box){ *child, next.x, width, next.depth });
		next.x += width;
	}
	if (next.width >= NARROWEST)
		vec_push(boxes, next);
}

static double greatest_change(const struct graph *graph)
{
	double values[SIDES], greatest;

	compare(graph, graph->tree.root, values);
	greatest = STRONG_CHANGE * MAX(values[SIDE_OLD], values[SIDE_NEW]);
	vec_for_each(box, &graph->boxes) {
		if (box->node)
			greatest = fmax(greatest, fabs(compare(graph, box->node, values)));
	}
	return greatest > 0 ? greatest : 1;
}

static void draw_tree(struct picture *picture, struct graph *graph)
{
	box_list *boxes = &graph->boxes;
	size_t deepest = 0;

	vec_push(boxes,
		 (struct box){ .node = graph->tree.root, .x = MARGIN, .width = GRAPH_WIDTH });
	for (size_t i = 0; i < boxes->len; i++) {
		deepest = boxes->at[i].depth;
		if (boxes->at[i].node)
			lay_out_children(boxes, boxes->at[i], graph->of.table);
	}
	if (graph->of.pair)
		graph->greatest_change = greatest_change(graph);
	vec_for_each(box, boxes) {
		size_t y = picture->y + (deepest - box->depth) * ROW_HEIGHT;

		if (box->node)
			add_frame(picture, graph, box, y);
		else
			add_rectangle(&picture->body, box, y, 1, hue_info(HUE_OTHER)->color);
	}
	picture->y += (deepest + 1) * ROW_HEIGHT;
}

static bool has_negatives(const struct table *table)
{
	vec_for_each(row, &table->rows) {
		if ((*row)->totals.sum < 0)
			return true;
	}
	return false;
}

void picture_add_graph(struct picture *picture, struct subject subject,
		       const struct report_options *options)
{
	enum tree_direction direction = options->is_reversed ? TREE_BOTTOM_UP : TREE_TOP_DOWN;
	const struct table *table = subject.table;
	struct graph graph = { .of = subject };

	picture->y += MARGIN / 2;
	if (has_negatives(table)) {
		picture_add_words(picture,
				  "Some rows have a negative sum, which no width can show.", "");
	} else if (table_samples(table) && measure_adds_up(table->spec.measure)) {
		if (subject.pair)
			call_tree_compare(&graph.tree, table, subject.pair->tables[!subject.side],
					  direction, NARROWEST_SHARE);
		else
			call_tree_build_wide(&graph.tree, table, direction, top_or_all(options),
					     NARROWEST_SHARE);
		draw_tree(picture, &graph);
	}
	picture->y += MARGIN;
	call_tree_release(&graph.tree);
	vec_release(&graph.boxes);
}
