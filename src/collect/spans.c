// SPDX-License-Identifier: MIT
/* Reports the spans and absences that have not ended, from the keys parked in the map of threads. */
#include "internal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>

#include "ktally.skel.h"

static int64_t part_within(struct time_span window, uint64_t from, uint64_t to)
{
	from = MAX(from, window.first_ns);
	to = MIN(to, window.last_ns);
	return to > from ? (int64_t)(to - from) : 0;
}

static __u64 *key_in(const struct collector *collector, struct kt_thread *thread, enum kt_slot slot)
{
	return thread->keys + collector->plan.wire.geometry.slot_starts[slot];
}

/* As count_part() would. No one has ended this part, so it has no waker. */
static void report_part(struct collector *collector, struct kt_thread *thread, uint64_t time_ns,
			int64_t ns, unsigned int flags)
{
	struct kt_row row = { .count = 1,
			      .sum = ns,
			      .first_ns = time_ns,
			      .last_ns = time_ns,
			      .label = thread->labels[KT_SLOT_ABSENCE] };

	row.label.flags |= flags | KT_ROW_UNFINISHED;
	if (flags & KT_ROW_UNSAMPLED)
		row.label.length = row.label.key_words;
	if (ns)
		row_deliver(collector, &row, key_in(collector, thread, KT_SLOT_ABSENCE));
}

/* As end_absence() would: the time asleep, and then the time spent waiting for a CPU. */
static void report_absence(struct collector *collector, struct kt_thread *thread,
			   struct time_span window)
{
	uint64_t woken = thread->woken_ns ?: UINT64_MAX;

	report_part(collector, thread, window.last_ns,
		    part_within(window, thread->off_since_ns, woken), 0);
	report_part(collector, thread, window.last_ns, part_within(window, woken, UINT64_MAX),
		    KT_ROW_RUNNABLE | (thread->is_throttled ? KT_ROW_THROTTLED : 0));
}

static bool has_slept_since(const struct kt_thread *thread, uint64_t time_ns)
{
	return thread->off_since_ns && thread->off_since_ns <= time_ns && !thread->woken_ns;
}

/*
 * As describe_span() would. It is counted once, when it ends or when the run does. Until then, only
 * its time off the CPU is reported.
 */
static void describe_open_span(const struct collector *collector, const struct kt_thread *thread,
			       struct time_span window, int64_t *facts)
{
	struct time_span run = { collector->shared->start_ns, window.last_ns };
	int64_t latency = MAX(1, part_within(run, thread->span.start_ns, UINT64_MAX));
	uint64_t left_ns = thread->off_since_ns ?: UINT64_MAX;

	facts[KT_OP_SPAN_BUCKET] = has_slept_since(thread, run.first_ns) ?
					   BUCKET_ASLEEP :
					   kt_round_down(latency, KT_LATENCY_FINE_BITS);
	facts[KT_OP_SPAN_BLOCKED] = part_within(window, left_ns, UINT64_MAX);
	facts[KT_OP_SPAN_RUNNABLE] =
		part_within(window, MAX(left_ns, thread->woken_ns ?: UINT64_MAX), UINT64_MAX);
	if (collector->is_counting)
		return;
	facts[KT_OP_WEIGHT] = 1;
	facts[KT_OP_SPAN_LATENCY] = latency;
	facts[KT_OP_SPAN_ON_CPU] =
		part_within(run, thread->span.start_ns, left_ns) - (int64_t)thread->span_off_ns;
	facts[KT_OP_SPAN_BLOCKED] += (int64_t)thread->span_unreported_ns;
	facts[KT_OP_SPAN_RUNNABLE] += (int64_t)thread->span_runnable_ns;
}

static void deliver_span(struct collector *collector, struct kt_thread *thread,
			 struct time_span window, const int64_t *facts)
{
	struct kt_row row = { .first_ns = window.first_ns,
			      .last_ns = window.last_ns,
			      .label = thread->labels[KT_SLOT_SPAN] };
	const struct kt_action *action = &collector->plan.wire.actions[row.label.action];
	__u64 *key = key_in(collector, thread, KT_SLOT_SPAN);

