/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The registers that a task had in user mode, on x86_64, arm64 and riscv64. */
#ifndef KTALLY_BPF_REGS_H
#define KTALLY_BPF_REGS_H

#include "task.h"

#define IS_X86 bpf_core_field_exists(struct pt_regs, orig_ax)
#define IS_ARM64 bpf_core_field_exists(struct pt_regs___arm64, syscallno)

#define X86_SAVED_REGISTERS 21
#define X86_TS_COMPAT 0x2
#define X86_USER32_CS 0x23
#define ARM64_TIF_32BIT (1 << 22)
#define RISCV_CAUSE_SYSCALL 8

/* bpf_task_pt_regs() is too new. The collector finds the offset by trying: see find_registers. */
static __always_inline void *user_regs(void)
{
	return untyped(SUBJECT_READ(stack)) + shared.stack_top - bpf_core_type_size(struct pt_regs);
}

static __always_inline __u64 read_word(const void *words, __u64 index)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), words + index * sizeof(word));
	return word;
}

static __always_inline bool is_32_bit_call(void)
{
	if (IS_X86)
		return SUBJECT_READ(thread_info.status) & X86_TS_COMPAT;
	return IS_ARM64 && SUBJECT_READ(thread_info.flags) & ARM64_TIF_32BIT;
}

static __always_inline __s64 syscall_id(__u32 number)
{
	if (number >= KT_SYSCALL_32)
		return KT_SYSCALL_RAW + number;
	return is_32_bit_call() ? KT_SYSCALL_32 + number : number;
}

/* -1 if the task came in by an interrupt or a fault. */
static __always_inline __s32 saved_syscall_number(void *regs)
{
	if (IS_X86)
		return (__s32)BPF_CORE_READ((struct pt_regs *)regs, orig_ax);
	if (IS_ARM64)
		return BPF_CORE_READ((struct pt_regs___arm64 *)regs, syscallno);
	if (BPF_CORE_READ((struct pt_regs___riscv *)regs, cause) != RISCV_CAUSE_SYSCALL)
		return -1;
	return (__s32)BPF_CORE_READ((struct pt_regs___riscv *)regs, a7);
}

/* A kernel thread's saved registers are zeroes, or as in vhost those of the call that made it. */
static __always_inline __u32 kernel_thread_flags(void)
{
	bool has_user_workers = bpf_core_field_exists(struct kernel_clone_args, user_worker);

	return PF_KTHREAD | PF_IO_WORKER | (has_user_workers ? PF_USER_WORKER : 0);
}

/* For a task that is in the kernel. */
GLOBAL_FUNCTION long subject_syscall(void)
{
	struct task_struct *task;
	__u32 flags;
	__s32 number;
	void *regs;

	if (!plan.needs_registers)
		return KT_BETWEEN_CALLS;
	task = subject();
	flags = BPF_CORE_READ(task, flags);
	if (flags & kernel_thread_flags())
		return KT_IN_KERNEL_THREAD;
	if (flags & PF_EXITING)
		return KT_IN_EXIT;
	regs = user_regs();
	number = saved_syscall_number(regs);
	if (number == -1)
		return KT_BETWEEN_CALLS;
	/* An NMI can land before a 32-bit program's call is flagged as one, or after. */
	if (IS_X86 && (__u32)number < KT_SYSCALL_32 &&
	    BPF_CORE_READ((struct pt_regs *)regs, cs) == X86_USER32_CS)
		return KT_SYSCALL_32 + number;
	return syscall_id(number);
}

/* Of the call with this id, which the subject is in. It still holds as the call returns. */
GLOBAL_FUNCTION long syscall_argument(__s64 syscall, __u64 number)
{
	/* A hex digit for each argument: its place in struct pt_regs, which is ABI. */
	const __u64 x86_64 = 0x897cde, i386 = 0x4edcb5;
	void *regs;

	if (!plan.needs_registers)
		return 0;
	regs = user_regs();
	if (IS_X86 && (__u64)syscall / KT_SYSCALL_32 == 1)
		return (__u32)read_word(regs, i386 >> 4 * number & 0xf);
	if (IS_X86)
		return (long)read_word(regs, x86_64 >> 4 * number & 0xf);
	if (IS_ARM64)
		return (long)(number ? read_word(regs, number) :
				       BPF_CORE_READ((struct pt_regs___arm64 *)regs, orig_x0));
	if (!number)
		return (long)BPF_CORE_READ((struct pt_regs___riscv *)regs, orig_a0);
	return (long)read_word(regs + bpf_core_field_offset(struct pt_regs___riscv, a0), number);
}

/* Returns whether the subject's call has its result yet. Until then the register holds a stand-in. */
static __always_inline bool saved_result(__s64 *result)
{
	void *regs = user_regs();

	if (IS_ARM64) {
		*result = (__s64)read_word(regs, 0);
		return (__u64)*result != BPF_CORE_READ((struct pt_regs___arm64 *)regs, orig_x0);
	}
	if (IS_X86) {
		*result = (__s64)BPF_CORE_READ((struct pt_regs *)regs, ax);
		return *result != -ENOSYS;
	}
	*result = (__s64)BPF_CORE_READ((struct pt_regs___riscv *)regs, a0);
	return *result != -ENOSYS &&
	       (__u64)*result != BPF_CORE_READ((struct pt_regs___riscv *)regs, orig_a0);
}

static __always_inline __u64 stack_pointer_in(const void *regs)
{
	return read_word(regs, IS_X86 ? 19 : IS_ARM64 ? 31 : 2);
}

/* Of a function of the kernel's. */
static __always_inline __u64 first_argument_in(const void *regs)
{
	return read_word(regs, IS_X86 ? 14 : IS_ARM64 ? 0 : 10);
}

/* `saved` is a copy of the start of struct pt_regs, whose order is ABI. */
static __always_inline void cursor_at_leaf(struct kt_cursor *cursor, const __u64 *saved)
{
	if (IS_X86)
		*cursor = (struct kt_cursor){ saved[16], saved[19], saved[4], .is_exact = true };
	else if (IS_ARM64)
		*cursor = (struct kt_cursor){ saved[32], saved[31], saved[29], saved[30],
					      .is_exact = true };
	else
		*cursor = (struct kt_cursor){ saved[0], saved[2], saved[8], saved[1],
					      .is_exact = true };
}

static __always_inline bool is_32_bit_code(const __u64 *saved)
{
	return IS_X86 ? (__u16)saved[17] == X86_USER32_CS : is_32_bit_call();
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	if (IS_X86)
		return BPF_CORE_READ(task, thread.fsbase);
	return IS_ARM64 ? BPF_CORE_READ(task, thread.uw.tp_value) : read_word(user_regs(), 4);
}

static __always_inline bool syscall_is_in_set(__u64 id, __u64 set)
{
	keep_in_register(id);
	return id < KT_SYSCALL_IDS && plan.syscall_sets[id] >> set % KT_SYSCALL_SETS & 1;
}

static __always_inline bool syscall_is_wanted(__s64 syscall)
{
	return plan.wants_all_calls || syscall_is_in_set(syscall, KT_SET_OF_WANTED);
}

#endif
