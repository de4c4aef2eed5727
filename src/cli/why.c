// SPDX-License-Identifier: MIT
/* ktally why: watches a target or reads captures, and answers. */
#include "cli.h"

#include <string.h>
#include <unistd.h>

#define SLOW_FREQUENCY 97
#define FAST_FREQUENCY 199
#define FEW_THREADS 1024

struct asker {
	struct run run;
	struct fail_if fail_if;
};

/* A capture gets the profile as it was recorded, and the other outputs what --by makes of it. */
static struct error *finish(struct asker *asker)
{
	struct run *run = &asker->run;
	int command_status = run_end_command(run), outcome;
	AUTO(profile_guard) struct profile *recorded = run_take_interval(run);
	AUTO(profile_guard)
	struct profile *shown = run->options->keys.count ? profile_copy(recorded) : NULL;
	struct view view = { &asker->fail_if, run->options, &run->console->log,
			     .debuginfo = run->debuginfo };

	console_status(run->console, NULL);
	TRY(view_apply_for_sum(&view, shown ? &shown : &recorded, false));
	TRY(outputs_write(&run->outputs, recorded, shown));
	TRY(outputs_finish(&run->outputs));
	run_print_cost(run);
	report_all_gaps(recorded, &run->console->log);
	fail_if_judge(&asker->fail_if, &asker->fail_if.fresh);
	outcome = (int)fail_if_finish(&asker->fail_if);
	run->status = command_status ?: outcome;
	return NULL;
}

static struct error *take_step(void *context, enum run_step step)
{
	struct asker *asker = context;
	struct run *run = &asker->run;

	if (step == RUN_END)
		return finish(asker);
	if (step == RUN_OPENED || (step == RUN_STARTED && run->child.pid))
		return NULL;
	run_show_status(run);
	outputs_checkpoint(&run->outputs, session_profile(run->session), &run->console->log);
	return NULL;
}

/* The clock costs more than all else, so it is fast only for a run that may be short. */
static uint64_t frequency_for(const struct options *options)
{
	bool is_long = options->duration_ns >= WHY_DURATION_NS && !options->child_argv.len;

	return options->frequency ?: is_long ? SLOW_FREQUENCY : FAST_FREQUENCY;
}

static struct error *make_query(struct query *query, const struct options *options,
				const struct log *log)
{
	/* A running target seldom adds many, and each takes 9 KiB that must be cleared. */
	query->new_threads = options->child_argv.len ? 0 : FEW_THREADS;
	TRY(query_target_from_options(query, options, log));
	TRY(why_check_keys(&options->keys)); /* better now than after the run */
	return query_add_why(query, frequency_for(options), log);
}

static struct error *watch(struct options *options, struct console *console, int *status)
{
	struct asker asker = { .run = { .options = options, .console = console } };
	struct run *run = &asker.run;
	struct error *error;

	options->descendants |= options->pids.len && !options->no_children;
	if (!options->duration_ns && !options->child_argv.len)
		options->duration_ns = WHY_DURATION_NS;
	asker.fail_if = fail_if_from_options(options, &console->log);
	error = make_query(&run->query, options, &console->log) ?: run_loop(run, take_step, &asker);
	*status = run->status;
	run_close(run);
	fail_if_release(&asker.fail_if);
	return error;
}

/* ---- Captures ---- */

struct reader {
	struct view view;
	struct fail_if fail_if;
	output_list outputs;
	profile_list runs;
	answer_list answers;
	int status;
};

static void reader_release(struct reader *reader)
{
	answers_release(&reader->answers);
	profiles_release(&reader->runs);
	outputs_release(&reader->outputs);
	fail_if_release(&reader->fail_if);
	view_release(&reader->view);
}

/* Each is judged by itself, so one sick host among many makes a condition hold. */
static struct error *answer_file(struct reader *reader, const char *path)
{
	struct view *view = &reader->view;
	struct asking asking = asking_for(view->options, path, view->debuginfo, &view->arena);
	size_t known = reader->runs.len;

	TRY(input_load(path, view->options, view->log, &reader->runs));
	for (size_t i = known; i < reader->runs.len; i++) {
		struct error *error = view_apply(view, &reader->runs.at[i]);
		int status;

		if (error)
			return error_prefix(error, "%s", input_name(path));
		report_all_gaps(reader->runs.at[i], view->log);
		status = judge_alone(&reader->fail_if, input_name(path));
		reader->status = MAX(reader->status, status);
		/* A run that is alone goes to the outputs as it is, and they answer it. */
		if (view->options->operands.len == 1 && reader->runs.len == 1)
			break;
		why_answer(reader->runs.at[i], &asking,
			   vec_push(&reader->answers, (struct answer){}));
		reader->answers.at[i].source = input_name(path);
	}
	return NULL;
}

static struct error *check_reading(const struct options *options)
{
	const char *first = options->operands.at[0];

	if (options->pids.len || options->tids.len || options->comm || options->cgroup ||
	    options->whole_system || options->no_children || options->descendants ||
	    options->user || options->duration_ns || options->frequency || options->max_stacks ||
	    options->child_argv.len)
		return error_remedy(
			error_usage("'%s' would be a capture, which takes no target, time or rate",
				    first),
			"A program to run goes after --, as in: ktally why -- %s", first);
	if (strcmp(first, "-") != 0 && !text_ends(first, ".ktally") && access(first, F_OK))
		return error_remedy(error_usage("there is no capture '%s'", first),
				    "A program to run goes after --, and a process after -p.");
	return NULL;
}

static struct error *read_captures(struct options *options, struct console *console, int *status)
{
	AUTO(reader_release) struct reader reader = {};

	TRY(check_reading(options));
	if (options->keys.count)
		return report_run(options, console, status);
	TRY(view_open(&reader.view, options, console));
	reader.fail_if = fail_if_from_options(options, &console->log);
	reader.view.fail_if = &reader.fail_if;
	TRY(outputs_from_options(&reader.outputs, options, reader.view.debuginfo, &console->log));
	vec_for_each(path, &options->operands)
		TRY(answer_file(&reader, *path));
	answers_compare(&reader.answers);
	TRY(reader.runs.len == 1 ? outputs_write(&reader.outputs, reader.runs.at[0], NULL) :
				   outputs_write_answers(&reader.outputs, &reader.answers));
	TRY(outputs_finish(&reader.outputs));
	*status = reader.status;
	return NULL;
}

struct error *why_run(struct options *options, struct console *console, int *status)
{
	return (options->operands.len ? read_captures : watch)(options, console, status);
}
