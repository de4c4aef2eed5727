/* SPDX-License-Identifier: MIT */
/* Events: from a name to perf_event_attr, and from perf_event_open()'s errno to a reason. */
#ifndef KTALLY_EVENT_H
#define KTALLY_EVENT_H

#include "base.h"

#include <linux/perf_event.h>

#define DEFAULT_FREQUENCY 997 /* a prime, so that it does not beat with periodic work */

/* One counter to open on each of its CPUs. */
struct event_source {
	struct perf_event_attr attr; /* what to count, but not how often to sample it */
	cpu_list cpus; /* empty for all */
};

enum event_kind {
	EVENT_COUNTER, /* it has sources, opened on every CPU */
	EVENT_TRACEPOINT, /* it has no source; `hook` is its name, without the subsystem */
	EVENT_KPROBE, /* its one source is opened once; `hook` is the function */
};

struct event {
	enum event_kind kind;
	char *name; /* as the user wrote it */
	char *hook;
	bool is_clock; /* it counts nanoseconds */
	bool is_occasional; /* rare enough to take every occurrence by default */
	uint64_t frequency, period; /* one of them is 0 */
	VEC(struct event_source) sources;
};

/* `root` is put before paths in /proc and /sys: "" except in tests. The rate is the default. */
MUST_CHECK struct error *event_parse(const char *root, const char *name, struct event **event);
/* cycles where that can be sampled, else cpu-clock and a notice. */
MUST_CHECK struct error *event_default(const struct log *log, struct event **event);
void event_free(struct event *event);
DEFINE_GUARD(event)

/* With both 0, keeps the default. A rate that the kernel would refuse is lowered, with a warning. */
void event_set_rate(struct event *event, const char *root, uint64_t frequency, uint64_t period,
		    const struct log *log);

/* Opens a disabled sampling descriptor. Its read() gives the count, time enabled, time running. */
MUST_CHECK struct error *event_open(const struct event *event, const struct event_source *source,
				    unsigned int cpu, int *fd);

/* Adds the remedy, if there is one, to a failure of any perf_event_open(). */
MUST_CHECK struct error *event_explain_errno(struct error *error);
/* Why attaching to a tracepoint failed with this errno. Parsing does not check that it exists. */
MUST_CHECK struct error *event_explain_tracepoint(const struct event *event, int number);

#endif
