/* SPDX-License-Identifier: MIT */
/*
 * The memory that the BPF programs and the collector share: per-CPU state, threads and tables.
 * Both sides are built together, so nothing here is a stable interface.
 */
#ifndef KTALLY_WIRE_H
#define KTALLY_WIRE_H

#include "cpython.h"
#include "wire_messages.h"
#include "wire_plan.h"

/* ---- Per-CPU state: one for each probe on each CPU, so that every table has one writer ---- */

#define KT_NO_TABLE 0 /* tables are numbered from 1 */
#define KT_ENTERING 0xffffffffU
#define KT_BLOCK_WORDS 8 /* keys are hashed and copied in blocks, to keep loops short */

enum kt_row_flag {
	KT_ROW_USER_MODE = 1 << 0,
	KT_ROW_IDLE_TASK = 1 << 1,
	KT_ROW_RUNNABLE = 1 << 2, /* time off the CPU, spent waiting for one */
	KT_ROW_PAST_BREAKPOINT = 1 << 3, /* x86 reports a kprobe one byte after its address */
	KT_ROW_GUEST = 1 << 4, /* with KT_ROW_USER_MODE, which is how the kernel accounts for it */
	KT_ROW_ENTERING = 1 << 5, /* the user registers were not saved yet: there is one frame */
	KT_ROW_IOWAIT = 1 << 6,
	KT_ROW_THROTTLED = 1 << 7, /* with KT_ROW_RUNNABLE */
	KT_ROW_UNSAMPLED = 1 << 8, /* a thread's time for which there is no stack */
	KT_ROW_HOLDS_SPINLOCK = 1 << 9,
	KT_ROW_STACKLESS = 1 << 10, /* an absence beyond the ration of stacks */
	KT_ROW_UNFINISHED = 1 << 11, /* set by the collector */
	KT_ROW_CUT = 1 << 12, /* a record without a key: a fault has ended its clause */
	KT_ROW_LAST_FLAG = KT_ROW_CUT,
};

#define KT_UNKNOWN_PC 1 /* no user code is there; 0 would mean that the task has none */

/* A key is `key_words` words and then a list of stacks. Its label is hashed with it. */
struct kt_label {
	union {
		struct {
			__u8 action;
			__u8 key_words;
			__u16 flags;
			__u16 length; /* in words, with the stacks */
			__u16 code_epoch;
		};
		__u64 word;
	};
};

enum kt_stack_flag {
	KT_STACK_USER = 1 << 0, /* a process owns it, and not the kernel */
	KT_STACK_CUT = 1 << 1, /* it may go on past its last frame */
	KT_STACK_TEXT = 1 << 2, /* its one frame is the number of a text that the collector holds */
	KT_STACK_PYTHON = 1 << 3, /* its frames are kt_python_frames, of the user stack before it */
	KT_STACK_PRECISE = 1 << 4, /* a precise event's own address comes before its leaf */
	KT_STACK_WAKER = 1 << 5, /* its frames are a kt_waker, who owns the stacks after it */
	KT_STACK_STRING = 1 << 6, /* its frames are the words of the key's next string */
};

struct kt_waker {
	__u64 comm[KT_COMM_SIZE / 8];
	__u32 is_idle_task;
	__s32 tid; /* 0 unless a key needs it */
};

struct kt_stack {
	__s32 pid;
	__u16 exec_id; /* so that no row spans an exec */
	__u8 flags;
	__u8 frames;
	__u64 words[]; /* the frames, leaf first. A user stack first has its end, as below */
};

/* The number is a snapshot's, with KT_END_SNAPSHOT. Otherwise it only keeps rows apart. */
static inline __u64 kt_stack_end(enum kt_walk_end end, __u64 number)
{
	return number * KT_ENDS + end;
}

/* In words, with its header. */
static inline __u32 kt_stack_length(__u8 flags, __u8 frames)
{
	return 1 + (flags & KT_STACK_USER) + frames;
}

/* Firings that are lost before any action has run. */
enum kt_percpu_loss {
	KT_LOST_NESTED, /* they interrupted another of this probe, or its adding of their thread */
	KT_LOST_TOO_DEEP, /* the task has too many ancestors to check */
	KT_LOST_THREAD, /* the map of threads is full */
	KT_PERCPU_LOSSES,
};

#define KT_PERCPU_COUNTERS 4 /* tlb-misses has three */

struct kt_span {
	__u64 start_ns; /* 0 when none is open */
	__s64 syscall; /* that the task was in as it began */
	__u64 object; /* a call's file, or a lock's address */
	__u64 lock_kind;
};

#define KT_SPINS 16
#define KT_KINDS_OF_WAIT 128
#define KT_COST_OF_FIRING 32 /* to a ration, where one that the filter refuses costs 1 */
#define KT_MAPLE_NODE_WORDS 32

