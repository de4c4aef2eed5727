// SPDX-License-Identifier: MIT
/* The top level of a script: declarations, inlines and clauses. */
#include "internal.h"

#include <string.h>

static struct token parse_new_name(struct parser *parser)
{
	if (parser->token.kind != TOKEN_NAME)
		parser_refuse(parser, "a name", "Declare a variable like this: self int depth;");
	return parser_take(parser);
}

static void parse_inline(struct parser *parser)
{
	struct script *script = parser->script;
	struct token name;
	struct node *value;
	struct type type;

	if (!parse_type(parser, &type))
		parser_refuse(parser, "a type", "Write it like this: inline int LIMIT = 10;");
	name = parse_new_name(parser);
	parser_expect(parser, "=", "Write it like this: inline int LIMIT = 10;");
	value = node_cast(parser, name.start, type, parse_expression(parser));
	value->text = name.text;
	vec_for_each(other, &script->inlines) {
		if (!strcmp((*other)->text, name.text))
			refuse(script, name.start, "Rename one.", "%s is defined twice", name.text);
	}
	vec_push(&script->inlines, value);
	parser_expect(parser, ";", "End the definition with a semicolon.");
}

static void parse_declaration(struct parser *parser, enum scope scope)
{
	struct type type;

	/* As in old C, "self x;" declares an int. */
	if (!parse_type(parser, &type))
		type = (struct type)INT32;
	do {
		struct token name = parse_new_name(parser);
		struct variable *variable =
			variable_add(parser->script, name.start, scope, name.text);

		variable->type = type;
		variable->is_declared = true;
		if (parser_sees(parser, "["))
			refuse(parser->script, parser->token.start,
			       "Use an aggregation, or self-> for a value in each thread.",
			       "arrays are not supported");
	} while (parser_accepts(parser, ","));
	parser_expect(parser, ";", "A declaration has no value: assign one in BEGIN.");
}

static void parse_descriptions(struct parser *parser, struct source *source,
			       struct script_clause *clause)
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
		if (script->only_lists)
			vec_push(&script->descriptions, description);
		else
			source->matches += description_resolve(script, &description, clause);
		parser_take(parser);
	} while (parser_accepts(parser, ","));
}

static struct node *parse_statements(struct parser *parser)
{
	struct node *first = NULL, **last = &first;

	while (parser->token.kind != TOKEN_END && !parser_sees(parser, "}")) {
		if (parser_accepts(parser, ";"))
			continue;
		if (parser_sees(parser, "this") && *parser->token.end == ' ' &&
		    !text_starts(parser->token.end, " ->")) {
			parser_take(parser);
			parse_declaration(parser, SCOPE_CLAUSE);
			continue;
		}
		*last = parse_expression(parser);
		last = &(*last)->next;
		if (!parser_sees(parser, "}") && parser->token.kind != TOKEN_END)
			parser_expect(parser, ";", "End the statement before it with a semicolon.");
	}
	parser_expect(parser, "}", "Close the clause, and put the whole program in single quotes.");
	return first;
}

static void parse_clause(struct parser *parser, struct source *source)
{
	struct script_clause clause = { .at = parser->token.start };
	struct script *script = parser->script;

	if (script->clauses.len == MAX_CLAUSES)
		refuse(script, clause.at, "Split the program into two runs.",
		       "more than %d clauses", MAX_CLAUSES);
	parse_descriptions(parser, source, &clause);
	if (parser_accepts(parser, "/")) {
		clause.predicate = parse_expression(parser);
		parser_expect(parser, "/", "A predicate stands between two slashes: /pid == 1/.");
	}
	if (parser->token.kind != TOKEN_END) {
		parser_expect(parser, "{",
			      "Separate probes with commas. After them come /a predicate/ and "
			      "{ the actions }.");
		clause.statements = parse_statements(parser);
	}
	vec_push(&script->clauses, clause);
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
		else if (parser_accepts(&parser, "self"))
			parse_declaration(&parser, SCOPE_THREAD);
		else if (parser_accepts(&parser, "this"))
			parse_declaration(&parser, SCOPE_CLAUSE);
		else if (is_name && type_find(parser.token.text))
			parse_declaration(&parser, SCOPE_GLOBAL);
		else if (!is_name || !refuse_if_unsupported(script, parser.token.start,
							    parser.token.text, false))
			parse_clause(&parser, source);
	}
}
