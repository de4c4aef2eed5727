// SPDX-License-Identifier: MIT
/* The one line that accounts for every sample, and a run's closing words. */
#include "internal.h"

#include <inttypes.h>

#define WHOLE_COVERAGE 0.995

static void add_share(struct buffer *text, uint64_t part, uint64_t whole, const char *name)
{
	double percent = 100.0 * (double)part / (double)whole;

	if (part && percent < 0.5)
		buffer_printf(text, "<1%% %s, ", name);
	else
		buffer_printf(text, "%.0f%% %s, ", percent, name);
}

static void add_losses(struct buffer *text, const struct accounts *accounts)
{
	bool any = false;

	for (enum loss loss = 0; loss < LOSS_KINDS; loss++) {
		if (!accounts->lost[loss])
			continue;
		buffer_printf(text, "%s%" PRIu64 " lost (%s)", any ? ", " : "",
			      accounts->lost[loss], loss_info(loss)->name);
		any = true;
	}
	if (!any)
		buffer_puts(text, "none lost");
}

void format_accounts(struct buffer *text, const struct table_spec *spec,
		     const struct accounts *accounts, uint64_t duration_ns)
{
	struct modes weights = accounts_weights(accounts, spec);
	uint64_t placed = modes_total(weights);
	double coverage = coverage_ratio(&accounts->coverage);

	buffer_puts(text, " in ");
	format_duration(text, duration_ns);
	buffer_puts(text, ": ");
	if (placed && spec->measure == MEASURE_SAMPLES) {
		add_share(text, weights.kernel, placed, "kernel");
		add_share(text, weights.user, placed, "user");
	}
	if (weights.idle)
		add_share(text, weights.idle, placed,
			  spec->shows_idle ? "idle" : "idle (left out)");
	add_losses(text, accounts);
	if (coverage >= 0)
		buffer_printf(text, ", %.*f%% coverage", coverage < WHOLE_COVERAGE, 100 * coverage);
	if (accounts->coverage.guest_ns) {
		buffer_puts(text, ", without ");
		format_duration(text, accounts->coverage.guest_ns);
		buffer_puts(text, " in guests");
	}
}

void report_summary(struct buffer *text, const struct table_spec *spec,
		    const struct accounts *accounts, uint64_t duration_ns)
{
	uint64_t samples = accounts_samples(accounts, spec);

	if (spec->role == ROLE_AGGREGATION) {
		buffer_add_printable(text, spec->name);
		buffer_puts(text, ": ");
	}
	if (spec->role == ROLE_CALL_TIMES) {
		buffer_printf(text, "%" PRIu64 " system call%s", samples, plural(samples));
	} else {
		buffer_printf(text, "%" PRIu64 " sample%s of ", samples, plural(samples));
		buffer_add_printable(text, spec->event);
	}
	format_accounts(text, spec, accounts, duration_ns);
}

/* The tables of one event share its coverage, which gets one warning. */
static void report_own_gaps(struct table *const *table, const struct log *log)
{
	struct accounts accounts = (*table)->accounts;

	for (struct table **earlier = (*table)->profile->tables.at; earlier < table; earlier++) {
		if ((*earlier)->spec.event == (*table)->spec.event)
			accounts.coverage = (struct coverage){};
	}
	/* An answer says by itself that the calls were sampled. */
	if ((*table)->spec.role == ROLE_CALL_COUNTS && why_can_answer((*table)->profile))
		accounts.coverage = (struct coverage){};
	report_gaps(&(*table)->spec, &accounts, log);
}

void report_all_gaps(const struct profile *profile, const struct log *log)
{
	vec_for_each(table, &profile->tables)
		report_own_gaps(table, log);
}

void report_accounts(const struct profile *profile, const char *prefix, bool explains_emptiness,
		     const struct log *log)
{
	vec_for_each(table, &profile->tables) {
		const struct table_spec *spec = &(*table)->spec;
		const struct accounts *accounts = &(*table)->accounts;
		/* The other tables of `ktally syscalls` only add to that of times. */
		bool is_detail = profile_has_calls(profile) && spec->role != ROLE_CALL_TIMES;
		AUTO_BUFFER struct buffer line = {};

		if (spec->role == ROLE_FOLDED)
			continue;
		report_summary(&line, spec, accounts, profile->origin.duration_ns);
		log_say(log, is_detail ? LOG_DETAIL : LOG_NOTICE, "%s%s", prefix, line.text);
		report_own_gaps(table, log);
		if (explains_emptiness && !is_detail && spec->role != ROLE_AGGREGATION &&
		    !accounts_samples(accounts, spec))
			report_emptiness(*table, log);
		if (spec->measure == MEASURE_SAMPLES && !spec->frequency && !spec->period &&
		    accounts->firings)
			log_say(log, LOG_WARNING,
				"%s%s was sampled at different rates: go by shares and weights, not by counts",
				prefix, spec->event);
	}
}
