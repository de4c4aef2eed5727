// SPDX-License-Identifier: MIT
/* A flame graph for documents: no script, the root at the bottom, one graph for each event. */
#include "flame.h"

#include <inttypes.h>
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

static const uint32_t colors[HUES] = {
	[HUE_KERNEL] = 0xf9ae6c,  [HUE_MODULE] = 0x84d291, [HUE_USER] = 0x8ec3f1,
	[HUE_INLINED] = 0xf7e082, [HUE_LOST] = 0xf08992,   [HUE_GENERATED] = 0xd1aeea,
	[HUE_OTHER] = 0xd4d8de,
};

struct box {
	const struct call_node *node; /* NULL for a strip of narrow frames */
	double x, width;
	size_t depth;
};

struct picture {
	struct buffer body;
	size_t y;
	bool has_hue[HUES];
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

/* Wraps at spaces. */
static void add_words(struct picture *picture, const char *text, const char *attributes)
{
	while (*text) {
		size_t length = strlen(text);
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
		text += length + (text[length] == ' ');
	}
}

/* A function has one shade wherever it is, which sets it off from its neighbours. */
static uint32_t shade(enum hue hue, const char *name)
{
	return colors[hue] - (hue == HUE_OTHER ? 0 : hash_text(name) % 6 * 0x010304);
}

/* Where room is short, the function says more than its module. */
static const char *fitting_name(const char *name, enum hue hue, size_t letters)
{
	const char *quote = strchr(name, '`');

	return quote && hue != HUE_OTHER && text_width(name) > letters ? quote + 1 : name;
}

static void add_rectangle(struct buffer *svg, const struct box *box, size_t y, uint32_t color)
{
	buffer_printf(svg,
		      "<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" fill=\"#%06" PRIx32
		      "\"%s/>",
		      box->x, y, box->width - MIN(box->width / 4, 1), ROW_HEIGHT - 1, color,
		      box->node ? "" : " opacity=\"0.4\"");
}

static void add_frame(struct picture *picture, const struct table *table, const struct box *box,
		      size_t y)
{
	const struct call_node *node = box->node;
	enum measure measure = table->spec.measure;
	enum hue hue = node->label ? hue_of(node->label) : HUE_OTHER;
	size_t letters = (size_t)(MAX(box->width - 2 * TEXT_MARGIN, 0) / LETTER_WIDTH);
	struct buffer *svg = &picture->body;
	AUTO_BUFFER struct buffer name = {};

	picture->has_hue[hue] = true;
	if (node->label)
		format_label(&name, node->label);
	else
		buffer_puts(&name, "all");
	buffer_puts(svg, "<g><title>");
	add_escaped(svg, name.text, SIZE_MAX);
	buffer_puts(svg, " (");
	report_amount(svg, &node->total, measure);
	if (measure == MEASURE_SAMPLES)
		buffer_printf(svg, " sample%s", plural(node->total.count));
	buffer_printf(svg, ", %.1f%%)</title>", 100 * table_share(table, &node->total));
	add_rectangle(svg, box, y, shade(hue, name.text));
	if (letters >= MIN(FEWEST_LETTERS, name.len)) {
		buffer_printf(svg, "<text x=\"%.1f\" y=\"%zu\">", box->x + TEXT_MARGIN,
			      y + BASELINE);
		add_escaped(svg, fitting_name(name.text, hue, letters), letters);
		buffer_puts(svg, "</text>");
	}
	buffer_puts(svg, "</g>\n");
}

typedef VEC(struct box) box_list;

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

static void add_graph(struct picture *picture, const struct table *table,
		      const struct report_options *options)
{
	AUTO(call_tree_release) struct call_tree tree = {};
	box_list boxes = {};
	size_t deepest = 0;

	call_tree_build(&tree, table, options->is_reversed ? TREE_BOTTOM_UP : TREE_TOP_DOWN,
			top_or_all(options));
	vec_push(&boxes, (struct box){ .node = tree.root, .x = MARGIN, .width = GRAPH_WIDTH });
	for (size_t i = 0; i < boxes.len; i++) {
		deepest = boxes.at[i].depth;
		if (boxes.at[i].node)
			lay_out_children(&boxes, boxes.at[i], table);
	}
	vec_for_each(box, &boxes) {
		size_t y = picture->y + (deepest - box->depth) * ROW_HEIGHT;

		if (box->node)
			add_frame(picture, table, box, y);
		else
			add_rectangle(&picture->body, box, y, colors[HUE_OTHER]);
	}
	picture->y += (deepest + 1) * ROW_HEIGHT;
	vec_release(&boxes);
}

static bool has_negatives(const struct table *table)
{
	vec_for_each(row, &table->rows) {
		if ((*row)->totals.sum < 0)
			return true;
	}
	return false;
}

static void add_event(struct picture *picture, const struct table *table,
		      const struct report_options *options)
{
	AUTO(notes_release) struct notes notes = {};
	AUTO_BUFFER struct buffer summary = {};

	format_summary(&summary, &table->spec, &table->accounts,
		       table->profile->origin.duration_ns);
	add_words(picture, summary.text, " font-weight=\"bold\"");
	notes_add(&notes, &table->spec, &table->accounts, table->totals.count);
	vec_for_each(note, &notes.sentences)
		add_words(picture, *note, "");
	picture->y += MARGIN / 2;
	if (has_negatives(table))
		add_words(picture, "Some rows have a negative sum, which no width can show.", "");
	else if (table_samples(table) && measure_adds_up(table->spec.measure))
		add_graph(picture, table, options);
	picture->y += MARGIN;
}

/* At the right end of the next line. */
static void add_legend(struct picture *picture)
{
	double x = WIDTH - MARGIN;

	for (enum hue hue = HUE_OTHER; hue--;) {
		const char *name = hue == HUE_GENERATED ? "BPF or JIT" : hue_name(hue);

		if (!picture->has_hue[hue])
			continue;
		x -= LETTER_WIDTH * (double)strlen(name);
		buffer_printf(
			&picture->body,
			"<rect x=\"%.0f\" y=\"%zu\" width=\"10\" height=\"10\" fill=\"#%06" PRIx32
			"\"/><text class=\"words\" x=\"%.0f\" y=\"%zu\">%s</text>\n",
			x - 15, picture->y + 4, colors[hue], x, picture->y + BASELINE, name);
		x -= 30;
	}
}

void svg_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	struct picture picture = { .y = MARGIN };
	AUTO_BUFFER struct buffer origin = {};

	vec_for_each(table, &profile->tables)
		add_event(&picture, *table, options);
	add_legend(&picture);
	format_origin(&origin, &profile->origin);
	add_words(&picture, buffer_text(&origin), " opacity=\"0.7\"");
	picture.y += MARGIN + (origin.len ? 0 : ROW_HEIGHT);

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		"viewBox=\"0 0 %d %zu\" font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" "
		"font-size=\"12\" fill=\"#1c2026\">\n" STYLE
		"<rect class=\"paper\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n",
		WIDTH, picture.y, WIDTH, picture.y, picture.body.text);
	buffer_release(&picture.body);
}
