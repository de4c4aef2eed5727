// SPDX-License-Identifier: MIT
/* perf_event_open(), and what its few error numbers really mean. */
#include "internal.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int open_attr(struct perf_event_attr *attr, unsigned int cpu)
{
	return (int)syscall(SYS_perf_event_open, attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static struct error *explain_permission(struct error *error)
{
	long long paranoid = file_number("/proc/sys/kernel/perf_event_paranoid", 2);

	if (paranoid > 2)
		return error_remedy(error,
				    "Run it with sudo: kernel.perf_event_paranoid is %lld, and "
				    "above 2 this kernel demands CAP_SYS_ADMIN.",
				    paranoid);
	return error_remedy(error, "Run it with sudo, or with CAP_PERFMON. In a container, "
				   "the seccomp profile must allow perf_event_open too.");
}

struct error *event_explain_errno(struct error *error)
{
	if (error->number == EACCES || error->number == EPERM)
		return explain_permission(error);
	if (error->number == EMFILE)
		return error_remedy(error, "Each event needs a descriptor on each CPU: "
					   "raise `ulimit -Hn`, or sample fewer CPUs with -C.");
	return error;
}

static struct error *explain(const struct event *event, const struct event_source *source,
			     int number)
{
	struct error *error;

	if (event->kind == EVENT_KPROBE &&
	    (number == ENOENT || number == EINVAL || number == EILSEQ || number == EADDRNOTAVAIL))
		return error_remedy(error_new("cannot sample %s: the kernel has no one function of "
					      "that name that it lets a kprobe into",
					      event->name),
				    "Look for it in /proc/kallsyms. If it is inlined, or marked "
				    "notrace or noinstr, probe its caller.");
	if (source->attr.type != PERF_TYPE_SOFTWARE && (number == ENOENT || number == EOPNOTSUPP)) {
		error = error_new("cannot sample %s: this machine has no counter for it; "
				  "a virtual machine often has no PMU at all",
				  event->name);
		error->number = number;
		return error_remedy(error, "Software events work everywhere: -e cpu-clock for "
					   "time, -e page-faults for memory.");
	}
	return event_explain_errno(error_system(number, "cannot sample %s", event->name));
}

struct error *event_open(const struct event *event, const struct event_source *source,
			 unsigned int cpu, int *fd)
{
	struct perf_event_attr attr = source->attr;

	/* On a whole CPU the two clocks are one, and only cpu-clock keeps a count there. */
	if (event->is_clock)
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.size = sizeof(attr);
	attr.disabled = 1;
	/* To share a ring buffer, events must share a clock. */
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	attr.freq = event->frequency != 0;
	attr.sample_period = event->frequency ?: event->period;
	/* A kprobe's program runs at every hit, and the kernel takes no frequency for it. */
	if (event->kind == EVENT_KPROBE) {
		attr.freq = 0;
		attr.sample_period = 1;
	}
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	*fd = open_attr(&attr, cpu);
	return *fd < 0 ? explain(event, source, errno) : NULL;
}

static bool can_sample(struct event *event)
{
	AUTO_CLOSE int fd = -1;

	event_set_rate(event, "", 0, 0, NULL);
	return !error_discard(event_open(event, &event->sources.at[0], sched_getcpu(), &fd));
}

struct error *event_default(const struct log *log, struct event **event)
{
	AUTO(event_guard) struct event *cycles = NULL;
	AUTO(event_guard) struct event *clock = NULL;
	bool has_cycles;

	TRY(event_parse("", "cycles", &cycles));
	TRY(event_parse("", "cpu-clock", &clock));
	has_cycles = can_sample(cycles);
	/* When neither opens, the PMU is not the trouble, and set-up will say what is. */
	if (!has_cycles && can_sample(clock))
		log_say(log, LOG_NOTICE, "cycles cannot be sampled here; using cpu-clock");
	return event_parse("", has_cycles ? "cycles" : "cpu-clock", event);
}
