// SPDX-License-Identifier: MIT
/* The keys of a row that are texts. */
#include "internal.h"

static const char *instead_of_call(const struct sample *sample, int64_t id)
{
	const char *activity = NULL;

	if (sample->raw->is_unsampled)
		return MARKER_UNSAMPLED;
	if (sample->depth && frame_is_marker(sample->frames[0], MARKER_TRACING))
		return MARKER_TRACING;
	if (event_info(sample->raw->event)->can_interrupt)
		activity =
			context_outside_call(sample->frames, sample->depth, id != KT_BETWEEN_CALLS);
	if (activity || id >= 0)
		return activity;
	if (sample->raw->is_idle_task)
		return sample_context(sample) == CONTEXT_IDLE ? MARKER_IDLE : MARKER_INTERRUPT;
	if (id == KT_IN_USER_MODE)
		return sample_outside_kernel(sample);
	if (id == KT_IN_KERNEL_THREAD)
		return MARKER_KERNEL_THREAD;
	return id == KT_IN_EXIT ? "[exit]" : "[no call]";
}

static const char *syscall_text(const struct sample *sample, int64_t id, struct buffer *scratch)
{
	const char *text = instead_of_call(sample, id) ?: syscall_name(id);

	if (!text)
		syscall_format(id, scratch);
	return text ?: scratch->text;
}

static const char *state_text(const struct raw_row *raw)
{
	if (raw->is_runnable)
		return "runnable";
	/* One wait for a mutex can spin, sleep and queue for a CPU. */
	if (raw->event->kind == EVENT_LOCK_WAIT && !raw->is_spinning)
		return MARKER_UNKNOWN;
	return event_info(raw->event)->is_in_scheduler && !raw->is_unsampled ? "sleeping" :
									       "running";
}

/* The words are the call and the kind of its lock. */
static const char *reason_text(const struct sample *sample, const uint64_t *words)
{
	const struct raw_row *raw = sample->raw;
	struct sleep sleep = { sample->frames, sample->depth, syscall_name((int64_t)words[0]),
			       raw->is_iowait,
			       .is_for_lock =
				       words[1] == KT_FUTEX_MUTEX || words[1] >= KT_MMAP_LOCK };

	if (raw->event->kind == EVENT_LOCK_WAIT)
		return "lock";
	if (raw->is_runnable)
		return raw->is_throttled ? "throttled" : "runqueue";
	return event_info(raw->event)->is_in_scheduler && !raw->is_unsampled ?
		       sleep_reason(&sleep) :
		       state_text(raw);
}

static const char *errno_text(struct collector *collector, uint64_t outcome, struct buffer *scratch)
{
	outcome = collector_outcome(collector, outcome);
	if (outcome > KT_LARGEST_ERRNO)
		return outcome == KT_NO_CALL ? MARKER_NONE : MARKER_UNKNOWN;
	return outcome_text((int)outcome, scratch);
}

static const char *side_text(uint64_t file)
{
	uint64_t side = file >> KT_NAME_SIDE_SHIFT & KT_SIDE_MASK;

	return side == KT_SERVER ? "server" : side == KT_CLIENT ? "client" : MARKER_NONE;
}

static const char *name_text(const void *name, struct buffer *scratch)
{
	buffer_add(scratch, name, RAW_TEXT_SIZE);
	return scratch->text;
}

/* The kernel gave it the file, errno and futex of a call that it is no part of. */
static bool is_outside_call(const struct sample *sample, enum key_kind kind)
{
	const struct event *event = sample->raw->event;

	if (sample->raw->is_unsampled)
		return true;
	if (event_info(event)->is_in_scheduler || event_is_fault(event) ||
	    (kind == KEY_LOCK && event->kind == EVENT_LOCK_WAIT))
		return false;
	return instead_of_call(sample, 0);
}

/* Only the fault's own event has its address. */
static bool is_in_unknown_file(const struct sample *sample, uint64_t file)
{
	const char *activity =
		context_outside_call(sample->frames, sample->depth, file != KT_NAME_NONE);

	return !event_is_fault(sample->raw->event) && !text_compare(activity, MARKER_PAGE_FAULT);
}

const char *sample_text(const struct sample *sample, enum key_kind kind, const uint64_t *words,
			struct buffer *scratch)
{
	struct session *session = sample->session;
	const struct buffer *constants = &session->query->storage.memory;

	if (kind == KEY_FILE && is_in_unknown_file(sample, *words))
		return MARKER_UNKNOWN;
	if (kind != KEY_SYSCALL && key_info(kind)->traits & TRAIT_OF_CALL &&
	    is_outside_call(sample, kind))
		return MARKER_NONE;
	switch (kind) {
	case KEY_CONTEXT:
		return context_name(sample_context(sample));
	case KEY_STATE:
		return state_text(sample->raw);
	case KEY_SYSCALL:
		return syscall_text(sample, (int64_t)*words, scratch);
	case KEY_HOST:
		return session->profile->origin.host;
	case KEY_CGROUP:
		return cgroup_name(&session->cgroups, *words);
	case KEY_TEXT:
		return *words < constants->len ? constants->text + *words : NULL;
	case KEY_STRING:
		return (const char *)words;
	case KEY_FILE:
		return collector_text(session->collector, *words) ?: MARKER_OTHER;
	case KEY_SIDE:
		return side_text(*words);
	case KEY_REGION:
		return collector_text(session->collector, *words ?: KT_NAME_UNKNOWN);
	case KEY_OUTCOME:
		return errno_text(session->collector, *words, scratch);
	case KEY_REASON:
		return reason_text(sample, words);
	case KEY_WAKER:
		return sample_waker_marker(sample) ?:
			       name_text(sample->raw->waker.task->comm, scratch);
	case KEY_LOCK:
		return lock_text(sample, words, scratch);
	case KEY_DATA:
		return data_text(sample, words, scratch);
	default:
		return name_text(words, scratch);
	}
}
