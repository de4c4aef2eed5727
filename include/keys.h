/* SPDX-License-Identifier: MIT */
/* Keys: what tells one row from another. Each has one descriptor, in keys.c. */
#ifndef KTALLY_KEYS_H
#define KTALLY_KEYS_H

#include "frame.h"
#include "ops.h"

/* After a futex's name, in the key lock. */
#define WAKE_SUFFIX " (wake)"
#define CONDITION_SUFFIX " (condition)"

enum key_kind {
	KEY_STACK,
	KEY_USTACK,
	KEY_FUNC,
	KEY_CALLER,
	KEY_LINE,
	KEY_ADDR,
	KEY_MOD,
	KEY_SYSCALL,
	KEY_CONTEXT,
	KEY_STATE,
	KEY_EXECNAME,
	KEY_PID,
	KEY_PPID,
	KEY_TID,
	KEY_UID,
	KEY_CPU,
	KEY_CGROUP,
	KEY_HOST,
	KEY_FILE,
	KEY_OUTCOME, /* --by errno */
	KEY_REASON,
	KEY_WAKER,
	KEY_WSTACK,
	KEY_LOCK,
	KEY_REGION,
	KEY_DATA,
	KEY_WTID,
	KEY_SIDE,
	KEY_FINDING,
	/* These have no `help`: --by does not offer them. */
	KEY_UFUNC,
	KEY_UADDR,
	KEY_UMOD,
	KEY_ERRNO, /* as a number */
	KEY_BUCKET, /* the lower edge of a histogram's bucket */
	KEY_NUMBER,
	KEY_TEXT, /* one of a program's own */
	KEY_STRING, /* one that it has read or made, which may hold anything */
	KEY_KINDS,
};

enum cell_type {
	CELL_NUMBER,
	CELL_TEXT,
	CELL_FRAME,
	CELL_STACK,
};

typedef uint64_t key_set;
#define KEY_BIT(kind) ((key_set)1 << (kind))
#define ALL_KEYS UINT64_MAX
_Static_assert(KEY_KINDS <= 64, "a key_set has a bit for each kind");

enum key_trait {
	TRAIT_KERNEL_CODE = 1 << 0, /* its frames are the kernel's */
	TRAIT_USER_CODE = 1 << 1,
	TRAIT_LEAF = 1 << 2, /* its innermost frame names the function that was running */
	TRAIT_ADDRESS = 1 << 3, /* it stands for one instruction, so its offset always counts */
	TRAIT_TASK_ID = 1 << 4, /* it may be ID_OUTSIDE */
	TRAIT_SPLITS_CALLS = 1 << 5, /* `ktally syscalls --by` takes it */
	TRAIT_OF_CALL =
		1 << 6, /* it is about the task's system call, which no interrupt is part of */
	TRAIT_OF_WAIT = 1 << 7, /* it is about time off the CPU */
	TRAIT_OF_DATA = 1 << 8, /* it needs the address that a sample is about */
	TRAIT_VARIABLE = 1 << 9, /* it may name a variable of the process */
};

#define KEY_MORE_OPS 2

struct key_info {
	const char
		*name; /* captures hold it, unless there is a `stored_name`. Neither ever changes */
	const char *help;
	enum cell_type type;
	unsigned int traits;
	enum kt_op op; /* how the kernel computes it; 0 if it comes from the stack or the session */
	enum kt_op more_ops[KEY_MORE_OPS]; /* for the words that follow, or 0 */
	enum frame_detail detail; /* of its frames */
	unsigned int rank; /* of two keys about the same code, the higher says more */
	key_set follows_from; /* any one of these gives it too, in a capture that lacks it */
	const char *aliases[4]; /* perf's and bpftrace's names for it, for suggestions */
	const char *stored_name;
};

#define MAX_KEYS 16

struct schema {
	size_t count;
	enum key_kind kinds[MAX_KEYS];
};

const struct key_info *key_info(enum key_kind kind);
const char *key_stored_name(enum key_kind kind);
key_set keys_with(unsigned int traits); /* any of them */
void keys_format(key_set set, struct buffer *text); /* "stack, pid": those that --by offers */

/* Appends "stack,pid" to the schema. For a name that is no key, it suggests only `advised`. */
MUST_CHECK struct error *schema_parse(const char *list, key_set advised, struct schema *schema);
bool schema_equal(const struct schema *a, const struct schema *b);
/* The position of the first key of this kind, or -1. */
int schema_find(const struct schema *schema, enum key_kind kind);
/* The position of the key with the highest rank among some kinds, or -1. */
int schema_find_best(const struct schema *schema, key_set among);
bool schema_has_stack(const struct schema *schema);
key_set schema_keys(const struct schema *schema);

#define BUCKET_ASLEEP (-1) /* of a call whose thread slept through a whole interval */
#define ID_OUTSIDE (-1) /* the pid or tid of a task that ktally's pid namespace cannot see */

union cell {
	int64_t number;
	const char *text;
	const struct frame *frame;
	const struct stack *stack;
};

int cell_compare(enum cell_type type, union cell a, union cell b);

const char *outcome_text(int number, struct buffer *scratch); /* "ENOENT", or "0" */

static inline bool cell_is_outside(enum key_kind kind, union cell cell)
{
	return key_info(kind)->traits & TRAIT_TASK_ID && cell.number == ID_OUTSIDE;
}

#endif
