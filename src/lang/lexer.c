// SPDX-License-Identifier: MIT
/* Text to tokens, one at a time: the parser reads probe descriptions by other rules. */
#include "internal.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define CURLY_REMEDY "Web pages and word processors put those in. Type straight ones: \" or '."

static bool is_curly_quote(uint32_t c)
{
	return c >= 0x2018 && c <= 0x201f;
}

void refuse_character(struct script *script, const char *at)
{
	uint32_t c = 0;
	int length = (int)text_decode(at, &c);

	if (is_curly_quote(c))
		refuse(script, at, CURLY_REMEDY, "%.*s is a curly quote", length, at);
	else if ((c >= 0x2010 && c <= 0x2015) || c == 0x2212)
		refuse(script, at, "Type a plain hyphen: -.", "%.*s is a typographic dash", length,
		       at);
	else if (c == '`')
		refuse(script, at,
		       "Reach what you need from curthread or args[]. To name an address, use func().",
		       "kernel variables and symbols (`name) are not supported");
	else
		refuse(script, at, "Remove it, or put it in a string or a comment.",
		       "unexpected character '%.*s' (byte %#x)", length ?: 1, at,
		       (unsigned char)*at);
}

const char *skip_blanks(struct script *script, const char *at)
{
	for (;;) {
		if (isspace((unsigned char)*at)) {
			at++;
		} else if (text_starts(at, NO_BREAK_SPACE)) {
			at += strlen(NO_BREAK_SPACE);
		} else if (*at == '#' || text_starts(at, "//")) {
			if (*at == '#')
				obey_directive(script, at);
			at = strchrnul(at, '\n');
		} else if (!text_starts(at, "/*")) {
			return at;
		} else if (strstr(at + 2, "*/")) {
			at = strstr(at + 2, "*/") + 2;
		} else {
			refuse(script, at, "End it with */.", "this comment is never closed");
			return strchr(at, '\0');
		}
	}
}

static const char *end_of_word(const char *at)
{
	while (isalnum((unsigned char)*at) || *at == '_')
		at++;
	return at;
}

/* Returns false unless the whole text is a number as C writes it. */
static bool read_integer(const char *text, struct token *token)
{
	uint64_t value;
	char *suffix;
	bool is_long;

	errno = 0;
	value = strtoull(text, &suffix, 0);
	if (!isdigit((unsigned char)*text) || errno || suffix[strspn(suffix, "uUlL")])
		return false;
	token->kind = TOKEN_NUMBER;
	token->number = (int64_t)value;
	token->type = (struct type){
		.kind = TYPE_INTEGER,
		.is_unsigned = value > INT64_MAX || strpbrk(suffix, "uU"),
	};
	is_long =
		value > (token->type.is_unsigned ? UINT32_MAX : INT32_MAX) || strpbrk(suffix, "lL");
	token->type.size = is_long ? 8 : 4;
	return true;
}

static void read_number(struct script *script, struct token *token)
{
	if (*token->end == '.')
		refuse(script, token->start, "Scale it: write x * 3 / 2 for x * 1.5.",
		       "D has no floating-point arithmetic");
	if (!read_integer(token->text, token))
		refuse(script, token->start,
		       "Write a number like 42, 0x2a or 052. Times are in nanoseconds.",
		       "'%s' is not an integer of 64 bits", token->text);
}

/* `*at` is just past a backslash, and moves past the escape. */
static char read_escape(struct script *script, const char **at)
{
	static const char letters[] = "abfnrtv\\\"'?", meanings[] = "\a\b\f\n\r\t\v\\\"'?";
	const char *letter = **at ? strchr(letters, **at) : NULL;
	bool is_hex = **at == 'x';
	size_t length = strspn(*at + is_hex, is_hex ? "0123456789abcdefABCDEF" : "01234567");
	AUTO_FREE char *digits = text_copy_part(*at + is_hex, MIN(length, is_hex ? 2U : 3U));

	if (letter) {
		++*at;
		return meanings[letter - letters];
	}
	if (!length)
		refuse(script, *at - 1, "For a backslash, write two.", "unknown escape");
	*at += is_hex + strlen(digits);
	return (char)strtol(digits, NULL, is_hex ? 16 : 8);
}

