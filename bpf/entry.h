/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * An NMI can land in x86's entry code before that has saved the task's user registers. The saved
 * ones are then still those of its last time in the kernel: another call, from another place.
 */
#ifndef KTALLY_BPF_ENTRY_H
#define KTALLY_BPF_ENTRY_H

#include "regs.h"

#define CPU_ENTRY_AREA 0x1fffffc /* the top 25 bits of its addresses; it has the entry stacks */
#define SYSCALL_STUB_REACH 0x180 /* of entry_SYSCALL_64, on each side of its call */

/*
 * Until the registers are saved, the stack pointer is the user's, an entry stack's, or among
 * the registers. With page table isolation it also holds CR3 for a while, whose top bit may be set.
 */
static __always_inline bool is_past_entry(__u64 sp)
{
	return sp >> 56 == 0xff && sp >> 39 != CPU_ENTRY_AREA &&
	       sp - (__u64)user_regs() - 1 >= bpf_core_type_size(struct pt_regs);
}

/* For a sample in the kernel, after describe_task(). */
static __always_inline void describe_entry(struct kt_percpu *percpu,
					   struct bpf_perf_event_data *ctx)
{
	__u64 past_call = percpu->kernel_pc - shared.syscall_stub;
	bool is_call = -past_call <= SYSCALL_STUB_REACH;
	__u64 ax = ctx->regs.ax, cx = ctx->regs.cx;

	/* On the way out of a call, the saved registers are still right. */
	if (past_call < SYSCALL_STUB_REACH || is_past_entry(ctx->regs.sp))
		return;
	percpu->flags |= KT_ROW_ENTERING;
	percpu->syscall = is_call ? syscall_id(ax) : KT_BETWEEN_CALLS;
	/* Its arguments are not saved either. */
	percpu->file = percpu->lock_kind = 0;
	percpu->outcome = is_call ? KT_NO_TICKET : KT_NO_CALL;
	percpu->entry_pc = is_call ? cx : KT_UNKNOWN_PC;
}

/*
 * Called in a system call. Just beneath the registers is the address where it returns to the stub.
 * With FRED, one stub serves every entry, and the instruction does not copy its address to rcx.
 */
static __always_inline __u64 find_syscall_stub(void)
{
	struct pt_regs *regs = user_regs();

	if (!IS_X86 || BPF_CORE_READ(regs, cx) != BPF_CORE_READ(regs, ip))
		return 0;
	return read_word((__u64 *)regs - 1, 0);
}

#endif
