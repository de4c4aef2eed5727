// SPDX-License-Identifier: MIT
#include "../../src/cli/cli.h"
#include "support.h"

#define AUTO_OPTIONS AUTO(options_release) struct options

/* The options point into their arguments, which `arena` keeps. */
static struct error *parse(struct options *options, struct arena *arena, const char *line)
{
	text_list argv = {};
	struct error *error;

	vec_push(&argv, "ktally");
	assert_ok(split_words(line, arena, &argv));
	error = options_parse(options, (int)argv.len, (char *const *)argv.at);
	vec_release(&argv);
	return error;
}

static struct error *make_query(const char *line)
{
	AUTO(arena_release) struct arena arena = {};
	AUTO(query_release) struct query query = {};
	AUTO_OPTIONS options = {};

	TRY(parse(&options, &arena, line));
	return query_from_options(&query, &options, NULL);
}

TEST(a_value_may_be_attached_or_apart)
{
	static const char *const lines[] = { "-q -F 99", "-qF99", "--frequency 99 --quiet",
					     "-q --frequency=99" };

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		AUTO(arena_release) struct arena arena = {};
		AUTO_OPTIONS options = {};

		assert_ok(parse(&options, &arena, lines[i]));
		assert_int_equal(options.frequency, 99);
		assert_true(options.quiet);
	}
}

TEST(lists_add_up_across_options)
{
	AUTO(arena_release) struct arena arena = {};
	AUTO_OPTIONS options = {};

	assert_ok(parse(&options, &arena, "-p 1,2 -p '3 4' -k pid --by execname,stack"));
	assert_int_equal(options.pids.len, 4);
	assert_int_equal(options.pids.at[3], 4);
	assert_int_equal(options.keys.count, 3);
	assert_int_equal(schema_find(&options.keys, KEY_STACK), 2);
}

TEST(everything_after_two_dashes_is_the_commands)
{
	static const char *const lines[] = { "-- echo 'two words' -v",
					     "-c \"echo 'two words' -v\"" };

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		AUTO(arena_release) struct arena arena = {};
		AUTO_OPTIONS options = {};

		assert_ok(parse(&options, &arena, lines[i]));
		assert_int_equal(options.child_argv.len, 4);
		assert_string_equal(options.child_argv.at[1], "two words");
		assert_null(options.child_argv.at[3]);
		assert_false(options.verbose);
	}
}

TEST(a_misspelling_gets_the_nearest_spelling)
{
	assert_usage_error(make_query("--duraton 1"), "'--duration'");
	assert_usage_error(make_query("--dur 1"), "'--duration'");
	assert_usage_error(make_query("--by stakc"), "'stack'");
	assert_usage_error(make_query("--by comm"), "'execname'");
	assert_usage_error(make_query("-f jsno"), "'json'");
}

TEST(a_bad_value_names_its_option)
{
	assert_usage_error(make_query("-F"), "-F needs a value");
	assert_usage_error(make_query("-F 0"), "-F: ");
	assert_usage_error(make_query("--depth 256"), "--depth: ");
	assert_usage_error(make_query("--idle=yes"), "--idle takes no value");
	assert_usage_error(make_query("-p ,"), "-p: ");
	assert_usage_error(make_query("--comm ''"), "--comm: ");
	assert_usage_error(make_query("--color sometimes"), "--color: ");
	assert_usage_error(make_query("-c 1000"), "--period 1000");
}

TEST(contradictions_are_refused)
{
	assert_usage_error(make_query("-F 99 --period 5"), "both set the rate");
	assert_usage_error(make_query("-a -p 1"), "-a samples every process");
	assert_usage_error(make_query("--user nobody"), "needs a command");
	assert_usage_error(make_query("-c true -- true"), "only one command");
	assert_usage_error(make_query("--"), "a command must follow");
	assert_usage_error(make_query("sleep 1"), "goes after --");
	assert_usage_error(make_query("--by pid,pid"), "twice");
	assert_usage_error(make_query("-e cs,faults -e cs"), "twice");
}

TEST(no_two_options_of_a_command_share_a_spelling)
{
	const struct option_spec *a, *b;

	for (size_t i = 0; (a = option_at(i)); i++) {
		for (size_t j = i + 1; (b = option_at(j)); j++) {
			if (!(a->commands & b->commands))
				continue;
			assert_true(!a->letter || a->letter != b->letter);
			assert_true(!a->name || text_compare(a->name, b->name));
		}
	}
}

/* On success, `joined` has each word in brackets. */
static struct error *split(const char *line, struct buffer *joined)
{
	AUTO(arena_release) struct arena arena = {};
	text_list words = {};
	struct error *error = split_words(line, &arena, &words);

	buffer_truncate(joined, 0);
	vec_for_each(word, &words)
		buffer_printf(joined, "[%s]", *word);
	vec_release(&words);
	return error;
}

static void assert_splits(const char *line, const char *expected)
{
	AUTO_BUFFER struct buffer joined = {};

	assert_ok(split(line, &joined));
	assert_string_equal(buffer_text(&joined), expected);
}

TEST(words_are_split_as_a_shell_would_but_not_expanded)
{
	assert_splits(" \t", "");
	assert_splits(" a\tb\n", "[a][b]");
	assert_splits("a\\ b '' c'd e'\"f\"", "[a b][][cd ef]");
	assert_splits("'\\' \"\\\"\\n\"", "[\\][\"\\n]");
	assert_splits("$HOME * ~ '|'", "[$HOME][*][~][|]");
}

TEST(open_quotes_and_shell_operators_are_refused)
{
	AUTO_BUFFER struct buffer joined = {};

	assert_usage_error(split("echo 'a", &joined), "never closed");
	assert_usage_error(split("echo a | wc", &joined), "sh -c");
	assert_usage_error(split("echo a>b", &joined), "sh -c");
}

TEST(any_word_survives_quoting_and_splitting)
{
	uint64_t seed = 5;

	for (int round = 0; round < 5000; round++) {
		AUTO_BUFFER struct buffer line = {};
		AUTO_FREE char *expected = NULL;
		char word[10];

		random_text(&seed, "ab \t\n'\"\\|;$`\xff", word, sizeof(word));
		quote_word(&line, word);
		expected = text_format("[%s]", word);
		assert_splits(line.text, expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_value_may_be_attached_or_apart),
		cmocka_unit_test(lists_add_up_across_options),
		cmocka_unit_test(everything_after_two_dashes_is_the_commands),
		cmocka_unit_test(a_misspelling_gets_the_nearest_spelling),
		cmocka_unit_test(a_bad_value_names_its_option),
		cmocka_unit_test(contradictions_are_refused),
		cmocka_unit_test(no_two_options_of_a_command_share_a_spelling),
		cmocka_unit_test(words_are_split_as_a_shell_would_but_not_expanded),
		cmocka_unit_test(open_quotes_and_shell_operators_are_refused),
		cmocka_unit_test(any_word_survives_quoting_and_splitting),
	};

	return cmocka_run_group_tests_name("options", tests, NULL, NULL);
}