static void refuse_open_quote(struct script *script, const char *start, const char *end)
{
	uint32_t c;

	for (const char *at = start; at < end; at++) {
		if (text_decode(at, &c) && is_curly_quote(c))
			refuse_character(script, at);
	}
	refuse(script, start, "Close it on the same line. For a line break, write \\n.",
	       "this quote is never closed");
}

static void read_quoted(struct script *script, struct token *token)
{
	AUTO_BUFFER struct buffer value = {};
	const char *at = token->start + 1;

	while (*at && *at != '\n' && *at != *token->start) {
		char c = *at++;

		if (c == '\\' && *at == '\n')
			at++;
		else
			buffer_putc(&value, (char)(c == '\\' ? read_escape(script, &at) : c));
	}
	if (*at != *token->start)
		refuse_open_quote(script, token->start, at);
	token->end = at + 1;
	token->text = arena_text(&script->arena, buffer_text(&value), value.len);
	token->kind = *token->start == '"' ? TOKEN_STRING : TOKEN_NUMBER;
	token->number = (unsigned char)*token->text;
	token->type = (struct type)INT32;
	if (token->kind == TOKEN_NUMBER && value.len != 1)
		refuse(script, token->start, "A string goes in double quotes.",
		       "single quotes hold one character");
}

static void read_sign(struct script *script, struct token *token)
{
	static const char *const signs[] = {
		"<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "^^", "++",
		"--",  "->",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "+",  "-",
		"*",   "/",   "%",  "&",  "|",	"^",  "~",  "!",  "<",	">",  "=",  "?",
		":",   ";",   ",",  ".",  "(",	")",  "[",  "]",  "{",	"}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		if (text_starts(token->start, signs[i])) {
			token->kind = TOKEN_SIGN;
			token->text = signs[i];
			token->end = token->start + strlen(signs[i]);
			return;
		}
	}
	refuse_character(script, token->start);
}

static void read_word(struct script *script, struct token *token)
{
	token->kind = *token->start == '@' ? TOKEN_AGGREGATION : TOKEN_NAME;
	token->end = end_of_word(token->start + 1);
	token->text = arena_text(&script->arena, token->start, token->end - token->start);
	if (isdigit((unsigned char)*token->start))
		read_number(script, token);
	if (*token->end == '`')
		refuse_character(script, token->end);
}

static void read_parameter(struct script *script, struct token *token)
{
	token->kind = TOKEN_PARAMETER;
	token->end = end_of_word(token->start + 1);
	token->text = arena_text(&script->arena, token->start + 1, token->end - token->start - 1);
}

static const char *argument(struct script *script, const struct token *token, size_t number,
			    bool is_string)
{
	const text_list *arguments = &script->request.arguments;

	if (!number)
		return script->sources.at[0].path ?: "ktally";
	if (number <= arguments->len) {
		script->argument_is_used[number - 1] = true;
		return arguments->at[number - 1];
	}
	if (!script->settings.defaultargs)
		refuse(script, token->start,
		       "Give it after the program, or make it optional with -x defaultargs.",
		       "the program needs argument %zu", number);
	return is_string ? "" : "0";
}

static const char *named_macro(struct script *script, const struct token *token, const char *name)
{
	const struct {
		const char *name;
		long long value;
	} macros[] = {
		{ "target", script->request.target },
		{ "pid", getpid() },
		{ "ppid", getppid() },
		{ "uid", getuid() },
		{ "gid", getgid() },
		{ "pgid", getpgrp() },
		{ "sid", getsid(0) },
	};

	if (!strcmp(name, "target") && !script->request.target)
		refuse(script, token->start,
		       "Name a process with -p PID, or run one with -c 'COMMAND'.",
		       "$target has no value");
	for (size_t i = 0; i < ARRAY_SIZE(macros); i++) {
		if (!strcmp(name, macros[i].name))
			return script_text(script, "%lld", macros[i].value);
	}
	refuse(script, token->start,
	       "The macros are $1, $$1, $target, $pid, $ppid, $pgid, $sid, $uid and $gid. A variable has no $.",
	       "unknown macro '$%s'", name);
	return "0";
}

