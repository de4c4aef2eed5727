// SPDX-License-Identifier: MIT
/* The default format: DTrace's shape with shares added, the hottest row last and so on screen. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define SCREENFUL_OF_ROWS 20
#define SCREENFUL_OF_STACKS 10
#define FRAME_INDENT 14
#define COUNT_END 17 /* the column where a stack's count ends */
#define WIDEST_COLUMN 60 /* a longer key pushes the rest of its own row */

struct page {
	const struct table *table;
	const struct report_options *options;
	bool has_stack;
	size_t widths[MAX_KEYS];
	struct frame_texts frames;
	struct buffer text, cell;
};

static void spell_full(struct buffer *text, const struct frame *frame)
{
	spell_frame(text, frame, STYLE_FULL);
}

static bool is_stack(enum key_kind kind)
{
	return key_info(kind)->type == CELL_STACK;
}

/* A NULL row stands for the headings. */
static const char *cell_text(struct page *page, const struct row *row, size_t column)
{
	enum key_kind kind = page->table->spec.schema.kinds[column];

	buffer_truncate(&page->cell, 0);
	if (row)
		spell_cell(&page->cell, kind, row->key[column], STYLE_FULL);
	else
		buffer_puts(&page->cell, key_info(kind)->name);
	return buffer_text(&page->cell);
}

static void widen_columns(struct page *page, const struct row *row)
{
	for (size_t i = 0; i < page->table->spec.schema.count; i++) {
		size_t width = text_width(cell_text(page, row, i));

		page->widths[i] = MAX(page->widths[i], MIN(width, WIDEST_COLUMN));
	}
}

static void add_padded(struct buffer *text, const char *cell, size_t width, bool to_right)
{
	size_t used = text_width(cell);
	int padding = used < width ? (int)(width - used) : 0;

	buffer_printf(text, "  %*s%s%*s", to_right ? padding : 0, "", cell, to_right ? 0 : padding,
		      "");
}

static void add_columns(struct page *page, const struct row *row)
{
	const struct schema *schema = &page->table->spec.schema;

	for (size_t i = 0; i < schema->count; i++)
		add_padded(&page->text, cell_text(page, row, i), page->widths[i],
			   key_info(schema->kinds[i])->type == CELL_NUMBER);
}

static void add_figures(struct page *page, const struct totals *totals)
{
	bool color = page->options->color;

	buffer_printf(&page->text, "%s%*" PRIu64 " %5.1f%%%s\n", color ? "\033[1m" : "",
		      page->has_stack ? COUNT_END : 10, totals->count,
		      100 * table_share(page->table, totals), color ? "\033[0m" : "");
}

static void add_stack(struct page *page, const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		buffer_add(&page->text, "                ", FRAME_INDENT);
		buffer_puts(&page->text,
			    frame_text(&page->frames, page->table->profile, stack->frames[i]));
		buffer_putc(&page->text, '\n');
	}
}

/* Above a stack there are no headings, so numbers say what they are. */
static void add_stacked_row(struct page *page, const struct row *row)
{
	const struct schema *schema = &page->table->spec.schema;
	size_t start;

	buffer_putc(&page->text, '\n');
	start = page->text.len;
	for (size_t i = 0; i < schema->count; i++) {
		const struct key_info *key = key_info(schema->kinds[i]);

		if (key->type == CELL_NUMBER)
			buffer_printf(&page->text, "  %s %s", key->name, cell_text(page, row, i));
		else if (key->type != CELL_STACK)
			buffer_printf(&page->text, "  %s", cell_text(page, row, i));
	}
	if (page->text.len > start)
		buffer_putc(&page->text, '\n');
	for (size_t i = 0; i < schema->count; i++) {
		if (is_stack(schema->kinds[i]))
			add_stack(page, row->key[i].stack);
	}
}

static void add_remainder(struct page *page, const char *label, const struct totals *totals)
{
	size_t width = 0;

	for (size_t i = 0; i < page->table->spec.schema.count; i++)
		width += page->widths[i] + (i ? 2 : 0);
	if (page->has_stack)
		buffer_printf(&page->text, "\n%*s%s\n", FRAME_INDENT, "", label);
	else
		add_padded(&page->text, label, width, false);
	add_figures(page, totals);
}

static void add_headings(struct page *page, const struct ranking *ranking)
{
	page->widths[0] = strlen(MARKER_OTHER);
	widen_columns(page, NULL);
	vec_for_each(row, &ranking->rows)
		widen_columns(page, *row);
	buffer_putc(&page->text, '\n');
	add_columns(page, NULL);
	buffer_printf(&page->text, "%10s %6s\n", "samples", "share");
}

static void write_rows(FILE *out, struct page *page)
{
	const struct table *table = page->table;
	struct totals lost = { table_lost(table), (int64_t)table->accounts.lost_sum };
	size_t screenful = page->has_stack ? SCREENFUL_OF_STACKS : SCREENFUL_OF_ROWS;
	AUTO(ranking_release) struct ranking ranking = {};

	table_rank(table, page->options->top == TOP_DEFAULT ? screenful : page->options->top,
		   &ranking);
	if (!page->has_stack)
		add_headings(page, &ranking);
	if (lost.count)
		add_remainder(page, MARKER_LOST, &lost);
	if (ranking.other_rows)
		add_remainder(page, MARKER_OTHER, &ranking.other);
	for (size_t i = ranking.rows.len; i--;) {
		if (page->has_stack)
			add_stacked_row(page, ranking.rows.at[i]);
		else
			add_columns(page, ranking.rows.at[i]);
		add_figures(page, &ranking.rows.at[i]->totals);
		flush_text(out, &page->text);
	}
	buffer_putc(&page->text, '\n');
}

static void add_title(struct page *page)
{
	const struct profile *profile = page->table->profile;

	if (page->options->is_interval) {
		spell_time(&page->text, profile->origin.start_ns);
		buffer_puts(&page->text, "  ");
	} else if (profile->tables.len == 1) {
		return;
	}
	report_summary(&page->text, &page->table->spec, &page->table->accounts,
		       profile->origin.duration_ns);
	buffer_putc(&page->text, '\n');
}

static void write_table(FILE *out, const struct table *table, const struct report_options *options)
{
	struct page page = { .table = table, .options = options, .frames.spell = spell_full };

	for (size_t i = 0; i < table->spec.schema.count; i++)
		page.has_stack |= is_stack(table->spec.schema.kinds[i]);
	add_title(&page);
	if (table_samples(table))
		write_rows(out, &page);
	flush_text(out, &page.text);
	frame_texts_release(&page.frames);
	buffer_release(&page.text);
	buffer_release(&page.cell);
}

void text_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	AUTO(profile_guard) struct profile *shown = profile_reduce(profile, DETAIL_OFFSET);

	vec_for_each(table, &shown->tables)
		write_table(out, *table, options);
}
