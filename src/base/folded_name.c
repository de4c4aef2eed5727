// SPDX-License-Identifier: MIT
/* How a name is written between the separators of a stack, so that it reads back as a name. */
#include "base.h"

#include <string.h>

struct disguise {
	const char *plain, *escaped;
	const char *followers; /* if set, one of these must come next, or else nothing */
};

static const struct disguise beginnings[] = {
	{ "#", "\\x23", " #" }, /* a comment */
	{ " ", "\\x20", NULL }, /* padding */
	{ BYTE_ORDER_MARK, "\\xef\\xbb\\xbf", NULL },
	{ "{\"", "\\x7b\"", NULL }, /* JSON */
	{ "PERFILE2", "\\x50ERFILE2", NULL }, /* perf.data, in either byte order */
	{ "2ELIFREP", "\\x32ELIFREP", NULL },
};

static const struct disguise ends[] = {
	{ " ", "\\x20", NULL },
	{ NO_BREAK_SPACE, "\\xc2\\xa0", NULL },
	{ FOLDED_INLINED_MARK, "_[i\\x5d", NULL },
};

static void replace(struct buffer *text, size_t at, const char *old, const char *new)
{
	AUTO_FREE char *rest = text_copy(text->text + at + strlen(old));

	buffer_truncate(text, at);
	buffer_printf(text, "%s%s", new, rest);
}

static void swap_beginning(struct buffer *text, size_t from, bool escapes)
{
	const char *name = buffer_text(text) + from;

	for (const struct disguise *it = beginnings; it < beginnings + ARRAY_SIZE(beginnings);
	     it++) {
		const char *old = escapes ? it->plain : it->escaped;

		if (text_starts(name, old) &&
		    (!escapes || !it->followers || strchr(it->followers, name[strlen(old)]))) {
			replace(text, from, old, escapes ? it->escaped : it->plain);
			return;
		}
	}
}

static void swap_end(struct buffer *text, size_t from, bool escapes)
{
	for (const struct disguise *it = ends; it < ends + ARRAY_SIZE(ends); it++) {
		const char *old = escapes ? it->plain : it->escaped;

		if (text_ends(buffer_text(text) + from, old)) {
			replace(text, text->len - strlen(old), old,
				escapes ? it->escaped : it->plain);
			return;
		}
	}
}

void name_hide_separators(struct buffer *text, size_t from)
{
	for (size_t i = from; i < text->len; i++) {
		if (text->text[i] == ';')
			text->text[i] = ':';
	}
}

void name_fold(struct buffer *text, size_t from)
{
	name_hide_separators(text, from);
	swap_beginning(text, from, true);
	swap_end(text, from, true);
}

void name_unfold(struct buffer *name)
{
	swap_end(name, 0, false);
	swap_beginning(name, 0, false);
}
