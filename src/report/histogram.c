// SPDX-License-Identifier: MIT
/* DTrace's bars, for quantize(), lquantize() and llquantize(). A bucket goes by its edge nearest 0. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define BAR_WIDTH 40
#define MOST_LINES (1 << 18) /* only a damaged capture has more */

/* quantize() is llquantize() with these. */
static const struct buckets powers_of_two = { 1, 1LL << 62, .step = 1, .factor = 2 };

/* The edge of the bucket that holds a number, or of the one after it, on the positive side. */
static int64_t log_edge(const struct buckets *buckets, int64_t size, bool wants_next)
{
	int64_t power = buckets->low, next_power, width;

	if (size < buckets->low)
		return wants_next ? buckets->low : 0;
	if (size >= buckets->high)
		return buckets->high;
	while (size / buckets->factor >= power)
		power *= buckets->factor;
	if (__builtin_mul_overflow(power, buckets->factor, &next_power))
		return wants_next ? buckets->high : power;
	width = MAX(next_power / buckets->step, 1);
	size -= size % width;
	return wants_next ? size + MIN(width, next_power - size) : MAX(size, power);
}

/* `direction` is 1 or -1. The first and the last bucket are their own neighbours. */
static int64_t neighbour(const struct buckets *buckets, int64_t edge, int direction)
{
	__int128 linear = (__int128)edge + (__int128)direction * buckets->step;
	int64_t size = edge < 0 ? -MAX(edge, -INT64_MAX) : edge;
	int side = edge ? COMPARE(edge, 0) : direction;

	if (buckets->factor)
		return side * log_edge(buckets, size - (side != direction), side == direction);
	if (edge < buckets->low)
		return direction > 0 ? buckets->low : edge;
	return linear < buckets->low ? add_wrapping(buckets->low, -1) :
				       (int64_t)MIN(linear, buckets->high);
}

static void add_label(struct buffer *text, const struct buckets *buckets, int64_t edge,
		      int64_t first)
{
	bool has_ends = buckets != &powers_of_two;
	const char *sign = "";
	char label[32];

	if (has_ends && edge >= buckets->high) {
		sign = ">= ";
	} else if (has_ends && buckets->factor && edge <= -buckets->high) {
		sign = "<= ";
	} else if (buckets->factor ? !edge && buckets->low > 1 : edge < buckets->low) {
		sign = buckets->factor && first < 0 ? "abs() < " : "< ";
		edge = buckets->low;
	}
	snprintf(label, sizeof(label), "%s%" PRId64, sign, edge);
	buffer_printf(text, "%16s ", label);
}

/* What one key's buckets hold. */
struct extent {
	int64_t first, last;
	double total;
	bool has_positive, has_negative;
};

static double magnitude(int64_t count)
{
	return count < 0 ? -(double)count : (double)count;
}

static void add_repeated(struct buffer *text, char character, int times)
{
	while (times-- > 0)
		buffer_putc(text, character);
}

/* Negative counts go to the left of the axis, and positive ones to the right. */
static void add_bar(struct buffer *text, int64_t count, const struct extent *extent)
{
	int left = extent->has_negative ? BAR_WIDTH / (1 + extent->has_positive) : 0;
	int right = BAR_WIDTH - left;
	int length =
		count ? ((int)(2 * MAX(left, right) * magnitude(count) / extent->total) + 1) / 2 :
			0;

	add_repeated(text, ' ', count < 0 ? left - length : left);
	add_repeated(text, '@', count < 0 ? length : 0);
	buffer_putc(text, '|');
	add_repeated(text, '@', count > 0 ? length : 0);
	add_repeated(text, ' ', count > 0 ? right - length : right);
	buffer_printf(text, " %-9" PRId64 "\n", count);
}

static struct extent extent_of(const struct table_entry *entry, size_t position, int64_t if_empty)
{
	struct extent extent = { .first = if_empty, .last = if_empty };

	for (size_t i = 0; i < entry->count; i++) {
		int64_t count = entry->rows[i]->totals.sum;

		if (!count)
			continue;
		extent.last = entry->rows[i]->key[position].number;
		extent.first = extent.total > 0 ? extent.first : extent.last;
		extent.total += magnitude(count);
		extent.has_positive |= count > 0;
		extent.has_negative |= count < 0;
	}
	return extent;
}

void dtrace_add_histogram(struct buffer *text, const struct table *table,
			  const struct table_entry *entry)
{
	bool has_steps = table->spec.buckets.step;
	const struct buckets *buckets = has_steps ? &table->spec.buckets : &powers_of_two;
	size_t position = entry_key_count(&table->spec), next = 0;
	struct extent extent = extent_of(entry, position, has_steps ? buckets->low : 0);
	int64_t first = neighbour(buckets, extent.first, -1), edge = first;
	int64_t last = neighbour(buckets, extent.last, 1);

	buffer_printf(text, "\n%16s %41s %-9s\n", "value",
		      "------------- Distribution -------------", "count");
	for (size_t lines = 1;; lines++, edge = neighbour(buckets, edge, 1)) {
		bool is_last = edge >= last || lines == MOST_LINES;
		struct totals totals = {};

		for (; next < entry->count &&
		       (is_last || entry->rows[next]->key[position].number <= edge);
		     next++)
			totals_add(&totals, &entry->rows[next]->totals);
		add_label(text, buckets, edge, first);
		add_bar(text, totals.sum, &extent);
		if (is_last)
			return;
	}
}
