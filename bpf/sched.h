/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * Time off the CPU. A thread's key can only be computed while it runs, and the time is known only
 * when it comes back, so the key is parked in between. There the collector can also find the
 * threads that are still away when it reports.
 */
#ifndef KTALLY_BPF_SCHED_H
#define KTALLY_BPF_SCHED_H

#include "action.h"

GLOBAL_FUNCTION int move_block(__u32 lane_index, __u64 task, __u64 from, int is_parking)
{
	struct kt_lane *lane = lane_at(lane_index);
	struct kt_thread *thread = thread_find(task);

	/* Linux 5.10 cannot tell that no number is less than 0. */
	if (!lane || !thread || !plan.geometry.parked_words || from >= plan.geometry.parked_words)
		return 0;
	if (is_parking)
		__builtin_memcpy(&thread->key[from], &lane->record.key[from],
				 KT_BLOCK_WORDS * sizeof(__u64));
	else
		__builtin_memcpy(&lane->record.key[from], &thread->key[from],
				 KT_BLOCK_WORDS * sizeof(__u64));
	return 0;
}

GLOBAL_FUNCTION int move_key(__u32 lane_index, __u64 task, __u32 length, int is_parking)
{
	for (__u64 i = 0; i < plan.geometry.parked_words && i < length; i += KT_BLOCK_WORDS)
		move_block(lane_index, task, i, is_parking);
	return 0;
}

GLOBAL_FUNCTION int park_key(struct bpf_raw_tracepoint_args *ctx, __u32 lane_index, __u32 action)
{
	struct kt_lane *lane = build_key(ctx, lane_index, action, GENERAL);
	struct kt_thread *thread = lane ? thread_for_current(lane) : NULL;

	if (!thread)
		return 0;
	thread->label = lane->record.label;
	move_key(lane_index, bpf_get_current_task(), kt_key_length(&lane->record.label), true);
	thread->is_parked = true;
	return 0;
}

/* It needs no table, so a thread that leaves just before the run begins is parked too. */
static __always_inline void park(struct bpf_raw_tracepoint_args *ctx, __u32 probe)
{
	__u32 lane_index = lane_index_of(probe);
	struct kt_lane *lane = lane_at(lane_index);
	struct kt_thread *thread = current_thread();

	/* A call can be preempted while its own return is being counted. */
	if (!lane || READ_ONCE(lane->writing))
		return;
	if ((plan.times_calls && (!thread || thread->syscall < 0)) ||
	    !is_wanted_firing(lane, lane_index))
		return;
	describe_firing(lane);
	lane->error = 0;
	if (plan.times_calls && thread)
		lane->syscall = thread->syscall;
	else
		describe_task(lane);
	park_key(ctx, lane_index, plan.probes[probe_index(probe)].first_action);
}

/* If there is no room for the thread, the call's return counts the loss. */
GLOBAL_FUNCTION int hand_over_call(void)
{
	struct kt_lane *lane = lane_at(lane_index_of(plan.return_probe));
	struct kt_thread *thread;

	if (!plan.times_calls || !lane || !lane->open_call_ns)
		return 0;
	if (!current_thread())
		thread_add();
	thread = current_thread();
	if (thread) {
		thread->syscall = lane->open_call;
		thread->call_start_ns = lane->open_call_ns;
		thread->call_off_ns = thread->call_unreported_ns = 0;
		thread->is_parked = false;
	}
	lane->open_call_ns = 0;
	return 0;
}

static __always_inline void switch_out(struct bpf_raw_tracepoint_args *ctx, __u64 now)
{
	struct kt_thread *thread;
	long state;

	if (plan.times_calls) {
		hand_over_call();
		park(ctx, plan.return_probe);
	} else if (plan.off_cpu_probe != KT_NO_PROBE) {
		park(ctx, plan.off_cpu_probe);
	}
	thread = current_thread();
	if (!thread)
		return;
	state = ctx->args[0] /* preempted */ ? TASK_RUNNING : task_state(current_task());
	thread->woken_ns = state == TASK_RUNNING ? now : 0;
	thread->off_since_ns = now;
	/* The kernel can skip forget_thread(), and the next task at this address is another. */
	if (state == TASK_DEAD)
		forget_current_thread();
}

static __always_inline __u64 part_after(__u64 mark, __u64 from, __u64 to)
{
	from = from > mark ? from : mark;
	return to > from ? to - from : 0;
}

/* The collector has reported whatever came before `settled_ns`. */
static __always_inline __u64 unreported(__u64 from, __u64 to)
{
	return part_after(READ_ONCE(shared.settled_ns), from, to);
}

GLOBAL_FUNCTION int count_absence(__u64 task, __u64 now)
{
	__u32 lane_index = lane_index_of(plan.off_cpu_probe);
	struct kt_lane *lane = lane_at(lane_index);
	struct kt_thread *thread = thread_find(task);
	__u64 woken;

	if (plan.off_cpu_probe == KT_NO_PROBE || !lane || !thread || !lane_claim(lane))
		return 0;
	woken = thread->woken_ns ?: now;
	lane->now_ns = now;
	lane->record.label = thread->label;
	move_key(lane_index, task, kt_key_length(&thread->label), false);

	lane->amounts.sum = (__s64)unreported(thread->off_since_ns, woken);
	if (lane->amounts.sum)
		table_count(lane_index);
	lane->amounts.sum = (__s64)unreported(woken, now);
	lane->record.label.flags |= KT_ROW_RUNNABLE;
	if (lane->amounts.sum)
		table_count(lane_index);
	lane_release(lane);
	return 0;
}

static __always_inline void switch_in(__u64 task, __u64 now)
{
	struct kt_lane *lane = plan.times_calls ? lane_at(lane_index_of(plan.return_probe)) : NULL;
	struct kt_thread *thread = thread_find(task);

	if (lane)
		lane->has_resumed_call = thread && thread->syscall >= 0;
	if (!thread || !thread->off_since_ns)
		return;
	if (plan.off_cpu_probe != KT_NO_PROBE && thread->is_parked) {
		count_absence(task, now);
		thread->is_parked = false;
	}
	thread->off_total_ns += now - thread->off_since_ns;
	thread->call_off_ns += part_after(shared.start_ns, thread->off_since_ns, now);
	thread->call_unreported_ns += unreported(thread->off_since_ns, now);
	thread->off_since_ns = 0;
}

/*
 * Once the run has stopped, the threads stay as they were for the collector to read. Just before,
 * the collector calls this with no next task, to have the running one's call handed over.
 */
SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 now = bpf_ktime_get_ns();

	if (READ_ONCE(shared.has_stopped))
		return 0;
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
