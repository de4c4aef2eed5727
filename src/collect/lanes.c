// SPDX-License-Identifier: MIT
/* Which probes run on which CPUs, and keeping up with CPUs that come and go. */
#include "internal.h"

#include <linux/netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "ktally.skel.h"

#define CPU_FOLDER "/sys/devices/system/cpu/"
#define CPU_DEVICE "@/devices/system/cpu/cpu"

static struct error *check_cpus_are_online(const cpu_list *wanted, const cpu_list *online)
{
	vec_for_each(cpu, wanted) {
		if (!cpu_list_has(online, *cpu))
			return error_remedy(error_new("CPU %u is offline or does not exist", *cpu),
					    "Choose from those in " CPU_FOLDER "online.");
	}
	return NULL;
}

static bool is_wanted(const struct collector *collector, unsigned int cpu)
{
	const cpu_list *wanted = &collector->query->target.cpus;

	return !wanted->len || cpu_list_has(wanted, cpu);
}

static void add_lane(struct collector *collector, size_t probe, unsigned int cpu)
{
	vec_push(&collector->lanes,
		 (struct lane){ .probe = probe, .cpu = cpu, .table = collector->lanes.len + 1 });
}

static void add_lanes_of(struct collector *collector, size_t probe, const cpu_list *present)
{
	const struct event *event = collector->query->probes.at[probe];
	const cpu_list *wanted = &collector->query->target.cpus;

	if (event->is_on_one_cpu || event->kind == EVENT_BEGIN || event->kind == EVENT_END) {
		add_lane(collector, probe, wanted->len ? wanted->at[0] : collector->online.at[0]);
		return;
	}
	/* A thread that leaves a wanted CPU may come back on any. */
	vec_for_each(cpu, present) {
		if (is_wanted(collector, *cpu) || event->kind == EVENT_OFF_CPU)
			add_lane(collector, probe, *cpu);
	}
}

struct error *lanes_choose(struct collector *collector, const char *root)
{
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
	collector->plan.wire.geometry.cpus = possible.at[possible.len - 1] + 1;
	for (size_t probe = 0; probe < collector->query->probes.len; probe++)
		add_lanes_of(collector, probe, &present);
	return NULL;
}

/* Without it, a run still samples every CPU that was online when it began. */
static struct error *listen_for_hotplug(struct collector *collector)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };

	collector->hotplug = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
				    NETLINK_KOBJECT_UEVENT);
	if (collector->hotplug >= 0 &&
	    !bind(collector->hotplug, (struct sockaddr *)&kernel, sizeof(kernel)))
		return news_watch(collector, collector->hotplug);
	log_say(collector->log, LOG_NOTICE,
		"CPUs that come online during the run will not be "
		"sampled: this process may not listen to the kernel's uevents");
	return NULL;
}

struct error *lanes_open(struct collector *collector)
{
	unsigned int cpus = collector->plan.wire.geometry.cpus;
	struct kt_lane *wires;

	TRY(listen_for_hotplug(collector));
	TRY(object_map(collector, collector->bpf->maps.lanes, (void **)&wires));
	TRY(object_map(collector, collector->bpf->maps.tables, (void **)&collector->tables));
	for (size_t i = 0;
	     collector->query->target.cpus.len && i < collector->query->probes.len * cpus; i++)
		wires[i].is_unwanted = !is_wanted(collector, i % cpus);
	vec_for_each(lane, &collector->lanes) {
		lane->wire = &wires[lane_index(collector, lane)];
		lane->wire->is_tick = collector->query->probes.at[lane->probe]->is_on_one_cpu;
		if (cpu_list_has(&collector->online, lane->cpu))
			TRY(counters_open(collector, lane));
	}
	return NULL;
}

/* The kernel takes a CPU's events away when it goes offline, and does not bring them back. */
static struct error *resume_cpu(struct collector *collector, unsigned int cpu)
{
	bool has_lane = false;

	TRY(news_resume_cpu(collector, cpu));
	vec_for_each(lane, &collector->lanes) {
		if (lane->cpu != cpu)
			continue;
		has_lane = true;
		lane_deliver_accounts(collector, lane);
		counters_close(lane);
		TRY(counters_open(collector, lane));
		TRY(counters_enable(lane, true));
	}
	if (!has_lane && is_wanted(collector, cpu))
		return error_new("it was added to the machine after the run began");
	return NULL;
}

void lanes_follow_hotplug(struct collector *collector)
{
	char message[128]; /* "online@/devices/system/cpu/cpu3", then more that we can do without */
	ssize_t size;

	while ((size = recv(collector->hotplug, message, sizeof(message) - 1, 0)) > 0) {
		AUTO(error_guard) struct error *error = NULL;
		uint64_t cpu;

		message[size] = '\0';
		if (!collector->is_counting || !text_starts(message, "online" CPU_DEVICE) ||
		    error_discard(parse_number(message + strlen("online" CPU_DEVICE), 0,
					       CPU_NUMBER_MAX, &cpu)))
			continue;
		error = resume_cpu(collector, cpu);
		if (error)
			log_say(collector->log, LOG_WARNING,
				"CPU %u came online, but is not sampled: %s", (unsigned int)cpu,
				error->cause);
		else
			log_say(collector->log, LOG_DETAIL, "CPU %u came online",
				(unsigned int)cpu);
	}
}

void lane_deliver_accounts(struct collector *collector, struct lane *lane)
{
	static const enum loss causes[KT_LANE_LOSSES] = {
		[KT_LOST_NESTED] = LOSS_NESTED,
		[KT_LOST_TOO_DEEP] = LOSS_TOO_DEEP,
		[KT_LOST_THREAD] = LOSS_TOO_MANY_THREADS,
	};
	struct accounts accounts = {};

	for (size_t i = 0; i < KT_LANE_LOSSES; i++)
		accounts.lost[causes[i]] = counter_advance(&lane->lost[i], &lane->wire->lost[i]);
	counters_measure(collector, lane, &accounts);
	if (!collector->plan.aggregations_of[lane->probe])
		accounts_add(&collector->unclaimed, &accounts);
	for (size_t i = 0; i < collector->query->aggregations.len; i++) {
		if (collector->plan.aggregations_of[lane->probe] >> i & 1)
			collector->sink.accounts(collector->sink.context, i, &accounts);
	}
}
