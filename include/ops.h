/* SPDX-License-Identifier: MIT */
/* What the kernel can compute. Keys, queries and the BPF programs all speak of these. */
#ifndef KTALLY_OPS_H
#define KTALLY_OPS_H

#define KT_HOOK_ARGUMENTS 6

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
	KT_OP_CONTEXT, /* the address of a tracepoint's arguments, or of a kprobe's registers */
	KT_OP_SITE, /* which of its probe's tracepoints or functions has fired */
	KT_OP_STACK_DEPTH,
	KT_OP_USER_DEPTH, /* by frame pointers, as is the next */
	KT_OP_USER_CALLER,
	KT_OP_FAULT, /* for the probe of errors: a kt_fault, the value to blame, and the action's tag */
	KT_OP_FAULT_VALUE,
	KT_OP_FAULT_TAG,
	KT_OP_ZERO, /* the commonest constants, which the collector writes once */
	KT_OP_ONE,
	KT_OP_HOOK_ARGUMENT, /* a tracepoint's first, and then the next. It must have those that are read */

	/* The others without operands. `value` says which, where there are several. */
	KT_OP_CONSTANT = KT_OP_HOOK_ARGUMENT + KT_HOOK_ARGUMENTS,
	KT_OP_PID,
	KT_OP_PPID,
	KT_OP_TID,
	KT_OP_UID,
	KT_OP_GID,
	KT_OP_TASK, /* the address of its task_struct */
	KT_OP_THREAD_HASH, /* of `value` and the thread */
	KT_OP_RANDOM,
	KT_OP_CPU,
	KT_OP_CGROUP,
	KT_OP_COMM, /* the task's name, which takes the next register too: only for a key */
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
	KT_OP_LOG_ROUND_DOWN, /* kt_log_round_down(operand, value) */
	KT_OP_SQUARE, /* part 0, 1 or 2 of it: 32, 32 and then 64 bits, so that sums need no carry */
	KT_OP_ID_OF, /* a task, in ktally's pid namespace */
	KT_OP_FILE_OF, /* a descriptor: the address of its struct file, or 0 */
	KT_OP_FAIL, /* with the kt_fault `value`, and the operand to blame */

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
	KT_OP_SIGN_EXTEND, /* over that many of the highest bits */
	KT_OP_HASH, /* kt_hash_text() */

	/*
	 * The rest have the operands shown, and use the query's memory. A string is an offset in that:
	 * it starts at a word, and zeroes fill its last. 0 is "". `value` is the offset in the
	 * firing's scratch area for the result, unless something else is said.
	 */
	KT_OP_LOAD, /* (address), with kt_load() */
	KT_OP_ENTRY, /* (index): a word of the table at the offset `value` */
	KT_OP_COPY_IN, /* (user address, size): an address for KT_OP_LOAD */
	KT_OP_SCRATCH, /* (): the string that is there */

	/* A string variable has a kt_place() for its `value`. */
	KT_OP_SET_STRING, /* (string, destination) */
	KT_OP_THREAD_STRING, /* (destination) */
	KT_OP_SET_THREAD_STRING, /* (string) */

	/* Elements of associative arrays. A key is a hash, and an element of 0 or "" is removed. */
	KT_OP_ELEMENT, /* (key) */
	KT_OP_SET_ELEMENT, /* (key, integer) */
	KT_OP_ADD_TO_ELEMENT, /* (key, integer), atomically */
	KT_OP_STRING_ELEMENT, /* (key) */
	KT_OP_SET_STRING_ELEMENT, /* (key, string) */

	KT_OP_HASH_STRING, /* (hash, string) */
	KT_OP_COMPARE, /* (string, string): as strcmp() */
	KT_OP_STRLEN, /* (string) */
	KT_OP_CHARACTER, /* (string, index) */
	KT_OP_INDEX, /* (string, string, start) */
	KT_OP_RINDEX,

	/* These make a string. */
	KT_OP_TASK_NAME, /* () */
	KT_OP_READ_STRING, /* (address, most bytes) */
	KT_OP_READ_USER_STRING,
	KT_OP_READ_ARGUMENTS, /* (user address, bytes), with blanks for NULs */
	KT_OP_PATH, /* (address of a struct path) */
	KT_OP_CHARACTER_STRING, /* (character) */
	KT_OP_DECIMAL, /* (integer) */
	KT_OP_JOIN, /* (string, string) */
	KT_OP_SUBSTRING, /* (string, start, length) */
	KT_OP_TOKEN, /* (string or 0, delimiters, the string in scratch that holds the rest) */
	KT_OP_BASENAME, /* (string) */
	KT_OP_DIRNAME,
	KT_OP_CLEANPATH,
	KT_OP_CHANGE_CASE, /* (string, 'a' or 'A': the first of the letters to change) */

	/* In expressions only. */
	KT_OP_CHOOSE, /* a ? b : c, which evaluates one of b and c */
	KT_OP_SEQUENCE, /* a, b */
	/* In instructions only. */
	KT_OP_JUMP_IF_ZERO, /* forward, to the instruction `value` */
	KT_OP_JUMP,

	KT_OPS,
};

/* What can end a clause. */
enum kt_fault {
	KT_NO_FAULT,
	KT_BAD_ADDRESS,
	KT_BAD_USER_ADDRESS,
	KT_BAD_INDEX,
	KT_DIVISION_BY_ZERO,
	KT_NO_SCRATCH,
	KT_ARRAYS_FULL,
	KT_ARRAYS_BUSY, /* the firing interrupted a change to them on its CPU */
	KT_TOO_MANY_STEPS,
	KT_FAULTS,
};

#endif
