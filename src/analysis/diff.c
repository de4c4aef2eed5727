// SPDX-License-Identifier: MIT
/* Compares two profiles by name, and tells real changes from the noise of sampling. */
#include "diff.h"

#include <math.h>
#include <stdlib.h>

/* The chance that a table of pure noise has even one row that is called a change. */
#define FALSE_ALARM_RATE 0.01

const char *basis_name(enum basis basis)
{
	static const char *const names[] = { "time", "share", "none" };

	return basis < ARRAY_SIZE(names) ? names[basis] : NULL;
}

const char *trend_name(enum trend trend)
{
	static const char *const names[] = { "grew", "shrank", "noise" };

	return names[trend];
}

static double weight_of(const struct table *table, const struct totals *totals)
{
	return table->spec.measure == MEASURE_COUNT ? (double)totals->count : (double)totals->sum;
}

static double whole_weight(const struct table *table)
{
	struct totals lost = table_losses(table);

	return weight_of(table, &table->totals) + weight_of(table, &lost);
}

static double scale_of(const struct table *table, uint64_t duration_ns, enum basis basis)
{
	const struct coverage *coverage = &table->accounts.coverage;
	double counting_ns = (double)coverage->running_ns - (double)coverage->throttled_ns;
	/* A counter that took turns, or was throttled, saw only its part of the events. */
	double scale = counting_ns > 0 && coverage->enabled_ns ?
			       (double)coverage->enabled_ns / counting_ns :
			       1;

	if (basis == BASIS_SHARE)
		return whole_weight(table) > 0 ? 1 / whole_weight(table) : 1;
	return basis == BASIS_TIME ? scale * NS_PER_S / (double)duration_ns : scale;
}

/* Of the events that its counter saw, the part that is in rows. Any row may have had the rest. */
static double part_in_rows(const struct table *table, enum basis basis)
{
	const struct coverage *coverage = &table->accounts.coverage;
	double part = whole_weight(table) > 0 ?
			      weight_of(table, &table->totals) / whole_weight(table) :
			      1;

	if (basis != BASIS_SHARE && coverage->counter)
		part *= 1 - (double)coverage->unsampled / (double)coverage->counter;
	return MAX(part, 0);
}

/* The weight of one of the row's samples; for a row that has none, of the table's. */
static double sample_weight(const struct diff_table *table, const struct change *change,
			    enum side side)
{
	const struct table *own = table->tables[side];

	if (weight_of(own, &change->totals[side]) > 0)
		return weight_of(own, &change->totals[side]) /
		       (double)MAX(change->totals[side].count, 1);
	if (own->totals.count && weight_of(own, &own->totals) > 0)
		return weight_of(own, &own->totals) / (double)own->totals.count;
	return 0;
}

static double surprise(double seen, double expected)
{
	return seen > 0 ? seen * log(seen / expected) : 0;
}

/*
 * A likelihood-ratio test of two Poisson counts. Each side's exposure is the number of samples
 * that a value of 1 would have given it. The lower side gets the benefit of its missing samples.
 */
static double deviations(const struct diff_table *table, const struct change *change,
			 enum basis basis)
{
	enum side low = change->values[SIDE_NEW] < change->values[SIDE_OLD], high = !low;
	double counts[SIDES], exposures[SIDES], rate, z;

	if (change->values[high] <= 0 || change->values[low] < 0)
		return 0;
	for (enum side side = 0; side < SIDES; side++) {
		double weight = sample_weight(table, change, side);

		weight = weight > 0 ? weight : sample_weight(table, change, high);
		exposures[side] = 1 / (table->scales[side] * weight);
		counts[side] = change->values[side] * exposures[side];
	}
	exposures[low] *= part_in_rows(table->tables[low], basis);
	if (counts[low] >= change->values[high] * exposures[low])
		return 0;
	rate = (counts[low] + counts[high]) / (exposures[low] + exposures[high]);
	z = sqrt(2 * fabs(surprise(counts[low], rate * exposures[low]) +
			  surprise(counts[high], rate * exposures[high])));
	return low == SIDE_OLD ? z : -z;
}

static void find_values(const struct diff_table *table, struct change *change)
{
	for (enum side side = 0; side < SIDES; side++)
		change->values[side] =
			weight_of(table->tables[side], &change->totals[side]) * table->scales[side];
}

/* The more rows are tested, the more of them are far out by chance: Bonferroni's correction. */
static void judge(const struct diff_table *table, struct change *change, enum basis basis,
		  size_t tests)
{
	find_values(table, change);
	change->z = deviations(table, change, basis);
	if (erfc(fabs(change->z) / M_SQRT2) * (double)tests >= FALSE_ALARM_RATE)
		change->trend = TREND_NOISE;
	else
		change->trend = change->z > 0 ? TREND_GREW : TREND_SHRANK;
}

