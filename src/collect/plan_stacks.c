// SPDX-License-Identifier: MIT
/* How deep each action's stacks are taken, and how much room its key then needs. */
#include "internal.h"

/* The most frames between the helper that takes a stack and the tracepoint that it is for. */
#define TRACER_FRAMES 10
/* Every thread has room for one of these, and a stack that sleeps is seldom deep. */
#define PARKED_KERNEL_FRAMES 64
#define OF_WAKER (KEY_BIT(KEY_WAKER) | KEY_BIT(KEY_WTID) | KEY_BIT(KEY_WSTACK))

static bool is_user_key(enum key_kind kind)
{
	return key_info(kind)->traits & TRAIT_USER_CODE;
}

/*
 * A precise event's sample comes with its stacks, each behind a marker. They are taken whole,
 * because before Linux 5.18 bpf_get_stack() fills a shorter buffer from the wrong end.
 */
static bool comes_with_stacks(const struct event *event)
{
	return event->sources.len && event->sources.at[0].attr.sample_type & PERF_SAMPLE_CALLCHAIN;
}

static unsigned int kernel_frames_for(enum key_kind kind, const struct key_source *source)
{
	if (kind == KEY_CONTEXT)
		return KT_MAX_FRAMES;
	if (source->value || is_user_key(kind))
		return 0;
	if (kind == KEY_STACK)
		return source->depth ?: KT_MAX_FRAMES;
	return kind == KEY_CALLER ? 2 : key_info(kind)->type == CELL_FRAME;
}

/* Whether only the stack can tell what the key means. */
static bool depends_on_stack(enum key_kind kind, const struct event *event)
{
	const struct event_info *info = event_info(event);

	if (info->is_in_scheduler && (kind == KEY_REASON || kind == KEY_FILE))
		return true;
	/* An interrupt's work is not part of the call that it lands on. */
	return info->can_interrupt &&
	       (kind == KEY_SYSCALL || (key_info(kind)->traits & TRAIT_OF_CALL &&
					!info->is_in_scheduler && !event_is_fault(event)));
}

static unsigned int kernel_depth_for(const struct plan *plan, const struct event *event,
				     const struct statement *statement)
{
	const struct event_info *info = event_info(event);
	unsigned int depth = 0, limit = plan->wire.geometry.full_depth;

	for (size_t i = 0; i < statement->schema.count; i++) {
		enum key_kind kind = statement->schema.kinds[i];

		depth = MAX(depth, kernel_frames_for(kind, &statement->keys[i]));
		if (depends_on_stack(kind, event))
			depth = KT_MAX_FRAMES;
	}
	if (!depth || info->has_no_stacks)
		return 0;
	if (info->weighs_time)
		return MIN(PARKED_KERNEL_FRAMES, limit);
	if (event->times_threads) /* as in its absences, func is the scheduler's caller */
		return limit;
	if (info->runs_in_tracepoint)
		depth += TRACER_FRAMES;
	else if (!event_is_counter(event)) /* no sampled address stands in for a stack of one */
		depth = MAX(depth, 2);
	else if (depth > 1 && comes_with_stacks(event))
		depth = limit;
	return MIN(depth, limit);
}

static unsigned int key_length(const struct kt_action *action, unsigned int kernel_depth)
{
	unsigned int length = action->key_words + kt_stack_length(0, kernel_depth);

	/* In Python, a few frames can take a whole stack to find. */
	if (action->user_depth)
		length += KT_MAX_FRAMES + kt_stack_length(KT_STACK_PYTHON, KT_PYTHON_FRAMES);
	return length + (action->names_user_code ? kt_stack_length(KT_STACK_USER, 0) : 0);
}

/* Whatever --depth says, its kernel stack is taken whole: the far end shows an interrupt. */
static void plan_waker(struct kt_plan *plan, enum key_kind kind)
{
	plan->absence.waker_kernel_depth = MIN(PARKED_KERNEL_FRAMES, plan->geometry.full_depth);
	plan->absence.has_waker_tid |= kind == KEY_WTID;
	plan->follows_code = true;
	if (kind != KEY_WSTACK)
		return;
	plan->absence.waker_user_depth = KT_MAX_FRAMES;
	plan->needs_process = plan->needs_user_stack = true;
}

struct error *plan_stacks(struct plan *plan, struct kt_action *action, const struct event *event,
			  const struct statement *statement)
{
	struct kt_geometry *geometry = &plan->wire.geometry;
	unsigned int length;

	action->kernel_depth = kernel_depth_for(plan, event, statement);
	for (size_t i = 0; i < statement->schema.count; i++) {
		enum key_kind kind = statement->schema.kinds[i];
		unsigned int wanted = comes_with_stacks(event) ? 0 : statement->keys[i].depth;
		unsigned int depth = MIN(wanted ?: KT_MAX_FRAMES, KT_MAX_FRAMES);

		if ((kind == KEY_USTACK || statement->keys[i].is_user_caller) &&
		    !event_info(event)->has_no_stacks)
			action->user_depth = MAX(action->user_depth, depth);
		if (KEY_BIT(kind) & OF_WAKER && event_info(event)->is_in_scheduler)
			plan_waker(&plan->wire, kind);
		action->names_user_code |=
			is_user_key(kind) || key_info(kind)->traits & TRAIT_VARIABLE;
		plan->wire.follows_code |= key_info(kind)->type == CELL_FRAME && !is_user_key(kind);
	}
	plan->wire.follows_code |= action->kernel_depth > 0;
	plan->wire.needs_process |= action->names_user_code;
	plan->wire.needs_user_stack |= action->user_depth > 0;
	plan->wire.needs_registers |= plan->wire.needs_user_stack;
	length = key_length(action, geometry->full_depth) +
		 __builtin_popcount(action->strings) * kt_stack_length(0, geometry->string_words);
	geometry->longest_key = MAX(geometry->longest_key, length);
	if (action->strings && length > KT_LONGEST_KEY - KT_LONGEST_STACK)
		return error_remedy(
			error_new("a statement's strings and stacks do not fit in a row"),
			"Lower strsize, or use two statements.");
	return NULL;
}

static unsigned int parked_length(const struct kt_plan *plan, unsigned int probe)
{
	const struct kt_action *action;

	if (probe == KT_NO_PROBE)
		return 0;
	action = &plan->actions[plan->probes[probe].first_action];
	return plan->probes[probe].action_count ? key_length(action, action->kernel_depth) : 0;
}

void plan_slots(struct kt_plan *plan)
{
	struct kt_action waker = { .key_words = KT_WAKER_WORDS,
				   .user_depth = plan->absence.waker_user_depth,
				   .names_user_code = plan->absence.waker_user_depth > 0 };
	unsigned int lengths[KT_SLOTS] = {
		[KT_SLOT_SPAN] = plan->span.parks ? parked_length(plan, plan->span.probe) : 0,
		[KT_SLOT_ABSENCE] = parked_length(plan, plan->absence.probe),
		[KT_SLOT_WAKER] = plan_has_wakers(plan) ?
					  key_length(&waker, plan->absence.waker_kernel_depth) :
					  0,
	};
	struct kt_geometry *geometry = &plan->geometry;

	for (size_t i = 0; i < KT_SLOTS; i++) {
		geometry->slot_starts[i] = geometry->parked_words;
		/* Keys are moved in whole blocks. */
		geometry->parked_words += (lengths[i] + KT_BLOCK_WORDS - 1) & ~(KT_BLOCK_WORDS - 1);
		geometry->longest_slot = MAX(geometry->longest_slot, lengths[i]);
	}
	geometry->longest_key += lengths[KT_SLOT_WAKER];
}
