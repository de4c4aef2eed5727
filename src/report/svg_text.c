// SPDX-License-Identifier: MIT
/* Text in a picture, which no name can turn into markup. */
#include "svg.h"

#include <inttypes.h>
#include <string.h>

#define LINE_LETTERS ((size_t)(GRAPH_WIDTH / LETTER_WIDTH))

void svg_add_text(struct buffer *svg, const char *text, size_t columns)
{
	bool is_cut = text_width(text) > columns;

	for (size_t used = is_cut; *text;) {
		uint32_t character = 0;
		size_t length = text_decode(text, &character) ?: 1;
		char bytes[8] = {};

		memcpy(bytes, text, length);
		text += length;
		used += text_width(bytes);
		if (used > columns)
			break;
		if (character == '<' || character == '>' || character == '&')
			buffer_printf(svg, "&#%" PRIu32 ";", character);
		else if (character == 0xfffe || character == 0xffff) /* XML forbids these two */
			buffer_puts(svg, "\ufffd");
		else
			buffer_puts(svg, bytes);
	}
	buffer_puts(svg, is_cut ? "…" : "");
}

void picture_add_words(struct picture *picture, const char *text, const char *attributes)
{
	while (*text) {
		size_t length = strcspn(text, "\n");
		AUTO_FREE char *line = NULL;

		if (length > LINE_LETTERS) {
			const char *space = memrchr(text, ' ', LINE_LETTERS);

			length = space ? (size_t)(space - text) : length;
		}
		line = text_copy_part(text, length);
		buffer_printf(&picture->body, "<text class=\"words\" x=\"%d\" y=\"%zu\"%s>", MARGIN,
			      picture->y + BASELINE, attributes);
		svg_add_text(&picture->body, line, LINE_LETTERS);
		buffer_puts(&picture->body, "</text>\n");
		picture->y += ROW_HEIGHT;
		text += length + (text[length] != '\0');
	}
}
