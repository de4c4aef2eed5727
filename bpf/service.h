/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Programs that are never attached: the collector calls them, through BPF_PROG_TEST_RUN. */
#ifndef KTALLY_BPF_SERVICE_H
#define KTALLY_BPF_SERVICE_H

#include "action.h"
#include "entry.h"

/* Called on the lane's own CPU, so the interrupt that gets it there is also the memory barrier. */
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

#define holder_of(pointer, type, member) \
	((type *)((void *)(pointer)-bpf_core_field_offset(type, member)))

/* No helper of Linux 5.10 finds a task by its id, but an open /proc/PID/task/TID leads to it. */
static __always_inline struct task_struct *task_of_folder(__u64 fd)
{
	struct task_struct *collector = current_task();
	struct file *folder = (void *)read_word(BPF_CORE_READ(collector, files, fdt, fd), fd);
	struct proc_inode *inode =
		holder_of(BPF_CORE_READ(folder, f_inode), struct proc_inode, vfs_inode);
	struct hlist_node *link = BPF_CORE_READ(inode, pid, tasks[0].first);

	return link ? holder_of(link, struct task_struct, pid_links) : NULL;
}

/* Returns whether the thread is asleep. */
SEC("raw_tp")
int examine_thread(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = task_of_folder(ctx->args[0]);

	if (!task)
		return false;
	shared.examined = (struct kt_examined){
		.task = (__u64)task,
		.switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw),
	};
	BPF_CORE_READ_STR_INTO(&shared.examined.comm, task, comm);
	return task_state(task) != TASK_RUNNING && !(BPF_CORE_READ(task, flags) & PF_EXITING);
}

/* BEGIN and END. Each has one lane, whichever CPU the collector is on. */
static __noinline void on_call(struct bpf_raw_tracepoint_args *ctx, __u32 probe)
{
	__u32 index = ctx->args[0];
	struct kt_percpu *percpu = percpu_at(index);

	if (probe == KT_NO_PROBE || !percpu || !percpu_enter(percpu))
		return;
	describe_firing(percpu);
	percpu->firings++;
	run_trace_probe(ctx, index, probe);
	percpu_exit(percpu);
}

SEC("raw_tp")
int on_begin(struct bpf_raw_tracepoint_args *ctx)
{
	on_call(ctx, plan.begin_probe);
	return 0;
}

SEC("raw_tp")
int on_end(struct bpf_raw_tracepoint_args *ctx)
{
	on_call(ctx, plan.end_probe);
	return 0;
}

#endif
