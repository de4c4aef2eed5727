// SPDX-License-Identifier: MIT
#include "support.h"

#include <errno.h>

TEST(numbers_are_decimal_or_hex)
{
	uint64_t number;

	assert_ok(parse_number("010", 0, 100, &number));
	assert_int_equal(number, 10);
	assert_ok(parse_number("0x1f", 31, 31, &number));
	assert_int_equal(number, 31);
	assert_ok(parse_number("18446744073709551615", 0, UINT64_MAX, &number));
	assert_int_equal(number, UINT64_MAX);
}

TEST(a_number_is_taken_whole_or_refused)
{
	static const char *const malformed[] = { "", "-1", "+1", " 1", "1 ", "1k", "1.5", "0x" };
	uint64_t number;

	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		assert_usage_error(parse_number(malformed[i], 0, UINT64_MAX, &number),
				   "not a whole number");
	assert_usage_error(parse_number("0", 1, 9, &number), "between 1 and 9");
	assert_usage_error(parse_number("10", 1, 9, &number), "between 1 and 9");
	assert_usage_error(parse_number("18446744073709551616", 0, UINT64_MAX, &number), "between");
}

static uint64_t duration_of(const char *text)
{
	uint64_t ns = 0;

	assert_ok(parse_duration(text, &ns));
	return ns;
}

TEST(times_have_units_and_fractions)
{
	assert_int_equal(duration_of("10"), 10 * NS_PER_S);
	assert_int_equal(duration_of("10s"), 10 * NS_PER_S);
	assert_int_equal(duration_of("250ms"), 250 * NS_PER_MS);
	assert_int_equal(duration_of("0.001"), NS_PER_MS);
	assert_int_equal(duration_of("2m"), 120 * NS_PER_S);
	assert_int_equal(duration_of("1.5h"), 5400 * NS_PER_S);
}

TEST(what_only_strtod_would_call_a_time_is_refused)
{
	static const char *const malformed[] = { "",	"s",   ".",	"-1",  "1e3", "0x10",
						 "inf", "nan", "1.2.3", "1 s", "5x" };
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		assert_usage_error(parse_duration(malformed[i], &ns), "not a time");
	assert_usage_error(parse_duration("0", &ns), "between 1ms");
	assert_usage_error(parse_duration("99999999999999999999h", &ns), "ten years");
}

TEST(cpu_lists_come_out_sorted_without_repeats)
{
	static const unsigned int expected[] = { 0, 1, 2, 3, 8 };
	AUTO_CPU_LIST cpu_list cpus = {};

	assert_ok(cpu_list_parse("8,2-3,0-2", &cpus));
	assert_int_equal(cpus.len, ARRAY_SIZE(expected));
	assert_memory_equal(cpus.at, expected, sizeof(expected));
	assert_true(cpu_list_has(&cpus, 8));
	assert_false(cpu_list_has(&cpus, 4));

	assert_ok(cpu_list_parse("0-383", &cpus));
	assert_int_equal(cpus.len, 384);
}

TEST(malformed_cpu_lists_are_refused)
{
	static const char *const malformed[] = { "", "3-1", "1,", "1-", "-1", "1-2-3", "65536" };
	AUTO_CPU_LIST cpu_list cpus = {};

	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		assert_usage_error(cpu_list_parse(malformed[i], &cpus), "like 0-3,8");
}

TEST(a_sysfs_cpu_list_may_be_empty_and_is_not_the_users_fault)
{
	struct sandbox *sandbox = *state;
	AUTO_FREE char *path = text_format("%s/online", sandbox->root);
	AUTO_CPU_LIST cpu_list cpus = {};

	sandbox_write(sandbox, "/online", "1-3\n");
	assert_ok(cpu_list_read(path, &cpus));
	assert_int_equal(cpus.len, 3);
	sandbox_write(sandbox, "/online", "\n");
	assert_ok(cpu_list_read(path, &cpus));
	assert_int_equal(cpus.len, 0);
	sandbox_write(sandbox, "/online", "many\n");
	assert_failure(cpu_list_read(path, &cpus), path);
}

TEST(files_are_read_up_to_a_limit)
{
	struct sandbox *sandbox = *state;
	AUTO_FREE char *path = text_format("%s/file", sandbox->root);
	AUTO_BUFFER struct buffer text = {};

	assert_failure(file_read(path, 3, &text), strerror(ENOENT));
	assert_int_equal(file_number(path, 7), 7);
	sandbox_write(sandbox, "/file", "-1\n");
	assert_true(file_number(path, 7) == -1);
	assert_ok(file_read(path, 3, &text));
	assert_string_equal(text.text, "-1\n");
	assert_failure(file_read(path, 2, &text), "longer than");
}

