/* SPDX-License-Identifier: MIT */
/*
 * What the BPF programs and the collector share: the plan that goes down, the tables that come up.
 * Both sides are built together, so nothing here is a stable interface.
 */
#ifndef KTALLY_WIRE_H
#define KTALLY_WIRE_H

#include "ops.h"

#ifndef __bpf__
#include <linux/types.h>
#endif

#define KT_MAX_PROBES 12
#define KT_MAX_AGGREGATIONS 32
#define KT_MAX_ACTIONS 128
#define KT_MAX_INSNS 1024
#define KT_LONGEST_ACTION 256 /* in instructions */
#define KT_MAX_FRAMES 255
#define KT_REGISTERS 64 /* a power of two; the last KT_CLAUSE_LOCALS hold those */
#define KT_CLAUSE_LOCALS 16
#define KT_THREAD_LOCALS 8
#define KT_GLOBALS 32
#define KT_MAX_KEY_WORDS 32
#define KT_LONGEST_KEY (KT_MAX_KEY_WORDS + 2 * KT_MAX_FRAMES + 1)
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
#define KT_CELLS 128 /* a power of two, with room for the facts and then the registers */
#define KT_LATENCY_FINE_BITS 3 /* eight buckets to each power of two */

/* registers[to] = op(registers[to], registers[to + 1], value) */
struct kt_insn {
	__s64 value;
	__u8 op;
	__u8 to;
};

enum kt_action_kind {
	KT_ACTION_COUNT,
	KT_ACTION_EVALUATE,
	KT_ACTION_RECORD, /* sends the key to the collector */
	KT_ACTION_STOP, /* the same, and then no probe but END fires */
};

/*
 * Runs some instructions, then takes the words of its key and its amounts from the lane's cells.
 * Where those are plain facts there are no instructions, and the machine is not even loaded.
 */
struct kt_action {
	__u16 first_insn;
	__u16 end_insn;
	__u8 kind;
	__u8 next_clause; /* the action to go on with if this one ends its clause */
	__u8 aggregation;
	__u8 key_words;
	__u8 kernel_depth;
	__u8 user_depth;
	__u8 names_user_code; /* so the row must say which process it came from */
	__u8 amount_cells[3]; /* in the order of kt_amounts */
	__u8 key_cells[KT_MAX_KEY_WORDS];
};

struct kt_probe {
	__u16 first_action;
	__u16 action_count;
	/* Tracepoints and kprobes have no counter to pace them. One of these is 0. */
	__u64 period, pause_ns;
	__u8 has_varying_period;
	__u8 is_hardware;
	__u8 sees_guests; /* it can fire while the CPU runs a virtual machine */
};

struct kt_filter {
	__u8 by_process;
	__u8 by_thread;
	__u8 by_cgroup;
	__u8 by_comm;
	__u8 follow_children;
	__u8 keeps_others;
	__u8 is_on; /* some task or CPU is left out */
	__s32 command_pid, subreaper_pid;
	__s32 progenitor; /* process_bits marks its family, without selecting them */
	__u32 pid_namespace; /* its inode, or 0 for the initial one */
	__u64 comm[KT_COMM_SIZE / 8];
};

struct kt_geometry {
	__u32 cpus;
	__u32 max_rows;
	__u32 bucket_mask;
	__u32 rows_start; /* byte offsets in a table */
	__u32 rows_end; /* no row starts here or later; room for the longest one follows */
	__u32 longest_key; /* in words, with its frames */
	__u32 parked_words; /* the room for a key in a kt_thread */
	__u32 most_key_words;
	__u32 full_depth;
};

#define KT_NO_PROBE 0xff

struct kt_plan {
	struct kt_geometry geometry;
	struct kt_filter filter;
	__u64 used_ops; /* a bit for each kt_op */
	__u32 longest_action; /* in instructions */
	__u32 message_ring_size;
	__u8 follows_code; /* rows hold addresses, so note when they were taken */
	__u8 follows_modules;
	__u8 can_read_kernel; /* lockdown can forbid it */
	__u8 can_read_user; /* a bug in some kernels forbids it */
	__u8 needs_registers; /* the task's own, from user mode */
	__u8 needs_process;
	__u8 needs_time;
	__u8 follows_threads;
	__u8 wants_all_calls; /* or else KT_SET_OF_WANTED */
	__u8 has_records;
	__u8 has_ticks;
	__u8 has_extras; /* some row needs its second sum or its extremes */
	__u8 has_typed_task; /* bpf_get_current_task_btf() exists */
	__u8 times_calls;
	__u8 entry_probe, return_probe, off_cpu_probe, begin_probe, end_probe; /* or KT_NO_PROBE */
	struct kt_probe probes[KT_MAX_PROBES];
	struct kt_action actions[KT_MAX_ACTIONS];
	struct kt_insn insns[KT_MAX_INSNS];
	__u32 syscall_sets[KT_SYSCALL_IDS]; /* a bit for each set that the call is in */
};

