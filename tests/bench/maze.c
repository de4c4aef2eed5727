// SPDX-License-Identifier: MIT
/*
 * maze PATHS MICROSECONDS: stops itself, and once continued goes down that many distinct call
 * paths, spinning at the end of each. Then it stops again, so that tools can still read its maps.
 */
#include <signal.h>

#include "../workloads/workload.h"

#define TURNS 20

static long spin_us;
static volatile long sink;

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The time goes to one slow instruction, so that each path is very nearly one stack. */
static __attribute__((noinline)) void spin(void)
{
	static char block[256 << 10];

	for (long end = now_us() + spin_us; now_us() < end;) {
		char *to = block;
		long size = sizeof(block);

		__asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(0) : "memory");
	}
}

/* Two calls, so two return addresses. */
static __attribute__((noinline)) void turn(long path, int left)
{
	if (!left) {
		spin();
	} else if (path & 1) {
		turn(path >> 1, left - 1);
		sink++;
	} else {
		turn(path >> 1, left - 1);
		sink--;
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: maze PATHS MICROSECONDS");
	spin_us = number(argv[2]);
	raise(SIGSTOP);
	for (long path = 0; path < number(argv[1]); path++)
		turn(path, TURNS);
	raise(SIGSTOP);
	return 0;
}
