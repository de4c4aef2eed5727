// SPDX-License-Identifier: MIT
/* A probe's perf descriptors on one CPU, and the coverage that their counts give. */
#include "internal.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static struct error *explain_attach_failure(const struct event *event, unsigned int cpu, int number)
{
	if (number == EPROTO)
		return error_remedy(
			error_new("this kernel cannot give the stacks of %s to BPF", event->name),
			"Leave out the modifier p.");
	return error_system(number, "cannot attach to %s on CPU %u", event->name, cpu);
}

struct error *counters_open(struct collector *collector, struct percpu *percpu, int output)
{
	const struct event *event = percpu->event;
	int program = hooks_program_of(collector, percpu->probe);

	if (!event_is_counter(event))
		return NULL;
	memset(percpu->wire->counters, 0, sizeof(percpu->wire->counters));
	vec_for_each(source, &event->sources) {
		struct counter *counter;
		int fd;

		if (source->cpus.len && !cpu_list_has(&source->cpus, percpu->cpu))
			continue;
		TRY(event_open(event, source, percpu->cpu, &fd));
		counter = vec_push(&percpu->counters, (struct counter){ .fd = fd });
		/* Not through libbpf, which would enable the event as well. */
		if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) ||
		    ioctl(fd, PERF_EVENT_IOC_ID, &counter->id) ||
		    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, output))
			return explain_attach_failure(event, percpu->cpu, errno);
	}
	return NULL;
}

struct error *counters_enable(const struct percpu *percpu, bool enable)
{
	vec_for_each(counter, &percpu->counters) {
		if (ioctl(counter->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
			return error_system(errno, "cannot %s sampling on CPU %u",
					    enable ? "start" : "stop", percpu->cpu);
	}
	return NULL;
}

void counters_close(struct percpu *percpu)
{
	vec_for_each(counter, &percpu->counters)
		guard_close(&counter->fd);
	vec_release(&percpu->counters);
}

/* A stretch of throttling that is still going on counts up to `time_ns`. */
static void add_throttling(struct counter *counter, uint64_t time_ns, bool goes_on)
{
	if (counter->throttled_since_ns && time_ns > counter->throttled_since_ns)
		counter->throttled_ns += time_ns - counter->throttled_since_ns;
	counter->throttled_since_ns = goes_on ? time_ns : 0;
}

void counters_note_throttling(struct collector *collector, unsigned int cpu, uint64_t id,
			      uint64_t time_ns, bool begins)
{
	vec_for_each(percpu, &collector->percpus) {
		for (size_t i = 0; percpu->cpu == cpu && i < percpu->counters.len; i++) {
			if (percpu->counters.at[i].id == id)
				add_throttling(&percpu->counters.at[i], time_ns, begins);
		}
	}
}

uint64_t collector_end_ns(const struct collector *collector)
{
	return collector->stop_ns ?: clock_monotonic_ns();
}

static void add_reading(struct counter *counter, uint64_t time_ns, struct coverage *coverage)
{
	struct counter_reading now;

	if (read(counter->fd, &now, sizeof(now)) != sizeof(now))
		return;
	coverage->counter += now.value - counter->last.value;
	coverage->enabled_ns += now.enabled_ns - counter->last.enabled_ns;
	coverage->running_ns += now.running_ns - counter->last.running_ns;
	add_throttling(counter, time_ns, counter->throttled_since_ns);
	coverage->throttled_ns +=
		MIN(counter->throttled_ns, now.running_ns - counter->last.running_ns);
	counter->throttled_ns = 0;
	counter->last = now;
}

/* A clock with :u or :k counts all the time, but samples only some of it. */
static bool counts_what_it_samples(const struct event *event)
{
	const struct perf_event_attr *attr = &event->sources.at[0].attr;

	return !event->is_clock || !(attr->exclude_user || attr->exclude_kernel);
}

/* Each counter is always part of the way through a period, and that part is not missing. */
static int64_t part_period_allowance(const struct event *event, const struct percpu *percpu)
{
	uint64_t period = event->period;

	if (event->frequency && event->is_clock)
		period = NS_PER_S / event->frequency;
	else if (event->frequency)
		period = percpu->firings ? 4 * percpu->periods / percpu->firings : 0;
	return (int64_t)(period * percpu->counters.len);
}

/* A tracepoint has no counter, but the kernel counts the firings that it skipped. */
static void measure_hook(struct collector *collector, const struct percpu *percpu,
			 struct accounts *accounts)
{
	uint64_t *seen = &collector->missed[percpu->probe];
	bool is_first = percpu == collector->percpus.at || percpu[-1].probe != percpu->probe;
	__u64 missed = is_first ? hooks_missed(collector, percpu->probe) : *seen;

	accounts->coverage.unsampled = counter_advance(seen, &missed);
	accounts->coverage.counter = accounts->firings + accounts->coverage.unsampled;
}

void counters_measure(struct collector *collector, struct percpu *percpu, struct accounts *accounts)
{
	const struct event *event = percpu->event;
	struct coverage *coverage = &accounts->coverage;
	int64_t missing;

	/* Counters first: a sample that lands between the two readings is then never a gap. */
	vec_for_each(counter, &percpu->counters)
		add_reading(counter, collector_end_ns(collector), coverage);
	accounts->firings = counter_advance(&percpu->firings, &percpu->wire->firings);
	if (!event_is_counter(event)) {
		measure_hook(collector, percpu, accounts);
		return;
	}
	coverage->guest_ns = percpu->omitted_guest_ns;
	percpu->omitted_guest_ns = 0;
	/* A throttled counter stops, except that on some kernels a clock goes on. */
	if (event->is_clock)
		coverage->counter = coverage->running_ns - coverage->throttled_ns;
	percpu->unsampled += (int64_t)(coverage->counter -
				       counter_advance(&percpu->periods, &percpu->wire->periods));
	missing = percpu->unsampled - part_period_allowance(event, percpu);
	if (missing > 0 && counts_what_it_samples(event)) {
		coverage->unsampled = missing;
		percpu->unsampled -= missing;
	}
}

/* Only a PMU's interrupts are timed. Their time includes the BPF program's. */
void counters_watch_rate_limit(struct collector *collector)
{
	bool has_hardware = false;
	long long limit;

	vec_for_each(event, &collector->query->probes)
		has_hardware |= event_is_hardware(*event);
	if (!has_hardware)
		return;
	limit = file_number(MAX_SAMPLE_RATE_FILE, collector->rate_limit);
	collector->first_rate_limit = collector->first_rate_limit ?: limit;
	if (limit < collector->rate_limit)
		log_say(collector->log, LOG_WARNING,
			"the kernel found sampling interrupts slow, and lowered its limit for all "
			"profilers to %lld Hz; that lasts until a reboot, or: "
			"sysctl kernel.perf_event_max_sample_rate=%lld",
			limit, collector->first_rate_limit);
	collector->rate_limit = limit;
}
