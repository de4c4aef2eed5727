// SPDX-License-Identifier: MIT
#include "base.h"

#include <ctype.h>
#include <string.h>

#define LONGEST 63 /* the rest of a word does not change which candidate is nearest */
#define EDIT_COST 2

static bool alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b) ||
	       (strchr("-_", a) && strchr("-_", b));
}

/* Insertions, deletions, substitutions and swaps of neighbours. */
static size_t count_edits(const char *a, const char *b)
{
	size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST);
	unsigned char edits[LONGEST + 1][LONGEST + 1];

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			size_t best = i + j;

			if (i && j) {
				best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1U;
				best = MIN(best, (size_t)edits[i - 1][j - 1] +
							 !alike(a[i - 1], b[j - 1]));
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, edits[i - 2][j - 2] + 1U);
			edits[i][j] = best;
		}
	}
	return edits[rows][columns];
}

/* "function" means "func" and "dur" means "duration", however many letters differ. */
static bool abbreviates(const char *a, const char *b)
{
	size_t shorter = MIN(strlen(a), strlen(b));

	return shorter >= 3 && !strncasecmp(a, b, shorter);
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t distance = EDIT_COST * count_edits(suggestion->word, candidate);

	if (abbreviates(suggestion->word, candidate))
		distance = MIN(distance, EDIT_COST + 1);
	if (!suggestion->nearest || distance < suggestion->distance) {
		suggestion->nearest = candidate;
		suggestion->distance = distance;
	}
}
