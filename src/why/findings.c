// SPDX-License-Identifier: MIT
/* Each pattern in turn claims the time that it fits, if that is enough for a finding. */
#include "internal.h"

#include <string.h>

#define FEWEST_SAMPLES 25 /* for an answer */
#define FEWEST_IN_FINDING 8
#define EXACT_ENOUGH_NS (20 * NS_PER_MS) /* of waits, which are timed and need no samples */
/* Among many threads with little to do, one that is busy has a small share. */
#define MUCH_OF_RUN 0.25
#define MUCH_OF_WORK 0.25

/* The more particular come first, and the general method last. */
/* clang-format off */
static const struct pattern *const patterns[] = {
	&cpu_throttled, &cpu_starvation, &memory_reclaim, &writeback, &contended_lock, &kernel_lock,
	&softirq_load, &hot_module, &process_churn, &tlb_shootdowns,
	&frequent_sync, &short_connections, &failed_lookups, &busy_polling, &tiny_io,
	&heap_trimming, &fault_storm, &tlb_misses,
	&disk_wait, &network_wait, &pipe_wait, &other_wait, &cpu_wait, &kernel_time,
	&user_code, &idleness,
};
/* clang-format on */

struct error *why_check_kind(const char *kind)
{
	struct suggestion suggestion = { .word = kind };
	AUTO_BUFFER struct buffer all = {};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		if (!strcmp(kind, patterns[i]->kind))
			return NULL;
		suggestion_offer(&suggestion, patterns[i]->kind);
		buffer_printf(&all, "%s%s", i ? ", " : "", patterns[i]->kind);
	}
	return error_remedy(error_usage("'%s' is no kind of finding", kind),
			    "Did you mean '%s'? The kinds are %s.", suggestion.nearest, all.text);
}

/* The slices that one pattern fits, and that have one subject. */
struct claim {
	const char *subject;
	slice_list slices;
	double ns, waiting_ns, timed_ns, samples;
};

struct claims {
	VEC(struct claim *) list;
	struct hashset by_subject;
	struct claim rest;
};

static void claim_add(struct claim *claim, struct slice *slice)
{
	vec_push(&claim->slices, slice);
	claim->ns += slice_weight(slice);
	claim->waiting_ns += slice->waiting_ns;
	claim->samples += slice->samples;
	if (slice->state != STATE_RUNNING)
		claim->timed_ns += slice_weight(slice);
}

static struct claim *claim_for(struct why *why, struct claims *claims, const char *subject)
{
	struct claim *claim =
		subject ? hashset_get(&claims->by_subject, (uintptr_t)subject) : &claims->rest;

	if (!claim) {
		claim = *vec_push(&claims->list, ARENA_NEW(&why->texts->arena, struct claim));
		claim->subject = subject;
		hashset_put(&claims->by_subject, (uintptr_t)subject, claim);
	}
	return claim;
}

static double most_of_one_thread(const struct claim *claim)
{
	double most = 0;

	vec_for_each(slice, &claim->slices)
		(*slice)->thread->claimed_ns = 0;
	vec_for_each(slice, &claim->slices) {
		(*slice)->thread->claimed_ns += slice_weight(*slice);
		most = MAX(most, (*slice)->thread->claimed_ns);
	}
	return most;
}

static bool is_enough(const struct why *why, const struct pattern *pattern,
		      const struct claim *claim)
{
	double least = pattern->least ?: LEAST_SHARE;

	if (!claim->subject && pattern->least_together)
		least = pattern->least_together;
	if (!claim->ns || least > 1 ||
	    (claim->samples < FEWEST_IN_FINDING && claim->timed_ns < claim->ns / 2))
		return false;
	return claim->ns >= least * why->at_work_ns ||
	       (pattern != &idleness && claim->ns >= MUCH_OF_WORK * why->busy_ns &&
		most_of_one_thread(claim) >= MUCH_OF_RUN * why->duration_ns);
}

static void tell(struct why *why, const struct pattern *pattern, const struct claim *claim,
		 const char *title, struct answer *answer)
{
	const struct asking *asking = why->asking;
	bool is_plain = pattern == &user_code || pattern == &idleness;
	struct finding finding = {
		.kind = pattern->kind,
		.title = title,
		.is_pattern = pattern->advice,
		.share = claim->ns / why->at_work_ns,
		.waiting_share = claim->waiting_ns / why->at_work_ns,
		.advice = pattern->advice ?: "No known fault: this may be the work itself.",
		.keys = pattern->keys,
		.next = why_format(why, "%s --by finding,%s -f tree%s",
				   asking->before ?: "ktally why", pattern->keys,
				   asking->after ?: ""),
	};
	struct story story = { why, &finding, &claim->slices, .subject = claim->subject };

	story_begin(&story);
	pattern->tell(&story);
	story_end(&story);
	vec_push(is_plain ? &answer->rest : &answer->findings, finding);
}

