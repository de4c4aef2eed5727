// SPDX-License-Identifier: MIT
/*
 * Sizing and draining the kernel's tables.
 *
 * Each probe has a table of its own on each CPU, and there is one spare. A drain swaps in the
 * spare, waits until the CPU has stopped writing to the old table, reads that, and clears it to
 * be the next spare. No sample falls between two tables, and no map system call is made: during
 * one, the kernel would silently skip this CPU's samples.
 */
#include "internal.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ktally.skel.h"

#define TYPICAL_KEY_WORDS 17 /* for each stack; a user stack counts as two */
#define SAMPLED_ROWS 2048
#define FEWEST_DEFAULT_ROWS 512
#define DEFAULT_ROWS_IN_ALL (128 << 10)
#define WHOLE_TABLES 16 /* up to this many, each has all the rows that its event wants */
#define MOST_DEFAULT_BYTES (3840 << 10) /* of rows: Linux 5.10 refuses a table of over 4 MiB */
#define RELEASE_TIMEOUT_NS (10 * NS_PER_S)

/* The most rows that an event wants, of those that fire as fast as the workload makes them; or 0. */
static size_t unpaced_rows(const struct collector *collector, bool must_count)
{
	const __u8 *uses = collector->plan.wire.used_ops;
	size_t rows = 0;

	for (size_t i = 0; i < collector->query->probes.len; i++) {
		const struct event *event = collector->query->probes.at[i];

		if (must_count && !collector->plan.aggregations_of[i])
			continue;
		if (!event->frequency && !event->is_clock)
			rows = MAX(rows, event_info(event)->rows);
		if (uses[KT_OP_PID] || uses[KT_OP_TID] || uses[KT_OP_FILE])
			rows = MAX(rows, event_info(event)->rows_by_task);
	}
	return rows;
}

/* At 997 Hz, even the smallest leaves a quarter of a second to drain a half-full table. */
static unsigned int default_rows(const struct collector *collector)
{
	size_t rows = unpaced_rows(collector, true) ?: SAMPLED_ROWS;
	size_t in_all = MAX(DEFAULT_ROWS_IN_ALL, rows * WHOLE_TABLES);

	return MAX(MIN(rows, in_all / collector->table_count), FEWEST_DEFAULT_ROWS);
}

/*
 * As one of a thousand runnable threads, the collector would drain a filling table a second late,
 * and even a few would keep it from its snapshots for longer than their ring lasts.
 * A priority that the user chose is kept. Without CAP_SYS_NICE, nothing changes.
 */
void tables_raise_priority(struct collector *collector)
{
	bool is_urgent = unpaced_rows(collector, false) || collector->plan.wire.needs_user_stack;

	collector->has_raised_priority = is_urgent && !getpriority(PRIO_PROCESS, 0) &&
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
	const struct kt_plan *plan = &collector->plan.wire;
	size_t stacks = (1 + plan->has_strings + plan->needs_process + plan->needs_user_stack) *
			(1 + plan_has_wakers(plan));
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
	int program = program_fd(collector, collector->bpf->progs.table_in_use);
	uint64_t deadline = clock_monotonic_ns() + RELEASE_TIMEOUT_NS;

	do {
		int64_t in_use = object_call(program, percpu->index, (int)percpu->cpu);

		if (in_use == -ENXIO) /* the CPU is offline, so nothing runs there */
			return NULL;
		if (in_use < 0)
			return error_system((int)-in_use, "cannot drain CPU %u", percpu->cpu);
		if (in_use != table && in_use != KT_ENTERING)
			return NULL;
		usleep(50); /* it is in a sample, or was preempted in one */
	} while (clock_monotonic_ns() < deadline);
	return error_new("cannot drain CPU %u: it has been inside one sample for ten seconds",
			 percpu->cpu);
}

static void deliver_table(struct collector *collector, const struct kt_table *table)
{
	const char *next = (const char *)table + collector->plan.wire.geometry.rows_start;
	uint64_t in_rows[KT_MAX_AGGREGATIONS] = {};

	for (uint32_t i = 0; i < table->rows; i++) {
		const struct kt_row *row = (const struct kt_row *)next;

		in_rows[collector->plan.wire.actions[row->label.action].aggregation] += row->count;
		/* This row's own; and until a new one is read, its like keep filling the ring. */
		snapshots_read(collector);
		row_deliver(collector, row, row->key);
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
