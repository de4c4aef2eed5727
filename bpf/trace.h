/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The programs on tracepoints and kprobes. */
#ifndef KTALLY_BPF_TRACE_H
#define KTALLY_BPF_TRACE_H

#include "action.h"
#include "weight.h"

static __always_inline struct kt_percpu *begin_occurrence(void *ctx, __u32 probe)
{
	__u32 index = percpu_index(probe);
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu || !begin_firing(percpu, index))
		return NULL;
	if (is_due(percpu, probe_at(probe))) {
		describe_task(percpu, index);
		percpu->context = (__u64)ctx;
		if (USES(KT_OP_SITE))
			percpu->site = this_site(ctx);
		return percpu;
	}
	percpu_exit(percpu);
	return NULL;
}

SEC("raw_tp")
int on_tracepoint(struct bpf_raw_tracepoint_args *ctx)
{
	struct kt_percpu *percpu = begin_occurrence(ctx, this_probe());

	if (!percpu)
		return 0;
#pragma unroll
	for (int i = 0; i < KT_HOOK_ARGUMENTS; i++) {
		if (probe_at(this_probe())->hook_arguments & 1 << i)
			percpu->hook_arguments[i] = READ_ONCE(ctx->args[i]);
	}
	run_trace_probe(ctx, percpu_index(this_probe()), this_probe());
	percpu_exit(percpu);
	return 0;
}

static __always_inline int count_function(void *ctx)
{
	struct kt_percpu *percpu = begin_occurrence(ctx, this_probe());

	if (!percpu)
		return 0;
	if (probe_at(this_probe())->is_past_breakpoint)
		percpu->flags |= KT_ROW_PAST_BREAKPOINT;
	run_kprobe(ctx, percpu_index(this_probe()), this_probe());
	percpu_exit(percpu);
	return 0;
}

SEC("kprobe")
int on_kprobe(void *ctx)
{
	return count_function(ctx);
}

/* The same, for a link that holds many functions. The kernel is told which as it loads one. */
SEC("kprobe.multi")
int on_kprobes(void *ctx)
{
	return count_function(ctx);
}

#endif
