// SPDX-License-Identifier: MIT
/* Tells work from waiting for work, first slice by slice and then thread by thread. */
#include "internal.h"

#define HARDLY_BUSY 0.05 /* of its life: only such a thread can be set aside */
#define MOST_SET_ASIDE 0.05 /* of all the work */
#define BACKGROUND 0.01 /* of the run: so little work is none */

static bool has_ended(const struct slice *slice)
{
	return !is(slice->waker, MARKER_NONE);
}

bool slice_reclaims(const struct slice *slice)
{
	return stack_has(slice->stack,
			 NAMES("try_to_free_*", "do_try_to_free_pages", "shrink_node*",
			       "balance_pgdat", "mem_cgroup_handle_over_high",
			       "__mem_cgroup_handle_over_high", "compact_zone*", "do_swap_page",
			       "reclaim_throttle"));
}

static bool is_involuntary(const struct slice *slice)
{
	return is(slice->reason, "disk") || is(slice->reason, "lock") ||
	       is(slice->call, MARKER_PAGE_FAULT) || slice_reclaims(slice);
}

/* It may be for a reply that is needed, or for the next piece of work. */
bool slice_awaits_input(const struct slice *slice)
{
	if (slice->state != STATE_SLEEPING || is_involuntary(slice) || slice->thread->is_kernels ||
	    slice->family == FAMILY_WRITE || slice->family == FAMILY_CONNECT ||
	    is(slice->side, "server"))
		return false;
	return is(slice->side, "client") ||
	       text_is_one_of(slice->reason, NAMES("pipe", "network", "other"));
}

static bool is_blocked(const struct slice *slice)
{
	if (slice->thread->is_kernels)
		return is_involuntary(slice) && has_ended(slice);
	return is_involuntary(slice) || slice_awaits_input(slice) ||
	       slice->family == FAMILY_WRITE || is(slice->call, "connect");
}

static enum activity activity_of(const struct slice *slice)
{
	if (slice->state == STATE_SLEEPING)
		return is_blocked(slice) ? ACTIVITY_BLOCKED : ACTIVITY_IDLE;
	if (slice->state == STATE_RUNNABLE)
		return ACTIVITY_RUNNABLE;
	if (is(slice->call, MARKER_IDLE))
		return ACTIVITY_IDLE;
	return is(slice->call, MARKER_USER) || is(slice->call, MARKER_GUEST) ||
			       (is(slice->call, MARKER_UNSAMPLED) && !slice->thread->is_kernels) ?
		       ACTIVITY_USER :
		       ACTIVITY_KERNEL;
}

/*
 * A wait for input alone puts a thread at work only if a server or a driver answers it. On a whole
 * machine not even then: too many daemons sleep so.
 */
static bool is_work(const struct why *why, const struct slice *slice)
{
	if (!slice_awaits_input(slice))
		return slice->activity != ACTIVITY_IDLE;
	return !why->is_whole_machine && has_ended(slice) &&
	       (is(slice->side, "client") || is(slice->reason, "other"));
}

static int less_busy_first(const void *first, const void *second)
{
	const struct thread *a = *(struct thread *const *)first,
			    *b = *(struct thread *const *)second;

	ORDER_BY(COMPARE(a->busy_ns, b->busy_ns));
	return COMPARE(a->tid, b->tid);
}

/* Threads of one name that are about as busy are not split up, when the room runs out among them. */
static void keep_pools_whole(struct why *why)
{
	vec_for_each(thread, &why->threads) {
		double *least_ns = mark_of(why, &why->threads, (*thread)->name);

		if ((*thread)->is_at_work && !*least_ns && !(*thread)->is_brief)
			*least_ns = (*thread)->busy_ns;
	}
	vec_for_each(thread, &why->threads) {
		double least_ns = *mark_of(why, &why->threads, (*thread)->name);

		(*thread)->is_at_work |= least_ns && (*thread)->busy_ns > least_ns / 2;
	}
}

static void set_aside(struct why *why)
{
	double background_ns = BACKGROUND * why->duration_ns;
	double room_ns = MAX(MOST_SET_ASIDE * why->busy_ns, background_ns);

	vec_sort(&why->threads, less_busy_first);
	vec_for_each(at, &why->threads) {
		struct thread *thread = *at;

		thread->is_at_work = why->busy_ns > background_ns &&
				     (thread->busy_ns > HARDLY_BUSY * thread->life_ns ||
				      thread->busy_ns > room_ns);
		room_ns -= thread->is_at_work ? 0 : thread->busy_ns;
	}
	keep_pools_whole(why);
	vec_for_each(thread, &why->threads)
		why->at_work_ns += (*thread)->is_at_work ? (*thread)->life_ns : 0;
}

void activities_assign(struct why *why)
{
	vec_for_each(at, &why->slices) {
		struct slice *slice = *at;

		slice->activity = activity_of(slice);
		if (is_work(why, slice)) {
			slice->thread->busy_ns += slice->ns;
			why->busy_ns += slice->ns;
		}
	}
	set_aside(why);
	vec_for_each(at, &why->slices) {
		struct slice *slice = *at;

		if (!slice->thread->is_at_work && slice_awaits_input(slice))
			slice->activity = ACTIVITY_IDLE;
	}
}
