/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The stacks at the end of the key that is being built, and the kernel's own. */
#ifndef KTALLY_BPF_STACK_H
#define KTALLY_BPF_STACK_H

#include "task.h"

#define CONTEXT_MARKERS ((__u64)-4095) /* PERF_CONTEXT_MAX */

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

#endif
