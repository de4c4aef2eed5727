// SPDX-License-Identifier: MIT
/* All of top's text goes through here, so that nothing in it can steer the terminal. */
#include "top.h"

#include <curses.h>
#include <string.h>
#include <wchar.h>

#define DEFAULT_COLOR (-1)

/* Only colours that can be read on both light and dark backgrounds. */
static const struct {
	short color;
	attr_t attributes;
} inks[INKS] = {
	/* clang-format off */
	[INK_PLAIN]   = { DEFAULT_COLOR, A_NORMAL },
	[INK_STRONG]  = { DEFAULT_COLOR, A_BOLD },
	[INK_FAINT]   = { DEFAULT_COLOR, A_DIM },
	[INK_BAND]    = { DEFAULT_COLOR, A_REVERSE },
	[INK_KEY]     = { COLOR_CYAN, A_BOLD },
	[INK_BAR]     = { COLOR_GREEN, A_NORMAL },
	[INK_MODULE]  = { COLOR_MAGENTA, A_NORMAL },
	[INK_MARKER]  = { COLOR_CYAN, A_NORMAL },
	[INK_WARNING] = { COLOR_YELLOW, A_BOLD },
	[INK_LOSS]    = { COLOR_RED, A_BOLD },
	/* clang-format on */
};

void pen_mix_inks(void)
{
	for (int ink = 1; ink < INKS; ink++)
		init_pair((short)ink, inks[ink].color, DEFAULT_COLOR);
}

static void put_character(struct pen *pen, const char *bytes, size_t size, int width)
{
	if (pen->wraps && pen->column + width > COLS && pen->row < pen->last_row) {
		pen->row++;
		pen->column = 0;
	}
	if (pen->column + width <= COLS)
		mvaddnstr(pen->row, pen->column, bytes, (int)size);
	pen->column += width;
}

static void put_escaped(struct pen *pen, unsigned char byte)
{
	char escape[5];

	snprintf(escape, sizeof(escape), "\\x%02x", byte);
	for (const char *c = escape; *c; c++)
		put_character(pen, c, 1, 1);
}

/* Moves a word that would straddle the edge to the next row. */
static void break_before(struct pen *pen, const char *word)
{
	if (pen->wraps && pen->row < pen->last_row &&
	    pen->column + (int)strcspn(word, " ") > COLS) {
		pen->row++;
		pen->column = 0;
	}
}

void pen_put(struct pen *pen, enum ink ink, const char *text)
{
	AUTO_BUFFER struct buffer safe = {};
	size_t size;

	if (pen->is_band)
		ink = INK_BAND;
	attr_set(inks[ink].attributes, pen->terminal->has_color ? (short)ink : 0, NULL);
	buffer_add_printable(&safe, text);
	for (text = buffer_text(&safe); *text; text += size) {
		uint32_t character;
		int width;

		size = text_decode(text, &character);
		width = size == 1 ? 1 : pen->terminal->is_utf8 ? wcwidth((wchar_t)character) : -1;
		if (width >= 0)
			put_character(pen, text, size, width);
		for (size_t i = 0; width < 0 && i < size; i++)
			put_escaped(pen, text[i]);
		if (*text == ' ')
			break_before(pen, text + 1);
	}
}

void pen_printf(struct pen *pen, enum ink ink, const char *format, ...)
{
	AUTO_BUFFER struct buffer text = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	pen_put(pen, ink, buffer_text(&text));
}

void pen_pad(struct pen *pen, int column)
{
	pen_printf(pen, INK_PLAIN, "%*s", MAX(column - pen->column, 0), "");
}

void pen_bar(struct pen *pen, enum ink ink, double share, int width)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	int end = pen->column + width;

	for (int left = (int)(MIN(share, 1) * width * 8 + 0.5); left > 0; left -= 8) {
		if (pen->terminal->is_utf8)
			pen_put(pen, ink, eighths[MIN(left, 8)]);
		else if (left >= 4)
			pen_put(pen, ink, "#");
	}
	pen_pad(pen, end);
}
