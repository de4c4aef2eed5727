/* SPDX-License-Identifier: MIT */
/* The query as the BPF programs read it, and its limits. */
#ifndef KTALLY_WIRE_PLAN_H
#define KTALLY_WIRE_PLAN_H

#include "names.h"
#include "ops.h"

#define KT_MAX_PROBES 32
#define KT_MAX_AGGREGATIONS 32
#define KT_MAX_ACTIONS 128
#define KT_NO_ACTION 0xff /* the firing is over */
#define KT_RESUME 0xfe /* after the probe of errors: the clause that follows the faulty one */
#define KT_MOST_STEPS 4096 /* actions run in one firing */
#define KT_MAX_INSNS 2048
#define KT_LONGEST_ACTION 256 /* in instructions */
#define KT_REGISTERS 64
#define KT_CLAUSE_LOCALS 64
#define KT_THREAD_WORDS 1024 /* of thread-local variables */
#define KT_GLOBALS 128
#define KT_LONGEST_STRING 1023 /* so that one fits where a stack would */
#define KT_STRING_WORDS (KT_LONGEST_STRING / 8 + 1)
#define KT_LARGEST_COPY 4096
#define KT_MEMORY_SLACK (KT_LARGEST_COPY + 64) /* after the last offset, for the verifier's sake */
#define KT_MAX_KEY_WORDS 32
#define KT_MAX_STACKS 6 /* in one key: the kernel's, the user's and Python's; and a waker's */
#define KT_AMOUNTS 5
#define KT_LONGEST_STACK (KT_MAX_FRAMES + 2) /* in words, with its header and its end */
#define KT_WAKER_WORDS 4 /* a kt_waker, behind a stack's header */
#define KT_LONGEST_KEY (KT_MAX_KEY_WORDS + KT_WAKER_WORDS + KT_MAX_STACKS * KT_LONGEST_STACK)
#define KT_PID_LIMIT (1 << 22) /* the kernel's PID_MAX_LIMIT */
#define KT_COMM_SIZE 16
#define KT_NAME_SIZE 640 /* the longest symbol, its offset and size, and its module */

/* ---- System calls. An id is a number, plus KT_SYSCALL_32 for a 32-bit task's. ---- */

#define KT_SYSCALL_32 1024
#define KT_SYSCALL_IDS 2048
#define KT_SYSCALL_RAW (1LL << 32) /* added to a number too large to have an id */
#define KT_SYSCALL_SETS 32
#define KT_SET_OF_FORKS 0 /* the calls that return in a task that never entered them */
#define KT_SET_OF_WANTED 1 /* the calls that the syscall probes fire for */

enum kt_no_syscall {
	KT_IN_USER_MODE = -1,
	KT_BETWEEN_CALLS = -2,
	KT_IN_KERNEL_THREAD = -3,
	KT_IN_EXIT = -4,
};

/* ---- The plan: read-only data, so the verifier drops the code that it does not use ---- */

#define KT_FACTS KT_OP_CONSTANT
#define KT_CELLS \
	128 /* a power of two, for the facts, the registers, and then values that are kept */
#define KT_STRIDE 16 /* of instructions. The verifier walks each turn of a loop, so there are two */
#define KT_LATENCY_FINE_BITS 3 /* eight buckets to each power of two */

enum kt_test {
	KT_NO_TEST,
	KT_MUST_BE_ZERO,
	KT_MUST_NOT_BE_ZERO,
};

/* registers[to] = op(cells[from], registers[to + 1], registers[to + 2], value) */
struct kt_insn {
	__s64 value;
	__u8 op;
	__u8 to, from;
	__u8 kept; /* a cell that gets the result too */
	__u8 has_constant; /* `value` stands for the second operand */
	__u8 test, otherwise; /* of the result, and the action to go on with if it fails */
};

/* The `value` of KT_OP_LOAD. */
static inline __s64 kt_load(__s32 offset, __u8 size, bool is_signed)
{
	return (__s64)offset * 256 + is_signed * 16 + size;
}

/* Which word a variable begins at, and how many it has. */
static inline __s64 kt_place(__u32 word, __u32 words)
{
	return (__s64)words << 32 | word;
}

enum kt_action_kind {
	KT_ACTION_COUNT,
	KT_ACTION_EVALUATE,
	KT_ACTION_RECORD, /* sends the key to the collector */
	KT_ACTION_STOP, /* the same, and then no probe but END fires */
};

