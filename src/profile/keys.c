// SPDX-License-Identifier: MIT
/* The descriptors of keys, lists of keys, and the order of their values. */
#include "keys.h"

#include <string.h>

#define KERNEL_LEAF (TRAIT_KERNEL_CODE | TRAIT_LEAF)
#define USER_LEAF (TRAIT_USER_CODE | TRAIT_LEAF)
#define TASK_ID (TRAIT_TASK_ID | TRAIT_SPLITS_CALLS)
#define OF_CALL (TRAIT_OF_CALL | TRAIT_SPLITS_CALLS)
#define FROM_STACK KEY_BIT(KEY_STACK)
#define FROM_ADDRESS (FROM_STACK | KEY_BIT(KEY_ADDR))
#define FROM_LINE (FROM_ADDRESS | KEY_BIT(KEY_LINE))

/* clang-format off */
static const struct key_info keys[KEY_KINDS] = {
	[KEY_STACK] = { "stack", "the kernel stack",
		CELL_STACK, KERNEL_LEAF, .detail = DETAIL_ADDRESS, .rank = 5, .aliases = { "kstack" } },
	[KEY_USTACK] = { "ustack", "the user stack",
		CELL_STACK, USER_LEAF, .detail = DETAIL_ADDRESS, .rank = 5 },
	[KEY_FUNC] = { "func", "the kernel function that was running",
		CELL_FRAME, KERNEL_LEAF, .detail = DETAIL_FUNCTION, .rank = 2,
		.follows_from = FROM_LINE, .aliases = { "sym", "symbol" } },
	[KEY_CALLER] = { "caller", "the function that called it",
		CELL_FRAME, TRAIT_KERNEL_CODE, .detail = DETAIL_FUNCTION, .rank = 1,
		.follows_from = FROM_STACK },
	[KEY_LINE] = { "line", "the source line",
		CELL_FRAME, KERNEL_LEAF, .detail = DETAIL_ADDRESS, .rank = 3,
		.follows_from = FROM_ADDRESS },
	[KEY_ADDR] = { "addr", "the exact instruction",
		CELL_FRAME, KERNEL_LEAF | TRAIT_ADDRESS, .detail = DETAIL_ADDRESS, .rank = 4,
		.follows_from = FROM_STACK, .aliases = { "ip" } },
	[KEY_MOD] = { "mod", "vmlinux, or the module",
		CELL_FRAME, TRAIT_KERNEL_CODE, .detail = DETAIL_IMAGE,
		.follows_from = FROM_LINE | KEY_BIT(KEY_FUNC), .aliases = { "dso" } },
	[KEY_SYSCALL] = { "syscall", "the system call, or what ran instead of one",
		CELL_TEXT, OF_CALL, .op = KT_OP_SYSCALL },
	[KEY_CONTEXT] = { "context", "task, softirq, hardirq or idle", .type = CELL_TEXT },
	[KEY_STATE] = { "state", "running, sleeping, or runnable: waiting for a CPU", .type = CELL_TEXT },
	[KEY_EXECNAME] = { "execname", "the task's name",
		CELL_TEXT, TRAIT_SPLITS_CALLS, KT_OP_COMM, .aliases = { "comm", "command", "exe" } },
	[KEY_PID] = { "pid", "the process", CELL_NUMBER, TASK_ID, KT_OP_PID, .aliases = { "process" } },
	[KEY_PPID] = { "ppid", "the parent process", CELL_NUMBER, TASK_ID, .op = KT_OP_PPID },
	[KEY_TID] = { "tid", "the thread", CELL_NUMBER, TASK_ID, KT_OP_TID, .aliases = { "thread" } },
	[KEY_UID] = { "uid", "the real user id",
		CELL_NUMBER, TRAIT_SPLITS_CALLS, KT_OP_UID, .aliases = { "user" } },
	[KEY_CPU] = { "cpu", "the CPU", CELL_NUMBER, TRAIT_SPLITS_CALLS, .op = KT_OP_CPU },
	[KEY_CGROUP] = { "cgroup", "the version 2 cgroup", CELL_TEXT, TRAIT_SPLITS_CALLS, .op = KT_OP_CGROUP },
	[KEY_HOST] = { "host", "the machine, for captures from several", .type = CELL_TEXT },
	[KEY_FILE] = { "file", "the file or socket that a system call or a page fault acts on",
		CELL_TEXT, OF_CALL, KT_OP_FILE, .aliases = { "path", "fd", "socket" } },
	[KEY_OUTCOME] = { "errno", "how the system call ended: ENOENT, or 0",
		CELL_TEXT, OF_CALL, KT_OP_OUTCOME, .follows_from = KEY_BIT(KEY_ERRNO),
		.aliases = { "error", "ret" }, .stored_name = "outcome" },
	[KEY_REASON] = { "reason", "why a thread was off the CPU: disk, lock, runqueue...",
		CELL_TEXT, TRAIT_OF_WAIT, KT_OP_SYSCALL, .more_ops = { KT_OP_LOCK_KIND } },
	[KEY_WAKER] = { "waker", "the task that ended the wait, or that had the CPU",
		CELL_TEXT, .traits = TRAIT_OF_WAIT },
	[KEY_WSTACK] = { "wstack", "the waker's stack, user and kernel",
		CELL_STACK, TRAIT_OF_WAIT, .detail = DETAIL_ADDRESS },
	[KEY_LOCK] = { "lock", "the futex or kernel lock",
		CELL_TEXT, OF_CALL | TRAIT_VARIABLE, KT_OP_LOCK, { KT_OP_LOCK_REGION, KT_OP_LOCK_KIND },
		.aliases = { "futex", "mutex" } },
	[KEY_REGION] = { "region", "where the data address lies: the heap, a stack, a file...",
		CELL_TEXT, TRAIT_OF_DATA, KT_OP_REGION, .aliases = { "dso_daddr", "vma" } },
	[KEY_DATA] = { "data", "the variable at the data address, or its page",
		CELL_TEXT, TRAIT_OF_DATA | TRAIT_VARIABLE, KT_OP_DATA, { KT_OP_REGION },
		.aliases = { "symbol_daddr", "daddr" } },
	[KEY_WTID] = { "wtid", "the waker's thread, or 0", CELL_NUMBER, .traits = TRAIT_OF_WAIT | TRAIT_TASK_ID },
	[KEY_SIDE] = { "side", "client or server, if the file is a socket", CELL_TEXT, TRAIT_OF_CALL, .op = KT_OP_FILE },
	[KEY_FINDING] = { "finding", "what ktally why puts the time down to", .type = CELL_TEXT },

	[KEY_UFUNC] = { "ufunc", NULL, CELL_FRAME, USER_LEAF, .detail = DETAIL_FUNCTION, .rank = 2 },
	[KEY_UADDR] = { "uaddr", NULL,
		CELL_FRAME, USER_LEAF | TRAIT_ADDRESS, .detail = DETAIL_ADDRESS, .rank = 4 },
	[KEY_UMOD] = { "umod", NULL, CELL_FRAME, TRAIT_USER_CODE, .detail = DETAIL_IMAGE },
	[KEY_ERRNO] = { "errno", NULL, CELL_NUMBER, .op = KT_OP_ERRNO },
	[KEY_BUCKET] = { "bucket", .type = CELL_NUMBER },
	[KEY_NUMBER] = { "number", .type = CELL_NUMBER },
	[KEY_TEXT] = { "text", .type = CELL_TEXT },
	[KEY_STRING] = { "string", .type = CELL_TEXT },
};
/* clang-format on */

