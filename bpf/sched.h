/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The programs on the scheduler. They time each followed thread's absences, for spans and for D. */
#ifndef KTALLY_BPF_SCHED_H
#define KTALLY_BPF_SCHED_H

#include "sleeper.h"
#include "wall.h"

/* Returns the thread, if its absence is to be counted. */
static __always_inline struct kt_thread *switch_out(struct bpf_raw_tracepoint_args *ctx, __u64 now,
						    bool *is_dead)
{
	struct kt_thread *absent = NULL, *thread;
	long state;

	if (has_span())
		span_switch_out(ctx);
	if (has_absences())
		absent = begin_absence(ctx);
	thread = absent ?: current_thread();
	if (!thread)
		return NULL;
	state = ctx->args[0] /* preempted */ ? TASK_RUNNING : task_state(current_task());
	*is_dead = state == TASK_DEAD;
	thread->is_absent = absent != NULL;
	thread->woken_ns = 0;
	if (state == TASK_RUNNING)
		note_runnable(current_task(), thread, now);
	thread->runtime_ns = SUBJECT_READ(se.sum_exec_runtime);
	thread->off_since_ns = now;
	return absent;
}

static __always_inline void switch_in(struct bpf_raw_tracepoint_args *ctx, __u64 task, __u64 now)
{
	struct kt_thread *thread = thread_find(task);

	if (has_span())
		span_switch_in(thread, now);
	if (!thread || !thread->off_since_ns)
		return;
	if (has_absences() && thread->is_absent)
		end_absence(ctx, task, thread, now);
	thread->is_absent = thread->is_parked[KT_SLOT_WAKER] = false;
	thread->off_total_ns += now - thread->off_since_ns;
	thread->off_since_ns = 0;
}

static __always_inline void switch_in_if_unseen(__u64 now)
{
	struct kt_thread *thread = current_thread();
	struct task_struct *task = current_task();
	__u64 arrived_ns;

	if (!thread || !thread->off_since_ns)
		return;
	arrived_ns = unseen_arrival(thread, now);
	if (plan.absence.is_wall)
		begin_unseen_stint(arrived_ns);
	switch_in(NULL, (__u64)task, arrived_ns);
	/* forget_thread() left it for this. Its later absences are past its life. */
	if (!plan.absence.is_wall && BPF_CORE_READ(task, flags) & PF_EXITING)
		forget_current_thread();
}

/*
 * Once the run has stopped, the threads stay as they were for the collector to read.
 *
 * The collector also calls this, with no next task. Before the run, it gives a sleeper's folder in
 * /proc. Just before the end it gives -1, for a preemption that moves the open span to the map.
 */
SEC("raw_tp")
int on_switch(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 now = bpf_ktime_get_ns();
	struct kt_thread *absent = NULL;
	bool is_dead = false;

	if (READ_ONCE(shared.has_stopped))
		return 0;
	if (this_probe() == KT_SLEEPERS && !ctx->args[2] && (__s64)ctx->args[0] >= 0)
		return examine_sleeper(ctx, ctx->args[0]);
	if (!current_is_idle_task()) {
		switch_in_if_unseen(now);
		absent = switch_out(ctx, now, &is_dead);
	}
	if (plan.absence.is_wall)
		wall_switch_out(absent, is_dead, now);
	/* The kernel can skip forget_thread(), and a new task can get this one's address. */
	if (is_dead)
		forget_current_thread();
	switch_in(ctx, ctx->args[2] ?: bpf_get_current_task(), now);
	return 0;
}

SEC("raw_tp")
int on_wakeup(struct bpf_raw_tracepoint_args *ctx)
{
	struct kt_thread *thread = thread_find(ctx->args[0]);

	if (thread && thread->off_since_ns && !thread->woken_ns)
		note_runnable((struct task_struct *)ctx->args[0], thread, bpf_ktime_get_ns());
	return 0;
}

#endif
