// SPDX-License-Identifier: MIT
/* The time that CPUs spend in virtual machines, during which most counters stand still. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_STAT (16 << 20)
#define GUEST_COLUMN 9 /* of a CPU's line in /proc/stat; guest_nice follows */

static bool is_for_host_alone(const struct event *event)
{
	return event->sources.at[0].has_guest_modifier && event->sources.at[0].attr.exclude_guest;
}

void guests_plan(struct collector *collector)
{
	struct kt_plan *plan = &collector->plan.wire;
	bool has_kvm = !access("/sys/module/kvm", F_OK);

	for (size_t i = 0; i < collector->query->probes.len; i++) {
		const struct event *event = collector->query->probes.at[i];

		if (event->is_clock)
			plan->probes[i].sees_guests = has_kvm;
		if (!event_is_hardware(event))
			continue;
		plan->probes[i].sees_guests = !event_excludes_guests(event);
		collector->omits_guests[i] =
			!plan->probes[i].sees_guests && !is_for_host_alone(event);
	}
}

static uint64_t guest_ns_in(char *columns)
{
	uint64_t ticks = 0;

	for (int column = 1; column <= GUEST_COLUMN + 1; column++) {
		uint64_t value = strtoull(columns, &columns, 10);

		ticks += column >= GUEST_COLUMN ? value : 0;
	}
	return ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

static void note_cpu(struct collector *collector, unsigned long cpu, uint64_t guest_ns)
{
	vec_for_each(percpu, &collector->percpus) {
		if (percpu->cpu != cpu || !collector->omits_guests[percpu->probe])
			continue;
		if (percpu->has_guest_clock && guest_ns > percpu->guest_clock_ns)
			percpu->omitted_guest_ns += guest_ns - percpu->guest_clock_ns;
		percpu->has_guest_clock = true;
		percpu->guest_clock_ns = guest_ns;
	}
}

void guests_measure(struct collector *collector)
{
	AUTO_BUFFER struct buffer stat = {};

	if (!memchr(collector->omits_guests, true, sizeof(collector->omits_guests)) ||
	    error_discard(file_read("/proc/stat", LARGEST_STAT, &stat)))
		return;
	/* The first line is the sum of those that follow. */
	for (char *line = stat.text; line && (line = strstr(line, "\ncpu"));) {
		unsigned long cpu = strtoul(line + strlen("\ncpu"), &line, 10);

		note_cpu(collector, cpu, guest_ns_in(line));
	}
}
