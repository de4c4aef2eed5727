// SPDX-License-Identifier: MIT
/* One program for every target: it runs the one that it is named after, as in fuzz_kallsyms. */
#include "fuzz.h"

#include <errno.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void *machine;

static void remove_machine(void)
{
	sandbox_teardown(&machine);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (!machine) {
		/* Outside a test, cmocka otherwise keeps the reason for a failure to itself. */
		setenv("CMOCKA_TEST_ABORT", "1", true);
		if (sandbox_setup(&machine) || atexit(remove_machine))
			abort();
		fuzz_furnish(machine);
	}
	fuzz_run(machine, program_invocation_short_name + strlen("fuzz_"), bytes, size);
	return 0;
}
