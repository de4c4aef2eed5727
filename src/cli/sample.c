// SPDX-License-Identifier: MIT
/* Plain ktally: sample, aggregate, print. */
#include "gate.h"

#include <inttypes.h>

struct sampler {
	struct run run;
	output_list outputs;
	struct ledger ledger;
	struct gate gate;
};

static void sampler_release(struct sampler *sampler)
{
	run_close(&sampler->run);
	/* If one output ended the run by failing, the others still get their last intervals. */
	error_free(outputs_finish(&sampler->outputs));
	outputs_release(&sampler->outputs);
	debuginfo_free(sampler->run.debuginfo);
	vec_release(&sampler->ledger.accounts);
	gate_release(&sampler->gate);
}

static void show_status(struct run *run)
{
	const struct profile *profile = session_profile(run->session);
	AUTO_BUFFER struct buffer line = {};
	uint64_t samples = 0, lost = 0;

	vec_for_each(table, &profile->tables) {
		samples += table_samples(*table);
		lost += table_lost(*table);
	}
	buffer_printf(&line, "ktally: %" PRIu64 " s, %" PRIu64 " sample%s",
		      (uint64_t)((clock_monotonic_ns() - run->start_ns) / NS_PER_S), samples,
		      plural(samples));
	if (lost)
		buffer_printf(&line, ", %" PRIu64 " lost", lost);
	buffer_puts(&line, "; Ctrl-C to stop and report");
	console_status(run->console, line.text);
}

static struct error *write_report(struct sampler *sampler, const struct profile *profile)
{
	AUTO(profile_guard)
	struct profile *lined =
		lines_if_wanted(profile, sampler->run.options, sampler->run.debuginfo);

	console_status(sampler->run.console, NULL);
	return outputs_write_with_lines(&sampler->outputs, profile, lined);
}

static struct error *end_interval(struct sampler *sampler)
{
	AUTO(profile_guard) struct profile *profile = session_take_profile(sampler->run.session);

	ledger_add(&sampler->ledger, profile);
	TRY(write_report(sampler, profile));
	gate_add_accounts(&sampler->gate, profile);
	gate_judge(&sampler->gate, &sampler->gate.fresh);
	return NULL;
}

static struct error *sample_until_end(struct sampler *sampler)
{
	struct run *run = &sampler->run;
	enum run_step step;

	/* A command that ends within the second has the terminal to itself. */
	if (!run->child.pid)
		show_status(run);
	for (;;) {
		TRY(run_next(run, -1, &step));
		if (step == RUN_END)
			return NULL;
		/* In a series, no sample may be reported twice: SIGUSR1 ends the interval early. */
		if (step == RUN_INTERVAL || (step == RUN_REPORT && run->options->interval_ns))
			TRY(end_interval(sampler));
		else if (step == RUN_REPORT)
			TRY(write_report(sampler, session_profile(run->session)));
		else
			show_status(run);
		outputs_checkpoint(&sampler->outputs, session_profile(run->session),
				   &run->console->log);
	}
}

struct error *sample_run(struct options *options, struct console *console, int *status)
{
	AUTO(sampler_release)
	struct sampler sampler = {
		.run = { .options = options, .console = console, .outputs = &sampler.outputs },
	};
	struct run *run = &sampler.run;
	struct error *error;
	int command_status, gate_status;

	TRY(query_from_options(&run->query, options, &console->log));
	gate_open(&sampler.gate, options, &console->log);
	TRY(gate_widen(&sampler.gate, &run->query));
	TRY(debuginfo_from_options(options, console, &run->debuginfo));
	TRY(outputs_open(&sampler.outputs, options, &console->log));
	TRY(outputs_quote_source(&sampler.outputs, options, run->debuginfo));
	TRY(run_open(run));
	gate_observe(&sampler.gate, run->session);
	error = run_start(run);
	if (error) {
		*status = run->child.status;
		return error;
	}
	TRY(sample_until_end(&sampler));

	command_status = run_end_command(run);
	TRY(end_interval(&sampler));
	TRY(outputs_finish(&sampler.outputs));
	print_cost(run->session, &console->log);
	print_summary(&sampler.ledger, &run->query, &console->log);
	gate_status = gate_finish(&sampler.gate);
	*status = command_status ?: gate_status;
	return NULL;
}
