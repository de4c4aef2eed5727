// SPDX-License-Identifier: MIT
/* DTrace's bars, for quantize() and lquantize(). */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define BAR_WIDTH 40
#define LONGEST_GAP 65536 /* of empty buckets: only a damaged capture has a longer one */

/* Buckets are numbered in order, from 0 for the one that holds 0, or `low`. */
static int64_t number_of(const struct buckets *buckets, int64_t edge)
{
	uint64_t size = edge < 0 ? -(uint64_t)edge : (uint64_t)edge;

	if (!buckets->step)
		return edge ? COMPARE(edge, 0) * (64 - __builtin_clzll(size)) : 0;
	if (edge < buckets->low)
		return -1;
	return (int64_t)MIN(((uint64_t)MIN(edge, buckets->high) - buckets->low) / buckets->step,
			    LONGEST_GAP);
}

static void add_bucket(struct buffer *text, const struct buckets *buckets, int64_t number)
{
	char label[32];

	if (!buckets->step) {
		uint64_t size = number ? 1ULL << ((number < 0 ? -number : number) - 1) : 0;

		snprintf(label, sizeof(label), "%" PRId64, (int64_t)(number < 0 ? -size : size));
	} else if (number < 0) {
		snprintf(label, sizeof(label), "< %" PRId64, buckets->low);
	} else {
		snprintf(label, sizeof(label), "%s%" PRId64,
			 number == number_of(buckets, buckets->high) ? ">= " : "",
			 (int64_t)(buckets->low + (uint64_t)number * buckets->step));
	}
	buffer_printf(text, "%16s |", label);
}

static double magnitude(int64_t count)
{
	return count < 0 ? -(double)count : (double)count;
}

static void add_bar(struct buffer *text, int64_t count, double total)
{
	int halves = count ? (int)(2 * BAR_WIDTH * magnitude(count) / total) : 0;

	for (int i = 0; i < BAR_WIDTH; i++)
		buffer_putc(text, i < (halves + 1) / 2 ? '@' : ' ');
	buffer_printf(text, " %-9" PRId64 "\n", count);
}

void dtrace_add_histogram(struct buffer *text, const struct table *table,
			  const struct table_entry *entry)
{
	const struct buckets *buckets = &table->spec.buckets;
	size_t position = entry_key_count(&table->spec), next = 0;
	int64_t lowest = number_of(buckets, INT64_MIN), highest = number_of(buckets, INT64_MAX);
	int64_t first = 0, last = 0;
	double total = 0;

	for (size_t i = 0; i < entry->count; i++) {
		if (!entry->rows[i]->totals.sum)
			continue;
		last = number_of(buckets, entry->rows[i]->key[position].number);
		first = total > 0 ? first : last;
		total += magnitude(entry->rows[i]->totals.sum);
	}
	buffer_printf(text, "\n%16s %41s %-9s\n", "value",
		      "------------- Distribution -------------", "count");
	for (int64_t number = MAX(first - 1, lowest); number <= MIN(last + 1, highest); number++) {
		struct totals totals = {};

		for (; next < entry->count &&
		       number_of(buckets, entry->rows[next]->key[position].number) <= number;
		     next++)
			totals_add(&totals, &entry->rows[next]->totals);
		add_bucket(text, buckets, number);
		add_bar(text, totals.sum, total);
	}
}
