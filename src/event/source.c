// SPDX-License-Identifier: MIT
/* The counters behind one event: one for each of its parts, on each type of core. */
#include "internal.h"

#include <errno.h>

#define PMU_TYPE_SHIFT 32 /* in the config of a generic event, since Linux 5.13 */

void source_add(struct event *event, const struct perf_event_attr *attr, const struct pmu *pmu,
		const char *part)
{
	struct event_source *source =
		vec_push(&event->sources, (struct event_source){ .attr = *attr, .part = part });

	source->attr.exclude_guest = 1;
	if (!pmu)
		return;
	source->pmu = text_copy(pmu->name);
	vec_for_each(cpu, &pmu->cpus)
		vec_push(&source->cpus, *cpu);
}

void source_aim(struct perf_event_attr *attr, const struct pmu *core)
{
	if (attr->type == PERF_TYPE_RAW)
		attr->type = core->type;
	else
		attr->config |= (uint64_t)core->type << PMU_TYPE_SHIFT;
}

void source_add_to_cores(struct event *event, struct perf_event_attr attr, const struct pmus *pmus,
			 const char *part)
{
	if (pmus->cores < 2) {
		source_add(event, &attr, NULL, part);
		return;
	}
	vec_for_each(pmu, &pmus->all) {
		struct perf_event_attr aimed = attr;

		if (!pmu->is_core)
			continue;
		source_aim(&aimed, pmu);
		source_add(event, &aimed, pmu, part);
	}
}

static bool is_lacking(const struct event *event, const struct event_source *source)
{
	int number = source_try(source, sampling_attr(event, source));

	return number == ENOENT || number == EINVAL || number == EOPNOTSUPP;
}

static bool has_source_on(const struct event *event, const struct pmu *core)
{
	vec_for_each(source, &event->sources) {
		if (!source->cpus.len || !text_compare(source->pmu, core->name))
			return true;
	}
	return false;
}

static void note_gap(struct buffer *gaps, const char *part, const char *pmu)
{
	buffer_printf(gaps, "%s%s", gaps->len ? ", " : "", part ?: "");
	if (pmu)
		buffer_printf(gaps, "%sthe %s cores", part ? " on " : "", pmu);
}

static void drop_lacking(struct event *event, struct buffer *gaps)
{
	AUTO_FREE bool *lacks = mem_zeroed(event->sources.len, sizeof(*lacks));
	size_t lacking = 0, kept = 0;

	for (size_t i = 0; i < event->sources.len; i++) {
		lacks[i] = is_lacking(event, &event->sources.at[i]);
		lacking += lacks[i];
	}
	if (lacking == event->sources.len)
		return;
	for (size_t i = 0; i < event->sources.len; i++) {
		struct event_source *source = &event->sources.at[i];

		if (lacks[i] && source->part)
			note_gap(gaps, source->part, source->pmu);
		if (lacks[i])
			source_release(source);
		else
			event->sources.at[kept++] = *source;
	}
	event->sources.len = kept;
}

void sources_prune(struct event *event, const struct pmus *pmus, bool may_probe)
{
	AUTO_BUFFER struct buffer gaps = {};

	if (may_probe && event->sources.len > 1)
		drop_lacking(event, &gaps);
	vec_for_each(pmu, &pmus->all) {
		if (pmu->is_core && !has_source_on(event, pmu))
			note_gap(&gaps, NULL, pmu->name);
	}
	if (gaps.len)
		event->left_out = buffer_take(&gaps);
}
