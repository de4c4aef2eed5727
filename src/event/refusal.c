// SPDX-License-Identifier: MIT
/* What perf_event_open()'s few error numbers really mean. */
#include "internal.h"

#include <errno.h>

#define LONG_PERIOD (1 << 20)

/* For one that the kernel refuses even without its modifiers, and at a long period. */
static const char *find_cause(const struct event_source *source, struct perf_event_attr plainest)
{
	AUTO_PMUS pmus = {};

	plainest.sample_period = 0;
	plainest.sample_type = 0;
	if (!source_try(source, plainest))
		return "its PMU can count it, but raises no interrupt to sample it by";
	pmus_read("", &pmus);
	return pmus.cores || source->pmu ? "this CPU has no counter for it" : no_pmu_cause();
}

static struct error *refuse_setting(const struct event *event, const char *cause,
				    const char *remedy)
{
	return error_remedy(error_new("cannot sample %s: %s", event->name, cause), "%s", remedy);
}

/* LONG_PERIOD is known to work. IBS counts in sixteens. */
static struct error *refuse_rate(const struct event *event, const struct event_source *source,
				 struct perf_event_attr attr)
{
	struct error *error = error_new("cannot sample %s: its PMU does not take this %s",
					event->name, attr.freq ? "frequency" : "period");

	attr.sample_period = attr.freq ? LONG_PERIOD : (attr.sample_period | 15) + 1;
	attr.freq = 0;
	while (attr.sample_period != LONG_PERIOD && source_try(source, attr))
		attr.sample_period = MIN(2 * attr.sample_period, LONG_PERIOD);
	return error_remedy(error, "It takes a period of %llu.", attr.sample_period);
}

/*
 * The kernel has one or two numbers for every refusal. So this asks for the plainest form of the
 * event, then puts the settings back one by one, until it is refused again.
 */
static struct error *refuse_counter(const struct event *event, const struct event_source *source)
{
	const struct perf_event_attr wanted = sampling_attr(event, source);
	struct event_source any_side = *source;
	struct perf_event_attr attr = wanted;

	any_side.has_guest_modifier = false;
	attr.precise_ip = attr.exclude_user = attr.exclude_kernel = attr.exclude_hv = 0;
	attr.exclude_host = attr.freq = 0;
	attr.sample_period = LONG_PERIOD;
	if (source_try(&any_side, attr))
		return suggest_others(event, refuse_absent(event, find_cause(&any_side, attr)));

	attr.precise_ip = wanted.precise_ip;
	if (source_try(&any_side, attr))
		return refuse_setting(event, "this CPU cannot sample it so precisely",
				      "Drop a 'p'.");

	attr.exclude_user = wanted.exclude_user;
	attr.exclude_kernel = wanted.exclude_kernel;
	attr.exclude_hv = wanted.exclude_hv;
	if (source_try(&any_side, attr))
		return attr.precise_ip ?
			       refuse_setting(
				       event,
				       "this CPU's precise sampling cannot tell user mode from kernel mode",
				       "Drop the 'u' or 'k', and leave the rows of the other mode aside; "
				       "or drop every 'p'.") :
			       refuse_setting(event,
					      "its PMU cannot tell user mode from kernel mode",
					      "Drop the 'u' or 'k'.");

	attr.exclude_host = wanted.exclude_host;
	if (source_try(source, attr))
		return refuse_setting(event, "its PMU gives no choice between guests and the host",
				      "Drop the 'G' or 'H'.");
	return refuse_rate(event, source, wanted);
}

static struct error *refuse_kprobe(const struct event *event)
{
	return error_remedy(error_new("cannot sample %s: the kernel has no one function of "
				      "that name that it lets a kprobe into",
				      event->name),
			    "Look for it in /proc/kallsyms. If it is inlined, or marked "
			    "notrace or noinstr, probe its caller.");
}

static struct error *refuse_source(const struct event *event, const struct event_source *source,
				   int number)
{
	const char *in_use =
		"the counters are in use, by another profiler, the NMI watchdog or the firmware";
	bool is_unknown = number == ENOENT || number == EINVAL || number == EOPNOTSUPP;

	if (!event_is_counter(event) && (is_unknown || number == EILSEQ || number == EADDRNOTAVAIL))
		return refuse_kprobe(event);
	if (!event_is_hardware(event) || !(is_unknown || number == EBUSY || number == ENOSPC))
		return event_explain_errno(error_system(number, "cannot sample %s", event->name));
	return is_unknown ? refuse_counter(event, source) :
			    suggest_others(event, refuse_absent(event, in_use));
}

struct error *event_open(const struct event *event, const struct event_source *source,
			 unsigned int cpu, int *fd)
{
	*fd = open_counter(source, sampling_attr(event, source), cpu);
	return *fd < 0 ? refuse_source(event, source, errno) : NULL;
}
