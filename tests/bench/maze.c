// SPDX-License-Identifier: MIT
/*
 * maze PATHS MICROSECONDS: stops itself, and once continued goes down that many distinct call
 * paths, spinning at the end of each. Then it stops again, so that tools can still read its maps.
 */
#include <signal.h>

#include "../workloads/workload.h"

#define TURNS 20

static long spin_us;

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

static void turn_left(long path, int turns);
static void turn_right(long path, int turns);

/* Two functions, so that paths differ for a tool that goes by names, too. */
static inline __attribute__((always_inline)) void go_on(long path, int turns)
{
	if (!turns)
		spin();
	else if (path & 1)
		turn_left(path >> 1, turns - 1);
	else
		turn_right(path >> 1, turns - 1);
}

static void turn_left(long path, int turns)
{
	go_on(path, turns);
}

static void turn_right(long path, int turns)
{
	go_on(path, turns);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: maze PATHS MICROSECONDS");
	spin_us = number(argv[2]);
	raise(SIGSTOP);
	for (long path = 0; path < number(argv[1]); path++)
		turn_left(path, TURNS);
	raise(SIGSTOP);
	return 0;
}
