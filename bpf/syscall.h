/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The programs on the entry to every system call, and the return from it. */
#ifndef KTALLY_BPF_SYSCALL_H
#define KTALLY_BPF_SYSCALL_H

#include "action.h"

/* Each program has two forms. src/collect/classic.c says when the second is needed. */
enum hook {
	RAW,
	CLASSIC,
};

DEFINE_RUN_PROBE(run_classic_probe, __attribute__((btf_decl_tag("arg:ctx"))) void)

static __always_inline void run_syscall_probe(void *ctx, enum hook hook, __u32 index, __u32 probe)
{
	if (hook == RAW)
		run_trace_probe(ctx, index, probe);
	else
		run_classic_probe(ctx, index, probe);
}

static __always_inline bool is_wanted(__s64 syscall)
{
	return plan.wants_all_calls || syscall_is_in_set(syscall, KT_SET_OF_WANTED);
}

#define LARGEST_ERRNO 4095

/* For a call that left the CPU, and whose return is not to be counted. */
static __always_inline void drop_resumed_call(struct kt_percpu *percpu)
{
	struct kt_thread *thread = percpu->has_resumed_call ? current_thread() : NULL;

	percpu->has_resumed_call = false;
	if (thread && !shared.has_stopped)
		thread->syscall = KT_BETWEEN_CALLS;
}

static __always_inline void start_timing(__s64 syscall)
{
	__u32 index = percpu_index(plan.return_probe);
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu)
		return;
	/* The kernel skipped its return; or it was a sleeper's, and had already returned. */
	drop_resumed_call(percpu);
	if (!is_wanted(syscall) || (plan.filter.is_on && !current_is_selected(index)))
		return;
	percpu->open_call = syscall;
	WRITE_ONCE(percpu->open_call_ns, bpf_ktime_get_ns());
}

static __always_inline void count_entry(void *ctx, enum hook hook, __u32 number)
{
	__s64 syscall = syscall_id(number);
	struct kt_percpu *percpu;
	__u32 index;

	if (plan.times_calls)
		start_timing(syscall);
	if (plan.entry_probe == KT_NO_PROBE || !is_wanted(syscall))
		return;

	index = percpu_index(plan.entry_probe);
	percpu = percpu_at(index);
	if (!percpu || !begin_firing(percpu, index))
		return;
	percpu->syscall = syscall;
	run_syscall_probe(ctx, hook, index, plan.entry_probe);
	percpu_exit(percpu);
}

static __always_inline __u64 registers_of(void *ctx, enum hook hook)
{
	return hook == RAW ? ((struct bpf_raw_tracepoint_args *)ctx)->args[0] : (__u64)user_regs();
}

static __always_inline __s64 saved_syscall(__u64 registers)
{
	__s32 number = saved_syscall_number((void *)registers);

	return number == -1 ? KT_BETWEEN_CALLS : syscall_id(number);
}

/* A latency of 0 means that the call was not timed, so a coarse clock must not give one. */
static __always_inline void note_latency(struct kt_percpu *percpu, __u64 start_ns, __u64 off_ns,
					 __u64 unreported_ns)
{
	start_ns = start_ns > shared.start_ns ? start_ns : shared.start_ns;
	percpu->latency_ns = percpu->now_ns - start_ns ?: 1;
	percpu->latency_bucket = kt_round_down((__s64)percpu->latency_ns, KT_LATENCY_FINE_BITS);
	percpu->on_cpu_ns = percpu->latency_ns - off_ns;
	percpu->blocked_ns = unreported_ns;
}

/* For a call that left the CPU, or whose entry was not seen. Returns whether to count it. */
GLOBAL_FUNCTION int finish_long_call(__u64 registers, __u32 index)
{
	struct kt_thread *thread = current_thread();
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu)
		return false;
	if (thread && thread->syscall >= 0) {
		percpu->syscall = thread->syscall;
		note_latency(percpu, thread->call_start_ns, thread->call_off_ns,
			     thread->call_unreported_ns);
		thread->syscall = KT_BETWEEN_CALLS;
		percpu->has_resumed_call = false;
		return true;
	}
	/* A child's first return, the call that made the task a target, or one not wanted. */
	percpu->syscall = saved_syscall(registers);
	if (percpu->syscall < 0 || !is_wanted(percpu->syscall) ||
	    (!percpu->result && syscall_is_in_set(percpu->syscall, KT_SET_OF_FORKS)))
		return false;
	percpu->latency_ns = percpu->latency_bucket = percpu->on_cpu_ns = percpu->blocked_ns = 0;
	/* Or else there was no room to keep its start, and then there is none now. */
	return thread || thread_for_current(percpu);
}

static __always_inline bool finish_timing(void *ctx, enum hook hook, struct kt_percpu *percpu,
					  __u32 index)
{
	__u64 start_ns = READ_ONCE(percpu->open_call_ns);

	if (!start_ns)
		return finish_long_call(registers_of(ctx, hook), index);
	percpu->open_call_ns = 0;
	percpu->syscall = percpu->open_call;
	note_latency(percpu, start_ns, 0, 0);
	return true;
}

/* A task can stop being a target in the middle of a call, by exec or by changing its name. */
static __always_inline void abandon_timing(struct kt_percpu *percpu)
{
	percpu->open_call_ns = 0;
	drop_resumed_call(percpu);
}

static __always_inline void count_return(void *ctx, enum hook hook, __s64 result)
{
	__u32 index = percpu_index(plan.return_probe);
	struct kt_percpu *percpu = percpu_at(index);
	__s64 syscall = plan.times_calls ? 0 : saved_syscall(registers_of(ctx, hook));

	if (!percpu || (!plan.times_calls && (syscall < 0 || !is_wanted(syscall))))
		return;
	if (!begin_firing(percpu, index)) {
		if (plan.times_calls)
			abandon_timing(percpu);
		return;
	}
	percpu->syscall = syscall;
	percpu->result = result;
	percpu->error = (__u64)-result <= LARGEST_ERRNO ? -result : 0;
	if (!plan.times_calls || finish_timing(ctx, hook, percpu, index))
		run_syscall_probe(ctx, hook, index, plan.return_probe);
	percpu_exit(percpu);
}

SEC("raw_tp/sys_enter")
int on_syscall_entry(struct bpf_raw_tracepoint_args *ctx)
{
	count_entry(ctx, RAW, ctx->args[1]);
	return 0;
}

SEC("raw_tp/sys_exit")
int on_syscall_return(struct bpf_raw_tracepoint_args *ctx)
{
	count_return(ctx, RAW, (__s64)ctx->args[1]);
	return 0;
}

/* Returning 0 would hide the event from everyone else who has it open, such as `perf trace`. */
SEC("tracepoint")
int classic_entry(struct trace_event_raw_sys_enter *ctx)
{
	count_entry(ctx, CLASSIC, ctx->id);
	return 1;
}

SEC("tracepoint")
int classic_return(struct trace_event_raw_sys_exit *ctx)
{
	count_return(ctx, CLASSIC, ctx->ret);
	return 1;
}

#endif
