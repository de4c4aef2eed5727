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

static struct error *parse_name(const char *root, struct event *event)
{
	struct perf_event_attr attr = { .exclude_guest = 1 };
	AUTO_FREE char *base = text_copy(event->name);
	char *rest = base;

	strsep(&rest, ":");
	if (rest && !strcmp(base, "kprobe"))
		return kprobe_parse(root, rest, event);
	if (!generic_event_find(base, &attr))
		return rest && rest[strspn(rest, "ukp")] ? tracepoint_parse(base, rest, event) :
							   unknown_event(base);
	if (rest)
		TRY(apply_modifiers(rest, &attr));
	if (attr.type == PERF_TYPE_SOFTWARE) {
		event->is_clock = attr.config <= PERF_COUNT_SW_TASK_CLOCK;
		event->is_occasional = !event->is_clock;
	}
	vec_push(&event->sources, (struct event_source){ .attr = attr });
	return NULL;
}

struct error *event_parse(const char *root, const char *name, struct event **result)
{
	AUTO(event_guard) struct event *event = NEW(struct event);

	event->name = text_copy(name);
	TRY(parse_name(root, event));
	event->period = event->is_occasional ? 1 : 0;
	event->frequency = event->is_occasional ? 0 : DEFAULT_FREQUENCY;
	*result = TAKE(event);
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
