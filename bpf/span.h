/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * A span is one task's time from one hook to another: a system call, or an absence from the CPU.
 *
 * It begins in the per-CPU state, and most calls end there, with no hash map touched. If the task
 * leaves the CPU first, the span moves to its kt_thread, and its key is computed and parked there.
 * From that, the collector reports the spans that have not ended.
 *
 * A span that ends in its own task runs the probe's actions, with its times as facts. One that ends
 * as the task comes back is still in another task, so it counts the parked key.
 */
#ifndef KTALLY_BPF_SPAN_H
#define KTALLY_BPF_SPAN_H

#include "action.h"

static __always_inline bool has_span(void)
{
	return plan.span.probe != KT_NO_PROBE;
}

static __always_inline __u32 span_index(void)
{
	return percpu_index(plan.span.probe);
}

/* ---- Beginning ---- */

/* Forgets a span that has left the CPU and come back, without counting it. */
static __always_inline void drop_resumed_span(struct kt_percpu *percpu)
{
	struct kt_thread *thread = percpu->has_resumed_span ? current_thread() : NULL;

	percpu->has_resumed_span = false;
	if (thread && !shared.has_stopped)
		thread->span.start_ns = 0;
}

static __always_inline void span_begin(__s64 syscall)
{
	__u32 index = span_index();
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu)
		return;
	/* One is open if the kernel skipped its end, or if a sleeper was past its end already. */
	drop_resumed_span(percpu);
	if (!syscall_is_wanted(syscall) || (plan.filter.is_on && !subject_is_selected(index)))
		return;
	percpu->span.syscall = syscall;
	WRITE_ONCE(percpu->span.start_ns, bpf_ktime_get_ns());
}

/* ---- Leaving the CPU ---- */

/* If the map has no room for the thread, the hook that ends the span counts the loss. */
GLOBAL_FUNCTION int move_span_to_thread(void)
{
	struct kt_percpu *percpu = percpu_at(span_index());
	struct kt_thread *thread;

	if (!has_span() || plan.span.begins_at_switch || !percpu || !percpu->span.start_ns)
		return 0;
	if (!current_thread())
		thread_add();
	thread = current_thread();
	if (thread) {
		thread->span = percpu->span;
		thread->span_off_ns = thread->span_unreported_ns = 0;
		thread->is_parked = false;
	}
	percpu->span.start_ns = 0;
	return 0;
}

GLOBAL_FUNCTION int move_block(__u32 index, __u64 task, __u64 from, int is_parking)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_thread *thread = thread_find(task);

	/* Linux 5.10 cannot tell that no number is less than 0. */
	if (!percpu || !thread || !plan.geometry.parked_words || from >= plan.geometry.parked_words)
		return 0;
	if (is_parking)
		__builtin_memcpy(&thread->key[from], &percpu->record.key[from],
				 KT_BLOCK_WORDS * sizeof(__u64));
	else
		__builtin_memcpy(&percpu->record.key[from], &thread->key[from],
				 KT_BLOCK_WORDS * sizeof(__u64));
	return 0;
}

GLOBAL_FUNCTION int move_key(__u32 index, __u64 task, __u32 length, int is_parking)
{
	for (__u64 i = 0; i < plan.geometry.parked_words && i < length; i += KT_BLOCK_WORDS)
		move_block(index, task, i, is_parking);
	return 0;
}

/* For a sleeper it only builds the key, and returns whether there is one. */
GLOBAL_FUNCTION int park_key(struct bpf_raw_tracepoint_args *ctx, __u32 index, __u32 action)
{
	struct kt_percpu *percpu = build_key(ctx, index, action, GENERAL);
	struct kt_thread *thread;

	if (!percpu || subject_is_sleeper())
		return percpu != NULL;
	thread = thread_for_current(percpu);
	if (!thread)
		return 0;
	if (plan.span.begins_at_switch) {
		thread->span = (struct kt_span){ percpu->now_ns, percpu->syscall };
		thread->span_off_ns = thread->span_unreported_ns = 0;
	}
	thread->label = percpu->record.label;
	move_key(index, bpf_get_current_task(), percpu->record.label.length, true);
	thread->is_parked = true;
	return 0;
}