static const char *nearest_to(const char *word)
{
	static const char *const words[] = {
		"depth", "duration", "func", "max-stacks", "pid", "tid"
	};
	struct suggestion suggestion = { .word = word };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		suggestion_offer(&suggestion, words[i]);
	return suggestion.nearest;
}

TEST(suggestions_see_through_slips_and_abbreviations)
{
	AUTO_FREE char *very_long = text_format("duration%05000d", 0);

	assert_string_equal(nearest_to("tdi"), "tid");
	assert_string_equal(nearest_to("MAX_STACKS"), "max-stacks");
	assert_string_equal(nearest_to("dur"), "duration");
	assert_string_equal(nearest_to("function"), "func");
	assert_string_equal(nearest_to(very_long), "duration");
	assert_non_null(nearest_to(""));
}

static void assert_printable(const char *text, const char *expected)
{
	AUTO_BUFFER struct buffer shown = {};

	buffer_add_printable(&shown, text);
	assert_string_equal(buffer_text(&shown), expected);
}

TEST(printable_text_keeps_letters_and_escapes_controls)
{
	assert_printable("", "");
	assert_printable("café 日本", "café 日本");
	assert_printable("\033[2J\n\x7f", "\\x1b[2J\\x0a\\x7f");
	assert_printable("\xc2\x9b", "\\xc2\\x9b"); /* a control sequence introducer */
	assert_printable("\xe2\x80\x8f", "\\xe2\\x80\\x8f"); /* the right-to-left mark */
}

TEST(printable_text_escapes_what_is_not_utf8)
{
	assert_printable("\xe6\x97",
			 "\\xe6\\x97"); /* cut short, as the kernel cuts a task's name */
	assert_printable("\xc0\xaf", "\\xc0\\xaf"); /* overlong */
	assert_printable("\xed\xa0\x80", "\\xed\\xa0\\x80"); /* a surrogate */
	assert_printable("\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"); /* past U+10FFFF */
}

TEST(any_bytes_become_utf8_without_controls)
{
	uint64_t seed = 1;

	for (int round = 0; round < 5000; round++) {
		AUTO_BUFFER struct buffer shown = {};
		char text[16];

		random_text(&seed, NULL, text, sizeof(text));
		buffer_add_printable(&shown, text);
		for (const char *next = buffer_text(&shown); *next;) {
			uint32_t c = 0;
			size_t length = text_decode(next, &c);

			assert_true(length && c >= ' ' && (c < 0x7f || c >= 0xa0));
			next += length;
		}
	}
}

TEST(width_is_in_terminal_columns)
{
	assert_int_equal(text_width("café"), 4);
	assert_int_equal(text_width("e\xcc\x81"), 1);
	assert_int_equal(text_width("日本"), 4);
}

TEST(a_buffer_formats_text_of_any_length)
{
	for (int length = 1; length < 300; length++) {
		AUTO_BUFFER struct buffer text = {};

		buffer_putc(&text, '>');
		buffer_printf(&text, "%*d", length, 7);
		assert_int_equal(text.len, length + 1);
		assert_string_equal(text.text + length, "7");
	}
}

TEST(a_number_map_keeps_everything_as_it_grows)
{
	AUTO(hashset_release) struct hashset set = {};
	static char items[10000];

	assert_null(hashset_get(&set, 0));
	for (uint64_t i = 0; i < sizeof(items); i++)
		hashset_put(&set, i << 32, &items[i]);
	for (uint64_t i = 0; i < sizeof(items); i++) {
		assert_ptr_equal(hashset_get(&set, i << 32), &items[i]);
		assert_null(hashset_get(&set, i << 32 | 1));
	}
}

static bool same_text(const void *item, const void *key)
{
	return !strcmp(item, key);
}

TEST(items_with_one_hash_stay_apart)
{
	AUTO(hashset_release) struct hashset set = {};
	char first[] = "first", second[] = "second";

	/* The last slot, so that the search wraps around. */
	hashset_add(&set, UINT64_MAX, first);
	hashset_add(&set, UINT64_MAX, second);
	assert_ptr_equal(hashset_find(&set, UINT64_MAX, same_text, "first"), first);
	assert_ptr_equal(hashset_find(&set, UINT64_MAX, same_text, "second"), second);
	assert_null(hashset_find(&set, UINT64_MAX, same_text, "third"));
}

