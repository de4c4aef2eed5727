// SPDX-License-Identifier: MIT
/* The kernel takes a CPU's events away when it goes offline, and does not bring them back. */
#include "internal.h"

#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#define ONLINE_MESSAGE "online@/devices/system/cpu/cpu"
#define SHORTEST_SUSPEND_NS (100 * NS_PER_MS)

/* Without it, a run still samples every CPU that was online when it began. */
struct error *hotplug_listen(struct collector *collector)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };

	collector->suspended_ns = clock_suspended_ns();
	collector->hotplug = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
				    NETLINK_KOBJECT_UEVENT);
	if (collector->hotplug >= 0 &&
	    !bind(collector->hotplug, (struct sockaddr *)&kernel, sizeof(kernel)))
		return sideband_watch(collector, collector->hotplug);
	if (shortage_remedy(errno))
		return error_system(errno, "cannot listen for CPUs that come online");
	log_say(collector->log, LOG_NOTICE,
		"CPUs that come online during the run will not be "
		"sampled: this process may not listen to the kernel's uevents");
	return NULL;
}

static struct error *resume_probe(struct collector *collector, struct percpu *percpu)
{
	const struct event *event = percpu->event;

	percpu_deliver_accounts(collector, percpu);
	counters_close(percpu);
	TRY(counters_open(collector, percpu, sideband_fd(collector, percpu->cpu)));
	/* Intel's hybrid PMUs list only the CPUs that are online. */
	if (event_is_counter(event) && !percpu->counters.len &&
	    !cpu_list_has(&collector->online, percpu->cpu))
		log_say(collector->log, LOG_WARNING,
			"CPU %u came online, but %s is not sampled there: no PMU of that event "
			"listed it when the run began",
			percpu->cpu, event->name);
	return counters_enable(percpu, true);
}

static struct error *resume_probes(struct collector *collector, unsigned int cpu)
{
	bool has_state = false;

	TRY(sideband_open_cpu(collector, cpu));
	vec_for_each(percpu, &collector->percpus) {
		has_state |= percpu->cpu == cpu;
		if (percpu->cpu == cpu)
			TRY(resume_probe(collector, percpu));
	}
	if (!has_state && cpu_is_wanted(collector, cpu))
		return error_new("it was added to the machine after the run began");
	return NULL;
}

static void resume_cpu(struct collector *collector, unsigned int cpu)
{
	AUTO(error_guard) struct error *error = resume_probes(collector, cpu);

	if (error)
		log_say(collector->log, LOG_WARNING, "CPU %u came online, but is not sampled: %s",
			cpu, error->cause);
	else
		log_say(collector->log, LOG_DETAIL, "CPU %u came online", cpu);
}

void hotplug_read(struct collector *collector)
{
	char message[128]; /* ONLINE_MESSAGE and a number, then more that we can do without */
	ssize_t size;
	uint64_t cpu;

	while ((size = recv(collector->hotplug, message, sizeof(message) - 1, 0)) > 0) {
		message[size] = '\0';
		if (collector->is_counting && text_starts(message, ONLINE_MESSAGE) &&
		    !error_discard(parse_number(message + strlen(ONLINE_MESSAGE), 0, CPU_NUMBER_MAX,
						&cpu)))
			resume_cpu(collector, cpu);
	}
}

/* Suspending takes all CPUs but one offline, and brings them back without a uevent. */
void hotplug_check_suspend(struct collector *collector)
{
	int64_t suspended_ns = clock_suspended_ns();
	AUTO_CPU_LIST cpu_list online = {};

	if (suspended_ns - collector->suspended_ns < (int64_t)SHORTEST_SUSPEND_NS)
		return;
	collector->suspended_ns = suspended_ns;
	log_say(collector->log, LOG_WARNING,
		"the machine was suspended, and up to a second after it woke was not sampled");
	error_discard(cpu_list_read(CPU_FOLDER "online", &online));
	for (size_t i = 0; collector->is_counting && i < online.len; i++)
		resume_cpu(collector, online.at[i]);
}
