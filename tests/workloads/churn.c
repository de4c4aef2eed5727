// SPDX-License-Identifier: MIT
/* churn: two threads touch memory and give it back, for ever, as an over-eager allocator does. */
#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>

#include "workload.h"

#define AREA (64 << 10)
#define SMALLEST_PAGE 4096

static void *churn(void *unused)
{
	volatile char *area =
		mmap(NULL, AREA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(area != MAP_FAILED, "mmap");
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