	for (size_t i = 0; i < action->key_words; i++) {
		if (action->key_cells[i] == KT_OP_SPAN_BUCKET)
			key[i] = facts[KT_OP_SPAN_BUCKET];
	}
	row.count = facts[KT_OP_WEIGHT];
	row.sum = facts[action->amount_cells[0]];
	row.second_sum = facts[action->amount_cells[1]];
	row.min = row.max = facts[action->amount_cells[2]];
	row.third_sum = facts[action->amount_cells[3]];
	if (row.count || row.sum || row.second_sum)
		row_deliver(collector, &row, key);
}

/* A whole window of sleep goes apart, and the call itself stays in the bucket of its latency. */
static void report_span(struct collector *collector, struct kt_thread *thread,
			struct time_span window)
{
	int64_t facts[KT_CELLS] = {}, sleep[KT_CELLS] = { [KT_OP_SPAN_BUCKET] = BUCKET_ASLEEP };

	describe_open_span(collector, thread, window, facts);
	if (has_slept_since(thread, window.first_ns)) {
		sleep[KT_OP_SPAN_BLOCKED] = part_within(window, 0, UINT64_MAX);
		facts[KT_OP_SPAN_BLOCKED] -= sleep[KT_OP_SPAN_BLOCKED];
		deliver_span(collector, thread, window, sleep);
	}
	deliver_span(collector, thread, window, facts);
}

static void report_thread(struct collector *collector, struct kt_thread *thread,
			  struct time_span window)
{
	/* The waits of calls leave out what their times set apart. */
	bool is_apart = collector->plan.wire.span.begins_at_call &&
			has_slept_since(thread, window.first_ns);

	if (thread->span.start_ns && thread->is_parked[KT_SLOT_SPAN])
		report_span(collector, thread, window);
	if (thread->is_absent && thread->off_since_ns && !is_apart)
		report_absence(collector, thread, window);
	/* Until the run ends, the kernel may yet count these. */
	if (!thread->is_parked[KT_SLOT_ABSENCE] || collector->is_counting)
		return;
	report_part(collector, thread, window.last_ns, (int64_t)thread->unsampled_ns,
		    KT_ROW_UNSAMPLED);
	report_part(collector, thread, window.last_ns, (int64_t)thread->repeats.sleeping_ns, 0);
	report_part(collector, thread, window.last_ns, (int64_t)thread->repeats.runnable_ns,
		    KT_ROW_RUNNABLE);
}

/* It runs on_switch as if the task had been preempted, and had come straight back. */
void spans_move_to_threads(struct collector *collector)
{
	vec_for_each(percpu, &collector->percpus) {
		if (percpu->wire->span.start_ns || percpu->event->times_threads)
			object_call(program_fd(collector, collector->bpf->progs.on_switch), -1,
				    (int)percpu->cpu);
	}
}

struct error *spans_report(struct collector *collector)
{
	const struct bpf_map *map = collector->bpf->maps.threads;
	uint32_t count = bpf_map__max_entries(map), cursor;
	size_t size = bpf_map__value_size(map);
	AUTO_FREE uint64_t *keys = mem_resize(NULL, count, sizeof(*keys));
	AUTO_FREE char *values = mem_resize(NULL, count, size);
	struct time_span window = { collector->shared->reported_ns, collector_end_ns(collector) };
	int failure;

	/* All at once: a thread that comes back before it is read loses its part of the window. */
	__atomic_store_n(&collector->shared->reported_ns, window.last_ns, __ATOMIC_SEQ_CST);
	failure = bpf_map_lookup_batch(bpf_map__fd(map), NULL, &cursor, keys, values, &count, NULL);
	if (failure && failure != -ENOENT) /* ENOENT marks the end, and comes with the entries */
		return error_system(-failure, "cannot read the kernel's map of threads");
	collector_read_sideband(collector);
	snapshots_read(collector);
	for (uint32_t i = 0; i < count; i++)
		report_thread(collector, (struct kt_thread *)(values + i * size), window);
	return NULL;
}
