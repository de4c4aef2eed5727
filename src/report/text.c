// SPDX-License-Identifier: MIT
/* The default format: DTrace's shape with shares added, the hottest row last and so on screen. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define WIDEST_COLUMN 120 /* room for a function and its file; more pushes its own row along */
#define WHOLE_SHARE 1e15
#define WRITE_SIZE (256 << 10)

struct page {
	const struct table *table; /* its rows are the ones shown, in its order */
	struct figures figures;
	struct totals *totals, *last_totals; /* of the row in hand and the last, for each event */
	const struct report_options *options;
	bool has_stack;
	size_t widths[MAX_KEYS];
	struct frame_texts frames;
	struct buffer text, cell, last_figures;
};

static void format_stack_line(struct buffer *text, const struct frame *frame)
{
	buffer_printf(text, "%*s", FRAME_INDENT, "");
	format_frame(text, frame, STYLE_FULL);
	buffer_putc(text, '\n');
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
		format_cell(&page->cell, kind, row->key[column], STYLE_FULL);
	else
		buffer_add_printable(&page->cell, spec_key_name(&page->table->spec, column));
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

/* Most rows of a long report have the figures of the row before. */
static void add_figures(struct page *page)
{
	size_t size = page->figures.count * sizeof(*page->totals);
	struct buffer *text = &page->last_figures;

	if (!text->len || memcmp(page->totals, page->last_totals, size) != 0) {
		memcpy(page->last_totals, page->totals, size);
		buffer_truncate(text, 0);
		if (page->has_stack)
			figures_add_labelled(&page->figures, page->totals, text);
		else
			figures_add_columns(&page->figures, page->totals, text);
	}
	buffer_add(&page->text, text->text, text->len);
}

static struct totals totals_in(const struct table *table, const struct row *row)
{
	const struct row *own = table_find(table, row->key);

	return own ? own->totals : (struct totals){};
}

static void add_stack(struct page *page, const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		frame_texts_add(&page->frames, page->table->profile, stack->frames[i], &page->text);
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
			buffer_printf(&page->text, "  %s", cell_text(page, NULL, i));
		if (key->type != CELL_STACK)
			buffer_printf(&page->text, "%s%s", key->type == CELL_NUMBER ? " " : "  ",
				      cell_text(page, row, i));
	}
	if (page->text.len > start)
		buffer_putc(&page->text, '\n');
	/* Leaf first, so the kernel's frames stand above the user frames that led to them. */
	for (enum key_kind kind = KEY_STACK; kind <= KEY_USTACK; kind++) {
		for (size_t i = 0; i < schema->count; i++) {
			if (schema->kinds[i] == kind)
				add_stack(page, row->key[i].stack);
		}
	}
}

static size_t keys_width(const struct page *page)
{
	size_t width = 0;

	for (size_t i = 0; i < page->table->spec.schema.count; i++)
		width += page->widths[i] + (i ? 2 : 0);
	return width;
}

static void add_remainder(struct page *page, const char *label)
{
	if (page->has_stack)
		buffer_printf(&page->text, "\n%*s%s\n", FRAME_INDENT, "", label);
	else
		add_padded(&page->text, label, keys_width(page), false);
	add_figures(page);
}

static void add_lost(struct page *page)
{
	bool any = false;

	for (size_t i = 0; i < page->figures.count; i++) {
		const struct table *table = page->figures.tables[i];

		page->totals[i] = table_losses(table);
		any |= page->totals[i].count != 0;
	}
	if (any)
		add_remainder(page, MARKER_LOST);
}

static void add_other(struct page *page, const struct ranking *ranking)
{
	for (size_t i = 0; i < page->figures.count; i++) {
		const struct table *table = page->figures.tables[i];

		page->totals[i] = table->totals;
		vec_for_each(row, &ranking->rows) {
			struct totals shown = totals_in(table, *row);

			page->totals[i].count -= shown.count;
			page->totals[i].sum = (int64_t)((uint64_t)page->totals[i].sum - shown.sum);
		}
	}
	if (page->figures.count == 1)
		page->totals[0] = ranking->other; /* extremes cannot be subtracted */
	add_remainder(page, MARKER_OTHER);
}

static void add_headings(struct page *page, const struct ranking *ranking)
{
	page->widths[0] = strlen(MARKER_OTHER);
	widen_columns(page, NULL);
	vec_for_each(row, &ranking->rows)
		widen_columns(page, *row);
	buffer_putc(&page->text, '\n');
	if (page->figures.count > 1) {
		add_padded(&page->text, "", keys_width(page), false);
		figures_add_events(&page->figures, &page->text);
	}
	add_columns(page, NULL);
	figures_add_headings(&page->figures, &page->text);
}

