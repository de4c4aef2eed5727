// SPDX-License-Identifier: MIT
/* user_spin MS: uses MS milliseconds of CPU time, nearly all of it in user mode. */
#include "workload.h"

int main(int argc, char **argv)
{
	long end;

	if (argc != 2)
		errx(2, "usage: user_spin MS");
	end = cpu_time_ms() + number(argv[1]);
	while (cpu_time_ms() < end)
		for (volatile int i = 0; i < 2000000; i++)
			continue;
	return 0;
}
