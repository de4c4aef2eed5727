// SPDX-License-Identifier: MIT
/* Expressions, by precedence climbing. Trees are limited here, so later passes may recurse. */
#include "internal.h"

#include <string.h>

#define SIMPLIFY "Work out a part of it first, in a this-> variable."

static struct node *parse_unary(struct parser *parser);

static void refuse_nesting(struct parser *parser, const char *at)
{
	refuse(parser->script, at, SIMPLIFY, "an expression is nested more than %d deep",
	       MAX_NESTING);
	parser->token.kind = TOKEN_END;
}

/* Keeps a node whose last token has just been taken. */
static struct node *finish(struct parser *parser, struct node node, struct node *const *operands)
{
	struct script *script = parser->script;

	node.at = node.at ?: node.start;
	node.end = node.end ?: parser->taken_end;
	node.operands = arena_copy(&script->arena, operands, node.count * sizeof(struct node *));
	for (size_t i = 0; i < node.count; i++)
		node.height = MAX(node.height, operands[i]->height + 1);
	if (node.height > MAX_NESTING)
		refuse_nesting(parser, node.at);
	if (++script->node_count > MAX_NODES)
		refuse(script, parser->token.start, "Split the program into two runs.",
		       "the program has more than %d operators and operands", MAX_NODES);
	return arena_copy(&script->arena, &node, sizeof(node));
}

static struct node *number(struct parser *parser, const char *start, int64_t value)
{
	return finish(parser, (struct node){ .start = start, .number = value, .type = INT32 },
		      NULL);
}

static struct node *pair(struct parser *parser, struct node node, struct node *a, struct node *b)
{
	node.start = node.start ?: a->start;
	node.count = 2;
	return finish(parser, node, (struct node *[]){ a, b });
}

struct node *node_cast(struct parser *parser, const char *start, struct type type,
		       struct node *operand)
{
	return finish(parser,
		      (struct node){ .kind = NODE_CAST, .start = start, .count = 1, .type = type },
		      &operand);
}

/* Each use of an inline has its own tree, since types depend on the clause. */
static struct node *copy_tree(struct parser *parser, const struct node *node)
{
	struct node *copy = finish(parser, *node, node->operands);

	for (size_t i = 0; i < node->count && !parser->script->error; i++)
		copy->operands[i] = copy_tree(parser, node->operands[i]);
	return copy;
}

static struct node *parse_list(struct parser *parser, struct node node, const char *closer)
{
	struct node *operands[MAX_ARGUMENTS + 1];
	size_t limit = MAX_ARGUMENTS + (node.kind == NODE_CALL);

	while (node.count ? parser_accepts(parser, ",") : !parser_sees(parser, closer)) {
		if (node.count == limit) {
			refuse(parser->script, parser->token.start, "Use two statements.",
			       "more than %zu %s", limit,
			       node.kind == NODE_CALL ? "arguments" : "keys");
			break;
		}
		operands[node.count++] = parse_expression(parser);
	}
	parser_expect(parser, closer, "Separate the items with commas, and close the list.");
	return finish(parser, node, operands);
}

/* "curthread->t_pri != -1" is how Solaris says "not the idle thread", whose tid here is 0. */
static struct node *parse_idle_test(struct parser *parser, const char *start)
{
	struct node tid = { .kind = NODE_BUILTIN, .start = start, .builtin = builtin_find("tid") };
	struct node test = { .kind = NODE_BINARY };

	if (!parser_accepts(parser, "->") || !parser_accepts(parser, "t_pri") ||
	    !(parser_sees(parser, "==") || parser_sees(parser, "!=")))
		return NULL;
	test.operation = operation_find(parser_take(parser).text, 2);
	if (!parser_accepts(parser, "-") || parser_take(parser).number != 1)
		return NULL;
	return pair(parser, test, finish(parser, tid, NULL), number(parser, start, 0));
}

static struct node *parse_scoped(struct parser *parser, struct node node)
{
	node.scope = strcmp(node.text, "self") ? SCOPE_CLAUSE : SCOPE_THREAD;
	parser_expect(parser, "->", "Write self->name or this->name.");
	if (parser->token.kind != TOKEN_NAME)
		parser_refuse(parser, "a variable's name", "Write self->name or this->name.");
	node.text = parser_take(parser).text;
	return finish(parser, node, NULL);
}

