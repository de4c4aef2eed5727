// SPDX-License-Identifier: MIT
/* Shares go by weight, also where a format has only whole samples to show them with. */
#include "../../src/capture/internal.h"
#include "condition.h"
#include "support.h"

#include <math.h>

#define AUTO_PROFILE AUTO(profile_guard) struct profile

/* Written before captures held weights by mode, with -e page-faults -F 997 --by func. */
#define UNWEIGHED_FILE "tests/unit/unweighed.ktally"

static struct table *add_table(struct profile *profile)
{
	return profile_add_table(profile, &(struct table_spec){ .event = "cycles",
								.schema = { 1, { KEY_PID } },
								.frequency = 99 });
}

static void count(struct table *table, int64_t pid, uint64_t samples, int64_t weight)
{
	table_add(table, &(union cell){ .number = pid },
		  &(struct totals){ .count = samples, .sum = weight });
	table->accounts.samples.kernel += samples;
	table->accounts.weights.kernel += weight;
}

static uint64_t samples_of(const struct table *table, int64_t pid)
{
	const struct row *row = table_find(table, &(union cell){ .number = pid });

	return row ? row->totals.count : 0;
}

static double figure(const struct table *table, const char *text)
{
	AUTO(arena_release) struct arena arena = {};
	struct measurement measurement = {};
	struct condition condition;
	double result;

	assert_ok(condition_parse(text, &arena, &condition));
	measure_accounts(&measurement, &condition, table);
	condition_judge(&condition, &table->spec, &measurement, &result);
	return result;
}

TEST(lost_absences_are_of_average_length)
{
	AUTO_PROFILE *profile = profile_new(&(struct origin){});
	struct table *table = add_table(profile);
	struct totals lost;

	table->spec.measure = MEASURE_TIME;
	count(table, 1, 3, 3000);
	table->accounts.lost[LOSS_TOO_DEEP] = 1;
	lost = table_losses(table);
	assert_true(table_share(table, &lost) == 0.25);
}

TEST(any_run_of_apportioned_rows_is_within_one_sample_of_its_weight)
{
	for (uint64_t round = 1; round <= 200; round++) {
		AUTO_PROFILE *profile = profile_new(&(struct origin){});
		struct table *table = add_table(profile);
		uint64_t seed = round, samples;
		int64_t weights[100], whole;
		double error = 0;

		for (size_t i = 0; i < ARRAY_SIZE(weights); i++) {
			weights[i] = 1 + (int64_t)(random_next(&seed) >> (16 + i / 50 * 4));
			count(table, (int64_t)i, 1 + random_next(&seed) % 3, weights[i]);
		}
		samples = table->totals.count;
		whole = table->totals.sum;
		table_apportion(table);
		assert_int_equal(table->totals.count, samples);
		for (size_t i = 0; i < ARRAY_SIZE(weights); i++) {
			error += (double)samples_of(table, (int64_t)i) -
				 (double)samples * (double)weights[i] / (double)whole;
			assert_true(fabs(error) < 0.501);
		}
	}
}

TEST(equal_periods_are_apportioned_as_they_were_counted)
{
	AUTO_PROFILE *profile = profile_new(&(struct origin){});
	struct table *table = add_table(profile);

	for (int64_t pid = 1; pid <= 50; pid++)
		count(table, pid, pid, pid * 1003009);
	table->accounts.lost[LOSS_NESTED] = 7;
	table_apportion(table);
	for (int64_t pid = 1; pid <= 50; pid++)
		assert_int_equal(samples_of(table, pid), pid);
	assert_int_equal(table_lost(table), 7);
}

TEST(a_light_loss_is_not_rounded_away)
{
	AUTO_PROFILE *profile = profile_new(&(struct origin){});
	struct table *table = add_table(profile);

	count(table, 1, 90, 1000000);
	table->accounts.lost[LOSS_TABLE_FULL] = table->accounts.lost_sum = 10;
	table_apportion(table);
	assert_int_equal(table_lost(table), 1);
	assert_int_equal(samples_of(table, 1), 99);
}

TEST(conditions_on_modes_and_losses_go_by_weight_but_counts_by_samples)
{
	AUTO_PROFILE *profile = profile_new(&(struct origin){});
	struct table *table = add_table(profile);

	count(table, 1, 90, 900);
	table->accounts.samples = (struct modes){ .kernel = 80, .user = 10, .idle = 10 };
	table->accounts.weights = (struct modes){ .kernel = 100, .user = 800, .idle = 100 };
	table->accounts.lost[LOSS_NESTED] = 10; /* of the average weight, 10 */
	assert_float_equal(figure(table, "kernel>1%"), 10, 1e-6);
	assert_float_equal(figure(table, "user>1%"), 80, 1e-6);
	assert_float_equal(figure(table, "lost>1%"), 10, 1e-6);
	assert_float_equal(figure(table, "kernel>1"), 80, 1e-6);
}

TEST(a_capture_without_weights_by_mode_gets_them_from_its_rows)
{
	AUTO_FCLOSE FILE *in = fopen(UNWEIGHED_FILE, "re");
	struct capture_reader reader = { .in = in, .name = UNWEIGHED_FILE };
	AUTO_PROFILE *profile = NULL;
	const struct table *table;
	const struct row *user;

	assert_ok(capture_next(&reader, &profile));
	table = profile->tables.at[0];
	user = table_find(table, &(union cell){ .frame = profile_marker(profile, MARKER_USER) });
	assert_true(table->accounts.samples.kernel > table->accounts.samples.user);
	assert_int_equal(table->accounts.weights.user, user->totals.sum);
	assert_int_equal(table->accounts.weights.kernel, table->totals.sum - user->totals.sum);
	assert_true(figure(table, "kernel>1%") < 10);
}

TEST(an_idle_interval_without_weights_gets_them_from_its_rate)
{
	AUTO_PROFILE *profile = profile_new(&(struct origin){});
	struct table *table = add_table(profile);

	table->accounts =
		(struct accounts){ .firings = 50, .samples.idle = 50, .coverage.counter = 700 };
	infer_weights(table);
	assert_int_equal(table->accounts.weights.idle, 700);
	table->spec.unit = UNIT_NANOSECONDS;
	infer_weights(table);
	assert_int_equal(table->accounts.weights.idle, 50 * (NS_PER_S / 99));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lost_absences_are_of_average_length),
		cmocka_unit_test(any_run_of_apportioned_rows_is_within_one_sample_of_its_weight),
		cmocka_unit_test(equal_periods_are_apportioned_as_they_were_counted),
		cmocka_unit_test(a_light_loss_is_not_rounded_away),
		cmocka_unit_test(conditions_on_modes_and_losses_go_by_weight_but_counts_by_samples),
		cmocka_unit_test(a_capture_without_weights_by_mode_gets_them_from_its_rows),
		cmocka_unit_test(an_idle_interval_without_weights_gets_them_from_its_rate),
	};

	return cmocka_run_group_tests_name("weights", tests, NULL, NULL);
}