/* Keeps the highest bit and `fine_bits` more, and the sign: the lower edge of a histogram bucket. */
static inline __s64 kt_round_down(__s64 number, __u64 fine_bits)
{
	__u64 size = number < 0 ? -(__u64)number : (__u64)number, below = size;

	for (int shift = 1; shift < 64; shift *= 2)
		below |= below >> shift;
	size &= ~(below >> 1 >> fine_bits % 64);
	return (__s64)(number < 0 ? -size : size);
}

/* ---- Lanes: one for each probe on each CPU, so that every table has one writer ---- */

#define KT_NO_TABLE 0 /* tables are numbered from 1 */
#define KT_ENTERING 0xffffffffU
#define KT_BLOCK_WORDS 8 /* keys are hashed and copied in blocks, to keep loops short */

enum kt_row_flag {
	KT_ROW_USER_MODE = 1 << 0,
	KT_ROW_IDLE_TASK = 1 << 1,
	KT_ROW_NO_STACK = 1 << 2, /* the unwinder refused */
	KT_ROW_RUNNABLE = 1 << 3, /* time off the CPU, spent waiting for one */
	KT_ROW_SLEEPER = 1 << 4, /* its one word is the number of a key that the collector holds */
	KT_ROW_PAST_BREAKPOINT = 1 << 5, /* x86 reports a kprobe one byte after its address */
	KT_ROW_GUEST = 1 << 6, /* with KT_ROW_USER_MODE, which is how the kernel accounts for it */
	KT_ROW_ENTERING = 1 << 7, /* the user registers were not saved yet: there is one frame */
};

#define KT_UNKNOWN_PC 1 /* no user code is there; 0 would mean that the task has none */

/* What goes with a key's words, and is hashed with them. */
struct kt_label {
	union {
		struct {
			__u8 action;
			__u8 flags;
			__u8 key_words;
			__u8 kernel_frames;
			__u16 user_words; /* a likely return address, then the frames */
			__u16 code_epoch;
		};
		__u64 shape;
	};
	union {
		struct {
			__s32 pid;
			__u32 exec_id; /* so that no row spans an exec */
		};
		__u64 process;
	};
};

static inline __u32 kt_key_length(const struct kt_label *label)
{
	return label->key_words + label->kernel_frames + label->user_words;
}

/* Firings that are lost before any action has run. */
enum kt_percpu_loss {
	KT_LOST_NESTED, /* they interrupted another on this lane, or its adding of their thread */
	KT_LOST_TOO_DEEP, /* the task has too many ancestors to check */
	KT_LOST_THREAD, /* the map of threads is full */
	KT_PERCPU_LOSSES,
};

#define KT_PERCPU_COUNTERS 4 /* tlb-misses has three */

/* What a plain sample touches comes first, in few cache lines. */
struct kt_percpu {
	__u32 table; /* set by the collector: where to count, or KT_NO_TABLE to stand still */
	__u32 writing; /* set by the program: the table in use, KT_ENTERING or KT_NO_TABLE */
	__u64 firings; /* before any filter */
	__u64 periods; /* before any filter */
	__u8 is_unwanted; /* set by the collector: -C leaves this CPU out */
	__u8 is_tick; /* likewise: it fires in any task */
	__u8 flags, next_action; /* of the firing in progress */
	__u64 hash; /* of the action in progress */
	struct kt_amounts {
		__s64 sum, second_sum, extreme;
	} amounts;
	union {
		struct {
			__u64 weight, now_ns, kernel_pc, user_pc, caller;
			__s64 syscall, result, error;
			__u64 latency_ns, latency_bucket, on_cpu_ns, blocked_ns;
			__u64 registers[KT_REGISTERS + 1];
		};
		__u64 cells[KT_CELLS];
	};

