// SPDX-License-Identifier: MIT
/* ktally report: prints captures again, regrouped, cut by time or added up. */
#include "cli.h"

#include <stdlib.h>

/* The intervals, of any file, whose middles fall in one period of -i. Without -i, all of them. */
struct period {
	int64_t number;
	struct merge merge;
	struct evidence evidence;
};

struct reporter {
	const struct options *options;
	struct view view;
	output_list outputs;
	struct fail_if fail_if;
	bool is_replay; /* each interval of one file is passed on as it comes */
	/* Only with -i. If all is in order, each period is written when the next begins. */
	struct survey survey;
	bool has_lines;
	size_t runs;
	uint64_t first_start_ns;
	VEC(struct period *) periods;
	struct hashset periods_by_number;
	struct capture_sum sum; /* of the only period, if profiles go into it as they are */
	struct merge
		accounts; /* of every profile, so it finds one that does not go with the others */
	struct error *write_error;
	const char *input; /* the name of the one in hand */
	int status; /* of the runs that were judged alone */
};

static void forget_periods(struct reporter *reporter)
{
	vec_for_each(period, &reporter->periods) {
		merge_release(&(*period)->merge);
		evidence_release(&(*period)->evidence);
		free(*period);
	}
	vec_release(&reporter->periods);
	hashset_release(&reporter->periods_by_number);
}

static void reporter_release(struct reporter *reporter)
{
	forget_periods(reporter);
	merge_release(&reporter->accounts);
	outputs_release(&reporter->outputs);
	fail_if_release(&reporter->fail_if);
	view_release(&reporter->view);
	error_free(reporter->write_error);
}

/* The outputs that are still sound carry on, so a failure is kept for the end. */
static void write_report(struct reporter *reporter, const struct profile *profile,
			 const struct profile *lined)
{
	struct error *error;

	vec_for_each(output, &reporter->outputs.list) {
		output->options.is_interval |= reporter->is_replay;
		output->options.shows_lines |= reporter->has_lines;
	}
	error = outputs_write(&reporter->outputs, profile, lined);
	if (reporter->write_error)
		error_free(error);
	else
		reporter->write_error = error;
}

static struct error *replay(struct reporter *reporter, struct profile **profile)
{
	AUTO(profile_guard) struct profile *lined = NULL;

	TRY(view_apply(&reporter->view, profile));
	TRY(merge_accounts(&reporter->accounts, *profile));
	lined = lines_if_wanted(*profile, reporter->options, reporter->view.debuginfo);
	write_report(reporter, *profile, lined);
	fail_if_judge(&reporter->fail_if, &reporter->fail_if.fresh);
	return NULL;
}

static int earlier_first(const void *a, const void *b)
{
	return COMPARE((*(struct period *const *)a)->number, (*(struct period *const *)b)->number);
}

static void write_periods(struct reporter *reporter)
{
	/* That one input holds several captures, end to end, shows only at its end. */
	bool was_concatenated = reporter->options->operands.len == 1 &&
				MAX(reporter->runs, reporter->survey.runs) > 1;

	vec_sort(&reporter->periods, earlier_first);
	vec_for_each(period, &reporter->periods) {
		const struct profile *sum = (*period)->merge.sum;
		AUTO(profile_guard)
		struct profile *named = was_concatenated ? profile_by_name(sum) : NULL;

		write_report(reporter, named ?: sum, NULL);
		fail_if_judge(&reporter->fail_if, &(*period)->evidence);
	}
	forget_periods(reporter);
}

static struct period *period_of(struct reporter *reporter, const struct origin *origin)
{
	int64_t length = (int64_t)reporter->options->interval_ns;
	int64_t middle = (int64_t)(interval_middle_ns(origin) - reporter->first_start_ns);
	int64_t number = length ? middle / length - (middle % length < 0) : 0;
	struct period *period = hashset_get(&reporter->periods_by_number, number);

	if (!period) {
		if (reporter->survey.is_in_order)
			write_periods(reporter);
		period = *vec_push(&reporter->periods, NEW(struct period));
		period->number = number;
		hashset_put(&reporter->periods_by_number, number, period);
	}
	return period;
}

