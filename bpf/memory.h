/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The query's own memory, and loads from that and from the kernel's. Nothing else is written to. */
#ifndef KTALLY_BPF_MEMORY_H
#define KTALLY_BPF_MEMORY_H

#include "state.h"

/*
 * The address of a copy of user memory is no address of the kernel's, and carries its own bounds:
 * from the top, 01, the copy's size, the word where it starts, the last bits of its
 * firing's number, and a position in it.
 */
#define COPY_SIZE_SHIFT 48
#define COPY_START_SHIFT 24
#define COPY_FIRING_SHIFT 16
#define COPY_START_MASK 0xffffff

SHARED_ARRAY(memory, 1);

static __always_inline long fail(struct kt_percpu *percpu, enum kt_fault fault, __u64 value)
{
	percpu->new_fault = fault;
	percpu->new_fault_value = value;
	return 0;
}

/* KT_MEMORY_SLACK bytes from there on can be reached. */
static __always_inline __u8 *bytes_at(__u64 offset)
{
	__u32 only = 0;
	__u8 *start;

	if (!plan.geometry.memory_size)
		return NULL;
	start = bpf_map_lookup_elem(&memory, &only);
	keep_in_register(offset);
	return start && offset < plan.geometry.memory_size ? start + offset : NULL;
}

static __always_inline __u64 *words_at(__u64 offset)
{
	return (__u64 *)bytes_at(offset & ~7ULL);
}

static __always_inline __u64 scratch_of(__u32 index, __u64 offset)
{
	return plan.geometry.scratch_start + (__u64)index * plan.geometry.scratch_size + offset;
}

static __always_inline bool ends_string(__u64 word)
{
	return !(word >> 56);
}

/* Returns the number of words. A string that does not fit in `room` of them is cut. */
static __always_inline __u64 copy_string(__u64 *to, const __u64 *from, __u64 room)
{
#pragma nounroll
	for (__u64 i = 0; i < plan.geometry.string_words; i++) {
		__u64 word = from[i], left = room - i;

		/* Or the verifier would follow `room` from one turn to the next. */
		keep_in_register(left);
		if (left == 1)
			word &= ~0ULL >> 8;
		to[i] = word;
		if (ends_string(word))
			return i + 1;
	}
	return 0;
}

static __always_inline bool is_copy(__u64 address)
{
	return USES(KT_OP_COPY_IN) && address >> 62 == 1;
}

static __always_inline __u64 start_of_copy(__u64 address)
{
	return 8 * (address >> COPY_START_SHIFT & COPY_START_MASK);
}

/* How many bytes of the copy there are from that address on: -1, if another firing made it. */
static __always_inline __s64 rest_of_copy(const struct kt_percpu *percpu, __u32 index,
					  __u64 address)
{
	if (start_of_copy(address) - scratch_of(index, 0) >= plan.geometry.scratch_size ||
	    (__u8)(address >> COPY_FIRING_SHIFT) != (__u8)percpu->firings)
		return -1;
	return (__s64)(address >> COPY_SIZE_SHIFT & 0x3fff) - (__u16)address;
}

static __always_inline void *inside_copy(__u64 address)
{
	return bytes_at(start_of_copy(address) + (__u16)address);
}

GLOBAL_FUNCTION long copy_in(__u32 index, __u64 address, __u64 size, __u64 place)
{
	struct kt_percpu *percpu = percpu_at(index);
	__u64 start = scratch_of(index, 8ULL * (__u32)place);
	__u8 *to = bytes_at(start);

	if (!USES(KT_OP_COPY_IN) || !percpu || !to)
		return 0;
	if (size > 8 * (place >> 32))
		return fail(percpu, KT_NO_SCRATCH, size);
	keep_in_register(size);
	if (size > KT_LARGEST_COPY || !plan.can_read_user ||
	    bpf_probe_read_user(to, size, (void *)address))
		return fail(percpu, KT_BAD_USER_ADDRESS, address);
	return (long)(1ULL << 62 | size << COPY_SIZE_SHIFT | start / 8 << COPY_START_SHIFT |
		      (percpu->firings & 0xff) << COPY_FIRING_SHIFT);
}

/* `how` is from kt_load(). */
static __always_inline __u64 load(struct kt_percpu *percpu, __u32 index, __u64 base, __s64 how)
{
	__u64 address = base + (how >> 8), size = ((how - 1) & 7) + 1, spare = 64 - 8 * size;
	void *from = (void *)address;
	__u64 word = 0;

	if (is_copy(address))
		from = rest_of_copy(percpu, index, address) < (__s64)size ? NULL :
									    inside_copy(address);
	if (bpf_probe_read_kernel(&word, size, from))
		return fail(percpu, KT_BAD_ADDRESS, base ? address : 0);
	return how & 16 ? (__u64)((__s64)(word << spare) >> spare) : word;
}

#endif
