// SPDX-License-Identifier: MIT
/*
 * Preloaded into ktally, this makes one call fail: number $FAIL_NTH among the allocations, or among
 * the calls of bpf, perf_event_open, ioctl and mmap, as $FAIL_KIND is "memory" or "kernel".
 * It says so on stderr, so that a test can tell when it has tried them all.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN: these are libc's names, with libc's signatures */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static long calls_left;
static bool fails_memory;
static pid_t victim;
static long (*real_syscall)(long number, ...);

static __attribute__((constructor)) void arm(void)
{
	real_syscall = dlsym(RTLD_NEXT, "syscall");
	fails_memory = !strcmp(getenv("FAIL_KIND"), "memory");
	victim = getpid();
	unsetenv("LD_PRELOAD");
	calls_left = atol(getenv("FAIL_NTH"));
}

static bool is_due(bool is_memory)
{
	static const char message[] = "fail_nth: now\n";

	if (is_memory != fails_memory || __atomic_sub_fetch(&calls_left, 1, __ATOMIC_RELAXED) ||
	    getpid() != victim)
		return false;
	if (write(STDERR_FILENO, message, sizeof(message) - 1) < 0)
		abort();
	errno = is_memory ? ENOMEM : EIO;
	return true;
}

void *malloc(size_t size)
{
	return is_due(true) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return is_due(true) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
	return is_due(true) ? NULL : __libc_realloc(block, size);
}

long syscall(long number, ...)
{
	long words[6];
	va_list args;

	va_start(args, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(args, long);
	va_end(args);
	if ((number == SYS_bpf || number == SYS_perf_event_open || number == SYS_ioctl ||
	     number == SYS_mmap) &&
	    is_due(false))
		return -1;
	if (!real_syscall)
		real_syscall = dlsym(RTLD_NEXT, "syscall");
	return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int ioctl(int fd, unsigned long request, void *argument);
int ioctl(int fd, unsigned long request, void *argument)
{
	return syscall(SYS_ioctl, fd, request, argument);
}

void *mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset);
void *mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	return (void *)syscall(SYS_mmap, at, size, protection, flags, fd, offset);
}

void *mmap64(void *at, size_t size, int protection, int flags, int fd, off_t offset)
	__attribute__((alias("mmap")));
/* NOLINTEND */
