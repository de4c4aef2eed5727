// SPDX-License-Identifier: MIT
/* kernel_spin MS: uses MS milliseconds of CPU time, nearly all of it in read(2) of /dev/zero. */
#include <fcntl.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char **argv)
{
	static char buffer[1 << 20];
	int dev_zero = open("/dev/zero", O_RDONLY);
	long end;

	if (argc != 2)
		errx(2, "usage: kernel_spin MS");
	must(dev_zero >= 0, "/dev/zero");
	end = cpu_time_ms() + number(argv[1]);
	while (cpu_time_ms() < end)
		for (int i = 0; i < 8; i++)
			must(read(dev_zero, buffer, sizeof(buffer)) > 0, "read");
	return 0;
}
