// SPDX-License-Identifier: MIT
/*
 * A runtime's lock may be a semaphore or a condition variable, which to the kernel is a wait for
 * work. But work comes from other threads, and a lock from those that wait for it too.
 */
#include "internal.h"

#define MUCH_WAITING 0.1 /* of a thread's life: then it is one of the futex's waiters */
#define MOSTLY 0.8
#define IN_USE 0.5 /* of the run: the waiters of a lock cannot all be waiting, most of the time */

struct futex {
	double waited_ns, ended_ns, passed_on_ns; /* the last were ended by its own waiters */
	double waiters_life_ns;
};

static bool is_on_condition(const struct slice *slice)
{
	return slice->state == STATE_SLEEPING && text_ends(slice->lock, CONDITION_SUFFIX);
}

/* Two processes can have a futex of one name. */
static struct futex *futex_of(struct why *why, struct hashset *futexes, const struct slice *slice)
{
	uint64_t id = hash_mix(hash_mix(0, (uintptr_t)slice->lock), slice->pid);

	return entry_for(why, futexes, id, sizeof(struct futex));
}

static void add_wait(struct why *why, struct futex *futex, const struct slice *slice)
{
	double *ns = mark_of(why, slice->thread, slice->lock);

	futex->waiters_life_ns += *ns ? 0 : slice->thread->life_ns;
	futex->waited_ns += slice->ns;
	*ns += slice->ns;
}

static void add_waker(struct why *why, struct futex *futex, const struct slice *slice)
{
	const struct thread *waker = thread_by_id(why, slice->wtid);

	futex->ended_ns += waker_of(slice) && !is(slice->waker, MARKER_TIMER) ? slice->ns : 0;
	if (waker && *mark_of(why, waker, slice->lock) > MUCH_WAITING * waker->life_ns)
		futex->passed_on_ns += slice->ns;
}

static bool is_taken_in_turns(const struct why *why, const struct futex *futex)
{
	return futex->passed_on_ns > MOSTLY * futex->ended_ns &&
	       futex->passed_on_ns > MUCH_WAITING * futex->waited_ns &&
	       futex->waiters_life_ns - futex->waited_ns > IN_USE * why->duration_ns;
}

/* The JVM parks each thread on a futex of its own, so only the stack shows its monitors. */
void locks_recognize(struct why *why)
{
	struct hashset futexes = {};

	vec_for_each(slice, &why->slices) {
		if (is_on_condition(*slice) && (*slice)->ns)
			add_wait(why, futex_of(why, &futexes, *slice), *slice);
	}
	vec_for_each(slice, &why->slices) {
		if (is_on_condition(*slice))
			add_waker(why, futex_of(why, &futexes, *slice), *slice);
	}
	vec_for_each(at, &why->slices) {
		struct slice *slice = *at;

		if (!is_on_condition(slice))
			continue;
		if (stack_has(slice->ustack, NAMES("ObjectMonitor::enter*")))
			slice->lock = "a monitor of the JVM";
		if (!is_on_condition(slice) ||
		    is_taken_in_turns(why, futex_of(why, &futexes, slice)))
			slice->reason = "lock";
	}
	hashset_release(&futexes);
}
