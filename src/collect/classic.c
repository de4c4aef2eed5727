// SPDX-License-Identifier: MIT
/*
 * From Linux 7, a task can be preempted inside a raw tracepoint's program, and the kernel then
 * skips that program on that CPU until the task runs again: a whole time slice of system calls.
 * A classic tracepoint's program is never preempted. But it is slower to detach, hides the samples
 * that land in it, and only tracefs has its number. So it is used only where it is needed.
 */
#include "internal.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Nothing short of a skipped call shows it, so this goes by the kernel's version and settings. */
static bool kernel_preempts_hooks(void)
{
	AUTO_BUFFER struct buffer arguments = {};
	struct utsname kernel;

	if (uname(&kernel) || strtol(kernel.release, NULL, 10) < 7 ||
	    !strstr(kernel.version, "PREEMPT"))
		return false;
	error_discard(file_read("/proc/cmdline", 1 << 20, &arguments));
	return !strstr(buffer_text(&arguments), "preempt=none") &&
	       !strstr(buffer_text(&arguments), "preempt=voluntary");
}

static long long number_of(const char *tracepoint)
{
	AUTO_FREE char *path = text_format(TRACEFS "/events/raw_syscalls/%s/id", tracepoint);

	return file_number(path, -1);
}

bool classic_is_better(const struct kt_plan *plan)
{
	return (plan->entry_probe != KT_NO_PROBE || plan->return_probe != KT_NO_PROBE) &&
	       kernel_preempts_hooks() && number_of("sys_enter") >= 0 && number_of("sys_exit") >= 0;
}

struct error *classic_attach(struct collector *collector, const struct bpf_program *program,
			     const char *tracepoint)
{
	/* Its program runs on every CPU, even though the event is for one and is never enabled. */
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_TRACEPOINT,
					.config = number_of(tracepoint),
					.disabled = true };
	int fd = (int)syscall(SYS_perf_event_open, &attr, -1, collector->online.at[0], -1,
			      PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0)
		vec_push(&collector->links, fd);
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)))
		return event_explain_errno(
			error_system(errno, "cannot attach to the tracepoint %s", tracepoint));
	return NULL;
}
