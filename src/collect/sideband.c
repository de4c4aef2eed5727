// SPDX-License-Identifier: MIT
/* All that the kernel sends besides counts, by perf rings on each CPU and the BPF ring buffer. */
#include "internal.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "ktally.skel.h"

#define RING_BYTES (32 << 10)
#define PROCESS_RING_BYTES (256 << 10) /* some 300 execs, within perf_event_mlock_kb */
#define LONGEST_RECORD (PATH_MAX + 128)

struct error *sideband_watch(struct collector *collector, int fd)
{
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };

	if (epoll_ctl(collector->epoll, EPOLL_CTL_ADD, fd, &readable))
		return error_system(errno, "cannot wait for the kernel");
	return NULL;
}

static struct ring *find_ring(const struct collector *collector, unsigned int cpu,
			      bool is_for_processes)
{
	vec_for_each(ring, &collector->rings) {
		if (ring->cpu == cpu && ring->is_for_processes == is_for_processes)
			return ring;
	}
	return NULL;
}

int sideband_fd(const struct collector *collector, unsigned int cpu)
{
	return find_ring(collector, cpu, false)->fd;
}

static void close_ring(struct ring *ring)
{
	if (ring->page)
		munmap(ring->page, ring->size + getpagesize());
	ring->page = NULL;
	guard_close(&ring->fd);
}

static struct error *open_ring(struct collector *collector, unsigned int cpu, bool is_for_processes)
{
	struct ring *ring = find_ring(collector, cpu, is_for_processes);
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC, /* the clock of bpf_ktime_get_ns() */
		.ksymbol = !is_for_processes && collector->plan.wire.follows_code,
		.watermark = 1,
		/* A process's files must be opened while it lives; but a wake-up for each record is costly. */
		.wakeup_watermark = is_for_processes && !collector->query->batches_sideband ?
					    1 :
					    RING_BYTES / 4,
	};
	void *page;

	if (ring)
		close_ring(ring);
	else
		ring = vec_push(&collector->rings,
				(struct ring){ .cpu = cpu, .is_for_processes = is_for_processes });
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = is_for_processes;
	ring->size = MAX(is_for_processes ? PROCESS_RING_BYTES : RING_BYTES, getpagesize());
	ring->fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (ring->fd < 0)
		return event_explain_errno(error_system(errno, "cannot watch CPU %u", cpu));
	page = mmap(NULL, ring->size + getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd,
		    0);
	if (page == MAP_FAILED)
		return error_remedy(error_system(errno, "cannot map a perf buffer for CPU %u", cpu),
				    "Raise `ulimit -l`, or sysctl kernel.perf_event_mlock_kb.");
	ring->page = page;
	return sideband_watch(collector, ring->fd);
}

struct error *sideband_open_cpu(struct collector *collector, unsigned int cpu)
{
	if (find_ring(collector, cpu, false))
		collector_read_sideband(collector);
	TRY(open_ring(collector, cpu, false));
	return collector->plan.wire.needs_process ? open_ring(collector, cpu, true) : NULL;
}

/* KT_MESSAGE_FILLING needs nothing here: its job was to wake the collector. */
static int on_message(void *context, void *message, size_t size)
{
	uint32_t type = ((const struct kt_message *)message)->type;
	struct collector *collector = context;

	if (type == KT_MESSAGE_RECORD)
		records_keep(collector, message, size);
	else if (type == KT_MESSAGE_SYMBOL)
		changes_note_symbol(&collector->changes, message, size);
	else if (type == KT_MESSAGE_MODULE_LOAD || type == KT_MESSAGE_MODULE_FREE)
		changes_note_module(&collector->changes, message);
	else if (type == KT_MESSAGE_NAME)
		names_note(collector, message, size);
	else if (type == KT_MESSAGE_OUTCOME)
		outcomes_note(collector, message);
	return 0;
}

