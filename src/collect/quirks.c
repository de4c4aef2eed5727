// SPDX-License-Identifier: MIT
/* Faults of some kernels that no trial could show safely, and so are known by their versions. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define VERSION(major, minor, patch) (((major)*1000UL + (minor)) * 1000 + (patch))

static unsigned long parse_version(const char *text)
{
	unsigned long parts[3] = {};
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++, text = end + 1) {
		parts[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
	}
	return VERSION(parts[0], parts[1], MIN(parts[2], 999));
}

/*
 * Whether bpf_probe_read_user() must not be called from an interrupt. Hardened usercopy looks the
 * destination up under vmap_area_lock, which the interrupted code may hold. Nor may the
 * scheduler call it, since the holder may be waiting for the run queue. That began in Linux 5.19,
 * and d319f344561d ended it in 6.1.36, 6.3.10 and 6.4.
 */
bool usercopy_can_deadlock(const struct utsname *system)
{
	/* Debian's release is 6.1.0-9-amd64, and only its version goes on "Debian 6.1.27-1". */
	const char *debian = strstr(system->version, "Debian ");
	unsigned long version = parse_version(system->release);
	unsigned long packaged = debian ? parse_version(debian + strlen("Debian ")) : 0;

	if (packaged / 1000 == version / 1000)
		version = MAX(version, packaged);
	return (version >= VERSION(5, 19, 0) && version < VERSION(6, 1, 36)) ||
	       (version >= VERSION(6, 2, 0) && version < VERSION(6, 3, 10));
}

/*
 * From Linux 7, a task can be preempted inside a raw tracepoint's program, and the kernel then
 * skips that program on that CPU until the task runs again: a whole time slice of system calls.
 * A classic tracepoint's program is never preempted. But it is slower to detach, hides the samples
 * that land in it, and only tracefs has its id. So it is used only where it is needed.
 */
static bool preempts_raw_tracepoints(const struct utsname *system)
{
	AUTO_BUFFER struct buffer arguments = {};

	if (parse_version(system->release) < VERSION(7, 0, 0) ||
	    !strstr(system->version, "PREEMPT"))
		return false;
	error_discard(file_read("/proc/cmdline", 1 << 20, &arguments));
	return !strstr(buffer_text(&arguments), "preempt=none") &&
	       !strstr(buffer_text(&arguments), "preempt=voluntary");
}

long long classic_tracepoint_id(const char *name)
{
	AUTO_FREE char *path = text_format(TRACEFS "/events/raw_syscalls/%s/id", name);

	return file_number(path, -1);
}

void quirks_plan(struct collector *collector)
{
	struct plan *plan = &collector->plan;
	bool copies_in = plan->wire.used_ops[KT_OP_COPY_IN] ||
			 plan_uses_any(&plan->wire, KT_OP_READ_USER_STRING, KT_OP_READ_ARGUMENTS);
	bool is_in_interrupt = false;
	struct utsname system;

	uname(&system);
	collector->uses_classic =
		query_traces_calls(collector->query) && preempts_raw_tracepoints(&system) &&
		classic_tracepoint_id("sys_enter") >= 0 && classic_tracepoint_id("sys_exit") >= 0;
	for (size_t i = 0; i < plan->action_count; i++)
		is_in_interrupt |=
			(plan->wire.actions[i].user_depth || plan->wire.absence.waker_user_depth ||
			 plan->wire.used_ops[KT_OP_FILE] || copies_in) &&
			event_info(plan->actions[i].event)->can_interrupt;
	plan->wire.can_read_user = !is_in_interrupt || !usercopy_can_deadlock(&system);
	if (!plan->wire.can_read_user)
		log_say(collector->log, LOG_WARNING,
			"%s, because reading them "
			"from an interrupt can hang Linux %s; 6.1.36, 6.3.10 and 6.4 have the fix",
			copies_in		    ? "reads of a process's memory are errors" :
			plan->wire.needs_user_stack ? "user stacks follow only frame pointers" :
						      "paths that calls are given are [unreadable]",
			system.release);
}
