// SPDX-License-Identifier: MIT
/* A flame graph for documents: no script, the root at the bottom, one graph for each event. */
#include "flame.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In pixels. */
#define WIDTH 1200
#define MARGIN 12
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define ROW_HEIGHT 18
#define BASELINE 13
#define TEXT_MARGIN 4
#define LETTER_WIDTH 7.25 /* the widest of the usual monospace fonts, at 12 pixels */
#define NARROWEST 1.0 /* narrower frames are drawn together, as one faint strip */

#define FEWEST_LETTERS 3
#define LINE_LETTERS ((size_t)(GRAPH_WIDTH / LETTER_WIDTH))

/* Attributes give the light look, which every renderer shows. Browsers add the dark one. */
#define STYLE                                          \
	"<style>@media (prefers-color-scheme: dark) {" \
	" .paper { fill: #15181d } .words { fill: #e3e6ea } }</style>\n"

#define BOLD " font-weight=\"bold\""

#define GREW 0xf2695e
#define SHRANK 0x5a9eed
#define STRONG_CHANGE 0.1 /* of the whole: less never gets the full colour */

struct box {
	const struct call_node *node; /* NULL for a strip of narrow frames */
	double x, width;
	size_t depth;
};

struct picture {
	struct buffer body;
	size_t y;
	bool has_hue[HUES];
	const char *cut; /* what MARKER_CUT means, once it has been drawn */
};

typedef VEC(struct box) box_list;

struct graph {
	const struct table *table; /* which gives the widths */
	struct call_tree tree;
	box_list boxes; /* by depth */
	/* The rest is for a difference. */
	const struct diff_table *pair;
	enum side side;
	struct diff_format format;
	double greatest_change;
};

/* The text must be printable. It is cut short to fit `columns`. */
static void add_escaped(struct buffer *svg, const char *text, size_t columns)
{
	bool is_cut = text_width(text) > columns;

	for (size_t used = is_cut; *text;) {
		uint32_t character = 0;
		size_t length = text_decode(text, &character) ?: 1;
		char bytes[8] = {};

		memcpy(bytes, text, length);
		text += length;
		used += text_width(bytes);
		if (used > columns)
			break;
		if (character == '<' || character == '>' || character == '&')
			buffer_printf(svg, "&#%" PRIu32 ";", character);
		else if (character == 0xfffe || character == 0xffff) /* XML forbids these two */
			buffer_puts(svg, "\ufffd");
		else
			buffer_puts(svg, bytes);
	}
	buffer_puts(svg, is_cut ? "…" : "");
}

/* Wraps at spaces, and at line feeds. */
static void add_words(struct picture *picture, const char *text, const char *attributes)
{
	while (*text) {
		size_t length = strcspn(text, "\n");
		AUTO_FREE char *line = NULL;

		if (length > LINE_LETTERS) {
			const char *space = memrchr(text, ' ', LINE_LETTERS);

			length = space ? (size_t)(space - text) : length;
		}
		line = text_copy_part(text, length);
		buffer_printf(&picture->body, "<text class=\"words\" x=\"%d\" y=\"%zu\"%s>", MARGIN,
			      picture->y + BASELINE, attributes);
		add_escaped(&picture->body, line, LINE_LETTERS);
		buffer_puts(&picture->body, "</text>\n");
		picture->y += ROW_HEIGHT;
		text += length + (text[length] != '\0');
	}
}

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
			(double)(side == graph->side ? node->total.sum : node->compared_sum) *
			graph->pair->scales[side] * graph->format.factor;
	return values[SIDE_NEW] - values[SIDE_OLD];
}

