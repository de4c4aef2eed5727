// SPDX-License-Identifier: MIT
/* Standard deviations, in whole numbers of 128 bits: timestamps would lose their digits in a double. */
#include "internal.h"

typedef unsigned __int128 wide;

static wide sum_of_squares(const struct totals *totals)
{
	return (uint64_t)totals->second_sum + ((wide)(uint64_t)totals->third_sum << 32) +
	       ((wide)(uint64_t)totals->fourth_sum << 64);
}

static uint64_t square_root(wide number)
{
	uint64_t root = 0;

	for (uint64_t bit = 1ULL << 63; bit; bit >>= 1) {
		if ((wide)(root | bit) * (root | bit) <= number)
			root |= bit;
	}
	return root;
}

int64_t totals_deviation(const struct totals *totals)
{
	wide sum = totals->sum < 0 ? -(uint64_t)totals->sum : (uint64_t)totals->sum;
	wide squares = sum_of_squares(totals), of_mean;

	if (!totals->count)
		return 0;
	of_mean = (sum * sum + totals->count - 1) / totals->count;
	return squares > of_mean ? (int64_t)square_root((squares - of_mean) / totals->count) : 0;
}

/* The mean goes to 0, since a sum that was rounded would swamp a small deviation. */
void totals_divide_deviation(struct totals *totals, int64_t divisor)
{
	wide deviation = (uint64_t)(totals_deviation(totals) / divisor);
	wide squares = deviation * deviation * totals->count;

	totals->sum = 0;
	totals->second_sum = (uint32_t)squares;
	totals->third_sum = (uint32_t)(squares >> 32);
	totals->fourth_sum = (int64_t)(squares >> 64);
}
