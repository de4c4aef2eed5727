/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_EVENT_INTERNAL_H
#define KTALLY_EVENT_INTERNAL_H

#include "event.h"

/* Sets the type and config for one of perf's generic names. */
bool generic_event_find(const char *name, struct perf_event_attr *attr);
char *generic_event_nearest(const char *name);

#endif
