/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * What a process has mapped at an address, from the kernel's own tree of VMAs. So rules belong to
 * files: a new process needs nothing from user space, and no rule outlives its mapping.
 *
 * bpf_find_vma() works once for each interrupt. This takes no lock, and checks what it finds.
 */
#ifndef KTALLY_BPF_VMA_H
#define KTALLY_BPF_VMA_H

#include "walk_state.h"

#define HAS_MAPLE_TREE bpf_core_field_exists(struct mm_struct, mm_mt)
#define TREE_HEIGHT (HAS_MAPLE_TREE ? 8 : 32)
#define FOUND 1 /* added to a VMA's address, where a node's could be meant */

/* A pointer to a node has the node's type in its low byte. */
#define MAPLE_TYPE(pointer) ((pointer) >> 3 & 0xf)
#define MAPLE_LEAF 1
#define MAPLE_WITH_GAPS 3

/* After its parent, a node has the last address of each child but one, and then the children. */
static __always_inline __u64 maple_child(struct walk *walk, __u64 node, __u64 address)
{
	__u64 pivots = MAPLE_TYPE(node) == MAPLE_WITH_GAPS ? 9 : 15, i, child;

	bpf_probe_read_kernel(walk->node, sizeof(walk->node), (void *)(node & ~0xffULL));
#pragma nounroll
	for (i = 0; i < pivots && walk->node[1 + i] < address; i++)
		continue;
	child = walk->node[(1 + pivots + i) % MAPLE_NODE_WORDS];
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
	struct walk *walk = walk_at(index);

	if (!walk || !node)
		return FOUND;
	return (long)(HAS_MAPLE_TREE ? maple_child(walk, node, address) :
				       red_black_child((struct rb_node *)node, address));
}

static __always_inline __u64 root_of_vmas(struct mm_struct *mm)
{
	return HAS_MAPLE_TREE ? KERNEL_WORD(mm, mm_mt.ma_root) : KERNEL_WORD(mm, mm_rb.rb_node);
}

static __always_inline __u64 file_key(struct inode *inode)
{
	__u64 seconds, nanoseconds;

	if (bpf_core_field_exists(inode->i_mtime_sec)) {
		seconds = KERNEL_WORD(inode, i_mtime_sec);
		nanoseconds = KERNEL_WORD(inode, i_mtime_nsec);
	} else if (bpf_core_field_exists(inode->i_mtime)) {
		seconds = KERNEL_WORD(inode, i_mtime.tv_sec);
		nanoseconds = KERNEL_WORD(inode, i_mtime.tv_nsec);
	} else {
		seconds = KERNEL_WORD(inode, __i_mtime.tv_sec);
		nanoseconds = KERNEL_WORD(inode, __i_mtime.tv_nsec);
	}
	return kt_file_key(KERNEL_WORD(inode, i_ino), KERNEL_WORD(inode, i_size), seconds,
			   nanoseconds);
}

static __always_inline struct mapping *last_mapping(struct walk *walk)
{
	return &walk->mappings[walk->turns & 1];
}

static __always_inline bool holds(const struct mapping *mapping, __u64 address)
{
	return address - mapping->start < mapping->size;
}

/* Returns whether there is code at the address. last_mapping() is what is there, code or not. */
GLOBAL_FUNCTION int find_code(__u32 index, __u64 address)
{
	struct walk *walk = walk_at(index);
	struct vm_area_struct *vma;
	struct mapping *mapping;
	struct file *file;
	__u64 node;

	if (!walk)
		return false;
	/* Most stacks go to and fro between a program and libc. */
	walk->turns += !holds(last_mapping(walk), address);
	mapping = last_mapping(walk);
	if (holds(mapping, address))
		return (int)mapping->is_code;

	node = root_of_vmas((struct mm_struct *)walk->mm);
#pragma nounroll
	for (int i = 0; i < TREE_HEIGHT && !(node & FOUND); i++)
		node = descend_vmas(index, node, address);
	vma = (struct vm_area_struct *)(node - FOUND);
	mapping->start = KERNEL_WORD(vma, vm_start);
	mapping->size = KERNEL_WORD(vma, vm_end) - mapping->start;
	mapping->is_code = KERNEL_WORD(vma, vm_flags) & VM_EXEC;
	mapping->owner = walk->snapshot.process_key;
	mapping->bias = 0;
	file = (struct file *)KERNEL_WORD(vma, vm_file);
	if (file) {
		mapping->owner = file_key((struct inode *)KERNEL_WORD(file, f_inode));
		mapping->bias = mapping->start - KERNEL_WORD(vma, vm_pgoff) * plan.page_size;
	}
	walk->owners = kt_hash_word(walk->owners, mapping->owner + mapping->bias);
	return holds(mapping, address) && mapping->is_code;
}

#endif
