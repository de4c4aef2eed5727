/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * What a process has mapped at an address, from the kernel's own tree of VMAs.
 *
 * bpf_find_vma() works once for each interrupt. This takes no lock.
 */
#ifndef KTALLY_BPF_VMA_H
#define KTALLY_BPF_VMA_H

#include "state.h"

#define HAS_MAPLE_TREE bpf_core_field_exists(struct mm_struct, mm_mt)
#define TREE_HEIGHT (HAS_MAPLE_TREE ? 8 : 32)
#define FOUND 1 /* added to a VMA's address, where a node's could be meant */

/* A pointer to a node has the node's type in its low byte. */
#define MAPLE_TYPE(pointer) ((pointer) >> 3 & 0xf)
#define MAPLE_LEAF 1
#define MAPLE_WITH_GAPS 3

/* Gives 0 for what cannot be read. It is a call so that there is less to verify. */
GLOBAL_FUNCTION long read_kernel_word(__u64 address)
{
	long word = 0;

	if (plan.needs_vmas)
		bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

#define KERNEL_WORD(pointer, member) \
	((__u64)read_kernel_word((__u64)__builtin_preserve_access_index(&(pointer)->member)))

/* After its parent, a node has the last address of each child but one, and then the children. */
static __always_inline __u64 maple_child(struct kt_percpu *percpu, __u64 node, __u64 address)
{
	__u64 pivots = MAPLE_TYPE(node) == MAPLE_WITH_GAPS ? 9 : 15, i, child;

	bpf_probe_read_kernel(percpu->node, sizeof(percpu->node), (void *)(node & ~0xffULL));
#pragma nounroll
	for (i = 0; i < pivots && percpu->node[1 + i] < address; i++)
		continue;
	child = percpu->node[(1 + pivots + i) % KT_MAPLE_NODE_WORDS];
	return MAPLE_TYPE(node) == MAPLE_LEAF ? child | FOUND : child & ~(__u64)FOUND;
}

static __always_inline __u64 red_black_child(struct rb_node *node, __u64 address)
{
	struct vm_area_struct *vma =
		(void *)node - bpf_core_field_offset(struct vm_area_struct, vm_rb);

	if (address < BPF_CORE_READ(vma, vm_start))
		return (__u64)BPF_CORE_READ(node, rb_left);
	if (address >= BPF_CORE_READ(vma, vm_end))
		return (__u64)BPF_CORE_READ(node, rb_right);
	return (__u64)vma | FOUND;
}

GLOBAL_FUNCTION long descend_vmas(__u32 index, __u64 node, __u64 address)
{
	struct kt_percpu *percpu = percpu_at(index);

	if (!plan.needs_vmas || !percpu || !node)
		return FOUND;
	return (long)(HAS_MAPLE_TREE ? maple_child(percpu, node, address) :
				       red_black_child((struct rb_node *)node, address));
}

static __always_inline __u64 root_of_vmas(struct mm_struct *mm)
{
	return HAS_MAPLE_TREE ? KERNEL_WORD(mm, mm_mt.ma_root) : KERNEL_WORD(mm, mm_rb.rb_node);
}

/* The caller must check that it holds the address. */
static __always_inline struct vm_area_struct *vma_near(__u32 index, struct mm_struct *mm,
						       __u64 address)
{
	__u64 node = root_of_vmas(mm);

#pragma nounroll
	for (int i = 0; i < TREE_HEIGHT && !(node & FOUND); i++)
		node = descend_vmas(index, node, address);
	return (struct vm_area_struct *)(node - FOUND);
}

#endif
