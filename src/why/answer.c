// SPDX-License-Identifier: MIT
/* The whole answer: the accounts of time, the findings, and what could not be seen. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define LEAST_SHOWN 0.005
#define FEW_CALLS 1000 /* a second: so few did not spend the ration by themselves */
#define MOSTLY 0.5

static const char *label_of(const struct slice *slice)
{
	static const char *const labels[] = { "user", "kernel", "waiting for a CPU", "other waits",
					      "idle" };

	if (is(slice->reason, "throttled") ||
	    (slice->activity == ACTIVITY_BLOCKED &&
	     text_is_one_of(slice->reason, NAMES("disk", "lock", "network", "pipe"))))
		return slice->reason;
	if (slice->activity == ACTIVITY_BLOCKED && !is(slice->side, MARKER_NONE))
		return "network";
	return slice->culprit ? "other threads" : labels[slice->activity];
}

static void account(struct why *why, struct answer *answer)
{
	AUTO_TALLY struct tally labels = {};
	double ns[ACTIVITIES] = {};

	vec_for_each(slice, &why->slices) {
		ns[(*slice)->activity] += (*slice)->ns;
		if ((*slice)->thread->is_at_work)
			tally_add(&labels, profile_text(why->texts, label_of(*slice)),
				  (*slice)->ns);
	}
	for (enum activity activity = 0; activity < ACTIVITIES; activity++)
		answer->time_ns[activity] = whole_number(ns[activity]);
	answer->at_work_ns = whole_number(why->at_work_ns);
	tally_rank(&labels);
	vec_for_each(label, &labels.list) {
		if (label->share > LEAST_SHOWN * labels.total)
			vec_push(&answer->breakdown,
				 (struct portion){ label->name,
						   .share = label->share / labels.total });
	}
}

/* A process goes by the name of its first thread. */
static void name_target(struct why *why, struct answer *answer)
{
	AUTO_TALLY struct tally names = {};
	const char *first;

	vec_for_each(at, &why->threads) {
		const struct thread *thread = *at, *leader = thread_by_id(why, thread->pid);
		bool is_at_work = thread->is_at_work && !why->is_idle;

		tally_add(&names, (leader ?: thread)->name, thread->cpu_ns);
		answer->threads_at_work += is_at_work;
		answer->threads_idle += !is_at_work && thread->tid;
	}
	first = tally_rank(&names).name;
	if (why->is_whole_machine)
		answer->target = "the whole machine";
	else if (names.list.len > 2)
		answer->target = why_format(why, "%s and %zu more", first, names.list.len - 1);
	else if (names.list.len == 2)
		answer->target = why_format(why, "%s and %s", first, names.list.at[1].name);
	else
		answer->target = names.list.len ? first : "no task";
}

static int larger_first(const void *first, const void *second)
{
	const struct finding *a = first, *b = second;

	ORDER_BY(COMPARE(b->share, a->share));
	return strcmp(a->title, b->title);
}

static const char *verdict_of(struct why *why, const struct answer *answer)
{
	bool is_user_code = answer_share(answer, user_code.kind) >= MOSTLY;

	if (!why->threads.len)
		return "No thread of the target was seen, so there is nothing to judge.";
	if (!answer->is_judged)
		return "Too few samples to judge. Watch for longer, or sample more often with -F 4999.";
	if (why->is_idle)
		return "Nothing stands out: it only waits.";
	if (answer->has_pattern)
		return "Nothing else takes over 5%.";
	if (is_user_code)
		return "No fault stands out: most of the time is plain user code.";
	return answer->findings.len ? "No known fault stands out, and nothing else takes over 5%." :
				      "Nothing stands out.";
}

static void note_sampling(struct why *why, struct answer *answer)
{
	if (calls_were_sampled(why))
		vec_push(
			&answer->notes,
			why_format(
				why,
				"%s too many to count: their rates are sampled from %.2g%% of the run.",
				why->calls_a_second > FEW_CALLS ? "Calls were" :
								  "The machine's calls were",
				100 * why->counted_ns / why->duration_ns));
	if (why->stackless_ns > LEAST_SHARE * why->at_work_ns)
		vec_push(
			&answer->notes,
			"Waits were too many to follow: all are timed, but their stacks are sampled.");
}

static void note_unseen(struct why *why, struct answer *answer)
{
	static const struct {
		const char *hook, *what;
	} hooks[] = {
		{ "contention_begin", "the names of kernel locks, which need Linux 5.19" },
		{ "sched_waking", "who ends each wait, which needs the tracepoint sched_waking" },
		{ "sys_exit", "the counts of calls, which need the tracepoint sys_exit" },
	};
	const struct table *wall = profile_table(why->profile, ROLE_OFF_CPU);

	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
		if (strstr(answer->origin->missing_hooks ?: "", hooks[i].hook))
			vec_push(&answer->notes, why_format(why, "Not seen: %s.", hooks[i].what));
	}
	if (!why->has_tlb_misses && answer_share(answer, user_code.kind) >= MOSTLY)
		vec_push(&answer->notes, "Not seen: TLB misses, which need hardware counters.");
	if (table_lost(wall))
		vec_push(&answer->notes,
			 why_format(why, "Not seen: %" PRIu64 " samples or waits, which were lost.",
				    table_lost(wall)));
}

static void finding_release(struct finding *finding)
{
	for (enum evidence_kind kind = 0; kind < EVIDENCE_KINDS; kind++)
		vec_release(&finding->evidence[kind]);
	vec_for_each(trace, &finding->traces)
		vec_release(&trace->functions);
	vec_release(&finding->traces);
}

void why_answer(const struct profile *profile, const struct asking *asking, struct answer *answer)
{
	AUTO(why_release) struct why why;

	why_open(&why, profile, asking);
	*answer = (struct answer){ .origin = &profile->origin, .is_judged = why.is_judged };
	findings_assign(&why, answer);
	account(&why, answer);
	name_target(&why, answer);
	vec_sort(&answer->findings, larger_first);
	vec_sort(&answer->rest, larger_first);
	vec_for_each(finding, &answer->findings)
		answer->has_pattern |= finding->is_pattern;
	answer->verdict = verdict_of(&why, answer);
	note_sampling(&why, answer);
	note_unseen(&why, answer);
	answer->texts = TAKE(why.texts);
}

void answer_release(struct answer *answer)
{
	vec_for_each(finding, &answer->findings)
		finding_release(finding);
	vec_for_each(finding, &answer->rest)
		finding_release(finding);
	vec_release(&answer->findings);
	vec_release(&answer->rest);
	vec_release(&answer->breakdown);
	vec_release(&answer->notes);
	profile_free(answer->texts);
}

void answers_release(answer_list *answers)
{
	vec_for_each(answer, answers)
		answer_release(answer);
	vec_release(answers);
}
