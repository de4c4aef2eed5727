// SPDX-License-Identifier: MIT
/* A diff for people: what grew, then what shrank, then what is within the noise. */
#include "internal.h"

struct page {
	const struct diff_table *table;
	const struct table_spec *spec;
	struct diff_format format;
	bool has_stack, color;
	struct grid grid;
	struct buffer text;
};

struct diff_format diff_format_of(const struct diff_table *table, enum basis basis)
{
	bool is_time = table->tables[SIDE_NEW]->spec.unit == UNIT_NANOSECONDS;
	double factor = basis == BASIS_SHARE ? 100 : is_time ? 1.0 / NS_PER_MS : 1;
	const double *totals = table->total.values;

	return (struct diff_format){ factor, MAX(totals[SIDE_OLD], totals[SIDE_NEW]) * factor < 50 ?
						     3 :
						     1 };
}

static void add_title(struct page *page, enum basis basis)
{
	bool is_time = page->spec->unit == UNIT_NANOSECONDS;

	buffer_add_printable(&page->text, spec_title(page->spec));
	if (basis == BASIS_SHARE)
		buffer_puts(&page->text, ", in percent of each profile\n");
	else
		buffer_printf(&page->text, "%s%s\n", is_time ? ", in ms" : "",
			      basis == BASIS_TIME ? " a second" : " in all");
}

void format_ratio(struct buffer *text, const double values[SIDES])
{
	if (values[SIDE_OLD] > 0 && values[SIDE_NEW] > 0)
		buffer_printf(text, "%+.0f%%",
			      100 * (values[SIDE_NEW] - values[SIDE_OLD]) / values[SIDE_OLD]);
	else if (values[SIDE_OLD] > 0)
		buffer_puts(text, "gone");
	else if (values[SIDE_NEW] > 0)
		buffer_puts(text, "new");
}

static void format_trend(const struct page *page, struct buffer *text, enum trend trend)
{
	static const char *const colors[] = { ANSI_BOLD ANSI_RED, ANSI_BOLD ANSI_GREEN,
					      ANSI_FAINT };

	buffer_printf(text, "%s%s%s", page->color ? colors[trend] : "", trend_name(trend),
		      page->color ? ANSI_PLAIN : "");
}

static void add_figures(struct page *page, const struct change *change, bool has_trend)
{
	struct grid *grid = &page->grid;

	for (enum side side = 0; side < SIDES; side++)
		buffer_printf(grid_cell(grid, ALIGN_RIGHT), "%s%.*f",
			      page->has_stack && side ? "->  " : "", page->format.decimals,
			      change->values[side] * page->format.factor);
	buffer_printf(grid_cell(grid, ALIGN_RIGHT), "%+.*f", page->format.decimals,
		      change_size(change) * page->format.factor);
	format_ratio(grid_cell(grid, ALIGN_RIGHT), change->values);
	if (has_trend)
		format_trend(page, grid_cell(grid, ALIGN_LEFT), change->trend);
	grid_end_row(grid);
}

static void add_stacked_keys(struct page *page, const union cell *key)
{
	const struct schema *schema = &page->spec->schema;

	for (size_t i = 0; i < schema->count; i++) {
		if (schema->kinds[i] == KEY_WSTACK && key[i].stack->depth)
			buffer_printf(&page->text, "%*swoken by:\n", FRAME_INDENT, "");
		if (key_info(schema->kinds[i])->type == CELL_STACK) {
			for (size_t depth = 0; depth < key[i].stack->depth; depth++)
				format_stack_line(&page->text, key[i].stack->frames[depth]);
			continue;
		}
		buffer_printf(&page->text, "%*s", FRAME_INDENT, "");
		buffer_add_printable(&page->text, spec_key_name(page->spec, i));
		buffer_puts(&page->text, ": ");
		format_cell(&page->text, schema->kinds[i], key[i], STYLE_FULL);
		buffer_putc(&page->text, '\n');
	}
}

/* `label` stands for the key of a sum of rows. */
static void add_change(struct page *page, const struct change *change, const char *label,
		       bool has_trend)
{
	const union cell *key = label ? NULL : change->row->key;

	if (!page->has_stack) {
		grid_add_keys(&page->grid, &page->spec->schema, key, label, false);
		add_figures(page, change, has_trend);
		return;
	}
	/* The figures come first, so that the eye can run down them past the stacks. */
	buffer_putc(&page->text, '\n');
	add_figures(page, change, has_trend);
	grid_write(&page->grid, &page->text);
	if (key)
		add_stacked_keys(page, key);
	else
		buffer_printf(&page->text, "%*s%s\n", FRAME_INDENT, "", label);
}

static void add_headings(struct page *page)
{
	static const char *const headings[] = { "old", "new", "change" };

	buffer_putc(&page->text, '\n');
	for (size_t i = 0; i < page->spec->schema.count; i++)
		buffer_add_printable(grid_cell(&page->grid, ALIGN_LEFT),
				     spec_key_name(page->spec, i));
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		buffer_puts(grid_cell(&page->grid, ALIGN_RIGHT), headings[i]);
	grid_end_row(&page->grid);
}

static void add_verdict(struct page *page)
{
	size_t counts[TREND_NOISE + 1] = {};

	vec_for_each(change, &page->table->changes)
		counts[change->trend]++;
	buffer_printf(&page->text, "\n%zu grew, %zu shrank, %zu within sampling noise\n",
		      counts[TREND_GREW], counts[TREND_SHRANK], counts[TREND_NOISE]);
}

static void write_table(FILE *out, const struct diff_table *table, enum basis basis,
			const struct report_options *options)
{
	struct page page = { .table = table,
			     .spec = &table->tables[SIDE_NEW]->spec,
			     .format = diff_format_of(table, basis),
			     .color = options->color };
	AUTO(changes_release) change_list shown = {};

	page.has_stack = schema_has_stack(&page.spec->schema);
	add_title(&page, basis);
	if (!page.has_stack)
		add_headings(&page);
	diff_top(table, top_or_screenful(options, page.has_stack), &shown);
	vec_for_each(change, &shown)
		add_change(&page, change, change->row ? NULL : MARKER_OTHER, change->row);
	if (basis != BASIS_SHARE && page.spec->schema.count)
		add_change(&page, &table->total, "[total]", true);
	grid_write(&page.grid, &page.text);
	add_verdict(&page);
	flush_text(out, &page.text);
	buffer_release(&page.text);
}

void diff_text_write(FILE *out, const struct diff *diff, const struct report_options *options)
{
	vec_for_each(table, &diff->tables) {
		fputs(table == diff->tables.at ? "" : "\n", out);
		write_table(out, table, diff->basis, options);
	}
}
