/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The programs on tracepoints and kprobes. */
#ifndef KTALLY_BPF_TRACE_H
#define KTALLY_BPF_TRACE_H

#include "action.h"

/* Does a counter's job: returns whether this occurrence is a sample, standing for those skipped. */
static __always_inline bool is_due(struct kt_lane *lane, const volatile struct kt_probe *probe)
{
	__u64 now;

	if (++lane->unsampled < probe->period)
		return false;
	if (probe->pause_ns) {
		now = bpf_ktime_get_ns();
		if (now < lane->resume_ns)
			return false;
		lane->resume_ns = now + probe->pause_ns;
	}
	lane->weight = lane->unsampled;
	lane->unsampled = 0;
	return true;
}

static __always_inline struct kt_lane *begin_occurrence(__u32 probe)
{
	__u32 lane_index = lane_index_of(probe);
	struct kt_lane *lane = lane_at(lane_index);

	if (!lane || !begin_firing(lane, lane_index))
		return NULL;
	if (is_due(lane, &plan.probes[probe])) {
		describe_task(lane);
		return lane;
	}
	lane_release(lane);
	return NULL;
}

static __noinline void on_tracepoint(struct bpf_raw_tracepoint_args *ctx, __u32 probe)
{
	struct kt_lane *lane = begin_occurrence(probe);

	if (!lane)
		return;
	run_trace_probe(ctx, lane_index_of(probe), probe);
	lane_release(lane);
}

/* A kprobe's context has another type on each architecture, so no global function can take it. */
static __noinline void on_kprobe(void *ctx, __u32 probe)
{
	struct kt_lane *lane = begin_occurrence(probe);

	if (!lane)
		return;
	if (IS_X86)
		lane->flags |= KT_ROW_PAST_BREAKPOINT;
	for (__u32 i = 0; i < plan.probes[probe].action_count; i++)
		run_action(ctx, lane_index_of(probe), plan.probes[probe].first_action + i, GENERAL);
	lane_release(lane);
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