/*
 * Runs some instructions, then takes the words of its key and its amounts from kt_percpu's cells.
 * Where those are plain facts there are no instructions, and the machine is not even loaded.
 */
struct kt_action {
	__u16 first_insn;
	__u16 end_insn;
	__u8 kind;
	__u8 next, next_clause; /* the actions to go on with, as a rule and after a fault */
	__u8 begins_clause, follows_record; /* an earlier action of its clause sends one */
	__u8 aggregation;
	__u8 key_words;
	__u8 kernel_depth;
	__u8 user_depth;
	__u8 names_user_code; /* so the row must say which process it came from */
	__u8 amount_cells[KT_AMOUNTS]; /* in the order of kt_amounts */
	__u8 key_cells[KT_MAX_KEY_WORDS];
	__u32 strings; /* a bit for each word of the key that is one */
	__u32 tag;
};

struct kt_probe {
	__u16 first_action;
	__u16 action_count;
	__u16 most_steps; /* more, if an action can be run again */
	/* For is_due(), which paces what no counter does. At most one of these is set. */
	__u64 period, pause_ns;
	__u8 has_varying_period;
	__u8 is_hardware;
	__u8 sees_guests; /* it can fire while the CPU runs a virtual machine */
	__u8 has_address; /* of the data that a sample is about */
	__u8 is_fault;
	__u8 keeps_tlb_misses; /* its counter samples all operations, and says which missed */
	__u8 times_threads; /* a sample weighs its thread's time on the CPU since the last */
	__u8 keeps_idle; /* with that: the idle task is sampled too */
	__u8 is_rationed;
	__u8 ignores_exit, has_stacks;
	__u8 is_past_breakpoint;
	__u8 hook_arguments; /* a bit for each that it reads */
	__u8 names_user_code, has_locks; /* some action of it does */
};

struct kt_filter {
	__u8 by_process;
	__u8 by_thread;
	__u8 by_cgroup;
	__u8 by_comm;
	__u8 follow_children;
	__u8 keeps_others;
	__u8 omits_self;
	__u8 is_on; /* some task or CPU is left out */
	__s32 command_pid, subreaper_pid;
	__s32 progenitor; /* process_bits marks its descendants, without selecting them */
	__u32 pid_namespace; /* its inode, or 0 for the initial one */
	__u64 comm[KT_COMM_SIZE / 8];
};

/* The keys that a kt_thread has room for. */
enum kt_slot {
	KT_SLOT_SPAN,
	KT_SLOT_ABSENCE,
	KT_SLOT_WAKER,
	KT_SLOTS,
};

struct kt_geometry {
	__u32 cpus;
	__u32 percpu_count; /* with has_sleepers, the last belongs to no probe and is for them */
	__u32 max_rows;
	__u32 bucket_mask;
	__u32 rows_start; /* byte offsets in a table */
	__u32 rows_end; /* no row starts here or later; room for the longest one follows */
	__u32 longest_key; /* in words, with its stacks */
	__u32 slot_starts[KT_SLOTS];
	__u32 parked_words, longest_slot; /* the room for keys in a kt_thread, and for any one */
	__u32 most_key_words;
	__u32 full_depth;
	__u32 local_words; /* in a kt_thread, after the keys */
	/* The query's memory has its constants and globals, and then scratch for each kt_percpu. */
	__u32 scratch_start, scratch_size, memory_size;
	__u32 string_size, string_words; /* the most bytes, and the words that those take */
	__u32 element_words;
};

/*
 * A program is loaded once for each probe that uses it. In each copy, the collector replaces the
 * constant KT_THIS_PROBE with the probe's number, or with KT_NO_PROBE or KT_SLEEPERS.
 */
#define KT_THIS_PROBE 0x70726f62
#define KT_THIS_SITE 0x73697465 /* replaced likewise: by a site's number, or by the next */
#define KT_SITE_IN_COOKIE 0x7fffffff
#define KT_NO_PROBE 0xff
#define KT_SLEEPERS 0xfe /* no probe either, but the collector may have it examine a sleeper */

/* The query's span, if it has one: see bpf/span.h. */
struct kt_span_plan {
	__u8 probe; /* or KT_NO_PROBE */
	__u8 begins_at_call; /* or else it is a wait for a lock */
	__u8 parks; /* its key, so that the collector can report it while it is open */
};