/* From -1, which shrank the most, through grey, to 1. */
static uint32_t change_color(double strength)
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
	int decimals = graph->format.decimals;

	buffer_printf(svg, "%.*f → %.*f, %+.*f, ", decimals, values[SIDE_OLD], decimals,
		      values[SIDE_NEW], decimals, change);
	format_ratio(svg, values);
	buffer_puts(svg, ")</title>");
	add_rectangle(svg, box, y, 1, change_color(change / graph->greatest_change));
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
	add_escaped(svg, name.text, SIZE_MAX);
	buffer_puts(svg, " (");
	if (graph->pair)
		add_change(svg, graph, box, y);
	else
		add_amount(picture, graph->table, box, y, name.text);
	if (letters >= MIN(FEWEST_LETTERS, name.len)) {
		buffer_printf(svg, "<text x=\"%.1f\" y=\"%zu\">", box->x + TEXT_MARGIN,
			      y + BASELINE);
		add_escaped(svg,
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
			lay_out_children(boxes, boxes->at[i], graph->table);
	}
	if (graph->pair)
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

static void add_graph(struct picture *picture, struct graph graph,
		      const struct report_options *options)
{
	enum tree_direction direction = options->is_reversed ? TREE_BOTTOM_UP : TREE_TOP_DOWN;
	const struct table *table = graph.table;

	picture->y += MARGIN / 2;
	if (has_negatives(table)) {
		add_words(picture, "Some rows have a negative sum, which no width can show.", "");
	} else if (table_samples(table) && measure_adds_up(table->spec.measure)) {
		if (graph.pair)
			call_tree_compare(&graph.tree, table, graph.pair->tables[!graph.side],
					  direction);
		else
			call_tree_build(&graph.tree, table, direction, top_or_all(options));
		draw_tree(picture, &graph);
	}
	picture->y += MARGIN;
	call_tree_release(&graph.tree);
	vec_release(&graph.boxes);
}

static void add_heading(struct picture *picture, const char *summary, struct notes *notes)
{
	add_words(picture, summary, BOLD);
	vec_for_each(note, &notes->sentences)
		add_words(picture, *note, "");
}

static void add_event(struct picture *picture, const struct table *table,
		      const struct report_options *options)
{
	AUTO(notes_release) struct notes notes = {};
	AUTO_BUFFER struct buffer summary = {};

	format_summary(&summary, table, table->profile->origin.duration_ns);
	notes_add(&notes, table, table->totals.count);
	add_heading(picture, summary.text, &notes);
	add_graph(picture, (struct graph){ .table = table }, options);
}

/* A picture cannot switch widths, and what has gone has none in the new profile: so it has both. */
static void add_pair(struct picture *picture, const struct diff *diff,
		     const struct diff_table *pair, const struct report_options *options)
{
	static const char *const widths[SIDES] = { "old profile, which shows what has gone",
						   "new profile" };
	AUTO(notes_release) struct notes notes = {};
	AUTO_BUFFER struct buffer text = {};

	format_change_summary(&text, diff, pair);
	notes_add_change(&notes, diff, pair);
	add_heading(picture, text.text, &notes);
	for (enum side side = SIDES; side--;) {
		buffer_truncate(&text, 0);
		buffer_printf(&text, "Widths of the %s. Colours are changes in ", widths[side]);
		format_change_unit(&text, pair, diff->basis);
		buffer_putc(&text, '.');
		add_words(picture, text.text, "");
		add_graph(picture,
			  (struct graph){ pair->tables[side], .pair = pair, .side = side,
					  .format = diff_format_of(pair, diff->basis) },
			  options);
	}
}

/* It ends at `x`. Returns where the one before it is to end. */
static double add_legend_entry(struct picture *picture, double x, uint32_t color, const char *name)
{
	x -= LETTER_WIDTH * (double)strlen(name);
	buffer_printf(&picture->body,
		      "<rect x=\"%.0f\" y=\"%zu\" width=\"10\" height=\"10\" fill=\"#%06" PRIx32
		      "\"/><text class=\"words\" x=\"%.0f\" y=\"%zu\">%s</text>\n",
		      x - 15, picture->y + 4, color, x, picture->y + BASELINE, name);
	return x - 30;
}

/* After the legend's line. */
static void write_picture(FILE *out, struct picture *picture, const char *origin)
{
	AUTO_FREE char *cut = picture->cut ? text_format(MARKER_CUT ": %s", picture->cut) : NULL;

	picture->y += ROW_HEIGHT;
	add_words(picture, cut ?: "", "");
	add_words(picture, origin, " opacity=\"0.7\"");
	picture->y += MARGIN;
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		"viewBox=\"0 0 %d %zu\" font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" "
		"font-size=\"12\" fill=\"#1c2026\">\n" STYLE
		"<rect class=\"paper\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n",
		WIDTH, picture->y, WIDTH, picture->y, buffer_text(&picture->body));
	buffer_release(&picture->body);
}

void svg_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	struct picture picture = { .y = MARGIN };
	AUTO_BUFFER struct buffer origin = {};
	double x = WIDTH - MARGIN;

	vec_for_each(table, &profile->tables)
		add_event(&picture, *table, options);
	for (enum hue hue = HUE_OTHER; hue--;) {
		if (picture.has_hue[hue])
			x = add_legend_entry(&picture, x, hue_info(hue)->color,
					     hue_info(hue)->legend);
	}
	format_origin(&origin, &profile->origin);
	write_picture(out, &picture, buffer_text(&origin));
}

void svg_write_diff(FILE *out, const struct diff *diff, const struct report_options *options)
{
	struct picture picture = { .y = MARGIN };
	AUTO_BUFFER struct buffer origin = {};
	double x = WIDTH - MARGIN;

	vec_for_each(pair, &diff->tables)
		add_pair(&picture, diff, pair, options);
	x = add_legend_entry(&picture, x, change_color(1), "grew");
	x = add_legend_entry(&picture, x, change_color(0), "same");
	add_legend_entry(&picture, x, change_color(-1), "shrank");
	format_change_origin(&origin, diff);
	write_picture(out, &picture, buffer_text(&origin));
}
