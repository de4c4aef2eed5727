// SPDX-License-Identifier: MIT
/*
 * call_paths COUNT: for each N below COUNT, spells N in binary as nested calls of zero() and one(),
 * the lowest bit outermost, and there takes 1 + N % 3 page faults in touch().
 */
#include "workload.h"

#include <sys/mman.h>

#define BITS 15
#define STEP __attribute__((noinline, used))

static volatile char *page;
static volatile long zeroes, ones; /* so that the compiler cannot make the two functions one */

STEP static void touch(void)
{
	*page = 1;
}

static void zero(long path, int depth);
static void one(long path, int depth);

static inline __attribute__((always_inline)) void descend(long path, int depth)
{
	if (depth < BITS) {
		(path >> depth & 1 ? one : zero)(path, depth + 1);
		return;
	}
	for (long i = 0; i <= path % 3; i++) {
		touch();
		must(!madvise((void *)page, 1, MADV_DONTNEED), "madvise");
	}
}

STEP static void zero(long path, int depth)
{
	zeroes++;
	descend(path, depth);
}

STEP static void one(long path, int depth)
{
	ones++;
	descend(path, depth);
}

int main(int argc, char **argv)
{
	if (argc != 2 || number(argv[1]) > 1 << BITS)
		errx(2, "usage: call_paths COUNT, at most %d", 1 << BITS);
	page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must(page != MAP_FAILED, "mmap");
	for (long path = 0; path < number(argv[1]); path++)
		descend(path, 0);
	return 0;
}
