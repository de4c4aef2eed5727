// SPDX-License-Identifier: MIT
/* What perf_event_open()'s few error numbers really mean, and what to sample instead. */
#include "internal.h"

#include <errno.h>
#include <string.h>

#define SUGGESTIONS 3
#define LONG_PERIOD (1 << 20)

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
		return error_add_remedy(
			error,
			"Or sample fewer CPUs with -C: each event needs a descriptor on each.");
	return error;
}

/* Only x86 says so. */
static bool is_virtual_machine(void)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/cpuinfo", "re");
	char line[4096];

	while (file && fgets(line, sizeof(line), file)) {
		if (text_starts(line, "flags"))
			return strstr(line, " hypervisor");
	}
	return false;
}

const char *no_pmu_cause(void)
{
	if (is_virtual_machine())
		return "this virtual machine has no PMU: its hypervisor does not pass on the "
		       "CPU's counters";
	return "the kernel found no PMU; a virtual machine often has none";
}

struct candidate {
	const char *name;
	size_t distance, position;
};

static int nearer_first(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;

	ORDER_BY(COMPARE(a->distance, b->distance));
	return COMPARE(a->position, b->position);
}

static void add_nearest_working(struct buffer *text, const char *wanted)
{
	AUTO(catalog_release) struct catalog catalog = {};
	VEC(struct candidate) candidates = {};
	AUTO_PMUS pmus = {};
	size_t found = 0;

	pmus_read("", &pmus);
	generic_events_list(&catalog);
	pmu_aliases_list(&pmus, &catalog);
	vec_for_each(entry, &catalog.entries) {
		struct suggestion suggestion = { .word = wanted };
		bool is_kin = strcasestr(wanted, "tlb") && strcasestr(entry->name, "tlb");

		suggestion_offer(&suggestion, entry->name);
		if (entry->group != GROUP_SOFTWARE && strcmp(entry->name, wanted) != 0)
			vec_push(&candidates,
				 (struct candidate){ entry->name,
						     suggestion.distance + (is_kin ? 0 : UINT8_MAX),
						     candidates.len });
	}
	vec_sort(&candidates, nearer_first);
	vec_for_each(candidate, &candidates) {
		if (pmus.cores && found < SUGGESTIONS && !event_try(candidate->name))
			buffer_printf(text, "%s%s", found++ ? ", " : "", candidate->name);
	}
	vec_release(&candidates);
}

struct error *refuse_event(const struct event *event, const char *cause)
{
	struct error *error = error_new("cannot sample %s: %s", event->name, cause);
	AUTO_BUFFER struct buffer nearest = {};

	add_nearest_working(&nearest, event->name);
	if (nearest.len)
		return error_remedy(error,
				    "The nearest that work here: %s. `ktally list` shows them all.",
				    nearest.text);
#ifdef __x86_64__
	if (strcasestr(event->name, "tlb"))
		return error_remedy(error, "These need no PMU: -e tlb:tlb_flush for TLB flushes, "
					   "-e page-faults for memory, -e cpu-clock for time.");
#endif
	return error_remedy(error,
			    "These need no PMU: -e cpu-clock for time, -e page-faults for memory.");
}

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
		return refuse_event(event, find_cause(&any_side, attr));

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

struct error *refuse_source(const struct event *event, const struct event_source *source,
			    int number)
{
	bool is_unknown = number == ENOENT || number == EINVAL || number == EOPNOTSUPP;
	struct error *error;

	if (event->kind == EVENT_KPROBE &&
	    (is_unknown || number == EILSEQ || number == EADDRNOTAVAIL))
		error = refuse_kprobe(event);
	else if (!event_is_hardware(event) || !(is_unknown || number == EBUSY || number == ENOSPC))
		error = event_explain_errno(error_system(number, "cannot sample %s", event->name));
	else if (is_unknown)
		error = refuse_counter(event, source);
	else
		error = refuse_event(event, "the counters are in use, by another profiler, the NMI "
					    "watchdog or the firmware");
	error->number = number;
	return error;
}
