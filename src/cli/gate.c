// SPDX-License-Identifier: MIT
#include "gate.h"
#include "calls.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

static size_t condition_count(const struct gate *gate)
{
	return gate->options->conditions.len;
}

/* `place` is an index in the evidence and the standings. */
static const struct condition *condition_at(const struct gate *gate, size_t place)
{
	return &gate->options->conditions.at[place % condition_count(gate)];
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

/* As in a merge, the tables of cycles count only if every profile has them. */
static void note_calls_tables(struct evidence *evidence, size_t count)
{
	if (count)
		evidence->calls_tables = MIN(evidence->calls_tables ?: count, count);
}

void evidence_move(struct evidence *sum, struct evidence *more)
{
	for (size_t place = 0; place < more->list.len; place++)
		measurement_add(measurement_at(sum, place), &more->list.at[place]);
	note_calls_tables(sum, more->calls_tables);
	sum->start_ns = sum->start_ns ?: more->start_ns;
	sum->duration_ns += more->duration_ns;
	evidence_release(more);
}

void gate_open(struct gate *gate, const struct options *options, const struct log *log)
{
	*gate = (struct gate){ .options = options, .log = log };
	vec_for_each(condition, &options->conditions) {
		if (condition->subject == SUBJECT_SYSCALL)
			check_syscall_name(condition, log);
	}
}

void gate_release(struct gate *gate)
{
	vec_release(&gate->standings);
	evidence_release(&gate->fresh);
	evidence_release(&gate->previous);
	evidence_release(&gate->brief);
	arena_release(&gate->arena);
}

struct error *gate_widen(const struct gate *gate, struct query *query)
{
	bool has_calls = gate->options->command->bit == IN_SYSCALLS;
	size_t of_samples = condition_table_of_code(query->aggregations.len);

	vec_for_each(condition, &gate->options->conditions) {
		enum key_kind kind = condition_key(condition);

		for (size_t i = 0; kind != KEY_KINDS && i < query->aggregations.len; i++) {
			if (!has_calls || i == of_samples)
				TRY(query_add_hidden_key(query, i, kind));
		}
	}
	return NULL;
}

static void add_row(void *context, size_t table, const struct table_spec *spec,
		    const union cell *key, const struct totals *totals)
{
	struct gate *gate = context;
	size_t count = condition_count(gate);

	for (size_t place = table * count; place < (table + 1) * count; place++)
		measure_row(measurement_at(&gate->fresh, place), condition_at(gate, place), spec,
			    key, totals);
}

void gate_observe(struct gate *gate, struct session *session)
{
	if (condition_count(gate))
		session_observe(session, add_row, gate);
}

static void add_standing(struct gate *gate, const struct profile *profile, size_t place)
{
	size_t table = place / condition_count(gate);
	const struct table_spec *spec = &profile->tables.at[table]->spec;
	struct standing standing = { .spec = { .measure = spec->measure, .period = spec->period } };

	standing.title = arena_text(&gate->arena, spec_title(spec), strlen(spec_title(spec)));
	vec_push(&gate->standings, standing);
}

void gate_add_accounts(struct gate *gate, const struct profile *profile)
{
	size_t count = condition_count(gate);
	struct utsname system;

	for (size_t place = 0; place < profile->tables.len * count; place++) {
		struct measurement *measurement = measurement_at(&gate->fresh, place);

		if (place == gate->standings.len)
			add_standing(gate, profile, place);
		measure_accounts(measurement, condition_at(gate, place),
				 profile->tables.at[place / count]);
		gate->standings.at[place % count].was_seen |= measurement->part.count > 0;
	}
	if (profile_has_calls(profile))
		note_calls_tables(&gate->fresh, profile->tables.len);
	gate->fresh.start_ns = profile->origin.start_ns;
	gate->fresh.duration_ns = profile->origin.duration_ns;
	gate->is_of_this_kernel =
		!uname(&system) && !text_compare(profile->origin.kernel, system.release);
}

void gate_add_recorded(struct gate *gate, const struct profile *profile)
{
	for (size_t i = 0; condition_count(gate) && i < profile->tables.len; i++) {
		const struct table *table = profile->tables.at[i];

		vec_for_each(row, &table->rows)
			add_row(gate, i, &table->spec, (*row)->key, &(*row)->totals);
	}
	gate_add_accounts(gate, profile);
}

/* Not at the start: the list of names is slow to read, and the command may load the module. */
static void check_names(struct gate *gate)
{
	for (size_t i = 0; i < MIN(condition_count(gate), gate->standings.len); i++) {
		const struct condition *condition = condition_at(gate, i);

		if (condition_key(condition) == KEY_STACK && !gate->standings.at[i].was_seen)
			check_code_name(condition, gate->is_of_this_kernel, gate->log);
	}
	gate->has_checked_names = true;
}

static void announce(const struct gate *gate, size_t place, double figure, uint64_t start_ns)
{
	const struct condition *condition = condition_at(gate, place);
	AUTO_BUFFER struct buffer when = {};

	if (start_ns && (gate->options->interval_ns || gate->previous.list.len)) {
		buffer_puts(&when, " in the interval from ");
		format_time(&when, start_ns);
	}
	log_say(gate->log, LOG_WARNING, "--fail-if %s holds: it is %.*f%s for %s%s",
		condition->text, condition->is_share ? 2 : 0, figure,
		condition->is_share ? "%" : "", gate->standings.at[place].title,
		buffer_text(&when));
}

/* With `is_tail`, the report before is added wherever more samples make for a fairer answer. */
static void judge(struct gate *gate, struct evidence *evidence, bool is_tail)
{
	for (size_t place = 0; place < gate->standings.len; place++) {
		const struct condition *condition = condition_at(gate, place);
		struct standing *standing = &gate->standings.at[place];
		struct measurement measurement = *measurement_at(evidence, place);
		enum judgement judgement;
		double figure;

		if (evidence->calls_tables && !condition_is_about(condition, evidence->calls_tables,
								  place / condition_count(gate)))
			continue;
		if (is_tail && (condition->is_share || condition->is_below))
			measurement_add(&measurement, measurement_at(&gate->previous, place));
		judgement = condition_judge(condition, &standing->spec, &measurement, &figure);
		standing->reports[judgement]++;
		if (judgement == JUDGED_TRUE && !standing->is_holding)
			announce(gate, place, figure, evidence->start_ns);
		standing->is_holding = judgement == JUDGED_TRUE;
	}
	evidence_release(&gate->previous);
	evidence_move(&gate->previous, evidence);
}

/*
 * The end of a run can leave an interval of a few samples, which would fail `samples<100` and
 * many a share by chance. So a brief interval waits, until it is known whether it was the last.
 */
void gate_judge(struct gate *gate, struct evidence *evidence)
{
	if (gate->brief.list.len)
		judge(gate, &gate->brief, false);
	if (evidence->duration_ns < gate->previous.duration_ns / 10 * 9)
		evidence_move(&gate->brief, evidence);
	else
		judge(gate, evidence, false);
	if (!gate->has_checked_names && gate->options->command->bit != IN_REPORT)
		check_names(gate);
}

static const char *obstacle(const struct condition *condition, enum judgement judgement)
{
	if (judgement == UNJUDGED_TOO_FEW)
		return "there are too few samples; sample for longer, or more often";
	if (judgement == UNJUDGED_LOST)
		return "the samples that were lost could decide it";
	if (condition->subject == SUBJECT_SYSCALL)
		return "system calls were not recorded; record with syscall added to --by";
	if (condition->subject < SUBJECT_FUNC)
		return "the input does not say which samples were in the kernel";
	return "too many samples lack a whole stack with names; record as root, without --depth, "
	       "and with stack in --by, or for system calls with --syscall";
}

static int conclude(const struct gate *gate, size_t place)
{
	const struct condition *condition = condition_at(gate, place);
	const struct standing *standing = &gate->standings.at[place];
	const uint64_t *reports = standing->reports;
	uint64_t all = 0;

	for (size_t i = 0; i < ARRAY_SIZE(standing->reports); i++)
		all += reports[i];
	if (!all) /* the condition is not about this table */
		return STATUS_OK;
	for (enum judgement i = JUDGED_TRUE; i < ARRAY_SIZE(standing->reports); i++) {
		AUTO_BUFFER struct buffer when = {};

		if (all > 1)
			buffer_printf(&when, " in %" PRIu64 " of %" PRIu64 " intervals", reports[i],
				      all);
		if (reports[i] && i != JUDGED_TRUE)
			log_say(gate->log, LOG_WARNING,
				"--fail-if %s cannot be judged for %s%s: %s", condition->text,
				standing->title, buffer_text(&when), obstacle(condition, i));
		else if (reports[i] && all > 1)
			log_say(gate->log, LOG_WARNING, "--fail-if %s held for %s%s",
				condition->text, standing->title, when.text);
	}
	if (reports[JUDGED_TRUE])
		return STATUS_HELD;
	/* A target may well be quiet for an interval or two. */
	return reports[UNJUDGED_LOST] || reports[UNJUDGED_UNCLEAR] || !reports[JUDGED_FALSE] ?
		       STATUS_FAILED :
		       STATUS_OK;
}

int gate_finish(struct gate *gate)
{
	int status = STATUS_OK;

	if (gate->brief.list.len)
		judge(gate, &gate->brief, true);
	if (!gate->has_checked_names)
		check_names(gate);
	for (size_t place = 0; place < gate->standings.len; place++) {
		int own = conclude(gate, place);

		status = MAX(status, own);
	}
	return status;
}
