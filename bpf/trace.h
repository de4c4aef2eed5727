/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The programs on tracepoints and kprobes. */
#ifndef KTALLY_BPF_TRACE_H
#define KTALLY_BPF_TRACE_H

#include "action.h"

/* Does a counter's job: returns whether this occurrence is a sample, standing for those skipped. */
static __always_inline bool is_due(struct kt_percpu *percpu, const volatile struct kt_probe *probe)
{
	__u64 now;

	if (++percpu->unsampled < probe->period)
		return false;
	if (probe->pause_ns) {
		now = bpf_ktime_get_ns();
		if (now < percpu->resume_ns)
			return false;
		percpu->resume_ns = now + probe->pause_ns;
	}
	percpu->weight = percpu->unsampled;
	percpu->unsampled = 0;
	return true;
}

static __always_inline struct kt_percpu *begin_occurrence(__u32 probe)
{
	__u32 index = percpu_index(probe);
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu || !begin_firing(percpu, index))
		return NULL;
	if (is_due(percpu, &plan.probes[probe])) {
		describe_task(percpu);
		return percpu;
	}
	percpu_exit(percpu);
	return NULL;
}

static __noinline void on_tracepoint(struct bpf_raw_tracepoint_args *ctx, __u32 probe)
{
	struct kt_percpu *percpu = begin_occurrence(probe);

	if (!percpu)
		return;
	run_trace_probe(ctx, percpu_index(probe), probe);
	percpu_exit(percpu);
}

/* A kprobe's context has another type on each architecture, so no global function can take it. */
static __noinline void on_kprobe(void *ctx, __u32 probe)
{
	struct kt_percpu *percpu = begin_occurrence(probe);

	if (!percpu)
		return;
	if (IS_X86)
		percpu->flags |= KT_ROW_PAST_BREAKPOINT;
	for (__u32 i = 0; i < plan.probes[probe].action_count; i++)
		run_action(ctx, percpu_index(probe), plan.probes[probe].first_action + i, GENERAL);
	percpu_exit(percpu);
}

#define TRACE_PROGRAMS(probe)                                       \
	SEC("raw_tp")                                               \
	int tracepoint_##probe(struct bpf_raw_tracepoint_args *ctx) \
	{                                                           \
		on_tracepoint(ctx, probe);                          \
		return 0;                                           \
	}                                                           \
                                                                    \
	SEC("kprobe")                                               \
	int kprobe_##probe(void *ctx)                               \
	{                                                           \
		on_kprobe(ctx, probe);                              \
		return 0;                                           \
	}

FOR_EACH_PROBE(TRACE_PROGRAMS)

#endif
