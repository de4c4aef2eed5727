// SPDX-License-Identifier: MIT
/* Patterns in how a program calls the kernel. The counts show them, and wall says what they cost. */
#include "internal.h"

#include <errno.h>
#include <math.h>

/* Each is a second. */
#define FREQUENT_SYNCS 5
#define MANY_PROCESSES 20
#define MANY_CONNECTIONS 50
#define MANY_FAILURES 100
#define MANY_CALLS 1000

#define FEW 4 /* calls that belong to one request, connection or opening of a file */
#define TINY 256 /* bytes */
#define MOSTLY 0.8

static bool runs(const struct slice *slice)
{
	return slice->activity == ACTIVITY_KERNEL;
}

static double successes(struct rates rates)
{
	return rates.calls - rates.failures;
}

/* ---- Processes ---- */

static double births(const struct why *why)
{
	return (double)why->brief_threads * NS_PER_S / why->duration_ns;
}

static bool is_in_loader(const struct stack *stack)
{
	const struct image *image = stack->depth ? stack->frames[0]->image : NULL;

	return image && name_matches(image->name, NAMES("ld-*"));
}

static bool is_churn(struct why *why, const struct slice *slice)
{
	if (births(why) < MANY_PROCESSES || why->brief_threads < MANY_PROCESSES ||
	    slice->state != STATE_RUNNING)
		return false;
	return slice->family == FAMILY_PROCESS ||
	       (slice->thread->is_brief &&
		(is(slice->call, MARKER_PAGE_FAULT) || slice->family == FAMILY_MAP ||
		 slice->family == FAMILY_UNMAP || is_in_loader(slice->ustack)));
}

static void tell_churn(struct story *story)
{
	AUTO_TALLY struct tally names = {};
	double threads = 0;

	vec_for_each(thread, &story->why->threads) {
		if ((*thread)->is_brief)
			tally_add(&names, (*thread)->name, 1);
		threads += (*thread)->is_brief && (*thread)->tid != (*thread)->pid;
	}
	say(story, "%.0f %s a second are started and end at once, above all %s.",
	    births(story->why), threads > names.total / 2 ? "threads" : "processes",
	    tally_rank(&names).name);
}

const struct pattern process_churn = {
	"process-churn",
	.least = 0.15,
	.matches = is_churn,
	.tell = tell_churn,
	.advice = "Give each one more work, or keep a pool of them running.",
	.keys = "execname,syscall",
};

/* ---- Syncs ---- */

static void mark_sync(struct why *why, const struct slice *slice)
{
	if (slice->family == FAMILY_SYNC && slice->state == STATE_SLEEPING)
		*mark_of(why, &frequent_sync, slice->task) += slice->count;
}

/* Where too few calls were counted to tell, their sleeps do: each was timed. */
static bool is_often(struct why *why, const struct slice *slice)
{
	double rate = family_rates(why, slice->task, slice->family, NULL).calls;

	if (FREQUENT_SYNCS * why->counted_ns / NS_PER_S >= FEW ||
	    (why->counted_ns && !calls_were_sampled(why)))
		return rate >= FREQUENT_SYNCS;
	return rate >= FREQUENT_SYNCS ||
	       *mark_of(why, &frequent_sync, slice->task) * NS_PER_S / why->duration_ns >=
		       FEW * FREQUENT_SYNCS;
}

/* A write to a file that was opened with O_SYNC has one of these under it. */
static bool is_frequent_sync(struct why *why, const struct slice *slice)
{
	if (slice->state == STATE_RUNNABLE ||
	    (slice->family != FAMILY_SYNC && slice->family != FAMILY_WRITE) ||
	    !is_often(why, slice))
		return false;
	return slice->family == FAMILY_SYNC ||
	       stack_has(slice->stack,
			 NAMES("vfs_fsync*", "ext4_sync_file", "xfs_file_fsync", "btrfs_sync_file",
			       "f2fs_sync_file", "blkdev_fsync", "nfs_file_fsync"));
}

