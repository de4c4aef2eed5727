// SPDX-License-Identifier: MIT
/*
 * bursts faults|cycles BEFORE QUICK AFTER: events whose rate changes, which makes the kernel change
 * the period. The QUICK ones are in user mode, and the others come slowly, in kernel mode. Meanwhile
 * its name is "bursting". It goes by counters of its own, so a busy machine does not change the mix,
 * and prints the part of the events that was in the kernel.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define PAGE ((size_t)4096)
#define PAGES_AT_ONCE 256
#define NS_FOR_A_SLOW_FAULT 50000
#define NS_FOR_A_QUICK_FAULT 4000
#define CYCLES_OF_READING 1000000
#define US_BETWEEN_READS 3000

static int dev_zero, kernel_counter, user_counter;

static long count_of(int counter)
{
	__u64 count;

	must(read(counter, &count, sizeof(count)) == sizeof(count), "read");
	return (long)count;
}

static void repeat(void (*step)(void), int counter, long events)
{
	for (long end = count_of(counter) + events; count_of(counter) < end;)
		step();
}

static long now_ns(void)
{
	struct timespec now;

	must(!clock_gettime(CLOCK_MONOTONIC, &now), "clock_gettime");
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void spin_until(long ns)
{
	while (now_ns() < ns)
		;
}

static char *fresh_pages(size_t count)
{
	void *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	must(pages != MAP_FAILED, "mmap");
	return pages;
}

static void fault_in_kernel(void)
{
	long end = now_ns() + NS_FOR_A_SLOW_FAULT;
	char *page = fresh_pages(1);

	must(read(dev_zero, page, 1) == 1, "read");
	must(!munmap(page, PAGE), "munmap");
	spin_until(end);
}

static void fault_in_user_mode(void)
{
	long end = now_ns() + (long)PAGES_AT_ONCE * NS_FOR_A_QUICK_FAULT;
	char *pages = fresh_pages(PAGES_AT_ONCE);

	for (size_t i = 0; i < PAGES_AT_ONCE; i++)
		((volatile char *)pages)[i * PAGE] = 1;
	must(!munmap(pages, PAGES_AT_ONCE * PAGE), "munmap");
	spin_until(end);
}

static void read_zeroes(void)
{
	static char buffer[1 << 18];

	must(read(dev_zero, buffer, sizeof(buffer)) > 0, "read");
}

static void run_in_kernel(void)
{
	repeat(read_zeroes, kernel_counter, CYCLES_OF_READING);
	must(!usleep(US_BETWEEN_READS), "usleep");
}

static void run_in_user_mode(void)
{
	for (volatile long i = 0; i < 3000000; i++)
		;
}

static int open_counter(bool of_faults, bool in_kernel)
{
	struct perf_event_attr attr = {
		.type = of_faults ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = of_faults ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_HW_CPU_CYCLES,
		.exclude_user = in_kernel,
		.exclude_kernel = !in_kernel,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	must(fd >= 0, "perf_event_open");
	return fd;
}

/*
 * Each CPU has its own period, which overshoots when the quick events first reach it. After a late
 * move, one period could outlast the run, and leave the last slow events without a sample.
 */
static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	must(!sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
}

int main(int argc, char **argv)
{
	long in_kernel;
	bool faults;

	if (argc != 5)
		errx(2, "usage: bursts faults|cycles BEFORE QUICK AFTER");
	faults = !strcmp(argv[1], "faults");
	stay_on_this_cpu();
	dev_zero = open("/dev/zero", O_RDONLY);
	kernel_counter = open_counter(faults, true);
	user_counter = open_counter(faults, false);
	prctl(PR_SET_NAME, "bursting");
	repeat(faults ? fault_in_kernel : run_in_kernel, kernel_counter, number(argv[2]));
	repeat(faults ? fault_in_user_mode : run_in_user_mode, user_counter, number(argv[3]));
	repeat(faults ? fault_in_kernel : run_in_kernel, kernel_counter, number(argv[4]));
	prctl(PR_SET_NAME, "bursts");
	in_kernel = count_of(kernel_counter);
	printf("%.4f\n", (double)in_kernel / (double)(in_kernel + count_of(user_counter)));
	return 0;
}
