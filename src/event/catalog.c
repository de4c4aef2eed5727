// SPDX-License-Identifier: MIT
/* The events that can be sampled here. Each is opened to find out. */
#include "internal.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

const char *event_group_name(enum event_group group)
{
	static const char *const names[] = { "hardware", "software", "pmu", "vendor",
					     "tracepoint" };

	return names[group];
}

void catalog_add(struct catalog *catalog, enum event_group group, const char *name,
		 const char *help_format, ...)
{
	AUTO_BUFFER struct buffer help = {};
	va_list args;

	va_start(args, help_format);
	buffer_vprintf(&help, help_format, args);
	va_end(args);
	vec_push(&catalog->entries, (struct catalog_entry){
					    .group = group,
					    .name = arena_text(&catalog->arena, name, strlen(name)),
					    .help = arena_text(&catalog->arena, buffer_text(&help),
							       strcspn(buffer_text(&help), "\n")),
				    });
}

void catalog_add_common(struct catalog *catalog)
{
	generic_events_list(catalog);
	tracepoints_list(NULL, false, catalog);
}

void catalog_release(struct catalog *catalog)
{
	vec_release(&catalog->entries);
	arena_release(&catalog->arena);
}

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

static bool works(const struct catalog_entry *entry, bool has_hardware)
{
	if (entry->group == GROUP_TRACEPOINT)
		return true;
	return (has_hardware || !is_hardware(entry)) && !event_try(entry->name);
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
			    !is_listed(catalog, entry) && works(entry, !catalog->no_hardware))
				catalog_add(catalog, group, entry->name, "%s", entry->help);
		}
	}
	return NULL;
}
