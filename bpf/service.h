/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Programs that are never attached: the collector calls them, through BPF_PROG_TEST_RUN. */
#ifndef KTALLY_BPF_SERVICE_H
#define KTALLY_BPF_SERVICE_H

#include "action.h"
#include "entry.h"

/* Called on the state's own CPU, so the interrupt that gets it there is also the memory barrier. */
SEC("raw_tp")
int table_in_use(struct bpf_raw_tracepoint_args *ctx)
{
	struct kt_percpu *percpu = percpu_at(ctx->args[0]);

	return percpu ? (int)READ_ONCE(percpu->writing) : KT_NO_TABLE;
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

/* Returns what would be this very call's number, if the top of the stack were where the argument says. */
SEC("raw_tp")
int find_registers(struct bpf_raw_tracepoint_args *ctx)
{
	shared.stack_top = ctx->args[0];
	shared.syscall_stub = find_syscall_stub();
	return saved_syscall_number(user_regs());
}

/*
 * How often a return probe had no room to follow a call. Before Linux 6.7, no system call tells.
 * The argument is the descriptor of its perf event, or with bit 32 set, of its link.
 */
SEC("raw_tp")
int missed_returns(struct bpf_raw_tracepoint_args *ctx)
{
	struct file *file = file_of((__u32)ctx->args[0]);
	void *holder = BPF_CORE_READ(file, private_data);
	struct trace_probe_event *event;
	struct trace_kprobe *kprobe;

	if (ctx->args[0] >> 32)
		return bpf_core_field_exists(struct bpf_kprobe_multi_link, fp) ?
			       (int)BPF_CORE_READ((struct bpf_kprobe_multi_link *)holder,
						  fp.nmissed) :
			       0;
	event = holder_of(BPF_CORE_READ((struct perf_event *)holder, tp_event),
			  struct trace_probe_event, call);
	kprobe = holder_of(BPF_CORE_READ(event, probes.next), struct trace_kprobe, tp.list);
	return BPF_CORE_READ(kprobe, rp.nmissed) + (int)BPF_CORE_READ(kprobe, rp.kp.nmissed);
}

/* BEGIN and END. The argument names their one per-CPU state, whichever CPU the collector is on. */
SEC("raw_tp")
int on_request(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 index = ctx->args[0];
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu || !percpu_enter(percpu))
		return 0;
	describe_firing(percpu);
	percpu->firings++;
	run_trace_probe(ctx, index, this_probe());
	percpu_exit(percpu);
	return 0;
}

#endif
