/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* What is remembered about a thread between firings. */
#ifndef KTALLY_BPF_THREAD_H
#define KTALLY_BPF_THREAD_H

#include "task.h"

static const union {
	struct kt_thread thread;
	__u64 room[sizeof(struct kt_thread) / 8 + KT_LONGEST_KEY + KT_BLOCK_WORDS];
} new_thread = { .room = { (__u64)KT_BETWEEN_CALLS } }; /* `syscall` comes first */

/* The tid that the user sees, so that the collector can add threads. Otherwise a negative one. */
static __always_inline int thread_key(struct task_struct *task)
{
	int tid = task_tid(task);

	return tid == OUTSIDE_NAMESPACE ? -BPF_CORE_READ(task, pid) : tid;
}

static __always_inline int current_thread_key(void)
{
	int tid = current_tid();

	return tid == OUTSIDE_NAMESPACE ? -(int)bpf_get_current_pid_tgid() : tid;
}

static __always_inline struct kt_thread *thread_find(int key)
{
	return bpf_map_lookup_elem(&threads, &key);
}

/* Returns 0 if it did, or for a task whose exit is past the point where its entry is removed. */
GLOBAL_FUNCTION int thread_add(int key)
{
	struct task_struct *task;

	if (!plan.follows_threads)
		return 0;
	task = current_task();
	if (BPF_CORE_READ(task, flags) & PF_EXITING)
		return 0;
	return (int)bpf_map_update_elem(&threads, &key, &new_thread, BPF_NOEXIST);
}

static __always_inline struct kt_thread *thread_for_current(struct kt_lane *lane)
{
	int key = current_thread_key();
	struct kt_thread *thread = thread_find(key);

	if (thread)
		return thread;
	if (thread_add(key))
		lane->lost[KT_LOST_THREAD]++;
	return thread_find(key);
}

SEC("raw_tp/sched_process_exit")
int forget_thread(struct bpf_raw_tracepoint_args *ctx)
{
	int key = current_thread_key();

	bpf_map_delete_elem(&threads, &key);
	return 0;
}

#endif
