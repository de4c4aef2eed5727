// SPDX-License-Identifier: MIT
/*
 * Linked with ktally's own objects, this gives `-e off-cpu` another descriptor: a span between two
 * ordinary tracepoints, which no event of ktally's has yet.
 */
#include "event.h"

/* The linker's names for --wrap. */
const struct event_info *real_info(const struct event *event) __asm__("__real_event_info");
const struct event_info *wrapped_info(const struct event *event) __asm__("__wrap_event_info");

const struct event_info *wrapped_info(const struct event *event)
{
	static const struct event_info span = {
		.begin = { HOOK_TRACEPOINT, "sys_enter" },
		.fire = { HOOK_TRACEPOINT, "sys_exit" },
		.weighs_time = true,
		.runs_in_tracepoint = true,
		.rows = 1024,
	};

	return event->kind == EVENT_OFF_CPU ? &span : real_info(event);
}
