// SPDX-License-Identifier: MIT
/* Binary operators, on integers, pointers and strings. */
#include "internal.h"

/* Of the types that C would convert to, only this one changes a value: signed sums may not overflow. */
static bool wraps_at_32_bits(struct type type)
{
	return type.kind == TYPE_INTEGER && type.is_unsigned && type.size == sizeof(uint32_t);
}

const struct expr *lower_conversion(struct query *query, const struct expr *value, struct type to)
{
	return wraps_at_32_bits(to) ? fold_narrow(query, value, to) : value;
}

static bool is_unchanging(const struct node *node)
{
	return node->type.is_constant || node_is_null(node);
}

/* A literal that is too long for execname was meant to match what the kernel keeps of it. */
static const struct expr *fit_to_name(struct lowering *lowering, const struct node *node,
				      const struct node *other, const struct expr *value)
{
	struct script *script = lowering->script;
	const char *text = node_literal(node) ? node_literal(node)->text : NULL;

	if (node->type.kind != TYPE_STRING || !text || node->type.is_short ||
	    !other->type.is_task_name || !other->type.is_short)
		return value;
	text = script_text(script, "%.*s", KT_COMM_SIZE - 1, text);
	log_say(script->request.log, LOG_WARNING,
		"the kernel keeps %d characters of execname: using '%s'", KT_COMM_SIZE - 1, text);
	return fold_number(lowering->query, layout_constant(script, text));
}

static const struct expr *compare_strings(struct lowering *lowering, const struct node *node,
					  const struct expr *a, const struct expr *b)
{
	const struct node *left = node->operands[0], *right = node->operands[1];
	struct query *query = lowering->query;

	if (is_unchanging(left) && is_unchanging(right) && node->operation->op == KT_OP_EQUAL)
		return fold_comparison(query, node->operation, KT_OP_LESS, a, b);
	a = fit_to_name(lowering, left, right, a);
	b = fit_to_name(lowering, right, left, b);
	return fold_comparison(query, node->operation, KT_OP_LESS,
			       expr_binary(query, KT_OP_COMPARE, a, b), fold_number(query, 0));
}

const struct expr *lower_scaled(struct query *query, const struct expr *count, struct type pointer)
{
	if (!pointer.target || pointer.target->size == 1)
		return count;
	return fold_with(query, KT_OP_MULTIPLY, count, pointer.target->size);
}

static const struct expr *sum_of_pointer(struct query *query, const struct node *node,
					 const struct expr *a, const struct expr *b)
{
	struct type left = node->operands[0]->type, right = node->operands[1]->type;
	enum kt_op op = node->operation->op;

	if (left.target && right.target)
		return fold_with(query, KT_OP_DIVIDE, fold_binary(query, op, a, b),
				 left.target->size);
	return fold_binary(query, op, lower_scaled(query, a, right), lower_scaled(query, b, left));
}

static void check_divisor(struct lowering *lowering, const struct node *node, const struct expr *b)
{
	enum kt_op op = node->operation->op;

	if ((op == KT_OP_DIVIDE || op == KT_OP_REMAINDER) && node_is_constant(node) &&
	    b->op == KT_OP_CONSTANT && !b->value && !lowering->is_guarded)
		refuse(lowering->script, node->at, "Change the divisor, or test it first with ?:.",
		       "this divides by zero");
}

const struct expr *lower_operator(struct lowering *lowering, const struct node *node,
				  const struct expr *a, const struct expr *b)
{
	struct type left = node->operands[0]->type, right = node->operands[1]->type;
	const struct operation *operation = node->operation;
	bool is_shift = operation->kind == OPERATION_SHIFT;
	struct type type = common_type(left, is_shift ? left : right);
	enum kt_op op =
		type.is_unsigned && operation->unsigned_op ? operation->unsigned_op : operation->op;
	struct query *query = lowering->query;

	if (left.kind == TYPE_STRING || right.kind == TYPE_STRING)
		return compare_strings(lowering, node, a, b);
	if (operation->kind == OPERATION_ARITHMETIC && (left.target || right.target))
		return sum_of_pointer(query, node, a, b);
	check_divisor(lowering, node, b);
	a = left.is_unsigned ? a : lower_conversion(query, a, type);
	b = right.is_unsigned || is_shift ? b : lower_conversion(query, b, type);
	if (operation->kind == OPERATION_COMPARISON)
		return fold_comparison(query, operation, op, a, b);
	if (op >= KT_OP_DIVIDE && op != KT_OP_SHIFT_LEFT) /* those never grow */
		return fold_binary(query, op, a, b);
	return lower_conversion(query, fold_binary(query, op, a, b), type);
}
