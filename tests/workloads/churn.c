// SPDX-License-Identifier: MIT
/* churn: two threads touch memory and give it back, for ever, as an over-eager allocator does. */
#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>

#include "workload.h"

#define AREA (8 << 10) /* small, so that flushes are a large part of the work */
#define PAGE_TABLE_SPAN (2 << 20) /* areas that shared a page table would contend for its lock */
#define SMALLEST_PAGE 4096

static void *churn(void *unused)
{
	volatile char *area = mmap(NULL, PAGE_TABLE_SPAN, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(area != MAP_FAILED, "mmap");
	madvise((void *)area, PAGE_TABLE_SPAN, MADV_NOHUGEPAGE); /* fails only if there are none */
	for (;;) {
		for (size_t offset = 0; offset < AREA; offset += SMALLEST_PAGE)
			area[offset] = 1;
		must(!madvise((void *)area, AREA, MADV_DONTNEED), "madvise");
	}
	return NULL;
}

int main(void)
{
	pthread_t other;

	must(!pthread_create(&other, NULL, churn, NULL), "pthread_create");
	churn(NULL);
	return 0;
}