static void tell_sync(struct story *story)
{
	const char *call = story->main->call, *file = story->file ?: "its files";
	struct rates syncs = call_rates_among(story->why, &story->tasks, call, story->subject);
	struct rates writes =
		family_rates_among(story->why, &story->tasks, FAMILY_WRITE, story->subject);
	bool is_known = syncs.calls && !rate_is_rough(story->why, syncs.calls);

	if (story->main->family == FAMILY_WRITE)
		say(story, "Every write of %s to %s is synchronous", story->who, file);
	else if (story->subject && is_known &&
		 fabs(writes.calls - syncs.calls) < (1 - MOSTLY) * syncs.calls)
		say(story, "Every write of %s to %s is followed by %s", story->who, file, call);
	else
		say(story, "%s calls %s on %s", story->who, call, file);
	if (syncs.calls)
		say(story, ": %s a second", rate_text(story, syncs.calls));
	if (story->subject && writes.bytes && is_known)
		say(story, ", %s each", size_text(story, writes.bytes / syncs.calls));
	say(story, ".");
}

const struct pattern frequent_sync = {
	"frequent-sync",
	.mark = mark_sync,
	.matches = is_frequent_sync,
	.subject = subject_is_file,
	.tell = tell_sync,
	.advice = "Sync less often, or write more between syncs.",
	.keys = "syscall,file,ustack",
};

/* ---- Connections ---- */

static bool has_short_connections(const struct why *why, const char *task, const char *socket)
{
	double connections = successes(family_rates(why, task, FAMILY_CONNECT, socket));

	return connections >= MANY_CONNECTIONS &&
	       successes(family_rates(why, task, FAMILY_WRITE, socket ?: any_socket)) <=
		       FEW * connections;
}

/* A file that stays on its disk is not evicted as it is closed. */
static bool closes_socket(const struct slice *slice)
{
	return is(slice->call, "close") &&
	       stack_has(slice->stack,
			 NAMES("sock_*", "__sock_release", "inet_release", "unix_release",
			       "eventpoll_release*", "__dentry_kill", "evict"));
}

/* A socket has no name yet as it is made, and none any more as it is closed. */
static bool is_on_short_connection(struct why *why, const struct slice *slice)
{
	if (!runs(slice) && !is(slice->call, "connect"))
		return false;
	if (name_matches(slice->call, NAMES("socket", "epoll_ctl")) || closes_socket(slice))
		return has_short_connections(why, slice->task, NULL) ||
		       has_short_connections(why, NULL, NULL);
	return !text_starts(slice->file, "udp") && file_of(slice) &&
	       has_short_connections(why, NULL, slice->file);
}

/* Both ends of a connection may be among the tasks. */
static double connections_among(const struct why *why, const text_list *tasks, const char *socket)
{
	double ends = successes(family_rates_among(why, tasks, FAMILY_CONNECT, socket));
	double connects = successes(call_rates_among(why, tasks, "connect", socket));

	return MAX(connects, ends - connects);
}

static void tell_connections(struct story *story)
{
	AUTO_TALLY struct tally sockets = tally_of(story->slices, file_of);
	const char *socket = sockets.list.len ? sockets.list.at[0].name : NULL;
	const text_list every_task = { .at = (const char *[]){ NULL }, .len = 1 };
	double rate = connections_among(story->why, &story->tasks, socket) ?:
			      connections_among(story->why, &every_task, socket);

	say(story, "%s has a new connection for each request%s%s: %s a second.", story->who,
	    socket ? " on " : "", socket ?: "", rate_text(story, rate));
}

const struct pattern short_connections = {
	"short-connections",
	.least = 0.1,
	.matches = is_on_short_connection,
	.tell = tell_connections,
	.advice = "Keep connections open and reuse them: turn keep-alive on, or pool them.",
	.keys = "syscall,file",
};

/* ---- Lookups ---- */

/* A search that is run again and again also looks at what does exist, such as the folders. */
static bool is_failing_search(struct why *why, const struct slice *slice)
{
	struct rates all, own;

	if (slice->family != FAMILY_LOOKUP || slice->state == STATE_RUNNABLE)
		return false;
	all = family_rates(why, slice->task, FAMILY_LOOKUP, NULL);
	if (all.failures < MANY_FAILURES || all.failures < (1 - MOSTLY) * all.calls)
		return false;
	own = family_rates(why, slice->task, FAMILY_LOOKUP, slice->file);
	if (own.calls)
		return own.failures || own.calls * why->counted_ns / NS_PER_S > FEW;
	own = call_rates(why, slice->task, slice->call, NULL);
	return own.failures > own.calls / 2;
}

