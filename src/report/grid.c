// SPDX-License-Identifier: MIT
/* Text in columns that are as wide as their contents. */
#include "internal.h"

#define GUTTER 2

struct buffer *grid_cell(struct grid *grid, enum alignment alignment)
{
	buffer_add(&grid->texts, "", 1);
	vec_push(&grid->cells, (struct grid_cell){ grid->texts.len, grid->column++, alignment });
	grid->column_count = MAX(grid->column_count, grid->column);
	if (alignment == ALIGN_NONE) {
		grid->ended = grid->cells.len;
		grid->column = 0;
	}
	return &grid->texts;
}

void grid_end_row(struct grid *grid)
{
	grid_cell(grid, ALIGN_NONE);
}

void grid_add_keys(struct grid *grid, const struct schema *schema, const union cell *key,
		   const char *marker, bool aligns_numbers)
{
	for (size_t i = 0; i < schema->count; i++) {
		enum key_kind kind = schema->kinds[i];
		bool is_number = key && aligns_numbers && key_info(kind)->type == CELL_NUMBER;
		struct buffer *cell = grid_cell(grid, is_number ? ALIGN_RIGHT : ALIGN_LEFT);

		if (key)
			format_cell(cell, kind, key[i], STYLE_FULL);
		else if (!i)
			buffer_puts(cell, marker);
	}
}

static void write_cell(struct buffer *text, const char *cell, enum alignment alignment,
		       size_t width)
{
	int padding = (int)(width - MIN(width, text_width(cell)));
	bool to_right = alignment == ALIGN_RIGHT;

	if (alignment == ALIGN_NONE && !*cell) {
		buffer_trim(text);
		buffer_putc(text, '\n');
	} else if (alignment == ALIGN_NONE) {
		buffer_puts(text, cell);
	} else if (width) {
		buffer_printf(text, "%*s%s%*s", GUTTER + (to_right ? padding : 0), "", cell,
			      to_right ? 0 : padding, "");
	}
}

void grid_write(struct grid *grid, struct buffer *text)
{
	AUTO_FREE size_t *widths = mem_zeroed(grid->column_count, sizeof(*widths));

	vec_for_each(cell, &grid->cells) {
		size_t width = cell->alignment == ALIGN_NONE ?
				       0 :
				       text_width(grid->texts.text + cell->start);

		widths[cell->column] =
			MAX(widths[cell->column], MIN(width, grid->widest ?: SIZE_MAX));
	}
	grid->cells.len = grid->ended;
	vec_for_each(cell, &grid->cells)
		write_cell(text, grid->texts.text + cell->start, cell->alignment,
			   widths[cell->column]);
	vec_release(&grid->cells);
	buffer_release(&grid->texts);
	*grid = (struct grid){};
}
