/* SPDX-License-Identifier: MIT */
/* Events: from a name to perf_event_attr, and from perf_event_open()'s errno to a reason. */
#ifndef KTALLY_EVENT_H
#define KTALLY_EVENT_H

#include "base.h"

#include <linux/perf_event.h>

#define TRACEFS "/sys/kernel/tracing"

#define DEFAULT_FREQUENCY 997 /* a prime, so that it does not beat with periodic work */

#define MAX_SAMPLE_RATE_FILE "/proc/sys/kernel/perf_event_max_sample_rate"

/* One counter to open on each of its CPUs. */
struct event_source {
	struct perf_event_attr attr; /* what to count, but not how often to sample it */
	cpu_list cpus; /* empty for all */
	char *pmu; /* the one that it is meant for, or NULL to leave that to the kernel */
	const char *part; /* its own name, if the event adds up several */
	bool has_guest_modifier; /* :G or :H, so exclude_guest is not ours to change */
};

enum event_kind {
	EVENT_COUNTER, /* it has sources, opened on every CPU */
	EVENT_TRACEPOINT, /* it has no source; `hook` is its name, without the subsystem */
	EVENT_KPROBE, /* its one source is opened once; `hook` is the function */
	/* The rest have neither source nor hook, and a query has at most one of each. */
	EVENT_OFF_CPU, /* its weight is in nanoseconds */
	EVENT_SYSCALL_ENTRY,
	EVENT_SYSCALL_RETURN,
	EVENT_BEGIN,
	EVENT_END,
};

struct event {
	enum event_kind kind;
	char *name; /* as the user wrote it */
	char *hook;
	char *left_out; /* the parts and the types of core that it has no source for, or NULL */
	bool has_unchecked_subsystem; /* nothing here could confirm it */
	bool is_clock; /* it counts nanoseconds */
	bool is_on_one_cpu; /* like D's tick */
	bool is_occasional; /* rare enough to take every occurrence by default */
	uint64_t frequency, period; /* one of them is 0 */
	VEC(struct event_source) sources;
};

static inline bool event_is_hardware(const struct event *event)
{
	return event->kind == EVENT_COUNTER && event->sources.at[0].attr.type != PERF_TYPE_SOFTWARE;
}

/* Whether its stacks begin with the frames of the BPF program that takes them. */
static inline bool event_runs_in_tracepoint(const struct event *event)
{
	return event->kind != EVENT_COUNTER && event->kind != EVENT_KPROBE;
}

/* Whether it can fire in an interrupt or a fault, and not only where a task has brought itself. */
static inline bool event_can_interrupt(const struct event *event)
{
	return event->kind <= EVENT_OFF_CPU;
}

/* `root` is put before paths in /proc and /sys: "" except in tests. The rate is the default. */
MUST_CHECK struct error *event_parse(const char *root, const char *name, struct event **event);
/* Why cycles are no use here, as "cycles cannot be sampled here"; or NULL if they are. */
const char *cycles_obstacle(void);
/* cycles where there is no obstacle, else cpu-clock and a notice. */
MUST_CHECK struct error *event_default(const struct log *log, struct event **event);
/* One of the kinds that need nothing but a name. It fires at every occurrence. */
struct event *event_new(enum event_kind kind, const char *name);
void event_free(struct event *event);
DEFINE_GUARD(event)

/* With both 0, keeps the default. A rate that the kernel would refuse is lowered, with a warning. */
void event_set_rate(struct event *event, const char *root, uint64_t frequency, uint64_t period,
		    const struct log *log);

/* Warns of what the event leaves out, and gives its encoding as a detail. */
void event_announce(const struct event *event, const struct log *log);

/* Opens a disabled sampling descriptor. Its read() gives the count, time enabled, time running. */
MUST_CHECK struct error *event_open(const struct event *event, const struct event_source *source,
				    unsigned int cpu, int *fd);

/* Whether a hardware event will stand still in virtual machines. Some PMUs cannot do that. */
bool event_excludes_guests(const struct event *event);

/* Adds the remedy, if there is one, to a failure of any perf_event_open(). */
MUST_CHECK struct error *event_explain_errno(struct error *error);
/* Why attaching to a tracepoint failed with this errno. Parsing does not check that it exists. */
MUST_CHECK struct error *event_explain_tracepoint(const struct event *event, int number);

/* ---- The events that can be sampled here ---- */

enum event_group {
	GROUP_HARDWARE,
	GROUP_SOFTWARE,
	GROUP_PMU, /* aliases in sysfs */
	GROUP_VENDOR,
	GROUP_TRACEPOINT,
	EVENT_GROUPS,
};

struct catalog_entry {
	enum event_group group;
	const char *name, *help;
};

struct catalog {
	VEC(struct catalog_entry) entries;
	const char *no_hardware; /* why there are no hardware events, or NULL if there are some */
	struct arena arena;
};

/* Why the vendor's events can be neither named nor listed, or NULL if they can. */
MUST_CHECK struct error *vendor_check(void);
const char *event_group_name(enum event_group group);
/*
 * The pattern is part of a name, a glob or a group's name. Without one, the hundreds of vendor
 * events and of lesser tracepoints are left out. Entries come a group at a time.
 */
MUST_CHECK struct error *catalog_read(struct catalog *catalog, const char *pattern);
/* Adds the names that mean the same on every machine, whether or not they work on this one. */
void catalog_add_common(struct catalog *catalog);
void catalog_release(struct catalog *catalog);

#endif
