// SPDX-License-Identifier: MIT
/*
 * Compiles expressions to instructions. The registers serve as a stack: an expression leaves its
 * value in the register that it is given, and may overwrite any above that.
 */
#include "internal.h"

struct error *code_emit(struct plan *plan, enum kt_op op, unsigned int to, int64_t value)
{
	if (plan->insn_count == KT_MAX_INSNS)
		return error_remedy(
			error_new("the query needs more than %d instructions", KT_MAX_INSNS),
			"Simplify its expressions, or split it into two runs.");
	if (to >= KT_REGISTERS)
		return error_remedy(error_new("an expression is nested too deeply"),
				    "Work out a part of it first, in a variable.");
	plan->wire.insns[plan->insn_count++] =
		(struct kt_insn){ .value = value, .op = op, .to = to };
	plan->wire.used_ops[op] = true;
	return NULL;
}

static struct error *emit_choice(struct plan *plan, const struct expr *expr, unsigned int to)
{
	size_t test, skip;

	TRY(code_emit_expr(plan, expr->operands[0], to));
	test = plan->insn_count;
	TRY(code_emit(plan, KT_OP_JUMP_IF_ZERO, to, 0));
	TRY(code_emit_expr(plan, expr->operands[1], to));
	skip = plan->insn_count;
	TRY(code_emit(plan, KT_OP_JUMP, to, 0));
	plan->wire.insns[test].value = (int64_t)plan->insn_count;
	TRY(code_emit_expr(plan, expr->operands[2], to));
	plan->wire.insns[skip].value = (int64_t)plan->insn_count;
	return NULL;
}

/* That saves a step of the machine for most arithmetic. */
static struct error *emit_with_constant(struct plan *plan, const struct expr *expr, unsigned int to)
{
	TRY(code_emit_expr(plan, expr->operands[0], to));
	TRY(code_emit(plan, expr->op, to, expr->operands[1]->value));
	plan->wire.insns[plan->insn_count - 1].has_constant = true;
	return NULL;
}

struct error *code_emit_expr(struct plan *plan, const struct expr *expr, unsigned int to)
{
	if (expr->op == KT_OP_CHOOSE)
		return emit_choice(plan, expr, to);
	if (expr->op == KT_OP_SEQUENCE)
		return code_emit_expr(plan, expr->operands[0], to) ?:
			       code_emit_expr(plan, expr->operands[1], to);
	if (expr_has_constant(expr))
		return emit_with_constant(plan, expr, to);
	for (unsigned int i = 0; i < ARRAY_SIZE(expr->operands) && expr->operands[i]; i++)
		TRY(code_emit_expr(plan, expr->operands[i], to + i));
	return code_emit(plan, expr->op, to, expr->value);
}

struct error *code_place(struct plan *plan, const struct expr *expr, unsigned int to, __u8 *cell)
{
	plan->wire.used_ops[expr->op] = true;
	*cell = expr->op < KT_FACTS ? expr->op : KT_FACTS + to;
	return expr->op < KT_FACTS ? NULL : code_emit_expr(plan, expr, to);
}
