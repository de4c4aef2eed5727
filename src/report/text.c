// SPDX-License-Identifier: MIT
/* The default format: DTrace's shape with shares added, the hottest row last and so on screen. */
#include "internal.h"

#include <string.h>

#define WHOLE_SHARE 1e15
#define WRITE_SIZE (256 << 10)

struct page {
	const struct table *table; /* its rows are the ones shown, in its order */
	struct figures figures;
	struct totals *totals, *last_totals; /* of the row in hand and the last, for each event */
	const struct report_options *options;
	bool has_stack;
	struct ranking ranking;
	struct frame_texts frames;
	struct grid grid;
	struct buffer text, last_figures;
};

/* Most rows of a long report have the figures of the row before. */
static void add_figures(struct page *page, struct buffer *to)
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
	buffer_add(to, text->text, text->len);
}

static struct totals totals_in(const struct table *table, const union cell *key)
{
	const struct row *own = table_find(table, key);

	return own ? own->totals : (struct totals){};
}

/* For one of the events that stand side by side. */
static struct totals totals_of_event(const struct page *page, const struct table *table,
				     const struct ranked_row *row)
{
	struct totals rest = table->totals;

	if (row->key)
		return totals_in(table, row->key);
	if (row->is_lost)
		return table_losses(table);
	vec_for_each(shown, &page->ranking.rows) {
		struct totals totals = totals_in(table, (*shown)->key);

		rest.count -= totals.count;
		rest.sum = (int64_t)((uint64_t)rest.sum - totals.sum);
	}
	return rest;
}

static void add_stacks(struct page *page, const union cell *key, unsigned int trait)
{
	const struct schema *schema = &page->table->spec.schema;

	for (size_t i = 0; i < schema->count; i++) {
		const struct key_info *info = key_info(schema->kinds[i]);

		if (info->type != CELL_STACK || !(info->traits & trait))
			continue;
		for (size_t depth = 0; depth < key[i].stack->depth; depth++)
			frame_texts_add(&page->frames, page->figures.tables[0]->profile,
					key[i].stack->frames[depth], &page->text);
	}
}

/* Above a stack there are no headings, so numbers say what they are. */
static void add_stacked_keys(struct page *page, const union cell *key)
{
	const struct table_spec *spec = &page->table->spec;
	int waker = schema_find(&spec->schema, KEY_WSTACK);
	size_t start = page->text.len;

	for (size_t i = 0; i < spec->schema.count; i++) {
		enum cell_type type = key_info(spec->schema.kinds[i])->type;

		if (type == CELL_STACK)
			continue;
		buffer_puts(&page->text, "  ");
		if (type == CELL_NUMBER) {
			buffer_add_printable(&page->text, spec_key_name(spec, i));
			buffer_putc(&page->text, ' ');
		}
		format_cell(&page->text, spec->schema.kinds[i], key[i], STYLE_FULL);
	}
	if (page->text.len > start)
		buffer_putc(&page->text, '\n');
	/* Leaf first, so the kernel's frames stand above the user frames that led to them. */
	add_stacks(page, key, TRAIT_KERNEL_CODE);
	add_stacks(page, key, TRAIT_USER_CODE);
	if (waker >= 0 && key[waker].stack->depth)
		buffer_puts(&page->text, frame_is_scheduler(key[waker].stack->frames[0]) ?
						 "  given the CPU by:\n" :
						 "  woken by:\n");
	add_stacks(page, key, TRAIT_OF_WAIT);
}

static void add_row(struct page *page, const struct ranked_row *row)
{
	const struct schema *schema = &page->table->spec.schema;

	for (size_t i = 0; i < page->figures.count; i++) {
		const struct table *table = page->figures.tables[i];

		page->totals[i] =
			table == page->table ? row->totals : totals_of_event(page, table, row);
	}
	if (!page->has_stack) {
		grid_add_keys(&page->grid, schema, row->key, row->marker, true);
		if (!schema->count && !row->key)
			buffer_puts(grid_cell(&page->grid, ALIGN_LEFT), row->marker);
		add_figures(page, grid_cell(&page->grid, ALIGN_NONE));
		return;
	}
	buffer_putc(&page->text, '\n');
	if (row->key)
		add_stacked_keys(page, row->key);
	else
		buffer_printf(&page->text, "%*s%s\n", FRAME_INDENT, "", row->marker);
	add_figures(page, &page->text);
}

