// SPDX-License-Identifier: MIT
/* What a live run says about itself on standard error. */
#include "cli.h"

#include <inttypes.h>
#include <time.h>

#define MEBIBYTE 1048576.0
#define MOSTLY 0.5
#define FEWEST_PERIODS 20 /* in a run, to tell that its target was off the CPU */

void run_show_status(struct run *run)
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
void run_print_cost(const struct run *run)
{
	const struct log *log = &run->console->log;

	if (log->level < LOG_NOTICE)
		return;
	log_say(log, LOG_NOTICE,
		"own cost: %.0f ms of CPU, %.1f MiB of memory at most, %.1f MiB in the kernel",
		1000.0 * (double)clock() / CLOCKS_PER_SEC, (double)own_peak_memory() / MEBIBYTE,
		(double)session_kernel_memory(run->session) / MEBIBYTE);
}

/* The part of the run in which the target was on no CPU, at the least; or 0 if samples cannot tell. */
static double waiting_share(const struct run *run, const struct table *table)
{
	const struct target *target = &run->query.target;
	double periods = (double)table->spec.frequency *
			 (double)table->profile->origin.duration_ns / NS_PER_S;
	double coverage = coverage_ratio(&table->accounts.coverage);

	if (!(target->command_pid || target->pids.len || target->tids.len || target->cgroup ||
	      (target->comm && table->accounts.samples.kernel + table->accounts.samples.user)) ||
	    target->cpus.len || run->query.narrows_syscalls ||
	    periods * coverage < FEWEST_PERIODS ||
	    !text_is_one_of(table->spec.event, NAMES("cpu-clock", "task-clock", "cycles")))
		return 0;
	return 1 - (double)accounts_samples(&table->accounts, &table->spec) / (periods * coverage);
}

void run_suggest_why(const struct run *run, double other_share)
{
	double waiting = waiting_share(run, run->accounts.sum->tables.at[0]);
	AUTO_BUFFER struct buffer line = {};

	if (run->options->command->bit != IN_SAMPLE)
		return;
	if (waiting > MOSTLY)
		buffer_printf(&line, "the target waited for %.0f%% of the run", 100 * waiting);
	if (other_share > MOSTLY)
		buffer_printf(&line, "%s" MARKER_OTHER " is %.0f%%", line.len ? ", and " : "",
			      100 * other_share);
	if (line.len)
		log_say(&run->console->log, LOG_NOTICE, "%s; `ktally why` says where the time went",
			line.text);
}