/* It needs no table, so a thread that leaves just before the run begins is parked too. */
static __always_inline void span_switch_out(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 index = span_index();
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_thread *thread = NULL;

	if (!plan.span.begins_at_switch) {
		move_span_to_thread();
		thread = current_thread();
		if (!thread || !thread->span.start_ns)
			return;
	}
	/* `writing` is set if the task was preempted while the span's end was being counted. */
	if (!percpu || READ_ONCE(percpu->writing) || !is_wanted_firing(percpu, index))
		return;
	describe_firing(percpu);
	percpu->error = 0;
	if (thread)
		percpu->syscall = thread->span.syscall;
	else
		describe_task(percpu);
	park_key(ctx, index, probe_at(plan.span.probe)->first_action);
}

/* ---- Coming back ---- */

static __always_inline __u64 part_after(__u64 mark, __u64 from, __u64 to)
{
	from = from > mark ? from : mark;
	return to > from ? to - from : 0;
}

/* The collector has reported whatever came before `reported_ns`. */
static __always_inline __u64 unreported(__u64 from, __u64 to)
{
	return part_after(READ_ONCE(shared.reported_ns), from, to);
}

/* Counts the time asleep, and then the time spent waiting for a CPU. */
GLOBAL_FUNCTION int count_parked_key(__u64 task, __u64 now)
{
	__u32 index = span_index();
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_thread *thread = thread_find(task);
	__u64 woken;

	if (!plan.span.ends_at_switch || !percpu || !thread || !percpu_enter(percpu))
		return 0;
	woken = thread->woken_ns ?: now;
	percpu->now_ns = now;
	percpu->record.label = thread->label;
	move_key(index, task, thread->label.length, false);

	percpu->amounts.sum = (__s64)unreported(thread->off_since_ns, woken);
	if (percpu->amounts.sum)
		table_count(index);
	percpu->amounts.sum = (__s64)unreported(woken, now);
	percpu->record.label.flags |= KT_ROW_RUNNABLE;
	if (percpu->amounts.sum)
		table_count(index);
	percpu_exit(percpu);
	return 0;
}

/* `thread` is the task's entry in the map, or NULL. */
static __always_inline void span_switch_in(__u64 task, struct kt_thread *thread, __u64 now)
{
	struct kt_percpu *percpu = plan.span.ends_at_switch ? NULL : percpu_at(span_index());

	if (percpu)
		percpu->has_resumed_span = thread && thread->span.start_ns;
	if (!thread || !thread->off_since_ns || !thread->span.start_ns)
		return;
	if (plan.span.ends_at_switch) {
		if (thread->is_parked)
			count_parked_key(task, now);
		thread->span.start_ns = 0;
		return;
	}
	thread->span_off_ns += part_after(shared.start_ns, thread->off_since_ns, now);
	thread->span_unreported_ns += unreported(thread->off_since_ns, now);
}

/* ---- Ending in the task ---- */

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
static __always_inline void describe_span(struct kt_percpu *percpu, struct kt_span span,
					  __u64 off_ns, __u64 unreported_ns)
{
	__u64 start_ns = span.start_ns > shared.start_ns ? span.start_ns : shared.start_ns;

	percpu->syscall = span.syscall;
	percpu->latency_ns = percpu->now_ns - start_ns ?: 1;
	percpu->latency_bucket = kt_round_down((__s64)percpu->latency_ns, KT_LATENCY_FINE_BITS);
	percpu->on_cpu_ns = percpu->latency_ns - off_ns;
	percpu->blocked_ns = unreported_ns;
}

/* These two return whether there was such a span, and set its facts if so. */
static __always_inline bool span_end_on_cpu(struct kt_percpu *percpu)
{
	struct kt_span span = { READ_ONCE(percpu->span.start_ns), percpu->span.syscall };

	if (!span.start_ns)
		return false;
	percpu->span.start_ns = 0;
	describe_span(percpu, span, 0, 0);
	return true;
}

static __always_inline bool span_end_resumed(struct kt_percpu *percpu, struct kt_thread *thread)
{
	if (!thread || !thread->span.start_ns)
		return false;
	describe_span(percpu, thread->span, thread->span_off_ns, thread->span_unreported_ns);
	thread->span.start_ns = 0;
	percpu->has_resumed_span = false;
	return true;
}

#endif
