/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Who ended a thread's absence: the task that woke it, or the one that had its CPU. */
#ifndef KTALLY_BPF_WAKER_H
#define KTALLY_BPF_WAKER_H

#include "park.h"

static __always_inline bool has_wakers(void)
{
	return plan.absence.waker_probe != KT_NO_PROBE;
}

static __always_inline void begin_waker(struct kt_percpu *percpu)
{
	struct kt_stack *stack = (struct kt_stack *)percpu->record.key;
	struct kt_waker *waker = (struct kt_waker *)stack->words;

	describe_firing(percpu);
	percpu->record.label = (struct kt_label){};
	*stack = (struct kt_stack){};
	subject_comm(waker->comm);
	waker->is_idle_task = current_is_idle_task();
	waker->tid = plan.absence.has_waker_tid ? subject_tid() : 0;
	finish_stack(percpu, stack, KT_STACK_WAKER, sizeof(*waker) / sizeof(__u64));
}

/*
 * Parks the running task's name and stacks with another's thread. Interrupts are off in both of
 * its hooks, so they can share the per-CPU state. Only a stack can show that an interrupt woke it.
 */
GLOBAL_FUNCTION int park_waker(struct bpf_raw_tracepoint_args *ctx, __u64 task, int had_cpu)
{
	__u32 index = percpu_index(plan.absence.waker_probe);
	struct kt_percpu *percpu = has_wakers() ? percpu_at(index) : NULL;
	struct kt_thread *thread = percpu ? thread_find(task) : NULL;
	bool has_stacks, has_user_stack;

	if (!thread)
		return 0;
	has_stacks = !plan.absence.stack_pause_ns ||
		     !(thread->labels[KT_SLOT_ABSENCE].flags & KT_ROW_STACKLESS);
	has_user_stack = has_stacks && plan.absence.waker_user_depth && !current_is_idle_task();
	if (!has_stacks && !had_cpu)
		return 0;
	begin_waker(percpu);
	if (!had_cpu || has_user_stack)
		add_kernel_stack(ctx, percpu, plan.absence.waker_kernel_depth);
	if (has_user_stack)
		add_user_stack(ctx, percpu, index, plan.absence.waker_user_depth);
	park(percpu, index, task, thread, KT_SLOT_WAKER);
	return 0;
}

/* Unlike sched_wakeup, this always runs in the waker. It can come before the sleeper has left. */
SEC("raw_tp")
int on_waking(struct bpf_raw_tracepoint_args *ctx)
{
	if (!READ_ONCE(shared.has_stopped))
		park_waker(ctx, ctx->args[0], false);
	return 0;
}

#endif
