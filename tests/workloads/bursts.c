// SPDX-License-Identifier: MIT
/*
 * bursts faults|cycles SLOW_MS FAST_MS: events whose rate changes, which makes the kernel change
 * the period. First they come slowly, in kernel mode; then quickly, in user mode. Prints the part
 * of them that was in the kernel.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

#define PAGE ((size_t)4096)
#define PAGES_AT_ONCE 256
#define NS_BETWEEN_FAULTS 500000
#define US_BETWEEN_READS 3000

static int dev_zero;

static long now_ns(clockid_t clock)
{
	struct timespec now;

	must(!clock_gettime(clock, &now), "clock_gettime");
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static char *fresh_pages(size_t count)
{
	void *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	must(pages != MAP_FAILED, "mmap");
	return pages;
}

/* Each of these does a little work, and returns its events: faults, or nanoseconds on the CPU. */
typedef long step_fn(void);

static long fault_in_kernel(void)
{
	long end = now_ns(CLOCK_MONOTONIC) + NS_BETWEEN_FAULTS;
	char *page = fresh_pages(1);

	must(read(dev_zero, page, 1) == 1, "read");
	must(!munmap(page, PAGE), "munmap");
	while (now_ns(CLOCK_MONOTONIC) < end)
		;
	return 1;
}

static long fault_in_user_mode(void)
{
	char *pages = fresh_pages(PAGES_AT_ONCE);

	for (size_t i = 0; i < PAGES_AT_ONCE; i++)
		((volatile char *)pages)[i * PAGE] = 1;
	must(!munmap(pages, PAGES_AT_ONCE * PAGE), "munmap");
	return PAGES_AT_ONCE;
}

static long run_in_kernel(void)
{
	static char buffer[1 << 18];
	long start = now_ns(CLOCK_THREAD_CPUTIME_ID);

	must(read(dev_zero, buffer, sizeof(buffer)) > 0, "read");
	must(!usleep(US_BETWEEN_READS), "usleep");
	return now_ns(CLOCK_THREAD_CPUTIME_ID) - start;
}

static long run_in_user_mode(void)
{
	long start = now_ns(CLOCK_THREAD_CPUTIME_ID);

	for (volatile long i = 0; i < 3000000; i++)
		;
	return now_ns(CLOCK_THREAD_CPUTIME_ID) - start;
}

static double repeat(step_fn *step, long ms)
{
	long events = 0;

	for (long end = now_ns(CLOCK_MONOTONIC) + ms * 1000000; now_ns(CLOCK_MONOTONIC) < end;)
		events += step();
	return (double)events;
}

int main(int argc, char **argv)
{
	double kernel, user;
	bool faults;

	if (argc != 4)
		errx(2, "usage: bursts faults|cycles SLOW_MS FAST_MS");
	faults = !strcmp(argv[1], "faults");
	dev_zero = open("/dev/zero", O_RDONLY);
	kernel = repeat(faults ? fault_in_kernel : run_in_kernel, number(argv[2]));
	user = repeat(faults ? fault_in_user_mode : run_in_user_mode, number(argv[3]));
	printf("%.4f\n", kernel / (kernel + user));
	return 0;
}
