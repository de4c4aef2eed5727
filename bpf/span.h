/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * A span is one task's time from one hook to another: a system call, or a wait for a lock.
 *
 * It begins in the per-CPU state, and most end there, with no hash map touched. If the task leaves
 * the CPU first, the span moves to its kt_thread, and its key is computed and parked there. From
 * that, the collector reports the spans that have not ended. One that ends runs the probe's
 * actions, with its times as facts.
 */
#ifndef KTALLY_BPF_SPAN_H
#define KTALLY_BPF_SPAN_H

#include "park.h"

/* ---- Beginning ---- */

/* Forgets a span that has left the CPU and come back, without counting it. */
static __always_inline void drop_resumed_span(struct kt_percpu *percpu)
{
	struct kt_thread *thread = percpu->has_resumed_span ? current_thread() : NULL;

	percpu->has_resumed_span = false;
	if (thread && !shared.has_stopped)
		thread->span.start_ns = 0;
}

/* Returns whether the task is wanted. If so, the caller fills the span in, and starts it last. */
static __always_inline bool span_may_begin(struct kt_percpu *percpu, __u32 index, __s64 syscall)
{
	/* One is open if the kernel skipped its end, or if a sleeper was past its end already. */
	drop_resumed_span(percpu);
	return syscall_is_wanted(syscall) && subject_is_wanted(index);
}

/* ---- Leaving the CPU ---- */

/* If the map has no room for the thread, the hook that ends the span counts the loss. */
GLOBAL_FUNCTION int move_span_to_thread(void)
{
	struct kt_percpu *percpu = percpu_at(span_index());
	struct kt_thread *thread;

	if (!has_span() || !percpu || !percpu->span.start_ns)
		return 0;
	if (!current_thread())
		thread_add();
	thread = current_thread();
	if (thread) {
		thread->span = percpu->span;
		thread->span_off_ns = thread->span_unreported_ns = thread->span_runnable_ns = 0;
		thread->is_parked[KT_SLOT_SPAN] = false;
		percpu->has_resumed_span = true;
	}
	percpu->span.start_ns = 0;
	return 0;
}

/* It needs no table, so a thread that leaves just before the run begins is parked too. */
static __always_inline void span_switch_out(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 index = span_index();
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_thread *thread;

	move_span_to_thread();
	if (!plan.span.parks)
		return;
	thread = current_thread();
	/* `writing` is set if the task was preempted while the span's end was being counted. */
	if (!thread || !thread->span.start_ns || !percpu || READ_ONCE(percpu->writing) ||
	    !is_wanted_firing(percpu, index))
		return;
	describe_firing(percpu);
	percpu->error = 0;
	percpu->syscall = thread->span.syscall;
	if (plan.describes_calls)
		describe_call(index);
	if (build_key_to_park(ctx, index, plan.span.probe))
		park(percpu, index, bpf_get_current_task(), thread, KT_SLOT_SPAN);
}

/* ---- Coming back ---- */

static __always_inline void add_time_off(struct kt_thread *thread, __u64 now)
{
	thread->span_off_ns += part_after(shared.start_ns, thread->off_since_ns, now);
	thread->span_unreported_ns += unreported(thread->off_since_ns, now);
	thread->span_runnable_ns += unreported(thread->woken_ns ?: now, now);
}

/* `thread` is the task's entry in the map, or NULL. */
static __always_inline void span_switch_in(struct kt_thread *thread, __u64 now)
{
	struct kt_percpu *percpu = percpu_at(span_index());

	if (percpu)
		percpu->has_resumed_span = thread && thread->span.start_ns;
	if (thread && thread->off_since_ns && thread->span.start_ns)
		add_time_off(thread, now);
}

/* ---- Ending ---- */

/* begin_firing(), for the hook that ends a span. An exec or a new name can deselect a task in one. */
static __always_inline bool span_begin_firing(struct kt_percpu *percpu, __u32 index)
{
	if (begin_firing(percpu, index))
		return true;
	percpu->span.start_ns = 0;
	drop_resumed_span(percpu);
	return false;
}

/* A latency of 0 means that the span was not timed, so a coarse clock must not give one. */
static __always_inline void describe_span(struct kt_percpu *percpu, const struct kt_span *span,
					  __u64 start_ns, const struct kt_thread *thread)
{
	percpu->syscall = span->syscall;
	if (plan.span.begins_at_call)
		percpu->file = span->object;
	percpu->latency_ns = part_after(shared.start_ns, start_ns, percpu->now_ns) ?: 1;
	percpu->latency_bucket = kt_round_down((__s64)percpu->latency_ns, KT_LATENCY_FINE_BITS);
	percpu->on_cpu_ns = percpu->latency_ns - (thread ? thread->span_off_ns : 0);
	percpu->blocked_ns = thread ? thread->span_unreported_ns : 0;
	percpu->runnable_ns = thread ? thread->span_runnable_ns : 0;
}

/* These two return whether there was such a span, and set its facts if so. */
static __always_inline bool span_end_on_cpu(struct kt_percpu *percpu)
{
	__u64 start_ns = READ_ONCE(percpu->span.start_ns);

	if (!start_ns)
		return false;
	percpu->span.start_ns = 0;
	describe_span(percpu, &percpu->span, start_ns, NULL);
	return true;
}

static __always_inline bool span_end_resumed(struct kt_percpu *percpu, struct kt_thread *thread)
{
	if (!thread || !thread->span.start_ns)
		return false;
	if (thread->off_since_ns) /* see unseen_arrival() */
		add_time_off(thread, percpu->now_ns);
	describe_span(percpu, &thread->span, thread->span.start_ns, thread);
	thread->span.start_ns = 0;
	percpu->has_resumed_span = false;
	return true;
}

#endif
