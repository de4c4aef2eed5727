// SPDX-License-Identifier: MIT
/*
 * calls MODE N: makes a known number of system calls.
 *
 *   getppid N   N calls of getppid
 *   mixed N     in each of two threads: N of getppid, N of chdir that fail with ENOENT,
 *               N / 2 that fail with ENOTDIR, and N / 2 that succeed
 *   sleep N     one sleep of N milliseconds
 *   naps N      N short sleeps from one place, and one of 100 ms from another
 *   busy N      N calls of getrandom, that each stay on the CPU for a second or so
 *   copy N      N milliseconds of read and write and no other I/O, under the name "copying"
 *   unknown N   N calls of number 999, which no kernel has
 *   32-bit N    N calls of i386's getppid, on x86_64
 *   in-turn N   N times that, and then getuid as usual
 *   threads N   N threads, one after another, that each call getppid once
 *   crowd N     N threads at once, that each do the work of `mixed 50`
 *   restless N  N threads that take short sleeps for ever
 *   timed N     N calls of getppid, then prints the nanoseconds that each took
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static void repeat(long call, long count)
{
	while (count--)
		syscall(call);
}

static void *mix(void *argument)
{
	long count = *(long *)argument;

	repeat(SYS_getppid, count);
	for (long i = 0; i < count; i++) {
		must(chdir("/no/such/folder") != 0, "chdir");
		must((chdir(i % 2 ? "/" : "/dev/null") == 0) == i % 2, "chdir");
	}
	return NULL;
}

static void mix_in_two_threads(long count)
{
	pthread_t other;

	must(!pthread_create(&other, NULL, mix, &count), "pthread_create");
	mix(&count);
	must(!pthread_join(other, NULL), "pthread_join");
}

static void repeat_32_bit(long count)
{
#ifdef __x86_64__
	while (count--) {
		long number = 64;

		__asm__ volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
	}
#else
	errx(2, "32-bit calls need x86_64");
#endif
}

static void take_turns(long count)
{
	while (count--) {
		repeat_32_bit(1);
		repeat(SYS_getuid, 1);
	}
}

static void *call_once(void *unused)
{
	repeat(SYS_getppid, 1);
	return NULL;
}

static void call_in_threads(long count)
{
	pthread_t thread;

	while (count--) {
		must(!pthread_create(&thread, NULL, call_once, NULL), "pthread_create");
		must(!pthread_join(thread, NULL), "pthread_join");
	}
}

static pthread_barrier_t all_ready;

static void *mix_with_the_rest(void *unused)
{
	pthread_barrier_wait(&all_ready);
	return mix(&(long){ 50 });
}

static void *doze(void *unused)
{
	while (!usleep(500))
		continue;
	return NULL;
}

static void run_together(long count, void *(*work)(void *))
{
	pthread_t *threads = calloc(count, sizeof(*threads));

	must(threads && !pthread_barrier_init(&all_ready, NULL, count), "pthread_barrier_init");
	for (long i = 0; i < count; i++)
		must(!pthread_create(&threads[i], NULL, work, NULL), "pthread_create");
	for (long i = 0; i < count; i++)
		must(!pthread_join(threads[i], NULL), "pthread_join");
	free(threads);
}

static void stay_in_kernel(long count)
{
	size_t size = 256 << 20;
	void *room = malloc(size);

	must(room, "malloc");
	while (count--)
		must(syscall(SYS_getrandom, room, size, 0) > 0, "getrandom");
	free(room);
}

static void nap(long count)
{
	while (count--)
		must(!syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0,
			      &(struct timespec){ .tv_nsec = 1 }, NULL),
		     "clock_nanosleep");
	must(!usleep(100000), "usleep");
}

static void copy(long ms)
{
	static char block[1 << 16];
	int from = open("/dev/zero", O_RDONLY), to = memfd_create("copy", 0);
	long end = cpu_time_ms() + ms;

	must(from >= 0 && to >= 0 && !prctl(PR_SET_NAME, "copying"), "copy");
	while (cpu_time_ms() < end) {
		must(read(from, block, sizeof(block)) > 0, "read");
		must(write(to, block, sizeof(block)) > 0 && !lseek(to, 0, SEEK_SET), "write");
	}
}

static void time_calls(long count)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	repeat(SYS_getppid, count);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%.1f\n",
	       ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
		       (double)count);
}

int main(int argc, char **argv)
{
	long count;

	if (argc != 3)
		errx(2, "usage: calls MODE N");
	count = number(argv[2]);
	if (!strcmp(argv[1], "getppid"))
		repeat(SYS_getppid, count);
	else if (!strcmp(argv[1], "mixed"))
		mix_in_two_threads(count);
	else if (!strcmp(argv[1], "sleep"))
		must(!usleep(count * 1000), "usleep");
	else if (!strcmp(argv[1], "naps"))
		nap(count);
	else if (!strcmp(argv[1], "busy"))
		stay_in_kernel(count);
	else if (!strcmp(argv[1], "copy"))
		copy(count);
	else if (!strcmp(argv[1], "unknown"))
		repeat(999, count);
	else if (!strcmp(argv[1], "32-bit"))
		repeat_32_bit(count);
	else if (!strcmp(argv[1], "in-turn"))
		take_turns(count);
	else if (!strcmp(argv[1], "threads"))
		call_in_threads(count);
	else if (!strcmp(argv[1], "crowd"))
		run_together(count, mix_with_the_rest);
	else if (!strcmp(argv[1], "restless"))
		run_together(count, doze);
	else if (!strcmp(argv[1], "timed"))
		time_calls(count);
	else
		errx(2, "unknown mode: %s", argv[1]);
	return 0;
}
