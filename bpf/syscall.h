/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The programs on the entry to every system call, and the return from it. */
#ifndef KTALLY_BPF_SYSCALL_H
#define KTALLY_BPF_SYSCALL_H

#include "action.h"

static __always_inline bool is_wanted(__s64 syscall)
{
	return plan.wants_all_calls || syscall_is_in_set(syscall, KT_SET_OF_WANTED);
}

static __always_inline void start_timing(__s64 syscall)
{
	__u32 lane_index = lane_index_of(plan.return_probe);
	struct kt_lane *lane = lane_at(lane_index);
	struct kt_thread *thread;
	int key;

	if (!lane || !current_is_selected(lane_index))
		return;
	/* If there is no room, the return counts the loss. */
	key = current_thread_key();
	thread = thread_find(key);
	if (!thread && !thread_add(key))
		thread = thread_find(key);
	if (!thread)
		return;
	thread->syscall = syscall;
	thread->call_off_ns = 0;
	thread->call_unreported_ns = 0;
	thread->call_start_ns = bpf_ktime_get_ns();
}

SEC("raw_tp/sys_enter")
int on_syscall_entry(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 lane_index = lane_index_of(plan.entry_probe);
	__s64 syscall = syscall_id(ctx->args[1]);
	struct kt_lane *lane;

	if (!is_wanted(syscall))
		return 0;
	if (plan.times_calls)
		start_timing(syscall);
	if (plan.entry_probe == KT_NO_PROBE)
		return 0;

	lane = lane_at(lane_index);
	if (!lane || !begin_firing(lane_index, 0, 1))
		return 0;
	lane->syscall = syscall;
	run_trace_probe(ctx, lane_index, plan.entry_probe);
	lane_release(lane);
	return 0;
}

static __always_inline __s64 saved_syscall(struct bpf_raw_tracepoint_args *ctx)
{
	__s32 number = saved_syscall_number((void *)ctx->args[0]);

	return number == -1 ? KT_BETWEEN_CALLS : syscall_id(number);
}

/* Returns whether this is a call to count. */
static __always_inline bool finish_timing(struct bpf_raw_tracepoint_args *ctx, struct kt_lane *lane)
{
	struct kt_thread *thread = thread_for_current(lane);

	if (!thread)
		return false;
	lane->latency_ns = lane->on_cpu_ns = lane->blocked_ns = 0;
	if (thread->syscall < 0) {
		/* Either a child's first return, or the call that made the task a target. */
		lane->syscall = saved_syscall(ctx);
		return lane->syscall >= 0 && is_wanted(lane->syscall) &&
		       (lane->result || !syscall_is_in_set(lane->syscall, KT_SET_OF_FORKS));
	}
	lane->syscall = thread->syscall;
	lane->latency_ns = lane->now_ns - thread->call_start_ns;
	lane->on_cpu_ns = lane->latency_ns - thread->call_off_ns;
	lane->blocked_ns = thread->call_unreported_ns;
	thread->syscall = KT_BETWEEN_CALLS;
	return true;
}

/* A task can stop being a target in the middle of a call, by exec or by changing its name. */
static __always_inline void abandon_timing(void)
{
	struct kt_thread *thread = thread_find(current_thread_key());

	if (thread)
		thread->syscall = KT_BETWEEN_CALLS;
}

SEC("raw_tp/sys_exit")
int on_syscall_return(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 lane_index = lane_index_of(plan.return_probe);
	struct kt_lane *lane = lane_at(lane_index);
	__s64 syscall = plan.times_calls ? 0 : saved_syscall(ctx);

	if (!lane || (!plan.times_calls && (syscall < 0 || !is_wanted(syscall))))
		return 0;
	if (!begin_firing(lane_index, 0, 1)) {
		if (plan.times_calls && (plan.filter.by_comm || plan.filter.by_cgroup ||
					 lane->is_unwanted || !lane->table))
			abandon_timing();
		return 0;
	}
	lane->syscall = syscall;
	lane->result = (__s64)ctx->args[1];
	if (!plan.times_calls || finish_timing(ctx, lane))
		run_trace_probe(ctx, lane_index, plan.return_probe);
	lane_release(lane);
	return 0;
}

#endif