/* Returns false if the claim is too small, and so may yet join others. */
static bool grant(struct why *why, const struct pattern *pattern, const struct claim *claim,
		  struct answer *answer)
{
	const char *title;

	if (!is_enough(why, pattern, claim))
		return false;
	if (pattern->is_idleness && pattern->is_idleness(why, &claim->slices)) {
		vec_for_each(slice, &claim->slices) {
			if ((*slice)->state == STATE_SLEEPING)
				(*slice)->activity = ACTIVITY_IDLE;
		}
		return true;
	}
	title = why_format(why, "%s%s%s", pattern->kind, claim->subject ? " " : "",
			   claim->subject ?: "");
	vec_for_each(slice, &claim->slices)
		(*slice)->finding = title;
	if (answer)
		tell(why, pattern, claim, title, answer);
	return true;
}

/* Subjects that are too small by themselves may make one finding together. */
static void try_pattern(struct why *why, const struct pattern *pattern, struct answer *answer)
{
	struct claims claims = {};

	for (size_t i = 0; pattern->mark && i < why->slices.len; i++)
		pattern->mark(why, why->slices.at[i]);
	vec_for_each(at, &why->slices) {
		struct slice *slice = *at;

		if (!slice->finding && slice_weight(slice) &&
		    (slice->activity == ACTIVITY_IDLE) == (pattern == &idleness) &&
		    pattern->matches(why, slice))
			claim_add(claim_for(why, &claims,
					    pattern->subject ? pattern->subject(why, slice) : NULL),
				  slice);
	}
	vec_for_each(claim, &claims.list) {
		if (!grant(why, pattern, *claim, answer)) {
			vec_for_each(slice, &(*claim)->slices)
				claim_add(&claims.rest, *slice);
		}
		vec_release(&(*claim)->slices);
	}
	grant(why, pattern, &claims.rest, answer);
	vec_release(&claims.rest.slices);
	vec_release(&claims.list);
	hashset_release(&claims.by_subject);
}

static bool has_enough(const struct why *why)
{
	double samples = 0, timed_ns = 0, running_ns = 0;

	vec_for_each(slice, &why->slices) {
		if (!(*slice)->thread->is_at_work)
			continue;
		samples += (*slice)->samples;
		*((*slice)->state == STATE_RUNNING ? &running_ns : &timed_ns) += (*slice)->ns;
	}
	return samples >= FEWEST_SAMPLES || (timed_ns >= EXACT_ENOUGH_NS && timed_ns >= running_ns);
}

/* The hooks, ktally's own turns on the CPU, and the kernel's records of forks and mappings. */
static bool is_own_cost(const struct slice *slice)
{
	return is(slice->call, MARKER_TRACING) || is(slice->waker, MARKER_TRACING) ||
	       (slice->state == STATE_RUNNING &&
		stack_has(slice->stack,
			  NAMES("perf_event_task*", "perf_event_mmap*", "perf_event_comm*",
				"perf_iterate_sb", "perf_pending_*", "bpf_trace_run*")));
}

void findings_assign(struct why *why, struct answer *answer)
{
	vec_for_each(slice, &why->slices) {
		if (is_own_cost(*slice))
			(*slice)->finding = MARKER_TRACING;
	}
	for (size_t i = 0; why->is_judged && i < ARRAY_SIZE(patterns); i++)
		try_pattern(why, patterns[i], answer);
	vec_for_each(slice, &why->slices)
		(*slice)->finding = (*slice)->finding	   ?:
					    why->is_judged ? MARKER_NONE :
							     MARKER_UNKNOWN;
}

/* If no thread is at work, the answer is about those that woke at all; or failing that, about all. */
static void stand_in_if_idle(struct why *why)
{
	why->is_idle = !why->at_work_ns;
	vec_for_each(thread, &why->threads) {
		if (why->is_idle && ((*thread)->busy_ns || !why->busy_ns)) {
			(*thread)->is_at_work = true;
			why->at_work_ns += (*thread)->life_ns;
		}
	}
}

void why_open(struct why *why, const struct profile *profile, const struct asking *asking)
{
	*why = (struct why){ .profile = profile,
			     .asking = asking,
			     .texts = profile_new(&profile->origin),
			     .duration_ns = (double)MAX(profile->origin.duration_ns, 1) };
	calls_index(why);
	slices_read(why);
	slices_spread(why);
	locks_recognize(why);
	activities_assign(why);
	waits_follow(why);
	stand_in_if_idle(why);
	why->is_judged = has_enough(why);
}

void why_release(struct why *why)
{
	traces_release(why);
	vec_release(&why->slices);
	vec_release(&why->threads);
	hashset_release(&why->threads_by_id);
	hashset_release(&why->rates);
	hashset_release(&why->marks);
	profile_free(why->texts);
}
