// SPDX-License-Identifier: MIT
#include "report.h"
#include "support.h"

#include <stdlib.h>

#define AUTO_PROFILE AUTO(profile_guard) struct profile

static const struct image vmlinux = { .kind = IMAGE_KERNEL, .name = "vmlinux" };
static const struct image module = { .kind = IMAGE_MODULE, .name = "spin" };

static struct table *add_table(struct profile *profile, const char *event, const char *keys)
{
	struct table_spec spec = { .event = event, .frequency = 997 };

	assert_ok(schema_parse(keys, ALL_KEYS, &spec.schema));
	return profile_add_table(profile, &spec);
}

static struct profile *new_profile(const char *keys)
{
	struct profile *profile = profile_new(&(struct origin){ .duration_ns = 2 * NS_PER_S });

	add_table(profile, "cpu-clock", keys);
	return profile;
}

static void count(struct table *table, union cell key, uint64_t samples)
{
	table_add(table, &key, &(struct totals){ .count = samples, .sum = (int64_t)samples });
	table->accounts.samples.kernel += samples;
	table->accounts.weights.kernel += samples;
}

static void count_name(struct table *table, const char *name, uint64_t samples)
{
	count(table, (union cell){ .text = profile_text(table->profile, name) }, samples);
}

/* A stack of two frames: `leaf`, called from vfs_read. */
static void count_stack(struct profile *profile, struct frame leaf, uint64_t samples)
{
	struct frame root = { .address = 0x10cf,
			      .image = &vmlinux,
			      .function = "vfs_read",
			      .offset = 0xcf,
			      .flags = FRAME_HAS_OFFSET | FRAME_RETURN };
	const struct frame *frames[2];

	leaf.flags |= leaf.function ? FRAME_HAS_OFFSET : 0;
	frames[0] = profile_frame(profile, &leaf);
	frames[1] = profile_frame(profile, &root);
	count(profile->tables.at[0], (union cell){ .stack = profile_stack(profile, frames, 2) },
	      samples);
}

/* 100 samples: 60, 25 and 10 in rows, and 5 lost. */
static struct profile *three_stacks(void)
{
	struct profile *profile = new_profile("stack");

	count_stack(
		profile,
		(struct frame){
			.address = 0x301c, .image = &module, .function = "leaf", .offset = 0x1c },
		25);
	count_stack(profile,
		    (struct frame){ .address = 0x2049,
				    .image = &vmlinux,
				    .function = "read_zero",
				    .offset = 0x49 },
		    60);
	count_stack(profile, (struct frame){ .address = 0xdead }, 10);
	profile->tables.at[0]->accounts.lost[LOSS_TABLE_FULL] = 5;
	profile->tables.at[0]->accounts.lost_sum = 5;
	return profile;
}

static char *render(const struct profile *profile, const char *name, size_t top)
{
	const struct format *format;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_ok(format_by_name(name, &format));
	format->write(out, profile, &(struct report_options){ .top = top });
	assert_int_equal(fclose(out), 0);
	return text;
}

static void assert_renders(const struct profile *profile, const char *format, size_t top,
			   const char *expected)
{
	AUTO_FREE char *text = render(profile, format, top);

	assert_string_equal(text, expected);
}

static uint64_t sum_of_members(const char *json, const char *member)
{
	uint64_t sum = 0;

	while ((json = strstr(json, member)))
		sum += strtoull(json += strlen(member), NULL, 10);
	return sum;
}

TEST(text_puts_the_hottest_stack_last)
{
	AUTO_PROFILE *profile = three_stacks();

	assert_renders(profile, "text", 2,
		       "\n"
		       "              [lost]\n"
		       "                5   5.0%\n"
		       "\n"
		       "              [other]\n"
		       "               10  10.0%\n"
		       "\n"
		       "              spin`leaf+0x1c\n"
		       "              vmlinux`vfs_read+0xcf\n"
		       "               25  25.0%\n"
		       "\n"
		       "              vmlinux`read_zero+0x49\n"
		       "              vmlinux`vfs_read+0xcf\n"
		       "               60  60.0%\n"
		       "\n");
}

