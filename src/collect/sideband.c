// SPDX-License-Identifier: MIT
/* A perf ring buffer on each CPU. It carries no samples, only the kernel's word of other events. */
#include "internal.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define RING_BYTES (32 << 10)
#define PROCESS_RING_BYTES (256 << 10) /* some 300 execs, within perf_event_mlock_kb */
#define LONGEST_RECORD (PATH_MAX + 128)

static size_t mapped_size(const struct sideband *sideband)
{
	return sideband->size + getpagesize();
}

static void ask_for_processes(struct perf_event_attr *attr)
{
	attr->ksymbol = 0;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
	attr->wakeup_watermark = 1; /* their files must be opened while they live */
}

struct error *sideband_open(struct collector *collector, struct sideband *sideband)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC, /* the clock of bpf_ktime_get_ns() */
		.ksymbol = collector->plan.wire.follows_code,
		.watermark = 1,
		.wakeup_watermark = RING_BYTES / 4,
	};
	void *page;

	if (sideband->is_for_processes)
		ask_for_processes(&attr);
	sideband->size =
		MAX(sideband->is_for_processes ? PROCESS_RING_BYTES : RING_BYTES, getpagesize());
	sideband->fd = (int)syscall(SYS_perf_event_open, &attr, -1, sideband->cpu, -1,
				    PERF_FLAG_FD_CLOEXEC);
	if (sideband->fd < 0)
		return event_explain_errno(
			error_system(errno, "cannot watch CPU %u", sideband->cpu));
	page = mmap(NULL, mapped_size(sideband), PROT_READ | PROT_WRITE, MAP_SHARED, sideband->fd,
		    0);
	if (page == MAP_FAILED)
		return error_remedy(
			error_system(errno, "cannot map a perf buffer for CPU %u", sideband->cpu),
			"Raise `ulimit -l`, or sysctl kernel.perf_event_mlock_kb.");
	sideband->page = page;
	return news_watch(collector, sideband->fd);
}

void sideband_close(struct sideband *sideband)
{
	if (sideband->page)
		munmap(sideband->page, mapped_size(sideband));
	sideband->page = NULL;
	guard_close(&sideband->fd);
}

struct ksymbol_record {
	struct perf_event_header header;
	uint64_t address;
	uint32_t size;
	uint16_t type, flags;
	char name[];
};

/*
 * With sample_id_all, the time follows a record's own fields. It is not always last: older kernels,
 * such as 5.10 and 6.1, lengthen a ksymbol record for each other listener that got it first.
 */
static uint64_t time_of(const struct perf_event_header *record)
{
	size_t last = record->size / sizeof(uint64_t) - 1, word = last;

	if (record->type == PERF_RECORD_KSYMBOL)
		word = (sizeof(struct ksymbol_record) +
			strlen(((const struct ksymbol_record *)record)->name)) /
			       sizeof(uint64_t) +
		       1;
	return ((const uint64_t *)record)[MIN(word, last)];
}

/* BPF programs and trampolines, and the pages where ftrace and kprobes put their code. */
static void note_ksymbol(struct news *news, const struct perf_event_header *header)
{
	const struct ksymbol_record *record = (const void *)header;
	struct symbol *symbol = ARENA_NEW(&news->arena, struct symbol);
	struct code_event event = {
		.change = record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? CODE_UNLOADED :
										 CODE_LOADED,
		.time_ns = time_of(header),
		.image = { .kind = IMAGE_GENERATED, .name = "bpf" },
		.start = record->address,
		.size = record->size,
		.symbols = symbol,
		.symbol_count = 1,
		.has_all_symbols = true,
	};

	*symbol = (struct symbol){ .address = record->address, .size = record->size, .type = 't' };
	symbol->name = arena_text(&news->arena, record->name, strlen(record->name));
	if (record->type != PERF_RECORD_KSYMBOL_TYPE_BPF)
		event.image.name = text_starts(symbol->name, "ftrace") ? "__builtin__ftrace" :
									 "__builtin__kprobes";
	vec_push(&news->events, event);
}

static void note_record(struct collector *collector, const struct sideband *sideband,
			const struct perf_event_header *record)
{
	const struct {
		struct perf_event_header header;
		uint64_t time_ns, id;
	} *throttling = (const void *)record;

	if (sideband->is_for_processes)
		process_news_note(&collector->news.processes, record, time_of(record));
	if (record->type == PERF_RECORD_KSYMBOL)
		note_ksymbol(&collector->news, record);
	if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE)
		counters_note_throttling(collector, sideband->cpu, throttling->id,
					 throttling->time_ns, record->type == PERF_RECORD_THROTTLE);
}

static void copy_out(const struct sideband *sideband, uint64_t position, size_t size,
		     struct buffer *copy)
{
	const char *ring = (const char *)sideband->page + getpagesize();
	size_t offset = position % sideband->size, first = MIN(size, sideband->size - offset);

	buffer_truncate(copy, 0);
	buffer_add(copy, ring + offset, first);
	buffer_add(copy, ring, size - first);
}

void sideband_read(struct collector *collector, struct sideband *sideband, uint64_t horizon_ns)
{
	AUTO_BUFFER struct buffer copy = {};
	uint64_t head, first, tail, last_ns = 0;

	if (!sideband->page)
		return;
	head = __atomic_load_n(&sideband->page->data_head, __ATOMIC_ACQUIRE);
	first = sideband->page->data_tail;
	for (tail = first; tail < head; tail += copy.len) {
		const struct perf_event_header *record;

		copy_out(sideband, tail, sizeof(*record), &copy);
		copy_out(sideband, tail, ((const struct perf_event_header *)copy.text)->size,
			 &copy);
		record = (const struct perf_event_header *)copy.text;
		last_ns = time_of(record);
		if (last_ns > horizon_ns)
			break;
		note_record(collector, sideband, record);
	}
	__atomic_store_n(&sideband->page->data_tail, tail, __ATOMIC_SEQ_CST);

	/* The kernel admits to a loss only with its next record, which may never come. */
	head = __atomic_load_n(&sideband->page->data_head, __ATOMIC_SEQ_CST);
	if (head - first <= sideband->size - LONGEST_RECORD)
		return;
	if (sideband->is_for_processes)
		process_news_note_gap(&collector->news.processes, last_ns ?: horizon_ns);
	else
		news_note_gap(&collector->news, clock_monotonic_ns());
}
