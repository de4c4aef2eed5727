// SPDX-License-Identifier: MIT
/* The collector's life: set-up in order, counting, and tear-down. */
#include "internal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "ktally.skel.h"

#define CPU_FOLDER "/sys/devices/system/cpu/"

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

static struct error *check_cpus_are_online(const cpu_list *wanted, const cpu_list *online)
{
	vec_for_each(cpu, wanted) {
		if (!cpu_list_has(online, *cpu))
			return error_remedy(error_new("CPU %u is offline or does not exist", *cpu),
					    "Choose from those in " CPU_FOLDER "online.");
	}
	return NULL;
}

static struct error *add_lanes(struct collector *collector, const cpu_list *online)
{
	const cpu_list *wanted = &collector->query->target.cpus;
	AUTO_CPU_LIST cpu_list possible = {};

	TRY(cpu_list_read(CPU_FOLDER "possible", &possible));
	TRY(check_cpus_are_online(wanted, online));
	collector->plan.wire.geometry.cpus = possible.len ? possible.at[possible.len - 1] + 1 : 1;

	for (size_t probe = 0; probe < collector->query->probes.len; probe++) {
		vec_for_each(cpu, wanted->len ? wanted : online) {
			struct lane lane = { .probe = probe, .cpu = *cpu };

			lane.table = collector->lanes.len + 1;
			vec_push(&collector->lanes, lane);
		}
	}
	return NULL;
}

static struct error *open_lanes(struct collector *collector)
{
	struct kt_lane *wires;

	TRY(object_map(collector, collector->bpf->maps.lanes, (void **)&wires));
	TRY(object_map(collector, collector->bpf->maps.tables, (void **)&collector->tables));
	vec_for_each(lane, &collector->lanes) {
		lane->wire = &wires[lane->probe * collector->plan.wire.geometry.cpus + lane->cpu];
		TRY(counters_open(collector, lane));
	}
	return NULL;
}

static struct error *set_up(struct collector *collector)
{
	AUTO_CPU_LIST cpu_list online = {};

	TRY(plan_compile(collector->query, kernel_stack_limit(), &collector->plan));
	TRY(check_requirements());
	raise_descriptor_limit();
	TRY(cpu_list_read(CPU_FOLDER "online", &online));
	TRY(add_lanes(collector, &online));
	tables_size(collector);
	TRY(object_load(collector));
	TRY(news_open(collector, &online));
	TRY(open_lanes(collector));
	return filter_install(collector);
}

struct error *collector_open(const struct query *query, const struct collect_sink *sink,
			     const struct log *log, struct collector **result)
{
	struct collector *collector = NEW(struct collector);
	struct error *error;

	collector->query = query;
	collector->sink = *sink;
	collector->log = log;
	collector->news.epoll = -1;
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
	vec_for_each(lane, &collector->lanes)
		counters_close(lane);
	vec_release(&collector->lanes);
	news_close(&collector->news);
	object_free(collector);
	free(collector);
}

struct error *collector_start(struct collector *collector)
{
	collector->is_counting = true;
	vec_for_each(lane, &collector->lanes) {
		__atomic_store_n(&lane->wire->table, lane->table, __ATOMIC_SEQ_CST);
		TRY(counters_enable(lane, true));
	}
	return NULL;
}

void collector_stop(struct collector *collector)
{
	collector->is_counting = false;
	vec_for_each(lane, &collector->lanes) {
		/* A counter that will not stop does no harm: its lane has no table. */
		error_discard(counters_enable(lane, false));
		__atomic_store_n(&lane->wire->table, KT_NO_TABLE, __ATOMIC_SEQ_CST);
	}
}

int collector_fd(const struct collector *collector)
{
	return collector->news.epoll;
}

struct error *collector_serve(struct collector *collector)
{
	news_acknowledge(&collector->news);
	collector_read_news(collector);
	vec_for_each(lane, &collector->lanes) {
		if (lane_is_filling(collector, lane))
			TRY(lane_drain(collector, lane));
	}
	return NULL;
}

static void deliver_accounts(struct collector *collector, struct lane *lane)
{
	struct accounts accounts = {
		.lost[LOSS_NESTED] = counter_advance(&lane->nested, &lane->wire->nested),
		.lost[LOSS_TOO_DEEP] = counter_advance(&lane->too_deep, &lane->wire->too_deep),
	};
	counters_measure(collector, lane, &accounts);
	for (size_t i = 0; i < collector->query->aggregations.len; i++) {
		if (collector->plan.aggregations_of[lane->probe] >> i & 1)
			collector->sink.accounts(collector->sink.context, i, &accounts);
	}
}

struct error *collector_drain(struct collector *collector)
{
	vec_for_each(lane, &collector->lanes) {
		TRY(lane_drain(collector, lane));
		deliver_accounts(collector, lane);
	}
	return NULL;
}
