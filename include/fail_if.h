/* SPDX-License-Identifier: MIT */
/* --fail-if: judges each report of a run, says what held, and gives the exit status. */
#ifndef KTALLY_FAIL_IF_H
#define KTALLY_FAIL_IF_H

#include "condition.h"

/* What the samples of one report say: a measurement for each table and condition. */
struct evidence {
	VEC(struct measurement) list;
	uint64_t start_ns, duration_ns;
	role_set roles; /* those that all its profiles have */
};

/* One condition on one table, over all the reports so far. */
struct standing {
	const char *title; /* of the table */
	struct table_spec spec; /* without its texts */
	uint64_t reports[UNJUDGED_UNCLEAR + 1]; /* by judgement */
	bool is_holding, was_seen;
};

/* Without conditions, it does nothing. */
struct fail_if {
	/* Filled in by the caller. */
	const condition_list *conditions;
	const struct log *log;
	bool has_intervals;
	bool is_live; /* so names are checked after the first report, and not after the last */
	/* Is called once for each function or module that no sample was in. */
	void (*check_name)(const struct condition *condition, bool is_of_this_kernel,
			   const struct log *log);

	VEC(struct standing) standings; /* in the order of the evidence */
	struct evidence fresh; /* not yet judged */
	struct evidence previous, brief; /* see fail_if_judge() */
	bool is_of_this_kernel, has_checked_names;
	struct arena arena;
};

/* These are exit statuses. */
enum fail_if_outcome {
	FAIL_IF_PASSED = 0,
	FAIL_IF_UNJUDGED = 1,
	FAIL_IF_HELD = 3,
};

/* A row_observer_fn for a struct fail_if: adds the row to the fresh evidence. */
void fail_if_add_row(void *context, size_t table, const struct table_spec *spec,
		     const union cell *key, const struct totals *totals);
/* Completes the fresh evidence, once the profile's rows have been added. */
void fail_if_add_accounts(struct fail_if *fail_if, const struct profile *profile);
/* For a recorded profile: its rows and its accounts. */
void fail_if_add_recorded(struct fail_if *fail_if, const struct profile *profile);
/* Takes the evidence of one report, which leaves it empty. */
void fail_if_judge(struct fail_if *fail_if, struct evidence *evidence);
enum fail_if_outcome fail_if_finish(struct fail_if *fail_if); /* after the last report */
void fail_if_release(struct fail_if *fail_if);

void evidence_move(struct evidence *sum, struct evidence *more);
void evidence_release(struct evidence *evidence);

#endif
