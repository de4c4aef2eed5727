// SPDX-License-Identifier: MIT
#include "profile.h"

#include <string.h>

static const struct key_info keys[KEY_KINDS] = {
	[KEY_STACK] = { "stack", CELL_STACK, DETAIL_ADDRESS, "the kernel stack" },
	[KEY_USTACK] = { "ustack", CELL_STACK, DETAIL_ADDRESS, "the user stack" },
	[KEY_FUNC] = { "func", CELL_FRAME, DETAIL_FUNCTION,
		       "the kernel function that was running" },
	[KEY_CALLER] = { "caller", CELL_FRAME, DETAIL_FUNCTION, "the function that called it" },
	[KEY_LINE] = { "line", CELL_FRAME, DETAIL_ADDRESS, "the source line" },
	[KEY_ADDR] = { "addr", CELL_FRAME, DETAIL_ADDRESS, "the exact instruction" },
	[KEY_MOD] = { "mod", CELL_FRAME, DETAIL_IMAGE, "vmlinux, or the module" },
	[KEY_SYSCALL] = { "syscall", CELL_TEXT,
			  .help = "the system call, or what ran instead of one" },
	[KEY_CONTEXT] = { "context", CELL_TEXT, .help = "task, softirq, hardirq or idle" },
	[KEY_STATE] = { "state", CELL_TEXT,
			.help = "running, sleeping, or runnable: waiting for a CPU" },
	[KEY_EXECNAME] = { "execname", CELL_TEXT, .help = "the task's name" },
	[KEY_PID] = { "pid", CELL_NUMBER, .help = "the process" },
	[KEY_TID] = { "tid", CELL_NUMBER, .help = "the thread" },
	[KEY_UID] = { "uid", CELL_NUMBER, .help = "the real user id" },
	[KEY_CPU] = { "cpu", CELL_NUMBER, .help = "the CPU" },
	[KEY_CGROUP] = { "cgroup", CELL_TEXT, .help = "the version 2 cgroup" },
	[KEY_HOST] = { "host", CELL_TEXT, .help = "the machine, for captures from several" },
	[KEY_UFUNC] = { "ufunc", CELL_FRAME, .detail = DETAIL_FUNCTION },
	[KEY_UADDR] = { "uaddr", CELL_FRAME, .detail = DETAIL_ADDRESS },
	[KEY_UMOD] = { "umod", CELL_FRAME, .detail = DETAIL_IMAGE },
	[KEY_ERRNO] = { "errno", .type = CELL_NUMBER },
	[KEY_BUCKET] = { "bucket", .type = CELL_NUMBER },
	[KEY_NUMBER] = { "number", .type = CELL_NUMBER },
	[KEY_TEXT] = { "text", .type = CELL_TEXT },
};

/* What perf and bpftrace call the same things: too far for the suggestion to guess. */
static const struct {
	const char *name;
	enum key_kind kind;
} foreign_names[] = {
	{ "comm", KEY_EXECNAME }, { "command", KEY_EXECNAME }, { "exe", KEY_EXECNAME },
	{ "process", KEY_PID },	  { "thread", KEY_TID },       { "user", KEY_UID },
	{ "sym", KEY_FUNC },	  { "symbol", KEY_FUNC },      { "dso", KEY_MOD },
	{ "ip", KEY_ADDR },	  { "kstack", KEY_STACK },
};

const struct key_info *key_info(enum key_kind kind)
{
	return &keys[kind];
}

static struct error *unknown_key(const char *name, key_set advised)
{
	struct suggestion suggestion = { .word = name };
	AUTO_BUFFER struct buffer all = {};

	for (size_t i = 0; keys[i].help; i++) {
		if (!(advised & KEY_BIT(i)))
			continue;
		suggestion_offer(&suggestion, keys[i].name);
		buffer_printf(&all, "%s%s", all.len ? ", " : "", keys[i].name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(foreign_names); i++) {
		if (!strcmp(name, foreign_names[i].name) &&
		    advised & KEY_BIT(foreign_names[i].kind))
			suggestion.nearest = keys[foreign_names[i].kind].name;
	}
	return error_remedy(error_usage("unknown key '%s'", name),
			    "Did you mean '%s'? The keys are %s.", suggestion.nearest, all.text);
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

size_t schema_path_key(const struct schema *schema, int position)
{
	int kernel = schema_find(schema, KEY_STACK), user = schema_find(schema, KEY_USTACK);

	if (kernel < 0 || user < kernel)
		return position;
	return position == kernel ? user : position == user ? kernel : position;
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
