// SPDX-License-Identifier: MIT
/* The kernel's records of forks, execs, exits and executable mappings, as events in time order. */
#include "internal.h"

#include <string.h>
#include <sys/sysmacros.h>

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

struct task_record {
	struct perf_event_header header;
	uint32_t pid, parent, tid;
};

static struct user_mapping mapping_of(const struct mmap2_record *record, struct arena *arena)
{
	return (struct user_mapping){
		.start = record->start,
		.end = record->start + record->size,
		.offset = record->offset,
		.device = makedev(record->major, record->minor),
		.inode = record->inode,
		.path = arena_text(arena, record->path, strlen(record->path)),
	};
}

void process_news_note(struct process_news *news, const struct perf_event_header *record,
		       uint64_t time_ns)
{
	const struct task_record *task = (const void *)record; /* they all begin with the pid */
	struct process_event event = { .time_ns = time_ns, .pid = (int)task->pid };

	if (record->type == PERF_RECORD_MMAP2) {
		event.change = PROCESS_MAPPED;
		event.mapping = mapping_of((const void *)record, &news->arena);
	} else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		event.change = PROCESS_EXECUTED;
	} else if (record->type == PERF_RECORD_FORK && task->pid == task->tid) {
		event.change = PROCESS_FORKED;
		event.parent = (int)task->parent;
	} else if (record->type == PERF_RECORD_EXIT && task->pid == task->tid) {
		event.change = PROCESS_EXITING;
	} else {
		return;
	}
	if (event.pid > 0) /* or else it is outside our pid namespace */
		vec_push(&news->events, event);
}

void process_news_note_gap(struct process_news *news, uint64_t since_ns)
{
	vec_push(&news->events, (struct process_event){ .change = PROCESS_UNREPORTED,
							.time_ns = clock_monotonic_ns(),
							.since_ns = since_ns });
}

struct error *process_news_resume_cpu(struct collector *collector, unsigned int cpu)
{
	struct process_news *news = &collector->news.processes;

	if (!collector->plan.wire.needs_process)
		return NULL;
	vec_for_each(ring, &news->rings) {
		if (ring->cpu == cpu) {
			sideband_close(ring);
			return sideband_open(collector, ring);
		}
	}
	return sideband_open(
		collector,
		vec_push(&news->rings, (struct sideband){ .cpu = cpu, .is_for_processes = true }));
}

static int earlier_first(const void *first, const void *second)
{
	const struct process_event *a = first, *b = second;

	ORDER_BY(COMPARE(a->time_ns, b->time_ns));
	return COMPARE(a->change, b->change);
}

void process_news_deliver(struct collector *collector, uint64_t horizon_ns)
{
	struct process_news *news = &collector->news.processes;

	vec_for_each(ring, &news->rings)
		sideband_read(collector, ring, horizon_ns);
	vec_sort(&news->events, earlier_first);
	vec_for_each(event, &news->events)
		collector->sink.process(collector->sink.context, event);
	news->events.len = 0;
	arena_release(&news->arena);
}

void process_news_close(struct process_news *news)
{
	vec_for_each(ring, &news->rings)
		sideband_close(ring);
	vec_release(&news->rings);
	vec_release(&news->events);
}
