/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * The code at an address, as the unwinder's rules know it. They belong to files: a new process
 * needs nothing from user space, and no rule outlives its mapping.
 */
#ifndef KTALLY_BPF_MAPPING_H
#define KTALLY_BPF_MAPPING_H

#include "vma.h"
#include "walk_state.h"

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

	if (!walk)
		return false;
	/* Most stacks go to and fro between a program and libc. */
	walk->turns += !holds(last_mapping(walk), address);
	mapping = last_mapping(walk);
	if (holds(mapping, address))
		return (int)mapping->is_code;

	vma = vma_near(index, (struct mm_struct *)walk->mm, address);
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
