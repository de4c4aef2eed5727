// SPDX-License-Identifier: MIT
/* Expressions, by precedence climbing. Trees are limited here, so later passes may recurse. */
#include "internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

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

	node.end = node.end ?: parser->taken_end;
	if (parser->owner) {
		node.start = parser->owner->start;
		node.end = parser->owner->end;
		node.at = parser->owner->at;
	}
	for (size_t i = 0; i < node.count; i++)
		node.height = MAX(node.height, operands[i]->height + 1);
	if (node.height > MAX_NESTING)
		refuse_nesting(parser, node.at ?: node.start);
	if (!parser->owner && ++script->node_count > MAX_NODES)
		refuse(script, parser->token.start, "Split the program into two runs.",
		       "the program has more than %d operators and operands", MAX_NODES);
	return node_new(script, node, operands);
}

struct node *node_number(struct parser *parser, const char *start, int64_t value)
{
	return finish(parser, (struct node){ .start = start, .number = value, .type = INT32 },
		      NULL);
}

static struct node *single(struct parser *parser, struct node node, struct node *operand)
{
	node.count = 1;
	return finish(parser, node, &operand);
}

struct node *node_pair(struct parser *parser, struct node node, struct node *a, struct node *b)
{
	node.start = node.start ?: a->start;
	node.count = 2;
	return finish(parser, node, (struct node *[]){ a, b });
}

struct node *node_cast(struct parser *parser, const char *start, struct type type,
		       struct node *operand)
{
	return single(parser, (struct node){ .kind = NODE_CAST, .start = start, .type = type },
		      operand);
}

/* Each use of an inline has its own tree, since types depend on the clause. */
static struct node *copy_tree(struct parser *parser, const struct node *node)
{
	struct node *copy = finish(parser, *node, node->operands);

	for (size_t i = 0; i < node->count && !parser->script->error; i++)
		copy->operands[i] = copy_tree(parser, node->operands[i]);
	return copy;
}