TEST(text_columns_line_up_around_wide_characters)
{
	AUTO_PROFILE *profile = new_profile("execname");

	count_name(profile->tables.at[0], "日本", 1);
	count_name(profile->tables.at[0], "dd", 3);
	assert_renders(profile, "text", 0,
		       "\n"
		       "  execname   samples  share\n"
		       "  日本             1  25.0%\n"
		       "  dd               3  75.0%\n"
		       "\n");
}

TEST(text_columns_line_up_beside_a_function_with_a_long_path)
{
	AUTO_PROFILE *profile = new_profile("line");
	struct frame frame = { .image = &vmlinux,
			       .function = "__preempt_count_dec_and_test",
			       .file = "arch/x86/include/asm/preempt.h",
			       .line = 94 };
	AUTO_FREE char *text = NULL;
	size_t width;

	count(profile->tables.at[0], (union cell){ .frame = profile_frame(profile, &frame) }, 1);
	text = render(profile, "text", 0);
	assert_contains(text, "preempt.h:94");
	width = strcspn(text + 1, "\n");
	assert_int_equal(strcspn(text + width + 2, "\n"), width);
}

static void count_events(struct table *table, const char *name, uint64_t samples, int64_t period)
{
	union cell key = { .text = profile_text(table->profile, name) };

	table_add(table, &key,
		  &(struct totals){ .count = samples, .sum = (int64_t)samples * period });
	table->accounts.samples.kernel += samples;
	table->accounts.weights.kernel += samples * period;
}

TEST(text_sets_events_side_by_side_with_estimates_and_rates)
{
	AUTO_PROFILE *profile = profile_new(&(struct origin){ .duration_ns = NS_PER_S });
	struct table *cycles = add_table(profile, "cycles", "execname");
	struct table *misses = add_table(profile, "dTLB-load-misses", "execname");
	AUTO_FREE char *text = NULL;

	count_events(cycles, "spin", 70, 100000);
	count_events(cycles, "stride", 20, 100000);
	count_events(cycles, "sh", 10, 100000);
	count_events(misses, "stride", 8, 1000);
	count_events(misses, "brief", 2, 1000);
	/* It had a counter for half of the time. */
	misses->accounts.coverage = (struct coverage){ .enabled_ns = 2, .running_ns = 1 };

	text = render(profile, "text", 3);
	/* clang-format off */
	assert_contains(text,
		"                                   cycles                         dTLB-load-misses\n"
		"  execname   samples  share        events   samples  share        events   /kcycle\n"
		"  [other]         10  10.0%       1000000         0   0.0%             0     0.000\n"
		"  brief            0   0.0%             0         2  20.0%          4000         -\n"
		"  spin            70  70.0%       7000000         0   0.0%             0     0.000\n"
		"  stride          20  20.0%       2000000         8  80.0%         16000     8.000\n");
	/* clang-format on */
}

TEST(folded_stacks_are_root_first_and_account_for_every_sample)
{
	AUTO_PROFILE *profile = three_stacks();

	assert_renders(
		profile, "folded", TOP_DEFAULT,
		"vfs_read;read_zero 60\nvfs_read;spin`leaf 25\nvfs_read;0xdead 10\n[lost] 5\n");
	assert_renders(profile, "folded", 1, "vfs_read;read_zero 60\n[other] 35\n[lost] 5\n");
}

TEST(folded_keeps_events_apart)
{
	AUTO_PROFILE *profile = new_profile("execname");

	count_name(profile->tables.at[0], "dd", 1);
	count_name(add_table(profile, "faults", "execname"), "dd", 2);
	assert_renders(profile, "folded", 0, "cpu-clock;dd 1\nfaults;dd 2\n");
}

TEST(json_samples_are_rows_and_losses_whatever_top_is)
{
	AUTO_PROFILE *profile = three_stacks();

	for (size_t top = 0; top < 5; top++) {
		AUTO_FREE char *json = render(profile, "json", top);

		assert_int_equal(sum_of_members(json, "\"samples\": "), 100);
		assert_int_equal(sum_of_members(json, "\"count\": "), 95);
		assert_int_equal(sum_of_members(json, "\"lost\": "), 5);
		assert_int_equal(count_occurrences(json, "\"other\": true"), top == 1 || top == 2);
		assert_int_equal(count_occurrences(json, "\n"), 1);
	}
}

