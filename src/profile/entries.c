// SPDX-License-Identifier: MIT
/* A table as D sees it: in entries, which it can order, truncate, clear and divide. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

size_t entry_key_count(const struct table_spec *spec)
{
	return spec->schema.count - (spec->measure == MEASURE_HISTOGRAM);
}

struct key_order {
	const struct table *table;
	size_t first;
};

static int by_key(const void *first, const void *second, void *context)
{
	const struct row *a = *(const struct row *const *)first;
	const struct row *b = *(const struct row *const *)second;
	const struct key_order *order = context;
	const struct table_spec *spec = &order->table->spec;

	for (size_t i = order->first; i && i < entry_key_count(spec); i++)
		ORDER_BY(cell_compare(key_info(spec->schema.kinds[i])->type, a->key[i], b->key[i]));
	return table_compare_keys(order->table, a, b);
}

static int by_rank(const void *first, const void *second)
{
	const struct table_entry *a = first, *b = second;

	ORDER_BY(COMPARE(a->rank, b->rank));
	ORDER_BY(COMPARE(a->at_zero, b->at_zero));
	return COMPARE(a->rows, b->rows);
}

static __int128 rank_of(const struct table *table, const struct row *row)
{
	const struct table_spec *spec = &table->spec;
	__int128 value = totals_value(&row->totals, spec->measure);

	return spec->measure == MEASURE_HISTOGRAM ? value * row->key[entry_key_count(spec)].number :
						    value;
}

void table_entries(const struct table *table, const struct entry_order *order,
		   struct entries *entries)
{
	size_t key_size = entry_key_count(&table->spec) * sizeof(union cell);
	struct table_entry *entry = NULL;

	*entries = (struct entries){};
	vec_for_each(row, &table->rows)
		vec_push(&entries->rows, *row);
	if (!entries->rows.len)
		return;
	qsort_r(entries->rows.at, entries->rows.len, sizeof(const struct row *), by_key,
		&(struct key_order){ table, order->first_key });
	vec_for_each(row, &entries->rows) {
		if (!entry || memcmp(entry->rows[0]->key, (*row)->key, key_size) != 0)
			entry = vec_push(&entries->list, (struct table_entry){ .rows = row });
		entry->count++;
		if (table->spec.measure == MEASURE_HISTOGRAM &&
		    !(*row)->key[entry_key_count(&table->spec)].number)
			entry->at_zero = (*row)->totals.sum;
		/* It wraps only for buckets and counts that are both near 2^63. */
		(void)__builtin_add_overflow(entry->rank, rank_of(table, *row), &entry->rank);
	}
	if (!order->is_by_key)
		vec_sort(&entries->list, by_rank);
	for (size_t i = 0, j = entries->list.len - 1; order->is_reversed && i < j; i++, j--) {
		struct table_entry kept = entries->list.at[i];

		entries->list.at[i] = entries->list.at[j];
		entries->list.at[j] = kept;
	}
}

void entries_release(struct entries *entries)
{
	vec_release(&entries->list);
	vec_release(&entries->rows);
}

void table_absorb(struct table *to, const struct table *from)
{
	AUTO(copier_release) struct copier copier = {};

	/* Not copier_open(): frames that are in no row would pile up. */
	copier_begin(&copier, to->profile, from->profile, keep_frame, NULL);
	copy_rows(&copier, to, from);
}

void table_truncate(struct table *table, int64_t keep)
{
	uint64_t count = keep < 0 ? -(uint64_t)keep : (uint64_t)keep;
	AUTO(entries_release) struct entries entries = {};

	if (keep)
		table_entries(table, &(struct entry_order){ .is_reversed = keep > 0 }, &entries);
	else
		table->accounts = (struct accounts){};
	table_empty(table);
	for (size_t i = 0; i < count && i < entries.list.len; i++) {
		const struct table_entry *entry = &entries.list.at[i];

		for (size_t j = 0; j < entry->count; j++)
			table_add(table, entry->rows[j]->key, &entry->rows[j]->totals);
	}
}

void table_clear(struct table *table)
{
	vec_for_each(row, &table->rows)
		(*row)->totals = (struct totals){};
	table->totals = (struct totals){};
	table->accounts = (struct accounts){};
}

void table_divide(struct table *table, int64_t divisor)
{
	bool is_count = table->spec.measure == MEASURE_COUNT;

	table->totals = (struct totals){};
	vec_for_each(row, &table->rows) {
		struct totals *totals = &(*row)->totals;

		if (table->spec.measure == MEASURE_DEVIATION)
			totals_divide_deviation(totals, divisor);
		totals->sum = (is_count ? (int64_t)totals->count : totals->sum) / divisor;
		totals->min /= divisor;
		totals->max /= divisor;
		totals_add(&table->totals, totals);
	}
	table->accounts.lost_sum /= divisor;
	if (is_count)
		table->spec.measure = MEASURE_SUM;
}
