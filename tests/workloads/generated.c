// SPDX-License-Identifier: MIT
/*
 * generated N: makes N page faults in shared memory, from code that it has copied to anonymous
 * memory and listed in its perf map. It prints the path of the map, which it leaves behind.
 * Then it waits for the end of its input, since only a living process leads to its map.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

typedef void touch_fn(volatile char *page);

/* The linker marks the ends of a section whose name could be a variable's. */
extern char code_start[] __asm__("__start_copied"), code_end[] __asm__("__stop_copied");

static __attribute__((used, section("copied"))) void original(volatile char *page)
{
	*page = (char)(long)__builtin_frame_address(0); /* so that it keeps a frame */
}

static touch_fn *generate(void)
{
	size_t size = code_end - code_start;
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	FILE *map;

	must(code != MAP_FAILED, "mmap");
	memcpy(code, code_start, size);
	__builtin___clear_cache(code, code + size);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	must(puts(path) >= 0 && !fflush(stdout), "stdout");
	map = fopen(path, "we");
	must(map && fprintf(map, "%p %zx generated_touch\n", code, size) > 0 && !fclose(map), path);
	return (touch_fn *)code;
}

__attribute__((noinline)) void call_generated(long pages);

void call_generated(long pages)
{
	size_t size = getpagesize();
	char *memory =
		mmap(NULL, pages * size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	touch_fn *touch = generate();

	must(memory != MAP_FAILED, "mmap");
	for (long i = 0; i < pages; i++)
		touch(memory + i * size);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: generated N");
	call_generated(number(argv[1]));
	while (getchar() != EOF)
		continue;
	return 0;
}
