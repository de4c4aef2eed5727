/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * Puts a thread that was asleep before the run through the same filter and the same action as one
 * that leaves the CPU. It is a part of on_switch, since loading those again would take milliseconds.
 */
#ifndef KTALLY_BPF_SLEEPER_H
#define KTALLY_BPF_SLEEPER_H

#include "absence.h"
#include "span.h"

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

static __always_inline bool sleeper_fills_slot(struct task_struct *task, __s64 syscall)
{
	long state = task_state(task);

	if (state == TASK_RUNNING || state & (TASK_PARKED | TASK_WAKING | TASK_NEW) ||
	    BPF_CORE_READ(task, flags) & PF_EXITING)
		return false;
	/* A stopped thread is between calls, though its registers show the last one. */
	return shared.sleeper.slot == KT_SLOT_ABSENCE ||
	       (!(state & TASK_STOPPED_OR_TRACED) && syscall >= 0 && syscall_is_wanted(syscall));
}

static __always_inline bool build_sleeper_key(struct bpf_raw_tracepoint_args *ctx,
					      struct task_struct *task)
{
	__u32 index = plan.geometry.percpu_count - 1;
	__u32 probe = shared.sleeper.slot == KT_SLOT_ABSENCE ? plan.absence.probe : plan.span.probe;
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu)
		return false;
	describe_firing(percpu);
	percpu->syscall = subject_syscall();
	if (!sleeper_fills_slot(task, percpu->syscall) ||
	    !subject_is_wanted(probe * plan.geometry.cpus + task_cpu(task)))
		return false;
	if (plan.describes_calls)
		describe_call(index);
	describe_absence(percpu);
	return build_key_to_park(ctx, index, probe);
}

/* Returns whether the thread is wanted. If so, the last per-CPU state has a key, and its call. */
static __always_inline bool examine_sleeper(struct bpf_raw_tracepoint_args *ctx, __u64 folder)
{
	struct task_struct *task = task_of_folder(folder);
	bool is_wanted;

	if (!task)
		return false;
	shared.sleeper.task = (__u64)task;
	shared.sleeper.switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
	shared.sleeper.examiner = bpf_get_current_task();
	is_wanted = build_sleeper_key(ctx, task);
	shared.sleeper.examiner = 0;
	return is_wanted;
}

#endif
