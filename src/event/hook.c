// SPDX-License-Identifier: MIT
/* Events that are places in the kernel's code: tracepoints and kprobes. */
#include "internal.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
/* The kernel copies a raw tracepoint's name into a buffer of 128 bytes. */
#define LONGEST_HOOK 127
#define TRACEFS_EVENTS TRACEFS "/events"
#define ANY_SUBSYSTEM "tracepoint"

static bool is_made_of(const char *text, const char *letters)
{
	return *text && !text[strspn(text, letters)] && strlen(text) <= LONGEST_HOOK;
}

long long event_kprobe_type(const char *root)
{
	AUTO_FREE char *path = text_format("%s" PMU_FOLDER "/kprobe/type", root);

	return file_number(path, -1);
}

struct error *kprobe_parse(const char *root, const char *function, struct event *event)
{
	long long type = event_kprobe_type(root);
	struct perf_event_attr attr = { .type = type };

	if (!is_made_of(function, IDENTIFIER "."))
		return error_remedy(error_usage("'%s' is not the name of a function", function),
				    "Name one kernel function, as in kprobe:vfs_read.");
	if (type < 0)
		return error_remedy(error_new("cannot sample %s: this kernel has no kprobes "
					      "(CONFIG_KPROBE_EVENTS)",
					      event->name),
				    "Tracepoints work without them: see `ktally list tracepoint`.");
	event->kind = EVENT_KPROBE;
	attr.kprobe_func = (uintptr_t)*vec_push(&event->targets, text_copy(function));
	vec_push(&event->sources, (struct event_source){ .attr = attr });
	return NULL;
}

/* Only tracefs knows a tracepoint's subsystem, and nothing in the kernel describes one. */
static const struct {
	const char *name, *help;
} well_known[] = {
#ifdef __x86_64__ /* other kernels may have it, but it does not fire for their flushes */
	{ "tlb:tlb_flush", "TLB flushes" },
#endif
	{ "kmem:kmalloc", "Allocations by kmalloc()" },
	{ "kmem:kmem_cache_alloc", "Allocations from a slab cache" },
	{ "kmem:mm_page_alloc", "Allocations of pages" },
	{ "sched:sched_switch", "Tasks leaving a CPU" },
	{ "sched:sched_waking", "Wake-ups, with the stack of the waker" },
	{ "sched:sched_process_exec", "Programs being started" },
	{ "raw_syscalls:sys_enter", "System calls" },
	{ "irq:irq_handler_entry", "Device interrupts" },
	{ "irq:softirq_entry", "Softirqs" },
	{ CONTENTION_TRACEPOINT, "Waits for a kernel lock" },
	{ "block:block_rq_issue", "Requests sent to a block device" },
	{ "net:net_dev_xmit", "Packets sent" },
	{ "skb:kfree_skb", "Packets dropped" },
};

/* Appends the tracepoint's subsystem, if tracefs or our own list has it. */
static void find_subsystem(const char *root, const char *name, struct buffer *subsystem)
{
	AUTO_FREE char *pattern = text_format("%s" TRACEFS_EVENTS "/*/%s/", root, name);
	AUTO(globfree) glob_t found = {};

	if (!glob(pattern, 0, NULL, &found)) {
		const char *folder = found.gl_pathv[0] + strlen(root) + strlen(TRACEFS_EVENTS "/");

		buffer_add(subsystem, folder, strcspn(folder, "/"));
	}
	for (size_t i = 0; !subsystem->len && i < ARRAY_SIZE(well_known); i++) {
		size_t length = strcspn(well_known[i].name, ":");

		if (!strcmp(well_known[i].name + length + 1, name))
			buffer_add(subsystem, well_known[i].name, length);
	}
}

static bool tracefs_has(const char *root, const char *subsystem, const char *name)
{
	AUTO_FREE char *path = text_format("%s" TRACEFS_EVENTS "/%s/%s", root, subsystem, name);

	return !access(path, F_OK);
}

/* The kernel finds a raw tracepoint by its name alone, and would take any subsystem. */
static struct error *check_subsystem(const char *root, const char *subsystem, const char *name,
				     struct event *event)
{
	AUTO_FREE char *prefix = text_format("%s_", subsystem);
	AUTO_BUFFER struct buffer real = {};

