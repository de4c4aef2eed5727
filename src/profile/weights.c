// SPDX-License-Identifier: MIT
/*
 * Shares go by periods, not by samples. At a fixed frequency the kernel stretches the period
 * wherever events are dense, so shares of samples would only say where the time went.
 */
#include "internal.h"

struct modes accounts_weights(const struct accounts *accounts, const struct table_spec *spec)
{
	return spec->measure == MEASURE_SAMPLES ? accounts->weights : accounts->samples;
}

/* Some losses are of known weight. Other lost samples are taken to be of average weight. */
struct totals table_losses(const struct table *table)
{
	const struct accounts *accounts = &table->accounts;
	uint64_t lost = table_lost(table), weight = accounts->lost_sum;
	uint64_t unweighed =
		lost - accounts->lost[LOSS_TABLE_FULL] - accounts->lost[LOSS_TOO_MANY_FILES];

	if (table->spec.measure == MEASURE_SAMPLES)
		weight += pro_rata(unweighed, modes_total(accounts->weights),
				   modes_total(accounts->samples));
	if (table->spec.measure == MEASURE_TIME && table->totals.count)
		weight += pro_rata(unweighed, table->totals.sum, table->totals.count);
	return (struct totals){ .count = lost, .sum = (int64_t)weight };
}

uint64_t table_lost_value(const struct table *table)
{
	return table->spec.measure == MEASURE_TIME ? table->accounts.lost_sum : table_lost(table);
}

double table_weight(const struct table *table)
{
	return (double)table->totals.sum + (double)table_losses(table).sum;
}

double table_share(const struct table *table, const struct totals *totals)
{
	double whole = table_weight(table);

	return whole > 0 ? (double)totals->sum / whole : 0;
}

/* ---- Whole numbers in proportion to weight ---- */

static uint64_t rounded_part(uint64_t samples, uint64_t weight, uint64_t whole)
{
	return (uint64_t)(((unsigned __int128)samples * weight + whole / 2) / whole);
}

static bool has_weights(const struct table *table)
{
	int64_t sum = table_losses(table).sum;

	if (table->spec.measure != MEASURE_SAMPLES)
		return false;
	vec_for_each(row, &table->rows) {
		if (sum < 0 || (*row)->totals.sum < 0 ||
		    __builtin_add_overflow(sum, (*row)->totals.sum, &sum))
			return false;
	}
	return table->totals.sum > 0;
}

/*
 * What is rounded is the running total, in the order of the keys. Rounding each row would drop all
 * the light ones; this way, any run of neighbours is right to within one sample.
 */
void table_apportion(struct table *table)
{
	uint64_t samples = table_samples(table), weight = table->totals.sum, so_far = 0, given = 0;
	AUTO(entries_release) struct entries entries = {};
	struct totals lost = table_losses(table);

	if (!has_weights(table))
		return;
	if (lost.count)
		lost.count = MAX(1, rounded_part(samples, lost.sum, weight + lost.sum));
	table->accounts = (struct accounts){ .lost[LOSS_TABLE_FULL] = lost.count };
	table->spec.measure = MEASURE_COUNT;
	table->spec.unit = UNIT_COUNT;
	table_entries(table, &(struct entry_order){ .is_by_key = true }, &entries);
	table_empty(table);
	vec_for_each(row, &entries.rows) {
		struct totals totals = (*row)->totals;

		so_far += totals.sum;
		totals.count = rounded_part(samples - lost.count, so_far, weight) - given;
		given += totals.count;
		if (totals.count)
			table_add(table, (*row)->key, &totals);
	}
}