const struct key_info *key_info(enum key_kind kind)
{
	return &keys[kind];
}

const char *key_stored_name(enum key_kind kind)
{
	return keys[kind].stored_name ?: keys[kind].name;
}

key_set keys_with(unsigned int traits)
{
	key_set set = 0;

	for (enum key_kind kind = 0; kind < KEY_KINDS; kind++)
		set |= keys[kind].traits & traits ? KEY_BIT(kind) : 0;
	return set;
}

void keys_format(key_set set, struct buffer *text)
{
	size_t start = text->len;

	for (enum key_kind kind = 0; keys[kind].help; kind++) {
		if (set & KEY_BIT(kind))
			buffer_printf(text, "%s%s", text->len > start ? ", " : "", keys[kind].name);
	}
}

static struct error *unknown_key(const char *name, key_set advised)
{
	struct suggestion suggestion = { .word = name };
	AUTO_BUFFER struct buffer all = {};
	const char *meant = NULL;

	for (enum key_kind kind = 0; keys[kind].help; kind++) {
		if (!(advised & KEY_BIT(kind)))
			continue;
		suggestion_offer(&suggestion, keys[kind].name);
		if (text_is_one_of(name, keys[kind].aliases))
			meant = keys[kind].name;
	}
	keys_format(advised, &all);
	return error_remedy(error_usage("unknown key '%s'", name),
			    "Did you mean '%s'? The keys are %s.", meant ?: suggestion.nearest,
			    all.text);
}

