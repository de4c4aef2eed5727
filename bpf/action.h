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
	percpu->next_action = 0;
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

GLOBAL_FUNCTION int send_record(__u32 index, __u32 kind)
{
	struct kt_percpu *percpu = percpu_at(index);
	__u64 size;

	if (!percpu || !plan.has_records)
		return 0;
	percpu->record.type = KT_MESSAGE_RECORD;
	percpu->record.cpu = bpf_get_smp_processor_id();
	percpu->record.time_ns = percpu->now_ns;
	size = __builtin_offsetof(struct kt_record, key) +
	       percpu->record.label.length * sizeof(__u64);
	keep_in_register(size);
	if (size > sizeof(percpu->record))
		return 0;
	/* The last quarter is kept for KT_ACTION_STOP, whose record must not be dropped. */
	if (kind != KT_ACTION_STOP &&
	    bpf_ringbuf_query(&messages, BPF_RB_AVAIL_DATA) > plan.message_ring_size / 4 * 3)
		size = 0;
	if (!size || bpf_ringbuf_output(&messages, &percpu->record, size, 0))
		__sync_fetch_and_add(&shared.dropped_records, 1);
	else if (kind == KT_ACTION_STOP)
		shared.has_stopped = true;
	return 0;
}

static __always_inline int run_action(void *ctx, __u32 index, __u32 number, enum variant variant)
{
	if (!build_key(ctx, index, number, variant))
		return 0;
	if (variant == GENERAL && plan.has_records && action_at(number)->kind != KT_ACTION_COUNT)
		return send_record(index, action_at(number)->kind);
	return table_count(index);
}

/* A global function has one type of context, so each type of program needs its own. */
#define DEFINE_RUN_PROBE(name, context_type)                                            \
	GLOBAL_FUNCTION int name##_action(context_type *ctx, __u32 index, __u32 number) \
	{                                                                               \
		return run_action(ctx, index, number, GENERAL);                         \
	}                                                                               \
                                                                                        \
	static __always_inline void name(context_type *ctx, __u32 index, __u32 probe)   \
	{                                                                               \
		__u32 first = probe_at(probe)->first_action;                            \
                                                                                        \
		for (__u32 i = 0; i < probe_at(probe)->action_count; i++)               \
			name##_action(ctx, index, first + i);                           \
	}

DEFINE_RUN_PROBE(run_sample_probe, struct bpf_perf_event_data)
DEFINE_RUN_PROBE(run_trace_probe, struct bpf_raw_tracepoint_args)

/* A kprobe's context has another type on each architecture, so no global function can take it. */
static __always_inline void run_kprobe(void *ctx, __u32 index, __u32 probe)
{
	for (__u32 i = 0; i < probe_at(probe)->action_count; i++)
		run_action(ctx, index, probe_at(probe)->first_action + i, GENERAL);
}

#endif
