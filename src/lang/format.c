// SPDX-License-Identifier: MIT
/* Reads the formats of printf() and printa(). */
#include "internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define INTEGER_LETTERS "diuxXocpY"
#define LETTERS INTEGER_LETTERS "sSaAk"

static int read_amount(const char **at)
{
	unsigned long amount;
	char *end;

	if (**at == '*' || **at == '?')
		return *(*at)++ == '*' ? AMOUNT_STAR : 2 * (int)sizeof(uint64_t);
	if (!isdigit((unsigned char)**at))
		return AMOUNT_NONE;
	amount = strtoul(*at, &end, 10);
	*at = end;
	return (int)MIN(amount, WIDEST_FIELD);
}

/* `at` is just past the percent sign. Returns where the letter is. */
static const char *read_conversion(const char *at, struct conversion *conversion)
{
	const char *start = at;

	for (; *at && strchr("-+ #0'@", *at); at++) {
		if (*at != '@' && !strchr(conversion->flags, *at))
			conversion->flags[strlen(conversion->flags)] = *at;
	}
	conversion->width = read_amount(&at);
	conversion->precision = AMOUNT_NONE;
	if (*at == '.') {
		at++;
		conversion->precision = read_amount(&at);
		if (conversion->precision == AMOUNT_NONE)
			conversion->precision = 0;
	}
	at += strspn(at, "@hlLjzt");
	conversion->is_of_value = memchr(start, '@', at - start);
	conversion->letter = *at;
	return at;
}

static const char *read_text(struct script *script, const char *at, struct conversion *conversion)
{
	AUTO_BUFFER struct buffer text = {};

	for (; *at && (*at != '%' || at[1] == '%'); at += 1 + (*at == '%'))
		buffer_putc(&text, *at);
	conversion->before = script_text(script, "%s", buffer_text(&text));
	return at;
}

const struct conversion *format_parse(struct script *script, const struct node *string)
{
	struct conversion *first = ARENA_NEW(&script->arena, struct conversion), *last = first;
	const char *at;

	if (!node_literal(string) || node_literal(string)->kind != NODE_STRING) {
		refuse(script, string->start, "Begin with one, as in printf(\"%d\\n\", pid).",
		       "a format must be a string in quotes");
		return first;
	}
	if (!*node_literal(string)->text)
		refuse(script, string->start, "Leave the statement out.", "the format is empty");
	for (at = node_literal(string)->text; *(at = read_text(script, at, last)); at++) {
		at = read_conversion(at + 1, last);
		if (!*at || !strchr(LETTERS, *at)) {
			refuse(script, string->start,
			       "The conversions are %d %i %u %x %X %o %c %p %s %a %A %k %Y and %%.",
			       "the format has an unknown conversion, '%%%.1s'", at);
			last->letter = 0;
			break;
		}
		last->next = ARENA_NEW(&script->arena, struct conversion);
		last = (struct conversion *)last->next;
	}
	return first;
}

void format_check(struct script *script, const struct conversion *conversion, const char *at,
		  struct type type)
{
	static const char *const letters[] = {
		[TYPE_NONE] = "d",    [TYPE_INTEGER] = (INTEGER_LETTERS "aA"),
		[TYPE_STRING] = "sS", [TYPE_SYMBOL] = "aA",
		[TYPE_STACK] = "k",   [TYPE_POINTER] = "pdiuxXoaA",
		[TYPE_RECORD] = "p",  [TYPE_ARRAY] = "p",
	};

	if (!strchr(conversion->is_of_value ? INTEGER_LETTERS : letters[type.kind],
		    conversion->letter))
		refuse(script, at,
		       script_text(script, "Use %%%s%c.", conversion->is_of_value ? "@" : "",
				   *letters[type.kind]),
		       "%%%c cannot print %s", conversion->letter, type_name(script, type));
}
