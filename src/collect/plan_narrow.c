// SPDX-License-Identifier: MIT
/*
 * The plan as one probe's program needs it, so that BEGIN's is not loaded with the code for counting,
 * nor a profile's with that for printing. What is cleared here only ever lets code be left out.
 */
#include "internal.h"

#include <string.h>

void plan_note_action(struct kt_plan *wire, const struct kt_action *action)
{
	for (size_t i = action->first_insn; i < action->end_insn; i++)
		wire->used_ops[wire->insns[i].op] = true;
	wire->longest_action =
		MAX(wire->longest_action, (__u32)action->end_insn - action->first_insn);
	wire->has_long_actions = wire->longest_action > KT_STRIDE;
	wire->has_counts |= action->kind == KT_ACTION_COUNT;
	wire->has_records |= action->kind >= KT_ACTION_RECORD;
	wire->has_exit |= action->kind == KT_ACTION_STOP;
	wire->has_strings |= action->strings != 0;
	/* Any count may be of the idle task, which takes a stack to tell from an interrupt. */
	wire->has_kernel_stacks |= action->kernel_depth || action->kind == KT_ACTION_COUNT;
	wire->can_fault = plan_uses_any(wire, KT_OP_DIVIDE, KT_OP_REMAINDER_UNSIGNED) ||
			  plan_uses_any(wire, KT_OP_LOAD, KT_OP_CHANGE_CASE) ||
			  wire->used_ops[KT_OP_FAIL] || wire->used_ops[KT_OP_PROGENY_OF];
}

void plan_narrow(const struct plan *plan, size_t probe, struct kt_plan *wire)
{
	const struct kt_probe *own = &wire->probes[probe % KT_MAX_PROBES];
	bool follows_descent = wire->used_ops[KT_OP_PROGENY_OF];

	/* The programs that time things run the actions of several probes. */
	if (probe >= KT_MAX_PROBES || plan_has_span(wire) || plan_has_absences(wire))
		return;
	memset(wire->used_ops + KT_FACTS, 0, KT_OPS - KT_FACTS);
	wire->longest_action = wire->has_counts = wire->has_records = wire->has_exit = 0;
	wire->has_strings = wire->has_kernel_stacks = wire->can_fault = 0;
	for (size_t i = 0; i < own->action_count; i++)
		plan_note_action(wire, &wire->actions[own->first_action + i]);
	for (size_t i = wire->error_action; wire->can_fault && i < plan->action_count; i++)
		plan_note_action(wire, &wire->actions[i]);
	wire->used_ops[KT_OP_PROGENY_OF] = follows_descent;
}
