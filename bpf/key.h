/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Builds an action's key in the per-CPU state: its words from the cells, then its strings and stacks. */
#ifndef KTALLY_BPF_KEY_H
#define KTALLY_BPF_KEY_H

#include "machine.h"
#include "user_stack.h"

static __always_inline __s64 amount_of(const struct kt_percpu *percpu,
				       const volatile struct kt_action *action, int which)
{
	return (__s64)percpu->cells[action->amount_cells[which] % KT_CELLS];
}

static __always_inline void begin_key(struct kt_percpu *percpu, __u32 number)
{
	const volatile struct kt_action *action = action_at(number);

	percpu->amounts.sum = amount_of(percpu, action, 0);
	if (plan.has_extras) {
		percpu->amounts.second_sum = amount_of(percpu, action, 1);
		percpu->amounts.extreme = amount_of(percpu, action, 2);
		percpu->amounts.third_sum = amount_of(percpu, action, 3);
		percpu->amounts.fourth_sum = amount_of(percpu, action, 4);
	}
	for (__u64 i = 0; i < plan.geometry.most_key_words; i++)
		percpu->record.key[i] = percpu->cells[action->key_cells[i] % KT_CELLS];
	percpu->record.label = (struct kt_label){
		.action = number,
		.flags = percpu->flags,
		.key_words = action->key_words,
		.length = action->key_words,
		.code_epoch = plan.follows_modules ? shared.code_epoch : 0,
	};
}

/* If that word of the key is a string. It gives way to a hash, which tells rows apart. */
GLOBAL_FUNCTION int add_string(__u32 index, __u64 word, __u64 strings)
{
	struct kt_percpu *percpu = strings >> word & 1 ? percpu_at(index) : NULL;
	struct kt_stack *stack = percpu ? next_stack(percpu) : NULL;
	__u64 *string, *place;

	if (!stack)
		return 0;
	place = &percpu->record.key[word % KT_MAX_KEY_WORDS];
	string = words_at(*place);
	*place = hash_string(0, *place);
	*stack = (struct kt_stack){};
	finish_stack(percpu, stack, KT_STACK_STRING,
		     string ? copy_string(stack->words, string, plan.geometry.string_words) : 0);
	return 0;
}

GLOBAL_FUNCTION int add_strings(__u32 index, __u64 strings)
{
#pragma nounroll
	for (__u64 i = 0; i < plan.geometry.most_key_words; i++)
		add_string(index, i, strings);
	return 0;
}

/*
 * The verifier spends time even on code that the plan leaves dead. So the commonest query, one
 * action that needs neither the machine nor user stacks, gets a program compiled without them.
 */
enum variant {
	PLAIN,
	GENERAL,
};

/* Returns the per-CPU state, or NULL if the action has no key to count. */
static __always_inline struct kt_percpu *build_key(void *ctx, __u32 index, __u32 number,
						   enum variant variant)
{
	const volatile struct kt_action *action = action_at(number);
	struct kt_percpu *percpu = percpu_at(index);
	bool needs_context, has_stacks;
	__u8 depth;

	if (!percpu || (variant == GENERAL && plan.longest_action && !machine_run(index, number)) ||
	    action->kind == KT_ACTION_EVALUATE)
		return NULL;
	begin_key(percpu, number);
	if (variant == GENERAL && plan.has_strings && action->strings)
		add_strings(index, action->strings);
	/* Only its whole stack tells the idle loop from an interrupt that landed on it. */
	needs_context = percpu->flags & KT_ROW_IDLE_TASK && action->kind == KT_ACTION_COUNT;
	depth = needs_context ? plan.geometry.full_depth : action->kernel_depth;
	has_stacks = variant == PLAIN || !plan.absence.stack_pause_ns ||
		     !(percpu->flags & KT_ROW_STACKLESS);
	if (variant == GENERAL && !PROBE_MAY(has_stacks)) /* for ERROR, after BEGIN or END */
		has_stacks = false;
	if (plan.has_kernel_stacks && has_stacks && depth && !(percpu->flags & KT_ROW_USER_MODE))
		add_kernel_stack(ctx, percpu, depth);
	if (variant == GENERAL && plan.needs_process && PROBE_MAY(names_user_code) &&
	    action->names_user_code)
		add_user_stack(ctx, percpu, index, has_stacks ? action->user_depth : 0);
	return percpu;
}

#endif
