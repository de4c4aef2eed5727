// SPDX-License-Identifier: MIT
/* The kinds of event, an event's life and rate, and lists of events' names. */
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define EVERY_EVENT_ROWS 4096

/* clang-format off */
const struct event_info event_kinds[EVENT_KINDS] = {
	[EVENT_COUNTER] = { .fire = HOOK_COUNTER, .rows = EVERY_EVENT_ROWS,
		.can_interrupt = true },
	[EVENT_TRACEPOINT] = { .fire = HOOK_TRACEPOINT, .rows = EVERY_EVENT_ROWS,
		.can_interrupt = true, .runs_in_tracepoint = true },
	[EVENT_KPROBE] = { .fire = HOOK_KPROBE, .rows = EVERY_EVENT_ROWS,
		.can_interrupt = true },
	[EVENT_OFF_CPU] = { "off-cpu", "Time off the CPU, asleep or waiting for one",
		.begin = HOOK_SWITCH, .fire = HOOK_SWITCH, .rows = EVERY_EVENT_ROWS,
		.weighs_time = true, .can_interrupt = true, .runs_in_tracepoint = true,
		.is_in_scheduler = true },
	[EVENT_WALL] = { "wall", "Time on and off the CPU, in one profile",
		.begin = HOOK_SWITCH, .fire = HOOK_SWITCH, .rows = EVERY_EVENT_ROWS,
		.weighs_time = true, .can_interrupt = true, .runs_in_tracepoint = true,
		.is_in_scheduler = true, .needs_clock = true },
	[EVENT_LOCK_WAIT] = { LOCK_WAIT, "Time spent waiting for kernel locks",
		.begin = HOOK_CONTENTION_BEGIN, .fire = HOOK_CONTENTION_END, .rows = EVERY_EVENT_ROWS,
		.weighs_time = true, .can_interrupt = true, .runs_in_tracepoint = true },
	/* Each task has a row for each call, errno and bucket of latency: fifty at the least. */
	[EVENT_SYSCALL] = { .begin = HOOK_SYSCALL_ENTRY, .fire = HOOK_SYSCALL_RETURN,
		.rows = EVERY_EVENT_ROWS, .rows_by_task = 32768,
		.runs_in_tracepoint = true, .traces_calls = true },
	[EVENT_SYSCALL_ENTRY] = { .fire = HOOK_SYSCALL_ENTRY, .rows = EVERY_EVENT_ROWS,
		.runs_in_tracepoint = true, .traces_calls = true },
	[EVENT_SYSCALL_RETURN] = { .fire = HOOK_SYSCALL_RETURN, .rows = EVERY_EVENT_ROWS,
		.runs_in_tracepoint = true, .traces_calls = true },
	[EVENT_FUNCTION_ENTRY] = { .fire = HOOK_FUNCTIONS, .rows = EVERY_EVENT_ROWS,
		.can_interrupt = true },
	[EVENT_FUNCTION_RETURN] = { .fire = HOOK_FUNCTIONS, .rows = EVERY_EVENT_ROWS,
		.can_interrupt = true },
	[EVENT_BEGIN] = { .fire = HOOK_COLLECTOR, .has_no_stacks = true },
	[EVENT_END] = { .fire = HOOK_COLLECTOR, .has_no_stacks = true },
	[EVENT_ERROR] = { .runs_in_tracepoint = true }, /* or in whichever probe has the fault */
};
/* clang-format on */

const struct event_info *event_info(const struct event *event)
{
	return &event_kinds[event->kind];
}

struct event *event_new(enum event_kind kind, const char *name)
{
	struct event *event = NEW(struct event);

	*event = (struct event){ .kind = kind, .name = text_copy(name), .period = 1 };
	return event;
}

void source_release(struct event_source *source)
{
	vec_release(&source->cpus);
	free(source->pmu);
}

void event_free(struct event *event)
{
	if (!event)
		return;
	vec_for_each(source, &event->sources)
		source_release(source);
	vec_for_each(target, &event->targets)
		free(*target);
	vec_release(&event->sources);
	vec_release(&event->targets);
	vec_release(&event->sites);
	free(event->name);
	free(event->left_out);
	free(event);
}

void event_set_rate(struct event *event, const char *root, uint64_t frequency, uint64_t period,
		    const struct log *log)
{
	AUTO_FREE char *path = text_format("%s" MAX_SAMPLE_RATE_FILE, root);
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

/* Their drivers take precise_ip, and do nothing with it. */
static bool ignores_precision(const struct event *event)
{
#if defined(__aarch64__) || defined(__riscv)
	return event_is_hardware(event) && event->sources.at[0].attr.precise_ip;
#else
	return false;
#endif
}

void event_announce(const struct event *event, const struct log *log)
{
	if (ignores_precision(event))
		log_say(log, LOG_WARNING,
			"%s is no more precise for its 'p' here: a sample may land some "
			"instructions after its event",
			event->name);
	if (event->has_unchecked_subsystem)
		log_say(log, LOG_NOTICE,
			"without tracefs, the subsystem in %s cannot be checked; "
			"this is tracepoint:%s",
			event->name, event->targets.at[0]);
	if (event->left_out)
		log_say(log, LOG_WARNING, "%s leaves out %s", event->name, event->left_out);
	vec_for_each(source, &event->sources) {
		if (event_is_counter(event))
			log_say(log, LOG_DETAIL,
				"%s: type %u, config %#llx, config1 %#llx, config2 %#llx%s%s",
				event->name, source->attr.type, source->attr.config,
				source->attr.config1, source->attr.config2,
				source->pmu ? ", on " : "", source->pmu ?: "");
	}
}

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

void catalog_release(struct catalog *catalog)
{
	vec_release(&catalog->entries);
	arena_release(&catalog->arena);
}
