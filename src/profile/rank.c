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

/* The rows beyond `top`, if that is not 0, become one sum. The lost samples are another. */
static struct ranking with_sums(struct ranking ranking, const struct table *table, size_t top)
{
	struct ranked_row other = { .marker = MARKER_OTHER };
	size_t sums = 0;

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

static struct ranking all_rows(const struct table *table)
{
	struct ranking ranking = {};

	vec_for_each(row, &table->rows)
		vec_push(&ranking.rows, *row);
	return ranking;
}

struct ranking table_unranked(const struct table *table)
{
	return with_sums(all_rows(table), table, 0);
}

struct ranking table_rank(const struct table *table, size_t top)
{
	struct ranking ranking = all_rows(table);

	sort_heaviest(ranking.rows.at, ranking.rows.len, top,
		      (struct weighing){ weigh_row, break_tie, table });
	return with_sums(ranking, table, top);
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