/* The query's time off the CPU: see bpf/absence.h. */
struct kt_absence_plan {
	__u8 probe; /* or KT_NO_PROBE */
	__u8 has_reasons;
	__u8 is_wall; /* a clock's samples give the time between absences */
	__u8 waker_probe; /* no probe of the query, but it has per-CPU state; or KT_NO_PROBE */
	__u8 waker_kernel_depth, waker_user_depth;
	__u8 has_waker_tid;
	__u64 stack_pause_ns; /* the average time between stacks on one CPU; 0 to take all */
};

struct kt_plan {
	struct kt_geometry geometry;
	struct kt_filter filter;
	struct kt_span_plan span;
	struct kt_absence_plan absence;
	__u8 used_ops[KT_OPS];
	__u32 longest_action; /* in instructions */
	__u32 message_ring_size, snapshot_ring_size;
	__s32 own_pid;
	__u32 page_size;
	__s16 sigreturns[2]; /* the ids of rt_sigreturn, for native and for 32-bit tasks */
	__u64 code_address_mask; /* takes off arm64's pointer authentication */
	__u8 follows_code; /* rows hold addresses, so note when they were taken */
	__u8 follows_modules;
	__u8 can_read_kernel; /* lockdown can forbid it */
	__u8 can_read_user; /* a bug in some kernels forbids it */
	__u8 needs_registers; /* the task's own, from user mode */
	__u8 needs_process;
	__u8 needs_user_stack;
	__u8 needs_time;
	__u8 needs_names, needs_drafts;
	__u8 needs_vmas;
	__u8 describes_calls; /* by their file, lock or outcome */
	__u8 follows_threads;
	__u8 wants_all_calls; /* or else KT_SET_OF_WANTED */
	__u8 has_counts, has_records, has_kernel_stacks;
	__u8 has_strings; /* in keys */
	__u8 measures_strings; /* or cuts them */
	__u8 has_exit, can_fault;
	__u8 only_action; /* that a copy of a program runs, or else KT_NO_ACTION */
	__u8 error_action; /* the first of the probe of errors, or KT_NO_ACTION */
	__u8 has_ticks;
	__u8 has_extras; /* some row needs more than its sum */
	__u8 has_typed_task; /* bpf_get_current_task_btf() exists */
	__u8 has_sleepers; /* threads that are already asleep may be in the span, or absent */
	struct kt_probe probes[KT_MAX_PROBES];
	struct kt_action actions[KT_MAX_ACTIONS];
	struct kt_insn insns[KT_MAX_INSNS];
	__u32 syscall_sets[KT_SYSCALL_IDS]; /* a bit for each set that the call is in */
	struct kt_call calls[KT_SYSCALL_IDS];
};

/* Keeps the highest bit and `fine_bits` more, and the sign: the lower edge of a histogram bucket. */
static inline __s64 kt_round_down(__s64 number, __u64 fine_bits)
{
	__u64 size = number < 0 ? -(__u64)number : (__u64)number, below = size;

	for (int shift = 1; shift < 64; shift *= 2)
		below |= below >> shift;
	size &= ~(below >> 1 >> fine_bits % 64);
	if (size >> 63) /* the lowest number shares the last bucket, which has a twin above 0 */
		size >>= 1;
	return (__s64)(number < 0 ? -size : size);
}

/* Buckets that divide each power of `factor`, from the `low`th to the `high`th, into `steps`. */
static inline __s64 kt_log_scale(__u16 factor, __u16 steps, __u8 low, __u8 high)
{
	return (__s64)high << 40 | (__s64)low << 32 | (__s64)steps << 16 | factor;
}

/* The edge of the number's bucket that is nearer to 0. */
static inline __s64 kt_log_round_down(__s64 number, __u64 scale)
{
	__u64 factor = (__u16)scale, steps = (__u16)(scale >> 16), power = 1, edge = 0;
	__u64 size = number < 0 ? -(__u64)number : (__u64)number;
	__u8 low = scale >> 32, high = scale >> 40;
	__u64 exponent;

	for (exponent = 0; exponent < 63 && exponent <= high && size / factor >= power; exponent++)
		power *= factor;
	if (exponent > high)
		edge = power;
	else if (exponent >= low && size)
		edge = size - size % (power * factor / steps ?: 1) ?: power;
	return (__s64)(number < 0 ? -edge : edge);
}

#endif
