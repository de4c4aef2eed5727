// SPDX-License-Identifier: MIT
/* Shell quoting. wordexp() would also expand variables and globs, which DTrace's -c does not. */
#include "cli.h"

#include <string.h>

#define BLANKS " \t\n"

static struct error *read_word(const char **line, struct buffer *word)
{
	const char *next = *line;
	char quote = 0;

	for (; *next && (quote || !strchr(BLANKS, *next)); next++) {
		bool escapes = *next == '\\' && next[1] &&
			       (!quote || (quote == '"' && strchr("\"\\$`", next[1])));

		if (escapes)
			buffer_putc(word, *++next);
		else if (quote ? *next == quote : *next == '\'' || *next == '"')
			quote = quote ? 0 : *next;
		else if (!quote && strchr("|;&<>", *next))
			return error_remedy(error_usage("'%c' needs a shell", *next),
					    "Run one: ktally -- sh -c 'COMMAND'.");
		else
			buffer_putc(word, *next);
	}
	*line = next;
	return quote ? error_usage("the quote %c is never closed", quote) : NULL;
}

struct error *split_words(const char *line, struct arena *arena, text_list *words)
{
	while (*(line += strspn(line, BLANKS))) {
		AUTO_BUFFER struct buffer word = {};

		TRY(read_word(&line, &word));
		vec_push(words, arena_text(arena, buffer_text(&word), word.len));
	}
	return NULL;
}

void quote_word(struct buffer *line, const char *word)
{
	if (*word && !strpbrk(word, BLANKS "'\"\\|;&<>()$`*?[]{}#~!")) {
		buffer_puts(line, word);
		return;
	}
	buffer_putc(line, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			buffer_puts(line, "'\\''");
		else
			buffer_putc(line, *word);
	}
	buffer_putc(line, '\'');
}
