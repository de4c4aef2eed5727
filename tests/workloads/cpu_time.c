// SPDX-License-Identifier: MIT
/* cpu_time FILE COMMAND...: runs it, and writes its user plus system seconds to FILE. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static double seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
	struct rusage usage;
	FILE *file;
	pid_t child;

	if (argc < 3)
		errx(2, "usage: cpu_time FILE COMMAND...");
	child = fork();
	must(child >= 0, "fork");
	if (!child) {
		execvp(argv[2], argv + 2);
		err(127, "%s", argv[2]);
	}
	must(wait4(child, NULL, 0, &usage) == child, "wait4");

	file = fopen(argv[1], "w");
	must(file, argv[1]);
	fprintf(file, "%f\n", seconds(usage.ru_utime) + seconds(usage.ru_stime));
	must(!fclose(file), argv[1]);
	return 0;
}
