/* SPDX-License-Identifier: MIT */
/* Conditions, such as "func:read_zero>10%": parsed, measured and judged. */
#ifndef KTALLY_CONDITION_H
#define KTALLY_CONDITION_H

#include "profile.h"

enum subject {
	SUBJECT_KERNEL,
	SUBJECT_USER,
	SUBJECT_LOST,
	SUBJECT_SAMPLES,
	/* The rest have a name, and are found in rows. */
	SUBJECT_FUNC,
	SUBJECT_MOD,
	SUBJECT_SYSCALL,
	SUBJECT_FINDING,
};

struct condition {
	const char *text;
	enum subject subject;
	const char *name;
	const char *module; /* of a function, if it was given as module`function */
	bool is_below, allows_equal, is_share;
	double limit; /* a percentage, or a count of samples */
};

typedef VEC(struct condition) condition_list;

/* The text must outlive the condition. */
MUST_CHECK struct error *condition_parse(const char *text, struct arena *arena,
					 struct condition *condition);
/* Whether it is about this function or this module. Either may be NULL; so is vmlinux. */
bool condition_names(const struct condition *condition, const char *module, const char *function);
/* The key that settles it for any row, or KEY_KINDS if the accounts do. */
enum key_kind condition_key(const struct condition *condition);
/* Whether it is about one table of a profile with these roles: of `ktally syscalls`, only some. */
bool condition_is_about(const struct condition *condition, role_set roles, enum table_role role);

/* What one table says about one condition. Measurements of intervals add up. */
struct measurement {
	struct totals part; /* that matches */
	struct totals unclear; /* rows whose keys do not tell */
	struct totals lost;
	struct totals whole;
};

/* The spec may have more keys than the table keeps. */
void measure_row(struct measurement *measurement, const struct condition *condition,
		 const struct table_spec *spec, const union cell *key, const struct totals *totals);
/* Once for each table, besides its rows. */
void measure_accounts(struct measurement *measurement, const struct condition *condition,
		      const struct table *table);
void measurement_add(struct measurement *sum, const struct measurement *more);

enum judgement {
	JUDGED_FALSE,
	JUDGED_TRUE,
	UNJUDGED_TOO_FEW,
	UNJUDGED_LOST, /* the samples that were lost could turn it either way */
	UNJUDGED_UNCLEAR, /* so could the rows whose keys do not tell */
};

/* Gives the figure that was compared with the limit, too. */
enum judgement condition_judge(const struct condition *condition, const struct table_spec *spec,
			       const struct measurement *measurement, double *figure);

#endif