static struct node *parse_name(struct parser *parser, const struct token *token)
{
	struct node node = { .kind = NODE_VARIABLE, .start = token->start, .text = token->text };
	struct script *script = parser->script;
	struct node *found;

	if (!strcmp(node.text, "self") || !strcmp(node.text, "this"))
		return parse_scoped(parser, node);
	if (!strcmp(node.text, "curthread") && (found = parse_idle_test(parser, node.start)))
		return found;
	vec_for_each(definition, &script->inlines) {
		if (strcmp((*definition)->text, node.text) != 0)
			continue;
		found = copy_tree(parser, *definition);
		found->start = found->at = token->start;
		found->end = token->end;
		return found;
	}
	refuse_if_unsupported(script, node.start, node.text, parser_sees(parser, "("));
	if (parser_accepts(parser, "(")) {
		node.kind = NODE_CALL;
		node.function = function_find(node.text);
		if (!node.function)
			refuse_unknown_function(script, node.start, node.text);
		return parse_list(parser, node, ")");
	}
	if (constant_find(node.text, &node.number))
		return number(parser, node.start, node.number);
	node.builtin = builtin_find(node.text);
	node.kind = node.builtin ? NODE_BUILTIN : NODE_VARIABLE;
	return finish(parser, node, NULL);
}

static struct node *parse_primary(struct parser *parser)
{
	struct token token = parser->token;
	struct node node = { .start = token.start, .text = token.text };

	if (token.kind == TOKEN_END || token.kind == TOKEN_SIGN) {
		parser_refuse(parser, "a value",
			      "Put a number, a string or a variable here. In double quotes, the "
			      "shell removes $1 and $target.");
		return number(parser, token.start, 0);
	}
	parser_take(parser);
	if (token.kind == TOKEN_NAME)
		return parse_name(parser, &token);
	if (token.kind == TOKEN_AGGREGATION) {
		node.kind = NODE_AGGREGATION;
		return parser_accepts(parser, "[") ? parse_list(parser, node, "]") :
						     finish(parser, node, NULL);
	}
	while (token.kind == TOKEN_STRING && parser->token.kind == TOKEN_STRING &&
	       strlen(node.text) < BUFSIZ)
		node.text =
			script_text(parser->script, "%s%s", node.text, parser_take(parser).text);
	node.kind = token.kind == TOKEN_STRING ? NODE_STRING : NODE_NUMBER;
	node.type = token.kind == TOKEN_STRING ? (struct type)STRING : token.type;
	node.number = token.number;
	return finish(parser, node, NULL);
}

static struct node *increment(struct parser *parser, const struct token *sign, struct node *operand)
{
	struct node node = {
		.kind = NODE_ASSIGN,
		.start = MIN(sign->start, operand->start),
		.at = sign->start,
		.operation = operation_find(sign->text, 1),
		.yields_old_value = sign->start > operand->start,
	};

	return pair(parser, node, operand, number(parser, sign->start, 1));
}

static struct node *parse_postfix(struct parser *parser, struct node *operand)
{
	struct token sign = parser->token;

	if (parser_accepts(parser, "++") || parser_accepts(parser, "--"))
		return increment(parser, &sign, operand);
	if (parser_sees(parser, "["))
		refuse(parser->script, sign.start,
		       "Use an aggregation (@name[key]), or self-> for a value in each thread.",
		       "associative arrays are not supported");
	if (parser_sees(parser, "->") || parser_sees(parser, "."))
		refuse(parser->script, sign.start, "Only self and this have members.",
		       "structures are not supported");
	return operand;
}

/* Of "unsigned long int", one word gives the size and another the sign. */
bool parse_type(struct parser *parser, struct type *type)
{
	const struct type *word;

	*type = (struct type){};
	while (parser->token.kind == TOKEN_NAME && (word = type_find(parser->token.text))) {
		type->kind = word->kind;
		type->is_unsigned |= word->is_unsigned;
		if (!type->size || word->size != sizeof(int))
			type->size = word->size;
		parser_take(parser);
	}
	if (type->kind && parser_sees(parser, "*"))
		refuse(parser->script, parser->token.start, "Keep an address in a uintptr_t.",
		       "pointers are not supported");
	return type->kind;
}

