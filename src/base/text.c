// SPDX-License-Identifier: MIT
#include "base.h"

#include <string.h>

char *text_copy_part(const char *text, size_t length)
{
	return memcpy(mem_zeroed(length + 1, 1), text, length);
}

char *text_copy(const char *text)
{
	return text_copy_part(text, strlen(text));
}

char *text_format(const char *format, ...)
{
	struct buffer text = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	return buffer_take(&text);
}

bool text_starts(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && !strcmp(text + length - tail, suffix);
}

int text_compare(const char *a, const char *b)
{
	if (a == b)
		return 0;
	return a && b ? strcmp(a, b) : COMPARE(a != NULL, b != NULL);
}

bool text_is_one_of(const char *text, const char *const *list)
{
	for (; *list; list++) {
		if (!strcmp(text, *list))
			return true;
	}
	return false;
}

char *text_skip_mark(char *text)
{
	return text + (text_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
}

size_t text_decode(const char *text, uint32_t *character)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t c = bytes[0] & (0x7f >> length);

	if (bytes[0] < 0x80) {
		*character = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (bytes[i] & 0x3f);
	}
	*character = c;
	return c < smallest[length] || c > 0x10ffff || (c >= 0xd800 && c < 0xe000) ? 0 : length;
}

/* wcwidth() would need a UTF-8 locale, which a sick host or a static binary may not have. */
static size_t character_width(uint32_t c)
{
	if (c >= 0x300 && c < 0x370)
		return 0;
	if ((c >= 0x2e80 && c < 0xd7a4) || (c >= 0xff01 && c < 0xff61) || c >= 0x1f300)
		return 2;
	return 1;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text) {
		uint32_t character;
		size_t length = text_decode(text, &character);

		width += length ? character_width(character) : 1;
		text += length ?: 1;
	}
	return width;
}

/* Controls, line separators, and the marks that reorder the text around them. */
static bool steers_display(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x200e || c == 0x200f ||
	       (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069) || c == 0xfffe ||
	       c == 0xffff;
}

void buffer_add_printable(struct buffer *buffer, const char *text)
{
	while (*text) {
		size_t length = 0;
		uint32_t character;

		while (text[length] >= ' ' && text[length] <= '~')
			length++;
		if (!length) {
			length = text_decode(text, &character);
			if (length && steers_display(character))
				length = 0;
		}
		if (length)
			buffer_add(buffer, text, length);
		else
			buffer_printf(buffer, "\\x%02x", (unsigned char)*text);
		text += length ?: 1;
	}
}
