/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* A key can be computed only while its task runs, so it is parked in a slot of the kt_thread. */
#ifndef KTALLY_BPF_PARK_H
#define KTALLY_BPF_PARK_H

#include "action.h"

static __always_inline __u64 part_after(__u64 mark, __u64 from, __u64 to)
{
	from = from > mark ? from : mark;
	return to > from ? to - from : 0;
}

/* The collector has reported whatever came before `reported_ns`. */
static __always_inline __u64 unreported(__u64 from, __u64 to)
{
	return part_after(READ_ONCE(shared.reported_ns), from, to);
}

enum direction {
	FROM_THREAD,
	TO_THREAD,
};

GLOBAL_FUNCTION int move_block(__u32 index, __u64 task, __u64 in_key, __u64 in_thread,
			       int direction)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_thread *thread = thread_find(task);

	/* Linux 5.10 cannot tell that no number is less than 0. */
	if (!percpu || !thread || !plan.geometry.parked_words ||
	    in_thread >= plan.geometry.parked_words || in_key >= KT_LONGEST_KEY)
		return 0;
	if (direction == TO_THREAD)
		__builtin_memcpy(&thread->keys[in_thread], &percpu->record.key[in_key],
				 KT_BLOCK_WORDS * sizeof(__u64));
	else
		__builtin_memcpy(&percpu->record.key[in_key], &thread->keys[in_thread],
				 KT_BLOCK_WORDS * sizeof(__u64));
	return 0;
}

/* The upper half of `places` is the first word's in the per-CPU key, the lower in the thread's. */
GLOBAL_FUNCTION int move_key(__u32 index, __u64 task, __u64 places, __u32 length, int direction)
{
	for (__u64 i = 0; i < plan.geometry.longest_slot && i < length; i += KT_BLOCK_WORDS)
		move_block(index, task, (places >> 32) + i, (__u32)places + i, direction);
	return 0;
}

static __always_inline void park(struct kt_percpu *percpu, __u32 index, __u64 task,
				 struct kt_thread *thread, enum kt_slot slot)
{
	thread->labels[slot] = percpu->record.label;
	move_key(index, task, plan.geometry.slot_starts[slot], percpu->record.label.length,
		 TO_THREAD);
	thread->is_parked[slot] = true;
}

/* Puts it in the per-CPU key, from that word on. */
static __always_inline void unpark(__u32 index, __u64 task, const struct kt_thread *thread,
				   enum kt_slot slot, __u64 word)
{
	move_key(index, task, word << 32 | plan.geometry.slot_starts[slot],
		 thread->labels[slot].length, FROM_THREAD);
}

/* Of the probe's first action. Returns whether there is one. */
GLOBAL_FUNCTION int build_key_to_park(struct bpf_raw_tracepoint_args *ctx, __u32 index, __u32 probe)
{
	return probe_at(probe)->action_count &&
	       build_key(ctx, index, probe_at(probe)->first_action, GENERAL);
}

#endif
