// SPDX-License-Identifier: MIT
/* All that the kernel tells us besides counts, gathered from its rings and put in order of time. */
#include "internal.h"

#include <errno.h>
#include <sys/epoll.h>

#include "ktally.skel.h"

struct error *news_watch(struct collector *collector, int fd)
{
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };

	if (epoll_ctl(collector->news.epoll, EPOLL_CTL_ADD, fd, &readable))
		return error_system(errno, "cannot wait for the kernel");
	return NULL;
}

/* A call for a drain needs nothing here: it has done its work by waking us. */
static int on_message(void *collector, void *message, size_t size)
{
	switch (((const struct kt_message *)message)->type) {
	case KT_MESSAGE_RECORD:
		records_keep(collector, message, size);
		break;
	case KT_MESSAGE_SYMBOL:
		modules_note_symbol(collector, message, size);
		break;
	case KT_MESSAGE_MODULE_LOAD:
	case KT_MESSAGE_MODULE_FREE:
		modules_note_change(collector, message);
		break;
	default:
		break;
	}
	return 0;
}

struct sideband *news_sideband(const struct news *news, unsigned int cpu)
{
	vec_for_each(sideband, &news->sidebands) {
		if (sideband->cpu == cpu)
			return sideband;
	}
	return NULL;
}

struct error *news_resume_cpu(struct collector *collector, unsigned int cpu)
{
	struct sideband *sideband = news_sideband(&collector->news, cpu);

	if (sideband) {
		collector_read_sideband(collector);
		sideband_close(sideband);
	} else {
		sideband = vec_push(&collector->news.sidebands, (struct sideband){ .cpu = cpu });
	}
	TRY(sideband_open(collector, sideband));
	return process_news_resume_cpu(collector, cpu);
}

struct error *news_open(struct collector *collector)
{
	int messages = bpf_map__fd(collector->bpf->maps.messages);
	struct news *news = &collector->news;

	news->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (news->epoll < 0)
		return error_system(errno, "cannot wait for the kernel");
	news->messages = ring_buffer__new(messages, on_message, collector, NULL);
	if (!news->messages)
		return error_system(errno, "cannot map the kernel's message buffer");
	TRY(news_watch(collector, messages));
	vec_for_each(cpu, &collector->online)
		TRY(news_resume_cpu(collector, *cpu));
	return NULL;
}

void news_close(struct news *news)
{
	vec_for_each(sideband, &news->sidebands)
		sideband_close(sideband);
	vec_release(&news->sidebands);
	process_news_close(&news->processes);
	vec_release(&news->events);
	vec_release(&news->symbols);
	arena_release(&news->arena);
	ring_buffer__free(news->messages);
	guard_close(&news->epoll);
}

void news_note_gap(struct news *news, uint64_t time_ns)
{
	vec_push(&news->events,
		 (struct code_event){ .change = CODE_UNREPORTED, .time_ns = time_ns });
}

void news_acknowledge(struct news *news)
{
	struct epoll_event ready[64];

	while (epoll_wait(news->epoll, ready, ARRAY_SIZE(ready), 0) == ARRAY_SIZE(ready))
		continue;
}

static int earlier_first(const void *first, const void *second)
{
	const struct code_event *a = first, *b = second;

	ORDER_BY(COMPARE(a->time_ns, b->time_ns));
	return COMPARE(a->is_init, b->is_init);
}

void collector_read_sideband(struct collector *collector)
{
	/* Later records wait: an unload or an exec could be read now, and what led to it next time. */
	uint64_t horizon_ns = clock_monotonic_ns();
	struct news *news = &collector->news;

	ring_buffer__consume(news->messages);
	vec_for_each(sideband, &news->sidebands)
		sideband_read(collector, sideband, horizon_ns);
	process_news_deliver(collector, horizon_ns);
	if (counter_advance(&news->unreported_ns,
			    &collector->bpf->bss->shared.unreported_change_ns)) {
		news_note_gap(news, news->unreported_ns);
		news->symbols.len = 0; /* their module's own message was the one lost */
	}

	vec_sort(&news->events, earlier_first);
	vec_for_each(event, &news->events)
		collector->sink.code(collector->sink.context, event);
	news->events.len = 0;
	if (!news->symbols.len)
		arena_release(&news->arena);
}
