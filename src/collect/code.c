// SPDX-License-Identifier: MIT
/*
 * Compiles expressions to instructions. The registers serve as a stack: an expression leaves its
 * value in the register that it is given, and may overwrite any above that.
 */
#include "internal.h"

static struct error *code_emit_expr(struct plan *plan, const struct expr *expr, unsigned int to);

static struct error *code_emit(struct plan *plan, enum kt_op op, unsigned int to, int64_t value)
{
	if (plan->insn_count == KT_MAX_INSNS)
		return error_remedy(
			error_new("the query needs more than %d instructions", KT_MAX_INSNS),
			"Simplify its expressions, or split it into two runs.");
	if (to >= KT_REGISTERS)
		return error_remedy(error_new("an expression is nested too deeply"),
				    "Work out a part of it first, in a variable.");
	plan->wire.insns[plan->insn_count++] = (struct kt_insn){
		.value = value, .op = op, .to = to, .from = KT_FACTS + to, .kept = KT_FACTS + to
	};
	return NULL;
}

static struct error *emit_choice(struct plan *plan, const struct expr *expr, unsigned int to)
{
	bool was_certain = plan->reuse.is_certain;
	size_t test, skip;

	TRY(code_emit_expr(plan, expr->operands[0], to));
	plan->reuse.is_certain = false;
	test = plan->insn_count;
	TRY(code_emit(plan, KT_OP_JUMP_IF_ZERO, to, 0));
	TRY(code_emit_expr(plan, expr->operands[1], to));
	skip = plan->insn_count;
	TRY(code_emit(plan, KT_OP_JUMP, to, 0));
	plan->wire.insns[test].value = (int64_t)plan->insn_count;
	TRY(code_emit_expr(plan, expr->operands[2], to));
	plan->wire.insns[skip].value = (int64_t)plan->insn_count;
	plan->reuse.is_certain = was_certain;
	return NULL;
}

static struct kt_insn *last_insn(struct plan *plan)
{
	return &plan->wire.insns[plan->insn_count - 1];
}

static bool is_number(const struct expr *expr, int64_t number)
{
	return expr->op == KT_OP_CONSTANT && expr->value == number;
}

struct error *code_place(struct plan *plan, const struct expr *expr, unsigned int to, __u8 *cell)
{
	unsigned int op = is_number(expr, 0) ? KT_OP_ZERO :
			  is_number(expr, 1) ? KT_OP_ONE :
					       expr->op;

	plan->wire.used_ops[op] = true;
	if (reuse_find(plan, expr, cell))
		return NULL;
	*cell = op < KT_FACTS ? op : KT_FACTS + to;
	return op < KT_FACTS ? NULL : code_emit_expr(plan, expr, to);
}

static struct error *emit_copy(struct plan *plan, __u8 cell, unsigned int to)
{
	TRY(code_emit(plan, KT_OP_ADD, to, 0));
	last_insn(plan)->from = cell;
	last_insn(plan)->has_constant = true;
	return NULL;
}

/* A fact as the first operand, or a constant as the second, takes no step of the machine. */
static struct error *emit_operation(struct plan *plan, const struct expr *expr, unsigned int to)
{
	bool has_constant = expr_has_constant(expr);
	__u8 from = KT_FACTS + to;

	if (expr->operands[0])
		TRY(code_place(plan, expr->operands[0], to, &from));
	for (unsigned int i = 1;
	     !has_constant && i < ARRAY_SIZE(expr->operands) && expr->operands[i]; i++)
		TRY(code_emit_expr(plan, expr->operands[i], to + i));
	TRY(code_emit(plan, expr->op, to, has_constant ? expr->operands[1]->value : expr->value));
	last_insn(plan)->from = from;
	last_insn(plan)->has_constant = has_constant;
	reuse_offer(plan, expr);
	return NULL;
}

static struct error *code_emit_expr(struct plan *plan, const struct expr *expr, unsigned int to)
{
	__u8 cell;

	if (reuse_find(plan, expr, &cell))
		return emit_copy(plan, cell, to);
	if (expr->op == KT_OP_CHOOSE)
		return emit_choice(plan, expr, to);
	if (expr->op == KT_OP_SEQUENCE)
		return code_emit_expr(plan, expr->operands[0], to) ?:
			       code_emit_expr(plan, expr->operands[1], to);
	return emit_operation(plan, expr, to);
}

struct error *code_require(struct plan *plan, const struct expr *expr, bool is_true, __u8 otherwise)
{
	const struct expr *const *operands = expr->operands;

	if (expr->op == KT_OP_EQUAL && is_number(operands[1], 0))
		return code_require(plan, operands[0], !is_true, otherwise);
	if (expr->op == KT_OP_LESS_UNSIGNED && is_number(operands[0], 0))
		return code_require(plan, operands[1], is_true, otherwise);
	if (expr->op == KT_OP_CHOOSE && is_true && is_number(operands[2], 0))
		return code_require(plan, operands[0], true, otherwise) ?:
			       code_require(plan, operands[1], true, otherwise);
	TRY(code_emit_expr(plan, expr, 0));
	/* A jump may pass over the last instruction. */
	if (expr->op == KT_OP_CHOOSE || expr->op == KT_OP_SEQUENCE)
		TRY(emit_copy(plan, KT_FACTS, 0));
	last_insn(plan)->test = is_true ? KT_MUST_NOT_BE_ZERO : KT_MUST_BE_ZERO;
	last_insn(plan)->otherwise = otherwise;
	return NULL;
}
