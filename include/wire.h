/* SPDX-License-Identifier: MIT */
/*
 * What the BPF programs and the collector share: the plan that goes down, the tables that come up.
 * Both sides are built together, so nothing here is a stable interface.
 */
#ifndef KTALLY_WIRE_H
#define KTALLY_WIRE_H

#ifndef __bpf__
#include <linux/types.h>
#endif

#define KT_MAX_PROBES 8
#define KT_MAX_AGGREGATIONS 32
#define KT_MAX_ACTIONS 64
#define KT_MAX_INSNS 1024
#define KT_MAX_FRAMES 255
#define KT_REGISTERS 64 /* a power of two */
#define KT_MAX_KEY_WORDS 32
#define KT_LONGEST_KEY (KT_MAX_KEY_WORDS + KT_MAX_FRAMES)
#define KT_PID_LIMIT (1 << 22) /* the kernel's PID_MAX_LIMIT */
#define KT_COMM_SIZE 16
#define KT_NAME_SIZE 640 /* the longest symbol, its offset and size, and its module */

/* ---- The plan: read-only data, so the verifier drops the code that it does not use ---- */

enum kt_op {
	KT_OP_KERNEL_PC,
	KT_OP_WEIGHT,
	KT_OP_PID,
	KT_OP_TID,
	KT_OP_UID,
	KT_OP_CPU,
	KT_OP_CGROUP,
	KT_OP_COMM, /* fills two registers */
};

/* registers[to] = op(...) */
struct kt_insn {
	__u8 op;
	__u8 to;
};

/*
 * Runs some instructions, then counts a row. The row's key is the first `key_words` registers and
 * the stack. Its value is in the register after the key.
 */
struct kt_action {
	__u16 first_insn;
	__u16 insn_count;
	__u8 aggregation;
	__u8 key_words;
	__u8 kernel_depth;
};

struct kt_probe {
	__u16 first_action;
	__u16 action_count;
};

struct kt_filter {
	__u8 by_process;
	__u8 by_thread;
	__u8 by_cgroup;
	__u8 by_comm;
	__u8 follow_children;
	__s32 command_pid, keeper_pid;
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
	__u32 full_depth;
};

struct kt_plan {
	struct kt_geometry geometry;
	struct kt_filter filter;
	__u64 used_ops; /* a bit for each kt_op */
	__u32 longest_action; /* in instructions */
	__u32 message_ring_size;
	__u8 follows_code; /* rows hold addresses, so note when they were taken */
	__u8 can_read_kernel; /* lockdown can forbid it */
	struct kt_probe probes[KT_MAX_PROBES];
	struct kt_action actions[KT_MAX_ACTIONS];
	struct kt_insn insns[KT_MAX_INSNS];
};

/* ---- Lanes: one for each probe on each CPU, so that every table has one writer ---- */

#define KT_NO_TABLE 0 /* tables are numbered from 1 */
#define KT_ENTERING 0xffffffffU
#define KT_BLOCK_WORDS 8 /* keys are hashed and copied in blocks, to keep loops short */

enum kt_row_flag {
	KT_ROW_USER_MODE = 1 << 0,
	KT_ROW_IDLE_TASK = 1 << 1,
	KT_ROW_NO_STACK = 1 << 2, /* the unwinder refused */
};

/* Hashed with the key. */
union kt_shape {
	struct {
		__u8 action;
		__u8 flags;
		__u8 key_words;
		__u8 kernel_frames;
		__u16 code_epoch;
	};
	__u64 word;
};

struct kt_lane {
	__u32 table; /* set by the collector: where to count, or KT_NO_TABLE to stand still */
	__u32 writing; /* set by the program: the table in use, KT_ENTERING or KT_NO_TABLE */
	__u64 firings; /* before any filter */
	__u64 periods; /* before any filter */
	__u64 nested; /* firings that interrupted another on this lane */
	__u64 too_deep; /* firings in a task with too many ancestors to check */

	/* The last task to be checked for descent from the command. */
	__u64 judged_task, judged_ids, verdict, ancestor;

	/* The program's scratch space. */
	__u64 pc;
	__u64 weight;
	__u64 flags; /* kt_row_flag */
	__s64 value;
	__u64 now_ns;
	__u64 hash;
	union kt_shape shape;
	union {
		__u64 registers[KT_REGISTERS + 1];
		__u64 key[KT_LONGEST_KEY + KT_BLOCK_WORDS];
	};
};

/* ---- Tables: a header, the hash buckets, then rows laid end to end ---- */

struct kt_row {
	__u64 hash;
	__u32 next; /* the offset of the next row in this bucket, or 0 */
	__u32 size;
	union kt_shape shape;
	__u64 count;
	__s64 sum;
	__u64 first_ns, last_ns;
	__u64 key[]; /* key words, then frames from the leaf up */
};

struct kt_table {
	__u32 rows;
	__u32 used; /* bytes of rows */
	__u32 rang; /* the collector has been told that this table is filling */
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
static inline __u64 kt_hash_block(__u64 hash, const __u64 *words)
{
	for (int i = 0; i < KT_BLOCK_WORDS; i++) {
		hash = (hash ^ words[i]) * 0xd6e8feb86659fd93ULL;
		hash ^= hash >> 29;
	}
	return hash;
}

/* ---- Messages, through the ring buffer ---- */

enum kt_message_type {
	KT_MESSAGE_FILLING,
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
	__u64 unreported_change_ns; /* when a module last came or went without a message */
	char name[KT_NAME_SIZE];
};

#endif
