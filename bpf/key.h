/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Builds an action's key in the per-CPU state: its words from the cells, then its stacks. */
#ifndef KTALLY_BPF_KEY_H
#define KTALLY_BPF_KEY_H

#include "machine.h"

#define CONTEXT_MARKERS ((__u64)-4095) /* PERF_CONTEXT_MAX */

static __always_inline const volatile struct kt_action *action_at(__u32 number)
{
	return &plan.actions[number % KT_MAX_ACTIONS];
}

/* Returns whether the clause goes on. */
static __always_inline bool evaluate(struct kt_percpu *percpu, __u32 index, __u32 number)
{
	if (number < percpu->next_action)
		return false;
	if (machine_run(index, number))
		return true;
	percpu->next_action = action_at(number)->next_clause;
	return false;
}

static __always_inline void begin_key(struct kt_percpu *percpu, __u32 number)
{
	const volatile struct kt_action *action = action_at(number);

	percpu->amounts.sum = (__s64)percpu->cells[action->amount_cells[0] % KT_CELLS];
	if (plan.has_extras) {
		percpu->amounts.second_sum =
			(__s64)percpu->cells[action->amount_cells[1] % KT_CELLS];
		percpu->amounts.extreme = (__s64)percpu->cells[action->amount_cells[2] % KT_CELLS];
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

/* Where the key ends so far, with room after it for a whole stack. */
static __always_inline struct kt_stack *next_stack(struct kt_percpu *percpu)
{
	__u64 length = percpu->record.label.length;

	keep_in_register(length);
	if (length > KT_LONGEST_KEY - KT_LONGEST_STACK)
		return NULL;
	/* Or clang would compute the address ahead of the test, where the verifier has no bound. */
	keep_in_register(length);
	return (struct kt_stack *)&percpu->record.key[length];
}

/* Adds the stack to the key, now that its words are written. */
static __always_inline void finish_stack(struct kt_percpu *percpu, struct kt_stack *stack,
					 __u8 flags, __u8 frames)
{
	stack->flags = flags;
	stack->frames = frames;
	percpu->record.label.length += kt_stack_length(flags, frames);
}

static __always_inline void add_kernel_stack(void *ctx, struct kt_percpu *percpu, __u8 depth)
{
	struct kt_stack *stack = next_stack(percpu);
	__u64 frames;
	long size = 0;

	if (!stack)
		return;
	*stack = (struct kt_stack){};
	if (subject_is_sleeper()) {
		stack->words[0] = shared.sleeper.stack_number;
		finish_stack(percpu, stack, KT_STACK_TEXT, 1);
		return;
	}
	if (depth > 1)
		size = bpf_get_stack(ctx, stack->words, depth * sizeof(__u64), 0);
	if (size <= 0) {
		stack->words[0] = percpu->kernel_pc;
		finish_stack(percpu, stack, KT_STACK_CUT, percpu->kernel_pc != 0);
		return;
	}
	/* A precise event's chain starts with a marker, then where the interrupt landed. */
	if (stack->words[0] >= CONTEXT_MARKERS)
		stack->words[1] = percpu->kernel_pc;
	if (percpu->flags & KT_ROW_PAST_BREAKPOINT)
		stack->words[0]--;
	frames = (__u64)size / sizeof(__u64);
	finish_stack(percpu, stack, frames == depth ? KT_STACK_CUT : 0, frames);
}

/* Returns the subject's exec id in the upper half, and its pid in the lower. */
GLOBAL_FUNCTION long find_stack_owner(void)
{
	struct task_struct *task;

	if (!plan.needs_process)
		return 0;
	task = subject();
	return (long)(BPF_CORE_READ(task, self_exec_id) << 32 | (__u32)subject_pid());
}

GLOBAL_FUNCTION long find_likely_return_address(void)
{
	return plan.needs_registers ? (long)likely_return_address() : 0;
}

/* With a depth of 0 it has no frames, and only says whose are the user addresses in the key. */
static __always_inline void add_user_stack(void *ctx, struct kt_percpu *percpu, __u8 depth)
{
	__u64 owner = find_stack_owner(), frames = 0;
	struct kt_stack *stack = next_stack(percpu);
	long size;

	if (!stack)
		return;
	stack->pid = (__s32)owner;
	stack->exec_id = owner >> 32;
	stack->words[0] = 0;
	if (depth && (subject_is_sleeper() || percpu->flags & KT_ROW_ENTERING)) {
		stack->words[1] = percpu->entry_pc;
		frames = depth = percpu->entry_pc != 0;
	} else if (depth) {
		size = bpf_get_stack(ctx, stack->words + 1, depth * sizeof(__u64),
				     BPF_F_USER_STACK);
		frames = size > 0 ? (__u64)size / sizeof(__u64) : 0;
		if (stack->words[1] >= CONTEXT_MARKERS && percpu->flags & KT_ROW_USER_MODE)
			stack->words[2] = percpu->user_pc; /* as in the kernel's */
		if (frames)
			stack->words[0] = find_likely_return_address();
	}
	finish_stack(percpu, stack, KT_STACK_USER | (frames && frames == depth ? KT_STACK_CUT : 0),
		     frames);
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
	bool needs_context;
	__u8 depth;

	if (!percpu ||
	    (variant == GENERAL && plan.longest_action && !evaluate(percpu, index, number)) ||
	    action->kind == KT_ACTION_EVALUATE)
		return NULL;
	begin_key(percpu, number);
	/* Only its whole stack tells the idle loop from an interrupt that landed on it. */
	needs_context = percpu->flags & KT_ROW_IDLE_TASK && action->kind == KT_ACTION_COUNT;
	depth = needs_context ? plan.geometry.full_depth : action->kernel_depth;
	if (depth && !(percpu->flags & KT_ROW_USER_MODE))
		add_kernel_stack(ctx, percpu, depth);
	if (variant == GENERAL && plan.needs_process && action->names_user_code)
		add_user_stack(ctx, percpu, action->user_depth);
	return percpu;
}

#endif
