/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Sends user space the registers and memory that it needs, to do what the kernel cannot. */
#ifndef KTALLY_BPF_SNAPSHOT_H
#define KTALLY_BPF_SNAPSHOT_H

#include "mapping.h"

#define RED_ZONE 128 /* below the stack pointer, where an epilogue's rules may still point */
#define LONGEST_COPY (256 << 10)
#define PARTIAL_COPY (32 << 10) /* of a stack whose end is not in sight */
#define SENDERS (1 << 20)

/* Returns the address at which to go on. A page that is not in memory is left out. */
GLOBAL_FUNCTION long send_piece(__u32 index, __u64 from, __u64 to)
{
	__u64 size = KT_CODE_PAGE - from % KT_CODE_PAGE;
	struct walk *walk = walk_at(index);

	size = to - from < size ? to - from : size;
	keep_in_register(size);
	if (!plan.can_read_user || !walk || size > KT_CODE_PAGE)
		return (long)to;
	walk->piece.sender = index;
	walk->piece.number = walk->snapshot.number;
	walk->piece.address = from;
	if (!bpf_probe_read_user(walk->piece.bytes, size, (void *)from) &&
	    bpf_ringbuf_output(&snapshots, &walk->piece,
			       __builtin_offsetof(struct kt_piece, bytes) + size, BPF_RB_NO_WAKEUP))
		walk->snapshot.number = 0;
	return (long)(from + size);
}

GLOBAL_FUNCTION int send_memory(__u32 index, __u64 from, __u64 to)
{
#pragma nounroll
	for (int i = 0; i <= LONGEST_COPY / KT_CODE_PAGE && from != to; i++)
		from = send_piece(index, from, to);
	return 0;
}

/* The number stays 0, or becomes so, unless all of the snapshot finds room. */
static __always_inline bool begin_snapshot(struct walk *walk, __u32 index, __u64 size)
{
	__u64 used = bpf_ringbuf_query(&snapshots, BPF_RB_AVAIL_DATA);

	walk->snapshot.number =
		used + size < plan.snapshot_ring_size ? ++walk->snapshots * SENDERS + index : 0;
	return walk->snapshot.number;
}

static __always_inline bool finish_snapshot(struct walk *walk, enum kt_snapshot_kind kind)
{
	/* The collector would wake itself each time that it went to sleep. */
	__u64 wakeup = walk->snapshot.pid == plan.own_pid ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP;

	walk->snapshot.kind = kind;
	return walk->snapshot.number &&
	       !bpf_ringbuf_output(&snapshots, &walk->snapshot, sizeof(walk->snapshot), wakeup);
}

/* Above the first thread's stack are its arguments and environment, which are of no use. */
static __always_inline __u64 stack_size(struct walk *walk, __u32 index, __u64 sp)
{
	struct mm_struct *mm = (struct mm_struct *)walk->mm;
	__u64 size = KERNEL_WORD(mm, start_stack) - sp;

	if (size <= LONGEST_COPY - RED_ZONE)
		return size;
	find_code(index, sp);
	return last_mapping(walk)->start + last_mapping(walk)->size - sp;
}

/* From the cursor on. Returns whether it was sent. */
GLOBAL_FUNCTION int send_stack(__u32 index)
{
	struct walk *walk = walk_at(index);
	__u64 sp, size;

	if (!walk)
		return false;
	sp = walk->snapshot.cursor.sp;
	size = stack_size(walk, index, sp);
	walk->snapshot.is_short = size > LONGEST_COPY - RED_ZONE;
	size = walk->snapshot.is_short ? PARTIAL_COPY : size;
	/* The rest is for Python's code, which costs many stacks their names if it is lost. */
	if (!begin_snapshot(walk, index, size + plan.snapshot_ring_size / 8))
		return false;
	send_memory(index, sp - RED_ZONE, sp + size);
	return finish_snapshot(walk, KT_SNAPSHOT_STACK);
}

#endif
