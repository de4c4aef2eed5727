/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* How much of a wait for a CPU was a cgroup's limit. Each run queue of a cgroup keeps a total. */
#ifndef KTALLY_BPF_THROTTLE_H
#define KTALLY_BPF_THROTTLE_H

#include "state.h"

#define HAS_THROTTLING \
	(plan.absence.has_reasons && bpf_core_field_exists(struct cfs_rq, throttle_count))

static __always_inline __u64 total_throttled(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return BPF_CORE_READ(queue, throttled_clock_self_time);
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return BPF_CORE_READ(queue, throttled_clock_pelt_time);
	return BPF_CORE_READ(queue, throttled_clock_task_time);
}

static __always_inline void note_runnable(struct task_struct *task, struct kt_thread *thread,
					  __u64 now)
{
	struct cfs_rq *queue;

	thread->woken_ns = now;
	if (!HAS_THROTTLING)
		return;
	queue = BPF_CORE_READ(task, se.cfs_rq);
	thread->queue = (__u64)queue;
	thread->queue_throttled_ns = total_throttled(queue);
	thread->is_throttled = BPF_CORE_READ(queue, throttle_count) > 0;
}

/* The total grows as a stretch ends, so it can include time from before the thread woke. */
static __always_inline __u64 throttled_part(const struct kt_thread *thread, __u64 runnable_ns)
{
	__s64 ns;

	if (!HAS_THROTTLING)
		return 0;
	ns = (__s64)(total_throttled((struct cfs_rq *)thread->queue) - thread->queue_throttled_ns);
	return ns <= 0 ? 0 : (__u64)ns < runnable_ns ? (__u64)ns : runnable_ns;
}

#endif
