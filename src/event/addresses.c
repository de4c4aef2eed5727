// SPDX-License-Identifier: MIT
/* Events that say which data a sample was about. The generic ones for TLB misses do not. */
#include "internal.h"

#include <string.h>
#include <sys/utsname.h>

/* Intel's precise events for loads and stores that missed both levels, the same since Haswell. */
#define INTEL_LOAD_MISSES 0x11d0
#define INTEL_STORE_MISSES 0x12d0
#define IBS_COUNTS_OPERATIONS (1 << 19)
#define IBS_FREQUENCY 9973 /* few operations miss */

enum access {
	LOADS = 1 << 0,
	STORES = 1 << 1,
};

bool event_is_fault(const struct event *event)
{
	const struct perf_event_attr *attr = event->sources.len ? &event->sources.at[0].attr : NULL;

	return attr && attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
		attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

bool event_has_addresses(const struct event *event)
{
	return event_is_fault(event) ||
	       (event->sources.len && event->sources.at[0].attr.sample_type & PERF_SAMPLE_ADDR);
}

/* Those whose misses of the data TLB the event counts, by a generic name. */
static unsigned int missing_accesses(const struct event *event)
{
	unsigned int accesses = 0;

	vec_for_each(source, &event->sources) {
		uint32_t config = source->attr.config;

		if (source->attr.type == PERF_TYPE_HW_CACHE &&
		    (config & 0xff00ff) ==
			    (PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_RESULT_MISS << 16))
			accesses |= 1U << (config >> 8 & 1);
	}
	return accesses;
}

/* Only Intel's PMUs have mem-loads. */
static bool has_pebs_addresses(const struct pmu *pmu)
{
	static const char *const too_old[] = { "nehalem", "westmere", "sandybridge", "ivybridge",
					       NULL };
	AUTO_BUFFER struct buffer line = {};

	return pmu->is_core && pmu_read(pmu, "events", "mem-loads", &line) &&
	       pmu_read(pmu, "caps", "max_precise", &line) &&
	       strcmp(buffer_text(&line), "2") >= 0 && pmu_read(pmu, "caps", "pmu_name", &line) &&
	       !text_is_one_of(buffer_text(&line), too_old);
}

/* Before Linux 6.1, its samples have neither the address nor the miss. */
static bool has_ibs_addresses(const struct pmu *pmu)
{
	struct utsname system;

	uname(&system);
	return !strcmp(pmu->name, "ibs_op") && strverscmp(system.release, "6.1") >= 0;
}

/* Returns the attributes that the new ones should start from: the same modes. */
static struct perf_event_attr drop_sources(struct event *event)
{
	struct perf_event_attr old = event->sources.at[0].attr;

	vec_for_each(source, &event->sources)
		source_release(source);
	event->sources.len = 0;
	guard_free(&event->left_out);
	return (struct perf_event_attr){ .sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN,
					 .exclude_user = old.exclude_user,
					 .exclude_kernel = old.exclude_kernel,
					 .exclude_hv = old.exclude_hv };
}

static const char *use_pebs(const struct pmus *pmus, unsigned int accesses, struct event *event)
{
	struct perf_event_attr attr = drop_sources(event);

	attr.type = PERF_TYPE_RAW;
	attr.precise_ip = 2;
	attr.config = INTEL_LOAD_MISSES;
	if (accesses & LOADS)
		source_add_to_cores(event, attr, pmus, "loads");
	attr.config = INTEL_STORE_MISSES;
	if (accesses & STORES)
		source_add_to_cores(event, attr, pmus, "stores");
	return "PEBS, which samples the data accesses that missed both levels of TLB";
}

static const char *use_ibs(const struct pmu *ibs, struct event *event)
{
	struct perf_event_attr attr = drop_sources(event);

	attr.type = ibs->type;
	attr.config = IBS_COUNTS_OPERATIONS;
	attr.sample_type |= PERF_SAMPLE_DATA_SRC;
	source_add(event, &attr, ibs, NULL);
	event->keeps_tlb_misses = true;
	event->frequency = IBS_FREQUENCY;
	return "IBS, which samples all operations: it keeps the loads and stores that missed both "
	       "levels of TLB";
}

static struct error *refuse(const struct pmus *pmus, const struct event *event)
{
	return error_remedy(
		error_new("cannot give the data addresses of %s: %s", event->name,
			  pmus->cores ?
				  "that takes Intel's PEBS from Haswell on, or AMD's IBS with "
				  "Linux 6.1, and this machine has neither" :
				  no_pmu_cause()),
		"-e page-faults gives addresses on any machine.%s",
		pmus->cores ? " For the code that misses, use --by func or --by ustack." : "");
}

static struct error *replace_sources(const char *root, struct event *event, const struct log *log)
{
	const char *means = NULL;
	AUTO_PMUS pmus = {};

	pmus_read(root, &pmus);
	vec_for_each(pmu, &pmus.all) {
		if (!means && has_pebs_addresses(pmu))
			means = use_pebs(&pmus, missing_accesses(event), event);
		else if (!means && has_ibs_addresses(pmu))
			means = use_ibs(pmu, event);
	}
	if (!means)
		return refuse(&pmus, event);
	log_say(log, LOG_NOTICE, "for its addresses, %s uses %s", event->name, means);
	return NULL;
}

struct error *event_want_addresses(const char *root, struct event *event, const struct log *log)
{
	if (missing_accesses(event))
		return replace_sources(root, event, log);
	vec_for_each(source, &event->sources) {
		/* Only precise events come with their callchains. */
		if (event_is_hardware(event) && source->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
			source->attr.sample_type |= PERF_SAMPLE_ADDR;
	}
	if (!event_has_addresses(event))
		log_say(log, LOG_WARNING,
			"%s gives no data addresses; page-faults, tlb-misses and precise events "
			"on loads or stores do",
			event->name);
	return NULL;
}
