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

/*
 * Adds the current thread. Returns 0 if it did, or for a task whose exit is past the point where
 * its entry is removed; otherwise a negative errno.
 *
 * An NMI that lands in the update would add the same key, and so want the bucket lock that its own
 * CPU holds. Linux 5.10 would wait for it for ever.
 */
GLOBAL_FUNCTION int thread_add(int key)
{
	struct kt_lane *first = lane_at(lane_index_of(0));
	struct task_struct *task;
	int failure;

	if (!plan.follows_threads || !first)
		return 0;
	task = current_task();
	if (BPF_CORE_READ(task, flags) & PF_EXITING)
		return 0;
	if (READ_ONCE(first->adding_task) == (__u64)task)
		return -EBUSY;
	WRITE_ONCE(first->adding_task, (__u64)task);
	failure = (int)bpf_map_update_elem(&threads, &key, &new_thread, BPF_NOEXIST);
	WRITE_ONCE(first->adding_task, 0);
	return failure;
}

static __always_inline struct kt_thread *thread_for_current(struct kt_lane *lane)
{
	int key = current_thread_key(), failure;
	struct kt_thread *thread = thread_find(key);

	if (thread)
		return thread;
	failure = thread_add(key);
	/* A firing that interrupted this one may have added it first. */
	thread = thread_find(key);
	if (thread || !failure)
		return thread;
	if (failure == -E2BIG || failure == -ENOMEM)
		lane->lost[KT_LOST_THREAD]++;
	else
		lane->lost[KT_LOST_NESTED]++;
	return NULL;
}

SEC("raw_tp/sched_process_exit")
int forget_thread(struct bpf_raw_tracepoint_args *ctx)
{
	int key = current_thread_key();

	bpf_map_delete_elem(&threads, &key);
	return 0;
}

#endif
