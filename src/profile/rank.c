// SPDX-License-Identifier: MIT
/* The order of rows. It depends on their contents alone, so equal profiles print alike. */
#include "profile.h"

/* Shifted, so that negative weights come below the others. */
static uint64_t weigh_row(const void *row, const void *table)
{
	enum measure measure = ((const struct table *)table)->spec.measure;

	return (uint64_t)totals_weight(&((const struct row *)row)->totals, measure) + (1ULL << 63);
}

static int break_tie(const void *first, const void *second, const void *table)
{
	const struct row *a = first, *b = second;

	ORDER_BY(COMPARE(b->totals.sum, a->totals.sum));
	ORDER_BY(COMPARE(b->totals.count, a->totals.count));
	return table_compare_keys(table, a, b);
}

int table_compare_ranks(const struct table *table, const struct row *a, const struct row *b)
{
	return COMPARE(weigh_row(b, table), weigh_row(a, table)) ?: break_tie(a, b, table);
}

struct ranking table_unranked(const struct table *table)
{
	struct ranking ranking = { .count = table->rows.len };

	vec_for_each(row, &table->rows)
		vec_push(&ranking.rows, *row);
	if (table_lost(table))
		ranking.sums[ranking.count++ - ranking.rows.len] =
			(struct ranked_row){ NULL, MARKER_LOST, table_losses(table), true };
	return ranking;
}

struct ranking table_rank(const struct table *table, size_t top)
{
	struct ranking ranking = table_unranked(table);

	sort_heaviest(ranking.rows.at, ranking.rows.len, top,
		      (struct weighing){ weigh_row, break_tie, table });
	if (!top || ranking.rows.len <= top)
		return ranking;
	ranking.count -= ranking.rows.len - top - 1;
	ranking.sums[1] = ranking.sums[0];
	ranking.sums[0] = (struct ranked_row){ .marker = MARKER_OTHER };
	while (ranking.rows.len > top)
		totals_add(&ranking.sums[0].totals, &ranking.rows.at[--ranking.rows.len]->totals);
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
