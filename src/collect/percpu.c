// SPDX-License-Identifier: MIT
/* Which probes run on which CPUs. */
#include "internal.h"

#include "ktally.skel.h"

static struct error *check_cpus_are_online(const cpu_list *wanted, const cpu_list *online)
{
	vec_for_each(cpu, wanted) {
		if (!cpu_list_has(online, *cpu))
			return error_remedy(error_new("CPU %u is offline or does not exist", *cpu),
					    "Choose from those in " CPU_FOLDER "online.");
	}
	return NULL;
}

bool cpu_is_wanted(const struct collector *collector, unsigned int cpu)
{
	const cpu_list *wanted = &collector->query->target.cpus;

	return !wanted->len || cpu_list_has(wanted, cpu);
}

static void add_cpu(struct collector *collector, size_t probe, unsigned int cpu)
{
	vec_push(&collector->percpus,
		 (struct percpu){ .probe = probe,
				  .cpu = cpu,
				  .index = probe * collector->plan.wire.geometry.cpus + cpu,
				  .event = collector->query->probes.at[probe],
				  .table = collector->percpus.len + 1 });
}

static void add_cpus_of(struct collector *collector, size_t probe, const cpu_list *present)
{
	const struct event *event = collector->query->probes.at[probe];
	const cpu_list *wanted = &collector->query->target.cpus;
	enum hook_type hook = event_info(event)->fire;

	if (hook == HOOK_NONE)
		return;
	if (event->is_on_one_cpu || hook == HOOK_COLLECTOR) {
		add_cpu(collector, probe, wanted->len ? wanted->at[0] : collector->online.at[0]);
		return;
	}
	/* A thread that leaves a wanted CPU may come back on any. */
	vec_for_each(cpu, present) {
		if (cpu_is_wanted(collector, *cpu) || hook == HOOK_SWITCH)
			add_cpu(collector, probe, *cpu);
	}
}

struct error *percpu_choose(struct collector *collector, const char *root)
{
	struct kt_geometry *geometry = &collector->plan.wire.geometry;
	AUTO_FREE char *possible_path = text_format("%s" CPU_FOLDER "possible", root);
	AUTO_FREE char *present_path = text_format("%s" CPU_FOLDER "present", root);
	AUTO_FREE char *online_path = text_format("%s" CPU_FOLDER "online", root);
	AUTO_CPU_LIST cpu_list possible = {};
	AUTO_CPU_LIST cpu_list present = {};

	TRY(cpu_list_read(possible_path, &possible));
	TRY(cpu_list_read(present_path, &present));
	TRY(cpu_list_read(online_path, &collector->online));
	if (!possible.len || !collector->online.len)
		return error_new("%s lists no CPU", online_path);
	TRY(check_cpus_are_online(&collector->query->target.cpus, &collector->online));
	geometry->cpus = possible.at[possible.len - 1] + 1;
	geometry->percpu_count =
		(collector->query->probes.len + plan_has_wakers(&collector->plan.wire)) *
			geometry->cpus +
		collector->plan.wire.has_sleepers;
	for (size_t probe = 0; probe < collector->query->probes.len; probe++)
		add_cpus_of(collector, probe, &present);
	return NULL;
}

struct error *percpu_open(struct collector *collector)
{
	const struct kt_geometry *geometry = &collector->plan.wire.geometry;

	TRY(object_map(collector, collector->bpf->maps.percpu_states, (void **)&collector->wires));
	TRY(object_map(collector, collector->bpf->maps.tables, (void **)&collector->tables));
	for (size_t i = 0; collector->plan.wire.used_ops[KT_OP_ONE] && i < geometry->percpu_count;
	     i++)
		collector->wires[i].one = 1;
	for (size_t i = 0; collector->query->target.cpus.len && i < geometry->percpu_count; i++)
		collector->wires[i].is_unwanted = !cpu_is_wanted(collector, i % geometry->cpus);
	vec_for_each(percpu, &collector->percpus) {
		percpu->wire = &collector->wires[percpu->index];
		percpu->wire->is_tick = percpu->event->is_on_one_cpu;
		if (cpu_list_has(&collector->online, percpu->cpu))
			TRY(counters_open(collector, percpu, sideband_fd(collector, percpu->cpu)));
	}
	return NULL;
}

void percpu_deliver_accounts(struct collector *collector, struct percpu *percpu)
{
	static const enum loss causes[KT_PERCPU_LOSSES] = {
		[KT_LOST_NESTED] = LOSS_NESTED,
		[KT_LOST_TOO_DEEP] = LOSS_TOO_DEEP,
		[KT_LOST_THREAD] = LOSS_TOO_MANY_THREADS,
	};
	struct accounts accounts = {};

	for (size_t i = 0; i < KT_PERCPU_LOSSES; i++)
		accounts.lost[causes[i]] =
			counter_advance(&percpu->lost[i], &percpu->wire->lost[i]);
	counters_measure(collector, percpu, &accounts);
	ration_measure(collector, percpu, &accounts.coverage);
	/* A sample that the kernel skips loses no time: the next one weighs more. */
	if (percpu->event->times_threads)
		accounts.coverage = (struct coverage){};
	if (!collector->plan.aggregations_of[percpu->probe])
		accounts_add(&collector->unaggregated, &accounts);
	for (size_t i = 0; i < collector->query->aggregations.len; i++) {
		if (collector->plan.aggregations_of[percpu->probe] >> i & 1)
			collector->sink.accounts(collector->sink.context, i, &accounts);
	}
}
