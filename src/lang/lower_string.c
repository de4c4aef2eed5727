// SPDX-License-Identifier: MIT
/*
 * Strings in a kernel that has only integers. All but execname are known beforehand, so an index
 * in query.texts stands for each: 0 for "", then the system calls by id, then the script's own.
 */
#include "internal.h"

#include <string.h>

void texts_begin(struct script *script)
{
	vec_push(&script->query->texts, "");
	for (size_t i = 0; i < script->query->probes.len; i++) {
		if (!probe_is_syscall(&script->probes[i]))
			continue;
		for (int64_t id = 0; id < KT_SYSCALL_IDS; id++)
			vec_push(&script->query->texts, syscall_name(id));
		return;
	}
}

static size_t text_index(struct query *query, const char *text)
{
	for (size_t i = 0; i < query->texts.len; i++) {
		if (!text_compare(query->texts.at[i], text))
			return i;
	}
	vec_push(&query->texts, text);
	return query->texts.len - 1;
}

/* The string, if it is the same at every firing of this probe. Otherwise NULL. */
static const char *known_text(const struct lowering *lowering, const struct node *node)
{
	if (node->kind == NODE_CAST)
		return known_text(lowering, node->operands[0]);
	if (node->kind != NODE_BUILTIN)
		return node->kind == NODE_STRING ? node->text : NULL;
	switch (node->builtin->kind) {
	case BUILTIN_PROVIDER:
		return lowering->probe->provider;
	case BUILTIN_NAME:
		return lowering->probe->name;
	case BUILTIN_MODULE:
		return "";
	case BUILTIN_FUNCTION:
		return probe_is_syscall(lowering->probe) ? NULL : "";
	default:
		return NULL;
	}
}

static struct words bytes_of(const struct lowering *lowering, const char *text)
{
	int64_t words[KT_COMM_SIZE / 8] = {};

	if (strlen(text) >= KT_COMM_SIZE)
		log_say(lowering->script->request.log, LOG_WARNING,
			"the kernel keeps %d characters of execname: using '%.*s'",
			KT_COMM_SIZE - 1, KT_COMM_SIZE - 1, text);
	memcpy(words, text, strnlen(text, KT_COMM_SIZE - 1));
	return (struct words){ fold_number(lowering->query, words[0]),
			       fold_number(lowering->query, words[1]) };
}

static struct words lower_choice(const struct lowering *lowering, const struct node *node,
				 bool as_bytes)
{
	const struct expr *condition = lower_integer(lowering, node->operands[0]);
	struct words a = lower_string(lowering, node->operands[1], as_bytes);
	struct words b = lower_string(lowering, node->operands[2], as_bytes);

	return (struct words){
		fold_choice(lowering->query, condition, a.first, b.first),
		as_bytes ? fold_choice(lowering->query, condition, a.second, b.second) : NULL,
	};
}

struct words lower_string(const struct lowering *lowering, const struct node *node, bool as_bytes)
{
	const char *text = known_text(lowering, node);
	struct query *query = lowering->query;

	if (text && as_bytes)
		return bytes_of(lowering, text);
	if (text)
		return (struct words){ .first = fold_number(query,
							    (int64_t)text_index(query, text)) };
	if (node->kind == NODE_CAST)
		return lower_string(lowering, node->operands[0], as_bytes);
	if (node->kind == NODE_CHOICE)
		return lower_choice(lowering, node, as_bytes);
	if (as_bytes && !node->type.is_task_name) {
		refuse(lowering->script, node->start,
		       "Keep execname apart: in its own variable, or its own key.",
		       "this string can be ordered, or mixed with execname, only if it is a literal");
		return bytes_of(lowering, "");
	}
	if (node->kind == NODE_VARIABLE)
		return (struct words){ variable_load(query, node->variable, 0),
				       as_bytes ? variable_load(query, node->variable, 1) : NULL };
	if (as_bytes)
		return (struct words){ expr_leaf(query, KT_OP_COMM, 0),
				       expr_leaf(query, KT_OP_COMM, 1) };
	return (struct words){ .first = fold_with(query, KT_OP_ADD,
						  expr_leaf(query, KT_OP_SYSCALL, 0), 1) };
}

/* A call has two ids if 32-bit tasks have it too. */
static const struct expr *is_text(struct query *query, const struct expr *index, const char *text)
{
	size_t first = text_index(query, text);
	const struct expr *found = fold_with(query, KT_OP_EQUAL, index, (int64_t)first);

	for (size_t i = first + 1; i < query->texts.len; i++) {
		if (!text_compare(query->texts.at[i], text))
			found = fold_binary(query, KT_OP_OR, found,
					    fold_with(query, KT_OP_EQUAL, index, (int64_t)i));
	}
	return found;
}

static const struct expr *are_equal(const struct lowering *lowering, const struct node *a,
				    const struct node *b)
{
	bool as_bytes = a->type.is_task_name || b->type.is_task_name;
	struct words x = lower_string(lowering, a, as_bytes),
		     y = lower_string(lowering, b, as_bytes);
	const char *text = known_text(lowering, b);
	struct query *query = lowering->query;
	const struct expr *first = fold_binary(query, KT_OP_EQUAL, x.first, y.first);

	if (as_bytes)
		return fold_choice(query, first,
				   fold_binary(query, KT_OP_EQUAL, x.second, y.second),
				   fold_number(query, 0));
	return text ? is_text(query, x.first, text) : first;
}

/* With its first byte highest, a word orders as its text does. */
static const struct expr *order_words(struct query *query, const struct operation *operation,
				      const struct expr *a, const struct expr *b)
{
	return fold_comparison(query, operation, KT_OP_LESS_UNSIGNED,
			       expr_unary(query, KT_OP_SWAP_BYTES, 0, a),
			       expr_unary(query, KT_OP_SWAP_BYTES, 0, b));
}

const struct expr *lower_string_comparison(const struct lowering *lowering, const struct node *node)
{
	const struct node *a = node->operands[0], *b = node->operands[1];
	const char *left = known_text(lowering, a), *right = known_text(lowering, b);
	const struct operation *operation = node->operation;
	struct query *query = lowering->query;
	const struct expr *equal;
	struct words x, y;

	if (left && right)
		return fold_comparison(query, operation, KT_OP_LESS,
				       fold_number(query, strcmp(left, right)),
				       fold_number(query, 0));
	if (operation->op == KT_OP_EQUAL) {
		equal = are_equal(lowering, left ? b : a, left ? a : b);
		return operation->negates ? fold_not(query, equal) : equal;
	}
	x = lower_string(lowering, a, true);
	y = lower_string(lowering, b, true);
	return fold_choice(query, fold_binary(query, KT_OP_EQUAL, x.first, y.first),
			   order_words(query, operation, x.second, y.second),
			   order_words(query, operation, x.first, y.first));
}

const struct expr *lower_string_assignment(const struct lowering *lowering, const struct node *node)
{
	const struct variable *variable = node->operands[0]->variable;
	struct words value = lower_string(lowering, node->operands[1], variable->type.is_task_name);
	struct query *query = lowering->query;
	const struct expr *second;

	if (!value.second)
		return variable_store(query, variable, 0, value.first);
	/* The value may depend on the variable, so neither word is stored until both are known. */
	second = expr_unary(query, KT_OP_SET_CLAUSE_LOCAL, SCRATCH_LOCAL, value.second);
	return fold_sequence(
		query,
		fold_sequence(query, second, variable_store(query, variable, 0, value.first)),
		variable_store(query, variable, 1,
			       expr_leaf(query, KT_OP_CLAUSE_LOCAL, SCRATCH_LOCAL)));
}
