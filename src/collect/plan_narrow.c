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
	wire->geometry.most_key_words = MAX(wire->geometry.most_key_words, action->key_words);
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

struct narrowing {
	struct kt_plan *wire;
	size_t actions, last_action;
};

static void note_actions(struct narrowing *narrowing, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++) {
		plan_note_action(narrowing->wire, &narrowing->wire->actions[i]);
		narrowing->last_action = i;
		narrowing->actions++;
	}
}

static void note_probe(struct narrowing *narrowing, size_t number)
{
	const struct kt_probe *probe = &narrowing->wire->probes[number % KT_MAX_PROBES];

	if (number < KT_MAX_PROBES)
		note_actions(narrowing, probe->first_action,
			     probe->first_action + probe->action_count);
}

void plan_narrow(const struct plan *plan, size_t probe, struct kt_plan *wire)
{
	bool follows_descent = wire->used_ops[KT_OP_PROGENY_OF];
	struct narrowing narrowing = { .wire = wire };

	memset(wire->used_ops + KT_FACTS, 0, KT_OPS - KT_FACTS);
	wire->longest_action = wire->has_counts = wire->has_records = wire->has_exit = 0;
	wire->has_strings = wire->has_kernel_stacks = wire->can_fault = 0;
	wire->geometry.most_key_words = 0;
	note_probe(&narrowing, probe);
	if (probe >= KT_MAX_PROBES) { /* the scheduler's program parks the keys of these */
		note_probe(&narrowing, wire->span.probe);
		note_probe(&narrowing, wire->absence.probe);
	}
	if (wire->can_fault)
		note_actions(&narrowing, wire->error_action, plan->action_count);
	wire->used_ops[KT_OP_PROGENY_OF] = follows_descent;
	if (narrowing.actions == 1)
		wire->only_action = narrowing.last_action;
}
