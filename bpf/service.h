/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Programs that are never attached: the collector calls them, through BPF_PROG_TEST_RUN. */
#ifndef KTALLY_BPF_SERVICE_H
#define KTALLY_BPF_SERVICE_H

#include "task.h"

/* Called on the lane's own CPU, so the interrupt that gets it there is also the memory barrier. */
SEC("raw_tp")
int table_in_use(struct bpf_raw_tracepoint_args *ctx)
{
	struct kt_lane *lane = lane_at(ctx->args[0]);

	return lane ? (int)READ_ONCE(lane->writing) : KT_NO_TABLE;
}

/* The kernel names one address in microseconds. Reading /proc/kallsyms takes tens of milliseconds. */
SEC("raw_tp")
int name_address(struct bpf_raw_tracepoint_args *ctx)
{
	static const char format[] = "%pS";
	__u64 address = ctx->args[0];

	return (int)bpf_snprintf(shared.name, sizeof(shared.name), format, &address,
				 sizeof(address));
}

SEC("raw_tp")
int find_namespace(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = current_task();

	shared.namespace_level = BPF_CORE_READ(task, thread_pid, level);
	return 0;
}

#endif
