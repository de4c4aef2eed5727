// SPDX-License-Identifier: MIT
/* Flame graphs for documents, without a script: one for each event, with its words and a legend. */
#include "svg.h"

#include <inttypes.h>
#include <string.h>

/* Attributes give the light look, which every renderer shows. Browsers add the dark one. */
#define STYLE                                          \
	"<style>@media (prefers-color-scheme: dark) {" \
	" .paper { fill: #15181d } .words { fill: #e3e6ea } }</style>\n"

static void add_heading(struct picture *picture, const char *summary, struct notes *notes)
{
	picture_add_words(picture, summary, " font-weight=\"bold\"");
	vec_for_each(note, &notes->sentences)
		picture_add_words(picture, *note, "");
}

static void add_event(struct picture *picture, const struct table *table,
		      const struct report_options *options)
{
	AUTO(notes_release) struct notes notes = {};
	AUTO_BUFFER struct buffer summary = {};

	format_summary(&summary, table, table->profile->origin.duration_ns);
	notes_add(&notes, table, table->totals.count);
	add_heading(picture, summary.text, &notes);
	picture_add_graph(picture, (struct subject){ .table = table }, options);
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
		picture_add_words(picture, text.text, "");
		picture_add_graph(picture,
				  (struct subject){ pair->tables[side], .pair = pair, .side = side,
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
	picture_add_words(picture, cut ?: "", "");
	picture_add_words(picture, origin, " opacity=\"0.7\"");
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
	x = add_legend_entry(&picture, x, color_of_change(1), "grew");
	x = add_legend_entry(&picture, x, color_of_change(0), "same");
	add_legend_entry(&picture, x, color_of_change(-1), "shrank");
	format_change_origin(&origin, diff);
	write_picture(out, &picture, buffer_text(&origin));
}
