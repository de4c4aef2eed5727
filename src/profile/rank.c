// SPDX-License-Identifier: MIT
/* The order of rows. It depends on their contents alone, so equal profiles print alike. */
#include "profile.h"

#include <stdlib.h>

static int heavier_first(const void *first, const void *second, void *table)
{
	const struct row *a = *(const struct row *const *)first;
	const struct row *b = *(const struct row *const *)second;
	enum measure measure = ((const struct table *)table)->spec.measure;

	if (measure != MEASURE_SAMPLES)
		ORDER_BY(COMPARE(totals_value(&b->totals, measure),
				 totals_value(&a->totals, measure)));
	ORDER_BY(COMPARE(b->totals.sum, a->totals.sum));
	ORDER_BY(COMPARE(b->totals.count, a->totals.count));
	return table_compare_keys(table, a, b);
}

struct ranking table_rank(const struct table *table, size_t top)
{
	struct ranked_row other = { .marker = MARKER_OTHER };
	struct ranking ranking = {};
	size_t sums = 0;

	vec_for_each(row, &table->rows)
		vec_push(&ranking.rows, *row);
	if (ranking.rows.len)
		qsort_r(ranking.rows.at, ranking.rows.len, sizeof(const struct row *),
			heavier_first, (void *)table);
	while (top && ranking.rows.len > top)
		totals_add(&other.totals, &ranking.rows.at[--ranking.rows.len]->totals);
	if (ranking.rows.len < table->rows.len)
		ranking.sums[sums++] = other;
	if (table_lost(table))
		ranking.sums[sums++] =
			(struct ranked_row){ NULL, MARKER_LOST, table_losses(table), true };
	ranking.count = ranking.rows.len + sums;
	return ranking;
}

bool ranking_row(const struct ranking *ranking, size_t index, struct ranked_row *row)
{
	if (index < ranking->rows.len)
		*row = (struct ranked_row){ ranking->rows.at[index]->key,
					    .totals = ranking->rows.at[index]->totals };
	else if (index < ranking->count)
		*row = ranking->sums[index - ranking->rows.len];
	return index < ranking->count;
}

void ranking_release(struct ranking *ranking)
{
	vec_release(&ranking->rows);
}
