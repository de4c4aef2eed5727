// SPDX-License-Identifier: MIT
/* From the trees of expressions to the kernel's operations. */
#include "internal.h"

#include <string.h>

static const struct expr *variable_load(struct query *query, const struct variable *variable,
					int word)
{
	static const enum kt_op ops[] = { KT_OP_GLOBAL, KT_OP_THREAD_LOCAL, KT_OP_CLAUSE_LOCAL };

	return expr_leaf(query, ops[variable->scope], variable->slot + word);
}

static const struct expr *variable_store(struct query *query, const struct variable *variable,
					 int word, const struct expr *value)
{
	static const enum kt_op ops[] = { KT_OP_SET_GLOBAL, KT_OP_SET_THREAD_LOCAL,
					  KT_OP_SET_CLAUSE_LOCAL };

	return expr_unary(query, ops[variable->scope], variable->slot + word, value);
}

/*
 * ---- Strings. The kernel has only integers. All strings but execname are known beforehand, so an
 * index in query.texts stands for each: 0 for "", then the system calls by id, then the script's own.
 */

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

static const struct expr *lower_string_comparison(const struct lowering *lowering,
						  const struct node *node)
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

static const struct expr *lower_string_assignment(const struct lowering *lowering,
						  const struct node *node)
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

/* ---- Integers ---- */

/* A variable is narrowed when it is read, so that adding to one can be atomic. */
static const struct expr *narrow(struct query *query, const struct expr *value, struct type type)
{
	int spare = 64 - 8 * type.size;

	if (!spare)
		return value;
	if (type.is_unsigned)
		return fold_with(query, KT_OP_AND, value, (int64_t)(UINT64_MAX >> spare));
	return fold_with(query, KT_OP_SHIFT_RIGHT, fold_with(query, KT_OP_SHIFT_LEFT, value, spare),
			 spare);
}

static const struct expr *lower_argument(const struct lowering *lowering, int number)
{
	enum event_kind kind = lowering->probe->kind;
	struct query *query = lowering->query;

	if (kind == EVENT_SYSCALL_ENTRY)
		return expr_leaf(query, KT_OP_ARGUMENT, number);
	/* As the caller of libc sees it: -1, with the reason in errno. */
	if (kind == EVENT_SYSCALL_RETURN && number < 2)
		return expr_choose(query, expr_leaf(query, KT_OP_ERRNO, 0), fold_number(query, -1),
				   expr_leaf(query, KT_OP_RESULT, 0));
	if (kind == EVENT_COUNTER && number < 2)
		return expr_leaf(query, number ? KT_OP_USER_PC : KT_OP_KERNEL_PC, 0);
	return fold_number(query, 0);
}

static const struct expr *lower_builtin(const struct lowering *lowering,
					const struct builtin *builtin)
{
	struct query *query = lowering->query;

	switch (builtin->kind) {
	case BUILTIN_ARGUMENT:
		return lower_argument(lowering, builtin->name[3] - '0');
	case BUILTIN_ERRNO:
		return lowering->probe->kind == EVENT_SYSCALL_RETURN ?
			       expr_leaf(query, KT_OP_ERRNO, 0) :
			       fold_number(query, 0);
	case BUILTIN_CALLER:
		return expr_leaf(query, KT_OP_CALLER, 0);
	case BUILTIN_WALL_TIME:
		return fold_with(query, KT_OP_ADD, expr_leaf(query, KT_OP_TIMESTAMP, 0),
				 lowering->script->boot_time_ns);
	default:
		return expr_leaf(query, builtin->op, 0);
	}
}

static bool is_unsigned(const struct node *node)
{
	return node->type.is_unsigned && node->type.size == 8;
}

static enum kt_op op_of(const struct node *node)
{
	const struct operation *operation = node->operation;
	bool wants_unsigned =
		is_unsigned(node->operands[0]) ||
		(operation->kind != OPERATION_SHIFT && is_unsigned(node->operands[1]));

	return wants_unsigned && operation->unsigned_op ? operation->unsigned_op : operation->op;
}

static const struct expr *truth_of(const struct lowering *lowering, const struct node *node,
				   const struct expr *value)
{
	if (node->kind == NODE_BINARY && node->operation->kind >= OPERATION_COMPARISON)
		return value;
	return fold_truth(lowering->query, value);
}

