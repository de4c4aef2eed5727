// SPDX-License-Identifier: MIT
/* The collector's life: set-up in order, counting, and tear-down. */
#include "internal.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>

static unsigned int kernel_stack_limit(void)
{
	long long limit = file_number("/proc/sys/kernel/perf_event_max_stack", 127);

	return MAX(2, MIN(limit, KT_MAX_FRAMES));
}

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static struct error *set_up(struct collector *collector)
{
	TRY(plan_compile(collector->query, kernel_stack_limit(), &collector->plan));
	TRY(check_privileges());
	TRY(check_btf());
	raise_descriptor_limit();
	TRY(percpu_choose(collector, ""));
	tables_size(collector);
	snapshots_plan(&collector->plan.wire);
	TRY(object_open(collector));
	TRY(kprobes_plan(collector));
	hooks_choose(collector);
	TRY(object_load(collector));
	TRY(names_open(collector));
	TRY(sideband_open(collector));
	TRY(snapshots_open(collector));
	TRY(hotplug_listen(collector));
	TRY(percpu_open(collector));
	TRY(filter_install(collector));
	collector->shared->start_ns = collector->shared->reported_ns = UINT64_MAX;
	return hooks_attach(collector);
}

struct error *collector_open(const struct query *query, const struct collect_sink *sink,
			     const struct log *log, struct collector **result)
{
	struct collector *collector = NEW(struct collector);
	struct error *error;

	collector->query = query;
	collector->sink = *sink;
	collector->log = log;
	collector->excerpt = collector->epoll = collector->hotplug = -1;
	collector->ration.link = collector->ration.timer = -1;
	error = set_up(collector);
	if (error)
		collector_free(collector);
	else
		*result = collector;
	return error;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	vec_for_each(percpu, &collector->percpus)
		counters_close(percpu);
	vec_release(&collector->percpus);
	vec_release(&collector->online);
	vec_for_each(stack, &collector->sleeper_stacks)
		free(*stack);
	vec_release(&collector->sleeper_stacks);
	buffer_release(&collector->records);
	buffer_release(&collector->record);
	guard_close(&collector->hotplug);
	buffer_release(&collector->missing_hooks);
	ration_close(collector);
	snapshots_close(collector);
	sideband_close(collector);
	names_close(collector);
	object_free(collector);
	free(collector);
}

/* Fires BEGIN or END, while no other probe has a table. */
static struct error *fire_alone(struct collector *collector, enum event_kind kind)
{
	vec_for_each(percpu, &collector->percpus) {
		int failure;

		if (percpu->event->kind != kind)
			continue;
		percpu->wire->table = percpu->table;
		failure = (int)object_call(hooks_program_of(collector, percpu->probe),
					   percpu->index, -1);
		percpu->wire->table = KT_NO_TABLE;
		if (failure)
			return error_system(-failure, "cannot run %s", percpu->event->name);
		collector_read_sideband(collector);
	}
	return NULL;
}

struct error *collector_start(struct collector *collector)
{
	sleepers_enter(collector);
	TRY(fire_alone(collector, EVENT_BEGIN));
	counters_watch_rate_limit(collector);
	guests_measure(collector);
	tables_raise_priority(collector);
	TRY(ration_start(collector));
	collector->is_counting = true;
	collector->shared->start_ns = collector->shared->reported_ns = clock_monotonic_ns();
	vec_for_each(percpu, &collector->percpus) {
		__atomic_store_n(&percpu->wire->table, percpu->table, __ATOMIC_SEQ_CST);
		TRY(counters_enable(percpu, true));
	}
	return NULL;
}

void collector_stop(struct collector *collector)
{
	if (!collector->is_counting)
		return;
	collector->is_counting = false;
	spans_move_to_threads(collector);
	__atomic_store_n(&collector->shared->has_stopped, true, __ATOMIC_SEQ_CST);
	collector->stop_ns = clock_monotonic_ns();
	kprobes_count_misses(collector);
	vec_for_each(percpu, &collector->percpus) {
		/* A counter that will not stop does no harm: it has no table to count in. */
		error_discard(counters_enable(percpu, false));
		__atomic_store_n(&percpu->wire->table, KT_NO_TABLE, __ATOMIC_SEQ_CST);
	}
	tables_restore_priority(collector);
}

uint64_t collector_start_ns(const struct collector *collector)
{
	return collector->shared->start_ns;
}

struct error *collector_fire_end(struct collector *collector)
{
	return fire_alone(collector, EVENT_END);
}

bool collector_next_record(struct collector *collector, struct raw_row *row, unsigned int *cpu)
{
	snapshots_read(collector);
	return records_next(collector, row, cpu);
}

bool collector_follows_processes(const struct collector *collector)
{
	return collector->plan.wire.needs_process;
}

const char *collector_missing_hooks(const struct collector *collector)
{
	return collector->missing_hooks.text;
}

int collector_fd(const struct collector *collector)
{
	return collector->epoll;
}

struct error *collector_serve(struct collector *collector)
{
	struct epoll_event ready[64];

	/* So that collector_fd() stops being readable. */
	while (epoll_wait(collector->epoll, ready, ARRAY_SIZE(ready), 0) == ARRAY_SIZE(ready))
		continue;
	TRY(ration_serve(collector));
	collector_read_sideband(collector);
	snapshots_read(collector);
	hotplug_read(collector);
	vec_for_each(percpu, &collector->percpus) {
		if (table_is_filling(collector, percpu))
			TRY(table_drain(collector, percpu));
	}
	return NULL;
}

struct error *collector_flush(struct collector *collector)
{
	counters_watch_rate_limit(collector);
	if (!collector->plan.wire.geometry.parked_words)
		return NULL;
	/* A span whose end was being counted as the run stopped must not be reported again. */
	if (!collector->is_counting)
		TRY(collector_drain(collector));
	return spans_report(collector);
}

struct error *collector_drain(struct collector *collector)
{
	outcomes_age(collector);
	vec_for_each(percpu, &collector->percpus)
		TRY(table_drain(collector, percpu));
	collector_read_sideband(collector);
	snapshots_read(collector);
	guests_measure(collector);
	vec_for_each(percpu, &collector->percpus)
		percpu_deliver_accounts(collector, percpu);
	hooks_warn_of_skips(collector);
	hotplug_check_suspend(collector);
	return NULL;
}
