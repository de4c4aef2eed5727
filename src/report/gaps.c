// SPDX-License-Identifier: MIT
/* What was not counted, and why. */
#include "internal.h"

#include <inttypes.h>

#define POOR_COVERAGE 0.9
#define ENOUGH_TO_JUDGE_COVERAGE 200 /* samples */

static void explain_losses(const struct accounts *accounts, const struct log *log)
{
	for (enum loss loss = 0; loss < LOSS_KINDS; loss++) {
		uint64_t lost = accounts->lost[loss];

		if (lost)
			log_say(log, LOG_WARNING, "%" PRIu64 " sample%s lost because %s; %s", lost,
				plural(lost), loss_info(loss)->cause, loss_info(loss)->remedy);
	}
}

static const char *main_gap(const struct table_spec *spec, const struct coverage *coverage)
{
	double enabled = (double)MAX(coverage->enabled_ns, 1);
	double multiplexed = (double)(coverage->enabled_ns - coverage->running_ns) / enabled;
	double throttled = (double)coverage->throttled_ns / enabled;
	double skipped = (double)coverage->unsampled / (double)MAX(coverage->counter, 1);

	/* Each as a part of the whole: only a counter that is counting can skip a sample. */
	skipped *= 1 - multiplexed - throttled;
	if (!coverage->enabled_ns) /* it is on no counter */
		return "it skips a hook that was interrupted or preempted on that CPU, until that resumes";
	if (throttled >= multiplexed && throttled >= skipped)
		return "it throttled the event to sysctl kernel.perf_event_max_sample_rate; lower the rate";
	if (multiplexed >= skipped)
		return "the event had to share a counter; sample fewer events at once";
	if (spec->unit == UNIT_COUNT && spec->frequency)
		return "a burst left it in a long period, or its samples landed in BPF hooks; try a fixed --period";
	if (spec->unit == UNIT_COUNT)
		return "it skips the samples that land in a BPF hook or in a call on a BPF map";
	return "its interrupts came late, as on an overcommitted host, or landed in a BPF hook";
}

static void explain_coverage(const struct table_spec *spec, const struct accounts *accounts,
			     const struct log *log)
{
	double coverage = coverage_ratio(&accounts->coverage);

	if (coverage < 0 || coverage >= POOR_COVERAGE ||
	    accounts->firings <= ENOUGH_TO_JUDGE_COVERAGE)
		return;
	if (spec->role == ROLE_CALL_COUNTS)
		log_say(log, LOG_WARNING,
			"%s counts are low: the calls were so many that ktally why counted them for "
			"only %.2g%% of the run; ktally syscalls counts them all",
			spec->event, 100 * coverage);
	else
		log_say(log, LOG_WARNING,
			"%s counts are low: the kernel sampled only %.0f%%, because %s",
			spec->event, 100 * coverage, main_gap(spec, &accounts->coverage));
}

static void explain_guests(const struct table_spec *spec, const struct accounts *accounts,
			   const struct log *log)
{
	AUTO_BUFFER struct buffer time = {};

	if (!accounts->coverage.guest_ns)
		return;
	format_duration(&time, accounts->coverage.guest_ns);
	log_say(log, LOG_WARNING,
		"%s leaves out the %s that the CPUs spent in virtual machines; a counter with GH "
		"and no p counts that too, as in -e cycles:GH, and H means the host alone",
		spec->event, time.text);
}

void report_gaps(const struct table_spec *spec, const struct accounts *accounts,
		 const struct log *log)
{
	explain_losses(accounts, log);
	explain_coverage(spec, accounts, log);
	explain_guests(spec, accounts, log);
}

void report_emptiness(const struct table *table, const struct log *log)
{
	const struct origin *origin = &table->profile->origin;
	const struct accounts *accounts = &table->accounts;
	const struct table_spec *spec = &table->spec;

	if (accounts->samples.idle)
		log_say(log, LOG_WARNING,
			"the report is empty because all %" PRIu64
			" samples of %s were in the idle loop; --idle shows them",
			accounts->samples.idle, spec->event);
	else if (accounts->firings && origin->omits_descendants)
		log_say(log, LOG_WARNING,
			"0 samples matched out of %" PRIu64
			" taken: the target may leave its work to "
			"the children that it already had; add --descendants",
			accounts->firings);
	else if (accounts->firings && spec->role == ROLE_CALL_TIMES && !origin->is_by_name)
		log_say(log, LOG_WARNING,
			"0 calls matched out of %" PRIu64
			": the target made none, or was busy in one "
			"throughout; try a longer run, or sample it with --by syscall",
			accounts->firings);
	else if (accounts->firings)
		log_say(log, LOG_WARNING, "0 samples matched out of %" PRIu64 " taken: %s; %s",
			accounts->firings,
			origin->is_by_name ? "no task of that name was running" :
					     "the target was off the CPU, or too brief",
			spec->frequency ?
				"try a higher rate (-F), or -e off-cpu to see where it waits" :
				"try a longer run, or a wider target");
	else if (accounts->coverage.unsampled)
		log_say(log, LOG_WARNING,
			"%s counted %" PRIu64 " events but never fired: this PMU raises no "
			"interrupts, as some virtual ones do not; use -e cpu-clock",
			spec->event, accounts->coverage.counter);
	else
		log_say(log, LOG_WARNING, "%s never fired; try a longer run%s", spec->event,
			spec->frequency	 ? ", or a higher rate (-F)" :
			spec->period > 1 ? ", or a smaller --period" :
					   "");
}