static const struct expr *lower_binary(const struct lowering *lowering, const struct node *node)
{
	struct node *const *operands = node->operands;
	const struct expr *a = lower_integer(lowering, operands[0]);
	const struct expr *b = lower_integer(lowering, operands[1]);
	struct query *query = lowering->query;

	switch (node->operation->kind) {
	case OPERATION_AND:
		return fold_choice(query, a, truth_of(lowering, operands[1], b),
				   fold_number(query, 0));
	case OPERATION_OR:
		return fold_choice(query, a, fold_number(query, 1),
				   truth_of(lowering, operands[1], b));
	case OPERATION_XOR:
		return fold_binary(query, KT_OP_XOR, fold_not(query, a), fold_not(query, b));
	case OPERATION_COMPARISON:
		return fold_comparison(query, node->operation, op_of(node), a, b);
	default:
		return fold_binary(query, op_of(node), a, b);
	}
}

static const struct expr *lower_store(const struct lowering *lowering, const struct node *node)
{
	const struct expr *value = lower_integer(lowering, node->operands[1]);
	const struct variable *variable = node->operands[0]->variable;
	struct query *query = lowering->query;
	enum kt_op op;

	if (!node->operation)
		return variable_store(query, variable, 0, value);
	op = op_of(node);
	if (variable->scope != SCOPE_GLOBAL || (op != KT_OP_ADD && op != KT_OP_SUBTRACT))
		return variable_store(
			query, variable, 0,
			fold_binary(query, op, lower_integer(lowering, node->operands[0]), value));
	if (op == KT_OP_SUBTRACT)
		value = fold_binary(query, op, fold_number(query, 0), value);
	return expr_unary(query, KT_OP_ADD_TO_GLOBAL, variable->slot, value);
}

static const struct expr *lower_assignment(const struct lowering *lowering, const struct node *node)
{
	const struct expr *value = lower_store(lowering, node);

	if (node->yields_old_value)
		value = fold_with(lowering->query, KT_OP_ADD, value,
				  node->operation->op == KT_OP_ADD ? -1 : 1);
	return narrow(lowering->query, value, node->type);
}

static const struct expr *lower_unary(const struct lowering *lowering, const struct node *node)
{
	const struct expr *operand = lower_integer(lowering, node->operands[0]);
	struct query *query = lowering->query;

	switch (node->kind) {
	case NODE_CAST:
		return narrow(query, operand, node->type);
	case NODE_NEGATE:
		return fold_with(query, KT_OP_MULTIPLY, operand, -1);
	case NODE_COMPLEMENT:
		return fold_with(query, KT_OP_XOR, operand, -1);
	case NODE_NOT:
		return fold_not(query, operand);
	default: /* the one function that gives an integer */
		return expr_unary(query, KT_OP_PROGENY_OF, 0, operand);
	}
}

const struct expr *lower_integer(const struct lowering *lowering, const struct node *node)
{
	struct query *query = lowering->query;

	switch (node->kind) {
	case NODE_NUMBER:
		return fold_number(query, node->number);
	case NODE_BUILTIN:
		return lower_builtin(lowering, node->builtin);
	case NODE_VARIABLE:
		return narrow(query, variable_load(query, node->variable, 0), node->type);
	case NODE_BINARY:
		return node->operands[0]->type.kind == TYPE_STRING ?
			       lower_string_comparison(lowering, node) :
			       lower_binary(lowering, node);
	case NODE_CHOICE:
		return fold_choice(query, lower_integer(lowering, node->operands[0]),
				   lower_integer(lowering, node->operands[1]),
				   lower_integer(lowering, node->operands[2]));
	case NODE_ASSIGN:
		return lower_assignment(lowering, node);
	default:
		return lower_unary(lowering, node);
	}
}

const struct expr *lower_effects(const struct lowering *lowering, const struct node *node)
{
	if (node->kind == NODE_ASSIGN)
		return node->type.kind ? lower_store(lowering, node) :
					 lower_string_assignment(lowering, node);
	if (node->type.kind == TYPE_STRING)
		return lower_string(lowering, node, node->type.is_task_name).first;
	return lower_integer(lowering, node);
}
