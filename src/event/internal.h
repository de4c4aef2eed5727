/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_EVENT_INTERNAL_H
#define KTALLY_EVENT_INTERNAL_H

#include "event.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

/* Sets the type and config for one of perf's generic names. */
bool generic_event_find(const char *name, struct perf_event_attr *attr);
char *generic_event_nearest(const char *name);

MUST_CHECK struct error *kprobe_parse(const char *root, const char *function, struct event *event);
MUST_CHECK struct error *tracepoint_parse(const char *subsystem, const char *name,
					  struct event *event);
void tracepoint_names(const char *root, struct arena *arena, text_list *names);

#endif
