// SPDX-License-Identifier: MIT
/* Judges conditions report by report, and sums up at the end. */
#include "fail_if.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

static size_t condition_count(const struct fail_if *fail_if)
{
	return fail_if->conditions->len;
}

/* `place` is an index in the evidence and the standings. */
static const struct condition *condition_at(const struct fail_if *fail_if, size_t place)
{
	return &fail_if->conditions->at[place % condition_count(fail_if)];
}

static struct measurement *measurement_at(struct evidence *evidence, size_t place)
{
	while (evidence->list.len <= place)
		vec_push(&evidence->list, (struct measurement){});
	return &evidence->list.at[place];
}

void evidence_release(struct evidence *evidence)
{
	vec_release(&evidence->list);
	*evidence = (struct evidence){};
}

void evidence_move(struct evidence *sum, struct evidence *more)
{
	for (size_t place = 0; place < more->list.len; place++)
		measurement_add(measurement_at(sum, place), &more->list.at[place]);
	/* As in a merge, the tables of cycles count only if every profile has them. */
	sum->roles = (sum->roles ?: more->roles) & (more->roles ?: sum->roles);
	sum->start_ns = sum->start_ns ?: more->start_ns;
	sum->duration_ns += more->duration_ns;
	evidence_release(more);
}

void fail_if_release(struct fail_if *fail_if)
{
	vec_release(&fail_if->standings);
	evidence_release(&fail_if->fresh);
	evidence_release(&fail_if->previous);
	evidence_release(&fail_if->brief);
	arena_release(&fail_if->arena);
}

void fail_if_add_row(void *context, size_t table, const struct table_spec *spec,
		     const union cell *key, const struct totals *totals)
{
	struct fail_if *fail_if = context;
	size_t count = condition_count(fail_if);

	for (size_t place = table * count; place < (table + 1) * count; place++)
		measure_row(measurement_at(&fail_if->fresh, place), condition_at(fail_if, place),
			    spec, key, totals);
}

static void add_standing(struct fail_if *fail_if, const struct profile *profile, size_t place)
{
	size_t table = place / condition_count(fail_if);
	const struct table_spec *spec = &profile->tables.at[table]->spec;
	struct standing standing = {
		.spec = { .role = spec->role, .measure = spec->measure, .period = spec->period }
	};

	standing.title = arena_text(&fail_if->arena, spec_title(spec), strlen(spec_title(spec)));
	vec_push(&fail_if->standings, standing);
}

void fail_if_add_accounts(struct fail_if *fail_if, const struct profile *profile)
{
	size_t count = condition_count(fail_if);
	struct utsname system;

	for (size_t place = 0; place < profile->tables.len * count; place++) {
		struct measurement *measurement = measurement_at(&fail_if->fresh, place);

		if (place == fail_if->standings.len)
			add_standing(fail_if, profile, place);
		measure_accounts(measurement, condition_at(fail_if, place),
				 profile->tables.at[place / count]);
		fail_if->standings.at[place % count].was_seen |= measurement->part.count > 0;
	}
	fail_if->fresh.roles = profile_roles(profile);
	fail_if->fresh.start_ns = profile->origin.start_ns;
	fail_if->fresh.duration_ns = profile->origin.duration_ns;
	fail_if->is_of_this_kernel =
		!uname(&system) && !text_compare(profile->origin.kernel, system.release);
}

void fail_if_add_recorded(struct fail_if *fail_if, const struct profile *profile)
{
	for (size_t i = 0; condition_count(fail_if) && i < profile->tables.len; i++) {
		const struct table *table = profile->tables.at[i];

		vec_for_each(row, &table->rows)
			fail_if_add_row(fail_if, i, &table->spec, (*row)->key, &(*row)->totals);
	}
	fail_if_add_accounts(fail_if, profile);
}

/* Not at the start: the list of names is slow to read, and the command may load the module. */
static void check_names(struct fail_if *fail_if)
{
	for (size_t i = 0; i < MIN(condition_count(fail_if), fail_if->standings.len); i++) {
		const struct condition *condition = condition_at(fail_if, i);

		if (condition_key(condition) == KEY_STACK && !fail_if->standings.at[i].was_seen)
			fail_if->check_name(condition, fail_if->is_of_this_kernel, fail_if->log);
	}
	fail_if->has_checked_names = true;
}

static void announce(const struct fail_if *fail_if, size_t place, double figure, uint64_t start_ns)
{
	const struct condition *condition = condition_at(fail_if, place);
	AUTO_BUFFER struct buffer when = {};

	if (start_ns && (fail_if->has_intervals || fail_if->previous.list.len)) {
		buffer_puts(&when, " in the interval from ");
		format_time(&when, start_ns);
	}
	log_say(fail_if->log, LOG_WARNING, "--fail-if %s holds: it is %.*f%s for %s%s",
		condition->text, condition->is_share ? 2 : 0, figure,
		condition->is_share ? "%" : "", fail_if->standings.at[place].title,
		buffer_text(&when));
}

