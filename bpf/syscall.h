/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The programs on the entry to every system call, and the return from it. */
#ifndef KTALLY_BPF_SYSCALL_H
#define KTALLY_BPF_SYSCALL_H

#include "ration.h"
#include "span.h"

/* Each program has two forms. src/collect/quirks.c says when the second is needed. */
enum hook {
	RAW,
	CLASSIC,
};

DEFINE_RUN_PROBE(run_classic_probe, __attribute__((btf_decl_tag("arg:ctx"))) void)

static __always_inline void run_syscall_probe(void *ctx, enum hook hook, __u32 index)
{
	if (hook == RAW)
		run_trace_probe(ctx, index, this_probe());
	else
		run_classic_probe(ctx, index, this_probe());
}

static __always_inline void count_entry(void *ctx, enum hook hook, __u32 number)
{
	__s64 syscall = syscall_id(number);
	__u32 index = percpu_index(this_probe());
	struct kt_percpu *percpu = syscall_is_wanted(syscall) ? percpu_at(index) : NULL;

	if (!percpu || !begin_firing(percpu, index))
		return;
	percpu->syscall = syscall;
	run_syscall_probe(ctx, hook, index);
	percpu_exit(percpu);
}

/* The file is named now, since the call or another thread may close its descriptor. */
static __always_inline void begin_call(__u32 number)
{
	__s64 syscall = syscall_id(number);
	__u32 index = span_index();
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu || !span_may_begin(percpu, index, syscall))
		return;
	if (USES(KT_OP_FILE))
		percpu->span.object =
			name_file_of_call(index, syscall, AT_ENTRY, bpf_ktime_get_ns());
	percpu->span.syscall = syscall;
	WRITE_ONCE(percpu->span.start_ns, bpf_ktime_get_ns());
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

/* For a call that left the CPU, or whose entry was not seen. Returns whether to count it. */
GLOBAL_FUNCTION int end_slow_call(__u64 registers, __u32 index)
{
	struct kt_thread *thread = current_thread();
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu)
		return false;
	if (span_end_resumed(percpu, thread))
		return true;
	/*
	 * No span began. The call that made the task a target is counted, untimed. A call that is
	 * not wanted is not, nor is the return from a fork in the child.
	 */
	percpu->syscall = saved_syscall(registers);
	if (!plan.span.begins_at_call || percpu->syscall < 0 ||
	    !syscall_is_wanted(percpu->syscall) ||
	    (!percpu->result && syscall_is_in_set(percpu->syscall, KT_SET_OF_FORKS)))
		return false;
	percpu->latency_ns = percpu->latency_bucket = percpu->on_cpu_ns = 0;
	percpu->blocked_ns = percpu->runnable_ns = 0;
	percpu->file = KT_NAME_UNREADABLE;
	/* The span may have been dropped by a full map. Adding the thread then counts that loss. */
	return thread || thread_for_current(percpu);
}

static __always_inline void count_return(void *ctx, enum hook hook, __s64 result)
{
	bool ends_span = this_probe() == plan.span.probe;
	__u32 index = percpu_index(this_probe());
	struct kt_percpu *percpu = percpu_at(index);
	__s64 syscall = ends_span ? 0 : saved_syscall(registers_of(ctx, hook));
	bool is_wanted;

	/* It has put back the registers of a task that was in no call. The call -1 looks the same. */
	if (syscall == KT_BETWEEN_CALLS && result != -ENOSYS)
		syscall = is_32_bit_call() ? plan.sigreturns[1] : plan.sigreturns[0];
	if (!percpu || (!ends_span && (syscall < 0 || !syscall_is_wanted(syscall))))
		return;
	is_wanted = ends_span ? span_begin_firing(percpu, index) : begin_firing(percpu, index);
	if (probe_at(this_probe())->is_rationed)
		spend_ration(percpu, is_wanted);
	if (!is_wanted)
		return;
	percpu->syscall = syscall;
	percpu->result = result;
	percpu->error = errno_of(result);
	if (USES(KT_OP_FILE) && !ends_span)
		percpu->file = KT_NAME_UNREADABLE;
	if (!ends_span || span_end_on_cpu(percpu) ||
	    end_slow_call(registers_of(ctx, hook), index)) {
		if (plan.describes_calls)
			describe_return(index);
		run_syscall_probe(ctx, hook, index);
	}
	percpu_exit(percpu);
}

SEC("raw_tp")
int on_syscall_entry(struct bpf_raw_tracepoint_args *ctx)
{
	count_entry(ctx, RAW, ctx->args[1]);
	return 0;
}

SEC("raw_tp")
int on_call_begin(struct bpf_raw_tracepoint_args *ctx)
{
	begin_call(ctx->args[1]);
	return 0;
}

SEC("raw_tp")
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
int classic_call_begin(struct trace_event_raw_sys_enter *ctx)
{
	begin_call(ctx->id);
	return 1;
}

SEC("tracepoint")
int classic_return(struct trace_event_raw_sys_exit *ctx)
{
	count_return(ctx, CLASSIC, ctx->ret);
	return 1;
}

#endif
