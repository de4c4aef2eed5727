/* SPDX-License-Identifier: MIT */
/* A comparison of two profiles: what grew, what shrank, and what is noise. */
#ifndef KTALLY_DIFF_H
#define KTALLY_DIFF_H

#include "profile.h"

enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDES,
};

/* What a weight is divided by, to be compared. */
enum basis {
	BASIS_TIME, /* its profile's seconds */
	BASIS_SHARE, /* its table's whole weight */
	BASIS_NONE, /* nothing: for two runs of one fixed job */
};

const char *basis_name(enum basis basis); /* NULL past the last */

/* In the order of a table's changes. */
enum trend {
	TREND_GREW,
	TREND_SHRANK,
	TREND_NOISE,
};

const char *trend_name(enum trend trend);

struct change {
	const struct row *row; /* for its key; NULL in a sum of rows */
	struct totals totals[SIDES];
	double values[SIDES]; /* weights on the diff's basis */
	double z; /* standard deviations from no change; negative if it shrank */
	enum trend trend;
};

static inline double change_size(const struct change *change)
{
	return change->values[SIDE_NEW] - change->values[SIDE_OLD];
}

typedef VEC(struct change) change_list;

static inline void changes_release(change_list *changes)
{
	vec_release(changes);
}

struct diff_table {
	const struct table *tables[SIDES]; /* both in the diff's `joint` */
	double scales[SIDES]; /* from a weight to a value */
	struct change total;
	change_list changes; /* by trend, and then the largest first */
};

struct diff {
	const struct profile *profiles[SIDES]; /* as they were given */
	enum basis basis;
	/* The rows of both, by name, so that equal keys have equal cells. Its origin is the new one's. */
	struct profile *joint;
	VEC(struct diff_table) tables;
};

/* The profiles must outlive the diff. Call diff_release() even if this fails. */
MUST_CHECK struct error *diff_profiles(const struct profile *before, const struct profile *after,
				       enum basis basis, struct diff *diff);
void diff_release(struct diff *diff);
/*
 * Fills an empty list with the `top` largest changes either way (0 for all), in the table's order.
 * The sum of the rest follows, if there are any: it has no row, and its trend means nothing.
 */
void diff_top(const struct diff_table *table, size_t top, change_list *shown);

#endif
