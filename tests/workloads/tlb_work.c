// SPDX-License-Identifier: MIT
/*
 * tlb_work MODE MS: misses the TLB in one way for MS milliseconds, under the name MODE.
 *
 *   load, store, fetch   touch one word of each page in turn, in user mode
 *   copy                 has pwrite(2) read those pages
 *   spin                 the control: stays on one page
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

#define PAGE 4096
#define AREA (32 << 20)
#define COPY (1 << 20)

#if defined(__aarch64__)
#define RETURN_INSTRUCTION 0xd65f03c0
#elif defined(__riscv)
#define RETURN_INSTRUCTION 0x00008067
#else
#define RETURN_INSTRUCTION 0xc3
#endif

static char *map_small_pages(void)
{
	char *area;

	must(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), "prctl");
	area = mmap(NULL, AREA, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	must(area != MAP_FAILED, "mmap");
	for (size_t at = 0; at < AREA; at += PAGE)
		*(uint32_t *)(area + at) = RETURN_INSTRUCTION;
	__builtin___clear_cache(area, area + AREA);
	return area;
}

static void one_pass(const char *mode, char *area, int file, size_t pass)
{
	volatile char *bytes = area;

	if (!strcmp(mode, "load"))
		for (size_t at = 0; at < AREA; at += PAGE)
			(void)bytes[at];
	else if (!strcmp(mode, "store"))
		for (size_t at = 0; at < AREA; at += PAGE)
			bytes[at] = 1;
	else if (!strcmp(mode, "fetch"))
		for (size_t at = 0; at < AREA; at += PAGE)
			((void (*)(void))(area + at))();
	else if (!strcmp(mode, "copy"))
		must(pwrite(file, area + pass * COPY % AREA, COPY, 0) == COPY, "pwrite");
	else if (!strcmp(mode, "spin"))
		for (size_t i = 0; i < 1000000; i++)
			(void)bytes[0];
	else
		errx(2, "unknown mode: %s", mode);
}

int main(int argc, char **argv)
{
	int file = memfd_create("copy", 0);
	char *area;
	long end;

	if (argc != 3)
		errx(2, "usage: tlb_work load|store|fetch|copy|spin MS");
	must(file >= 0, "memfd_create");
	area = map_small_pages();
	must(!prctl(PR_SET_NAME, argv[1]), "prctl");
	end = cpu_time_ms() + number(argv[2]);
	for (size_t pass = 0; cpu_time_ms() < end; pass++)
		one_pass(argv[1], area, file, pass);
	must(!prctl(PR_SET_NAME, "tlb_work"), "prctl");
	return 0;
}