TEST(json_stacks_are_leaf_first_with_null_for_the_unknown)
{
	AUTO_PROFILE *profile = three_stacks();
	AUTO_FREE char *json = render(profile, "json", 0);

	assert_contains(
		json,
		"[{\"address\": \"0x301c\", \"module\": \"spin\", \"function\": \"leaf\", \"offset\": 28");
	assert_contains(
		json,
		"[{\"address\": \"0xdead\", \"module\": null, \"function\": null, \"offset\": null");
}

TEST(only_text_defaults_to_a_screenful)
{
	AUTO_PROFILE *profile = new_profile("pid");
	AUTO_FREE char *text = NULL;
	AUTO_FREE char *folded = NULL;

	for (int pid = 1; pid <= 100; pid++)
		count(profile->tables.at[0], (union cell){ .number = pid }, 1);
	text = render(profile, "text", TOP_DEFAULT);
	folded = render(profile, "folded", TOP_DEFAULT);
	assert_contains(text, "[other]        80  80.0%");
	assert_int_equal(count_occurrences(folded, "\n"), 100);
}

TEST(rows_that_read_the_same_are_one)
{
	AUTO_PROFILE *profile = new_profile("stack");
	AUTO_FREE char *text = NULL;

	/* A module that was loaded at two addresses. Text shows offsets, and folded does not. */
	count_stack(profile,
		    (struct frame){
			    .address = 0x3001, .image = &module, .function = "leaf", .offset = 1 },
		    1);
	count_stack(profile,
		    (struct frame){
			    .address = 0x7001, .image = &module, .function = "leaf", .offset = 1 },
		    2);
	count_stack(profile,
		    (struct frame){
			    .address = 0x7002, .image = &module, .function = "leaf", .offset = 2 },
		    4);
	text = render(profile, "text", 0);
	assert_int_equal(count_occurrences(text, "spin`leaf+0x1\n"), 1);
	assert_contains(text, " 3  42.9%");
	assert_renders(profile, "folded", 0, "vfs_read;spin`leaf 7\n");
}

TEST(hostile_names_stay_text)
{
	AUTO_PROFILE *profile = new_profile("execname");
	AUTO_FREE char *text = NULL;
	AUTO_FREE char *json = NULL;

	count_name(profile->tables.at[0], "\033[2J;\"\\\n\xff 2", 1);
	text = render(profile, "text", 0);
	json = render(profile, "json", 0);
	assert_contains(text, "\\x1b[2J;\"\\\\x0a\\xff 2 ");
	assert_contains(json, "\"\\u001b[2J;\\\"\\\\\\u000a\\\\xff 2\"");
	assert_renders(profile, "folded", 0, "\\x1b[2J:\"\\\\x0a\\xff_2 1\n");
}

TEST(no_frame_name_adds_a_line_or_a_control_character)
{
	static const struct {
		const char *format;
		size_t lines;
	} shapes[] = { { "text", 5 }, { "folded", 1 }, { "json", 1 } };
	uint64_t seed = 7;

	for (int round = 0; round < 300; round++) {
		AUTO_PROFILE *profile = new_profile("stack");
		char name[24];
		struct image image = { .kind = IMAGE_MODULE, .name = name };

		random_text(&seed, NULL, name, sizeof(name));
		count_stack(profile, (struct frame){ .image = &image, .function = name }, 1);
		for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
			AUTO_FREE char *text = render(profile, shapes[i].format, 0);

			assert_int_equal(count_occurrences(text, "\n"), shapes[i].lines);
			for (const char *c = text; *c; c++)
				assert_true(*c == '\n' || ((unsigned char)*c >= ' ' && *c != 0x7f));
		}
	}
}

