// SPDX-License-Identifier: MIT
/* Replays the fuzzers' seeds, and the inputs that once made them fail. */
#include "../fuzz/fuzz.h"

#include <glob.h>
#include <libgen.h>

TEST(every_kept_input_passes_its_target)
{
	glob_t inputs;

	fuzz_furnish(*state);
	assert_int_equal(glob("tests/fuzz/inputs/*/*", 0, NULL, &inputs), 0);
	for (size_t i = 0; i < inputs.gl_pathc; i++) {
		AUTO_BUFFER struct buffer bytes = {};

		assert_ok(file_read(inputs.gl_pathv[i], 1 << 20, &bytes));
		fuzz_run(*state, basename(dirname(inputs.gl_pathv[i])), bytes.text, bytes.len);
	}
	globfree(&inputs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SANDBOX_TEST(every_kept_input_passes_its_target),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
