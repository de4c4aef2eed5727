/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * Time off the CPU. A thread's key can only be computed while it runs, and the time is known only
 * when it comes back, so the key is parked in between. There the collector can also find the
 * threads that are still away when it reports.
 */
#ifndef KTALLY_BPF_SCHED_H
#define KTALLY_BPF_SCHED_H

#include "action.h"

GLOBAL_FUNCTION int move_block(__u32 lane_index, int key, __u64 from, int is_parking)
{
	struct kt_lane *lane = lane_at(lane_index);
	struct kt_thread *thread = thread_find(key);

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

GLOBAL_FUNCTION int move_key(__u32 lane_index, int key, __u32 length, int is_parking)
{
	for (__u64 i = 0; i < plan.geometry.parked_words && i < length; i += KT_BLOCK_WORDS)
		move_block(lane_index, key, i, is_parking);
	return 0;
}

/* The lane is claimed, and its firing described. */
GLOBAL_FUNCTION int park_key(struct bpf_raw_tracepoint_args *ctx, __u32 lane_index, __u32 action)
{
	struct kt_lane *lane = build_key(ctx, lane_index, action, GENERAL);
	struct kt_thread *thread = lane ? thread_for_current(lane) : NULL;

	if (!thread)
		return 0;
	thread->label = lane->record.label;
	move_key(lane_index, current_thread_key(), kt_key_length(&lane->record.label), true);
	thread->is_parked = true;
	return 0;
}

static __always_inline void park(struct bpf_raw_tracepoint_args *ctx, __u32 probe)
{
	__u32 lane_index = lane_index_of(probe);
	struct kt_lane *lane = lane_at(lane_index);
	struct kt_thread *thread = thread_find(current_thread_key());

	/* A call can be preempted while its own return is being counted. */
	if (!lane || READ_ONCE(lane->writing))
		return;
	if ((plan.times_calls && (!thread || thread->syscall < 0)) ||
	    !begin_firing(lane, lane_index))
		return;
	lane->error = 0;
	if (plan.times_calls && thread)
		lane->syscall = thread->syscall;
	else
		describe_task(lane);
	park_key(ctx, lane_index, plan.probes[probe_index(probe)].first_action);
	lane_release(lane);
}

static __always_inline bool is_still_runnable(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx->args[1];

	if (ctx->args[0]) /* preempted */
		return true;
	if (bpf_core_field_exists(task->__state))
		return !BPF_CORE_READ(task, __state);
	return !BPF_CORE_READ((struct task_struct___5_10 *)task, state);
}

/* If there is no room for the thread, the call's return counts the loss. */
GLOBAL_FUNCTION int hand_over_call(void)
{
	struct kt_lane *lane = lane_at(lane_index_of(plan.return_probe));
	int key = current_thread_key();
	struct kt_thread *thread;

	if (!plan.times_calls || !lane || !lane->open_call_ns)
		return 0;
	if (!thread_find(key))
		thread_add(key);
	thread = thread_find(key);
	if (thread) {
		thread->syscall = lane->open_call;
		thread->call_start_ns = lane->open_call_ns;
		thread->call_off_ns = thread->call_unreported_ns = 0;
	}
	lane->open_call_ns = 0;
	return 0;
}

static __always_inline void switch_out(struct bpf_raw_tracepoint_args *ctx, __u64 now)
{
	struct kt_thread *thread;

	if (plan.times_calls) {
		hand_over_call();
		park(ctx, plan.return_probe);
	} else if (plan.off_cpu_probe != KT_NO_PROBE) {
		park(ctx, plan.off_cpu_probe);
	}
	thread = thread_find(current_thread_key());
	if (!thread)
		return;
	thread->woken_ns = is_still_runnable(ctx) ? now : 0;
	thread->off_since_ns = now;
}

/* The collector has reported whatever came before `settled_ns`. */
static __always_inline __u64 unreported(__u64 from, __u64 to)
{
	__u64 settled = READ_ONCE(shared.settled_ns);

	from = from > settled ? from : settled;
	return to > from ? to - from : 0;
}

GLOBAL_FUNCTION int count_absence(int key, __u64 now)
{
	__u32 lane_index = lane_index_of(plan.off_cpu_probe);
	struct kt_lane *lane = lane_at(lane_index);
	struct kt_thread *thread = thread_find(key);
	__u64 woken;

	if (plan.off_cpu_probe == KT_NO_PROBE || !lane || !thread || !lane_claim(lane))
		return 0;
	woken = thread->woken_ns ?: now;
	lane->now_ns = now;
	lane->record.label = thread->label;
	move_key(lane_index, key, kt_key_length(&thread->label), false);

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

static __always_inline void switch_in(int key, __u64 now)
{
	struct kt_thread *thread = key ? thread_find(key) : NULL;

	if (!thread || !thread->off_since_ns)
		return;
	if (plan.off_cpu_probe != KT_NO_PROBE && thread->is_parked)
		count_absence(key, now);
	thread->off_total_ns += now - thread->off_since_ns;
	thread->call_off_ns += now - thread->off_since_ns;
	thread->call_unreported_ns += unreported(thread->off_since_ns, now);
	thread->off_since_ns = 0;
	thread->is_parked = false;
}

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 now = bpf_ktime_get_ns();

	if (!current_is_idle_task())
		switch_out(ctx, now);
	switch_in(thread_key((struct task_struct *)ctx->args[2]), now);
	return 0;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *ctx)
{
	struct kt_thread *thread = thread_find(thread_key((struct task_struct *)ctx->args[0]));

	if (thread && thread->off_since_ns && !thread->woken_ns)
		thread->woken_ns = bpf_ktime_get_ns();
	return 0;
}

#endif