TEST(an_empty_profile_is_still_a_json_object)
{
	AUTO_PROFILE *profile = new_profile("stack");
	AUTO_FREE char *json = render(profile, "json", 0);

	assert_contains(json, "\"samples\": 0");
	assert_true(text_ends(json, "\"rows\": []}\n"));
	assert_renders(profile, "text", 0, "");
	assert_renders(profile, "folded", 0, "");
}

TEST(the_summary_names_shares_losses_and_coverage)
{
	struct accounts accounts = {
		.samples = { .kernel = 100, .user = 500, .idle = 9 },
		.weights = { .kernel = 598, .user = 2, .idle = 400 },
		.lost[LOSS_TABLE_FULL] = 7,
		.coverage = { .enabled_ns = 8, .running_ns = 7 },
	};
	AUTO_BUFFER struct buffer line = {};

	report_summary(&line, &(struct table_spec){ .event = "cycles" }, &accounts,
		       1970 * NS_PER_MS);
	assert_string_equal(line.text, "607 samples of cycles in 1.97 s: 60% kernel, <1% user, "
				       "40% idle (left out), 7 lost (table_full), 87.5% coverage");
}

TEST(poor_coverage_is_blamed_on_its_largest_cause)
{
	static const struct {
		struct coverage coverage;
		const char *cause;
		bool is_clock;
	} cases[] = {
		{ { .enabled_ns = 100, .running_ns = 50 }, "share a counter", false },
		{ { .enabled_ns = 100, .running_ns = 90, .throttled_ns = 40 }, "throttled", false },
		{ { .enabled_ns = 10,
		    .running_ns = 10,
		    .throttled_ns = 7,
		    .counter = 5,
		    .unsampled = 4 },
		  "throttled",
		  false },
		{ { .enabled_ns = 9, .running_ns = 9, .counter = 4, .unsampled = 2 },
		  "BPF map",
		  false },
		{ { .enabled_ns = 9, .running_ns = 9, .counter = 4, .unsampled = 2 },
		  "came late",
		  true },
		{ { .counter = 4, .unsampled = 2 }, "skips a hook", false },
	};
	struct sandbox *sandbox = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct accounts accounts = { .firings = 1000, .coverage = cases[i].coverage };

		buffer_truncate(&sandbox->messages, 0);
		report_gaps(&(struct table_spec){ .event = "it",
						  .unit = cases[i].is_clock ? UNIT_NANOSECONDS :
									      UNIT_COUNT },
			    &accounts, &sandbox->log);
		assert_contains(buffer_text(&sandbox->messages), cases[i].cause);
	}
}

TEST(a_files_ending_chooses_its_format)
{
	const struct format *format;

	assert_ok(format_by_ending("out.txt/run.json", &format));
	assert_string_equal(format->name, "json");
	assert_ok(format_by_ending("out.json/run", &format));
	assert_string_equal(format->name, "text");
	assert_usage_error(format_by_ending("run.jsno", &format), "-f FORMAT");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_puts_the_hottest_stack_last),
		cmocka_unit_test(text_columns_line_up_around_wide_characters),
		cmocka_unit_test(text_columns_line_up_beside_a_function_with_a_long_path),
		cmocka_unit_test(text_sets_events_side_by_side_with_estimates_and_rates),
		cmocka_unit_test(folded_stacks_are_root_first_and_account_for_every_sample),
		cmocka_unit_test(folded_keeps_events_apart),
		cmocka_unit_test(json_samples_are_rows_and_losses_whatever_top_is),
		cmocka_unit_test(json_stacks_are_leaf_first_with_null_for_the_unknown),
		cmocka_unit_test(only_text_defaults_to_a_screenful),
		cmocka_unit_test(rows_that_read_the_same_are_one),
		cmocka_unit_test(hostile_names_stay_text),
		cmocka_unit_test(no_frame_name_adds_a_line_or_a_control_character),
		cmocka_unit_test(an_empty_profile_is_still_a_json_object),
		cmocka_unit_test(the_summary_names_shares_losses_and_coverage),
		SANDBOX_TEST(poor_coverage_is_blamed_on_its_largest_cause),
		cmocka_unit_test(a_files_ending_chooses_its_format),
	};

	return cmocka_run_group_tests_name("report", tests, NULL, NULL);
}
