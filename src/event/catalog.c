// SPDX-License-Identifier: MIT
/* The events that can be sampled here, and the default one. Each is opened to find out. */
#include "internal.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

static bool matches(const struct catalog_entry *entry, const char *pattern)
{
	return !pattern || !strcmp(pattern, event_group_name(entry->group)) ||
	       strcasestr(entry->name, pattern) || !fnmatch(pattern, entry->name, FNM_CASEFOLD);
}

static bool is_listed(const struct catalog *catalog, const struct catalog_entry *entry)
{
	vec_for_each(other, &catalog->entries) {
		if (other->group == entry->group && !strcmp(other->name, entry->name))
			return true;
	}
	return false;
}

static bool is_hardware(const struct catalog_entry *entry)
{
	return entry->group != GROUP_SOFTWARE && entry->group != GROUP_TRACEPOINT;
}

static bool works(const struct catalog *known, const struct catalog_entry *entry, bool has_hardware)
{
	if (!strcmp(entry->name, LOCK_WAIT))
		return is_listed(known, &(struct catalog_entry){ GROUP_TRACEPOINT,
								 .name = CONTENTION_TRACEPOINT });
	if (entry->group == GROUP_TRACEPOINT)
		return true;
	return (has_hardware || !is_hardware(entry)) && !event_try(entry->name);
}

static bool cycles_never_fire(void)
{
	AUTO(event_guard) struct event *cycles = NULL;

	return !error_discard(event_parse("", "cycles", &cycles)) && !event_fires_here(cycles);
}

bool event_can_be_sampled(const char *name)
{
	return !event_try(name);
}

const char *cycles_obstacle(void)
{
	if (event_try("cycles"))
		return "cycles cannot be sampled here";
	return cycles_never_fire() ? "cycles opens here, but never fires" : NULL;
}

struct error *event_default(const struct log *log, struct event **event)
{
	const char *obstacle = cycles_obstacle();

	/* When neither opens, the PMU is not the trouble, and set-up will say what is. */
	if (obstacle && !event_try("cpu-clock"))
		log_say(log, LOG_NOTICE, "%s; using cpu-clock", obstacle);
	return event_parse("", obstacle ? "cpu-clock" : "cycles", event);
}

/* A PMU may have other events, though it cannot sample cycles. */
static const char *why_no_hardware(const struct pmus *pmus, const struct catalog *known)
{
	int number = event_try("cycles");

	if (!number)
		return cycles_never_fire() ? "the PMU opens, but raises no interrupts" : NULL;
	vec_for_each(entry, &known->entries) {
		if (entry->group == GROUP_HARDWARE && !event_try(entry->name))
			return NULL;
	}
	if (number == EBUSY)
		return "the counters are in use";
	return pmus->cores ? "the PMU can count, but has no interrupt to sample by" :
			     no_pmu_cause();
}

struct error *catalog_read(struct catalog *catalog, const char *pattern)
{
	AUTO(catalog_release) struct catalog known = {};
	int number = event_try("cpu-clock");
	AUTO_PMUS pmus = {};

	if (number)
		return event_explain_errno(
			error_system(number, "cannot find out which events open"));
	pmus_read("", &pmus);
	generic_events_list(&known);
	pmu_aliases_list(&pmus, &known);
	if (pattern && pmus.cores)
		vendor_events_list(&known);
	tracepoints_list("", pattern != NULL, &known);

	catalog->no_hardware = why_no_hardware(&pmus, &known);
	for (enum event_group group = 0; group < EVENT_GROUPS; group++) {
		vec_for_each(entry, &known.entries) {
			if (entry->group == group && matches(entry, pattern) &&
			    !is_listed(catalog, entry) &&
			    works(&known, entry, !catalog->no_hardware))
				catalog_add(catalog, group, entry->name, "%s", entry->help);
		}
	}
	return NULL;
}
