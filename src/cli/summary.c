// SPDX-License-Identifier: MIT
/* The closing words: what was counted, what was not, and why. */
#include "calls.h"
#include "cli.h"

#include <string.h>
#include <time.h>

#define MEBIBYTE 1048576.0

void ledger_add(struct ledger *ledger, const struct profile *profile)
{
	for (size_t i = 0; i < profile->tables.len; i++) {
		if (i == ledger->accounts.len)
			vec_push(&ledger->accounts, (struct accounts){});
		accounts_add(&ledger->accounts.at[i], &profile->tables.at[i]->accounts);
	}
	ledger->duration_ns += profile->origin.duration_ns;
}

/* The tables of one event share its coverage, which gets one warning. */
static void explain_gaps(const struct table_spec *spec, struct accounts accounts,
			 struct hashset *events, const struct log *log)
{
	if (hashset_get(events, hash_text(spec->event)))
		accounts.coverage = (struct coverage){};
	else
		hashset_put(events, hash_text(spec->event), events);
	report_gaps(spec, &accounts, log);
}

struct target_traits traits_of(const struct target *target)
{
	return (struct target_traits){ target->comm != NULL, target->omits_descendants };
}

void print_summary(const struct ledger *ledger, const struct query *query, const struct log *log)
{
	AUTO(hashset_release) struct hashset events = {};

	for (size_t i = 0; i < ledger->accounts.len; i++) {
		const struct table_spec *spec = &query->aggregations.at[i];
		const struct accounts *accounts = &ledger->accounts.at[i];
		/* The other tables of `ktally syscalls` only add to its first. */
		bool is_detail =
			i && schema_find(&query->aggregations.at[0].schema, KEY_ERRNO) >= 0;
		AUTO_BUFFER struct buffer line = {};

		report_summary(&line, spec, accounts, ledger->duration_ns);
		log_say(log, is_detail ? LOG_DETAIL : LOG_NOTICE, "%s", line.text);
		explain_gaps(spec, *accounts, &events, log);
		if (!is_detail && !accounts_samples(accounts, spec))
			report_emptiness(spec, accounts, traits_of(&query->target), log);
	}
}

/* The BPF programs run in the time of whichever task they interrupt, so that is not in here. */
void print_cost(const struct session *session, const struct log *log)
{
	if (log->level < LOG_NOTICE)
		return;
	log_say(log, LOG_NOTICE,
		"own cost: %.0f ms of CPU, %.1f MiB of memory at most, %.1f MiB in the kernel",
		1000.0 * (double)clock() / CLOCKS_PER_SEC, (double)own_peak_memory() / MEBIBYTE,
		(double)session_kernel_memory(session) / MEBIBYTE);
}

void print_shortfalls(const struct ledger *ledger, const struct query *query, const struct log *log)
{
	AUTO(hashset_release) struct hashset events = {};

	for (size_t i = 0; i < ledger->accounts.len; i++)
		explain_gaps(&query->aggregations.at[i], ledger->accounts.at[i], &events, log);
}

void print_recorded_summary(const struct profile *profile, const char *prefix,
			    const struct log *log)
{
	AUTO(hashset_release) struct hashset events = {};

	vec_for_each(table, &profile->tables) {
		const struct table_spec *spec = &(*table)->spec;
		bool is_detail = table > profile->tables.at && profile_has_calls(profile);
		AUTO_BUFFER struct buffer line = {};

		if (!strcmp(spec->event, FOLDED_EVENT))
			continue;
		report_summary(&line, spec, &(*table)->accounts, profile->origin.duration_ns);
		log_say(log, is_detail ? LOG_DETAIL : LOG_NOTICE, "%s%s", prefix, line.text);
		explain_gaps(spec, (*table)->accounts, &events, log);
		if (spec->measure == MEASURE_SAMPLES && !spec->frequency && !spec->period &&
		    (*table)->accounts.firings)
			log_say(log, LOG_WARNING,
				"%s%s was sampled at different rates: go by shares and weights, not by counts",
				prefix, spec->event);
	}
}
