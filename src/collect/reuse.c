// SPDX-License-Identifier: MIT
/*
 * Values that a clause has already worked out. Scripts test a member and then add it up, and name
 * an array's element three times, so the instruction that first had the value is told to keep it.
 */
#include "internal.h"

#define FIRST_KEPT_CELL (KT_FACTS + KT_REGISTERS + 2)

/* A table's strings never change, where any other may be a variable. */
static bool is_unchanging(const struct expr *expr)
{
	enum kt_op op = expr->op;

	if (op == KT_OP_HASH_STRING && expr->operands[1]->op != KT_OP_ENTRY)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(expr->operands) && expr->operands[i]; i++) {
		if (!is_unchanging(expr->operands[i]))
			return false;
	}
	return op <= KT_OP_CONSTANT || op == KT_OP_TASK || op == KT_OP_THREAD_HASH ||
	       (op >= KT_OP_ADD && op <= KT_OP_ENTRY) || op == KT_OP_HASH_STRING;
}

static bool are_same(const struct expr *a, const struct expr *b)
{
	if (!a || !b || a->op != b->op || a->value != b->value)
		return a == b;
	for (size_t i = 0; i < ARRAY_SIZE(a->operands); i++) {
		if (!are_same(a->operands[i], b->operands[i]))
			return false;
	}
	return true;
}

void reuse_offer(struct plan *plan, const struct expr *expr)
{
	struct reuse *reuse = &plan->reuse;

	if (reuse->is_certain && reuse->count < ARRAY_SIZE(reuse->values) && expr->operands[0] &&
	    is_unchanging(expr))
		reuse->values[reuse->count++] = (struct known){ expr, plan->insn_count - 1 };
}

bool reuse_find(struct plan *plan, const struct expr *expr, __u8 *cell)
{
	struct reuse *reuse = &plan->reuse;

	for (size_t i = 0; i < reuse->count; i++) {
		struct kt_insn *insn = &plan->wire.insns[reuse->values[i].insn];

		if (!are_same(reuse->values[i].expr, expr))
			continue;
		if (insn->kept < FIRST_KEPT_CELL && FIRST_KEPT_CELL + reuse->cells < KT_CELLS)
			insn->kept = FIRST_KEPT_CELL + reuse->cells++;
		*cell = insn->kept;
		return insn->kept >= FIRST_KEPT_CELL;
	}
	return false;
}
