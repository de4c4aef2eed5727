// SPDX-License-Identifier: MIT
/* Reports the time of threads that are still off the CPU, and so have not reported it themselves. */
#include "internal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ktally.skel.h"

#define FEWEST_THREADS 4096

size_t thread_size(const struct plan *plan)
{
	size_t words = plan->wire.geometry.parked_words;

	return sizeof(struct kt_thread) + (words ? words + KT_BLOCK_WORDS : 0) * sizeof(uint64_t);
}

/* Room for twice the threads that exist now: /proc/loadavg has "RUNNING/ALL". */
unsigned int thread_capacity(const struct plan *plan)
{
	AUTO_BUFFER struct buffer load = {};
	const char *all;

	if (!plan->wire.follows_threads)
		return 1;
	error_discard(file_read("/proc/loadavg", 256, &load));
	all = strchr(buffer_text(&load), '/');
	return FEWEST_THREADS + (all ? 2 * strtoul(all + 1, NULL, 10) : 0);
}

static int64_t part_within(struct time_span window, uint64_t from, uint64_t to)
{
	from = MAX(from, window.first_ns);
	to = MIN(to, window.last_ns);
	return to > from ? (int64_t)(to - from) : 0;
}

static void settle_absence(struct collector *collector, const struct kt_thread *thread,
			   struct raw_row row)
{
	uint64_t woken = thread->woken_ns ?: UINT64_MAX;
	struct time_span window = row.when;

	row.when.first_ns = row.when.last_ns;
	row.totals.count = 1;
	row.totals.sum = part_within(window, thread->off_since_ns, woken);
	if (row.totals.sum)
		collector->sink.row(collector->sink.context, &row);
	row.is_runnable = true;
	row.totals.sum = part_within(window, woken, UINT64_MAX);
	if (row.totals.sum)
		collector->sink.row(collector->sink.context, &row);
}

/* A call is counted once: when it returns, or when the run ends first. */
static void settle_call(struct collector *collector, const struct kt_thread *thread,
			struct raw_row row)
{
	struct time_span run = { collector_start_ns(collector), row.when.last_ns };
	int64_t latency = MAX(1, part_within(run, thread->call_start_ns, UINT64_MAX));
	uint64_t bucket = kt_round_down(latency, KT_LATENCY_FINE_BITS);
	uint64_t left_ns = thread->off_since_ns ?: UINT64_MAX;

	row.words[schema_find(&row.statement->schema, KEY_BUCKET)] = &bucket;
	row.totals.second_sum = part_within(row.when, left_ns, UINT64_MAX);
	if (!collector->is_counting) {
		row.totals.count = 1;
		row.totals.min = row.totals.max = latency;
		row.totals.sum = part_within(run, thread->call_start_ns, left_ns) -
				 (int64_t)thread->call_off_ns;
		row.totals.second_sum += (int64_t)thread->call_unreported_ns;
	}
	if (row.totals.count || row.totals.second_sum)
		collector->sink.row(collector->sink.context, &row);
}

static void settle_thread(struct collector *collector, const struct kt_thread *thread,
			  struct time_span window)
{
	bool times_calls = collector->plan.wire.times_calls;
	struct raw_row row = { .when = window };

	if (!thread->is_parked || (times_calls ? thread->syscall < 0 : !thread->off_since_ns))
		return;
	row_decode(collector, &thread->label, thread->key, &row);
	if (times_calls)
		settle_call(collector, thread, row);
	else
		settle_absence(collector, thread, row);
}

/* A call that has never left the CPU is in no thread yet. So feign a preemption on each CPU. */
void threads_collect_calls(struct collector *collector)
{
	uint32_t ignored;

	vec_for_each(percpu, &collector->percpus) {
		if (collector->plan.wire.times_calls &&
		    percpu->probe == collector->plan.wire.return_probe &&
		    percpu->wire->open_call_ns)
			object_call(collector->bpf->progs.on_switch, true, (int)percpu->cpu,
				    &ignored);
	}
}

struct error *threads_settle(struct collector *collector)
{
	struct kt_shared *shared = &collector->bpf->bss->shared;
	const struct bpf_map *map = collector->bpf->maps.threads;
	uint32_t count = bpf_map__max_entries(map), cursor;
	size_t size = thread_size(&collector->plan);
	struct time_span window = { .first_ns = shared->reported_ns };
	AUTO_FREE uint64_t *keys = NULL;
	AUTO_FREE char *values = NULL;
	int failure;

	if (!plan_parked_action(&collector->plan))
		return NULL;
	/* A return that was being counted as the run stopped must not be counted here too. */
	if (!collector->is_counting)
		TRY(collector_drain(collector));
	keys = mem_resize(NULL, count, sizeof(*keys));
	values = mem_resize(NULL, count, size);
	/* All at once: a thread that comes back before it is read loses its part of the window. */
	window.last_ns = collector_end_ns(collector);
	__atomic_store_n(&shared->reported_ns, window.last_ns, __ATOMIC_SEQ_CST);
	failure = bpf_map_lookup_batch(bpf_map__fd(map), NULL, &cursor, keys, values, &count, NULL);
	if (failure && failure != -ENOENT) /* ENOENT marks the end, and comes with the entries */
		return error_system(-failure, "cannot read the kernel's map of threads");
	for (uint32_t i = 0; i < count; i++)
		settle_thread(collector, (const struct kt_thread *)(values + i * size), window);
	return NULL;
}
