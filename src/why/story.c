// SPDX-License-Identifier: MIT
/* A finding's evidence, which the general method gathers, and the phrases of its summary. */
#include "internal.h"

#include <math.h>

#define MOST_PORTIONS 4
#define LEAST_PORTION 0.05 /* of the finding */
#define LEAST_SHOWN 0.01 /* of the whole */
#define NEARLY_ALL 0.8
#define SLOWING_RATE 100000 /* calls a second: counting so many makes them fewer */
#define SECOND_CALL 0.15 /* of the finding: then its stack is shown too */

void say(struct story *story, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buffer_vprintf(&story->summary, format, args);
	va_end(args);
}

/* To two figures, which is all that a few seconds can give. */
const char *rate_text(struct story *story, double rate)
{
	const struct why *why = story->why;
	bool is_rough = rate_is_rough(why, rate);
	bool is_slowed = !is_rough && calls_were_sampled(why) && why->calls_a_second > SLOWING_RATE;
	const char *about = is_rough		    ? "roughly " :
			    is_slowed		    ? "at least " :
			    calls_were_sampled(why) ? "about " :
						      "";
	double unit = rate < 100 ? 1 : pow(10, floor(log10(rate)) - 1);

	rate = (is_slowed ? floor(rate / unit) : round(rate / unit)) * unit;
	if (rate >= 1e6)
		return why_format(story->why, "%s%g million", about, rate / 1e6);
	if (rate >= 1000)
		return why_format(story->why, "%s%.0f,%03.0f", about, floor(rate / 1000),
				  fmod(rate, 1000));
	return why_format(story->why, "%s%.0f", rate < 1 ? "under " : about, MAX(rate, 1));
}

const char *size_text(struct story *story, double bytes)
{
	if (bytes >= 1e6)
		return why_format(story->why, "%.1f MB", bytes / 1e6);
	if (bytes >= 1e4)
		return why_format(story->why, "%.0f kB", bytes / 1e3);
	return why_format(story->why, "%.0f byte%s", bytes, plural(whole_number(bytes)));
}

static double weight_of(const struct story *story)
{
	return story->finding->share * story->why->at_work_ns;
}

static void add_evidence(struct story *story, enum evidence_kind kind, const struct tally *tally)
{
	for (size_t i = 0; i < MIN(tally->list.len, MOST_PORTIONS); i++) {
		struct portion portion = tally->list.at[i];

		if (portion.share <= LEAST_PORTION * weight_of(story) ||
		    (i && portion.share < LEAST_SHOWN * story->why->at_work_ns))
			break;
		portion.share /= story->why->at_work_ns;
		vec_push(&story->finding->evidence[kind], portion);
	}
}

static const char *nearly_all(const struct story *story, enum evidence_kind kind)
{
	const portion_list *list = &story->finding->evidence[kind];

	return list->len && list->at[0].share >= NEARLY_ALL * story->finding->share ?
		       list->at[0].name :
		       NULL;
}

void rate_call(const struct story *story, struct portion *call, const text_list *tasks)
{
	const char *file =
		call->name == story->main->call && story->has_one_file ? story->file : NULL;
	struct rates rates = call_rates_among(story->why, tasks, call->name, file);

	call->rate = rates.calls;
	call->bytes =
		rates.calls > rates.failures ? rates.bytes / (rates.calls - rates.failures) : 0;
}

static slice_list slices_with(const struct story *story,
			      const char *(*name_of)(const struct slice *), const char *name)
{
	slice_list some = {};

	vec_for_each(slice, story->slices) {
		if (name_of(*slice) == name)
			vec_push(&some, *slice);
	}
	return some;
}

/* Those of the main call. There may be no large one among them, and then their short name serves. */
static void name_files(struct story *story)
{
	portion_list *evidence = &story->finding->evidence[EVIDENCE_FILES];
	slice_list slices = slices_with(story, call_of, story->main->call);
	AUTO_TALLY struct tally files = tally_of(&slices, file_of);
	AUTO_TALLY struct tally all = tally_of(&slices, call_of);

	story->file = files.total > all.total / 2 ? files_in_short(story->why, &files) : NULL;
	story->has_one_file = story->file && story->file == files.list.at[0].name;
	story->has_other_files =
		story->has_one_file && files.list.at[0].share < NEARLY_ALL * all.total;
	if (story->file && !evidence->len && story->main->state != STATE_RUNNABLE)
		vec_push(evidence,
			 (struct portion){ story->file,
					   .share = files.total / story->why->at_work_ns });
	vec_release(&slices);
}

static const char *who_of(struct story *story, struct tally *tasks)
{
	const char *name = tally_rank(tasks).name;
	struct hashset threads = {};
	size_t count;

	if (!story->task && tasks->list.len > 1)
		return why_format(story->why, "%s (and %zu more)", name, tasks->list.len - 1);
	vec_for_each(slice, story->slices) {
		if ((*slice)->task == name &&
		    (story->main->state != STATE_SLEEPING || (*slice)->call == story->main->call) &&
		    !hashset_get(&threads, (uintptr_t)(*slice)->thread))
			hashset_put(&threads, (uintptr_t)(*slice)->thread, *slice);
	}
	count = threads.count;
	hashset_release(&threads);
	return count > 1 ? why_format(story->why, "%s (%zu threads)", name, count) : name;
}

/* The task counts before the weight: a pool's time is spread over many light slices. */
static bool tells_more(const struct story *story, const struct slice *slice,
		       const struct slice *other)
{
	if ((slice->task == story->task) != (other->task == story->task))
		return slice->task == story->task;
	return slice_weight(slice) > slice_weight(other);
}

