/* SPDX-License-Identifier: MIT */
/*
 * What the two unwinders share. The one in the kernel follows rules from a table. Where it has
 * none, it sends a snapshot to the one in user space, which finishes the stack and fills the table.
 */
#ifndef KTALLY_UNWIND_H
#define KTALLY_UNWIND_H

#ifndef __bpf__
#include <linux/types.h>
#endif

/* Every step is one-to-one, so two lists that differ in one word never collide. */
static inline __u64 kt_hash_word(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0xd6e8feb86659fd93ULL;
	return hash ^ hash >> 29;
}

/* Slower, for text and numbers that a user chooses: in those, a second word can undo one round. */
static inline __u64 kt_hash_text(__u64 hash, __u64 word)
{
	return kt_hash_word(kt_hash_word(kt_hash_word(hash, word), ~0ULL), 0);
}

/* ---- Rules. The CFA is the caller's stack pointer. ---- */

enum kt_rule_kind {
	KT_RULE_ASK, /* only user space can take this step */
	KT_RULE_DAMAGED,
	KT_RULE_OUTERMOST,
	KT_RULE_SIGNAL, /* the kernel saved sp at `cfa` above sp, pc at `ra`, and fp at `ra` + `fp` */
	KT_RULE_FROM_SP,
	KT_RULE_FROM_FP,
	KT_RULE_REALIGNED, /* the CFA is stored at `cfa` from the frame pointer, and the old one at 0 */
	/* Code without call frame information is taken to keep frame pointers. */
	KT_RULE_GUESS,
	KT_RULE_GUESS_LEAF, /* the same, unless it is the leaf and its return address is at hand */
};

#define KT_RULE_UNIT 4 /* bytes */

/* It holds from `start` up to the next rule of its page. */
struct kt_rule {
	__u64 start : 12;
	__u64 kind : 4;
	__u64 changes_stack : 1; /* the caller's frame may lie anywhere, as in Go */
	__s64 cfa : 23;
	/* Each is 0 if it is still in its register. */
	__s64 ra : 15; /* from the CFA */
	__s64 fp : 9; /* from `ra` */
};

/* ---- The table: records by key, laid end to end ---- */

#define KT_CODE_PAGE 4096
#define KT_SEARCH_STEPS 10 /* so a page has at most 1024 rules */
#define KT_RULE_SLOTS (1 << 15)
#define KT_RULE_PROBES 4
#define KT_RULE_WORDS (1 << 18)
#define KT_SEEN_CODES (1 << 15)

struct kt_rule_record {
	__u64 key;
	__u32 length; /* of what follows, in words */
	__u32 is_whole; /* or else its guesses were left for later, as KT_RULE_ASK */
	__u64 words[];
};

#define KT_RECORD_WORDS (sizeof(struct kt_rule_record) / sizeof(__u64))

struct kt_rules {
	__u64 generation; /* changes whenever the table is emptied */
	__u32 slots[KT_RULE_SLOTS]; /* where a record is in `words`, or 0 */
	__u32 seen_codes[KT_SEEN_CODES]; /* the kernel's own: Python code that it has sent */
	__u64 words[KT_RULE_WORDS + 16]; /* the rest lets the verifier see that a record fits */
};

/* Both sides can see these, and no device: overlayfs shows each side another. */
static inline __u64 kt_file_key(__u32 inode, __u64 size, __u64 modified_s, __u32 modified_ns)
{
	return kt_hash_word(kt_hash_word(size, modified_s), (__u64)inode << 32 | modified_ns);
}

/* An offset in a file; or, with a process's key, an address in its anonymous memory. */
static inline __u64 kt_page_key(__u64 owner, __u64 position)
{
	return kt_hash_word(owner, position / KT_CODE_PAGE);
}

/* ---- Walks ---- */

#define KT_MAX_FRAMES 255 /* in any stack */

enum kt_walk_end {
	KT_END_NONE, /* it goes on */
	KT_END_STOPPED, /* at the last frame: that has no caller, or none that could be found */
	KT_END_DEPTH,
	KT_END_SNAPSHOT, /* the rest is in one */
	KT_END_NO_ROOM, /* for a snapshot */
	KT_END_SHORT, /* the snapshot ended before the stack did */
	KT_END_FORBIDDEN, /* the memory of a sleeping thread could not be read */
	KT_END_ENTERING, /* the registers were not saved yet */
	KT_END_UNCHECKED, /* the frames are the kernel's own chain of frame pointers */
	KT_ENDS = 16,
};

/* How far a frame pointer can lie above the stack pointer, and still be believed. */
#define KT_LARGEST_FRAME (8 << 20)

/* The registers at one frame. */
struct kt_cursor {
	__u64 pc, sp, fp;
	__u64 lr; /* 0 unless the frame was interrupted */
	__u8 is_exact; /* the pc is no return address */
	__u8 sp_is_vague; /* on arm64 a frame pointer does not tell where its frame ends */
};

enum kt_snapshot_kind {
	KT_SNAPSHOT_PIECE,
	KT_SNAPSHOT_STACK,
	KT_SNAPSHOT_SLEEPER, /* it has no pieces: the thread's memory is still there to read */
	KT_SNAPSHOT_CODE, /* of Python */
};

/* Some of a process's memory, within one page. Its snapshot follows. */
struct kt_piece {
	__u32 kind;
	__u32 sender;
	__u64 number, address;
	__u8 bytes[KT_CODE_PAGE];
};

#define KT_SAVED_REGISTERS 33

struct kt_snapshot {
	__u32 kind;
	__u32 sender;
	__u64 number, time_ns;
	__u64 parked_task; /* whose key will hold the number for as long as it sleeps; or 0 */
	__u64 process_key;
	__u64 missed_key, missed_address; /* the page that had no rule */
	__u64 thread_pointer;
	__u64 code, code_id;
	__s32 pid, tid;
	__u8 is_32_bit;
	__u8 is_short; /* the stack goes on past the pieces */
	__u8 is_at_leaf; /* so `registers` hold, and not only the cursor */
	struct kt_cursor cursor;
	__u64 registers[KT_SAVED_REGISTERS]; /* the start of struct pt_regs */
};

#endif
