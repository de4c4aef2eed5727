// SPDX-License-Identifier: MIT
/* Replays the fuzzers' seeds, and the inputs that once made them fail. */
#include "../fuzz/fuzz.h"

#include <glob.h>
#include <libgen.h>

static void replay(struct sandbox *machine, char *path)
{
	AUTO_BUFFER struct buffer bytes = {};

	assert_ok(file_read(path, 1 << 20, &bytes));
	fuzz_run(machine, basename(dirname(path)), bytes.text, bytes.len);
}

TEST(every_kept_input_passes_its_target)
{
	glob_t inputs;

	fuzz_furnish(*state);
	assert_int_equal(glob("tests/fuzz/inputs/*/*", 0, NULL, &inputs), 0);
	for (size_t i = 0; i < inputs.gl_pathc; i++)
		replay(*state, inputs.gl_pathv[i]);
	globfree(&inputs);
}

/* A seed that is turned away at the door leaves its fuzzer nothing to start from. */
TEST(the_seeds_get_to_the_end_of_their_parsers)
{
	static const char *const cases[][2] = {
		{ "d/{calls,sampling,strings,arrays,functions,proc,io}", "it has a plan" },
		{ "cpp/markers", "it ends at line 8, column 1" },
		{ "elf/frames", "read@plt" },
		{ "elf/i386", "read@plt" },
		{ "elf/arm64", "read@plt" },
		{ "elf/riscv64", "read@plt" },
		{ "elf/prologues", "mill::grind" },
		{ "elf/python", "Python 3.13\n" },
		{ "go/1.*", "main.main\nmain.work\n" },
		{ "mini/p*", "hidden\nmill::grind\n" },
		{ "python_stack/3.*", "\nmain:1" },
	};
	struct sandbox *machine = *state;

	fuzz_furnish(machine);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *pattern = text_format("tests/fuzz/inputs/%s", cases[i][0]);
		AUTO(globfree) glob_t seeds = {};

		assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &seeds), 0);
		for (size_t seed = 0; seed < seeds.gl_pathc; seed++) {
			replay(machine, seeds.gl_pathv[seed]);
			assert_contains(buffer_text(&machine->messages), cases[i][1]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SANDBOX_TEST(every_kept_input_passes_its_target),
		SANDBOX_TEST(the_seeds_get_to_the_end_of_their_parsers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
