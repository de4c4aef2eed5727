// SPDX-License-Identifier: MIT
/*
 * Some time has no stacks: sleeps beyond the ration, and a thread's time on the CPU since its last
 * sample. It gets those of the most similar time that has them. Each thread's total stays exact.
 */
#include "internal.h"

#include <math.h>

#define GOLDEN_RATIO 0.6180339887 /* its multiples fall evenly between 0 and 1 */

/* What two slices must share, from the most to the least. */
enum likeness {
	SAME_THREAD,
	SAME_TASK_NAME,
	SAME_KIND,
	LIKENESSES,
};

struct stratum {
	VEC(struct donor {
		uint64_t start_ns; /* the sum of those before it */
		struct slice *slice;
	}) donors;
	double ns, added_ns, added_count;
	size_t draws;
};

struct strata {
	struct hashset index;
	VEC(struct stratum *) all;
};

static bool is_stackless(const struct slice *slice)
{
	return slice->stack->depth && frame_is_marker(slice->stack->frames[0], MARKER_UNSAMPLED);
}

static uint64_t stratum_id(const struct slice *slice, enum likeness likeness)
{
	uint64_t id = hash_mix(likeness, slice->state);
	/* Only its stack tells a page fault from other time outside a call. */
	bool is_in_call = slice->state == STATE_SLEEPING && !name_is_marker(slice->call);

	if (likeness == SAME_THREAD)
		id = hash_mix(id, (uintptr_t)slice->thread);
	if (likeness != SAME_KIND || slice->state == STATE_SLEEPING)
		id = hash_mix(id, (uintptr_t)slice->task);
	id = hash_mix(hash_mix(id, slice->thread->is_brief), slice->thread->is_kernels);
	id = hash_mix(id, !slice->tid);
	if (!is_in_call)
		return id;
	id = hash_mix(hash_mix(id, (uintptr_t)slice->call), (uintptr_t)slice->side);
	id = hash_mix(id, is(slice->reason, "lock"));
	if (likeness != SAME_KIND)
		id = hash_mix(hash_mix(id, (uintptr_t)slice->file), (uintptr_t)slice->lock);
	return id;
}

static void add_donor(struct why *why, struct strata *strata, struct slice *slice)
{
	for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++) {
		uint64_t id = stratum_id(slice, likeness);
		struct stratum *stratum = hashset_get(&strata->index, id);

		if (!stratum) {
			stratum = *vec_push(&strata->all,
					    ARENA_NEW(&why->texts->arena, struct stratum));
			hashset_put(&strata->index, id, stratum);
		}
		vec_push(&stratum->donors, (struct donor){ whole_number(stratum->ns), slice });
		stratum->ns += slice->ns;
	}
}

/* One donor for each slice, as there can be thousands of both. */
static void take_stacks(struct slice *slice, struct stratum *stratum)
{
	double place = fmod((double)++stratum->draws * GOLDEN_RATIO, 1) * stratum->ns;
	size_t index = vec_count_up_to(&stratum->donors, start_ns, whole_number(place));
	struct slice like = *stratum->donors.at[index - 1].slice;

	like.pid = slice->pid;
	like.tid = slice->tid;
	like.task = slice->task;
	like.thread = slice->thread;
	like.ns = slice->ns;
	like.count = slice->count;
	like.samples = 0;
	if (slice->state == STATE_SLEEPING && !name_is_marker(slice->call)) {
		like.file = slice->file;
		like.lock = slice->lock;
	}
	*slice = like;
}

/* Returns whether the slice's time has gone to others. */
static bool spread_one(const struct strata *strata, struct slice *slice)
{
	for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++) {
		struct stratum *stratum = hashset_get(&strata->index, stratum_id(slice, likeness));

		if (stratum && likeness == SAME_THREAD) {
			stratum->added_ns += slice->ns;
			stratum->added_count += slice->count;
			return true;
		}
		if (stratum) {
			take_stacks(slice, stratum);
			break;
		}
	}
	return false;
}

static void share_out(struct stratum *stratum)
{
	for (size_t i = 0; stratum->added_ns && i < stratum->donors.len; i++) {
		struct slice *slice = stratum->donors.at[i].slice;
		double part = slice->ns / stratum->ns;

		slice->ns += part * stratum->added_ns;
		slice->count += part * stratum->added_count;
	}
	vec_release(&stratum->donors);
}

/* The call alone does not say what a read or a write waits for. */
static void guess_reason(struct slice *slice)
{
	if (is(slice->reason, "other") && is(slice->file, "pipe"))
		slice->reason = "pipe";
}

/* A wait for a CPU has its reason and its waker even without stacks, and needs no more. */
void slices_spread(struct why *why)
{
	struct strata strata = {};
	size_t kept = 0;

	vec_for_each(at, &why->slices) {
		struct slice *slice = *at;

		if (slice->state == STATE_SLEEPING && is_stackless(slice)) {
			why->stackless_ns += slice->ns;
			guess_reason(slice);
		}
		if (slice->state != STATE_RUNNABLE && slice->ns && !is_stackless(slice))
			add_donor(why, &strata, slice);
	}
	vec_for_each(slice, &why->slices) {
		if (!is_stackless(*slice) || !spread_one(&strata, *slice))
			why->slices.at[kept++] = *slice;
	}
	why->slices.len = kept;
	vec_for_each(stratum, &strata.all)
		share_out(*stratum);
	vec_release(&strata.all);
	hashset_release(&strata.index);
}
