// SPDX-License-Identifier: MIT
/*
 * Shares go by periods, not by samples. At a fixed frequency the kernel stretches the period
 * wherever events are dense, so shares of samples would only say where the time went.
 */
#include "internal.h"

/* count * weight / samples, without overflow on the way. */
static uint64_t pro_rata(uint64_t count, uint64_t weight, uint64_t samples)
{
	return samples ? (uint64_t)((unsigned __int128)count * weight / samples) : count;
}

struct modes accounts_weights(const struct accounts *accounts, const struct table_spec *spec)
{
	return spec->measure == MEASURE_SAMPLES ? accounts->weights : accounts->samples;
}

/* Only a full table knows what it refused. Other lost samples are taken to be of average weight. */
struct totals table_losses(const struct table *table)
{
	const struct accounts *accounts = &table->accounts;
	uint64_t lost = table_lost(table), weight = accounts->lost_sum;

	if (table->spec.measure == MEASURE_SAMPLES)
		weight += pro_rata(lost - accounts->lost[LOSS_TABLE_FULL],
				   modes_total(accounts->weights), modes_total(accounts->samples));
	if (table->spec.measure == MEASURE_TIME && table->totals.count)
		weight += pro_rata(lost - accounts->lost[LOSS_TABLE_FULL], table->totals.sum,
				   table->totals.count);
	return (struct totals){ .count = lost, .sum = (int64_t)weight };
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

/* ---- Captures that have no weights by mode ---- */

static bool is_in_user_mode(const struct table *table, const struct row *row)
{
	for (size_t i = 0; i < table->spec.schema.count; i++) {
		enum key_kind kind = table->spec.schema.kinds[i];
		union cell cell = row->key[i];

		if (kind == KEY_SYSCALL)
			return !text_compare(cell.text, MARKER_USER);
		if (kind == KEY_STACK)
			return cell.stack->depth && frame_is_outside_kernel(cell.stack->frames[0]);
		if (kind >= KEY_FUNC && kind <= KEY_MOD)
			return frame_is_outside_kernel(cell.frame);
	}
	return false;
}

/* For a table without rows, such as that of an interval which was idle throughout. */
static struct totals usual_sample(const struct table *table)
{
	const struct table_spec *spec = &table->spec;
	const struct accounts *accounts = &table->accounts;

	if (spec->period)
		return (struct totals){ .count = 1, .sum = (int64_t)spec->period };
	if (spec->is_clock && spec->frequency)
		return (struct totals){ .count = 1, .sum = (int64_t)(NS_PER_S / spec->frequency) };
	return (struct totals){ .count = accounts->firings,
				.sum = (int64_t)accounts->coverage.counter };
}

/* If the keys tell which rows were in user mode, those have their own weight. The rest is shared. */
void table_infer_weights(struct table *table)
{
	const struct modes *samples = &table->accounts.samples;
	struct totals user = {}, rest = {};

	vec_for_each(row, &table->rows)
		totals_add(is_in_user_mode(table, *row) ? &user : &rest, &(*row)->totals);
	if (user.count != samples->user)
		user = rest = table->totals;
	if (!rest.count)
		rest = user.count ? user : usual_sample(table);
	table->accounts.weights = (struct modes){
		.kernel = pro_rata(samples->kernel, rest.sum, rest.count),
		.user = pro_rata(samples->user, user.sum, user.count),
		.idle = pro_rata(samples->idle, rest.sum, rest.count),
	};
}