struct error *sideband_open(struct collector *collector)
{
	int messages = bpf_map__fd(collector->bpf->maps.messages);

	collector->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (collector->epoll < 0)
		return error_system(errno, "cannot wait for the kernel");
	collector->messages = ring_buffer__new(messages, on_message, collector, NULL);
	if (!collector->messages)
		return error_system(errno, "cannot map the kernel's message buffer");
	TRY(sideband_watch(collector, messages));
	vec_for_each(cpu, &collector->online)
		TRY(sideband_open_cpu(collector, *cpu));
	return NULL;
}

void sideband_close(struct collector *collector)
{
	vec_for_each(ring, &collector->rings)
		close_ring(ring);
	vec_release(&collector->rings);
	change_queue_release(&collector->changes);
	ring_buffer__free(collector->messages);
	guard_close(&collector->epoll);
}

static void note_record(struct collector *collector, unsigned int cpu,
			const struct perf_event_header *record)
{
	const struct {
		struct perf_event_header header;
		uint64_t time_ns, id;
	} *throttling = (const void *)record;

	if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE)
		counters_note_throttling(collector, cpu, throttling->id, throttling->time_ns,
					 record->type == PERF_RECORD_THROTTLE);
	else
		changes_note_record(&collector->changes, record);
}

static void note_lost_code(struct change_queue *changes, uint64_t time_ns)
{
	vec_push(&changes->code,
		 (struct code_event){ .change = CODE_UNREPORTED, .time_ns = time_ns });
}

static const struct perf_event_header *copy_out(const struct ring *ring, uint64_t position,
						size_t size, struct buffer *copy)
{
	const char *data = (const char *)ring->page + getpagesize();
	size_t offset = position % ring->size, first = MIN(size, ring->size - offset);

	buffer_truncate(copy, 0);
	buffer_add(copy, data + offset, first);
	buffer_add(copy, data, size - first);
	return (const struct perf_event_header *)copy->text;
}

/* Leaves the records from after the horizon in the ring. */
static void read_ring(struct collector *collector, struct ring *ring, uint64_t horizon_ns)
{
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t first = ring->page->data_tail, tail, last_ns = 0;
	AUTO_BUFFER struct buffer copy = {};

	for (tail = first; tail < head; tail += copy.len) {
		const struct perf_event_header *record =
			copy_out(ring, tail, sizeof(*record), &copy);

		record = copy_out(ring, tail, record->size, &copy);
		last_ns = perf_record_time(record);
		if (last_ns > horizon_ns)
			break;
		note_record(collector, ring->cpu, record);
	}
	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_SEQ_CST);

	/* The kernel reports a loss only with its next record, which may never come. */
	head = __atomic_load_n(&ring->page->data_head, __ATOMIC_SEQ_CST);
	if (head - first <= ring->size - LONGEST_RECORD)
		return;
	if (ring->is_for_processes)
		vec_push(&collector->changes.processes,
			 (struct process_event){ .change = PROCESS_UNREPORTED,
						 .time_ns = clock_monotonic_ns(),
						 .since_ns = last_ns ?: horizon_ns });
	else
		note_lost_code(&collector->changes, clock_monotonic_ns());
}

void collector_read_sideband(struct collector *collector)
{
	/* Without one horizon, an exec could be read now, and the fork on another CPU next time. */
	uint64_t horizon_ns = clock_monotonic_ns();

	ring_buffer__consume(collector->messages);
	vec_for_each(ring, &collector->rings) {
		if (ring->page)
			read_ring(collector, ring, horizon_ns);
	}
	if (counter_advance(&collector->unreported_change_ns,
			    &collector->shared->unreported_change_ns)) {
		note_lost_code(&collector->changes, collector->unreported_change_ns);
		collector->changes.symbols.len =
			0; /* their module's own message was the one lost */
	}
	changes_deliver(&collector->changes, &collector->sink);
	collector->sideband_ns = horizon_ns;
}
