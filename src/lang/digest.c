// SPDX-License-Identifier: MIT
/*
 * The aggregations as every format but DTrace's gets them. A script may print the same counts
 * again and again, and its aggregations at different times. Here each count is in one report, and
 * each report has every aggregation, so that reports add up as intervals do.
 */
#include "internal.h"

static struct profile *empty_like(const struct profile *model)
{
	struct profile *profile = profile_new(&model->origin);

	vec_for_each(table, &model->tables)
		profile_add_table(profile, &(*table)->spec);
	return profile;
}

void digest_add(struct digest *digest, const struct profile *counts)
{
	if (digest->waiting) {
		digest->waiting->origin.duration_ns += counts->origin.duration_ns;
	} else {
		digest->waiting = empty_like(counts);
		digest->report = empty_like(counts);
	}
	for (size_t i = 0; i < counts->tables.len; i++)
		table_absorb(digest->waiting->tables.at[i], counts->tables.at[i]);
}

void digest_print(struct digest *digest, size_t index, int64_t divisor)
{
	table_absorb(digest->report->tables.at[index], digest->waiting->tables.at[index]);
	table_truncate(digest->waiting->tables.at[index], 0);
	digest->divisors[index] = divisor;
	digest->is_due = true;
}

struct profile *digest_take(struct digest *digest, const struct script *script)
{
	AUTO(profile_guard) struct profile *rest = NULL;
	struct profile *report;

	if (!digest->is_due)
		return NULL;
	/* One that is to be normalized waits until it is printed, when its divisor is known. */
	vec_for_each(aggregation, &script->aggregations) {
		size_t index = (*aggregation)->index;

		if ((*aggregation)->is_normalized)
			table_divide(digest->report->tables.at[index],
				     digest->divisors[index] ?: 1);
		else
			digest_print(digest, index, 0);
	}
	rest = TAKE(digest->waiting);
	report = TAKE(digest->report);
	report->origin.duration_ns = rest->origin.duration_ns;
	rest->origin.start_ns += rest->origin.duration_ns;
	rest->origin.duration_ns = 0;
	digest_add(digest, rest); /* into new profiles, so that old frames take up no memory */
	digest->is_due = false;
	return report;
}

void digest_release(struct digest *digest)
{
	profile_free(TAKE(digest->waiting));
	profile_free(TAKE(digest->report));
}
