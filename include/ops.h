/* SPDX-License-Identifier: MIT */
/* What the kernel can compute. Keys, queries and the BPF programs all speak of these. */
#ifndef KTALLY_OPS_H
#define KTALLY_OPS_H

/* The operations of a query's expressions, and of the instructions that they compile to. */
enum kt_op {
	/* Facts, which a probe writes before any action runs. In the order of kt_percpu's fields. */
	KT_OP_WEIGHT, /* the events that this firing stands for */
	KT_OP_TIMESTAMP, /* monotonic, and the same throughout a firing */
	KT_OP_KERNEL_PC, /* 0 in user mode */
	KT_OP_USER_PC, /* 0 in kernel mode */
	KT_OP_CALLER, /* the second frame of the kernel stack, or 0 */
	KT_OP_SYSCALL, /* an id, or a kt_no_syscall */
	KT_OP_RESULT, /* of the call that is returning, as the kernel has it: -errno on failure */
	KT_OP_ERRNO,
	KT_OP_SPAN_LATENCY, /* of the span that is ending; 0 if its beginning was not seen */
	KT_OP_SPAN_BUCKET, /* the latency, rounded down to KT_LATENCY_FINE_BITS */
	KT_OP_SPAN_ON_CPU,
	KT_OP_SPAN_BLOCKED, /* time off the CPU that the collector has not yet reported */
	KT_OP_SPAN_RUNNABLE, /* the part of that spent waiting for a CPU */
	KT_OP_OUTCOME, /* of the task's call, though it may not have returned: see names.h */
	KT_OP_FILE, /* a name, as are the regions */
	KT_OP_DATA, /* the address that a sample is about, or 0 */
	KT_OP_REGION,
	KT_OP_LOCK, /* its address */
	KT_OP_LOCK_REGION,
	KT_OP_LOCK_KIND,

	/* The others without operands. `value` says which, where there are several. */
	KT_OP_CONSTANT,
	KT_OP_PID,
	KT_OP_PPID,
	KT_OP_TID,
	KT_OP_UID,
	KT_OP_CPU,
	KT_OP_CGROUP,
	KT_OP_COMM, /* word 0 or 1 of the task's name; a key of kind execname takes both */
	KT_OP_VTIMESTAMP, /* the timestamp less the thread's time off the CPU */
	KT_OP_IN_SYSCALL_SET,
	KT_OP_ARGUMENT, /* of the call being entered: 0 to 5 */
	KT_OP_GLOBAL,
	KT_OP_THREAD_LOCAL,
	KT_OP_CLAUSE_LOCAL,

	/* One operand. The stores yield what they stored, and `value` says where. */
	KT_OP_SET_GLOBAL,
	KT_OP_ADD_TO_GLOBAL, /* atomically */
	KT_OP_SET_THREAD_LOCAL,
	KT_OP_SET_CLAUSE_LOCAL,
	KT_OP_PROGENY_OF,
	KT_OP_SWAP_BYTES,
	KT_OP_ROUND_DOWN, /* kt_round_down(operand, value) */

	/* Two operands, as in C on 64 bits. Shift counts are taken modulo 64. */
	KT_OP_ADD,
	KT_OP_SUBTRACT,
	KT_OP_MULTIPLY,
	KT_OP_DIVIDE, /* by zero: a fault, which ends the clause */
	KT_OP_REMAINDER,
	KT_OP_DIVIDE_UNSIGNED,
	KT_OP_REMAINDER_UNSIGNED,
	KT_OP_AND,
	KT_OP_OR,
	KT_OP_XOR,
	KT_OP_SHIFT_LEFT,
	KT_OP_SHIFT_RIGHT,
	KT_OP_SHIFT_RIGHT_UNSIGNED,
	KT_OP_EQUAL,
	KT_OP_LESS,
	KT_OP_LESS_UNSIGNED,

	/* In expressions only: a ? b : c, which evaluates one of b and c. */
	KT_OP_CHOOSE,
	/* In instructions only. */
	KT_OP_JUMP_IF_ZERO, /* forward, to the instruction `value` */
	KT_OP_JUMP,
	KT_OP_REQUIRE, /* ends the clause if the register is zero */

	KT_OPS,
};

#endif
