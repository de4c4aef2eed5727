/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * An absence is a task's time off the CPU. Its key is parked as it leaves, and counted as it comes
 * back, which is still in another task. The collector reports the absences that have not ended.
 */
#ifndef KTALLY_BPF_ABSENCE_H
#define KTALLY_BPF_ABSENCE_H

#include "ration.h"
#include "throttle.h"
#include "waker.h"

#define BRIEF_NS 50000
#define REPEATS_PER_COUNT 64

static __always_inline bool has_absences(void)
{
	return plan.absence.probe != KT_NO_PROBE;
}

static __always_inline __u32 absence_index(void)
{
	return percpu_index(plan.absence.probe);
}

/* After describe_firing(). */
static __always_inline void describe_absence(struct kt_percpu *percpu)
{
	struct task_struct *task = subject();

	if (plan.absence.has_reasons && BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		percpu->flags |= KT_ROW_IOWAIT;
}

/* Counts the key that is in the per-CPU state, with the thread's waker after it. */
GLOBAL_FUNCTION int count_part(__u64 task, __u64 ns, __u32 flags)
{
	__u32 index = absence_index();
	struct kt_percpu *percpu = has_absences() && ns ? percpu_at(index) : NULL;
	struct kt_thread *thread = percpu ? thread_find(task) : NULL;

	if (!thread)
		return 0;
	percpu->record.label = thread->labels[KT_SLOT_ABSENCE];
	percpu->record.label.flags |= flags;
	if (plan.absence.is_wall && flags & KT_ROW_UNSAMPLED) {
		percpu->record.label.length = percpu->record.label.key_words;
	} else if (has_wakers() && thread->is_parked[KT_SLOT_WAKER] &&
		   !(flags & KT_ROW_THROTTLED)) {
		unpark(index, task, thread, KT_SLOT_WAKER, percpu->record.label.length);
		percpu->record.label.length += thread->labels[KT_SLOT_WAKER].length;
	}
	percpu->amounts.sum = (__s64)ns;
	return table_count(index);
}

/* Before its key is replaced. */
static __always_inline void count_repeats(struct kt_percpu *percpu, struct kt_thread *thread)
{
	if (!thread->repeats.sleeping_ns || !percpu_enter(percpu))
		return;
	unpark(absence_index(), bpf_get_current_task(), thread, KT_SLOT_ABSENCE, 0);
	count_part(bpf_get_current_task(), thread->repeats.sleeping_ns, 0);
	thread->repeats.sleeping_ns = 0;
	percpu_exit(percpu);
}

/*
 * Returns the thread, if its absence is to be counted. It needs no table, so a thread that leaves
 * just before the run begins is parked too.
 */
static __always_inline struct kt_thread *begin_absence(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 index = absence_index();
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_thread *thread;

	if (!percpu || !is_wanted_firing(percpu, index))
		return NULL;
	describe_firing(percpu);
	thread = plan.absence.stack_pause_ns ? current_thread() : NULL;
	if (thread && repeats_last_wait(thread, percpu->now_ns))
		return thread;
	if (thread)
		count_repeats(percpu, thread);
	describe_task(percpu, index);
	describe_absence(percpu);
	if (plan.absence.stack_pause_ns && !stacks_are_due(percpu))
		percpu->flags |= KT_ROW_STACKLESS;
	if (!build_key_to_park(ctx, index, plan.absence.probe))
		return NULL;
	thread = thread_for_current(percpu);
	if (!thread)
		return NULL;
	park(percpu, index, bpf_get_current_task(), thread, KT_SLOT_ABSENCE);
	return thread;
}

/* Counts the time asleep, and then the time spent waiting for a CPU. `ctx` may be NULL. */
static __always_inline void end_absence(struct bpf_raw_tracepoint_args *ctx, __u64 task,
					struct kt_thread *thread, __u64 now)
{
	__u64 woken = thread->woken_ns ?: now, runnable_ns = unreported(woken, now), throttled_ns;
	__u64 sleeping_ns = unreported(thread->off_since_ns, woken);
	struct kt_percpu *percpu = percpu_at(absence_index());

	if (plan.absence.stack_pause_ns && runnable_ns < BRIEF_NS) {
		thread->repeats.runnable_ns += runnable_ns;
		if (thread->repeats.count % REPEATS_PER_COUNT) {
			thread->repeats.sleeping_ns += sleeping_ns;
			return;
		}
		/* A brief wait for a CPU stands for those before it, and shows who had that CPU. */
		runnable_ns = thread->repeats.runnable_ns;
		thread->repeats.runnable_ns = 0;
	}
	if (!percpu || !percpu_enter(percpu))
		return;
	percpu->now_ns = now;
	unpark(absence_index(), task, thread, KT_SLOT_ABSENCE, 0);
	count_part(task, sleeping_ns, 0);
	throttled_ns = throttled_part(thread, runnable_ns);
	if (HAS_THROTTLING)
		count_part(task, throttled_ns, KT_ROW_RUNNABLE | KT_ROW_THROTTLED);
	thread->is_parked[KT_SLOT_WAKER] = false;
	if (has_wakers() && ctx)
		park_waker(ctx, task, true);
	count_part(task, runnable_ns - throttled_ns, KT_ROW_RUNNABLE);
	percpu_exit(percpu);
}

#endif