	struct kt_counter {
		__u64 event; /* its address in the kernel, or 0 for a free place */
		__u64 count; /* at its last sample */
		__u64 period; /* the longest that can have begun then */
	} counters[KT_PERCPU_COUNTERS];
	__u64 entry_pc; /* for KT_ROW_ENTERING */
	__u64 adding_task; /* in the first probe's lane: the one being added to the map of threads */
	__u64 lost[KT_PERCPU_LOSSES];
	__u64 unsampled, resume_ns; /* for pacing */
	__u64 cached_task, cached_ids; /* the last task checked for descent; bit 0 is the verdict */
	/* The running task's call, until it returns or leaves the CPU: most calls never do that. */
	__s64 open_call;
	__u64 open_call_ns; /* 0 for none */
	__u64 has_resumed_call; /* it came back to the CPU in one, which its kt_thread has */

	struct kt_record {
		__u32 type, cpu;
		__u64 time_ns;
		struct kt_label label;
		__u64 key[KT_LONGEST_KEY + KT_BLOCK_WORDS];
	} record;
};

/* ---- Threads, for the queries that follow them from one firing to the next ---- */

struct kt_thread {
	__s64 syscall; /* the one that it is in, or KT_BETWEEN_CALLS */
	__u64 call_start_ns;
	__u64 call_off_ns; /* time off the CPU in this call */
	__u64 call_unreported_ns; /* the same, less what the collector has already reported */
	__u64 off_since_ns; /* 0 while it runs */
	__u64 woken_ns; /* 0 while it sleeps */
	__u64 off_total_ns;
	__s64 locals[KT_THREAD_LOCALS];

	/* The key that it had when it last left the CPU, where no program can compute one. */
	__u64 is_parked;
	struct kt_label label;
	__u64 key[];
};

/* ---- Tables: a header, the hash buckets, then rows laid end to end ---- */

struct kt_row {
	__u64 hash;
	__u32 next; /* the offset of the next row in this bucket, or 0 */
	__u32 size;
	__u64 count;
	__s64 sum;
	__u64 last_ns, first_ns;
	__s64 second_sum, min, max;
	struct kt_label label;
	__u64 key[]; /* key words, then kernel and user frames, each from the leaf up */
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

/*
 * Rows are told apart by this hash alone. Every step is one-to-one, so keys that differ in one
 * word never collide; others do about once in 10^13 full tables.
 */
static inline __u64 kt_hash_word(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0xd6e8feb86659fd93ULL;
	return hash ^ hash >> 29;
}

static inline __u64 kt_hash_block(__u64 hash, const __u64 *words)
{
	for (int i = 0; i < KT_BLOCK_WORDS; i++)
		hash = kt_hash_word(hash, words[i]);
	return hash;
}

/* ---- Messages, through the ring buffer ---- */

enum kt_message_type {
	KT_MESSAGE_FILLING,
	KT_MESSAGE_RECORD, /* a kt_record, up to the end of its key */
	KT_MESSAGE_SYMBOL,
	KT_MESSAGE_MODULE_LOAD,
	KT_MESSAGE_MODULE_FREE,
};

struct kt_message {
	__u32 type;
};

struct kt_symbol_message {
	__u32 type;
	char letter; /* nm's */
	char unused[3];
	__u64 module, address, size;
	char name[256]; /* sent only up to its end */
};

enum kt_symbols_end {
	KT_SYMBOLS_ALL_SENT = 1,
	KT_SYMBOLS_CUT_SHORT,
};

#define KT_NOTES 4
#define KT_NOTE_SIZE 64

/* Follows the module's symbols. */
struct kt_module_message {
	__u32 type;
	__u32 symbols_end;
	__u64 module, time_ns;
	struct kt_range {
		__u64 start, size;
	} text, init;
	char name[56];
	char notes[KT_NOTES][KT_NOTE_SIZE];
};

/* ---- Globals that both sides write ---- */

struct kt_shared {
	__u32 command_has_begun;
	__u32 namespace_level;
	__u64 code_epoch;
	__u64 stack_top; /* where a task's user registers end, from the bottom of its kernel stack */
	__u64 syscall_stub; /* on x86, where do_syscall_64() returns to; or 0 */
	__u64 start_ns, reported_ns; /* both are later than any time until the run begins */
	__u64 has_stopped;
	__u64 faults, faulty_action, dropped_records;
	__s64 globals[KT_GLOBALS];
	__u64 unreported_change_ns; /* when a module last came or went without a message */
	char name[KT_NAME_SIZE];
	struct kt_examined {
		__u64 task; /* its key in the map of threads */
		__u64 switches;
		char comm[KT_COMM_SIZE];
	} examined;
};

#endif
