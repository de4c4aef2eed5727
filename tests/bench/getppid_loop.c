// SPDX-License-Identifier: MIT
/*
 * Calls getppid() for a few seconds. Prints what interruptions added to its time, in percent, and
 * the nanoseconds of an undisturbed call.
 *
 * A virtual CPU's speed drifts by a third, which swamps any comparison of two runs. So calls are
 * timed in batches far shorter than a sampling period, and each stretch of batches is compared
 * with its own median.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CALLS 16
#define BATCHES 8192
#define STRETCH_COUNT 31

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int ascending(const void *first, const void *second)
{
	double a = *(const double *)first, b = *(const double *)second;

	return (a > b) - (a < b);
}

static double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), ascending);
	return values[count / 2];
}

static void time_stretch(double *percent, double *call_ns)
{
	static double batches[BATCHES];
	double start = now_ns(), last = start, usual;

	for (int i = 0; i < BATCHES; i++) {
		for (int j = 0; j < CALLS; j++)
			getppid();
		batches[i] = now_ns() - last;
		last += batches[i];
	}
	usual = median(batches, BATCHES);
	*percent = 100 * ((last - start) / (usual * BATCHES) - 1);
	*call_ns = usual / CALLS;
}

int main(void)
{
	double percents[STRETCH_COUNT], call_ns[STRETCH_COUNT];

	for (int i = 0; i < STRETCH_COUNT; i++)
		time_stretch(&percents[i], &call_ns[i]);
	printf("%f %f\n", median(percents, STRETCH_COUNT), median(call_ns, STRETCH_COUNT));
	return 0;
}