/* $1, $$1, $target and the like are one token each, so an argument cannot change the syntax. */
void read_macro(struct script *script, struct token *token)
{
	bool is_string = token->start[1] == '$';
	const char *start = token->start + 1 + is_string, *name, *value;
	size_t digits = strspn(start, DIGITS), length;

	token->end = start + (digits ?: strspn(start, "abcdefghijklmnopqrstuvwxyz_"));
	name = arena_text(&script->arena, start, token->end - start);
	value = digits ? argument(script, token, strtoull(name, NULL, 10), is_string) :
			 named_macro(script, token, name);
	length = strlen(value);
	token->kind = TOKEN_STRING;
	token->text = value;
	if (is_string || !strcmp(name, "0"))
		return;
	if (length >= 2 && *value == '"' && value[length - 1] == '"')
		token->text = arena_text(&script->arena, value + 1, length - 2);
	else if (!read_integer(value + (*value == '-'), token))
		refuse(script, token->start,
		       script_text(script, "For the argument as a string, write $$%s.", name),
		       "$%s is '%s', which is not an integer", name, value);
	else if (*value == '-')
		token->number = (int64_t)(0 - (uint64_t)token->number);
}

void check_arguments_are_used(struct script *script)
{
	const text_list *arguments = &script->request.arguments;

	for (size_t i = 0; i < arguments->len && !script->settings.argref; i++) {
		if (!script->argument_is_used[i])
			refuse(script, NULL,
			       "Put the whole program in single quotes, and a command after -c. "
			       "-x argref allows spare arguments.",
			       "unexpected argument '%s': the program never uses $%zu",
			       arguments->at[i], i + 1);
	}
}

/* After an error there is only TOKEN_END, which ends every loop in the parser. */
static struct token read_token(const struct parser *parser, const char *at)
{
	struct script *script = parser->script;
	struct token token = { .start = skip_blanks(script, at), .text = "" };
	struct token end = { .start = token.start, .end = token.start, .text = "" };

	if (!*token.start || script->error)
		return end;
	if (*token.start == '"' || *token.start == '\'')
		read_quoted(script, &token);
	else if (*token.start == '$' && parser->owner)
		read_parameter(script, &token);
	else if (*token.start == '$')
		read_macro(script, &token);
	else if (*token.start == '@' || end_of_word(token.start) > token.start)
		read_word(script, &token);
	else
		read_sign(script, &token);
	return script->error ? end : token;
}

struct token parser_take(struct parser *parser)
{
	struct token taken = parser->token;

	parser->taken_end = taken.end;
	parser->token = read_token(parser, taken.end);
	return taken;
}

bool parser_sees(const struct parser *parser, const char *word)
{
	return (parser->token.kind == TOKEN_SIGN || parser->token.kind == TOKEN_NAME) &&
	       !strcmp(parser->token.text, word);
}

bool parser_accepts(struct parser *parser, const char *word)
{
	if (!parser_sees(parser, word))
		return false;
	parser_take(parser);
	return true;
}

void parser_refuse(struct parser *parser, const char *expected, const char *remedy)
{
	struct token *token = &parser->token;

	if (token->kind == TOKEN_END)
		refuse(parser->script, parser->taken_end, remedy,
		       "expected %s, but the program ends", expected);
	else
		refuse(parser->script, token->start, remedy, "expected %s, not '%.*s'", expected,
		       (int)MIN(token->end - token->start, 40), token->start);
	token->kind = TOKEN_END;
}

void parser_expect(struct parser *parser, const char *word, const char *remedy)
{
	if (!parser_accepts(parser, word))
		parser_refuse(parser, script_text(parser->script, "'%s'", word), remedy);
}
