// SPDX-License-Identifier: MIT
#include "base.h"

#include <stdlib.h>
#include <string.h>

#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)

struct ticket {
	uint64_t number;
	size_t index;
};

void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, size, compare);
}

static void deal(const struct ticket *from, struct ticket *to, size_t count, unsigned int shift)
{
	size_t starts[DIGITS + 1] = {};

	for (size_t i = 0; i < count; i++)
		starts[(from[i].number >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].number >> shift) % DIGITS]++] = from[i];
}

/* A radix sort. A kernel has 200,000 symbols, and qsort() is slow over so many. */
void sort_by_number(void *items, size_t count, size_t size, size_t offset)
{
	AUTO_FREE struct ticket *tickets = mem_resize(NULL, 2 * count, sizeof(*tickets));
	struct ticket *from = tickets, *to = tickets + count, *swap;
	AUTO_FREE char *copy = NULL;
	bool is_sorted = true;
	uint64_t varying = 0;

	for (size_t i = 0; i < count; i++) {
		from[i].index = i;
		memcpy(&from[i].number, (char *)items + i * size + offset, sizeof(from[i].number));
		varying |= from[i].number ^ from[0].number;
		is_sorted &= !i || from[i - 1].number <= from[i].number;
	}
	if (is_sorted)
		return;
	for (unsigned int shift = 0; shift < 64; shift += DIGIT_BITS) {
		if ((varying >> shift) % DIGITS) {
			deal(from, to, count, shift);
			swap = from;
			from = to;
			to = swap;
		}
	}
	copy = memcpy(mem_resize(NULL, count, size), items, count * size);
	for (size_t i = 0; i < count; i++)
		memcpy((char *)items + i * size, copy + from[i].index * size, size);
}

static int heavier_first(const void *first, const void *second, void *weighing)
{
	const void *a = *(void *const *)first, *b = *(void *const *)second;
	const struct weighing *by = weighing;
	uint64_t of_a = by->weigh(a, by->context), of_b = by->weigh(b, by->context);

	return COMPARE(of_b, of_a) ?: by->break_tie(a, b, by->context);
}

/* Each item is weighed once, and only ties are compared: most comparisons would miss the cache. */
static void sort_all(void **items, size_t count, struct weighing *by)
{
	AUTO_FREE struct {
		uint64_t lightness;
		void *item;
	} *all = mem_resize(NULL, count, sizeof(*all));

	for (size_t i = 0; i < count; i++)
		all[i] = (typeof(*all)){ ~by->weigh(items[i], by->context), items[i] };
	sort_by_number(all, count, sizeof(*all), 0);
	for (size_t first = 0, end = 0; first < count; first = end) {
		for (; end < count && all[end].lightness == all[first].lightness; end++)
			items[end] = all[end].item;
		qsort_r(items + first, end - first, sizeof(*items), heavier_first, by);
	}
}

/* Candidates gather behind the best so far, and are sorted in when there are as many. */
void sort_heaviest(void *pointers, size_t count, size_t top, struct weighing by)
{
	void **items = pointers;
	size_t kept = top ? MIN(top, count) : count;

	sort_all(items, kept, &by);
	for (size_t i = kept; i < count; i++) {
		void *item = items[i];

		if (heavier_first(&item, &items[top - 1], &by) < 0) {
			items[i] = items[kept];
			items[kept++] = item;
		}
		if (kept == 2 * top || i + 1 == count) {
			qsort_r(items, kept, sizeof(*items), heavier_first, &by);
			kept = top;
		}
	}
}

size_t count_up_to(const void *items, size_t count, size_t size, size_t offset, uint64_t number)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		uint64_t found;

		memcpy(&found, (const char *)items + middle * size + offset, sizeof(found));
		if (found <= number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