/* With `is_tail`, the report before is added wherever more samples make for a fairer answer. */
static void judge(struct fail_if *fail_if, struct evidence *evidence, bool is_tail)
{
	for (size_t place = 0; place < fail_if->standings.len; place++) {
		const struct condition *condition = condition_at(fail_if, place);
		struct standing *standing = &fail_if->standings.at[place];
		struct measurement measurement = *measurement_at(evidence, place);
		enum judgement judgement;
		double figure;

		if (!condition_is_about(condition, evidence->roles, standing->spec.role))
			continue;
		if (is_tail && (condition->is_share || condition->is_below))
			measurement_add(&measurement, measurement_at(&fail_if->previous, place));
		judgement = condition_judge(condition, &standing->spec, &measurement, &figure);
		standing->reports[judgement]++;
		if (judgement == JUDGED_TRUE && !standing->is_holding)
			announce(fail_if, place, figure, evidence->start_ns);
		standing->is_holding = judgement == JUDGED_TRUE;
	}
	evidence_release(&fail_if->previous);
	evidence_move(&fail_if->previous, evidence);
}

/*
 * The end of a run can leave an interval of a few samples, which would fail `samples<100` and
 * many a share by chance. So a brief interval waits, until it is known whether it was the last.
 */
void fail_if_judge(struct fail_if *fail_if, struct evidence *evidence)
{
	if (fail_if->brief.list.len)
		judge(fail_if, &fail_if->brief, false);
	if (evidence->duration_ns < fail_if->previous.duration_ns / 10 * 9)
		evidence_move(&fail_if->brief, evidence);
	else
		judge(fail_if, evidence, false);
	if (!fail_if->has_checked_names && fail_if->is_live)
		check_names(fail_if);
}

static const char *obstacle(const struct condition *condition, enum judgement judgement)
{
	if (judgement == UNJUDGED_TOO_FEW)
		return "there are too few samples; sample for longer, or more often";
	if (judgement == UNJUDGED_LOST)
		return "the samples that were lost could decide it";
	if (condition->subject == SUBJECT_SYSCALL)
		return "system calls were not recorded; record with syscall added to --by";
	if (condition->subject == SUBJECT_FINDING)
		return "findings need a run of ktally why, with enough samples; watch for longer";
	if (condition->subject < SUBJECT_FUNC)
		return "the input does not say which samples were in the kernel";
	return "too many samples lack a whole stack with names; record as root, without --depth, "
	       "and with stack in --by, or for system calls with --syscall";
}

static enum fail_if_outcome conclude(const struct fail_if *fail_if, size_t place)
{
	const struct condition *condition = condition_at(fail_if, place);
	const struct standing *standing = &fail_if->standings.at[place];
	const uint64_t *reports = standing->reports;
	uint64_t all = 0;

	for (size_t i = 0; i < ARRAY_SIZE(standing->reports); i++)
		all += reports[i];
	if (!all) /* the condition is not about this table */
		return FAIL_IF_PASSED;
	for (enum judgement i = JUDGED_TRUE; i < ARRAY_SIZE(standing->reports); i++) {
		AUTO_BUFFER struct buffer when = {};

		if (all > 1)
			buffer_printf(&when, " in %" PRIu64 " of %" PRIu64 " intervals", reports[i],
				      all);
		if (reports[i] && i != JUDGED_TRUE)
			log_say(fail_if->log, LOG_WARNING,
				"--fail-if %s cannot be judged for %s%s: %s", condition->text,
				standing->title, buffer_text(&when), obstacle(condition, i));
		else if (reports[i] && all > 1)
			log_say(fail_if->log, LOG_WARNING, "--fail-if %s held for %s%s",
				condition->text, standing->title, when.text);
	}
	if (reports[JUDGED_TRUE])
		return FAIL_IF_HELD;
	/* A target may well be quiet for an interval or two. */
	return reports[UNJUDGED_LOST] || reports[UNJUDGED_UNCLEAR] || !reports[JUDGED_FALSE] ?
		       FAIL_IF_UNJUDGED :
		       FAIL_IF_PASSED;
}

enum fail_if_outcome fail_if_finish(struct fail_if *fail_if)
{
	enum fail_if_outcome status = FAIL_IF_PASSED;

	if (fail_if->brief.list.len)
		judge(fail_if, &fail_if->brief, true);
	if (!fail_if->has_checked_names)
		check_names(fail_if);
	for (size_t place = 0; place < fail_if->standings.len; place++) {
		enum fail_if_outcome own = conclude(fail_if, place);

		status = MAX(status, own);
	}
	return status;
}
