// SPDX-License-Identifier: MIT
/*
 * Sizing and draining the kernel's tables.
 *
 * Each lane counts in a table of its own, and there is one spare. A drain gives the lane the
 * spare, waits until its CPU has let go of the old table, reads that at leisure and clears it to
 * be the next spare. No sample falls between two tables, and no map system call is made: during
 * one, the kernel would silently skip this CPU's samples.
 */
#include "internal.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ktally.skel.h"

#define TYPICAL_KEY_WORDS 16
#define SAMPLED_ROWS 2048
#define EVERY_EVENT_ROWS 4096
#define ROWS_OF_CALLS_BY_TASK 32768
#define FEWEST_DEFAULT_ROWS 512
#define DEFAULT_ROWS_IN_ALL (128 << 10)
#define MOST_DEFAULT_BYTES (3840 << 10) /* of rows: Linux 5.10 refuses a table of over 4 MiB */
#define RELEASE_TIMEOUT_NS (10 * NS_PER_S)

/* So its rows come as fast as the workload can make them. */
static bool has_unpaced_probe(const struct query *query)
{
	vec_for_each(event, &query->probes) {
		if (!(*event)->frequency && !(*event)->is_clock && (*event)->kind < EVENT_BEGIN)
			return true;
	}
	return false;
}

/* Each task then has a row for each call, errno and bucket of latency: some fifty at the least. */
static bool times_calls_by_task(const struct plan *plan)
{
	return plan->wire.times_calls &&
	       plan->wire.used_ops & (1ULL << KT_OP_PID | 1ULL << KT_OP_TID);
}

/* At 997 Hz, even the smallest leaves a quarter of a second to answer the call for a drain. */
static unsigned int default_rows(const struct collector *collector)
{
	size_t rows = has_unpaced_probe(collector->query) ? EVERY_EVENT_ROWS : SAMPLED_ROWS;
	size_t in_all = DEFAULT_ROWS_IN_ALL;

	if (times_calls_by_task(&collector->plan)) {
		rows = ROWS_OF_CALLS_BY_TASK;
		in_all *= 4;
	}
	rows = MIN(rows, in_all / collector->table_count);
	return MAX(rows, FEWEST_DEFAULT_ROWS);
}

/*
 * As one of a thousand runnable threads, the collector would answer a call for a drain a second
 * late. A priority that the user chose stands; and without CAP_SYS_NICE, so does the usual one.
 */
void tables_raise_priority(struct collector *collector)
{
	collector->has_raised_priority = has_unpaced_probe(collector->query) &&
					 !getpriority(PRIO_PROCESS, 0) &&
					 !setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}

void tables_restore_priority(struct collector *collector)
{
	if (collector->has_raised_priority)
		setpriority(PRIO_PROCESS, 0, 0);
	collector->has_raised_priority = false;
}

void tables_size(struct collector *collector)
{
	struct kt_geometry *geometry = &collector->plan.wire.geometry;
	size_t longest =
		sizeof(struct kt_row) + (geometry->longest_key + KT_BLOCK_WORDS) * sizeof(uint64_t);
	size_t stacks = collector->plan.wire.needs_process ? 2 : 1;
	size_t typical = sizeof(struct kt_row) + stacks * TYPICAL_KEY_WORDS * sizeof(uint64_t);
	size_t buckets = 2, room;

	collector->table_count = collector->percpus.len + 1;
	collector->spare_table = collector->table_count;
	geometry->max_rows = collector->query->max_rows ?: default_rows(collector);
	while (buckets < geometry->max_rows)
		buckets *= 2;
	geometry->bucket_mask = buckets - 1;
	geometry->rows_start = sizeof(struct kt_table) + buckets * sizeof(uint32_t);
	room = geometry->max_rows * typical;
	geometry->rows_end = geometry->rows_start +
			     (collector->query->max_rows ? room : MIN(room, MOST_DEFAULT_BYTES));
	collector->table_size = (geometry->rows_end + longest + 63) & ~(size_t)63;
}

static struct kt_table *table_at(const struct collector *collector, uint32_t number)
{
	return (struct kt_table *)(collector->tables + (number - 1) * collector->table_size);
}

bool table_is_filling(const struct collector *collector, const struct percpu *percpu)
{
	const struct kt_geometry *geometry = &collector->plan.wire.geometry;
	const volatile struct kt_table *table = table_at(collector, percpu->table);

	return 2 * table->rows >= geometry->max_rows ||
	       2 * table->used >= geometry->rows_end - geometry->rows_start;
}

static struct error *await_release(struct collector *collector, const struct percpu *percpu,
				   uint32_t table)
{
	uint64_t index = percpu_index(collector, percpu);
	uint64_t deadline = clock_monotonic_ns() + RELEASE_TIMEOUT_NS;

	do {
		uint32_t in_use;
		int failure = object_call(collector->bpf->progs.table_in_use, index,
					  (int)percpu->cpu, &in_use);

		if (failure == -ENXIO) /* the CPU is offline, so nothing runs there */
			return NULL;
		if (failure)
			return error_system(-failure, "cannot drain CPU %u", percpu->cpu);
		if (in_use != table && in_use != KT_ENTERING)
			return NULL;
		usleep(50); /* it is in a sample, or was preempted in one */
	} while (clock_monotonic_ns() < deadline);
	return error_new("cannot drain CPU %u: it has been inside one sample for ten seconds",
			 percpu->cpu);
}

static void deliver_table(const struct collector *collector, const struct kt_table *table)
{
	const char *next = (const char *)table + collector->plan.wire.geometry.rows_start;
	uint64_t in_rows[KT_MAX_AGGREGATIONS] = {};

	for (uint32_t i = 0; i < table->rows; i++) {
		const struct kt_row *row = (const struct kt_row *)next;

		in_rows[collector->plan.wire.actions[row->label.action].aggregation] += row->count;
		row_deliver(collector, row);
		next += row->size;
	}
	for (size_t i = 0; i < collector->query->aggregations.len; i++) {
		const struct kt_tally *tally = &table->tallies[i];
		struct accounts losses = {
			.lost[LOSS_TABLE_FULL] = tally->refused,
			.lost[LOSS_UNACCOUNTED] = tally->offered - tally->refused - in_rows[i],
			.lost_sum = tally->refused_sum,
		};

		if (tally->offered != in_rows[i])
			collector->sink.accounts(collector->sink.context, i, &losses);
	}
}

struct error *table_drain(struct collector *collector, struct percpu *percpu)
{
	uint32_t full = percpu->table;
	struct kt_table *table = table_at(collector, full);

	/* What lands in it from now on can wait for the next drain, unless this is the last. */
	if (collector->is_counting && !__atomic_load_n(&table->rows, __ATOMIC_RELAXED))
		return NULL;
	percpu->table = collector->spare_table;
	collector->spare_table = full;
	if (collector->is_counting)
		__atomic_store_n(&percpu->wire->table, percpu->table, __ATOMIC_SEQ_CST);
	TRY(await_release(collector, percpu, full));

	if (table->rows)
		collector_read_sideband(collector);
	deliver_table(collector, table);
	memset(table, 0, collector->plan.wire.geometry.rows_start);
	return NULL;
}