static void add_headings(struct page *page)
{
	const struct table_spec *spec = &page->table->spec;
	struct grid *grid = &page->grid;

	buffer_putc(&page->text, '\n');
	if (page->figures.count > 1) {
		grid_add_keys(grid, &spec->schema, NULL, "", false);
		figures_add_events(&page->figures, grid_cell(grid, ALIGN_NONE));
	}
	for (size_t i = 0; i < spec->schema.count; i++) {
		bool is_number = key_info(spec->schema.kinds[i])->type == CELL_NUMBER;

		buffer_add_printable(grid_cell(grid, is_number ? ALIGN_RIGHT : ALIGN_LEFT),
				     spec_key_name(spec, i));
	}
	figures_add_headings(&page->figures, grid_cell(grid, ALIGN_NONE));
}

static void write_rows(FILE *out, struct page *page)
{
	struct ranked_row row;

	page->ranking = table_rank(page->table, top_or_screenful(page->options, page->has_stack));
	if (!page->has_stack)
		add_headings(page);
	for (size_t i = page->ranking.count; i-- && ranking_row(&page->ranking, i, &row);) {
		add_row(page, &row);
		if (page->options->other_share && !row.key && !row.is_lost)
			*page->options->other_share = MAX(*page->options->other_share,
							  table_share(page->table, &row.totals));
		if (page->text.len > WRITE_SIZE)
			flush_text(out, &page->text);
	}
	/* Not ended, so not shown: the first column is as wide with [other] as without. */
	grid_add_keys(&page->grid, &page->table->spec.schema, NULL, MARKER_OTHER, false);
	grid_write(&page->grid, &page->text);
	buffer_putc(&page->text, '\n');
	ranking_release(&page->ranking);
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
			     .has_stack = schema_has_stack(&order->spec.schema),
			     .grid.widest = WIDEST_COLUMN,
			     .frames.format = format_stack_line };
	uint64_t samples = 0;

	figures_init(&page.figures, tables, count, options->color);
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
	buffer_release(&page.last_figures);
}

/* They can if they are different events, by the same keys. */
static bool can_stand_side_by_side(const struct profile *profile)
{
	vec_for_each(table, &profile->tables) {
		const struct table_spec *spec = &(*table)->spec;

		for (struct table **earlier = profile->tables.at; earlier < table; earlier++) {
			const struct table_spec *other = &(*earlier)->spec;

			if (spec->role == ROLE_AGGREGATION || !strcmp(spec->event, other->event) ||
			    !schema_equal(&spec->schema, &other->schema))
				return false;
		}
	}
	return profile->tables.len > 1;
}

/* Events have different units, so rows are ranked by the sum of their shares. */
static void write_side_by_side(FILE *out, const struct profile *profile,
			       const struct report_options *options)
{
	AUTO(profile_guard) struct profile *scratch = profile_new(&profile->origin);
	size_t count = profile->tables.len;
	struct table *order = profile_add_table(scratch, &profile->tables.at[0]->spec);

	for (size_t i = 0; i < count; i++) {
		const struct table *table = profile->tables.at[i];

		accounts_add(&order->accounts, &table->accounts);
		vec_for_each(row, &table->rows) {
			/* Beside negative sums, a share can have any size. */
			double share = MAX(-1, MIN(table_share(table, &(*row)->totals), 1));

			table_add(order, (*row)->key,
				  &(struct totals){ .sum = (int64_t)(share * WHOLE_SHARE) });
		}
	}
	write_page(out, order, profile->tables.at, count, options);
}

struct profile *profile_for_text(const struct profile *profile, size_t top)
{
	AUTO(profile_guard) struct profile *reduced = NULL;

	if (!profile_is_reduced(profile, DETAIL_OFFSET))
		reduced = profile_reduce(profile, DETAIL_OFFSET);
	return profile_fold_paths(reduced ?: profile, top) ?: TAKE(reduced);
}

void text_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	bool has_stack =
		profile->tables.len && schema_has_stack(&profile->tables.at[0]->spec.schema);
	AUTO(profile_guard)
	struct profile *copy = profile_for_text(profile, top_or_screenful(options, has_stack));
	const struct profile *shown = copy ?: profile;

	if (can_stand_side_by_side(shown)) {
		write_side_by_side(out, shown, options);
		return;
	}
	vec_for_each(table, &shown->tables)
		write_page(out, *table, table, 1, options);
}
