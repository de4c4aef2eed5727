/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Where in the subject's memory an address lies. */
#ifndef KTALLY_BPF_REGION_H
#define KTALLY_BPF_REGION_H

#include "file.h"
#include "vma.h"

#define STACK_REACH (128 << 10) /* how far below its pointer a stack is written */
#define LARGEST_STACK (1 << 30)

/* The C libraries put a thread's own data just above its stack, in the same mapping. */
static __always_inline bool is_on_own_stack(__u64 address, __u64 start, __u64 end)
{
	__u64 sp = stack_pointer_in(user_regs()), top = thread_pointer(subject());

	return start <= sp && sp < top && top < end && address + STACK_REACH >= sp && address < top;
}

/* The first thread's stack grows only after the fault. */
static __always_inline bool extends_stack(struct mm_struct *mm, __u64 address)
{
	return KERNEL_WORD(mm, start_stack) - address < LARGEST_STACK &&
	       address + STACK_REACH >= stack_pointer_in(user_regs());
}

/* A thread's stack is told only to that thread, so `is_shared` makes the answer the same for all. */
GLOBAL_FUNCTION long name_region(__u32 index, __u64 address, int is_shared)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct task_struct *task = subject();
	struct vm_area_struct *vma;
	struct mm_struct *mm;
	__u64 start, end, file;

	if (!plan.needs_vmas || !percpu || !address)
		return KT_NAME_UNKNOWN;
	if ((__s64)address < 0)
		return KT_NAME_KERNEL;
	mm = (struct mm_struct *)KERNEL_WORD(task, mm);
	if (KERNEL_WORD(mm, start_brk) <= address && address < KERNEL_WORD(mm, brk))
		return KT_NAME_HEAP;
	vma = vma_near(index, mm, address);
	start = KERNEL_WORD(vma, vm_start);
	end = KERNEL_WORD(vma, vm_end);
	if (address < start || address >= end)
		return extends_stack(mm, address) ? KT_NAME_STACK : KT_NAME_UNKNOWN;
	file = KERNEL_WORD(vma, vm_file);
	if (file)
		return name_file(index, file, percpu->now_ns);
	if (KERNEL_WORD(vma, vm_flags) & VM_GROWSDOWN ||
	    (!is_shared && is_on_own_stack(address, start, end)))
		return KT_NAME_STACK;
	return KT_NAME_ANON;
}

#endif
