// SPDX-License-Identifier: MIT
/* What the time that no pattern has claimed went on. These give no advice. */
#include "internal.h"

const char *subject_is_file(struct why *why, const struct slice *slice)
{
	return file_of(slice);
}

static const char *subject_is_call(struct why *why, const struct slice *slice)
{
	return slice->call;
}

static void tell_wait(struct story *story, const char *what)
{
	say(story, "%s waits%s", story->who, what);
	say_place(story);
	say_rate_of_call(story);
	say(story, ".");
}

static bool awaits_disk(struct why *why, const struct slice *slice)
{
	return is(slice->reason, "disk");
}

static void tell_disk(struct story *story)
{
	tell_wait(story, " for the disk");
}

const struct pattern disk_wait = { "disk-wait", .matches = awaits_disk, .subject = subject_is_file,
				   .tell = tell_disk, .keys = "syscall,file" };

static bool awaits_network(struct why *why, const struct slice *slice)
{
	return slice->activity == ACTIVITY_BLOCKED &&
	       (is(slice->reason, "network") || !is(slice->side, MARKER_NONE));
}

static void tell_peer(struct story *story)
{
	tell_wait(story, story->main->family == FAMILY_WRITE ? " for room" : " for the other end");
	say_waker(story);
}

const struct pattern network_wait = { "network-wait", .matches = awaits_network,
				      .subject = subject_is_file, .tell = tell_peer,
				      .keys = "syscall,waker,ustack" };

static bool awaits_pipe(struct why *why, const struct slice *slice)
{
	return is(slice->reason, "pipe");
}

const struct pattern pipe_wait = { "pipe-wait", .matches = awaits_pipe, .subject = subject_is_call,
				   .tell = tell_peer, .keys = "execname,waker,ustack" };

static bool is_blocked(struct why *why, const struct slice *slice)
{
	return slice->activity == ACTIVITY_BLOCKED;
}

static void tell_other_wait(struct story *story)
{
	tell_wait(story, "");
	say_waker(story);
}

const struct pattern other_wait = { "other-wait", .matches = is_blocked, .subject = subject_is_call,
				    .tell = tell_other_wait, .keys = "ustack,stack" };

static bool is_runnable(struct why *why, const struct slice *slice)
{
	return slice->activity == ACTIVITY_RUNNABLE;
}

static void tell_cpu_wait(struct story *story)
{
	const portion_list *wakers = &story->finding->evidence[EVIDENCE_WAKERS];

	if (wakers->len && is(wakers->at[0].name, MARKER_IDLE))
		say(story,
		    "%s is woken often, and each time an idle CPU needs a moment to start it.",
		    story->who);
	else
		say(story, "%s waits for a CPU now and then.", story->who);
}

const struct pattern cpu_wait = { "cpu-wait", .matches = is_runnable, .tell = tell_cpu_wait,
				  .keys = "execname,waker" };

static bool is_in_kernel(struct why *why, const struct slice *slice)
{
	return slice->activity == ACTIVITY_KERNEL;
}

static void tell_kernel_time(struct story *story)
{
	say(story, "%s runs in the kernel", story->who);
	say_place(story);
	say_rate_of_call(story);
	say(story, ".");
}

const struct pattern kernel_time = {
	"kernel-time",	       .matches = is_in_kernel,	 .subject = subject_is_call,
	.least_together = 0.2, .tell = tell_kernel_time, .keys = "syscall,stack"
};

static bool is_in_user_mode(struct why *why, const struct slice *slice)
{
	return slice->activity == ACTIVITY_USER;
}

static void tell_user_code(struct story *story)
{
	say(story, "%s runs plain user code.", story->who);
}

const struct pattern user_code = { "user-code", .matches = is_in_user_mode, .tell = tell_user_code,
				   .keys = "execname,ustack" };

static bool is_idle(struct why *why, const struct slice *slice)
{
	return slice->activity == ACTIVITY_IDLE;
}

static void tell_idleness(struct story *story)
{
	if (story->main->thread->is_kernels) {
		say(story, "The kernel's threads are idle.");
		return;
	}
	say(story, "%s %s", story->who,
	    is(story->main->reason, "timer") ? "sleeps" :
	    is(story->main->reason, "child") ? "waits for its children" :
					       "awaits work");
	say_place(story);
	say(story, ".");
	if (!is(story->main->reason, "child") &&
	    (story->why->is_idle || slice_awaits_input(story->main)))
		say_waker(story);
}

const struct pattern idleness = { "idle", .matches = is_idle, .tell = tell_idleness,
				  .keys = "execname,ustack" };