static struct node *parse_parenthesis(struct parser *parser, const char *start)
{
	struct node *inner;
	struct type type;

	if (parse_type(parser, &type)) {
		parser_expect(parser, ")", "A cast looks like (uint64_t)x.");
		return node_cast(parser, start, type, parse_unary(parser));
	}
	inner = parse_expression(parser);
	parser_expect(parser, ")", "Close the parenthesis.");
	inner->start = start;
	inner->end = parser->taken_end;
	return parse_postfix(parser, inner);
}

static struct node *parse_prefixed(struct parser *parser)
{
	struct node node = { .start = parser->token.start, .count = 1 }, *operand;
	struct token sign = parser->token;

	if (parser_accepts(parser, "("))
		return parse_parenthesis(parser, sign.start);
	if (parser_accepts(parser, "++") || parser_accepts(parser, "--"))
		return increment(parser, &sign, parse_unary(parser));
	if (parser_accepts(parser, "+"))
		return parse_unary(parser);
	if (parser_sees(parser, "*") || parser_sees(parser, "&"))
		refuse(parser->script, sign.start, "Count by the address itself.",
		       "pointers are not supported");
	if (parser_accepts(parser, "-"))
		node.kind = NODE_NEGATE;
	else if (parser_accepts(parser, "~"))
		node.kind = NODE_COMPLEMENT;
	else if (parser_accepts(parser, "!"))
		node.kind = NODE_NOT;
	else
		return parse_postfix(parser, parse_primary(parser));
	operand = parse_unary(parser);
	return finish(parser, node, &operand);
}

static struct node *descend(struct parser *parser, struct node *(*parse)(struct parser *parser))
{
	struct node *node;

	/* A parenthesis comes through here twice. */
	if (++parser->depth > 2 * (MAX_NESTING + 2))
		refuse_nesting(parser, parser->token.start);
	node = parse(parser);
	parser->depth--;
	return node;
}

static struct node *parse_unary(struct parser *parser)
{
	return descend(parser, parse_prefixed);
}

static const struct operation *next_operation(struct parser *parser)
{
	const struct token *token = &parser->token;

	/* A slash with no operand after it closes a predicate. */
	if (token->kind != TOKEN_SIGN ||
	    (parser_sees(parser, "/") && strchr("{;", *skip_blanks(parser->script, token->end))))
		return NULL;
	return operation_find(token->text, strlen(token->text));
}

static struct node *parse_binary(struct parser *parser, unsigned int weakest)
{
	struct node *left = parse_unary(parser);
	struct node node = { .kind = NODE_BINARY };

	while ((node.operation = next_operation(parser)) && node.operation->precedence >= weakest) {
		node.at = parser_take(parser).start;
		left = pair(parser, node, left,
			    parse_binary(parser, node.operation->precedence + 1));
	}
	return left;
}

static struct node *parse_assignment(struct parser *parser)
{
	struct node *operands[3] = { parse_binary(parser, 0) };
	struct token sign = parser->token;
	struct node node = { .kind = NODE_ASSIGN, .start = operands[0]->start, .at = sign.start };

	if (parser_accepts(parser, "?")) {
		operands[1] = parse_expression(parser);
		parser_expect(parser, ":", "A choice is written CONDITION ? THEN : OTHERWISE.");
		operands[2] = parse_expression(parser);
		node.kind = NODE_CHOICE;
		node.count = 3;
		return finish(parser, node, operands);
	}
	if (sign.kind != TOKEN_SIGN || !text_ends(sign.text, "="))
		return operands[0];
	parser_take(parser);
	node.operation = operation_find(sign.text, strlen(sign.text) - 1);
	return pair(parser, node, operands[0], parse_expression(parser));
}

struct node *parse_expression(struct parser *parser)
{
	return descend(parser, parse_assignment);
}
