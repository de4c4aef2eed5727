// SPDX-License-Identifier: MIT
/*
 * Who holds a lock or ends a wait, and what it does meanwhile. A released lock passes from waiter to waiter, so
 * most waits are ended by other victims. Those end about as much waiting as they do themselves.
 * The holder is the place that ends far more.
 */
#include "internal.h"

#include <math.h>
#include <string.h>

#define FAR_MORE 2
#define ENOUGH_TO_HOLD 0.6 /* of the waits that a site ends itself */
#define ALIKE 1.5 /* a sample of the waits cannot tell apart two times within this ratio */

/* A function that releases the lock, in the tasks of one name. */
struct site {
	const char *task, *function;
	double ended_ns, waited_ns;
	slice_list woken;
	struct hashset
		threads; /* that woke them: a task outside the target can have the same name */
};

typedef VEC(struct site) site_list;

static bool is_part_of_lock(const char *function)
{
	static const char *const words[] = { "unlock",	 "_lock_",  "Unlock",	  "futex",
					     "mutex",	 "Mutex",   "libc.so",	  "libpthread",
					     "pthread_", "Monitor", "monitorexit" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strstr(function, words[i]))
			return true;
	}
	return text_ends(function, "_lock") ||
	       text_is_one_of(function, NAMES("syscall", "flock", "fcntl", "sem_post"));
}

static const char *releaser_of(struct why *why, const struct slice *slice)
{
	vec_for_each(function, functions_of(why, slice, PART_WAKER)) {
		if (!is_part_of_lock(*function))
			return *function;
	}
	return NULL;
}

static bool is_at_site(struct why *why, const struct slice *slice, const struct site *site)
{
	if (slice->task != site->task)
		return false;
	vec_for_each(function, functions_of(why, slice, PART_USER)) {
		if (*function == site->function)
			return true;
	}
	return !site->function;
}

static struct site *site_for(site_list *sites, const char *task, const char *function)
{
	vec_for_each(site, sites) {
		if (site->task == task && site->function == function)
			return site;
	}
	return vec_push(sites, (struct site){ task, .function = function });
}

static void site_add(struct site *site, struct slice *woken)
{
	site->ended_ns += woken->ns;
	vec_push(&site->woken, woken);
	if (!hashset_get(&site->threads, woken->wtid))
		hashset_put(&site->threads, woken->wtid, woken);
}

static void site_release(struct site *site)
{
	vec_release(&site->woken);
	hashset_release(&site->threads);
}

static void find_sites(struct why *why, const slice_list *slices, site_list *sites)
{
	vec_for_each(slice, slices) {
		struct site *site;

		if ((*slice)->state != STATE_SLEEPING || name_is_marker((*slice)->waker))
			continue;
		site = site_for(sites, (*slice)->waker, releaser_of(why, *slice));
		site_add(site, *slice);
	}
	vec_for_each(site, sites) {
		vec_for_each(slice, slices)
			site->waited_ns += is_at_site(why, *slice, site) ? (*slice)->ns : 0;
	}
}

static void sites_release(site_list *sites)
{
	vec_for_each(site, sites)
		site_release(site);
	vec_release(sites);
}

static bool is_work_at(struct why *why, const struct slice *slice, const struct site *site)
{
	return slice->state != STATE_RUNNABLE && !is(slice->reason, "lock") &&
	       !slice->thread->is_kernels && hashset_get(&site->threads, slice->tid) &&
	       is_at_site(why, slice, site);
}

/* A holder that loses its CPU keeps the lock, so its work lasts that much longer. */
static double elapsed_ns(const struct slice *slice)
{
	const struct thread *thread = slice->thread;

	if (slice->state != STATE_RUNNING || !thread->cpu_ns)
		return slice->ns;
	return slice->ns * (1 + thread->preempted_ns / thread->cpu_ns);
}

static struct tally work_at(struct why *why, const struct site *site)
{
	struct tally calls = {};

	vec_for_each(slice, &why->slices) {
		if (is_work_at(why, *slice, site))
			tally_add(&calls, (*slice)->call, elapsed_ns(*slice));
	}
	tally_rank(&calls);
	return calls;
}

/* A site can hold the others up only for as long as it works, however seldom it waits itself. */
static double blame_of(struct why *why, const struct site *site)
{
	AUTO_TALLY struct tally work = work_at(why, site);

	if (site->ended_ns < FAR_MORE * site->waited_ns)
		return 0;
	return work.total || site->waited_ns ? MIN(site->ended_ns, FAR_MORE * work.total) :
					       site->ended_ns;
}

/* Where all take turns, it is the place that ends the most. */
static const struct site *choose_holder(struct why *why, const site_list *sites)
{
	const struct site *busiest = NULL, *culprit = NULL;
	double most_ns = LEAST_SHARE * why->duration_ns;

	vec_for_each(site, sites) {
		double blame_ns = blame_of(why, site);

		if (!busiest || site->ended_ns > busiest->ended_ns)
			busiest = site;
		if (blame_ns > most_ns) {
			most_ns = blame_ns;
			culprit = site;
		}
	}
	return culprit ?: busiest;
}

