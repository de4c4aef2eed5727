// SPDX-License-Identifier: MIT
/* Errors that point into a script: line, column, an excerpt and a caret. */
#include "internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SHOWN_BEFORE 60 /* bytes of a long line */
#define SHOWN_AFTER 36

const char *script_text(struct script *script, const char *format, ...)
{
	AUTO_BUFFER struct buffer text = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	return arena_text(&script->arena, buffer_text(&text), text.len);
}

static const struct source *source_of(const struct script *script, const char *at)
{
	vec_for_each(source, &script->sources) {
		if ((uintptr_t)at - (uintptr_t)source->text <= strlen(source->text))
			return source;
	}
	return NULL;
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

const char *line_marker(const char *line, unsigned long *number)
{
	char *end;

	if (!text_starts(line, "# ") || !isdigit((unsigned char)line[2]))
		return NULL;
	*number = strtoul(line + 2, &end, 10);
	return text_starts(end, " \"") ? end + 1 : NULL;
}

void format_place(const struct script *script, const char *at, struct buffer *text)
{
	const struct source *source = source_of(script, at);
	const char *file = "\"" CPP_INPUT "\"", *marked;
	unsigned long line = 1, column = 1, next;

	for (const char *byte = source->text; byte < at; byte++) {
		if (source->is_preprocessed && column == 1 && (marked = line_marker(byte, &next))) {
			file = marked;
			line = next - 1;
		}
		line += *byte == '\n';
		column = *byte == '\n' ? 1 : column + !continues_character(*byte);
	}
	if (!text_starts(file + 1, CPP_INPUT))
		buffer_printf(text, "%.*s, ", (int)strcspn(file + 1, "\"\n"), file + 1);
	else if (source->path)
		buffer_printf(text, "%s, ", source->path);
	else if (script->sources.len > 1)
		buffer_printf(text, "program %td, ", source - script->sources.at + 1);
	buffer_printf(text, "line %lu, column %lu", line, column);
}

static void add_stretch(struct buffer *text, const char *start, const char *end)
{
	AUTO_FREE char *copy = text_copy_part(start, end - start);

	for (char *tab = copy; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	buffer_add_printable(text, copy);
}

static void add_excerpt(struct buffer *text, const struct source *source, const char *at)
{
	const char *start = at, *end = at;
	size_t indent;

	while (start > source->text && start[-1] != '\n' &&
	       (at - start < SHOWN_BEFORE || continues_character(*start)))
		start--;
	while (*end && *end != '\n' && (end - at < SHOWN_AFTER || continues_character(*end)))
		end++;
	buffer_puts(text, start > source->text && start[-1] != '\n' ? "..." : "");
	add_stretch(text, start, at);
	indent = text_width(buffer_text(text));
	add_stretch(text, at, end);
	buffer_printf(text, "%s\n%*s^", *end && *end != '\n' ? "..." : "", (int)indent, "");
}

bool refuse_for(struct script *script, const char *at, struct error *error)
{
	AUTO_BUFFER struct buffer place = {};
	AUTO_BUFFER struct buffer remedy = {};

	if (!error || script->error)
		return error_discard(error);
	script->error = error;
	if (at && !source_of(script, at))
		at = script->blamed;
	if (!at)
		return true;
	format_place(script, at, &place);
	add_excerpt(&remedy, source_of(script, at), at);
	if (error->remedy)
		buffer_printf(&remedy, "\n%s", error->remedy);
	error->is_usage = false;
	script->error = error_remedy(error_prefix(error, "%s", place.text), "%s", remedy.text);
	return true;
}

void refuse(struct script *script, const char *at, const char *remedy, const char *format, ...)
{
	AUTO_BUFFER struct buffer cause = {};
	struct error *error;
	va_list args;

	va_start(args, format);
	buffer_vprintf(&cause, format, args);
	va_end(args);
	error = error_usage("%s", cause.text);
	refuse_for(script, at, remedy ? error_remedy(error, "%s", remedy) : error);
}