int schema_find(const struct schema *schema, enum key_kind kind)
{
	for (size_t i = 0; i < schema->count; i++) {
		if (schema->kinds[i] == kind)
			return (int)i;
	}
	return -1;
}

bool schema_equal(const struct schema *a, const struct schema *b)
{
	return a->count == b->count && !memcmp(a->kinds, b->kinds, a->count * sizeof(*a->kinds));
}

int schema_find_best(const struct schema *schema, key_set among)
{
	int best = -1;

	for (size_t i = 0; i < schema->count; i++) {
		if (among & KEY_BIT(schema->kinds[i]) &&
		    (best < 0 || keys[schema->kinds[i]].rank > keys[schema->kinds[best]].rank))
			best = (int)i;
	}
	return best;
}

bool schema_has_stack(const struct schema *schema)
{
	for (size_t i = 0; i < schema->count; i++) {
		if (keys[schema->kinds[i]].type == CELL_STACK)
			return true;
	}
	return false;
}

key_set schema_keys(const struct schema *schema)
{
	key_set set = 0;

	for (size_t i = 0; i < schema->count; i++)
		set |= KEY_BIT(schema->kinds[i]);
	return set;
}

static struct error *add_key(struct schema *schema, const char *name, key_set advised)
{
	for (enum key_kind kind = 0; keys[kind].help; kind++) {
		if (strcmp(name, keys[kind].name) != 0)
			continue;
		if (schema_find(schema, kind) >= 0)
			return error_usage("the key '%s' is given twice", name);
		if (schema->count == MAX_KEYS)
			return error_usage("more than %d keys", MAX_KEYS);
		schema->kinds[schema->count++] = kind;
		return NULL;
	}
	return unknown_key(name, advised);
}

struct error *schema_parse(const char *list, key_set advised, struct schema *schema)
{
	AUTO_FREE char *copy = text_copy(list);

	for (char *rest = copy; rest;) {
		rest += strspn(rest, " ");
		TRY(add_key(schema, strsep(&rest, ","), advised));
	}
	return NULL;
}

const char *outcome_text(int number, struct buffer *scratch)
{
	format_errno(scratch, number);
	return number ? scratch->text : "0";
}

static int compare_frames(const struct frame *a, const struct frame *b)
{
	if (a == b)
		return 0;
	ORDER_BY(text_compare(a->image ? a->image->name : NULL, b->image ? b->image->name : NULL));
	ORDER_BY(text_compare(a->function, b->function));
	ORDER_BY(COMPARE(a->offset, b->offset));
	ORDER_BY(text_compare(a->file, b->file));
	ORDER_BY(COMPARE(a->line, b->line));
	ORDER_BY(COMPARE(a->address, b->address));
	return COMPARE(a->flags, b->flags);
}

static int compare_stacks(const struct stack *a, const struct stack *b)
{
	for (size_t i = 0; i < a->depth && i < b->depth; i++) {
		if (a->frames[i] != b->frames[i])
			ORDER_BY(compare_frames(a->frames[i], b->frames[i]));
	}
	return COMPARE(a->depth, b->depth);
}

int cell_compare(enum cell_type type, union cell a, union cell b)
{
	switch (type) {
	case CELL_TEXT:
		return text_compare(a.text, b.text);
	case CELL_FRAME:
		return compare_frames(a.frame, b.frame);
	case CELL_STACK:
		return compare_stacks(a.stack, b.stack);
	default:
		return COMPARE(a.number, b.number);
	}
}
