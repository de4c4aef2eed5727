// SPDX-License-Identifier: MIT
/* Plain ktally and `ktally syscalls`: sample, aggregate, print. */
#include "cli.h"

#include <inttypes.h>
#include <time.h>

#define MEBIBYTE 1048576.0

struct sampler {
	struct run run;
	struct fail_if fail_if;
};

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

/* The BPF programs run in the time of whichever task they interrupt, so that is not in here. */
static void print_cost(const struct session *session, const struct log *log)
{
	if (log->level < LOG_NOTICE)
		return;
	log_say(log, LOG_NOTICE,
		"own cost: %.0f ms of CPU, %.1f MiB of memory at most, %.1f MiB in the kernel",
		1000.0 * (double)clock() / CLOCKS_PER_SEC, (double)own_peak_memory() / MEBIBYTE,
		(double)session_kernel_memory(session) / MEBIBYTE);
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
	print_cost(run->session, &run->console->log);
	run_summarize(run);
	outcome = (int)fail_if_finish(&sampler->fail_if);
	run->status = command_status ?: outcome;
	return NULL;
}

static struct error *take_step(void *context, enum run_step step)
{
	struct sampler *sampler = context;
	struct run *run = &sampler->run;

	if (step == RUN_OPENED && run->options->conditions.len)
		session_observe(run->session, fail_if_add_row, &sampler->fail_if);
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
		show_status(run);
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
