// SPDX-License-Identifier: MIT
/* Reads the rows of wall into slices, and adds up each thread's time. */
#include "internal.h"

#include <string.h>

#define BRIEF_CPU_NS (20 * NS_PER_MS)

static const struct table *table_with(const struct profile *profile, enum table_role role,
				      const struct schema *keys)
{
	const struct table *table = profile_table(profile, role);

	return table && schema_equal(&table->spec.schema, keys) ? table : NULL;
}

bool why_can_answer(const struct profile *profile)
{
	return table_with(profile, ROLE_CALL_COUNTS, &WHY_CALL_KEYS) &&
	       table_with(profile, ROLE_OFF_CPU, &WHY_WALL_KEYS);
}

bool stack_has(const struct stack *stack, const char *const *functions)
{
	for (size_t i = 0; i < stack->depth; i++) {
		if (name_matches(stack->frames[i]->function, functions))
			return true;
	}
	return false;
}

struct thread *thread_by_id(const struct why *why, int64_t tid)
{
	return tid > 0 ? hashset_get(&why->threads_by_id, tid) : NULL;
}

/* The idle tasks, and those outside ktally's namespace, have only their names to go by. */
static struct thread *thread_for(struct why *why, const struct slice *slice)
{
	uint64_t id = slice->tid > 0 ? (uint64_t)slice->tid : ~(uintptr_t)slice->task;
	struct thread *thread = hashset_get(&why->threads_by_id, id);

	if (thread)
		return thread;
	thread = *vec_push(&why->threads, ARENA_NEW(&why->texts->arena, struct thread));
	*thread = (struct thread){ .pid = slice->pid, .tid = slice->tid, .name = slice->task };
	hashset_put(&why->threads_by_id, id, thread);
	return thread;
}

struct slice *slice_copy(struct why *why, const struct slice *slice)
{
	return *vec_push(&why->slices,
			 (struct slice *)arena_copy(&why->texts->arena, slice, sizeof(*slice)));
}

static enum state state_of(const char *reason)
{
	if (is(reason, "running"))
		return STATE_RUNNING;
	return is(reason, "runqueue") || is(reason, "throttled") ? STATE_RUNNABLE : STATE_SLEEPING;
}

static void add_row(struct why *why, const struct schema *schema, const struct row *row)
{
	struct slice slice = { .count = (double)row->totals.count,
			       .ns = (double)MAX(row->totals.sum, 0) };

	memcpy(slice.key, row->key, sizeof(slice.key));
	for (size_t i = 0; i < schema->count; i++) {
		if (key_info(schema->kinds[i])->type == CELL_TEXT && !slice.key[i].text)
			slice.key[i].text = MARKER_UNKNOWN;
	}
	slice.state = state_of(slice.reason);
	slice.family = family_of(slice.call);
	slice.thread = thread_for(why, &slice);
	slice.thread->life_ns += slice.ns;
	slice.thread->is_kernels |= is(slice.call, MARKER_KERNEL_THREAD) || !slice.tid;
	if (slice.state == STATE_RUNNING)
		slice.thread->cpu_ns += slice.ns;
	if (is(slice.call, MARKER_USER))
		slice.thread->user_ns += slice.ns;
	if (slice.state == STATE_RUNNING && !is(slice.call, MARKER_UNSAMPLED))
		slice.samples = slice.count;
	slice_copy(why, &slice);
}

/* A thread that has changed its name goes by the one of its longest slice. */
static void name_threads(struct why *why)
{
	vec_for_each(slice, &why->slices) {
		double *longest_ns = mark_of(why, (*slice)->thread, NULL);

		if ((*slice)->ns > *longest_ns) {
			*longest_ns = (*slice)->ns;
			(*slice)->thread->name = (*slice)->task;
		}
	}
}

/* In a call where a thread sleeps, its waits for a CPU are taken to follow the wake-ups. */
static void add_preemptions(struct why *why)
{
	vec_for_each(slice, &why->slices) {
		if ((*slice)->state == STATE_SLEEPING)
			*mark_of(why, (*slice)->thread, (*slice)->call) = 1;
	}
	vec_for_each(at, &why->slices) {
		const struct slice *slice = *at;

		if (slice->state == STATE_RUNNABLE && !*mark_of(why, slice->thread, slice->call))
			slice->thread->preempted_ns += slice->ns;
	}
}

static void add_tlb_misses(struct why *why)
{
	const struct table *misses = table_with(why->profile, ROLE_EVENT, &WHY_TLB_KEYS);

	why->has_tlb_misses = misses;
	for (size_t i = 0; misses && i < misses->rows.len; i++) {
		struct thread *thread = thread_by_id(why, misses->rows.at[i]->key[0].number);

		if (thread)
			thread->tlb_misses += (double)misses->rows.at[i]->totals.sum;
	}
}

/* The workers of io_uring and vhost run only in the kernel too, but as threads of a process. */
static bool is_whole_machine(const struct why *why)
{
	bool has_kernels = false, has_others = false;

	vec_for_each(thread, &why->threads) {
		has_kernels |= (*thread)->is_kernels && (*thread)->tid == (*thread)->pid;
		has_others |= !(*thread)->is_kernels;
	}
	return has_kernels && has_others;
}

void slices_read(struct why *why)
{
	const struct table *wall = profile_table(why->profile, ROLE_OFF_CPU);

	vec_for_each(row, &wall->rows)
		add_row(why, &wall->spec.schema, *row);
	vec_for_each(thread, &why->threads) {
		(*thread)->is_brief = (*thread)->life_ns < why->duration_ns / 2 &&
				      (*thread)->cpu_ns < BRIEF_CPU_NS && !(*thread)->is_kernels;
		why->brief_threads += (*thread)->is_brief;
	}
	why->is_whole_machine = is_whole_machine(why);
	name_threads(why);
	add_preemptions(why);
	add_tlb_misses(why);
}
