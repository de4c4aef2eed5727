/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The programs on perf events: counters, timers and software events. */
#ifndef KTALLY_BPF_SAMPLE_H
#define KTALLY_BPF_SAMPLE_H

#include "action.h"

/*
 * The two no-ops differ so that clang cannot merge the loads into one with a computed offset,
 * which the verifier forbids on a context.
 */
static __always_inline __u64 sampled_pc(struct bpf_perf_event_data *ctx)
{
	__u64 pc;

	if (bpf_core_field_exists(ctx->regs.ip)) {
		pc = ctx->regs.ip;
		asm volatile("%0 += 0" : "+r"(pc));
	} else {
		pc = ((struct bpf_perf_event_data___pc *)ctx)->regs.pc;
		asm volatile("%0 |= 0" : "+r"(pc));
	}
	return pc;
}

GLOBAL_FUNCTION int sample_action(struct bpf_perf_event_data *ctx, __u32 lane_index, __u32 number)
{
	return run_action(ctx, lane_index, number);
}

static __noinline void on_sample(struct bpf_perf_event_data *ctx, __u32 probe_number)
{
	const volatile struct kt_probe *probe = &plan.probes[probe_number];
	__u32 lane_index = lane_index_of(probe_number);
	struct kt_lane *lane = lane_at(lane_index);

	if (!lane)
		return;
	lane->firings++;
	lane->periods += ctx->sample_period;
	if (!current_is_selected(lane_index) || !lane_claim(lane))
		return;

	lane->weight = ctx->sample_period;
	lane->pc = sampled_pc(ctx);
	/* The kernel has the upper half of the address space on every architecture supported. */
	lane->flags = (__s64)lane->pc >= 0 ? KT_ROW_USER_MODE : 0;
	if (current_is_idle_task())
		lane->flags |= KT_ROW_IDLE_TASK;

	for (__u32 i = 0; i < probe->action_count; i++)
		sample_action(ctx, lane_index, probe->first_action + i);
	lane_release(lane);
}

/*
 * An entry for each probe, because Linux 5.10 has no BPF cookies to tell events apart. Returning 0
 * keeps the sample out of perf's ring buffer.
 */
#define SAMPLE_PROGRAM(probe)                               \
	SEC("perf_event")                                   \
	int sample_##probe(struct bpf_perf_event_data *ctx) \
	{                                                   \
		on_sample(ctx, probe);                      \
		return 0;                                   \
	}

SAMPLE_PROGRAM(0)
SAMPLE_PROGRAM(1)
SAMPLE_PROGRAM(2)
SAMPLE_PROGRAM(3)
SAMPLE_PROGRAM(4)
SAMPLE_PROGRAM(5)
SAMPLE_PROGRAM(6)
SAMPLE_PROGRAM(7)

#endif
