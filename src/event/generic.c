// SPDX-License-Identifier: MIT
/* perf's generic events: the names that mean the same on every machine. */
#include "internal.h"

#include <string.h>

struct generic_event {
	const char *name, *alias;
	uint32_t type;
	uint64_t config;
	const char *help;
};

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

/* clang-format off */
static const struct generic_event generic_events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "CPU cycles" },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS), "Instructions completed" },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES),
	  "Cache accesses, at a level that the CPU chooses" },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES),
	  "Cache misses, at a level that the CPU chooses" },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Branches completed" },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Mispredicted branches" },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Cycles of the bus clock" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	  "Cycles spent waiting for instructions" },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	  "Cycles spent waiting for data or for an execution unit" },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Cycles at the CPU's nominal frequency" },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK),
	  "CPU time, by a timer that cannot fire while interrupts are off" },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK), "The same as cpu-clock" },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults" },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults that needed no I/O" },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for I/O" },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Tasks leaving a CPU" },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS),
	  "Tasks starting to run on another CPU" },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS),
	  "Unaligned accesses that the kernel fixed up" },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS),
	  "Instructions that the kernel emulated" },
};

/* A part of a cache event's name. The first spelling is the usual one. */
struct word {
	const char *help;
	const char *spellings[6];
};

/* In the order of perf_hw_cache_id, perf_hw_cache_op_id and perf_hw_cache_op_result_id. */
static const struct word caches[] = {
	{ "Level 1 data cache", { "L1-dcache", "l1-d", "l1d", "L1-data" } },
	{ "Level 1 instruction cache", { "L1-icache", "l1-i", "l1i", "L1-instruction" } },
	{ "Last-level cache", { "LLC", "L2" } },
	{ "Data TLB", { "dTLB", "d-tlb", "Data-TLB" } },
	{ "Instruction TLB", { "iTLB", "i-tlb", "Instruction-TLB" } },
	{ "Branch predictor", { "branch", "bpu", "btb", "bpc" } },
	{ "Local NUMA node", { "node" } },
};
static const struct word operations[] = {
	{ "loads", { "load", "loads", "read" } },
	{ "stores", { "store", "stores", "write" } },
	{ "prefetches",
	  { "prefetch", "prefetches", "speculative-read", "speculative-load" } },
};
static const struct word results[] = {
	{ "", { "refs", "Reference", "ops", "access" } },
	{ " that missed", { "misses", "miss" } },
};
/* clang-format on */

/* Steps over one of the words and the hyphen after it. Returns the word's number, or -1. */
static int take_word(const char **text, const struct word *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (const char *const *word = words[i].spellings; *word; word++) {
			size_t length = strlen(*word);
			const char *end = *text + strnlen(*text, length);

			if (strncasecmp(*text, *word, length) != 0 ||
			    (*end && (*end != '-' || !end[1])))
				continue;
			*text = *end ? end + 1 : end;
			return (int)i;
		}
	}
	return -1;
}

/* Nothing stores to the caches of instructions, and only the first of them prefetches. */
static bool cache_has_operation(size_t cache, size_t operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

/* CACHE[-OPERATION][-RESULT], the last two in either order. The defaults are loads and accesses. */
static bool cache_event_find(const char *name, struct perf_event_attr *attr)
{
	int cache = take_word(&name, caches, ARRAY_SIZE(caches));
	int result = take_word(&name, results, ARRAY_SIZE(results));
	int operation = take_word(&name, operations, ARRAY_SIZE(operations));

	if (result < 0)
		result = take_word(&name, results, ARRAY_SIZE(results));
	if (cache < 0 || *name || !cache_has_operation(cache, MAX(operation, 0)))
		return false;
	attr->type = PERF_TYPE_HW_CACHE;
	attr->config = cache | MAX(operation, 0) << 8 | MAX(result, 0) << 16;
	return true;
}

bool generic_event_find(const char *name, struct perf_event_attr *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
		const struct generic_event *event = &generic_events[i];

		if (!strcmp(name, event->name) || !text_compare(name, event->alias)) {
			attr->type = event->type;
			attr->config = event->config;
			return true;
		}
	}
	return cache_event_find(name, attr);
}

static void add_cache_events(struct catalog *catalog, const struct word *cache,
			     const struct word *operation)
{
	const char *prefix = cache->spellings[0];
	AUTO_FREE char *accesses = text_format("%s-%s", prefix, operation->help);
	AUTO_FREE char *misses = text_format("%s-%s-misses", prefix, operation->spellings[0]);

	for (size_t i = 0; i < ARRAY_SIZE(results); i++)
		catalog_add(catalog, GROUP_HARDWARE, i ? misses : accesses, "%s: %s%s", cache->help,
			    operation->help, results[i].help);
}

void generic_events_list(struct catalog *catalog)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
		const struct generic_event *event = &generic_events[i];

		catalog_add(catalog,
			    event->type == PERF_TYPE_SOFTWARE ? GROUP_SOFTWARE : GROUP_HARDWARE,
			    event->name, "%s", event->help);
	}
	for (const struct event_info *kind = event_kinds; kind < event_kinds + EVENT_KINDS;
	     kind++) {
		if (kind->name)
			catalog_add(catalog, GROUP_SOFTWARE, kind->name, "%s", kind->help);
	}
	catalog_add(catalog, GROUP_HARDWARE, TLB_MISSES,
		    "TLB misses of loads, stores and instructions, as far as the CPU counts them");
	catalog_add(catalog, GROUP_HARDWARE, TLB_DATA_MISSES,
		    "The same, of loads and stores alone");
	for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
			if (cache_has_operation(cache, i))
				add_cache_events(catalog, &caches[cache], &operations[i]);
		}
	}
}