	if (!strcmp(subsystem, ANY_SUBSYSTEM) || tracefs_has(root, subsystem, name))
		return NULL;
	find_subsystem(root, name, &real);
	if (real.len && strcmp(real.text, subsystem) != 0)
		return error_remedy(error_usage("unknown event '%s': %s is not in the subsystem %s",
						event->name, name, subsystem),
				    "Did you mean '%s:%s'?", real.text, name);
	/* tracefs leaves out the tracepoints that have no format, so only attaching can tell. */
	if (real.len || tracefs_has(root, subsystem, ""))
		return NULL;
	if (tracefs_has(root, "sched", ""))
		return error_remedy(
			error_usage("unknown event '%s': this kernel has no subsystem %s",
				    event->name, subsystem),
			"`ktally list %s` shows whether it has the tracepoint. "
			"A module's tracepoints need the module loaded.",
			name);
	event->has_unchecked_subsystem = !text_starts(name, prefix);
	return NULL;
}

struct error *tracepoint_parse(const char *root, const char *subsystem, const char *name,
			       struct event *event)
{
	if (!is_made_of(subsystem, IDENTIFIER "-") || !is_made_of(name, IDENTIFIER))
		return error_remedy(
			error_usage("'%s' is not the name of a tracepoint", event->name),
			"Name one, with no wildcard or modifier, as in tlb:tlb_flush.");
	if (!strcmp(subsystem, "syscalls"))
		return error_remedy(
			error_usage("%s exists only in tracefs, which ktally does not use",
				    event->name),
			"Use -e raw_syscalls:sys_enter with --syscall NAME, "
			"or `ktally syscalls`.");
	TRY(check_subsystem(root, subsystem, name, event));
	event->kind = EVENT_TRACEPOINT;
	vec_push(&event->targets, text_copy(name));
	return NULL;
}

/* Since Linux 5.10 each tracepoint has a function, so kallsyms names them all, in modules too. */
static void tracepoint_names(const char *root, struct arena *arena, text_list *names)
{
	static const char prefix[] = " __traceiter_";
	AUTO_FREE char *path = text_format("%s/proc/kallsyms", root);
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[1024];

	while (file && fgets(line, sizeof(line), file)) {
		const char *name = strstr(line, prefix);

		if (!name)
			continue;
		name += strlen(prefix);
		if (name[strspn(name, IDENTIFIER)] != '.')
			vec_push(names, arena_text(arena, name, strspn(name, IDENTIFIER)));
	}
}

static bool take_name(text_list *names, const char *wanted)
{
	vec_for_each(name, names) {
		if (!strcmp(*name, wanted)) {
			*name = names->at[--names->len];
			return true;
		}
	}
	return false;
}

void tracepoints_list(const char *root, bool wants_all, struct catalog *catalog)
{
	text_list names = {};

	if (root)
		tracepoint_names(root, &catalog->arena, &names);
	for (size_t i = 0; i < ARRAY_SIZE(well_known); i++) {
		if (!root || take_name(&names, strchr(well_known[i].name, ':') + 1))
			catalog_add(catalog, GROUP_TRACEPOINT, well_known[i].name, "%s",
				    well_known[i].help);
	}
	vec_sort(&names, compare_names);
	for (size_t i = 0; wants_all && i < names.len; i++) {
		AUTO_FREE char *name = text_format(ANY_SUBSYSTEM ":%s", names.at[i]);

		catalog_add(catalog, GROUP_TRACEPOINT, name, "Calls of trace_%s()", names.at[i]);
	}
	vec_release(&names);
}

struct error *event_explain_tracepoint(const struct event *event, const char *wanted, int number)
{
	AUTO(arena_release) struct arena arena = {};
	struct suggestion suggestion = { .word = wanted };
	AUTO_BUFFER struct buffer subsystem = {};
	text_list names = {};
	struct error *error;

	if (number != ENOENT)
		return event_explain_errno(
			error_system(number, "cannot attach to %s", event->name));
	tracepoint_names("", &arena, &names);
	vec_for_each(name, &names)
		suggestion_offer(&suggestion, *name);
	vec_release(&names);
	error = error_usage("unknown event '%s': this kernel has no such tracepoint", event->name);
	if (!suggestion.nearest)
		return error_remedy(error, "`ktally list` shows the events that it has.");
	find_subsystem("", suggestion.nearest, &subsystem);
	return error_remedy(error,
			    "Did you mean '%s:%s'? A module's tracepoints need the module loaded.",
			    subsystem.len ? subsystem.text : ANY_SUBSYSTEM, suggestion.nearest);
}

struct error *event_explain_no_contention(void)
{
	return error_remedy(
		error_new("cannot sample " LOCK_WAIT
			  ": this kernel lacks the tracepoint " CONTENTION_TRACEPOINT
			  ", which came with Linux 5.19"),
		"For locks that sleep, use -e off-cpu --by reason,stack. "
		"For spinlocks, look for queued_spin_lock_slowpath in plain ktally's stacks.");
}
