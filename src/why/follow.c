// SPDX-License-Identifier: MIT
/*
 * Follows each wait to the thread that ended it, and puts its time on what that one was doing, in
 * proportion. If that was waiting too, it goes on. A lock is followed apart, in holder.c.
 */
#include "internal.h"

#define SATURATED 0.75 /* of its life. Those who await work from such a thread are held up by it */
#define LONGEST_CHAIN 32

/* One that computes has helpers that wait for it as a matter of course, such as a garbage collector's. */
static bool holds_up_work(const struct thread *thread)
{
	return thread->active_ns > SATURATED * thread->life_ns &&
	       thread->user_ns < thread->life_ns / 2;
}

static struct thread *culprit_of(const struct why *why, const struct slice *slice)
{
	struct thread *waker = thread_by_id(why, slice->waker_tid);

	if (slice->state != STATE_SLEEPING || !slice->thread->is_at_work || !waker ||
	    waker == slice->thread || waker->is_kernels || slice->thread->is_kernels ||
	    !waker->active_ns || text_is_one_of(slice->reason, NAMES("disk", "lock", "timer")))
		return NULL;
	return slice->activity == ACTIVITY_BLOCKED || holds_up_work(waker) ? waker : NULL;
}

/* All that the slice's thread waited for its culprit. */
static double *link_of(struct why *why, const struct slice *slice)
{
	return mark_of(why, slice->thread, slice->culprit);
}

/* No one waits for a thread's work for longer than that took. The rest is idleness. */
static void charge(struct why *why, struct slice *slice)
{
	struct thread *culprit = slice->culprit;
	double link_ns = *link_of(why, slice), part = MIN(1, culprit->active_ns / link_ns);

	if (part < 1) {
		struct slice *rest = slice_copy(why, slice);

		rest->culprit = NULL;
		rest->activity = ACTIVITY_IDLE;
		rest->ns *= 1 - part;
		rest->count = 0;
		slice->ns *= part;
	}
	slice->activity = ACTIVITY_BLOCKED;
	culprit->next_charge_ns += slice->ns;
	if (link_ns > culprit->waiter_ns) {
		culprit->waiter_ns = link_ns;
		culprit->waiter = slice->thread;
	}
}

/* A wait whose end was not seen goes with a like one of the same thread. */
static void guess_wakers(struct why *why)
{
	struct hashset longest = {};

	for (int pass = 0; pass < 2; pass++) {
		vec_for_each(at, &why->slices) {
			struct slice *slice = *at;
			uint64_t id = hash_mix(hash_mix(hash_mix(0, (uintptr_t)slice->thread),
							(uintptr_t)slice->call),
					       (uintptr_t)slice->file);
			struct slice **like;

			if (slice->state != STATE_SLEEPING)
				continue;
			like = entry_for(why, &longest, id, sizeof(struct slice *));
			if (waker_of(slice) && (!*like || slice->ns > (*like)->ns))
				*like = slice;
			slice->waker_tid = waker_of(slice) || !*like ? slice->wtid : (*like)->wtid;
		}
	}
	hashset_release(&longest);
}

static void find_culprits(struct why *why)
{
	guess_wakers(why);
	vec_for_each(slice, &why->slices) {
		(*slice)->culprit = (*slice)->ns ? culprit_of(why, *slice) : NULL;
		if ((*slice)->culprit)
			*link_of(why, *slice) += (*slice)->ns;
	}
	for (size_t i = 0, count = why->slices.len; i < count; i++) {
		if (why->slices.at[i]->culprit)
			charge(why, why->slices.at[i]);
	}
}

static void measure_activity(struct why *why)
{
	vec_for_each(thread, &why->threads)
		(*thread)->active_ns = 0;
	vec_for_each(slice, &why->slices) {
		if ((*slice)->activity != ACTIVITY_IDLE)
			(*slice)->thread->active_ns += (*slice)->ns;
	}
}

/* Moves each thread's charge on by one link. Returns whether any is left. */
static bool pass_on(struct why *why, bool is_last)
{
	bool goes_on = false;

	vec_for_each(thread, &why->threads) {
		(*thread)->charge_ns = (*thread)->next_charge_ns;
		(*thread)->next_charge_ns = 0;
	}
	vec_for_each(at, &why->slices) {
		struct slice *slice = *at;
		double ns;

		if (!slice->thread->charge_ns || !slice->ns || slice->activity == ACTIVITY_IDLE)
			continue;
		ns = slice->thread->charge_ns * slice->ns / slice->thread->active_ns;
		goes_on |= slice->culprit != NULL;
		*(slice->culprit && !is_last ? &slice->culprit->next_charge_ns :
					       &slice->waiting_ns) += ns;
	}
	return goes_on;
}

/* Threads that wait for each other pass a dwindling charge around. What is left stays on the waits. */
void waits_follow(struct why *why)
{
	measure_activity(why);
	find_culprits(why);
	measure_activity(why); /* some idleness has become a wait, and some waits idleness */
	for (int link = 1; link <= LONGEST_CHAIN && pass_on(why, link == LONGEST_CHAIN); link++)
		continue;
}
