// SPDX-License-Identifier: MIT
/* Builds the query's expressions, and works out here what the kernel need not. */
#include "internal.h"

static bool is_constant(const struct expr *expr)
{
	return expr->op == KT_OP_CONSTANT;
}

const struct expr *fold_number(struct query *query, int64_t number)
{
	return expr_leaf(query, KT_OP_CONSTANT, number);
}

/* `b` is not 0. In C, INT64_MIN / -1 would trap; in the kernel it wraps. */
static uint64_t divide(enum kt_op op, uint64_t a, uint64_t b)
{
	if (op == KT_OP_DIVIDE)
		return (int64_t)b == -1 ? -a : (uint64_t)((int64_t)a / (int64_t)b);
	if (op == KT_OP_REMAINDER)
		return (int64_t)b == -1 ? 0 : (uint64_t)((int64_t)a % (int64_t)b);
	return op == KT_OP_DIVIDE_UNSIGNED ? a / b : a % b;
}

static uint64_t calculate(enum kt_op op, uint64_t a, uint64_t b)
{
	/* clang-format off */
	switch (op) {
	case KT_OP_ADD:			return a + b;
	case KT_OP_SUBTRACT:		return a - b;
	case KT_OP_MULTIPLY:		return a * b;
	case KT_OP_AND:			return a & b;
	case KT_OP_OR:			return a | b;
	case KT_OP_XOR:			return a ^ b;
	case KT_OP_SHIFT_LEFT:		return a << b % 64;
	case KT_OP_SHIFT_RIGHT:		return (int64_t)a >> b % 64;
	case KT_OP_SHIFT_RIGHT_UNSIGNED: return a >> b % 64;
	case KT_OP_EQUAL:		return a == b;
	case KT_OP_LESS:		return (int64_t)a < (int64_t)b;
	case KT_OP_LESS_UNSIGNED:	return a < b;
	case KT_OP_SIGN_EXTEND:		return (int64_t)(a << b % 64) >> b % 64;
	case KT_OP_HASH:		return kt_hash_text(a, b);
	default:			return b ? divide(op, a, b) : 0;
	}
	/* clang-format on */
}

const struct expr *fold_binary(struct query *query, enum kt_op op, const struct expr *a,
			       const struct expr *b)
{
	bool divides = op >= KT_OP_DIVIDE && op <= KT_OP_REMAINDER_UNSIGNED;

	/* A mask may leave out all the bits that its operand was extended over. */
	if (op == KT_OP_AND && a->op == KT_OP_SIGN_EXTEND && is_constant(b) &&
	    (uint64_t)b->value <= UINT64_MAX >> a->operands[1]->value)
		a = a->operands[0];
	/* Division by zero is a fault only if it is reached. */
	if (!is_constant(a) || !is_constant(b) || (divides && !b->value))
		return expr_binary(query, op, a, b);
	return fold_number(query, (int64_t)calculate(op, a->value, b->value));
}

const struct expr *fold_with(struct query *query, enum kt_op op, const struct expr *a, int64_t b)
{
	return fold_binary(query, op, a, fold_number(query, b));
}

const struct expr *fold_choice(struct query *query, const struct expr *condition,
			       const struct expr *then, const struct expr *otherwise)
{
	if (is_constant(condition))
		return condition->value ? then : otherwise;
	return expr_choose(query, condition, then, otherwise);
}

const struct expr *fold_not(struct query *query, const struct expr *a)
{
	return fold_with(query, KT_OP_EQUAL, a, 0);
}

const struct expr *fold_truth(struct query *query, const struct expr *a)
{
	if (a->op == KT_OP_EQUAL || a->op == KT_OP_LESS || a->op == KT_OP_LESS_UNSIGNED)
		return a;
	return fold_binary(query, KT_OP_LESS_UNSIGNED, fold_number(query, 0), a);
}

const struct expr *fold_sequence(struct query *query, const struct expr *a, const struct expr *b)
{
	return a && b ? expr_binary(query, KT_OP_SEQUENCE, a, b) : a ?: b;
}

const struct expr *fold_both(struct query *query, const struct expr *a, const struct expr *b)
{
	return a && b ? fold_choice(query, a, b, fold_number(query, 0)) : a ?: b;
}

const struct expr *fold_comparison(struct query *query, const struct operation *operation,
				   enum kt_op less, const struct expr *a, const struct expr *b)
{
	const struct expr *result =
		fold_binary(query, operation->op == KT_OP_EQUAL ? KT_OP_EQUAL : less,
			    operation->swaps ? b : a, operation->swaps ? a : b);

	return operation->negates ? fold_not(query, result) : result;
}

static bool fits(const struct expr *value, struct type type)
{
	return value->op == KT_OP_LOAD &&
	       (__u8)value->value == kt_load(0, type.size, !type.is_unsigned);
}

const struct expr *fold_narrow(struct query *query, const struct expr *value, struct type type)
{
	int spare = 64 - 8 * (int)type.size;

	if (type.kind != TYPE_INTEGER || !spare || type.is_loose || fits(value, type))
		return value;
	if (type.is_unsigned)
		return fold_with(query, KT_OP_AND, value, (int64_t)(UINT64_MAX >> spare));
	return fold_with(query, KT_OP_SIGN_EXTEND, value, spare);
}

static bool is_offset(const struct expr *address)
{
	return address->op == KT_OP_ADD && is_constant(address->operands[1]) &&
	       address->operands[1]->value == (int16_t)address->operands[1]->value;
}

/* It keeps a pointer apart from its offset, so that a fault can tell that it was NULL. */
const struct expr *fold_offset(struct query *query, const struct expr *address, int64_t offset)
{
	if (is_offset(address))
		return fold_offset(query, address->operands[0],
				   add_wrapping(offset, address->operands[1]->value));
	return offset ? expr_binary(query, KT_OP_ADD, address, fold_number(query, offset)) :
			address;
}

const struct expr *fold_load(struct query *query, const struct expr *address, struct type type)
{
	bool has_offset = is_offset(address);

	if (!type_is_scalar(type))
		return address;
	return expr_unary(query, KT_OP_LOAD,
			  kt_load(has_offset ? (int32_t)address->operands[1]->value : 0, type.size,
				  !type.is_unsigned),
			  has_offset ? address->operands[0] : address);
}
