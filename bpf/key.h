/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Builds an action's key in the lane: its words from the registers, then its stacks. */
#ifndef KTALLY_BPF_KEY_H
#define KTALLY_BPF_KEY_H

#include "machine.h"

#define CONTEXT_MARKERS ((__u64)-4095) /* PERF_CONTEXT_MAX */

static __always_inline const volatile struct kt_action *action_at(__u32 number)
{
	return &plan.actions[number % KT_MAX_ACTIONS];
}

/* Returns whether the clause goes on. */
GLOBAL_FUNCTION int evaluate(__u32 index, __u32 number)
{
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu || number < percpu->next_action)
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
		.code_epoch = plan.follows_modules ? shared.code_epoch : 0,
	};
}

/* Where the key ends so far, with room after it for a whole stack. */
static __always_inline __u64 *key_end(struct kt_percpu *percpu)
{
	__u64 length = kt_key_length(&percpu->record.label);

	keep_in_register(length);
	if (length > KT_MAX_KEY_WORDS + KT_MAX_FRAMES)
		return NULL;
	/* Or clang would compute the address ahead of the test, where the verifier has no bound. */
	keep_in_register(length);
	return &percpu->record.key[length];
}

static __always_inline void add_kernel_stack(void *ctx, struct kt_percpu *percpu, __u8 depth)
{
	struct kt_label *label = &percpu->record.label;
	__u64 *frames = key_end(percpu);
	long size = 0;

	if (!frames || !depth || percpu->flags & KT_ROW_USER_MODE)
		return;
	if (depth > 1)
		size = bpf_get_stack(ctx, frames, depth * sizeof(*frames), 0);
	if (size > 0) {
		label->kernel_frames = (__u64)size / sizeof(*frames);
		/* A precise event's chain starts with a marker, then where the interrupt landed. */
		if (frames[0] >= CONTEXT_MARKERS)
			frames[1] = percpu->kernel_pc;
		if (percpu->flags & KT_ROW_PAST_BREAKPOINT)
			frames[0]--;
		return;
	}
	label->flags |= depth > 1 ? KT_ROW_NO_STACK : 0;
	label->kernel_frames = percpu->kernel_pc != 0;
	frames[0] = percpu->kernel_pc;
}

GLOBAL_FUNCTION int note_process(__u32 index)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct task_struct *task;

	if (!percpu || !plan.needs_process)
		return 0;
	task = current_task();
	percpu->record.label.pid = current_pid();
	percpu->record.label.exec_id = BPF_CORE_READ(task, self_exec_id);
	return 0;
}

GLOBAL_FUNCTION long find_likely_return_address(void)
{
	return plan.needs_registers ? (long)likely_return_address() : 0;
}

static __always_inline void add_user_stack(void *ctx, struct kt_percpu *percpu, __u8 depth)
{
	__u64 *words = key_end(percpu);
	long size;

	if (!words || !depth)
		return;
	if (percpu->flags & KT_ROW_ENTERING) {
		words[0] = 0;
		words[1] = percpu->entry_pc;
		percpu->record.label.user_words = 2;
		return;
	}
	size = bpf_get_stack(ctx, words + 1, depth * sizeof(*words), BPF_F_USER_STACK);
	if (size <= 0)
		return;
	if (words[1] >= CONTEXT_MARKERS &&
	    percpu->flags & KT_ROW_USER_MODE) /* as in the kernel's */
		words[2] = percpu->user_pc;
	words[0] = find_likely_return_address();
	percpu->record.label.user_words = 1 + (__u64)size / sizeof(*words);
}

/*
 * The verifier spends time even on code that the plan leaves dead. So the commonest query, one
 * action that needs neither the machine nor user stacks, gets a program compiled without them.
 */
enum variant {
	PLAIN,
	GENERAL,
};

/* Returns the lane, or NULL if the action has no key to count. */
static __always_inline struct kt_percpu *build_key(void *ctx, __u32 index, __u32 number,
						   enum variant variant)
{
	const volatile struct kt_action *action = action_at(number);
	struct kt_percpu *percpu = percpu_at(index);
	bool needs_context;

	if (!percpu || (variant == GENERAL && plan.longest_action && !evaluate(index, number)) ||
	    action->kind == KT_ACTION_EVALUATE)
		return NULL;
	begin_key(percpu, number);
	/* Only its whole stack tells the idle loop from an interrupt that landed on it. */
	needs_context = percpu->flags & KT_ROW_IDLE_TASK && action->kind == KT_ACTION_COUNT;
	add_kernel_stack(ctx, percpu,
			 needs_context ? plan.geometry.full_depth : action->kernel_depth);
	if (variant == GENERAL && plan.needs_process && action->names_user_code) {
		note_process(index);
		add_user_stack(ctx, percpu, action->user_depth);
	}
	return percpu;
}

#endif
