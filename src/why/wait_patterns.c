// SPDX-License-Identifier: MIT
/* Patterns of contention: for CPUs, and for locks. */
#include "internal.h"

#include <string.h>

/* ---- CPUs ---- */

static bool is_throttled(struct why *why, const struct slice *slice)
{
	return is(slice->reason, "throttled");
}

static void tell_throttled(struct story *story)
{
	say(story, "%s is ready to run, but its cgroup has used up its quota of CPU time.",
	    story->who);
}

const struct pattern cpu_throttled = {
	"cpu-throttled",
	.matches = is_throttled,
	.tell = tell_throttled,
	.advice = "Raise the cgroup's cpu.max, or run fewer threads at once in it.",
	.keys = "execname",
};

static bool is_starved(struct why *why, const struct slice *slice)
{
	return is(slice->reason, "runqueue") && !is(slice->waker, MARKER_IDLE);
}

static void tell_starved(struct story *story)
{
	const portion_list *rivals = &story->finding->evidence[EVIDENCE_WAKERS];

	say(story, "%s is ready to run, but waits for a CPU", story->who);
	for (size_t i = 0; i < rivals->len; i++)
		say(story, "%s%s%s", i ? ", " : " that others have: ", rivals->at[i].name,
		    rivals->at[i].name == story->task ? " itself" : "");
	say(story, ".");
}

const struct pattern cpu_starvation = {
	"cpu-starvation",
	.least = 0.25,
	.matches = is_starved,
	.tell = tell_starved,
	.advice = "Run fewer threads, allow more CPUs, or lower the others' priority.",
	.keys = "execname,waker",
};

/* ---- Locks ---- */

static bool is_on_file_lock(const struct slice *slice)
{
	return name_matches(slice->call, NAMES("flock", "fcntl*")) && file_of(slice);
}

static bool is_programs_lock(const struct slice *slice)
{
	if (name_matches(slice->call, NAMES("futex*")))
		return !name_is_marker(slice->lock) &&
		       (is(slice->reason, "lock") || !text_ends(slice->lock, CONDITION_SUFFIX));
	return is(slice->reason, "lock") &&
	       (is_on_file_lock(slice) || name_matches(slice->call, NAMES("semop", "semtimedop*")));
}

static const char *programs_lock(struct why *why, const struct slice *slice)
{
	size_t length = strlen(slice->lock);

	if (is_on_file_lock(slice))
		return why_format(why, "the lock on %s", slice->file);
	if (name_is_marker(slice->lock))
		return "a semaphore";
	if (text_ends(slice->lock, WAKE_SUFFIX))
		length -= strlen(WAKE_SUFFIX);
	if (text_ends(slice->lock, CONDITION_SUFFIX))
		length -= strlen(CONDITION_SUFFIX);
	return why_format(why, "%.*s", (int)length, slice->lock);
}

static void mark_mutex(struct why *why, const struct slice *slice)
{
	if (is(slice->reason, "lock") && is_programs_lock(slice))
		*mark_of(why, &contended_lock, programs_lock(why, slice)) = 1;
}

/* A call that wakes others is part of it only if the futex is a mutex, and not a condition. */
static bool is_contended(struct why *why, const struct slice *slice)
{
	return slice->state != STATE_RUNNABLE && is_programs_lock(slice) &&
	       *mark_of(why, &contended_lock, programs_lock(why, slice));
}

static void tell_contended(struct story *story)
{
	say(story, "%s waits for %s.", story->who, story->subject ?: "several locks");
	say_holder(story, PART_USER);
}

const struct pattern contended_lock = {
	"contended-lock",
	.least = 0.1,
	.mark = mark_mutex,
	.matches = is_contended,
	.subject = programs_lock,
	.is_idleness = holder_awaits_work,
	.tell = tell_contended,
	.advice = "Hold the lock for less time: move slow work out from under it, or split it.",
	.keys = "lock,waker,wstack",
};

static bool is_spinning(const struct slice *slice)
{
	return slice->activity == ACTIVITY_KERNEL &&
	       stack_has(slice->stack,
			 NAMES("native_queued_spin_lock_slowpath", "__pv_queued_spin_lock_slowpath",
			       "queued_*", "osq_lock", "rwsem_down_*", "__mutex_lock*"));
}

static bool is_on_kernel_lock(struct why *why, const struct slice *slice)
{
	return is_spinning(slice) || (is(slice->reason, "lock") && !is_programs_lock(slice));
}

/* A lock that has no name goes by the function that takes it. */
static const char *kernel_lock_name(struct why *why, const struct slice *slice)
{
	const struct stack *stack = slice->stack;
	const struct frame *taker = NULL;

	if (!name_is_marker(slice->lock) && !is_programs_lock(slice))
		return slice->lock;
	for (size_t i = 1; i < stack->depth; i++) {
		if (!frame_is_locking(stack->frames[i - 1]) || frame_is_locking(stack->frames[i]))
			continue;
		taker = stack->frames[i];
		break;
	}
	return taker ? why_format(why, "the lock in %s", function_of(why, taker)) : NULL;
}

static void tell_kernel_lock(struct story *story)
{
	say(story, "%s %s in the kernel for %s,", story->who,
	    story->main->state == STATE_RUNNING ? "spins" : "waits",
	    story->subject ?: "several locks");
	say_place(story);
	say(story, ".");
	say_holder(story, PART_KERNEL);
}

const struct pattern kernel_lock = {
	"kernel-lock",
	.least = 0.15,
	.matches = is_on_kernel_lock,
	.subject = kernel_lock_name,
	.tell = tell_kernel_lock,
	.advice = "Have fewer threads use one file, folder, socket or memory map at once.",
	.keys = "syscall,stack",
};
