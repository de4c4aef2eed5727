/* SPDX-License-Identifier: MIT */
/* What the workloads share. They stop at the first error, so that no test counts on half a job. */
#ifndef KTALLY_WORKLOAD_H
#define KTALLY_WORKLOAD_H

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static inline void must(bool succeeded, const char *what)
{
	if (!succeeded)
		err(1, "%s", what);
}

static inline long number(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 0)
		errx(2, "not a number: %s", text);
	return value;
}

static inline long cpu_time_ms(void)
{
	struct timespec now;

	must(!clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now), "clock_gettime");
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

struct mode {
	const char *name;
	void (*run)(void);
};

/* For `PROGRAM MODE [N]`. The list ends in one with no name. */
static inline int run_mode(const struct mode *mode, int argc, char **argv, long *count)
{
	while (argc > 1 && mode->name && strcmp(mode->name, argv[1]) != 0)
		mode++;
	if (argc < 2 || !mode->name)
		errx(2, "usage: %s MODE [N]", argv[0]);
	*count = argc > 2 ? number(argv[2]) : 0;
	mode->run();
	return 0;
}

#endif
