// SPDX-License-Identifier: MIT
/*
 * unwinding WAY PAGES: touch() makes one page fault for each page, at the end of a call path that
 * is hard to unwind in that way. It has no frame pointers. It pauses to give ktally time to learn.
 * With 0 pages it sleeps there for good.
 */
#include "workload.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define STEP __attribute__((noinline, used))

static long pages;
static volatile char *volatile escaped;

STEP static void touch(volatile char *page)
{
	*page = 1;
}

STEP static void work(void)
{
	size_t size = getpagesize();
	char *memory;

	while (!pages)
		pause();
	memory = mmap(NULL, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		      0);
	must(memory != MAP_FAILED, "mmap");
	madvise(memory, pages * size, MADV_NOHUGEPAGE);
	for (long i = 0; i < pages; i++) {
		touch(memory + i * size);
		if (i < 3 || i == pages / 2)
			usleep(i ? 30000 : 150000);
	}
}

STEP static int compare(const void *first, const void *second)
{
	work();
	return 0;
}

STEP static void callback(void)
{
	char pair[2] = {};

	qsort(pair, sizeof(pair), 1, compare);
}

STEP static void *in_thread(void *unused)
{
	work();
	return NULL;
}

STEP static void thread(void)
{
	pthread_t id;

	must(!pthread_create(&id, NULL, in_thread, NULL) && !pthread_join(id, NULL), "thread");
}

STEP static void handler(int number)
{
	work();
	_exit(0);
}

/* The signal comes at its very first instruction, so to look one byte back would be wrong. */
STEP static void crash(const volatile char *nowhere)
{
	(void)*nowhere;
}

static inline __attribute__((always_inline)) void crash_with(int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	must(!sigaction(SIGSEGV, &action, NULL), "sigaction");
	crash(escaped);
}

STEP static void signalled(void)
{
	crash_with(0);
}

STEP static void other_stack(void)
{
	static char room[1 << 16];

	must(!sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL),
	     "sigaltstack");
	crash_with(SA_ONSTACK);
}

/* gcc finds this frame by an expression. */
STEP static void aligned(void)
{
	_Alignas(128) volatile char fixed[128];

	escaped = fixed;
	escaped = alloca(pages + 1);
	work();
	escaped = NULL;
}

/* Most of it is never touched, and so is not in memory. */
STEP static void large(void)
{
	volatile char buffer[150 << 10];

	escaped = buffer;
	work();
	escaped = NULL;
}

STEP static void huge(void)
{
	volatile char buffer[3 << 20];

	escaped = buffer;
	work();
	escaped = NULL;
}

STEP static void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		work();
	escaped = NULL;
}

STEP static void deep(void)
{
	recurse(200);
}

STEP static void endless(void)
{
	recurse(300);
}

/* Its return address becomes an address in code, but one that follows no call. */
STEP static void smashed(void)
{
	void *volatile mark = NULL;
	void *volatile *slot = &mark;

	__asm__("" : "+r"(slot));
	while (*slot != __builtin_return_address(0))
		slot++;
	*slot = (char *)thread + 2;
	work();
	_exit(0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*call)(void);
	} ways[] = {
		{ "callback", callback }, { "thread", thread },	  { "signalled", signalled },
		{ "aligned", aligned },	  { "large", large },	  { "other_stack", other_stack },
		{ "deep", deep },	  { "endless", endless }, { "smashed", smashed },
		{ "huge", huge },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (strcmp(argv[1], ways[i].name) != 0)
			continue;
		pages = number(argv[2]);
		ways[i].call();
		return 0;
	}
	errx(2, "usage: unwinding WAY PAGES");
}
