// SPDX-License-Identifier: MIT
/* A lane's perf descriptors, and what they say about the samples that never came. */
#include "internal.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct error *counters_open(struct collector *collector, struct lane *lane)
{
	const struct event *event = collector->query->probes.at[lane->probe];
	int program = bpf_program__fd(object_sample_program(collector, lane->probe));

	vec_for_each(source, &event->sources) {
		int fd;

		if (source->cpus.len && !cpu_list_has(&source->cpus, lane->cpu))
			continue;
		TRY(event_open(event, source, lane->cpu, &fd));
		vec_push(&lane->counters, (struct counter){ .fd = fd });
		/* Not through libbpf, which would enable the event as well. */
		if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program))
			return error_system(errno, "cannot attach to %s on CPU %u", event->name,
					    lane->cpu);
	}
	return NULL;
}

struct error *counters_enable(const struct lane *lane, bool enable)
{
	vec_for_each(counter, &lane->counters) {
		if (ioctl(counter->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
			return error_system(errno, "cannot %s sampling on CPU %u",
					    enable ? "start" : "stop", lane->cpu);
	}
	return NULL;
}

void counters_close(struct lane *lane)
{
	vec_for_each(counter, &lane->counters)
		guard_close(&counter->fd);
	vec_release(&lane->counters);
}

static void add_reading(struct counter *counter, struct coverage *coverage)
{
	struct counter_reading now;

	if (read(counter->fd, &now, sizeof(now)) != sizeof(now))
		return;
	coverage->counter += now.value - counter->last.value;
	coverage->enabled_ns += now.enabled_ns - counter->last.enabled_ns;
	coverage->running_ns += now.running_ns - counter->last.running_ns;
	counter->last = now;
}

/* A clock with :u or :k counts all the time, but samples only some of it. */
static bool counts_what_it_samples(const struct event *event)
{
	const struct perf_event_attr *attr = &event->sources.at[0].attr;

	return !event->is_clock || !(attr->exclude_user || attr->exclude_kernel);
}

/* Each counter is always part of the way through a period, and that part is not missing. */
static int64_t part_period_allowance(const struct event *event, const struct lane *lane)
{
	uint64_t period = event->period;

	if (event->frequency && event->is_clock)
		period = NS_PER_S / event->frequency;
	else if (event->frequency)
		period = lane->firings ? 4 * lane->periods / lane->firings : 0;
	return (int64_t)(period * lane->counters.len);
}

void counters_measure(const struct collector *collector, struct lane *lane,
		      struct accounts *accounts)
{
	const struct event *event = collector->query->probes.at[lane->probe];
	int64_t missing;

	/* Counters first: a sample that lands between the two readings is then never a gap. */
	vec_for_each(counter, &lane->counters)
		add_reading(counter, &accounts->coverage);
	accounts->firings = counter_advance(&lane->firings, &lane->wire->firings);
	lane->unsampled += (int64_t)(accounts->coverage.counter -
				     counter_advance(&lane->periods, &lane->wire->periods));

	missing = lane->unsampled - part_period_allowance(event, lane);
	if (missing > 0 && counts_what_it_samples(event)) {
		accounts->coverage.unsampled = missing;
		lane->unsampled -= missing;
	}
}
