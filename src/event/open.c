// SPDX-License-Identifier: MIT
/* perf_event_open(), with the fallbacks that PMUs need, and trials of whether a counter works. */
#include "internal.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A counter that works overflows within a tenth of a millisecond. */
#define TRIAL_PERIOD 50000
#define TRIAL_NS (10 * NS_PER_MS)
#define TRIAL_READS 200 /* time alone may pass while this task is not running */

static int open_attr(struct perf_event_attr *attr, unsigned int cpu)
{
	return (int)syscall(SYS_perf_event_open, attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Apple's PMU demands exclude_guest, and PMUs that cannot exclude anything reject it. */
static int open_either_way(const struct event_source *source, struct perf_event_attr attr,
			   unsigned int cpu)
{
	int fd = open_attr(&attr, cpu), number = errno;

	if (fd >= 0 || source->has_guest_modifier || (number != EINVAL && number != EOPNOTSUPP))
		return fd;
	attr.exclude_guest = !attr.exclude_guest;
	fd = open_attr(&attr, cpu);
	errno = number;
	return fd;
}

/*
 * Before Linux 6.6, Arm's PMUs take no PMU type in a generic event, and before 5.13 they call it
 * invalid. Without it, the CPU picks the PMU.
 */
int open_counter(const struct event_source *source, struct perf_event_attr attr, unsigned int cpu)
{
	bool is_generic = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
	int fd = open_either_way(source, attr, cpu);

	if (fd >= 0 || (errno != ENOENT && errno != EINVAL) || !is_generic ||
	    attr.config <= UINT32_MAX)
		return fd;
	attr.config &= UINT32_MAX;
	return open_either_way(source, attr, cpu);
}

/* The CPU that this task is on if the source covers it, else the first of its own that is online. */
int source_try(const struct event_source *source, struct perf_event_attr attr)
{
	unsigned int here = sched_getcpu();
	AUTO_CLOSE int fd = -1;

	if (!source->cpus.len || cpu_list_has(&source->cpus, here)) {
		fd = open_counter(source, attr, here);
		return fd < 0 ? errno : 0;
	}
	vec_for_each(cpu, &source->cpus) {
		fd = open_counter(source, attr, *cpu);
		if (fd >= 0 || errno != ENODEV)
			break;
	}
	return fd < 0 ? errno : 0;
}

struct perf_event_attr sampling_attr(const struct event *event, const struct event_source *source)
{
	struct perf_event_attr attr = source->attr;

	/* On a whole CPU the two clocks are one, and only cpu-clock keeps a count there. */
	if (event->is_clock)
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.size = sizeof(attr);
	attr.disabled = 1;
	/* To share a ring buffer, events must share a clock. */
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	attr.freq = event->frequency != 0;
	/* An event that is still being parsed has no rate yet. */
	attr.sample_period = event->frequency ?: event->period ?: TRIAL_PERIOD;
	/* A kprobe's program runs at every hit, and the kernel takes no frequency for it. */
	if (!event_is_counter(event) || event_is_paced(event)) {
		attr.freq = 0;
		attr.sample_period = 1;
	}
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	return attr;
}

bool event_excludes_guests(const struct event *event)
{
	struct event_source host_alone = event->sources.at[0];
	bool is_asked = host_alone.attr.exclude_guest;

#ifdef __x86_64__
	is_asked |= host_alone.attr.precise_ip != 0; /* KVM switches PEBS off, asked or not */
#endif
	host_alone.has_guest_modifier = true;
	host_alone.attr.exclude_guest = 1;
	host_alone.attr.exclude_host = 0;
	return is_asked && !source_try(&host_alone, sampling_attr(event, &host_alone));
}

/* Keeps the CPU busy until a sample comes. If the task is moved, that proves nothing against it. */
static bool awaits_sample(int fd, const struct perf_event_mmap_page *ring, int cpu)
{
	uint64_t end_ns = clock_monotonic_ns() + TRIAL_NS, reading[3];

	for (size_t reads = 0; reads < TRIAL_READS || clock_monotonic_ns() < end_ns; reads++) {
		if (read(fd, reading, sizeof(reading)) < 0 || sched_getcpu() != cpu ||
		    __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE))
			return true;
	}
	return false;
}

/* Some hypervisors offer a PMU that opens, and may count, but raises no interrupt. */
static bool fires(const struct event *event, const struct event_source *source, int cpu)
{
	struct perf_event_attr attr = sampling_attr(event, source);
	size_t size = 2 * sysconf(_SC_PAGESIZE);
	AUTO_CLOSE int fd = -1;
	bool has_fired;
	void *ring;

	attr.freq = 0;
	attr.sample_period = TRIAL_PERIOD;
	fd = open_counter(source, attr, cpu);
	ring = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return true;
	/* This enables it for one sample. */
	has_fired = ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) || awaits_sample(fd, ring, cpu);
	munmap(ring, size);
	return has_fired;
}

bool event_fires_here(const struct event *event)
{
	int cpu = sched_getcpu();

	vec_for_each(source, &event->sources) {
		if (!source->cpus.len || cpu_list_has(&source->cpus, cpu))
			return fires(event, source, cpu);
	}
	return true;
}

static struct error *explain_permission(struct error *error)
{
	long long paranoid = file_number("/proc/sys/kernel/perf_event_paranoid", 2);

	if (paranoid > 2)
		return error_remedy(error,
				    "Run it with sudo: kernel.perf_event_paranoid is %lld, and "
				    "above 2 this kernel demands CAP_SYS_ADMIN.",
				    paranoid);
	return error_remedy(error, "Run it with sudo, or with CAP_PERFMON. In a container, "
				   "the seccomp profile must allow perf_event_open too.");
}

struct error *event_explain_errno(struct error *error)
{
	if (error->number == EACCES || error->number == EPERM)
		return explain_permission(error);
	if (error->number == EMFILE)
		return error_add_remedy(
			error,
			"Or sample fewer CPUs with -C: each event needs a descriptor on each.");
	return error;
}