TEST(no_name_can_shift_the_fields_of_stat)
{
	static const char stat[] = "42 (a) Z 7 (b) S 1 42";

	assert_string_equal(stat_field(stat, 3), "S 1 42");
	assert_string_equal(stat_field(stat, 5), "42");
	assert_string_equal(stat_field(stat, 6), "");
	assert_string_equal(stat_field("", 3), "");
}

TEST(json_is_the_same_however_often_it_is_flushed)
{
	AUTO_BUFFER struct buffer text = {};
	struct json json = { .text = &text };

	json_open_line(&json);
	json_open(&json, "a\"b", JSON_PACKED_ARRAY);
	json_signed(&json, NULL, -1);
	assert_string_equal(text.text, "{\"schema\": 1, \"a\\\"b\": [-1");
	buffer_truncate(&text, 0);
	json_open(&json, NULL, JSON_ARRAY);
	json_address(&json, NULL, 255);
	json_address(&json, NULL, 0);
	json_close(&json);
	json_close(&json);
	json_open(&json, "c", JSON_OBJECT);
	json_close(&json);
	json_close_line(&json);
	assert_string_equal(text.text, ",[\"0xff\",null]], \"c\": {}}\n");
}

/* Few weights and few ties, at both ends of the range, so that many items are alike. */
static uint64_t weigh_number(const void *number, const void *context)
{
	return *(const uint64_t *)number & (3ULL << 62 | 1);
}

static int by_second_bit(const void *a, const void *b, const void *context)
{
	return COMPARE(*(const uint64_t *)a & 2, *(const uint64_t *)b & 2);
}

static int heavier_then_earlier(const void *first, const void *second)
{
	const uint64_t *a = *(uint64_t *const *)first, *b = *(uint64_t *const *)second;

	ORDER_BY(COMPARE(weigh_number(b, NULL), weigh_number(a, NULL)));
	ORDER_BY(by_second_bit(a, b, NULL));
	return COMPARE(a, b);
}

TEST(the_heaviest_come_first_as_in_a_stable_sort_and_none_is_lost)
{
	uint64_t seed = 1, numbers[300], *sorted[300], *expected[300];

	for (int round = 0; round < 500; round++) {
		size_t count = random_next(&seed) % (round & 1 ? ARRAY_SIZE(numbers) : 6);
		size_t top = random_next(&seed) % (round & 2 ? count + 2 : 4);

		for (size_t i = 0; i < count; i++) {
			numbers[i] = random_next(&seed);
			sorted[i] = expected[i] = &numbers[i];
		}
		sort_items(expected, count, sizeof(*expected), heavier_then_earlier);
		sort_heaviest(sorted, count, top,
			      (struct weighing){ weigh_number, by_second_bit, NULL });
		if (top && top < count)
			sort_items(sorted + top, count - top, sizeof(*sorted),
				   heavier_then_earlier);
		assert_memory_equal(sorted, expected, count * sizeof(*sorted));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_decimal_or_hex),
		cmocka_unit_test(a_number_is_taken_whole_or_refused),
		cmocka_unit_test(times_have_units_and_fractions),
		cmocka_unit_test(what_only_strtod_would_call_a_time_is_refused),
		cmocka_unit_test(cpu_lists_come_out_sorted_without_repeats),
		cmocka_unit_test(malformed_cpu_lists_are_refused),
		SANDBOX_TEST(a_sysfs_cpu_list_may_be_empty_and_is_not_the_users_fault),
		SANDBOX_TEST(files_are_read_up_to_a_limit),
		cmocka_unit_test(suggestions_see_through_slips_and_abbreviations),
		cmocka_unit_test(printable_text_keeps_letters_and_escapes_controls),
		cmocka_unit_test(printable_text_escapes_what_is_not_utf8),
		cmocka_unit_test(any_bytes_become_utf8_without_controls),
		cmocka_unit_test(width_is_in_terminal_columns),
		cmocka_unit_test(a_buffer_formats_text_of_any_length),
		cmocka_unit_test(json_is_the_same_however_often_it_is_flushed),
		cmocka_unit_test(a_number_map_keeps_everything_as_it_grows),
		cmocka_unit_test(items_with_one_hash_stay_apart),
		cmocka_unit_test(no_name_can_shift_the_fields_of_stat),
		cmocka_unit_test(the_heaviest_come_first_as_in_a_stable_sort_and_none_is_lost),
	};

	return cmocka_run_group_tests_name("base", tests, NULL, NULL);
}
