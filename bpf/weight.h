/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * The events that a sample stands for, where the period changes to keep a frequency.
 *
 * sample_period will not do. x86's drivers before 2025 put the next period there, not the one that
 * ended; and when the period shrinks, the kernel abandons the one in progress. The counter itself
 * has all the events since the last sample.
 */
#ifndef KTALLY_BPF_WEIGHT_H
#define KTALLY_BPF_WEIGHT_H

#include "state.h"

static __always_inline struct kt_counter *counter_of(struct kt_percpu *percpu,
						     struct perf_event *event)
{
	for (int i = 0; i < KT_PERCPU_COUNTERS; i++) {
		struct kt_counter *counter = &percpu->counters[i];

		if (counter->event == (__u64)event || !counter->event) {
			counter->event = (__u64)event;
			return counter;
		}
	}
	return NULL;
}

/* bpf_perf_prog_read_value() would read the hardware again, and not say which counter it is. */
static __always_inline __u64 events_since_last_sample(struct kt_percpu *percpu,
						      struct bpf_perf_event_data *ctx)
{
	struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)ctx, event);
	struct kt_counter *counter = counter_of(percpu, event);
	__u64 period = ctx->sample_period, count, events, expected, next;

	if (!counter)
		return period;
	bpf_core_read(&count, sizeof(count), &event->count);
	next = BPF_CORE_READ(event, hw.last_period);
	events = count - counter->count;
	expected = counter->period;
	counter->count = count;
	counter->period = next > period ? next : period;
	/* Far more means that the kernel skipped a sample, whose events belong to other code. */
	return events <= expected + expected / 2 || events < period ? events : period;
}

/*
 * Does a counter's job: returns whether this occurrence is a sample, standing for those skipped.
 *
 * The kernel's own way to keep a frequency will not do for software events. It divides the next
 * period by the time that the last one took, so a burst can leave a period that outlasts the run.
 * Here a period is at most twice the last.
 */
static __always_inline bool is_due(struct kt_percpu *percpu, const volatile struct kt_probe *probe)
{
	__u64 events = ++percpu->unsampled, now, fitting;

	if (events < (probe->pause_ns ? percpu->paced_period : probe->period))
		return false;
	if (probe->pause_ns) {
		now = bpf_ktime_get_ns();
		fitting = events * probe->pause_ns / (now - percpu->paced_ns + 1) + 1;
		percpu->paced_period = fitting < 2 * events ? fitting : 2 * events;
		percpu->paced_ns = now;
	}
	percpu->weight = events;
	percpu->unsampled = 0;
	return true;
}

#endif