static void find_main(struct story *story, const char *call)
{
	story->main = story->slices->at[0];
	vec_for_each(slice, story->slices) {
		if ((*slice)->call == call &&
		    (story->main->call != call || tells_more(story, *slice, story->main)))
			story->main = *slice;
	}
}

/* A thread can lose its CPU anywhere, and it is always the disk that ends a wait for the disk. */
static bool is_telling(const struct slice *slice, enum evidence_kind kind)
{
	if (kind == EVIDENCE_WAKERS)
		return slice->state == STATE_RUNNABLE ||
		       (!is(slice->reason, "disk") && slice->family != FAMILY_SYNC);
	return slice->state != STATE_RUNNABLE;
}

void story_begin(struct story *story)
{
	AUTO_TALLY struct tally calls = tally_of(story->slices, call_of);
	AUTO_TALLY struct tally files = tally_of(story->slices, file_of);
	AUTO_TALLY struct tally locks = tally_of(story->slices, lock_of);
	AUTO_TALLY struct tally tasks = tally_of(story->slices, task_of);
	AUTO_TALLY struct tally wakers = tally_of(story->slices, waker_of);
	const struct tally *tallies[EVIDENCE_KINDS] = { &calls, &files, &locks, &tasks, &wakers };

	add_evidence(story, EVIDENCE_TASKS, &tasks);
	story->task = nearly_all(story, EVIDENCE_TASKS);
	find_main(story, tally_rank(&calls).name);
	for (enum evidence_kind kind = 0; kind < EVIDENCE_KINDS; kind++) {
		if (kind != EVIDENCE_TASKS && is_telling(story->main, kind))
			add_evidence(story, kind, tallies[kind]);
	}
	vec_for_each(task, &tasks.list) {
		if (!story->task || task->name == story->task || task->name == story->main->task)
			vec_push(&story->tasks, task->name);
	}
	story->who = who_of(story, &tasks);
	name_files(story);
	vec_for_each(call, &story->finding->evidence[EVIDENCE_CALLS])
		rate_call(story, call, &story->tasks);
}

void say_place(struct story *story)
{
	const portion_list *calls = &story->finding->evidence[EVIDENCE_CALLS];
	bool is_one = nearly_all(story, EVIDENCE_CALLS);

	if (!calls->len)
		say(story, " in many calls");
	else
		say(story, "%s in %s", is_one ? "" : ", above all", calls->at[0].name);
	if (story->file)
		say(story, "%s on %s",
		    story->has_other_files ? ", mostly" :
		    is_one || !calls->len  ? "" :
					     ",",
		    story->file);
}

void say_rate_of_call(struct story *story)
{
	const struct portion *call = story->finding->evidence[EVIDENCE_CALLS].at;

	if (!nearly_all(story, EVIDENCE_CALLS) || call->rate < 1)
		return;
	say(story, ": %s calls a second", rate_text(story, call->rate));
	if (call->bytes)
		say(story, ", %s each", size_text(story, call->bytes));
}

static void say_waiters(struct story *story)
{
	const struct finding *finding = story->finding;
	const struct thread *waiter = NULL;
	double most_ns = 0;

	vec_for_each(slice, story->slices) {
		if ((*slice)->waiting_ns > most_ns && (*slice)->thread->waiter) {
			most_ns = (*slice)->waiting_ns;
			waiter = (*slice)->thread->waiter;
		}
	}
	if (waiter && finding->waiting_share >= LEAST_SHARE)
		say(story, " That takes %.0f%%, and holds up %s%s for %.0f%%.",
		    100 * (finding->share - finding->waiting_share),
		    waiter->name == story->main->task ? "other threads" : "others, such as ",
		    waiter->name == story->main->task ? "" :
							why_format(story->why, "%s,", waiter->name),
		    100 * finding->waiting_share);
}

/* Every futex and every sleep looks the same there. */
static bool kernel_stack_tells(const struct slice *slice)
{
	if (slice->activity == ACTIVITY_IDLE)
		return is(slice->reason, "other") && !slice->thread->is_kernels;
	return slice->state == STATE_RUNNING || !name_matches(slice->call, NAMES("futex*"));
}

/* The stacks of a wait for a CPU only say where the thread happened to be. */
static void add_traces(struct story *story)
{
	struct finding *finding = story->finding;
	const portion_list *calls = &finding->evidence[EVIDENCE_CALLS];

	for (size_t i = 0; story->main->state != STATE_RUNNABLE && i < MIN(calls->len, 2); i++) {
		slice_list slices = slices_with(story, call_of, calls->at[i].name);

		if (!i && kernel_stack_tells(story->main))
			trace_add(story->why, finding, "kernel", &slices, PART_KERNEL);
		if ((!i || calls->at[i].share >= SECOND_CALL * finding->share) &&
		    !is(calls->at[i].name, MARKER_INTERRUPT))
			trace_add(story->why, finding, "user", &slices, PART_USER);
		vec_release(&slices);
	}
}

/* The traces that the pattern added go after those of the finding's own threads. */
void story_end(struct story *story)
{
	struct finding *finding = story->finding;
	typeof(finding->traces) others = finding->traces;

	say_waiters(story);
	finding->summary = profile_text(story->why->texts, buffer_text(&story->summary));
	buffer_release(&story->summary);
	vec_release(&story->tasks);
	finding->traces = (typeof(finding->traces)){};
	add_traces(story);
	vec_for_each(trace, &others)
		vec_push(&finding->traces, *trace);
	vec_release(&others);
}
