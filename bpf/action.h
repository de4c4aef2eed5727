/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* One firing of a probe: mark its per-CPU state as in use, run its actions, and unmark it. */
#ifndef KTALLY_BPF_ACTION_H
#define KTALLY_BPF_ACTION_H

#include "call.h"
#include "key.h"
#include "table.h"

/*
 * The order matters to the collector. It changes `table` and then looks at `writing` from this
 * CPU: a firing that it does not see there has yet to read `table`, and will get the new one.
 */
static __always_inline bool percpu_enter(struct kt_percpu *percpu)
{
	__u32 table;

	if (READ_ONCE(percpu->writing)) {
		percpu->lost[KT_LOST_NESTED]++;
		return false;
	}
	WRITE_ONCE(percpu->writing, KT_ENTERING);
	table = READ_ONCE(percpu->table);
	WRITE_ONCE(percpu->writing, table);
	return table != KT_NO_TABLE;
}

static __always_inline void percpu_exit(struct kt_percpu *percpu)
{
	asm volatile("" ::: "memory");
	WRITE_ONCE(percpu->writing, KT_NO_TABLE);
}

static __always_inline void describe_firing(struct kt_percpu *percpu)
{
	percpu->weight = 1;
	percpu->kernel_pc = 0;
	percpu->flags = 0;
	if (plan.has_exit)
		percpu->has_exited = false;
	if (plan.needs_time)
		percpu->now_ns = bpf_ktime_get_ns();
}

static __always_inline bool is_wanted_firing(struct kt_percpu *percpu, __u32 index)
{
	if (shared.has_stopped)
		return false;
	percpu->firings++;
	return subject_is_wanted(index);
}

/* Returns whether the task is wanted. If so, percpu_exit() must follow. */
static __always_inline bool begin_firing(struct kt_percpu *percpu, __u32 index)
{
	if (!is_wanted_firing(percpu, index) || !percpu_enter(percpu))
		return false;
	describe_firing(percpu);
	return true;
}

/* For probes that can fire anywhere, and so must find out what the task is doing. */
static __always_inline void describe_task(struct kt_percpu *percpu, __u32 index)
{
	if (current_is_idle_task())
		percpu->flags |= KT_ROW_IDLE_TASK;
	if (USES(KT_OP_SYSCALL) || USES(KT_OP_IN_SYSCALL_SET))
		percpu->syscall =
			percpu->flags & KT_ROW_USER_MODE ? KT_IN_USER_MODE : subject_syscall();
	if (plan.describes_calls)
		describe_call(index);
}

static __always_inline int run_action(void *ctx, __u32 index, __u32 number, enum variant variant)
{
	if (!build_key(ctx, index, number, variant))
		return 0;
	if (variant == GENERAL && plan.has_records && action_at(number)->kind != KT_ACTION_COUNT)
		return send_record(index, action_at(number)->kind);
	return plan.has_counts ? table_count(index) : 0;
}

/* Of a stack that is only counted, or only its second frame read, the key's place is free. */
static __always_inline void describe_stacks(void *ctx, struct kt_percpu *percpu)
{
	const __u32 room = KT_MAX_FRAMES * sizeof(__u64);
	__u64 *frames = percpu->record.key;
	long size;

	if (USES(KT_OP_STACK_DEPTH)) {
		size = bpf_get_stack(ctx, frames, room, 0);
		percpu->stack_depth = size > 0 ? (__u64)size / sizeof(__u64) : 0;
	}
	if (USES(KT_OP_USER_DEPTH) | USES(KT_OP_USER_CALLER)) {
		size = bpf_get_stack(ctx, frames, room, BPF_F_USER_STACK);
		percpu->user_depth = size > 0 ? (__u64)size / sizeof(__u64) : 0;
		percpu->user_caller = frames[1];
	}
}

/* Runs one action of a firing, and returns the number of the next. */
static __always_inline __u32 take_step(void *ctx, __u32 index, __u32 number)
{
	struct kt_percpu *percpu = percpu_at(index);
	__u32 next;

	if (!percpu)
		return KT_NO_ACTION;
	percpu->next_action = action_at(number)->next;
	run_action(ctx, index, number, GENERAL);
	next = READ_ONCE(percpu->next_action);
	if (plan.error_action != KT_NO_ACTION && next == KT_RESUME)
		next = percpu->resume_action;
	if (plan.has_exit && !probe_at(this_probe())->ignores_exit && percpu->has_exited &&
	    action_at(next)->begins_clause)
		return KT_NO_ACTION;
	return next;
}

#define DEFINE_STEPS(name, context_type, step)                                                  \
	static __always_inline void name(context_type *ctx, __u32 index, __u32 probe)           \
	{                                                                                       \
		__u32 next = probe_at(probe)->first_action;                                     \
		struct kt_percpu *percpu = percpu_at(index);                                    \
                                                                                                \
		if (percpu && probe_at(probe)->has_stacks)                                      \
			describe_stacks(ctx, percpu);                                           \
		for (__u32 i = 0; i < probe_at(probe)->most_steps && next != KT_NO_ACTION; i++) \
			next = step(ctx, index, next);                                          \
		if (probe_at(probe)->most_steps == KT_MOST_STEPS && next != KT_NO_ACTION)       \
			count_fault(KT_TOO_MANY_STEPS, next, 0);                                \
	}

/* A global function has one type of context, so each type of program needs its own. */
#define DEFINE_RUN_PROBE(name, context_type)                                            \
	GLOBAL_FUNCTION int name##_action(context_type *ctx, __u32 index, __u32 number) \
	{                                                                               \
		return (int)take_step(ctx, index, number);                              \
	}                                                                               \
                                                                                        \
	DEFINE_STEPS(name, context_type, name##_action)

DEFINE_RUN_PROBE(run_sample_probe, struct bpf_perf_event_data)
DEFINE_RUN_PROBE(run_trace_probe, struct bpf_raw_tracepoint_args)

/* A kprobe's context has another type on each architecture, so no global function can take it. */
DEFINE_STEPS(run_kprobe, void, take_step)

#endif
