// SPDX-License-Identifier: MIT
/* From what the user wrote to an event. */
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct error *apply_modifiers(const char *modifiers, struct perf_event_attr *attr)
{
	bool user = strchr(modifiers, 'u'), kernel = strchr(modifiers, 'k');

	if (!*modifiers || modifiers[strspn(modifiers, "uk")])
		return error_remedy(error_usage("unknown event modifier ':%s'", modifiers),
				    "Use :u for user mode alone, or :k for kernel mode alone.");
	attr->exclude_user = !user;
	attr->exclude_kernel = !kernel;
	attr->exclude_hv = 1;
	return NULL;
}

static struct error *unknown_event(const char *name)
{
	AUTO_FREE char *nearest = generic_event_nearest(name);

	return error_remedy(error_usage("unknown event '%s'", name), "Did you mean '%s'?", nearest);
}

struct error *event_parse(const char *root, const char *name, struct event **result)
{
	struct perf_event_attr attr = { .exclude_guest = 1 };
	AUTO_FREE char *base = text_copy(name);
	char *modifiers = base;
	struct event *event;

	strsep(&modifiers, ":");
	if (!generic_event_find(base, &attr))
		return unknown_event(base);
	if (modifiers)
		TRY(apply_modifiers(modifiers, &attr));

	event = NEW(struct event);
	event->name = text_copy(name);
	if (attr.type == PERF_TYPE_SOFTWARE) {
		event->is_clock = attr.config <= PERF_COUNT_SW_TASK_CLOCK;
		event->is_occasional = !event->is_clock;
	}
	event->period = event->is_occasional ? 1 : 0;
	event->frequency = event->is_occasional ? 0 : DEFAULT_FREQUENCY;
	vec_push(&event->sources, (struct event_source){ .attr = attr });
	*result = event;
	return NULL;
}

void event_free(struct event *event)
{
	if (!event)
		return;
	vec_for_each(source, &event->sources)
		vec_release(&source->cpus);
	vec_release(&event->sources);
	free(event->name);
	free(event->hook);
	free(event);
}

void event_set_rate(struct event *event, const char *root, uint64_t frequency, uint64_t period,
		    const struct log *log)
{
	AUTO_FREE char *path = text_format("%s/proc/sys/kernel/perf_event_max_sample_rate", root);
	uint64_t limit = file_number(path, INT64_MAX);

	if (frequency || period) {
		event->frequency = frequency;
		event->period = period;
	}
	if (event->frequency <= limit)
		return;
	log_say(log, LOG_WARNING,
		"sampling %s at %" PRIu64 " Hz, not %" PRIu64
		": that is the limit in sysctl kernel.perf_event_max_sample_rate",
		event->name, limit, event->frequency);
	event->frequency = limit;
}
