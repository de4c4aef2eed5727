// SPDX-License-Identifier: MIT
/* Names the stacks of a raw row: the kernel's, the user's, and its waker's. */
#include "internal.h"

#include <string.h>
#include <unistd.h>

const struct frame *sample_marker(const struct sample *sample, const char *label)
{
	return profile_marker(sample->session->profile, label);
}

const char *sample_outside_kernel(const struct sample *sample)
{
	return sample->raw->is_guest ? MARKER_GUEST : MARKER_USER;
}

/* The glue can be missing: the unwinder skips it from a program's first and last instructions. */
static size_t hook_depth(const struct session *session, const frame_list *frames)
{
	for (size_t i = frames->len; i--;) {
		const char *function = frames->at[i]->function;

		if (frame_traces_calls(frames->at[i]) ||
		    (function && collector_has_program(session->collector, function)))
			return i + 1;
	}
	return 0;
}

/* An interrupt that lands on a hook is still an interrupt. */
static size_t tracer_depth(const struct session *session, const struct raw_row *raw,
			   const frame_list *frames)
{
	frame_list own = *frames;

	if (event_info(raw->event)->runs_in_tracepoint)
		return context_tracer_depth(frames->at, frames->len);
	if (!query_traces_calls(session->query))
		return 0;
	own.len = context_interrupt_depth(frames->at, frames->len);
	return context_tracer_depth(own.at, own.len) ?: hook_depth(session, &own);
}

struct sample sample_of(struct session *session, const struct raw_row *raw)
{
	const struct raw_stack *stack = &raw->kernel;
	struct sample sample = { session, raw, .is_cut = stack->is_cut };
	frame_list *frames = &session->frames;
	size_t skipped;

	frames->len = 0;
	if (raw->is_unsampled || raw->is_stackless)
		vec_push(frames, sample_marker(&sample, MARKER_UNSAMPLED));
	else if (raw->is_user_mode)
		vec_push(frames, sample_marker(&sample, sample_outside_kernel(&sample)));
	else if (stack->text)
		symbolizer_proc_stack(session->symbolizer, stack->text, frames);
	else
		symbolizer_kernel_stack(session->symbolizer, stack->frames, stack->depth, raw->when,
					frames);
	skipped = tracer_depth(session, raw, frames);
	/* A sample that lands in our own counting of calls is a cost, and is shown as one. */
	if (skipped && !event_info(raw->event)->runs_in_tracepoint)
		frames->at[--skipped] = sample_marker(&sample, MARKER_TRACING);
	sample.frames = frames->len ? frames->at + skipped : NULL;
	sample.depth = frames->len - skipped;
	return sample;
}

static const struct stack *make_stack(const struct sample *sample,
				      const struct frame *const *frames, size_t depth, bool is_cut,
				      size_t wanted)
{
	frame_list *kept = &sample->session->kept;

	if (wanted && wanted <= depth)
		return profile_stack(sample->session->profile, frames, wanted);
	if (!is_cut)
		return profile_stack(sample->session->profile, frames, depth);
	kept->len = 0;
	for (size_t i = 0; i < depth; i++)
		vec_push(kept, frames[i]);
	vec_push(kept, sample_marker(sample, MARKER_CUT));
	return profile_stack(sample->session->profile, kept->at, kept->len);
}

/* A record has no table, and is never about time off the CPU. */
enum table_role sample_role(const struct sample *sample)
{
	const struct statement *statement = sample->raw->statement;

	if (statement->kind != KT_ACTION_COUNT)
		return ROLE_EVENT;
	return sample->session->query->aggregations.at[statement->aggregation].role;
}

/* Call sites are taken as the call returns. By then an exec has put the next program's there. */
static bool is_site_of_exec(const struct sample *sample)
{
	int call = schema_find(&sample->raw->statement->schema, KEY_SYSCALL);

	return sample_role(sample) == ROLE_CALL_SITES && call >= 0 &&
	       text_starts(syscall_name((int64_t)*sample->raw->words[call]) ?: "", "execve");
}

/* Into the session's other_frames. Returns whether outer ones are missing. */
static bool name_user_frames(const struct sample *sample, const struct user_chain *chain,
			     size_t wanted)
{
	struct stack_request request = { sample->raw->when, sample->raw->totals.count, wanted };

	sample->session->other_frames.len = 0;
	return processes_stack(sample->session->processes, chain, request,
			       &sample->session->other_frames);
}

