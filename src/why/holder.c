// SPDX-License-Identifier: MIT
/*
 * Who holds a lock, and what it does meanwhile. A released lock passes from waiter to waiter, so
 * most waits are ended by other victims. Those end about as much waiting as they do themselves.
 * The holder is the place that ends far more.
 */
#include "internal.h"

#include <string.h>

#define FAR_MORE 2

/* A function that releases the lock, in the tasks of one name. */
struct site {
	const char *task, *function;
	double ended_ns, waited_ns;
	slice_list woken;
};

typedef VEC(struct site) site_list;

static bool is_part_of_lock(const char *function)
{
	static const char *const words[] = { "unlock", "_lock", "Unlock",  "futex",
					     "mutex",  "Mutex", "libc.so", "libpthread" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strstr(function, words[i]))
			return true;
	}
	return text_is_one_of(function, NAMES("syscall", "flock", "fcntl", "sem_post"));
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

static void find_sites(struct story *story, site_list *sites)
{
	vec_for_each(slice, story->slices) {
		struct site *site;

		if ((*slice)->state != STATE_SLEEPING || is_marker((*slice)->waker))
			continue;
		site = site_for(sites, (*slice)->waker, releaser_of(story->why, *slice));
		site->ended_ns += (*slice)->ns;
		vec_push(&site->woken, *slice);
	}
	vec_for_each(site, sites) {
		vec_for_each(slice, story->slices)
			site->waited_ns += is_at_site(story->why, *slice, site) ? (*slice)->ns : 0;
	}
}

/* The time that the site's threads spend there, other than on this lock. */
static double work_at(struct story *story, const struct site *site, slice_list *work)
{
	double ns = 0;

	vec_for_each(slice, &story->why->slices) {
		if ((*slice)->finding != story->finding->title &&
		    (*slice)->state != STATE_RUNNABLE && !(*slice)->thread->is_kernels &&
		    is_at_site(story->why, *slice, site))
			ns += (*vec_push(work, *slice))->ns;
	}
	return ns;
}

/* A site can hold the others up only for as long as it works, however seldom it waits itself. */
static double blame_of(struct story *story, const struct site *site)
{
	slice_list work = {};
	double work_ns = work_at(story, site, &work);
	bool is_in_target = work.len || site->waited_ns;

	vec_release(&work);
	if (site->ended_ns < FAR_MORE * site->waited_ns)
		return 0;
	return is_in_target ? MIN(site->ended_ns, FAR_MORE * work_ns) : site->ended_ns;
}

/* Where all take turns, it is the place that ends the most. */
static const struct site *choose_holder(struct story *story, const site_list *sites)
{
	const struct site *busiest = NULL, *culprit = NULL;
	double most_ns = LEAST_SHARE * story->why->duration_ns;

	vec_for_each(site, sites) {
		double blame_ns = blame_of(story, site);

		if (!busiest || site->ended_ns > busiest->ended_ns)
			busiest = site;
		if (blame_ns > most_ns) {
			most_ns = blame_ns;
			culprit = site;
		}
	}
	return culprit ?: busiest;
}

static void say_work(struct story *story, const struct site *site, enum stack_part part)
{
	AUTO_TALLY struct tally calls = {};
	AUTO_TALLY struct tally files = {};
	slice_list work = {}, main = {};
	struct portion call;
	const char *file;

	work_at(story, site, &work);
	vec_for_each(slice, &work)
		tally_add(&calls, (*slice)->call, (*slice)->ns);
	call = tally_rank(&calls);
	vec_for_each(slice, &work) {
		if ((*slice)->call == call.name && file_of(*vec_push(&main, *slice)))
			tally_add(&files, (*slice)->file, (*slice)->ns);
	}
	if (calls.total > LEAST_SHARE * story->why->duration_ns) {
		file = files_in_short(story->why, &files);
		say(story, ", which spends %.0f%% of its time in %s%s%s",
		    100 * call.share / calls.total,
		    is(call.name, MARKER_USER) ? "user code" : call.name, file ? " on " : "",
		    file ?: "");
		trace_add(story->why, story->finding, "holder", &main, part);
	} else {
		trace_add(story->why, story->finding, "holder", &site->woken, PART_WAKER);
	}
	vec_release(&work);
	vec_release(&main);
}

void say_holder(struct story *story, enum stack_part part)
{
	const struct site *holder;
	site_list sites = {};

	find_sites(story, &sites);
	holder = choose_holder(story, &sites);
	if (holder) {
		say(story, " It is held by %s", holder->task);
		if (holder->function && !is_nameless(holder->function))
			say(story, ", in %s", holder->function);
		say_work(story, holder, part);
		say(story, ".");
	} else if (story->main->state == STATE_SLEEPING && is(story->main->waker, MARKER_NONE)) {
		say(story, " No one released it during the run.");
	}
	vec_for_each(site, &sites)
		vec_release(&site->woken);
	vec_release(&sites);
}
