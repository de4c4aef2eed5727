// SPDX-License-Identifier: MIT
/* The top level of a script: declarations, definitions and clauses. */
#include "internal.h"

#include <string.h>

static struct token parse_new_name(struct parser *parser, const char *remedy)
{
	if (parser->token.kind != TOKEN_NAME)
		parser_refuse(parser, "a name", remedy);
	return parser_take(parser);
}

static void add_inline(struct parser *parser, const struct token *name, struct type type,
		       struct node *value)
{
	struct script *script = parser->script;

	value = node_cast(parser, name->start, type, value);
	value->text = name->text;
	vec_for_each(other, &script->inlines) {
		if (!strcmp((*other)->text, name->text))
			refuse(script, name->start, "Rename one.", "%s is defined twice",
			       name->text);
	}
	vec_push(&script->inlines, value);
}

static void parse_inline(struct parser *parser)
{
	static const char remedy[] = "Write it like this: inline int LIMIT = 10;";
	struct type type = parse_stars(parser, parse_base_type(parser));
	struct token name = parse_new_name(parser, remedy);

	parser_expect(parser, "=", remedy);
	add_inline(parser, &name, type, parse_expression(parser));
	parser_expect(parser, ";", "End the definition with a semicolon.");
}

static void parse_typedef(struct parser *parser)
{
	struct type type = parse_stars(parser, parse_base_type(parser));
	struct token name = parse_new_name(parser, "Write it like this: typedef long nanoseconds;");
	struct script *script = parser->script;

	vec_for_each(other, &script->typedefs) {
		if (!strcmp(other->name, name.text))
			refuse(script, name.start, "Rename one.", "%s is defined twice", name.text);
	}
	vec_push(&script->typedefs, (struct variable){ .name = name.text, .type = type });
	parser_expect(parser, ";", "End the definition with a semicolon.");
}

/* Steps up to the first name, if a list of them follows. */
static bool accepts_enumeration(struct parser *parser)
{
	struct parser ahead = *parser;

	if (!parser_accepts(&ahead, "enum"))
		return false;
	if (ahead.token.kind == TOKEN_NAME)
		parser_take(&ahead);
	if (!parser_accepts(&ahead, "{"))
		return false;
	*parser = ahead;
	return true;
}

/* Each name is an inline: the last value that was given, and how far it comes after that. */
static void parse_enumeration(struct parser *parser)
{
	static const char remedy[] = "Write it like this: enum state { IDLE, BUSY = 4 };";
	struct node *given = node_number(parser, parser->token.start, 0);
	int64_t distance = 0;

	do {
		struct token name = parse_new_name(parser, remedy);
		struct node sum = { .kind = NODE_BINARY, .operation = operation_find("+", 1) };

		if (parser_accepts(parser, "=")) {
			given = parse_expression(parser);
			distance = 0;
		}
		add_inline(
			parser, &name, (struct type)INT32,
			node_pair(parser, sum, given, node_number(parser, name.start, distance++)));
	} while (parser_accepts(parser, ",") && !parser_sees(parser, "}"));
	parser_expect(parser, "}", remedy);
	parser_expect(parser, ";", remedy);
}

static void parse_descriptions(struct parser *parser, struct source *source)
{
	struct script *script = parser->script;

	do {
		struct description description;

		parser->token.end = description_read(script, parser->token.start, &description);
		if (parser->token.end == parser->token.start)
			parser_refuse(parser, "a probe",
				      "A clause begins with one, such as profile-997, BEGIN or "
				      "syscall::read:entry.");
		if (script->error)
			return;
		source->first_description = source->first_description ?: description.text;
		source->matches += description_resolve(script, &description);
		parser_take(parser);
	} while (parser_accepts(parser, ","));
}

/* To the enablings from `first` on, but for those that a probe has made for itself. */
static void hand_out(struct script *script, size_t first, const char *at,
		     const struct node *predicate, const struct node *statements)
{
	bool has_only_counters = true;

	for (size_t i = first; i < script->enablings.len; i++)
		has_only_counters &= script->enablings.at[i]->kind == EVENT_COUNTER;
	for (size_t i = first; i < script->enablings.len && !script->error; i++) {
		struct enabling *enabling = script->enablings.at[i];
		struct node **last = &enabling->statements;

		if (*last)
			continue;
		enabling->at = at;
		enabling->has_only_counters = has_only_counters;
		enabling->predicate = node_copy(script, predicate);
		for (const struct node *node = statements; node; node = node->next) {
			*last = node_copy(script, node);
			last = &(*last)->next;
		}
	}
}

static void parse_clause(struct parser *parser, struct source *source)
{
	struct node *predicate = NULL, *statements = NULL;
	struct script *script = parser->script;
	size_t first = script->enablings.len;
	const char *at = parser->token.start;

	if (script->clause_count == MAX_CLAUSES)
		refuse(script, at, "Split the program into two runs.", "more than %d clauses",
		       MAX_CLAUSES);
	parse_descriptions(parser, source);
	if (parser_accepts(parser, "/")) {
		predicate = parse_expression(parser);
		parser_expect(parser, "/", "A predicate stands between two slashes: /pid == 1/.");
	}
	if (parser->token.kind != TOKEN_END) {
		parser_expect(parser, "{",
			      "Separate probes with commas. After them come /a predicate/ and "
			      "{ the actions }.");
		statements = parse_statements(parser);
	}
	hand_out(script, first, at, predicate, statements);
	script->clause_count++;
}

void parse_source(struct script *script, struct source *source)
{
	struct parser parser = { .script = script, .token.end = source->text };

	parser_take(&parser);
	while (parser.token.kind != TOKEN_END && !script->error) {
		bool is_name = parser.token.kind == TOKEN_NAME && *parser.token.end != ':';

		if (parser_accepts(&parser, ";"))
			continue;
		if (parser_accepts(&parser, "inline"))
			parse_inline(&parser);
		else if (parser_accepts(&parser, "typedef"))
			parse_typedef(&parser);
		else if (accepts_enumeration(&parser))
			parse_enumeration(&parser);
		else if (parser_accepts(&parser, "self"))
			parse_declaration(&parser, SCOPE_THREAD);
		else if (parser_accepts(&parser, "this"))
			parse_declaration(&parser, SCOPE_CLAUSE);
		else if (is_name && parser_sees_type(&parser))
			parse_declaration(&parser, SCOPE_GLOBAL);
		else if (!is_name || !refuse_if_unsupported(script, parser.token.start,
							    parser.token.text, false))
			parse_clause(&parser, source);
	}
	vec_release(&parser.assigned);
}
