// SPDX-License-Identifier: MIT
/* Sums and comparisons of profiles, on simulated samples. */
#include "diff.h"
#include "support.h"

#define FUNCTIONS 100

struct simulation {
	const char *host;
	uint64_t seconds, frequency, base;
	double extra; /* the part of the time that a regression takes, in function 40 */
};

static const struct frame *function_at(struct profile *profile, size_t index, uint64_t base)
{
	static const struct image kernel = { .kind = IMAGE_KERNEL, .name = "vmlinux" };
	AUTO_FREE char *name = text_format("f%zu", index);

	return profile_frame(profile, &(struct frame){ .address = base + 64 * index,
						       .image = &kernel,
						       .function = name });
}

/* At each tick the CPU is busy half of the time, and more often in the first functions. */
static struct profile *simulate(struct simulation run, uint64_t *seed)
{
	struct profile *profile = profile_new(
		&(struct origin){ .host = run.host, .duration_ns = run.seconds * NS_PER_S });
	struct table_spec spec = { .event = "cpu-clock",
				   .schema = { 1, { KEY_ADDR } },
				   .frequency = run.frequency };
	struct table *table = profile_add_table(profile, &spec);
	uint64_t counts[FUNCTIONS] = {};

	for (uint64_t tick = 0; tick < run.seconds * run.frequency; tick++) {
		double draw = (double)(random_next(seed) >> 8 & 0xffffff) / 0x1000000;

		if (draw < 0.5)
			counts[(size_t)(4 * draw * draw * FUNCTIONS)]++;
		else if (draw < 0.5 + run.extra)
			counts[40]++;
	}
	for (size_t i = 0; i < FUNCTIONS; i++) {
		if (counts[i])
			table_add(table,
				  &(union cell){ .frame = function_at(profile, i, run.base) },
				  &(struct totals){
					  .count = counts[i],
					  .sum = (int64_t)(counts[i] * NS_PER_S / run.frequency) });
	}
	return profile;
}

static const struct simulation before = { "a", 10, 997, 0x1000000, 0 };
static const struct simulation longer_and_slower = { "b", 40, 99, 0x7000000, 0 };

TEST(noise_is_seldom_called_a_change_whatever_the_rates_and_addresses)
{
	size_t alarms = 0, rounds = 300;
	uint64_t seed = 1;

	for (size_t i = 0; i < rounds; i++) {
		AUTO(profile_guard) struct profile *a = simulate(before, &seed);
		AUTO(profile_guard) struct profile *b = simulate(longer_and_slower, &seed);
		AUTO(diff_release) struct diff diff = {};

		assert_ok(diff_profiles(a, b, BASIS_TIME, &diff));
		assert_int_equal(diff.tables.at[0].changes.len, FUNCTIONS);
		alarms += diff.tables.at[0].changes.at[0].trend != TREND_NOISE;
	}
	assert_in_range(alarms, 0, rounds / 40);
}

TEST(a_regression_comes_first_with_its_size_and_reverses)
{
	struct simulation regressed = longer_and_slower;
	uint64_t seed = 2;

	regressed.extra = 0.03;
	for (size_t i = 0; i < 20; i++) {
		AUTO(profile_guard) struct profile *a = simulate(before, &seed);
		AUTO(profile_guard) struct profile *b = simulate(regressed, &seed);
		AUTO(diff_release) struct diff diff = {}, reverse = {};
		const struct change *first;

		assert_ok(diff_profiles(a, b, BASIS_TIME, &diff));
		first = diff.tables.at[0].changes.at;
		assert_string_equal(first->row->key[0].frame->function, "f40");
		assert_int_equal(first->trend, TREND_GREW);
		assert_in_range(change_size(first) / NS_PER_MS, 20, 40);
		assert_ok(diff_profiles(b, a, BASIS_TIME, &reverse));
		assert_int_equal(reverse.tables.at[0].changes.at[0].trend, TREND_SHRANK);
	}
}

TEST(samples_that_the_kernel_withheld_are_no_change)
{
	uint64_t seed = 3;
	AUTO(profile_guard) struct profile *whole = simulate(before, &seed);
	AUTO(profile_guard) struct profile *half = simulate(before, &seed);
	const struct coverage excuses[] = { {},
					    { .enabled_ns = 20, .running_ns = 10 },
					    { .counter = 20, .unsampled = 10 } };

	half->origin.duration_ns *= 2;
	for (size_t i = 0; i < ARRAY_SIZE(excuses); i++) {
		AUTO(diff_release) struct diff diff = {};

		half->tables.at[0]->accounts.coverage = excuses[i];
		assert_ok(diff_profiles(whole, half, BASIS_TIME, &diff));
		assert_int_equal(diff.tables.at[0].changes.at[0].trend,
				 i ? TREND_NOISE : TREND_SHRANK);
	}
}

TEST(a_sum_by_name_has_one_row_for_each_function_and_lists_its_hosts)
{
	static const char *const hosts[] = { "e", "b", "d", "a", "b", "c" };
	AUTO(merge_release) struct merge merge = {};
	uint64_t seed = 4, samples = 0;

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		AUTO(profile_guard)
		struct profile *run =
			simulate((struct simulation){ hosts[i], 10, 997, i << 24, 0 }, &seed);

		samples += run->tables.at[0]->totals.count;
		assert_ok(merge_take(&merge, profile_by_name(run)));
	}
	assert_int_equal(merge.sum->tables.at[0]->rows.len, FUNCTIONS);
	assert_int_equal(merge.sum->tables.at[0]->totals.count, samples);
	assert_int_equal(merge.sum->origin.duration_ns, 60 * NS_PER_S);
	assert_string_equal(merge.sum->origin.host, "a, b, c and 2 more");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(noise_is_seldom_called_a_change_whatever_the_rates_and_addresses),
		cmocka_unit_test(a_regression_comes_first_with_its_size_and_reverses),
		cmocka_unit_test(samples_that_the_kernel_withheld_are_no_change),
		cmocka_unit_test(a_sum_by_name_has_one_row_for_each_function_and_lists_its_hosts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