/* `ktally why --by` adds its runs up, but judges each, as it does without --by. */
static void take_evidence(struct reporter *reporter, struct period *period)
{
	int status = STATUS_OK;

	if (reporter->options->command->bit == IN_WHY)
		status = judge_alone(&reporter->fail_if, reporter->input);
	else
		evidence_move(&period->evidence, &reporter->fail_if.fresh);
	reporter->status = MAX(reporter->status, status);
}

/* Whether this profile, and any with such tables, goes into one sum with all its rows unchanged. */
static bool is_added_whole(const struct reporter *reporter, const struct profile *profile)
{
	const struct options *options = reporter->options;

	return view_keeps(&reporter->view, profile) &&
	       !(options->interval_ns || options->from.is_set || options->to.is_set ||
		 profile_roles(profile) & ROLE_BIT(ROLE_CALL_COUNTS));
}

static struct error *take_profile(void *context, struct profile *given,
				  const struct capture_notes *notes, bool begins_run)
{
	AUTO(profile_guard) struct profile *profile = given;
	struct reporter *reporter = context;
	const struct options *options = reporter->options;
	bool is_alone = options->operands.len == 1;
	struct period *period;

	if (!reporter->runs) {
		reporter->first_start_ns = profile->origin.start_ns;
		reporter->is_replay = is_alone && notes->is_interval && !options->wants_sum &&
				      !options->interval_ns;
	}
	reporter->runs += begins_run;
	reporter->has_lines |= notes->has_lines;
	if (reporter->is_replay)
		return replay(reporter, &profile);
	TRY(view_apply_for_sum(&reporter->view, &profile, !is_alone && !profile->lender));
	/* Their threads and their rates do not add up. */
	if (reporter->runs > 1 && why_can_answer(profile))
		return error_remedy(
			error_new("several runs of ktally why have no one answer"),
			"Compare them with ktally why, or add their rows up with -e wall.");
	TRY(merge_accounts(&reporter->accounts, profile));
	period = period_of(reporter, &profile->origin);
	take_evidence(reporter, period);
	TRY(merge_take(&period->merge, TAKE(profile)));
	if (is_added_whole(reporter, period->merge.sum))
		reporter->sum = (struct capture_sum){ period->merge.sum, !is_alone };
	return NULL;
}

static void explain(const struct reporter *reporter, const struct log *log)
{
	const struct profile *all = reporter->accounts.sum;

	if (reporter->runs > 1 && all->origin.host)
		log_say(log, LOG_NOTICE, "%zu captures from %s", reporter->runs, all->origin.host);
	report_accounts(all, "", !reporter->options->quiet, log);
	view_explain(&reporter->view);
}

struct error *report_run(struct options *options, struct console *console, int *status)
{
	AUTO(reporter_release) struct reporter reporter = { .options = options };

	if (options->wants_sum && options->interval_ns)
		return error_usage("--sum makes one report and -i makes many: give one of them");
	if (!options->operands.len)
		vec_push(&options->operands, "-");
	TRY(view_open(&reporter.view, options, console));
	reporter.fail_if = fail_if_from_options(options, &console->log);
	reporter.view.fail_if = &reporter.fail_if;
	TRY(outputs_from_options(&reporter.outputs, options, reporter.view.debuginfo,
				 &console->log));
	reporter.outputs.holds_back = true;
	if (options->interval_ns)
		reporter.survey = input_survey(&options->operands);
	reporter.has_lines = reporter.survey.has_lines;
	vec_for_each(path, &options->operands) {
		reporter.input = input_name(*path);
		TRY(input_read_for_sum(*path, options, &console->log, take_profile, &reporter,
				       &reporter.sum));
	}
	if (!reporter.runs)
		return input_range_is_empty();
	write_periods(&reporter);
	TRY(outputs_finish(&reporter.outputs));
	TRY(TAKE(reporter.write_error));
	explain(&reporter, &console->log);
	*status = reporter.status ?: (int)fail_if_finish(&reporter.fail_if);
	return NULL;
}
