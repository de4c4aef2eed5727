/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* One firing of a probe: claim the lane, then build and count a key for each action. */
#ifndef KTALLY_BPF_ACTION_H
#define KTALLY_BPF_ACTION_H

#include "machine.h"
#include "table.h"

static __always_inline __u32 lane_index_of(__u32 probe)
{
	return probe * plan.geometry.cpus + bpf_get_smp_processor_id();
}

/*
 * The order matters to the collector. It changes `table` and then looks at `writing` from this
 * CPU: a firing that it does not see there has yet to read `table`, and will get the new one.
 */
static __always_inline bool lane_claim(struct kt_lane *lane)
{
	__u32 table;

	if (READ_ONCE(lane->writing)) {
		lane->nested++;
		return false;
	}
	WRITE_ONCE(lane->writing, KT_ENTERING);
	table = READ_ONCE(lane->table);
	WRITE_ONCE(lane->writing, table);
	return table != KT_NO_TABLE;
}

static __always_inline void lane_release(struct kt_lane *lane)
{
	asm volatile("" ::: "memory");
	WRITE_ONCE(lane->writing, KT_NO_TABLE);
}

static __always_inline __u8 take_kernel_stack(void *ctx, struct kt_lane *lane, __u64 *frames,
					      __u64 depth)
{
	long size;

	if (!depth || lane->shape.flags & KT_ROW_USER_MODE)
		return 0;
	if (depth > 1) {
		size = bpf_get_stack(ctx, frames, depth * sizeof(*frames), 0);
		if (size > 0)
			return (__u64)size / sizeof(*frames);
		lane->shape.flags |= KT_ROW_NO_STACK;
	}
	frames[0] = lane->pc;
	return 1;
}

static __always_inline void end_key(struct kt_lane *lane)
{
	__u64 length = key_length(lane);

	keep_in_register(length);
	if (length <= KT_LONGEST_KEY)
		__builtin_memset(&lane->key[length], 0, (KT_BLOCK_WORDS - 1) * sizeof(__u64));
}

static __always_inline int run_action(void *ctx, __u32 lane_index, __u32 number)
{
	const volatile struct kt_action *action = &plan.actions[number % KT_MAX_ACTIONS];
	struct kt_lane *lane = lane_at(lane_index);
	__u32 key_words;
	__u8 depth;

	if (!lane)
		return 0;
	machine_run(lane_index, action);

	key_words = action->key_words % KT_MAX_KEY_WORDS;
	lane->value = (__s64)lane->registers[key_words];
	lane->shape.word = 0;
	lane->shape.action = number;
	lane->shape.key_words = key_words;
	lane->shape.flags = lane->flags;
	if (plan.follows_code) {
		lane->shape.code_epoch = shared.code_epoch;
		lane->now_ns = bpf_ktime_get_ns();
	}

	/* Only its whole stack tells the idle loop from an interrupt that landed on it. */
	depth = lane->flags & KT_ROW_IDLE_TASK ? plan.geometry.full_depth : action->kernel_depth;
	lane->shape.kernel_frames = take_kernel_stack(ctx, lane, &lane->key[key_words], depth);
	end_key(lane);
	return table_count(lane_index, action->aggregation);
}

#endif