/* What a plain sample touches comes first, in few cache lines. */
struct kt_percpu {
	__u32 table; /* set by the collector: where to count, or KT_NO_TABLE to stand still */
	__u32 writing; /* set by the program: the table in use, KT_ENTERING or KT_NO_TABLE */
	__u64 firings; /* before any filter */
	__u64 periods; /* before any filter */
	__u8 is_unwanted; /* set by the collector: -C leaves this CPU out */
	__u8 is_tick; /* likewise: it fires in any task */
	__u8 next_action, resume_action; /* of the firing in progress, as are the next three */
	__u8 has_exited;
	__u8 new_fault; /* of the instruction in progress */
	__u16 flags;
	__u64 hash; /* of the action in progress */
	struct kt_amounts {
		__s64 sum, second_sum, extreme, third_sum, fourth_sum;
	} amounts;
	union {
		struct {
			__u64 weight, now_ns, kernel_pc, user_pc, caller;
			__s64 syscall, result, error;
			__u64 latency_ns, latency_bucket, on_cpu_ns, blocked_ns, runnable_ns;
			__u64 outcome, file, data, region, lock, lock_region, lock_kind;
			__u64 context, site, stack_depth, user_depth, user_caller;
			__u64 fault, fault_value, fault_tag;
			__u64 zero, one, hook_arguments[KT_HOOK_ARGUMENTS];
			__u64 registers[KT_REGISTERS + 2];
		};
		__u64 cells[KT_CELLS];
	};

	__u64 locals[KT_CLAUSE_LOCALS];
	__u64 new_fault_value;
	struct kt_cleaning { /* see clean_byte() */
		__u64 start, end, parents, is_dropping;
	} cleaning;

	struct kt_counter {
		__u64 event; /* its address in the kernel, or 0 for a free place */
		__u64 count; /* at its last sample */
		__u64 period; /* the longest that can have begun then */
	} counters[KT_PERCPU_COUNTERS];
	__u64 entry_pc; /* the one user frame of KT_ROW_ENTERING */
	__u64 adding_task; /* in probe 0 only: the task being added to the map of threads */
	__u64 is_changing_arrays; /* likewise */
	__u64 lost[KT_PERCPU_LOSSES];
	__u64 unsampled, paced_period, paced_ns; /* see is_due() */
	__u64 resume_ns; /* of the ration of stacks */
	__u64 spent, spending_limit; /* of a rationed probe. The collector sets the second */
	__u64 cached_task, cached_ids; /* the last task checked for descent; bit 0 is the verdict */
	struct kt_span span; /* the running task's, until it ends or the task leaves the CPU */
	__u64 has_resumed_span; /* the running task came back in a span, which its kt_thread has */
	__u64 switched_ns; /* when the running task got the CPU */
	__u64 running_since_ns; /* the running task's time before this is accounted for */
	struct kt_spin {
		struct kt_span wait;
		__u64 tag;
	} spins[KT_SPINS]; /* waits for spinlocks, which interrupts can nest */
	__u64 kinds_with_stacks[KT_KINDS_OF_WAIT]; /* hashes of recent absences */
	__u64 node[KT_MAPLE_NODE_WORDS]; /* of the tree of VMAs */

	struct kt_record {
		__u32 type, cpu;
		__u64 time_ns;
		struct kt_label label;
		__u64 key[KT_LONGEST_KEY + KT_BLOCK_WORDS];
	} record;
};

/* ---- Threads, for the queries that follow them from one firing to the next ---- */

struct kt_thread {
	struct kt_span span; /* once it has left the CPU in it */
	__u64 span_off_ns; /* time off the CPU in that span */
	__u64 span_unreported_ns; /* the same, less what the collector has already reported */
	__u64 span_runnable_ns; /* of that */
	__u64 off_since_ns; /* 0 while it runs */
	__u64 woken_ns; /* 0 while it sleeps */
	__u64 off_total_ns;
	__u64 runtime_ns; /* the scheduler's total for it as it last left; 0 for a sleeper */
	__u64 unsampled_ns; /* on the CPU since its last sample, and before it last left */
	__u64 ticket; /* for the outcome of its call, or 0 */
	__u64 queue,
		queue_throttled_ns; /* its cfs_rq, and that one's total, as it became runnable */
	struct kt_repeats { /* see repeats_last_wait() */
		__u64 signature, count;
		__u64 sleeping_ns, runnable_ns; /* not yet counted */
	} repeats;
	__u8 is_absent; /* this time off the CPU is to be counted */
	__u8 is_throttled; /* or was, as it became runnable */

	/* Its keys as of when it last left the CPU: a key can be computed only while it runs. */
	__u8 is_parked[KT_SLOTS];
	struct kt_label labels[KT_SLOTS];
	__u64 keys[]; /* and after them, its variables */
};

/* ---- Tables: a header, the hash buckets, then rows laid end to end ---- */

struct kt_row {
	__u64 hash;
	__u32 next; /* the offset of the next row in this bucket, or 0 */
	__u32 size;
	__u64 count;
	__s64 sum;
	__u64 last_ns, first_ns;
	__s64 second_sum, third_sum, fourth_sum, min, max;
	struct kt_label label;
	__u64 key[]; /* label.length words */
};

