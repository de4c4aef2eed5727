/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_EVENT_INTERNAL_H
#define KTALLY_EVENT_INTERNAL_H

#include "event.h"

/* Each section uses only those above it. */

/* ---- event.c ---- */

#define LOCK_WAIT "lock-wait"
#define CONTENTION_TRACEPOINT "lock:contention_begin"

extern const struct event_info event_kinds[EVENT_KINDS];

void source_release(struct event_source *source);
void catalog_add(struct catalog *catalog, enum event_group group, const char *name,
		 const char *help_format, ...) PRINTF_LIKE(4);

/* ---- generic.c: perf's generic names ---- */

#define TLB_MISSES "tlb-misses"
#define TLB_DATA_MISSES "tlb-data-misses"

/* Sets the type and config for one of perf's generic names. */
bool generic_event_find(const char *name, struct perf_event_attr *attr);
void generic_events_list(struct catalog *catalog);

/* ---- open.c ---- */

struct perf_event_attr sampling_attr(const struct event *event, const struct event_source *source);
int open_counter(const struct event_source *source, struct perf_event_attr attr, unsigned int cpu);
/* Opens the attributes on one of the source's CPUs, and closes them. Returns 0 or the errno. */
int source_try(const struct event_source *source, struct perf_event_attr attr);
bool event_fires_here(const struct event *event);

/* ---- pmu.c: the PMUs that sysfs describes ---- */

#define PMU_FOLDER "/sys/bus/event_source/devices"

struct pmu {
	char *name, *folder;
	uint32_t type;
	bool is_core; /* it counts what a CPU executes */
	cpu_list cpus; /* of a core PMU that serves only some */
};

struct pmus {
	VEC(struct pmu) all; /* by name */
	size_t cores; /* above 1, the CPU is hybrid */
};

#define AUTO_PMUS AUTO(pmus_release) struct pmus
void pmus_read(const char *root, struct pmus *pmus);
void pmus_release(struct pmus *pmus);
/* One line of FOLDER/NAME in the PMU's folder. False if there is no such file. */
bool pmu_read(const struct pmu *pmu, const char *folder, const char *name, struct buffer *line);
void pmu_names(const struct pmu *pmu, const char *folder, struct arena *arena, text_list *names);
int compare_names(const void *a, const void *b); /* for a text_list */
void pmu_aliases_list(const struct pmus *pmus, struct catalog *catalog);
const char *no_pmu_cause(void);
/* For a well-formed event that this machine lacks. Its number, ENODEV, asks for suggest_others(). */
MUST_CHECK struct error *refuse_absent(const struct event *event, const char *cause);

/* ---- source.c ---- */

/* `pmu` is NULL for a source on every CPU. `part` names one of several things counted together. */
void source_add(struct event *event, const struct perf_event_attr *attr, const struct pmu *pmu,
		const char *part);
/* Adds a generic or raw event, for each type of core. */
void source_add_to_cores(struct event *event, struct perf_event_attr attr, const struct pmus *pmus,
			 const char *part);
void source_aim(struct perf_event_attr *attr, const struct pmu *core);
/* Drops the sources that this machine lacks, unless it lacks them all, and notes what is left out. */
void sources_prune(struct event *event, const struct pmus *pmus, bool may_probe);

/* ---- terms.c: event=0x08,umask=0x0e ---- */

/* Each adds sources to the event. The second adds none if no PMU has the alias. */
MUST_CHECK struct error *terms_parse(const struct pmus *pmus, const char *pmu_name,
				     const char *terms, struct event *event);
MUST_CHECK struct error *alias_parse(const struct pmus *pmus, const char *alias,
				     struct event *event);
bool raw_event_find(const char *name, struct perf_event_attr *attr);

/* ---- vendor.c and hook.c: the other names ---- */

/* Adds no source, and does not fail, if libpfm4 knows no such event on any CPU. */
MUST_CHECK struct error *vendor_parse(const struct pmus *pmus, const char *name,
				      struct event *event);
void vendor_events_list(struct catalog *catalog);

MUST_CHECK struct error *kprobe_parse(const char *root, const char *function, struct event *event);
MUST_CHECK struct error *tracepoint_parse(const char *root, const char *subsystem, const char *name,
					  struct event *event);
/* With no root, lists the well-known ones without asking whether the kernel has them. */
void tracepoints_list(const char *root, bool wants_all, struct catalog *catalog);

/* ---- parse.c. Above it are refusal.c, catalog.c and addresses.c. ---- */

/* Whether the kernel takes the event. Returns 0 or the errno. */
int event_try(const char *name);
/* Gives the error, as its remedy, the nearest events that work here. */
MUST_CHECK struct error *suggest_others(const struct event *event, struct error *error);

#endif
