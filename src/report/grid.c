// SPDX-License-Identifier: MIT
/* Text in columns that are as wide as their contents. */
#include "internal.h"

#define GUTTER 2

struct buffer *grid_cell(struct grid *grid, enum alignment alignment)
{
	struct grid_cell cell = { .alignment = alignment,
				  .row = grid->row,
				  .column = grid->column++ };

	return &vec_push(&grid->cells, cell)->text;
}

void grid_end_row(struct grid *grid)
{
	grid->row++;
	grid->column = 0;
}

static void end_line(struct buffer *text)
{
	buffer_trim(text);
	buffer_putc(text, '\n');
}

void grid_write(struct grid *grid, struct buffer *text)
{
	AUTO_FREE size_t *widths = mem_zeroed(grid->cells.len, sizeof(*widths));
	size_t row = 0;

	vec_for_each(cell, &grid->cells) {
		size_t width = text_width(buffer_text(&cell->text));

		widths[cell->column] = MAX(widths[cell->column], width);
	}
	vec_for_each(cell, &grid->cells) {
		int padding = (int)(widths[cell->column] - text_width(buffer_text(&cell->text)));
		bool to_right = cell->alignment == ALIGN_RIGHT;

		for (; row < cell->row; row++)
			end_line(text);
		if (widths[cell->column] && cell->row < grid->row)
			buffer_printf(text, "%*s%s%*s", GUTTER + (to_right ? padding : 0), "",
				      buffer_text(&cell->text), to_right ? 0 : padding, "");
		buffer_release(&cell->text);
	}
	if (row < grid->row)
		end_line(text);
	vec_release(&grid->cells);
	*grid = (struct grid){};
}
