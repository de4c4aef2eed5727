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
	EVENT_COUNTER,
	EVENT_TRACEPOINT,
	EVENT_KPROBE,
	EVENT_OFF_CPU,
	EVENT_WALL,
	EVENT_LOCK_WAIT,
	EVENT_SYSCALL, /* a whole call, from its entry to its return */
	EVENT_SYSCALL_ENTRY,
	EVENT_SYSCALL_RETURN,
	EVENT_FUNCTION_ENTRY,
	EVENT_FUNCTION_RETURN,
	EVENT_BEGIN,
	EVENT_END,
	EVENT_ERROR, /* a fault in another probe's action, within whose firing it runs */
	EVENT_KINDS,
};

/* Where in the kernel a program runs. */
enum hook_type {
	HOOK_NONE,
	HOOK_COUNTER, /* each of the event's sources, opened on every CPU */
	HOOK_KPROBE, /* each of its sources, opened once */
	HOOK_TRACEPOINT, /* each of the event's targets */
	HOOK_FUNCTIONS, /* likewise */
	HOOK_SWITCH, /* the task leaves the CPU, to begin; it comes back, to fire */
	HOOK_SYSCALL_ENTRY,
	HOOK_SYSCALL_RETURN,
	HOOK_CONTENTION_BEGIN,
	HOOK_CONTENTION_END,
	HOOK_COLLECTOR, /* nowhere: the collector runs it, once */
	HOOK_TYPES,
};

/* All that differs between the kinds of event. */
struct event_info {
	const char *name, *help; /* if -e takes it by a fixed name */
	/* With `begin`, it is one task's time from that hook to the one where it fires. */
	enum hook_type begin, fire;
	bool weighs_time; /* its weight is the span's nanoseconds, so no rate applies */
	bool can_interrupt; /* its stack may be an interrupt's or a fault's */
	bool runs_in_tracepoint; /* its stacks begin with the frames of the BPF program */
	bool has_no_stacks; /* they would be ktally's own */
	bool is_in_scheduler; /* the scheduler's frames come next, and the task has a state */
	bool needs_clock; /* for the time between its absences */
	bool traces_calls; /* it slows every system call, so other events' samples land in it */
	/* A table's default size, if no rate limits the event; and if its keys have a task or a file. */
	unsigned int rows, rows_by_task;
};

/* One of the many places where an event fires. */
struct event_site {
	unsigned int number; /* KT_OP_SITE */
	uint64_t address; /* of a function */
	bool is_optional; /* a wildcard matched it, so the kernel may refuse it */
};

struct event {
	enum event_kind kind;
	char *name; /* as the user wrote it */
	VEC(char *) targets; /* tracepoints without their subsystem, or functions */
	VEC(struct event_site) sites; /* one for each target, or none */
	char *left_out; /* the parts and the types of core that it has no source for, or NULL */
	bool has_unchecked_subsystem; /* nothing here could confirm it */
	bool is_clock; /* it counts nanoseconds */
	bool times_threads; /* it is the clock of wall */
	bool keeps_idle; /* that clock samples the idle task too */
	bool keeps_tlb_misses; /* of the samples of all operations that its sources take */
	bool is_on_one_cpu; /* like D's tick */
	uint64_t frequency, period; /* one of them is 0 */
	/* The most a second on each CPU, or 0: of wall, its stacks; of a hook, its firings. */
	uint64_t ration;
	VEC(struct event_source) sources;
};

const struct event_info *event_info(const struct event *event);

static inline bool event_is_counter(const struct event *event)
{
	return event_info(event)->fire == HOOK_COUNTER;
}

static inline bool event_is_hardware(const struct event *event)
{
	return event_is_counter(event) && event->sources.at[0].attr.type != PERF_TYPE_SOFTWARE;
}

/* Its program runs at every occurrence, and itself keeps the frequency. */
static inline bool event_is_paced(const struct event *event)
{
	return event->frequency && !event->is_clock && !event_is_hardware(event);
}

bool event_is_fault(const struct event *event);
bool event_has_addresses(const struct event *event); /* of the data that its samples are about */
/*
 * Has the event give them, if it can. One for TLB misses gets other sources that do, or else is
 * refused. `root` is as below.
 */
MUST_CHECK struct error *event_want_addresses(const char *root, struct event *event,
					      const struct log *log);

/* `root` is put before paths in /proc and /sys: "" except in tests. The rate is the default. */
MUST_CHECK struct error *event_parse(const char *root, const char *name, struct event **event);
/* Why cycles are no use here, as "cycles cannot be sampled here"; or NULL if they are. */
const char *cycles_obstacle(void);
bool event_can_be_sampled(const char *name);
/* cycles where there is no obstacle, else cpu-clock and a notice. */
MUST_CHECK struct error *event_default(const struct log *log, struct event **event);
/* For the kinds that need no source or target. It fires at every occurrence. */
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
MUST_CHECK struct error *event_explain_tracepoint(const struct event *event, const char *name,
						  int number);

long long event_kprobe_type(const char *root); /* for perf_event_open(), or -1 without kprobes */
/* For a kernel that lacks the tracepoints of lock-wait. */
MUST_CHECK struct error *event_explain_no_contention(void);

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