/* What a site does while it holds the lock. The shares are of its time. */
struct work {
	slice_list slices;
	struct portion call;
	struct portion rival; /* it could be this call as well; may have no name */
};

static void work_release(struct work *work)
{
	vec_release(&work->slices);
}

/*
 * The function may do more than hold the lock. The waits that it ends last as long as it holds it,
 * so its work there is the least that can explain them.
 */
static struct work find_work(struct why *why, const struct site *site)
{
	AUTO_TALLY struct tally calls = work_at(why, site);
	const struct portion *chosen = calls.list.at;
	struct work work = {};

	if (calls.total <= LEAST_SHARE * why->duration_ns)
		return work;
	vec_for_each(call, &calls.list)
		chosen = call->share >= ENOUGH_TO_HOLD * site->ended_ns ? call : chosen;
	vec_for_each(call, &calls.list) {
		if (call != chosen && !work.rival.name &&
		    MAX(call->share, chosen->share) < ALIKE * MIN(call->share, chosen->share))
			work.rival =
				(struct portion){ call->name, .share = call->share / calls.total };
	}
	work.call = (struct portion){ chosen->name, .share = chosen->share / calls.total };
	vec_for_each(slice, &why->slices) {
		if ((*slice)->call == chosen->name && is_work_at(why, *slice, site))
			vec_push(&work.slices, *slice);
	}
	return work;
}

static const char *place_of(const struct portion *call)
{
	return is(call->name, MARKER_USER) ? "user code" : call->name;
}

/* A task that is no part of the target has no rows, but its stack says where it was. */
static void say_work(struct story *story, const struct site *site, const char *owner,
		     enum stack_part part)
{
	AUTO(work_release) struct work work = find_work(story->why, site);
	AUTO_TALLY struct tally files = {};
	const char *file;

	vec_for_each(slice, &work.slices) {
		if (file_of(*slice))
			tally_add(&files, (*slice)->file, (*slice)->ns);
	}
	file = files_in_short(story->why, &files);
	if (work.call.name)
		say(story, ", which spends %.0f%% of its time in %s%s%s", 100 * work.call.share,
		    place_of(&work.call), file ? " on " : "", file ?: "");
	if (work.rival.name)
		say(story, " and %.0f%% in %s", 100 * work.rival.share, place_of(&work.rival));
	say(story, ".");
	trace_add(story->why, story->finding, owner, work.call.name ? &work.slices : &site->woken,
		  work.call.name ? part : PART_WAKER);
}

void say_holder(struct story *story, enum stack_part part)
{
	AUTO(sites_release) site_list sites = {};
	const struct site *holder;

	find_sites(story->why, story->slices, &sites);
	holder = choose_holder(story->why, &sites);
	if (holder) {
		say(story, " It is held by %s", holder->task);
		if (holder->function && !is_nameless(holder->function))
			say(story, ", in %s", holder->function);
		say_work(story, holder, "holder", part);
	} else if (story->main->state == STATE_SLEEPING && is(story->main->waker, MARKER_NONE)) {
		say(story, " No one released it during the run.");
	}
}

/* As when the threads of a pool take turns to wait for the next request. */
bool holder_awaits_work(struct why *why, const slice_list *slices)
{
	AUTO(sites_release) site_list sites = {};
	AUTO(work_release) struct work work = {};
	const struct site *holder;
	double ns = 0, awaiting_ns = 0;

	find_sites(why, slices, &sites);
	holder = choose_holder(why, &sites);
	if (holder && holder->function)
		work = find_work(why, holder);
	vec_for_each(at, &work.slices) {
		const struct slice *slice = *at;
		bool is_pipes = is(slice->reason, "pipe") && slice->family == FAMILY_READ;

		ns += slice->ns;
		if (is_pipes ||
		    (slice->activity == ACTIVITY_IDLE &&
		     text_is_one_of(slice->reason, NAMES("event", "network")) &&
		     !slice_awaits_input(slice) && !name_matches(slice->call, NAMES("futex*"))))
			awaiting_ns += slice->ns;
	}
	return awaiting_ns > ns / 2;
}

void say_waker(struct story *story)
{
	const portion_list *wakers = &story->finding->evidence[EVIDENCE_WAKERS];
	AUTO(site_release) struct site site = {};

	if (!wakers->len || name_is_marker(wakers->at[0].name))
		return;
	vec_for_each(slice, story->slices) {
		if ((*slice)->waker == wakers->at[0].name)
			site_add(&site, *slice);
	}
	/* Under the waiters' own name, its rows would be their waits. Otherwise its largest serves. */
	site.task = wakers->at[0].name == story->main->task ? NULL : wakers->at[0].name;
	site.ended_ns = INFINITY;
	say(story, " The wait is ended by %s", wakers->at[0].name);
	say_work(story, &site, "waker", PART_USER);
}
