// SPDX-License-Identifier: MIT
/* Plain ktally and `ktally syscalls`: sample, aggregate, print. */
#include "cli.h"

struct sampler {
	struct run run;
	struct fail_if fail_if;
	double other_share;
};

static void observe(struct sampler *sampler)
{
	struct run *run = &sampler->run;

	vec_for_each(output, &run->outputs.list)
		output->options.other_share = &sampler->other_share;
	if (run->options->conditions.len)
		session_observe(run->session, fail_if_add_row, &sampler->fail_if);
}

static struct error *end_interval(struct sampler *sampler)
{
	AUTO(profile_guard) struct profile *profile = run_take_interval(&sampler->run);

	TRY(run_report(&sampler->run, profile));
	fail_if_add_accounts(&sampler->fail_if, profile);
	fail_if_judge(&sampler->fail_if, &sampler->fail_if.fresh);
	return NULL;
}

static struct error *finish(struct sampler *sampler)
{
	struct run *run = &sampler->run;
	int command_status = run_end_command(run), outcome;

	TRY(end_interval(sampler));
	TRY(outputs_finish(&run->outputs));
	run_print_cost(run);
	run_suggest_why(run, sampler->other_share);
	run_summarize(run);
	outcome = (int)fail_if_finish(&sampler->fail_if);
	run->status = command_status ?: outcome;
	return NULL;
}

static struct error *take_step(void *context, enum run_step step)
{
	struct sampler *sampler = context;
	struct run *run = &sampler->run;

	if (step == RUN_OPENED)
		observe(sampler);
	/* A command that ends within the second has the terminal to itself. */
	if (step == RUN_OPENED || (step == RUN_STARTED && run->child.pid))
		return NULL;
	if (step == RUN_END)
		return finish(sampler);
	/* In a series, no sample may be reported twice: SIGUSR1 ends the interval early. */
	if (step == RUN_INTERVAL || (step == RUN_REPORT && run->options->interval_ns))
		TRY(end_interval(sampler));
	else if (step == RUN_REPORT)
		TRY(run_report(run, session_profile(run->session)));
	else
		run_show_status(run);
	outputs_checkpoint(&run->outputs, session_profile(run->session), &run->console->log);
	return NULL;
}

struct error *sample_run(struct options *options, struct console *console, int *status)
{
	struct sampler sampler = { .run = { .options = options, .console = console } };
	struct run *run = &sampler.run;
	struct error *error = query_from_options(&run->query, options, &console->log);

	if (!error) {
		sampler.fail_if = fail_if_from_options(options, &console->log);
		error = query_add_keys_of_conditions(&run->query, &options->conditions) ?:
				run_loop(run, take_step, &sampler);
	}
	*status = run->status;
	run_close(run);
	fail_if_release(&sampler.fail_if);
	return error;
}