static const struct stack *user_stack(const struct sample *sample, size_t wanted)
{
	frame_list *frames = &sample->session->other_frames;
	const struct raw_row *raw = sample->raw;
	bool is_cut;

	if (raw->is_unsampled || raw->is_stackless)
		return make_stack(sample, sample->frames, 1, false, wanted);
	is_cut = name_user_frames(sample, &raw->user, wanted);
	if (frames->len == 1 && is_site_of_exec(sample))
		return make_stack(sample, NULL, 0, true, wanted);
	return make_stack(sample, frames->at, frames->len, is_cut, wanted);
}

/* What a capture needs for func and caller stays, until profile_trim(). */
static const struct stack *kernel_stack(const struct sample *sample, size_t wanted)
{
	struct row_frames all = { sample->frames, sample->depth };

	/* So that --depth counts the frames that are shown. */
	if (sample_role(sample) == ROLE_CALL_WAITS)
		all = frames_from_leaf(all, ROLE_CALL_WAITS);
	else if (wanted && role_waits(sample_role(sample)))
		wanted = MAX(wanted,
			     all.depth - frames_from_leaf(all, sample_role(sample)).depth + 2);
	return make_stack(sample, all.at, all.depth, sample->is_cut, wanted);
}

enum context sample_context(const struct sample *sample)
{
	return context_of(sample->frames, sample->depth, sample->raw->is_idle_task);
}

/* Leaves the waker's own kernel frames in the session's waker_frames. */
static struct wakeup name_wakeup(const struct sample *sample)
{
	const struct raw_waker *waker = &sample->raw->waker;
	frame_list *frames = &sample->session->waker_frames;
	struct wakeup wakeup;
	size_t skipped;

	frames->len = 0;
	symbolizer_kernel_stack(sample->session->symbolizer, waker->kernel.frames,
				waker->kernel.depth, sample->raw->when, frames);
	if (!frames->len)
		return (struct wakeup){ .marker =
						sample->raw->is_runnable ? NULL : MARKER_UNKNOWN };
	skipped = context_tracer_depth(frames->at, frames->len);
	frames->len -= skipped;
	memmove(frames->at, frames->at + skipped, frames->len * sizeof(const struct frame *));
	if (sample->raw->is_runnable)
		return (struct wakeup){ .depth = frames->len };
	wakeup = context_of_wakeup(frames->at, frames->len, waker->task->is_idle_task);
	/* Without its names or its far end, a stack may be an interrupt's and not show it. */
	if (!wakeup.marker && (waker->kernel.is_cut || !frames->len || !frames->at[0]->function))
		wakeup.marker = MARKER_UNKNOWN;
	frames->len = wakeup.depth;
	return wakeup;
}

const char *sample_waker_marker(const struct sample *sample)
{
	const struct raw_row *raw = sample->raw;

	if (!event_info(raw->event)->is_in_scheduler || raw->is_unfinished ||
	    (raw->is_unsampled && !raw->is_runnable))
		return MARKER_NONE;
	if (raw->is_throttled)
		return MARKER_TIMER;
	if (!raw->waker.task)
		return raw->is_stackless && !raw->is_unsampled ? MARKER_UNSAMPLED : MARKER_UNKNOWN;
	if (raw->is_runnable && raw->waker.task->is_idle_task)
		return MARKER_IDLE;
	if (raw->is_runnable && sample->session->query->target.omits_self &&
	    raw->waker.task->tid == getpid())
		return MARKER_TRACING;
	return name_wakeup(sample).marker;
}

static const struct stack *waker_stack(const struct sample *sample, size_t wanted)
{
	frame_list *frames = &sample->session->waker_frames;
	bool is_cut = false;

	frames->len = 0;
	if (!sample_waker_marker(sample)) {
		is_cut = name_user_frames(sample, &sample->raw->waker.user, 0);
		vec_for_each(frame, &sample->session->other_frames)
			vec_push(frames, *frame);
	}
	return make_stack(sample, frames->at, frames->len, is_cut, wanted);
}

const struct stack *sample_stack(const struct sample *sample, enum key_kind kind, size_t wanted)
{
	if (kind == KEY_WSTACK)
		return waker_stack(sample, wanted);
	return kind == KEY_STACK ? kernel_stack(sample, wanted) : user_stack(sample, wanted);
}
