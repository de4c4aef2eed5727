/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The programs on perf events: counters, timers and software events. */
#ifndef KTALLY_BPF_SAMPLE_H
#define KTALLY_BPF_SAMPLE_H

#include "entry.h"
#include "wall.h"
#include "weight.h"

#define DATA_TLB_MISS (1ULL << 28) /* PERF_MEM_S(TLB, MISS) */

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

/*
 * The address is then the host's, just out of the guest, or with IBS the guest's own. perf knows,
 * and gives no frames for it: at most a marker.
 */
static __always_inline bool is_from_guest(struct bpf_perf_event_data *ctx)
{
	__u64 frames[2];
	long size;

	if (!(SUBJECT_READ(flags) & PF_VCPU))
		return false;
	size = bpf_get_stack(ctx, frames, sizeof(frames), 0);
	return !size || (size == sizeof(*frames) && frames[0] >= CONTEXT_MARKERS);
}

/* A fault's file is the one that is mapped there, and not its call's. */
static __always_inline void describe_data(struct kt_percpu *percpu, __u32 index, __u64 address,
					  bool is_fault)
{
	percpu->data = address;
	percpu->region = name_region(index, address, false);
	if (is_fault)
		percpu->file = percpu->region >= KT_NAME_LOST ? percpu->region : KT_NAME_NONE;
}

static __always_inline bool missed_tlb(struct bpf_perf_event_data *ctx)
{
	struct bpf_perf_event_data_kern *sample = (struct bpf_perf_event_data_kern *)ctx;

	return BPF_CORE_READ(sample, data, data_src.val) & DATA_TLB_MISS;
}

static __always_inline void describe_sample(struct kt_percpu *percpu, __u32 index,
					    struct bpf_perf_event_data *ctx,
					    const volatile struct kt_probe *probe)
{
	__u64 pc = sampled_pc(ctx);
	/* The kernel has the upper half of the address space on every architecture supported. */
	bool is_kernel = (__s64)pc < 0;

	percpu->kernel_pc = is_kernel ? pc : 0;
	percpu->user_pc = is_kernel ? 0 : pc;
	percpu->flags = is_kernel ? 0 : KT_ROW_USER_MODE;
	if (plan.can_read_kernel && probe->sees_guests && is_from_guest(ctx)) {
		percpu->kernel_pc = percpu->user_pc = 0;
		percpu->flags = KT_ROW_USER_MODE | KT_ROW_GUEST;
	}
	if (USES(KT_OP_CALLER))
		percpu->caller = sampled_caller(ctx);
	describe_task(percpu, index);
	if (IS_X86 && plan.needs_registers && probe->is_hardware && !percpu->flags)
		describe_entry(percpu, ctx);
	if (plan.needs_names && probe->has_address)
		describe_data(percpu, index, ctx->addr, probe->is_fault);
}

static __always_inline void take_sample(struct bpf_perf_event_data *ctx, __u32 probe,
					enum variant variant)
{
	const volatile struct kt_probe *settings = probe_at(probe);
	__u32 index = percpu_index(probe);
	struct kt_percpu *percpu = percpu_at(index);
	bool times_thread = settings->times_threads && !current_is_idle_task();
	__u64 weight = ctx->sample_period;

	if (!percpu)
		return;
	if (plan.can_read_kernel && settings->has_varying_period)
		weight = events_since_last_sample(percpu, ctx);
	percpu->periods += weight;
	if ((settings->keeps_tlb_misses && !missed_tlb(ctx)) ||
	    (settings->times_threads && !times_thread && !settings->keeps_idle))
		return;
	if (!begin_firing(percpu, index)) {
		if (times_thread)
			drop_unwanted_stint(index);
		return;
	}
	percpu->weight = times_thread ? take_unsampled(percpu->now_ns) : weight;
	if (settings->pause_ns && !is_due(percpu, settings)) {
		percpu_exit(percpu);
		return;
	}
	describe_sample(percpu, index, ctx, settings);
	if (variant == PLAIN)
		run_action(ctx, index, 0, PLAIN);
	else
		run_sample_probe(ctx, index, probe);
	percpu_exit(percpu);
}

/* Returning 0 keeps the sample out of perf's ring buffer. */
SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	take_sample(ctx, this_probe(), GENERAL);
	return 0;
}

/* Stands in for on_sample, as probe 0, where the plan allows. */
SEC("perf_event")
int plain_sample(struct bpf_perf_event_data *ctx)
{
	take_sample(ctx, 0, PLAIN);
	return 0;
}

#endif
