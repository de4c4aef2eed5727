// SPDX-License-Identifier: MIT
/*
 * Preloaded into ktally, this makes one call fail: number $FAIL_NTH among those of $FAIL_KIND.
 *
 *   memory   the allocations
 *   paths    the same, but only the first that each path through the code makes
 *   kernel   bpf, perf_event_open, ioctl and mmap, with an error that nothing expects
 *   room     the same, for lack of memory
 *   files    open, openat, fopen and memfd_create
 *
 * It says so on stderr. With $FAIL_NTH at 0 none fails, and at the end it says how many there were.
 */
#undef _FORTIFY_SOURCE /* which defines open() itself */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN: these are libc's names, with libc's signatures */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static long calls, nth;
static const char *failing_kind = "";
static pid_t victim;
static long (*real_syscall)(long number, ...);

static __attribute__((constructor)) void arm(void)
{
	real_syscall = dlsym(RTLD_NEXT, "syscall");
	victim = getpid();
	unsetenv("LD_PRELOAD");
	nth = atol(getenv("FAIL_NTH"));
	failing_kind = getenv("FAIL_KIND");
}

static __attribute__((destructor)) void count(void)
{
	if (!nth && getpid() == victim)
		dprintf(STDERR_FILENO, "fail_nth: %ld calls\n", calls);
}

static bool is_due(const char *kind, int number)
{
	static const char message[] = "fail_nth: now\n";

	if (strcmp(kind, failing_kind) || __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED) != nth ||
	    getpid() != victim)
		return false;
	if (write(STDERR_FILENO, message, sizeof(message) - 1) < 0)
		abort();
	errno = number;
	return true;
}

/* A caller, and how deep the stack is, stand for the whole path to it. */
static bool is_new_path(const void *caller)
{
	static bool seen[1 << 20];
	uint64_t hash = ((uintptr_t)caller << 16 ^ (uintptr_t)__builtin_frame_address(0)) *
			0x9e3779b97f4a7c15;
	bool is_new = !seen[hash >> 44];

	seen[hash >> 44] = true;
	return is_new;
}

static bool lacks_memory(const void *caller)
{
	return is_due("memory", ENOMEM) ||
	       (*failing_kind == 'p' && is_new_path(caller) && is_due("paths", ENOMEM));
}

void *malloc(size_t size)
{
	return lacks_memory(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return lacks_memory(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
	return lacks_memory(__builtin_return_address(0)) ? NULL : __libc_realloc(block, size);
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
	    (is_due("kernel", EIO) || is_due("room", ENOMEM)))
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

static int open_in(int folder, const char *path, int flags, va_list args)
{
	mode_t mode =
		flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;

	return is_due("files", EMFILE) ? -1 : syscall(SYS_openat, folder, path, flags, mode);
}

int open(const char *path, int flags, ...)
{
	va_list args;
	int fd;

	va_start(args, flags);
	fd = open_in(AT_FDCWD, path, flags, args);
	va_end(args);
	return fd;
}

int openat(int folder, const char *path, int flags, ...)
{
	va_list args;
	int fd;

	va_start(args, flags);
	fd = open_in(folder, path, flags, args);
	va_end(args);
	return fd;
}

FILE *fopen(const char *path, const char *mode)
{
	return is_due("files", EMFILE) ? NULL : fopen64(path, mode);
}

int memfd_create(const char *name, unsigned int flags);
int memfd_create(const char *name, unsigned int flags)
{
	return is_due("files", EMFILE) ? -1 : syscall(SYS_memfd_create, name, flags);
}
/* NOLINTEND */
