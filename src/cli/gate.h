/* SPDX-License-Identifier: MIT */
/* --fail-if: judges each report, says what held, and gives the exit status. */
#ifndef KTALLY_CLI_GATE_H
#define KTALLY_CLI_GATE_H

#include "cli.h"

/* What the samples of one report say: a measurement for each table and condition. */
struct evidence {
	VEC(struct measurement) list;
	uint64_t start_ns, duration_ns;
	size_t calls_tables; /* of `ktally syscalls`: as many as all its profiles have; otherwise 0 */
};

/* One condition on one table, over all the reports so far. */
struct standing {
	const char *title; /* of the table */
	struct table_spec spec; /* without its texts */
	uint64_t reports[UNJUDGED_UNCLEAR + 1]; /* by judgement */
	bool is_holding, was_seen;
};

struct gate {
	const struct options *options;
	const struct log *log;
	VEC(struct standing) standings; /* in the order of the evidence */
	struct evidence fresh; /* not yet judged */
	struct evidence previous, brief; /* see gate_judge() */
	bool is_of_this_kernel, has_checked_names;
	struct arena arena;
};

/* Without conditions, a gate does nothing. */
void gate_open(struct gate *gate, const struct options *options, const struct log *log);
void gate_release(struct gate *gate);

/* For a live run: has the kernel tell rows apart by what the conditions need, too. */
MUST_CHECK struct error *gate_widen(const struct gate *gate, struct query *query);
/* Sees those rows before their tables sum them. */
void gate_observe(struct gate *gate, struct session *session);
/* Completes the fresh evidence, once the profile's rows have been observed. */
void gate_add_accounts(struct gate *gate, const struct profile *profile);
/* For a recorded profile: its rows and its accounts. */
void gate_add_recorded(struct gate *gate, const struct profile *profile);

/* Takes the evidence of one report, which leaves it empty. */
void gate_judge(struct gate *gate, struct evidence *evidence);
/* After the last report. Returns STATUS_HELD, or STATUS_FAILED if one could not be judged. */
int gate_finish(struct gate *gate);

void evidence_move(struct evidence *sum, struct evidence *more);
void evidence_release(struct evidence *evidence);

/* ---- gate_names.c: a misspelt name would never fail ---- */

void check_syscall_name(const struct condition *condition, const struct log *log);
/* For a function or module that no sample was in. */
void check_code_name(const struct condition *condition, bool is_of_this_kernel,
		     const struct log *log);

#endif
