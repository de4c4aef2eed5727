/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * The map of threads, which holds their state between firings. The key is a task's address,
 * because an exec gives a thread its leader's id in the middle of the call.
 */
#ifndef KTALLY_BPF_THREAD_H
#define KTALLY_BPF_THREAD_H

#include "task.h"

static __always_inline struct kt_thread *thread_find(__u64 task)
{
	return bpf_map_lookup_elem(&threads, &task);
}

static __always_inline struct kt_thread *current_thread(void)
{
	return thread_find(bpf_get_current_task());
}

static __always_inline void forget_current_thread(void)
{
	__u64 task = bpf_get_current_task();

	bpf_map_delete_elem(&threads, &task);
}

/*
 * Adds the current thread. Returns 0 if it did, or for a task whose exit is past the point where
 * its entry is removed; otherwise a negative errno.
 *
 * An NMI that lands in the update would add the same key, and so want the bucket lock that its own
 * CPU holds. Linux 5.10 would wait for it for ever.
 */
GLOBAL_FUNCTION int thread_add(void)
{
	struct kt_percpu *first = percpu_at(percpu_index(0));
	struct task_struct *task;
	int failure;

	if (!plan.follows_threads || !first)
		return 0;
	task = current_task();
	if (!plan.absence.is_wall && BPF_CORE_READ(task, flags) & PF_EXITING)
		return 0;
	if (READ_ONCE(first->adding_task) == (__u64)task)
		return -EBUSY;
	WRITE_ONCE(first->adding_task, (__u64)task);
	failure = (int)bpf_map_update_elem(&threads, &task, zeroes, BPF_NOEXIST);
	WRITE_ONCE(first->adding_task, 0);
	return failure;
}

static __always_inline struct kt_thread *thread_for_current(struct kt_percpu *percpu)
{
	struct kt_thread *thread = current_thread();
	int failure;

	if (thread)
		return thread;
	failure = thread_add();
	/* A firing that interrupted this one may have added it first. */
	thread = current_thread();
	if (thread || !failure)
		return thread;
	if (failure == -E2BIG || failure == -ENOMEM)
		percpu->lost[KT_LOST_THREAD]++;
	else
		percpu->lost[KT_LOST_NESTED]++;
	return NULL;
}

static __always_inline bool has_span(void)
{
	return plan.span.probe != KT_NO_PROBE;
}

static __always_inline __u32 span_index(void)
{
	return percpu_index(plan.span.probe);
}

/* The span that the running task is in, or NULL. */
static __always_inline struct kt_span *current_span(void)
{
	struct kt_percpu *percpu = has_span() ? percpu_at(span_index()) : NULL;
	struct kt_thread *thread;

	if (!percpu || subject_is_sleeper())
		return NULL;
	if (READ_ONCE(percpu->span.start_ns))
		return &percpu->span;
	thread = percpu->has_resumed_span ? current_thread() : NULL;
	return thread && thread->span.start_ns ? &thread->span : NULL;
}

SEC("raw_tp")
int forget_thread(struct bpf_raw_tracepoint_args *ctx)
{
	struct kt_thread *thread = current_thread();

	/* If its last arrival was not seen, its last switch must still count that absence. */
	if (!shared.has_stopped && thread && !thread->off_since_ns)
		forget_current_thread();
	return 0;
}

#endif
