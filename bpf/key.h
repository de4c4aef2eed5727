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
GLOBAL_FUNCTION int evaluate(__u32 lane_index, __u32 number)
{
	struct kt_lane *lane = lane_at(lane_index);

	if (!lane || number < lane->next_action)
		return false;
	if (machine_run(lane_index, number))
		return true;
	lane->next_action = action_at(number)->next_clause;
	return false;
}

static __always_inline void begin_key(struct kt_lane *lane, __u32 number)
{
	const volatile struct kt_action *action = action_at(number);

	lane->amounts.sum = (__s64)lane->cells[action->amount_cells[0] % KT_CELLS];
	if (plan.has_extras) {
		lane->amounts.second_sum = (__s64)lane->cells[action->amount_cells[1] % KT_CELLS];
		lane->amounts.extreme = (__s64)lane->cells[action->amount_cells[2] % KT_CELLS];
	}
	for (__u64 i = 0; i < plan.geometry.most_key_words; i++)
		lane->record.key[i] = lane->cells[action->key_cells[i] % KT_CELLS];
	lane->record.label = (struct kt_label){
		.action = number,
		.flags = lane->flags,
		.key_words = action->key_words,
		.code_epoch = plan.follows_modules ? shared.code_epoch : 0,
	};
}

/* Where the key ends so far, with room after it for a whole stack. */
static __always_inline __u64 *key_end(struct kt_lane *lane)
{
	__u64 length = kt_key_length(&lane->record.label);

	keep_in_register(length);
	if (length > KT_MAX_KEY_WORDS + KT_MAX_FRAMES)
		return NULL;
	/* Or clang would compute the address ahead of the test, where the verifier has no bound. */
	keep_in_register(length);
	return &lane->record.key[length];
}

static __always_inline void add_kernel_stack(void *ctx, struct kt_lane *lane, __u8 depth)
{
	struct kt_label *label = &lane->record.label;
	__u64 *frames = key_end(lane);
	long size = 0;

	if (!frames || !depth || lane->flags & KT_ROW_USER_MODE)
		return;
	if (depth > 1)
		size = bpf_get_stack(ctx, frames, depth * sizeof(*frames), 0);
	if (size > 0) {
		label->kernel_frames = (__u64)size / sizeof(*frames);
		/* A precise event's chain starts with a marker, then where the interrupt landed. */
		if (frames[0] >= CONTEXT_MARKERS)
			frames[1] = lane->kernel_pc;
		if (lane->flags & KT_ROW_PAST_BREAKPOINT)
			frames[0]--;
		return;
	}
	label->flags |= depth > 1 ? KT_ROW_NO_STACK : 0;
	label->kernel_frames = lane->kernel_pc != 0;
	frames[0] = lane->kernel_pc;
}

GLOBAL_FUNCTION int note_process(__u32 lane_index)
{
	struct kt_lane *lane = lane_at(lane_index);
	struct task_struct *task;

	if (!lane || !plan.needs_process)
		return 0;
	task = current_task();
	lane->record.label.pid = current_pid();
	lane->record.label.exec_id = BPF_CORE_READ(task, self_exec_id);
	return 0;
}

GLOBAL_FUNCTION long find_likely_return_address(void)
{
	return plan.needs_registers ? (long)likely_return_address() : 0;
}

static __always_inline void add_user_stack(void *ctx, struct kt_lane *lane, __u8 depth)
{
	__u64 *words = key_end(lane);
	long size;

	if (!words || !depth)
		return;
	if (lane->flags & KT_ROW_ENTERING) {
		words[0] = 0;
		words[1] = lane->entry_pc;
		lane->record.label.user_words = 2;
		return;
	}
	size = bpf_get_stack(ctx, words + 1, depth * sizeof(*words), BPF_F_USER_STACK);
	if (size <= 0)
		return;
	if (words[1] >= CONTEXT_MARKERS && lane->flags & KT_ROW_USER_MODE) /* as in the kernel's */
		words[2] = lane->user_pc;
	words[0] = find_likely_return_address();
	lane->record.label.user_words = 1 + (__u64)size / sizeof(*words);
}

/*
 * The verifier spends time even on code that the plan leaves dead. So the commonest query, one
 * action that needs neither the machine nor user stacks, gets a program compiled without them.
 */
enum reach {
	PLAIN,
	GENERAL,
};

/* Returns the lane, or NULL if the action has no key to count. */
static __always_inline struct kt_lane *build_key(void *ctx, __u32 lane_index, __u32 number,
						 enum reach reach)
{
	const volatile struct kt_action *action = action_at(number);
	struct kt_lane *lane = lane_at(lane_index);
	bool needs_context;

	if (!lane || (reach == GENERAL && plan.longest_action && !evaluate(lane_index, number)) ||
	    action->kind == KT_ACTION_EVALUATE)
		return NULL;
	begin_key(lane, number);
	/* Only its whole stack tells the idle loop from an interrupt that landed on it. */
	needs_context = lane->flags & KT_ROW_IDLE_TASK && action->kind == KT_ACTION_COUNT;
	add_kernel_stack(ctx, lane,
			 needs_context ? plan.geometry.full_depth : action->kernel_depth);
	if (reach == GENERAL && plan.needs_process && action->names_user_code) {
		note_process(lane_index);
		add_user_stack(ctx, lane, action->user_depth);
	}
	return lane;
}

#endif
