// SPDX-License-Identifier: MIT
/* The order of rows. It depends on their contents alone, so equal profiles print alike. */
#include "profile.h"

#include <stdlib.h>

static int compare_frames(const struct frame *a, const struct frame *b)
{
	if (a == b)
		return 0;
	ORDER_BY(text_compare(a->image ? a->image->name : NULL, b->image ? b->image->name : NULL));
	ORDER_BY(text_compare(a->function, b->function));
	ORDER_BY(COMPARE(a->offset, b->offset));
	ORDER_BY(text_compare(a->file, b->file));
	ORDER_BY(COMPARE(a->line, b->line));
	ORDER_BY(COMPARE(a->address, b->address));
	return COMPARE(a->flags, b->flags);
}

static int compare_stacks(const struct stack *a, const struct stack *b)
{
	for (size_t i = 0; i < a->depth && i < b->depth; i++) {
		if (a->frames[i] != b->frames[i])
			ORDER_BY(compare_frames(a->frames[i], b->frames[i]));
	}
	return COMPARE(a->depth, b->depth);
}

int cell_compare(enum cell_type type, union cell a, union cell b)
{
	switch (type) {
	case CELL_TEXT:
		return text_compare(a.text, b.text);
	case CELL_FRAME:
		return compare_frames(a.frame, b.frame);
	case CELL_STACK:
		return compare_stacks(a.stack, b.stack);
	default:
		return COMPARE(a.number, b.number);
	}
}

int table_compare_keys(const struct table *table, const struct row *a, const struct row *b)
{
	const struct schema *schema = &table->spec.schema;
	int order = 0;

	for (size_t i = 0; !order && i < schema->count; i++)
		order = cell_compare(key_info(schema->kinds[i])->type, a->key[i], b->key[i]);
	return order;
}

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