static void tell_lookups(struct story *story)
{
	struct rates rates = family_rates_among(story->why, &story->tasks, FAMILY_LOOKUP, NULL);
	AUTO_TALLY struct tally missing = failed_files(story->why, &story->tasks, FAMILY_LOOKUP);
	const char *file = files_in_short(story->why, &missing);
	AUTO_BUFFER struct buffer error = {};

	format_errno(&error, rates.error);
	say(story, "%s looks up paths that fail with %s, %s a second", story->who,
	    buffer_text(&error), rate_text(story, rates.failures));
	if (file || missing.list.len)
		say(story, ": %s%s", file ? "" : "above all ", file ?: missing.list.at[0].name);
	for (size_t i = 1; missing.list.len < FEW && i < missing.list.len; i++)
		say(story, ", %s", missing.list.at[i].name);
	say(story, ".");
}

const struct pattern failed_lookups = {
	"failed-lookups",
	.matches = is_failing_search,
	.tell = tell_lookups,
	.advice = "Look once and remember the result, even a failure; or shorten the search path.",
	.keys = "syscall,ustack",
};

/* ---- Polling, and small pieces ---- */

static bool is_polling(struct why *why, const struct slice *slice)
{
	struct rates rates = call_rates(why, slice->task, slice->call, file_of(slice));

	if (!runs(slice) || rates.calls < MANY_CALLS)
		return false;
	if (slice->family == FAMILY_POLL || slice->family == FAMILY_READ)
		return rates.empty >= MOSTLY * rates.calls;
	return slice->family == FAMILY_YIELD ||
	       (rates.error == EAGAIN && rates.failures >= MOSTLY * rates.calls &&
		!name_matches(slice->call, NAMES("futex*")));
}

static void tell_polling(struct story *story)
{
	const char *file = file_of(story->main);
	struct rates rates = call_rates_among(story->why, &story->tasks, story->main->call, file);

	say(story, "%s polls: it calls %s%s%s %s times a second%s.", story->who, story->main->call,
	    file ? " on " : "", file ?: "", rate_text(story, rates.calls),
	    story->main->family == FAMILY_YIELD ? "" : ", and gets nothing");
}

const struct pattern busy_polling = {
	"busy-polling",
	.least = 0.15,
	.matches = is_polling,
	.tell = tell_polling,
	.advice =
		"Block until there is work: give the wait a timeout, or have the producer wake it.",
	.keys = "syscall,file,ustack",
};

/* A few calls for each request, or to read a small file, cannot be made fewer by a buffer. */
static bool is_tiny(struct why *why, const struct slice *slice)
{
	enum family other = slice->family == FAMILY_READ ? FAMILY_WRITE : FAMILY_READ;
	struct rates rates = family_rates(why, slice->task, slice->family, slice->file);
	const char *peer = is(slice->file, "pipe") ? slice->file : any_socket;
	double calls = successes(rates);

	if (!runs(slice) || (slice->family != FAMILY_READ && slice->family != FAMILY_WRITE) ||
	    !name_matches(slice->file, NAMES("/*", "pipe", "tcp*", "unix*")))
		return false;
	return calls >= MANY_CALLS && rates.bytes <= TINY * calls &&
	       calls > FEW * successes(family_rates(why, slice->task, other, peer)) &&
	       (slice->family == FAMILY_WRITE ||
		calls > FEW * family_rates(why, slice->task, FAMILY_LOOKUP, slice->file).calls);
}

/* A task may be in the finding for its reads, and write large pieces. */
static text_list tiny_tasks(const struct story *story, enum family family)
{
	text_list tasks = {};

	vec_for_each(task, &story->tasks) {
		struct rates rates = family_rates(story->why, *task, family, story->main->file);

		if (rates.bytes <= TINY * successes(rates))
			vec_push(&tasks, *task);
	}
	return tasks;
}

static void tell_tiny(struct story *story)
{
	text_list tasks = tiny_tasks(story, story->main->family);
	struct rates rates =
		family_rates_among(story->why, &tasks, story->main->family, story->main->file);

	vec_release(&tasks);
	vec_for_each(call, &story->finding->evidence[EVIDENCE_CALLS]) {
		tasks = tiny_tasks(story, family_of(call->name));
		rate_call(story, call, &tasks);
		vec_release(&tasks);
	}
	say(story, "%s %s %s %s at a time: %s calls of %s a second.", story->who,
	    story->main->family == FAMILY_READ ? "reads" : "writes to", story->main->file,
	    size_text(story, rates.bytes / successes(rates)), rate_text(story, successes(rates)),
	    story->main->call);
}

const struct pattern tiny_io = {
	"tiny-io",
	.matches = is_tiny,
	.subject = subject_is_file,
	.tell = tell_tiny,
	.advice = "Read or write through a buffer, so that each call moves more.",
	.keys = "syscall,file,ustack",
};
