// SPDX-License-Identifier: MIT
/* perf's generic events: the names that mean the same on every machine. */
#include "internal.h"

#include <string.h>

struct generic_event {
	const char *name, *alias;
	uint32_t type;
	uint64_t config;
};

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

static const struct generic_event generic_events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS) },
};

/* In the order of perf_hw_cache_id and perf_hw_cache_op_id. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const cache_results[][2] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

#define CACHE_EVENTS (ARRAY_SIZE(caches) * ARRAY_SIZE(cache_results) * 2)

static const char *cache_event(struct arena *arena, size_t number, uint64_t *config)
{
	size_t miss = number % 2, op = number / 2 % 3, cache = number / 6;
	AUTO_FREE char *name = text_format("%s-%s", caches[cache], cache_results[op][miss]);

	*config = cache | op << 8 | miss << 16;
	return arena_text(arena, name, strlen(name));
}

bool generic_event_find(const char *name, struct perf_event_attr *attr)
{
	AUTO(arena_release) struct arena names = {};
	uint64_t config;

	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
		const struct generic_event *event = &generic_events[i];

		if (!strcmp(name, event->name) || !text_compare(name, event->alias)) {
			attr->type = event->type;
			attr->config = event->config;
			return true;
		}
	}
	for (size_t i = 0; i < CACHE_EVENTS; i++) {
		if (!strcmp(name, cache_event(&names, i, &config))) {
			attr->type = PERF_TYPE_HW_CACHE;
			attr->config = config;
			return true;
		}
	}
	return false;
}

char *generic_event_nearest(const char *name)
{
	AUTO(arena_release) struct arena names = {};
	struct speller speller = { .word = name };
	uint64_t config;

	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++)
		speller_offer(&speller, generic_events[i].name);
	for (size_t i = 0; i < CACHE_EVENTS; i++)
		speller_offer(&speller, cache_event(&names, i, &config));
	return text_copy(speller.nearest);
}
