// SPDX-License-Identifier: MIT
/*
 * Holds a probe to a number of firings a second on each CPU. A hook on system calls slows every
 * one, even if its program returns at once. So it is taken off when its ration is spent, and put
 * back when more has accrued.
 */
#include "internal.h"

#include <errno.h>
#include <sys/timerfd.h>

#define MOST_SAVED_NS (2 * NS_PER_S) /* a run begins with this much, so a short one is exact */
#define WINDOW_NS (700 * NS_PER_MS) /* what must be saved up before the hook goes back */
#define LEAST_SAVED_NS (NS_PER_S / 20) /* less is not worth another wake-up */
#define MOST_REST 200 /* times the time with the hook on, which is the most that it can have cost */
#define COST_OF_NAME (8ULL * KT_COST_OF_FIRING) /* a new file makes rows and texts */

static bool is_rationed(const struct collector *collector, const struct percpu *percpu)
{
	return collector->ration.hook && percpu->probe == collector->ration.hook->probe;
}

static int64_t ns_per_cost(const struct collector *collector)
{
	return (int64_t)(NS_PER_S / KT_COST_OF_FIRING /
			 collector->query->probes.at[collector->ration.hook->probe]->ration);
}

/* The busiest CPU decides. */
static void settle(struct collector *collector)
{
	struct ration *ration = &collector->ration;
	uint64_t now = collector_end_ns(collector), most = 0;
	int64_t passed = (int64_t)(now - ration->settled_ns), spent;

	vec_for_each(percpu, &collector->percpus) {
		uint64_t cost;

		if (!is_rationed(collector, percpu))
			continue;
		cost = counter_advance(&percpu->spent, &percpu->wire->spent);
		most = MAX(most, cost);
		percpu->rationed.enabled_ns += passed;
		percpu->rationed.running_ns += ration->link >= 0 ? passed : 0;
	}
	spent = (int64_t)(most + COST_OF_NAME * ration->names) * ns_per_cost(collector);
	ration->saved_ns += passed - MIN(spent, MOST_REST * passed);
	ration->names = 0;
	ration->saved_ns = MIN(ration->saved_ns, (int64_t)MOST_SAVED_NS);
	ration->settled_ns = now;
}

static void set_limits(struct collector *collector)
{
	vec_for_each(percpu, &collector->percpus) {
		if (is_rationed(collector, percpu))
			__atomic_store_n(&percpu->wire->spending_limit,
					 percpu->spent + collector->ration.saved_ns /
								 ns_per_cost(collector),
					 __ATOMIC_SEQ_CST);
	}
}

/* It is called again if the last firings have made the timer too early. */
static void rest(struct ration *ration)
{
	uint64_t ns = (int64_t)WINDOW_NS - ration->saved_ns;
	struct itimerspec when = { .it_value = { (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) } };

	timerfd_settime(ration->timer, 0, &when, NULL);
	guard_close(&ration->link);
}

/* Attaching can wait for the kernel, and that time is still rest. */
static struct error *resume(struct collector *collector)
{
	int link;

	set_limits(collector);
	TRY(hooks_attach_apart(collector, collector->ration.hook, &link));
	settle(collector);
	collector->ration.link = link;
	return NULL;
}

struct error *ration_start(struct collector *collector)
{
	struct ration *ration = &collector->ration;

	if (!ration->hook)
		return NULL;
	ration->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (ration->timer < 0)
		return error_system(errno, "cannot make a timer");
	vec_for_each(percpu, &collector->percpus)
		percpu->spent = percpu->wire->spent;
	ration->saved_ns = MOST_SAVED_NS;
	ration->settled_ns = clock_monotonic_ns();
	set_limits(collector);
	return sideband_watch(collector, ration->timer);
}

struct error *ration_serve(struct collector *collector)
{
	struct ration *ration = &collector->ration;

	if (!ration->hook || !collector->is_counting)
		return NULL;
	settle(collector);
	if (ration->saved_ns < (int64_t)(ration->link >= 0 ? LEAST_SAVED_NS : WINDOW_NS))
		rest(ration);
	else if (ration->link >= 0)
		set_limits(collector);
	else
		TRY(resume(collector));
	return NULL;
}

void ration_measure(struct collector *collector, struct percpu *percpu, struct coverage *coverage)
{
	if (!is_rationed(collector, percpu))
		return;
	settle(collector);
	coverage->enabled_ns = percpu->rationed.enabled_ns;
	coverage->running_ns = percpu->rationed.running_ns;
	percpu->rationed = (struct coverage){};
}

void ration_close(struct collector *collector)
{
	guard_close(&collector->ration.link);
	guard_close(&collector->ration.timer);
}
