// SPDX-License-Identifier: MIT
/*
 * assorted MS [FILE]: stops itself, then works so that its samples differ in nearly every key.
 *
 * Three generations of processes have two threads each, with their own names, users and CPUs. Each
 * thread faults in both modes, naps, reads a byte of FILE, and spins for MS milliseconds. Then it
 * prints its id and sleeps for good: no task exits, so all who watch see the same events.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define GENERATIONS 3

static long spin_ms;
static const char *path;
static int dev_zero;
static cpu_set_t allowed;

static void take_identity(long worker)
{
	long skip = worker % CPU_COUNT(&allowed);
	char name[32];
	cpu_set_t one;
	int cpu = 0;

	while (!CPU_ISSET(cpu, &allowed) || skip--)
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	must(!sched_setaffinity(0, sizeof(one), &one), "sched_setaffinity");
	snprintf(name, sizeof(name), "worker%ld", worker % 4);
	must(!prctl(PR_SET_NAME, name), "prctl");
	/* The C library's wrapper would change every thread. */
	must(!syscall(SYS_setresuid, 1000 + worker % 3, -1, -1), "setresuid");
}

static void fault_and_nap(long rounds)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(page != MAP_FAILED, "mmap");
	while (rounds--) {
		*(volatile char *)page = 1;
		must(!madvise(page, 1, MADV_DONTNEED), "madvise");
		must(read(dev_zero, page, 1) == 1, "read");
		must(!madvise(page, 1, MADV_DONTNEED), "madvise");
		must(!usleep(1000), "usleep");
	}
}

/* Turns of one length could fall into step with the timers, so that each saw another part. */
static void spin(unsigned int seed)
{
	static char block[1 << 20];
	long end = cpu_time_ms() + spin_ms;

	while (cpu_time_ms() < end) {
		int steps = rand_r(&seed) % 200000;

		for (int reads = rand_r(&seed) % 20; reads >= 0; reads--)
			must(read(dev_zero, block, 1 + rand_r(&seed) % sizeof(block)) > 0, "read");
		for (volatile int i = 0; i < steps; i++)
			continue;
	}
}

static void *work(void *argument)
{
	long worker = *(long *)argument;
	char byte;
	int file;

	take_identity(worker);
	fault_and_nap(5 + worker);
	/* An open device would keep its module from being unloaded. */
	file = open(path, O_RDONLY);
	must(file >= 0 && pread(file, &byte, 1, 0) == 1 && !close(file), path);
	spin(worker + 1);
	must(dprintf(STDOUT_FILENO, "%d\n", gettid()) > 0, "dprintf");
	sleep(3600);
	return NULL;
}

int main(int argc, char **argv)
{
	long generation, workers[2];
	pthread_t thread;

	if (argc != 2 && argc != 3)
		errx(2, "usage: assorted MS [FILE]");
	spin_ms = number(argv[1]);
	dev_zero = open("/dev/zero", O_RDONLY);
	must(dev_zero >= 0, "/dev/zero");
	path = argc == 3 ? argv[2] : "/dev/zero";
	must(!sched_getaffinity(0, sizeof(allowed), &allowed), "sched_getaffinity");
	raise(SIGSTOP);

	for (generation = 0; generation < GENERATIONS - 1; generation++) {
		pid_t child = fork();

		must(child >= 0, "fork");
		if (child)
			break;
	}
	workers[0] = 2 * generation;
	workers[1] = 2 * generation + 1;
	must(!pthread_create(&thread, NULL, work, &workers[1]), "pthread_create");
	work(&workers[0]);
	return 0;
}