static void add_row(struct page *page, const struct row *row)
{
	if (page->has_stack)
		add_stacked_row(page, row);
	else
		add_columns(page, row);
	for (size_t i = 0; i < page->figures.count; i++) {
		const struct table *table = page->figures.tables[i];

		page->totals[i] = table == page->table ? row->totals : totals_in(table, row);
	}
	add_figures(page);
}

static void write_rows(FILE *out, struct page *page)
{
	size_t screenful = page->has_stack ? SCREENFUL_OF_STACKS : SCREENFUL_OF_ROWS;
	AUTO(ranking_release) struct ranking ranking = {};

	table_rank(page->table, page->options->top == TOP_DEFAULT ? screenful : page->options->top,
		   &ranking);
	if (!page->has_stack)
		add_headings(page, &ranking);
	add_lost(page);
	if (ranking.other_rows)
		add_other(page, &ranking);
	for (size_t i = ranking.rows.len; i--;) {
		add_row(page, ranking.rows.at[i]);
		if (page->text.len > WRITE_SIZE)
			flush_text(out, &page->text);
	}
	buffer_putc(&page->text, '\n');
}

static void add_title(struct page *page, const struct table *table)
{
	const struct profile *profile = table->profile;

	if (page->options->is_interval) {
		format_time(&page->text, profile->origin.start_ns);
		buffer_puts(&page->text, "  ");
	} else if (profile->tables.len == 1) {
		return;
	}
	report_summary(&page->text, &table->spec, &table->accounts, profile->origin.duration_ns);
	buffer_putc(&page->text, '\n');
}

/* Writes the rows of `order`, with the figures that each of the tables has for them. */
static void write_page(FILE *out, const struct table *order, struct table *const *tables,
		       size_t count, const struct report_options *options)
{
	AUTO_FREE struct totals *totals = mem_zeroed(2 * count, sizeof(*totals));
	struct page page = { .table = order,
			     .totals = totals,
			     .last_totals = totals + count,
			     .options = options,
			     .frames.spell = format_stack_line };
	uint64_t samples = 0;

	figures_init(&page.figures, tables, count, options->color);
	for (size_t i = 0; i < order->spec.schema.count; i++)
		page.has_stack |= is_stack(order->spec.schema.kinds[i]);
	for (size_t i = 0; i < count; i++) {
		add_title(&page, tables[i]);
		samples += table_samples(tables[i]);
	}
	if (order->spec.measure == MEASURE_HISTOGRAM)
		dtrace_add_table(&page.text, order,
				 &(struct dtrace_layout){ .indent = FRAME_INDENT,
							  .top = top_or_all(options),
							  .marks_user_mode = true });
	else if (samples)
		write_rows(out, &page);
	flush_text(out, &page.text);
	frame_texts_release(&page.frames);
	buffer_release(&page.text);
	buffer_release(&page.cell);
	buffer_release(&page.last_figures);
}

/* They can if they are different events, by the same keys. */
static bool can_stand_side_by_side(const struct profile *profile)
{
	vec_for_each(table, &profile->tables) {
		const struct table_spec *spec = &(*table)->spec;

		for (struct table **earlier = profile->tables.at; earlier < table; earlier++) {
			const struct table_spec *other = &(*earlier)->spec;

			if (spec->name || !strcmp(spec->event, other->event) ||
			    !schema_equal(&spec->schema, &other->schema))
				return false;
		}
	}
	return profile->tables.len > 1;
}

/* Events have different units, so rows are ranked by the sum of their shares. */
static void write_side_by_side(FILE *out, struct profile *profile,
			       const struct report_options *options)
{
	size_t count = profile->tables.len;
	struct table *order = profile_add_table(profile, &profile->tables.at[0]->spec);

	for (size_t i = 0; i < count; i++) {
		const struct table *table = profile->tables.at[i];

		vec_for_each(row, &table->rows) {
			/* Beside negative sums, a share can have any size. */
			double share = MAX(-1, MIN(table_share(table, &(*row)->totals), 1));

			table_add(order, (*row)->key,
				  &(struct totals){ .sum = (int64_t)(share * WHOLE_SHARE) });
		}
	}
	write_page(out, order, profile->tables.at, count, options);
}

void text_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	AUTO(profile_guard) struct profile *shown = profile_reduce(profile, DETAIL_OFFSET);

	if (can_stand_side_by_side(shown)) {
		write_side_by_side(out, shown, options);
		return;
	}
	vec_for_each(table, &shown->tables)
		write_page(out, *table, table, 1, options);
}
