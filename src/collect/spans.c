// SPDX-License-Identifier: MIT
/* Reports the spans that have not ended, from the keys parked in the map of threads. */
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

/* As count_parked_key() would: the time asleep, and then the time spent waiting for a CPU. */
static void report_absence(struct collector *collector, const struct kt_thread *thread,
			   struct time_span window)
{
	struct kt_row row = { .count = 1,
			      .first_ns = window.last_ns,
			      .last_ns = window.last_ns,
			      .label = thread->label };
	uint64_t woken = thread->woken_ns ?: UINT64_MAX;

	row.sum = part_within(window, thread->off_since_ns, woken);
	if (row.sum)
		row_deliver(collector, &row, thread->key);
	row.label.flags |= KT_ROW_RUNNABLE;
	row.sum = part_within(window, woken, UINT64_MAX);
	if (row.sum)
		row_deliver(collector, &row, thread->key);
}

/*
 * As describe_span() would. It is counted once, when it ends or when the run does. Until then, only
 * its time off the CPU is reported.
 */
static void report_span(struct collector *collector, struct kt_thread *thread,
			struct time_span window)
{
	const struct kt_action *action = &collector->plan.wire.actions[thread->label.action];
	struct time_span run = { collector->shared->start_ns, window.last_ns };
	int64_t latency = MAX(1, part_within(run, thread->span.start_ns, UINT64_MAX));
	uint64_t left_ns = thread->off_since_ns ?: UINT64_MAX;
	int64_t facts[KT_CELLS] = { [KT_OP_SPAN_BLOCKED] =
					    part_within(window, left_ns, UINT64_MAX) };
	struct kt_row row = { .first_ns = window.first_ns,
			      .last_ns = window.last_ns,
			      .label = thread->label };

	for (size_t i = 0; i < action->key_words; i++) {
		if (action->key_cells[i] == KT_OP_SPAN_BUCKET)
			thread->key[i] = kt_round_down(latency, KT_LATENCY_FINE_BITS);
	}
	if (!collector->is_counting) {
		row.count = facts[KT_OP_WEIGHT] = 1;
		facts[KT_OP_SPAN_LATENCY] = latency;
		facts[KT_OP_SPAN_ON_CPU] = part_within(run, thread->span.start_ns, left_ns) -
					   (int64_t)thread->span_off_ns;
		facts[KT_OP_SPAN_BLOCKED] += (int64_t)thread->span_unreported_ns;
	}
	row.sum = facts[action->amount_cells[0]];
	row.second_sum = facts[action->amount_cells[1]];
	row.min = row.max = facts[action->amount_cells[2]];
	if (row.count || row.sum || row.second_sum)
		row_deliver(collector, &row, thread->key);
}

static void report_thread(struct collector *collector, struct kt_thread *thread,
			  struct time_span window)
{
	if (!thread->span.start_ns || !thread->is_parked)
		return;
	if (!collector->plan.wire.span.ends_at_switch)
		report_span(collector, thread, window);
	else if (thread->off_since_ns)
		report_absence(collector, thread, window);
}

/* It runs on_switch as if the task had been preempted, and had come straight back. */
void spans_move_to_threads(struct collector *collector)
{
	vec_for_each(percpu, &collector->percpus) {
		if (percpu->wire->span.start_ns)
			object_call(bpf_program__fd(collector->bpf->progs.on_switch), -1,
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
	snapshots_read(collector);
	for (uint32_t i = 0; i < count; i++)
		report_thread(collector, (struct kt_thread *)(values + i * size), window);
	return NULL;
}
