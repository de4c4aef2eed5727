/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * Time off the CPU. A thread's key can only be computed while it runs, and the time is known only
 * when it comes back, so the key is parked in between. There the collector can also find the
 * threads that are still away when it reports.
 */
#ifndef KTALLY_BPF_SCHED_H
#define KTALLY_BPF_SCHED_H

#include "action.h"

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

GLOBAL_FUNCTION int park_key(struct bpf_raw_tracepoint_args *ctx, __u32 index, __u32 action)
{
	struct kt_percpu *percpu = build_key(ctx, index, action, GENERAL);
	struct kt_thread *thread = percpu ? thread_for_current(percpu) : NULL;

	if (!thread)
		return 0;
	thread->label = percpu->record.label;
	move_key(index, bpf_get_current_task(), kt_key_length(&percpu->record.label), true);
	thread->is_parked = true;
	return 0;
}

/* It needs no table, so a thread that leaves just before the run begins is parked too. */
static __always_inline void park(struct bpf_raw_tracepoint_args *ctx, __u32 probe)
{
	__u32 index = percpu_index(probe);
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_thread *thread = current_thread();

	/* A call can be preempted while its own return is being counted. */
	if (!percpu || READ_ONCE(percpu->writing))
		return;
	if ((plan.times_calls && (!thread || thread->syscall < 0)) ||
	    !is_wanted_firing(percpu, index))
		return;
	describe_firing(percpu);
	percpu->error = 0;
	if (plan.times_calls && thread)
		percpu->syscall = thread->syscall;
	else
		describe_task(percpu);
	park_key(ctx, index, plan.probes[probe_index(probe)].first_action);
}

/* If there is no room for the thread, the call's return counts the loss. */
GLOBAL_FUNCTION int hand_over_call(void)
{
	struct kt_percpu *percpu = percpu_at(percpu_index(plan.return_probe));
	struct kt_thread *thread;

	if (!plan.times_calls || !percpu || !percpu->open_call_ns)
		return 0;
	if (!current_thread())
		thread_add();
	thread = current_thread();
	if (thread) {
		thread->syscall = percpu->open_call;
		thread->call_start_ns = percpu->open_call_ns;
		thread->call_off_ns = thread->call_unreported_ns = 0;
		thread->is_parked = false;
	}
	percpu->open_call_ns = 0;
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

/* The collector has reported whatever came before `reported_ns`. */
static __always_inline __u64 unreported(__u64 from, __u64 to)
{
	return part_after(READ_ONCE(shared.reported_ns), from, to);
}

GLOBAL_FUNCTION int count_absence(__u64 task, __u64 now)
{
	__u32 index = percpu_index(plan.off_cpu_probe);
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_thread *thread = thread_find(task);
	__u64 woken;

	if (plan.off_cpu_probe == KT_NO_PROBE || !percpu || !thread || !percpu_enter(percpu))
		return 0;
	woken = thread->woken_ns ?: now;
	percpu->now_ns = now;
	percpu->record.label = thread->label;
	move_key(index, task, kt_key_length(&thread->label), false);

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

static __always_inline void switch_in(__u64 task, __u64 now)
{
	struct kt_percpu *percpu =
		plan.times_calls ? percpu_at(percpu_index(plan.return_probe)) : NULL;
	struct kt_thread *thread = thread_find(task);

	if (percpu)
		percpu->has_resumed_call = thread && thread->syscall >= 0;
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
