/* SPDX-License-Identifier: MIT */
/* What the workloads share. They stop at the first error, so that no test counts on half a job. */
#ifndef KTALLY_WORKLOAD_H
#define KTALLY_WORKLOAD_H

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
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

#endif
