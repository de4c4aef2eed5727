/* SPDX-License-Identifier: MIT */
/* D's run time: it prints a script's records, and keeps its aggregations between printings. */
#ifndef KTALLY_DRUN_H
#define KTALLY_DRUN_H

#include "lang.h"
#include "session.h"

struct consumer_hooks {
	/* Is shown each stretch of the run once, before the script can truncate it. */
	void (*account)(void *context, const struct profile *profile);
	/* Returns a copy with source lines, or NULL to leave the profile as it is. */
	struct profile *(*add_lines)(void *context, const struct profile *profile);
	void *context;
	bool wants_layout; /* aggregations go into `text`, as DTrace prints them */
	bool wants_tables; /* and into reports, for other formats */
};

/* What a consumer has to show. The caller empties `text`. */
struct printout {
	struct buffer text;
	bool has_exited;
	int status;
};

struct consumer;

struct consumer *consumer_new(const struct script *script, struct session *session,
			      const struct consumer_hooks *hooks, struct printout *printout);
void consumer_free(struct consumer *consumer);
/* Acts on waiting records: on all of them, or on enough that the caller should look round. */
MUST_CHECK struct error *consumer_read(struct consumer *consumer);
/* Prints the aggregations that printa() has not, as of the session's last update. */
void consumer_print_rest(struct consumer *consumer, bool then_empties);
/* Every aggregation's counts since the last report, or NULL if none has been printed since. */
struct profile *consumer_take_report(struct consumer *consumer);

#endif