/* `first` is an operand that comes before the list, or NULL. */
static struct node *parse_list(struct parser *parser, struct node node, struct node *first,
			       const char *closer)
{
	struct node *operands[MAX_ARGUMENTS + 1] = { first };
	size_t limit = MAX_ARGUMENTS + (node.kind == NODE_CALL), before = first != NULL;

	node.count = before;
	while (node.count > before ? parser_accepts(parser, ",") :
				     first || !parser_sees(parser, closer)) {
		if (node.count == limit) {
			refuse(parser->script, parser->token.start, "Use two statements.",
			       "more than %zu %s", limit - before,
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
	struct parser ahead = *parser;

	if (!parser_accepts(&ahead, "->") || !parser_accepts(&ahead, "t_pri") ||
	    !(parser_sees(&ahead, "==") || parser_sees(&ahead, "!=")))
		return NULL;
	test.operation = operation_find(parser_take(&ahead).text, 2);
	if (!parser_accepts(&ahead, "-") || parser_take(&ahead).number != 1)
		return NULL;
	*parser = ahead;
	return node_pair(parser, test, finish(parser, tid, NULL), node_number(parser, start, 0));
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

static struct node *parse_inline_use(struct parser *parser, const struct token *token)
{
	vec_for_each(definition, &parser->script->inlines) {
		struct node *use;

		if (parser->owner || strcmp((*definition)->text, token->text) != 0)
			continue;
		use = copy_tree(parser, *definition);
		use->start = use->at = token->start;
		use->end = token->end;
		return use;
	}
	return NULL;
}

static struct node *parse_call(struct parser *parser, struct node node, const char *closer)
{
	node.kind = parser->owner && !strcmp(node.text, "__either") ? NODE_EITHER : NODE_CALL;
	node.function = *node.text != '_' || parser->owner ? function_find(node.text) : NULL;
	if (!node.function && node.kind == NODE_CALL) {
		refuse_unknown_function(parser->script, node.start, node.text);
		return node_number(parser, node.start, 0);
	}
	return parse_list(parser, node, NULL, closer);
}

static struct node *parse_typed_argument(struct parser *parser, struct node node)
{
	struct node *index;

	node.kind = NODE_TYPED_ARGUMENT;
	parser_expect(parser, "[", "Write args[0].");
	index = parse_expression(parser);
	parser_expect(parser, "]", "Write args[0].");
	return single(parser, node, index);
}

static struct node *parse_name(struct parser *parser, const struct token *token)
{
	struct node node = { .kind = NODE_VARIABLE, .start = token->start, .text = token->text };
	struct node *found;

	if (!strcmp(node.text, "self") || !strcmp(node.text, "this"))
		return parse_scoped(parser, node);
	if (!strcmp(node.text, "curthread") && (found = parse_idle_test(parser, node.start)))
		return found;
	if ((found = parse_inline_use(parser, token)))
		return found;
	refuse_if_unsupported(parser->script, node.start, node.text, parser_sees(parser, "("));
	if (!strcmp(node.text, "args"))
		return parse_typed_argument(parser, node);
	if (parser_accepts(parser, strcmp(node.text, "fds") ? "(" : "["))
		return parse_call(parser, node, strcmp(node.text, "fds") ? ")" : "]");
	if (constant_find(node.text, &node.number))
		return node_number(parser, node.start, node.number);
	node.builtin = builtin_find(node.text);
	node.kind = node.builtin ? NODE_BUILTIN : NODE_VARIABLE;
	return finish(parser, node, NULL);
}

static struct node *parse_parameter(struct parser *parser, struct node node)
{
	bool is_operand = !node.text[1] && !isdigit((unsigned char)*node.text);

	node.kind = is_operand ? NODE_PARAMETER : NODE_HOOK_ARGUMENT;
	node.number = is_operand ? *node.text - 'a' : strtol(node.text, NULL, 10);
	node.owner = parser->owner;
	return finish(parser, node, NULL);
}

static struct node *parse_string(struct parser *parser, struct node node)
{
	struct script *script = parser->script;

	while (parser->token.kind == TOKEN_STRING && strlen(node.text) < BUFSIZ)
		node.text = script_text(script, "%s%s", node.text, parser_take(parser).text);
	node.kind = NODE_STRING;
	node.type = (struct type)CONSTANT_STRING;
	node.type.is_short = strlen(node.text) < KT_COMM_SIZE;
	script->longest_literal = MAX(script->longest_literal, strlen(node.text));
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
		return node_number(parser, token.start, 0);
	}
	parser_take(parser);
	if (token.kind == TOKEN_NAME)
		return parse_name(parser, &token);
	if (token.kind == TOKEN_PARAMETER)
		return parse_parameter(parser, node);
	if (token.kind == TOKEN_STRING)
		return parse_string(parser, node);
	if (token.kind == TOKEN_AGGREGATION) {
		node.kind = NODE_AGGREGATION;
		return parser_accepts(parser, "[") ? parse_list(parser, node, NULL, "]") :
						     finish(parser, node, NULL);
	}
	node.type = token.type;
	node.number = token.number;
	return finish(parser, node, NULL);
}

static void note_assignment(struct parser *parser, const struct node *target)
{
	if (target->kind == NODE_INDEX)
		target = target->operands[0];
	if (target->kind == NODE_VARIABLE && target->scope == SCOPE_GLOBAL)
		vec_push(&parser->assigned, target->text);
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

	note_assignment(parser, operand);
	return node_pair(parser, node, operand, node_number(parser, sign->start, 1));
}

static struct node *parse_member(struct parser *parser, struct node node, struct node *record)
{
	node.kind = NODE_MEMBER;
	node.at = parser->token.start;
	if (parser->token.kind != TOKEN_NAME)
		parser_refuse(parser, "a member's name", "Write one like curthread->pid.");
	node.text = parser_take(parser).text;
	return single(parser, node, record);
}

static struct node *parse_postfix(struct parser *parser, struct node *operand)
{
	for (;;) {
		struct token sign = parser->token;
		struct node node = { .kind = NODE_INDEX,
				     .start = operand->start,
				     .at = sign.start };

		node.has_arrow = parser_sees(parser, "->");
		if (parser_accepts(parser, "++") || parser_accepts(parser, "--"))
			operand = increment(parser, &sign, operand);
		else if (parser_accepts(parser, "["))
			operand = parse_list(parser, node, operand, "]");
		else if (parser_accepts(parser, "->") || parser_accepts(parser, "."))
			operand = parse_member(parser, node, operand);
		else
			return operand;
	}
}

/* Past an opening parenthesis. */
static struct type parse_enclosed_type(struct parser *parser)
{
	struct type type = parse_stars(parser, parse_base_type(parser));

	parser_expect(parser, ")", "A cast looks like (uint64_t)x or (struct file *)arg0.");
	return type;
}

static struct node *parse_enclosed(struct parser *parser, const char *start)
{
	struct node *inner = parse_expression(parser);

	parser_expect(parser, ")", "Close the parenthesis.");
	if (!parser->owner) {
		inner->start = start;
		inner->end = parser->taken_end;
	}
	return parse_postfix(parser, inner);
}

static struct node *parse_parenthesis(struct parser *parser, const char *start)
{
	struct type type;

	if (!parser_sees_type(parser))
		return parse_enclosed(parser, start);
	type = parse_enclosed_type(parser);
	return node_cast(parser, start, type, parse_unary(parser));
}

/* A type stands here as a 0 of that type. */
static struct node *parse_sizeof(struct parser *parser, struct node node)
{
	struct node *operand;

	if (!parser_accepts(parser, "("))
		return single(parser, node, parse_unary(parser));
	if (!parser_sees_type(parser))
		return single(parser, node, parse_enclosed(parser, node.start));
	operand = node_number(parser, parser->token.start, 0);
	operand->type = parse_enclosed_type(parser);
	return single(parser, node, operand);
}

static struct node *parse_prefixed(struct parser *parser)
{
	static const struct {
		const char *sign;
		enum node_kind kind;
	} prefixes[] = { { "-", NODE_NEGATE },	{ "~", NODE_COMPLEMENT },
			 { "!", NODE_NOT },	{ "*", NODE_DEREFERENCE },
			 { "&", NODE_ADDRESS }, { "stringof", NODE_CAST } };
	struct node node = { .kind = NODE_SIZEOF, .start = parser->token.start, .type = STRING };
	struct token sign = parser->token;

	if (parser_accepts(parser, "("))
		return parse_parenthesis(parser, sign.start);
	if (parser_accepts(parser, "++") || parser_accepts(parser, "--"))
		return increment(parser, &sign, parse_unary(parser));
	if (parser_accepts(parser, "+"))
		return parse_unary(parser);
	if (parser_accepts(parser, "sizeof"))
		return parse_sizeof(parser, node);
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		node.kind = prefixes[i].kind;
		if (parser_accepts(parser, prefixes[i].sign))
			return single(parser, node, parse_unary(parser));
	}
	return parse_postfix(parser, parse_primary(parser));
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
		left = node_pair(parser, node, left,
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
	note_assignment(parser, operands[0]);
	node.operation = operation_find(sign.text, strlen(sign.text) - 1);
	return node_pair(parser, node, operands[0], parse_expression(parser));
}

struct node *parse_expression(struct parser *parser)
{
	return descend(parser, parse_assignment);
}

struct node *parse_definition(struct script *script, const char *text, struct node *owner)
{
	struct parser parser = { .script = script, .token.end = text, .owner = owner };
	struct node *node;

	script->blamed = owner->at;
	parser_take(&parser);
	node = parse_expression(&parser);
	vec_release(&parser.assigned);
	return script->error ? NULL : node;
}