struct kt_table {
	__u32 rows;
	__u32 used; /* bytes of rows */
	__u32 drain_requested; /* the collector has been told that this table is filling */
	__u32 unused;
	struct kt_tally {
		__u64 offered; /* counted apart from the rows, as a check on them */
		__u64 refused;
		__s64 refused_sum;
	} tallies[KT_MAX_AGGREGATIONS];
	__u32 buckets[];
};

/* Rows are told apart by this hash alone. Keys collide about once in 10^13 full tables. */
static inline __u64 kt_hash_block(__u64 hash, const __u64 *words, __u64 words_left)
{
	for (__u64 i = 0; i < KT_BLOCK_WORDS && i < words_left; i++)
		hash = kt_hash_word(hash, words[i]);
	return hash;
}

/* ---- Globals that both sides write ---- */

struct kt_shared {
	__u32 command_has_begun;
	__u32 namespace_level;
	__u64 code_epoch;
	__u64 stack_top; /* where a task's user registers end, from the bottom of its kernel stack */
	__u64 syscall_stub; /* on x86, where do_syscall_64() returns to; or 0 */
	__u64 start_ns, reported_ns; /* both are later than any time until the run begins */
	__u64 has_stopped;
	__u64 dropped_records;
	struct kt_faults {
		__u64 count, last_action, last_value;
	} faults[KT_FAULTS];
	__s64 globals[KT_GLOBALS];
	__u64 unreported_change_ns; /* when a module last came or went without a message */
	char name[KT_NAME_SIZE];
	struct kt_sleeper {
		__u64 examiner; /* the collector's task while it runs examine_sleeper(), or else 0 */
		__u64 task; /* its key in the map of threads */
		__u64 switches;
		__u64 stack_number; /* set by the collector, for KT_STACK_TEXT */
		__u64 wants_snapshot, slot; /* likewise */
		__u64 argument; /* the address of what its call was given, if the key needs that */
		__u64 copy; /* of those bytes, in the collector's memory; or 0 */
	} sleeper;
	__u64 cgroup_id; /* of the one in chosen_cgroup */
};

/* ---- The limits that the widths of fields and masks impose ---- */

#define KT_FITS(largest, type, field) \
	_Static_assert((largest) >> 8 * sizeof(((type *)0)->field) == 0, #field " is too narrow")
#define KT_HAS_BITS(count, type) \
	_Static_assert((count) <= 8 * sizeof(type), #count " needs more bits")
/* The programs bound their indexes by remainders, which old verifiers follow only as masks. */
#define KT_IS_MASK(count) _Static_assert(!((count) & ((count)-1)), #count " is no power of two")

KT_FITS(KT_OPS - 1, struct kt_insn, op);
KT_FITS(KT_REGISTERS - 1, struct kt_insn, to);
KT_FITS(KT_MAX_INSNS, struct kt_action, end_insn);
KT_FITS(KT_MAX_AGGREGATIONS - 1, struct kt_action, aggregation);
KT_FITS(KT_CELLS - 1, struct kt_action, key_cells[0]);
KT_FITS(KT_MAX_FRAMES, struct kt_action, kernel_depth);
KT_FITS(KT_MAX_FRAMES, struct kt_stack, frames);
KT_FITS(KT_MAX_ACTIONS - 1, struct kt_label, action);
KT_FITS(KT_MAX_KEY_WORDS, struct kt_label, key_words);
KT_FITS(KT_LONGEST_KEY, struct kt_label, length);
KT_FITS(KT_ROW_LAST_FLAG, struct kt_label, flags);
KT_HAS_BITS(KT_SYSCALL_SETS, ((struct kt_plan *)0)->syscall_sets[0]);
KT_IS_MASK(KT_MAX_PROBES);
KT_IS_MASK(KT_MAX_AGGREGATIONS);
KT_IS_MASK(KT_MAX_ACTIONS);
KT_IS_MASK(KT_MAX_INSNS);
KT_IS_MASK(KT_REGISTERS);
KT_IS_MASK(KT_CLAUSE_LOCALS);
KT_IS_MASK(KT_GLOBALS);
KT_IS_MASK(KT_CELLS);
KT_IS_MASK(KT_SPINS);
KT_IS_MASK(KT_KINDS_OF_WAIT);
KT_IS_MASK(KT_SENT_NAMES);
KT_IS_MASK(KT_KNOWN_FILES);
_Static_assert(KT_MAX_PROBES < KT_SLEEPERS, "a probe's number would be a reserved one");
_Static_assert(KT_MAX_ACTIONS < KT_RESUME, "an action's number would be a reserved one");
_Static_assert(KT_STRING_WORDS < KT_LONGEST_STACK, "a string does not fit in a stack's place");
_Static_assert(KT_FACTS + KT_REGISTERS + 1 < KT_CELLS, "the registers do not fit after the facts");
_Static_assert(__builtin_offsetof(struct kt_percpu, registers) ==
		       __builtin_offsetof(struct kt_percpu, cells[KT_FACTS]),
	       "each fact of kt_op needs a field in kt_percpu");
_Static_assert(sizeof(struct kt_label) == 8 && sizeof(struct kt_stack) == 8,
	       "each is hashed as one word");

#endif
