// SPDX-License-Identifier: MIT
/* All of top's text goes through here, so that nothing in it can steer the terminal. */
#include "internal.h"

#include <curses.h>
#include <string.h>
#include <wchar.h>

#define DEFAULT_COLOR (-1)

/* Only colours that can be read on both light and dark backgrounds. */
static const struct {
	short color;
	attr_t attributes;
} styles[STYLES] = {
	/* clang-format off */
	[STYLE_PLAIN]   = { DEFAULT_COLOR, A_NORMAL },
	[STYLE_STRONG]  = { DEFAULT_COLOR, A_BOLD },
	[STYLE_FAINT]   = { DEFAULT_COLOR, A_DIM },
	[STYLE_INVERSE]    = { DEFAULT_COLOR, A_REVERSE },
	[STYLE_KEY]     = { COLOR_CYAN, A_BOLD },
	[STYLE_BAR]     = { COLOR_GREEN, A_NORMAL },
	[STYLE_MODULE]  = { COLOR_MAGENTA, A_NORMAL },
	[STYLE_MARKER]  = { COLOR_CYAN, A_NORMAL },
	[STYLE_WARNING] = { COLOR_YELLOW, A_BOLD },
	[STYLE_LOSS]    = { COLOR_RED, A_BOLD },
	/* clang-format on */
};

void printer_init_colors(void)
{
	for (int style = 1; style < STYLES; style++)
		init_pair((short)style, styles[style].color, DEFAULT_COLOR);
}

static void put_character(struct printer *printer, const char *bytes, size_t size, int width)
{
	if (printer->wraps && printer->column + width > COLS && printer->row < printer->last_row) {
		printer->row++;
		printer->column = 0;
	}
	if (printer->column + width <= COLS)
		mvaddnstr(printer->row, printer->column, bytes, (int)size);
	printer->column += width;
}

static void put_escaped(struct printer *printer, unsigned char byte)
{
	char escape[5];

	snprintf(escape, sizeof(escape), "\\x%02x", byte);
	for (const char *c = escape; *c; c++)
		put_character(printer, c, 1, 1);
}

/* Moves a word that would straddle the edge to the next row. */
static void break_before(struct printer *printer, const char *word)
{
	if (printer->wraps && printer->row < printer->last_row &&
	    printer->column + (int)strcspn(word, " ") > COLS) {
		printer->row++;
		printer->column = 0;
	}
}

void printer_put(struct printer *printer, enum style style, const char *text)
{
	AUTO_BUFFER struct buffer safe = {};
	size_t size;

	if (printer->is_inverse)
		style = STYLE_INVERSE;
	attr_set(styles[style].attributes, printer->terminal->has_color ? (short)style : 0, NULL);
	buffer_add_printable(&safe, text);
	for (text = buffer_text(&safe); *text; text += size) {
		uint32_t character;
		int width;

		size = text_decode(text, &character);
		width = size == 1		   ? 1 :
			printer->terminal->is_utf8 ? wcwidth((wchar_t)character) :
						     -1;
		if (width >= 0)
			put_character(printer, text, size, width);
		for (size_t i = 0; width < 0 && i < size; i++)
			put_escaped(printer, text[i]);
		if (*text == ' ')
			break_before(printer, text + 1);
	}
}

void printer_printf(struct printer *printer, enum style style, const char *format, ...)
{
	AUTO_BUFFER struct buffer text = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	printer_put(printer, style, buffer_text(&text));
}

void printer_pad(struct printer *printer, int column)
{
	printer_printf(printer, STYLE_PLAIN, "%*s", MAX(column - printer->column, 0), "");
}

void printer_bar(struct printer *printer, enum style style, double share, int width)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	int end = printer->column + width;

	for (int left = (int)(MIN(share, 1) * width * 8 + 0.5); left > 0; left -= 8) {
		if (printer->terminal->is_utf8)
			printer_put(printer, style, eighths[MIN(left, 8)]);
		else if (left >= 4)
			printer_put(printer, style, "#");
	}
	printer_pad(printer, end);
}