static void list_changes(struct diff_table *table)
{
	for (enum side side = 0; side < SIDES; side++) {
		vec_for_each(row, &table->tables[side]->rows) {
			const struct row *other = table_find(table->tables[!side], (*row)->key);
			struct change change = { .row = *row };

			change.totals[side] = (*row)->totals;
			if (other)
				change.totals[!side] = other->totals;
			if (side == SIDE_OLD || !other)
				vec_push(&table->changes, change);
		}
	}
}

static int larger_first(const void *first, const void *second, void *table)
{
	const struct change *a = first, *b = second;

	ORDER_BY(COMPARE(a->trend, b->trend));
	ORDER_BY(COMPARE(fabs(change_size(b)), fabs(change_size(a))));
	ORDER_BY(COMPARE(b->values[SIDE_NEW], a->values[SIDE_NEW]));
	return table_compare_keys(table, a->row, b->row);
}

static void compare_tables(struct diff *diff, const struct table *const *sides)
{
	struct diff_table *table = vec_push(&diff->tables, (struct diff_table){});

	for (enum side side = 0; side < SIDES; side++) {
		table->tables[side] = profile_add_by_name(diff->joint, sides[side]);
		table->scales[side] = scale_of(
			sides[side], diff->profiles[side]->origin.duration_ns, diff->basis);
		table->total.totals[side] = sides[side]->totals;
	}
	list_changes(table);
	judge(table, &table->total, diff->basis, 1);
	vec_for_each(change, &table->changes)
		judge(table, change, diff->basis, table->changes.len);
	if (table->changes.len)
		qsort_r(table->changes.at, table->changes.len, sizeof(struct change), larger_first,
			(void *)table->tables[SIDE_NEW]);
}

static struct error *check_comparable(const struct profile *profile, enum basis basis)
{
	if (basis == BASIS_TIME && !profile->origin.duration_ns)
		return error_remedy(error_new("it does not say how long it took"),
				    "Compare shares, with --normalize share.");
	vec_for_each(table, &profile->tables) {
		enum measure measure = (*table)->spec.measure;

		if (!measure_adds_up(measure))
			return error_remedy(
				error_new("%s is a %s(), and only counts and sums compare",
					  spec_title(&(*table)->spec), measure_name(measure)),
				"Choose the other aggregations with -e.");
	}
	return NULL;
}

struct error *diff_profiles(const struct profile *before, const struct profile *after,
			    enum basis basis, struct diff *diff)
{
	AUTO_FREE size_t *positions = mem_zeroed(after->tables.len, sizeof(*positions));

	*diff = (struct diff){ .profiles = { before, after }, .basis = basis };
	TRY(pair_tables(before, after, positions));
	TRY(check_comparable(before, basis));
	TRY(check_comparable(after, basis));
	diff->joint = profile_new(&after->origin);
	for (size_t i = 0; i < after->tables.len; i++)
		compare_tables(diff, (const struct table *[]){ before->tables.at[positions[i]],
							       after->tables.at[i] });
	return NULL;
}

void diff_release(struct diff *diff)
{
	vec_for_each(table, &diff->tables)
		vec_release(&table->changes);
	vec_release(&diff->tables);
	profile_free(TAKE(diff->joint));
}

/* How many of the `top` largest changes grew. Those that shrank begin at `growths`. */
static size_t growths_in_top(const struct diff_table *table, size_t growths, size_t top)
{
	const struct change *changes = table->changes.at;
	size_t grew = 0, next_shrank = growths;

	for (size_t taken = 0; taken < top && grew < growths; taken++) {
		if (next_shrank < table->changes.len &&
		    changes[next_shrank].trend == TREND_SHRANK &&
		    -change_size(&changes[next_shrank]) > change_size(&changes[grew]))
			next_shrank++;
		else
			grew++;
	}
	return grew;
}

void diff_top(const struct diff_table *table, size_t top, change_list *shown)
{
	struct change other = { .trend = TREND_NOISE };
	size_t growths = 0, kept;

	top = top ?: SIZE_MAX;
	vec_for_each(change, &table->changes)
		growths += change->trend == TREND_GREW;
	kept = growths_in_top(table, growths, top);
	for (size_t i = 0; i < table->changes.len; i++) {
		const struct change *change = &table->changes.at[i];

		if (i < growths ? i < kept : shown->len < top) {
			vec_push(shown, *change);
			continue;
		}
		totals_add(&other.totals[SIDE_OLD], &change->totals[SIDE_OLD]);
		totals_add(&other.totals[SIDE_NEW], &change->totals[SIDE_NEW]);
	}
	find_values(table, &other);
	if (shown->len < table->changes.len)
		vec_push(shown, other);
}
