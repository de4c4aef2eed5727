// SPDX-License-Identifier: MIT
/* A diff for people: what grew, then what shrank, then what is within the noise. */
#include "internal.h"

struct sheet {
	const struct diff_table *table;
	const struct table_spec *spec;
	double factor; /* from a value to the unit shown */
	int decimals;
	bool has_stack, color;
	struct grid grid;
	struct buffer text;
};

static void add_title(struct sheet *sheet, enum basis basis)
{
	bool is_time = sheet->spec->is_clock || sheet->spec->measure == MEASURE_TIME;
	const double *totals = sheet->table->total.values;

	buffer_add_printable(&sheet->text, spec_title(sheet->spec));
	if (basis == BASIS_SHARE)
		buffer_puts(&sheet->text, ", in percent of each profile\n");
	else
		buffer_printf(&sheet->text, "%s%s\n", is_time ? ", in ms" : "",
			      basis == BASIS_TIME ? " a second" : " in all");
	sheet->factor = basis == BASIS_SHARE ? 100 : is_time ? 1.0 / NS_PER_MS : 1;
	sheet->decimals = MAX(totals[SIDE_OLD], totals[SIDE_NEW]) * sheet->factor < 50 ? 3 : 1;
}

static void format_ratio(struct buffer *text, const struct change *change)
{
	if (change->values[SIDE_OLD] > 0 && change->values[SIDE_NEW] > 0)
		buffer_printf(text, "%+.0f%%",
			      100 * change_size(change) / change->values[SIDE_OLD]);
	else if (change->values[SIDE_OLD] > 0)
		buffer_puts(text, "gone");
	else if (change->values[SIDE_NEW] > 0)
		buffer_puts(text, "new");
}

static void format_trend(const struct sheet *sheet, struct buffer *text, enum trend trend)
{
	static const char *const colors[] = { ANSI_BOLD ANSI_RED, ANSI_BOLD ANSI_GREEN,
					      ANSI_FAINT };

	buffer_printf(text, "%s%s%s", sheet->color ? colors[trend] : "", trend_name(trend),
		      sheet->color ? ANSI_PLAIN : "");
}

static void add_figures(struct sheet *sheet, const struct change *change, bool has_trend)
{
	struct grid *grid = &sheet->grid;

	for (enum side side = 0; side < SIDES; side++)
		buffer_printf(grid_cell(grid, ALIGN_RIGHT), "%s%.*f",
			      sheet->has_stack && side ? "->  " : "", sheet->decimals,
			      change->values[side] * sheet->factor);
	buffer_printf(grid_cell(grid, ALIGN_RIGHT), "%+.*f", sheet->decimals,
		      change_size(change) * sheet->factor);
	format_ratio(grid_cell(grid, ALIGN_RIGHT), change);
	if (has_trend)
		format_trend(sheet, grid_cell(grid, ALIGN_LEFT), change->trend);
	grid_end_row(grid);
}

static void add_frames(struct sheet *sheet, const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		buffer_printf(&sheet->text, "%*s", FRAME_INDENT, "");
		format_frame(&sheet->text, stack->frames[i], STYLE_FULL);
		buffer_putc(&sheet->text, '\n');
	}
}

/* The figures come first, so that the eye can run down them past the stacks. */
static void add_stacked(struct sheet *sheet, const struct change *change, const char *label,
			bool has_trend)
{
	const struct schema *schema = &sheet->spec->schema;

	buffer_putc(&sheet->text, '\n');
	add_figures(sheet, change, has_trend);
	grid_write(&sheet->grid, &sheet->text);
	if (label)
		buffer_printf(&sheet->text, "%*s%s\n", FRAME_INDENT, "", label);
	for (size_t i = 0; !label && i < schema->count; i++) {
		if (key_info(schema->kinds[i])->type == CELL_STACK) {
			add_frames(sheet, change->row->key[i].stack);
			continue;
		}
		buffer_printf(&sheet->text, "%*s", FRAME_INDENT, "");
		buffer_add_printable(&sheet->text, spec_key_name(sheet->spec, i));
		buffer_puts(&sheet->text, ": ");
		format_cell(&sheet->text, schema->kinds[i], change->row->key[i], STYLE_FULL);
		buffer_putc(&sheet->text, '\n');
	}
}

/* `label` stands for the key of a sum of rows. */
static void add_change(struct sheet *sheet, const struct change *change, const char *label,
		       bool has_trend)
{
	const struct schema *schema = &sheet->spec->schema;

	if (sheet->has_stack) {
		add_stacked(sheet, change, label, has_trend);
		return;
	}
	for (size_t i = 0; i < schema->count; i++) {
		struct buffer *cell = grid_cell(&sheet->grid, ALIGN_LEFT);

		if (label)
			buffer_puts(cell, i ? "" : label);
		else
			format_cell(cell, schema->kinds[i], change->row->key[i], STYLE_FULL);
	}
	add_figures(sheet, change, has_trend);
}

static void add_headings(struct sheet *sheet)
{
	static const char *const headings[] = { "old", "new", "change" };

	buffer_putc(&sheet->text, '\n');
	for (size_t i = 0; i < sheet->spec->schema.count; i++)
		buffer_add_printable(grid_cell(&sheet->grid, ALIGN_LEFT),
				     spec_key_name(sheet->spec, i));
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		buffer_puts(grid_cell(&sheet->grid, ALIGN_RIGHT), headings[i]);
	grid_end_row(&sheet->grid);
}

static void add_verdict(struct sheet *sheet)
{
	size_t counts[TREND_NOISE + 1] = {};

	vec_for_each(change, &sheet->table->changes)
		counts[change->trend]++;
	buffer_printf(&sheet->text, "\n%zu grew, %zu shrank, %zu within sampling noise\n",
		      counts[TREND_GREW], counts[TREND_SHRANK], counts[TREND_NOISE]);
}

static void write_table(FILE *out, const struct diff_table *table, enum basis basis,
			const struct report_options *options)
{
	struct sheet sheet = { .table = table,
			       .spec = &table->tables[SIDE_NEW]->spec,
			       .color = options->color };
	AUTO(changes_release) change_list shown = {};
	size_t top = options->top;

	for (size_t i = 0; i < sheet.spec->schema.count; i++)
		sheet.has_stack |= key_info(sheet.spec->schema.kinds[i])->type == CELL_STACK;
	if (top == TOP_DEFAULT)
		top = sheet.has_stack ? SCREENFUL_OF_STACKS : SCREENFUL_OF_ROWS;
	add_title(&sheet, basis);
	if (!sheet.has_stack)
		add_headings(&sheet);
	diff_top(table, top, &shown);
	vec_for_each(change, &shown)
		add_change(&sheet, change, change->row ? NULL : MARKER_OTHER, change->row);
	if (basis != BASIS_SHARE && sheet.spec->schema.count)
		add_change(&sheet, &table->total, "[total]", true);
	grid_write(&sheet.grid, &sheet.text);
	add_verdict(&sheet);
	flush_text(out, &sheet.text);
	buffer_release(&sheet.text);
}

void diff_text_write(FILE *out, const struct diff *diff, const struct report_options *options)
{
	vec_for_each(table, &diff->tables) {
		fputs(table == diff->tables.at ? "" : "\n", out);
		write_table(out, table, diff->basis, options);
	}
}
