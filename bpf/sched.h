/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The programs on the scheduler. They time each followed thread's absences, for spans and for D. */
#ifndef KTALLY_BPF_SCHED_H
#define KTALLY_BPF_SCHED_H

#include "sleeper.h"

static __always_inline void switch_out(struct bpf_raw_tracepoint_args *ctx, __u64 now)
{
	struct kt_thread *thread;
	long state;

	if (has_span())
		span_switch_out(ctx);
	thread = current_thread();
	if (!thread)
		return;
	state = ctx->args[0] /* preempted */ ? TASK_RUNNING : task_state(current_task());
	thread->woken_ns = state == TASK_RUNNING ? now : 0;
	thread->off_since_ns = now;
	/* The kernel can skip forget_thread(), and a new task can get this one's address. */
	if (state == TASK_DEAD)
		forget_current_thread();
}

static __always_inline void switch_in(__u64 task, __u64 now)
{
	struct kt_thread *thread = thread_find(task);

	if (has_span())
		span_switch_in(task, thread, now);
	if (!thread || !thread->off_since_ns)
		return;
	thread->off_total_ns += now - thread->off_since_ns;
	thread->off_since_ns = 0;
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

	if (READ_ONCE(shared.has_stopped))
		return 0;
	if (this_probe() == KT_SLEEPERS && !ctx->args[2] && (__s64)ctx->args[0] >= 0)
		return examine_sleeper(ctx, ctx->args[0]);
	if (!current_is_idle_task())
		switch_out(ctx, now);
	switch_in(ctx->args[2] ?: bpf_get_current_task(), now);
	return 0;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *ctx)
{
	struct kt_thread *thread = thread_find(ctx->args[0]);

	if (thread && thread->off_since_ns && !thread->woken_ns)
		thread->woken_ns = bpf_ktime_get_ns();
	return 0;
}

#endif
