// SPDX-License-Identifier: MIT
/* Which of several answers differ from the rest. */
#include "internal.h"

#define DIFFERENT 0.2 /* in share, from the median */

double answer_share(const struct answer *answer, const char *kind)
{
	const finding_list *lists[] = { &answer->findings, &answer->rest };
	double share = 0;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		vec_for_each(finding, lists[i])
			share += is(finding->kind, kind) ? finding->share : 0;
	}
	return share;
}

static int smaller_first(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* Of an even number, the lower: so of two hosts, it is the one with the fault that differs. */
static double median_share(const answer_list *answers, const char *kind)
{
	VEC(double) shares = {};
	double median;

	vec_for_each(answer, answers) {
		if (answer->is_judged)
			vec_push(&shares, answer_share(answer, kind));
	}
	vec_sort(&shares, smaller_first);
	median = shares.len ? shares.at[(shares.len - 1) / 2] : 0;
	vec_release(&shares);
	return median;
}

static bool find_unusual(answer_list *answers, struct answer *answer, const finding_list *findings,
			 bool is_pattern)
{
	vec_for_each(finding, findings) {
		double usual = median_share(answers, finding->kind);

		if (!answer->unusual && finding->is_pattern == is_pattern &&
		    answer_share(answer, finding->kind) - usual >= DIFFERENT) {
			answer->unusual = finding;
			answer->usual_share = usual;
		}
	}
	return answer->unusual;
}

static const char *name_of(const answer_list *answers, const struct answer *answer)
{
	vec_for_each(other, answers) {
		if (other != answer && is(other->origin->host, answer->origin->host))
			return answer->source;
	}
	return answer->origin->host ?: answer->source;
}

/* Of two, each has more of something. Then a pattern says which is the odd one. */
void answers_compare(answer_list *answers)
{
	bool has_pattern = false;

	vec_for_each(answer, answers) {
		answer->name = name_of(answers, answer);
		has_pattern |= find_unusual(answers, answer, &answer->findings, true);
	}
	vec_for_each(answer, answers) {
		if (answers->len > 2 || !has_pattern)
			find_unusual(answers, answer, &answer->findings, false);
		if (answers->len > 2)
			find_unusual(answers, answer, &answer->rest, false);
	}
}
