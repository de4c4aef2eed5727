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

static __always_inline __u64 sampled_caller(struct bpf_perf_event_data *ctx)
{
	__u64 frames[2];

	return bpf_get_stack(ctx, frames, sizeof(frames), 0) == sizeof(frames) ? frames[1] : 0;
}

static __always_inline void describe_sample(struct kt_lane *lane, struct bpf_perf_event_data *ctx)
{
	__u64 pc = sampled_pc(ctx);
	/* The kernel has the upper half of the address space on every architecture supported. */
	bool is_kernel = (__s64)pc < 0;

	lane->weight = ctx->sample_period;
	lane->kernel_pc = is_kernel ? pc : 0;
	lane->user_pc = is_kernel ? 0 : pc;
	lane->flags = is_kernel ? 0 : KT_ROW_USER_MODE;
	if (USES(KT_OP_CALLER))
		lane->caller = sampled_caller(ctx);
}

static __always_inline void take_sample(struct bpf_perf_event_data *ctx, __u32 probe,
					enum reach reach)
{
	__u32 lane_index = lane_index_of(probe);
	struct kt_lane *lane = lane_at(lane_index);

	if (!lane)
		return;
	lane->periods += ctx->sample_period;
	if (!begin_firing(lane, lane_index))
		return;
	describe_sample(lane, ctx);
	describe_task(lane);
	if (reach == PLAIN)
		run_action(ctx, lane_index, 0, PLAIN);
	else
		run_sample_probe(ctx, lane_index, probe);
	lane_release(lane);
}

static __noinline void on_sample(struct bpf_perf_event_data *ctx, __u32 probe)
{
	take_sample(ctx, probe, GENERAL);
}

/* Returning 0 keeps the sample out of perf's ring buffer. */
#define SAMPLE_PROGRAM(probe)                               \
	SEC("perf_event")                                   \
	int sample_##probe(struct bpf_perf_event_data *ctx) \
	{                                                   \
		on_sample(ctx, probe);                      \
		return 0;                                   \
	}

FOR_EACH_PROBE(SAMPLE_PROGRAM)

/* Stands in for sample_0 where the plan allows. */
SEC("perf_event")
int plain_sample(struct bpf_perf_event_data *ctx)
{
	take_sample(ctx, 0, PLAIN);
	return 0;
}

#endif
