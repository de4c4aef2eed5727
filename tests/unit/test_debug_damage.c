// SPDX-License-Identifier: MIT
/* Debug files that are damaged, or that change while they are open. */
#include "objects.h"

#include <unistd.h>

TEST(a_module_keeps_its_lines_when_its_file_is_overwritten)
{
	struct bench *bench = *state;

	assert_non_null(bench_search(bench, &bench->module)->file);
	sandbox_run(bench->sandbox, ": >build/my-demo.ko");
	assert_string_equal(bench_lines(bench, HOT_FRAME), HOT_LINES);
}

TEST(another_users_file_of_any_size_cannot_change_once_it_is_open)
{
	struct bench *bench = *state;

	if (geteuid()) {
		print_message("only root can give a file away\n");
		skip();
	}
	sandbox_run(bench->sandbox, "truncate -s 33M build/vmlinux; chown 1234 build/vmlinux");
	bench_restart(bench, "/build/vmlinux");
	assert_non_null(bench_search(bench, &bench->kernel)->file);
	sandbox_run(bench->sandbox, ": >build/vmlinux");
	assert_string_equal(bench_lines(bench, (struct frame){ .image = &bench->kernel,
							       .function = "hot",
							       .offset = 32 }),
			    HOT_LINES);
}

TEST(no_damage_to_a_file_causes_a_crash)
{
	AUTO_BUFFER struct buffer whole = {};
	struct bench *bench = *state;
	size_t with_lines = 0, rounds = 600;
	uint64_t seed = 3;

	for (size_t round = 0; round < rounds; round++) {
		struct frame frame = HOT_FRAME;
		FILE *file = fopen(bench_path(bench, "/given"), "w");

		frame.image = round % 2 ? &bench->kernel : &bench->module;
		assert_ok(file_read(
			bench_path(bench, round % 2 ? "/build/vmlinux" : "/build/my-demo.ko"),
			1 << 24, &whole));
		for (int i = 0; i < 12; i++)
			whole.text[whole.len - 1 - random_next(&seed) % MIN(whole.len, 8000)] =
				(char)random_next(&seed);
		fwrite(whole.text, 1, whole.len, file);
		fclose(file);
		bench_restart(bench, "/given");
		if (*bench_lines(bench, frame))
			with_lines++;
		else
			assert_contains(bench->sandbox->messages.text, "no lines for");
	}
	assert_in_range(with_lines, 1, rounds - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BENCH_TEST(a_module_keeps_its_lines_when_its_file_is_overwritten),
		BENCH_TEST(another_users_file_of_any_size_cannot_change_once_it_is_open),
		BENCH_TEST(no_damage_to_a_file_causes_a_crash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
