/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * The time between a thread's absences, for the event wall. A sample weighs the thread's time on
 * the CPU since its last one, not the clock's period, so that its rows add up to its life.
 */
#ifndef KTALLY_BPF_WALL_H
#define KTALLY_BPF_WALL_H

#include "absence.h"

/* A kernel may not show every switch. This is when the running task came back, if that was one. */
static __always_inline __u64 unseen_arrival(const struct kt_thread *thread, __u64 now)
{
	struct task_struct *task = current_task();
	__u64 ran_ns = BPF_CORE_READ(task, se.sum_exec_runtime) -
		       (thread->runtime_ns ?: BPF_CORE_READ(task, se.prev_sum_exec_runtime));
	__u64 most_ns = unreported(thread->woken_ns ?: thread->off_since_ns, now);

	return now - (ran_ns < most_ns ? ran_ns : most_ns);
}

/* What ran until then was some other task, so it is no part of this one's stint. */
static __always_inline void begin_unseen_stint(__u64 arrived_ns)
{
	struct kt_percpu *percpu = percpu_at(absence_index());

	if (percpu && percpu->running_since_ns < arrived_ns)
		percpu->running_since_ns = arrived_ns;
}

/* Returns the running task's time since the last switch or sample on this CPU. */
static __always_inline __u64 take_stint(__u64 now)
{
	struct kt_percpu *percpu = percpu_at(absence_index());
	__u64 ns;

	if (!percpu)
		return 0;
	ns = part_after(READ_ONCE(shared.start_ns), percpu->running_since_ns, now);
	percpu->running_since_ns = now;
	return ns;
}

/* A task can change its name or its cgroup, and be wanted by the time of its next sample. */
static __always_inline void drop_unwanted_stint(__u32 index)
{
	if (!subject_is_wanted(index))
		take_stint(bpf_ktime_get_ns());
}

static __always_inline __u64 take_unsampled(__u64 now)
{
	struct kt_thread *thread = current_thread();
	__u64 ns;

	if (thread && thread->off_since_ns)
		begin_unseen_stint(unseen_arrival(thread, now));
	ns = take_stint(now);
	if (thread) {
		ns += thread->unsampled_ns;
		thread->unsampled_ns = 0;
	}
	return ns;
}

/* As it first leaves the CPU: how long a thread that began during the run waited to get one. */
static __always_inline __u64 first_wait(__u64 arrived_ns)
{
	struct task_struct *task = current_task();
	__u64 born_ns = BPF_CORE_READ(task, start_time);

	if (BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw) != 1 ||
	    born_ns < READ_ONCE(shared.start_ns))
		return 0;
	return part_after(0, born_ns, arrived_ns);
}

/* After begin_absence(), whose result `thread` is. No stack is known for a thread's two ends. */
static __always_inline void wall_switch_out(struct kt_thread *thread, bool is_dead, __u64 now)
{
	struct kt_percpu *percpu = percpu_at(absence_index());
	__u64 stint_ns = take_stint(now), task = bpf_get_current_task(), arrived_ns;

	if (!percpu)
		return;
	arrived_ns = percpu->switched_ns;
	percpu->switched_ns = now;
	if (!thread || !percpu_enter(percpu))
		return;
	thread->unsampled_ns += stint_ns;
	count_part(task, first_wait(arrived_ns) + (is_dead ? thread->repeats.runnable_ns : 0),
		   KT_ROW_UNSAMPLED | KT_ROW_RUNNABLE);
	if (is_dead)
		count_part(task, thread->unsampled_ns, KT_ROW_UNSAMPLED);
	percpu_exit(percpu);
}

#endif
