// SPDX-License-Identifier: MIT
/* What the figures of a flame graph count. The page's words.js spells them the same way. */
#include "flame.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* perf's generic names are plural nouns, such as page-faults:u. Of others, it can only say events. */
static void name_events(const char *event, char *many)
{
	size_t length = strspn(event, LETTERS "1-");
	const char *modifiers = event + length + (event[length] == ':');
	bool is_noun = length && length < NOUN_SIZE && event[length - 1] == 's' &&
		       !modifiers[strspn(modifiers, "ukhpGH")];

	snprintf(many, NOUN_SIZE, "%.*s", is_noun ? (int)length : NOUN_SIZE,
		 is_noun ? event : "events");
	for (char *dash; (dash = strchr(many, '-'));)
		*dash = ' ';
}

static void count_in(struct units *units, const char *many)
{
	size_t ending = text_ends(many, "sses") || text_ends(many, "ches") ? 2 : 1;

	snprintf(units->many, NOUN_SIZE, "%s", many);
	snprintf(units->one, NOUN_SIZE, "%.*s", (int)(strlen(many) - ending), many);
}

bool counts_every_event(const struct table_spec *spec)
{
	return spec->measure == MEASURE_SAMPLES && spec->unit == UNIT_COUNT && spec->period == 1;
}

struct units units_of(const struct table *table)
{
	const struct table_spec *spec = &table->spec;
	struct units units = { .is_time = spec->measure == MEASURE_TIME };
	char events[NOUN_SIZE];

	if (spec->measure != MEASURE_SAMPLES)
		return units;
	name_events(spec->event, events);
	count_in(&units, "samples");
	if (spec->role == ROLE_FOLDED)
		return units;
	if (spec->unit == UNIT_NANOSECONDS) {
		units.ns_per_weight = 1;
	} else if (counts_every_event(spec)) {
		count_in(&units, events);
	} else {
		memcpy(units.events, events, NOUN_SIZE);
		units.events_per_weight = table_estimate(table, &(struct totals){ .sum = 1 });
		if (spec->frequency && counts_cycles(spec->event))
			units.ns_per_sample =
				units.events_per_weight * NS_PER_S / (double)spec->frequency;
	}
	return units;
}

void format_units(struct buffer *text, const struct table *table, const struct totals *totals)
{
	struct units units = units_of(table);
	double ns = units.ns_per_sample * (double)totals->count;

	report_amount(text, totals, table->spec.measure);
	if (*units.many)
		buffer_printf(text, " %s", totals->count == 1 ? units.one : units.many);
	if (units.ns_per_weight || ns) {
		buffer_puts(text, ns ? ", about " : ", ");
		format_duration(text, ns ? (uint64_t)MIN(ns, 0x1p63) : (uint64_t)totals->sum);
	}
	if (units.events_per_weight)
		buffer_printf(text, ", about %.0f %s",
			      units.events_per_weight * (double)totals->sum, units.events);
}

void format_change_unit(struct buffer *text, const struct diff_table *pair, enum basis basis)
{
	const struct table_spec *spec = &pair->tables[SIDE_NEW]->spec;
	struct units units = units_of(pair->tables[SIDE_NEW]);
	const char *noun = *units.events ? units.events : units.many;

	if (basis == BASIS_SHARE) {
		buffer_puts(text, "percent of each profile");
		return;
	}
	if (spec->unit == UNIT_NANOSECONDS)
		buffer_puts(text, "ms of ");
	if (spec->unit == UNIT_NANOSECONDS || !*noun || !strcmp(noun, "events"))
		noun = spec_title(spec);
	buffer_add_printable(text, noun);
	buffer_puts(text, basis == BASIS_TIME ? " a second" : " in all");
}
