// SPDX-License-Identifier: MIT
/* Declarations, and the statements of a clause. */
#include "internal.h"

/* A clause's statements so far. */
struct block {
	struct parser *parser;
	struct node **last;
	unsigned int depth;
};

static void parse_key_types(struct parser *parser, struct variable *variable)
{
	variable->key_count = 0;
	do {
		if (parser->token.kind == TOKEN_NUMBER)
			refuse(parser->script, parser->token.start,
			       "Give the type of the key, as in: int counts[int];",
			       "an array of a fixed size is not supported");
		variable->keys[variable->key_count++] =
			parse_stars(parser, parse_base_type(parser));
		if (!type_is_scalar(variable->keys[variable->key_count - 1]) &&
		    variable->keys[variable->key_count - 1].kind != TYPE_STRING)
			refuse(parser->script, parser->taken_end - 1, "Use one of those.",
			       "a key must be an integer, a pointer or a string");
	} while (variable->key_count < MAX_ARRAY_KEYS && parser_accepts(parser, ","));
	parser_expect(parser, "]", "Declare an array like this: int counts[string, int];");
}

static void parse_declarator(struct parser *parser, enum scope scope, struct type type)
{
	struct variable *variable;
	struct token name;

	type = parse_stars(parser, type);
	if (parser->token.kind != TOKEN_NAME)
		parser_refuse(parser, "a name", "Declare a variable like this: self int depth;");
	name = parser_take(parser);
	refuse_if_unsupported(parser->script, name.start, name.text, false);
	if (!type_is_scalar(type) && type.kind != TYPE_STRING)
		refuse(parser->script, name.start,
		       "Keep a pointer to it, or each member by itself.",
		       "a variable that holds %s is not supported",
		       type_name(parser->script, type));
	variable = variable_add(parser->script, name.start, scope, name.text);
	variable->type = type;
	variable->is_declared = true;
	if (scope == SCOPE_GLOBAL)
		vec_push(&parser->assigned, name.text);
	if (parser_accepts(parser, "["))
		parse_key_types(parser, variable);
}

void parse_declaration(struct parser *parser, enum scope scope)
{
	/* As in old C, "self x;" declares an int. */
	struct type type = parser_sees_type(parser) ? parse_base_type(parser) : (struct type)INT32;

	do
		parse_declarator(parser, scope, type);
	while (parser_accepts(parser, ","));
	parser_expect(parser, ";", "A declaration has no value: assign one in BEGIN.");
}

static void append(struct block *block, struct node *statement)
{
	*block->last = statement;
	block->last = &statement->next;
}

static void append_mark(struct block *block, enum node_kind kind, struct node *condition)
{
	struct node mark = { .kind = kind,
			     .start = condition ? condition->start : block->parser->taken_end,
			     .count = condition != NULL };

	append(block, node_new(block->parser->script, mark, &condition));
}

static bool has_action(const struct node *node)
{
	if (node->kind == NODE_CHOICE)
		return has_action(node->operands[1]) || has_action(node->operands[2]);
	return node_is_feeding(node) ||
	       (node->kind == NODE_CALL && node->function->kind != FUNCTION_SUBROUTINE);
}

/* A choice between actions is an if. */
static void append_expression(struct block *block, struct node *node)
{
	if (node->kind != NODE_CHOICE || !has_action(node)) {
		append(block, node);
		return;
	}
	append_mark(block, NODE_IF, node->operands[0]);
	append_expression(block, node->operands[1]);
	append_mark(block, NODE_ELSE, NULL);
	append_expression(block, node->operands[2]);
	append_mark(block, NODE_END_IF, NULL);
}

static void parse_statement(struct block *block);

static void parse_rest_of_block(struct block *block)
{
	struct parser *parser = block->parser;

	while (parser->token.kind != TOKEN_END && !parser_sees(parser, "}"))
		parse_statement(block);
	parser_expect(parser, "}", "Close the clause, and put the whole program in single quotes.");
}

static void parse_branch(struct block *block)
{
	if (parser_accepts(block->parser, "{"))
		parse_rest_of_block(block);
	else
		parse_statement(block);
}

static void parse_if(struct block *block)
{
	static const char remedy[] = "Write if (CONDITION) { ACTIONS } else { ACTIONS }.";
	struct parser *parser = block->parser;

	if (++block->depth > MAX_NESTING)
		refuse(parser->script, parser->token.start, "Use several clauses.",
		       "if is nested more than %d deep", MAX_NESTING);
	parser_expect(parser, "(", remedy);
	append_mark(block, NODE_IF, parse_expression(parser));
	parser_expect(parser, ")", remedy);
	parse_branch(block);
	if (parser_accepts(parser, "else")) {
		append_mark(block, NODE_ELSE, NULL);
		parse_branch(block);
	}
	append_mark(block, NODE_END_IF, NULL);
	block->depth--;
}

static void parse_statement(struct block *block)
{
	struct parser *parser = block->parser;

	if (parser_accepts(parser, ";"))
		return;
	if (parser_accepts(parser, "if")) {
		parse_if(block);
	} else if (parser_sees(parser, "this") && *parser->token.end == ' ' &&
		   !text_starts(parser->token.end, " ->")) {
		parser_take(parser);
		parse_declaration(parser, SCOPE_CLAUSE);
	} else if (parser_sees(parser, "else")) {
		parser_refuse(parser, "a statement",
			      "An else comes right after the block of its if.");
	} else {
		append_expression(block, parse_expression(parser));
		if (!parser_sees(parser, "}") && parser->token.kind != TOKEN_END)
			parser_expect(parser, ";", "End the statement before it with a semicolon.");
	}
}

struct node *parse_statements(struct parser *parser)
{
	struct node *first = NULL;

	parse_rest_of_block(&(struct block){ parser, .last = &first });
	return first;
}
