// SPDX-License-Identifier: MIT
/*
 * firings PID open|signal|exec|disk|spin N: does that N times, and prints the nanoseconds that the
 * BPF programs of the process PID ran for each, by the kernel's own accounts. Timing the operation
 * instead would lose them in the noise of an exec or a write. With the PID 0 it does just that.
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BLOCK 4096

static void open_file(void)
{
	close(open("/etc/passwd", O_RDONLY));
}

static void do_nothing(int number)
{
}

static void send_signal(void)
{
	signal(SIGUSR1, do_nothing);
	kill(getpid(), SIGUSR1);
}

static void run_program(void)
{
	if (!fork())
		_exit(execl("/bin/true", "true", "with", "some", "arguments", NULL));
	wait(NULL);
}

static void write_block(void)
{
	static char block[BLOCK] __attribute__((aligned(BLOCK)));
	static int fd;

	fd = fd ?: open(".", O_TMPFILE | O_WRONLY | O_DIRECT, 0600);
	if (pwrite(fd, block, BLOCK, 0) != BLOCK)
		err(1, "cannot write straight to the disk");
}

/* A read of nothing calls two functions of the module, and does not spin. */
static void call_module(void)
{
	static int fd;
	char none;

	fd = fd ?: open("/dev/spin", O_RDONLY);
	if (read(fd, &none, 0))
		err(1, "/dev/spin");
}

static double nanoseconds_of(const char *pid)
{
	char pattern[64], line[256];
	double total = 0;
	struct timespec now;
	glob_t files;

	snprintf(pattern, sizeof(pattern), "/proc/%s/fdinfo/*", pid);
	if (!strcmp(pid, "0")) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
	}
	if (glob(pattern, 0, NULL, &files))
		errx(1, "the tool has not stayed running");
	for (size_t i = 0; i < files.gl_pathc; i++) {
		FILE *file = fopen(files.gl_pathv[i], "r");

		while (file && fgets(line, sizeof(line), file)) {
			if (!strncmp(line, "run_time_ns:", strlen("run_time_ns:")))
				total += strtod(strchr(line, ':') + 1, NULL);
		}
		if (file)
			fclose(file);
	}
	globfree(&files);
	return total;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} loads[] = { { "open", open_file },
		      { "signal", send_signal },
		      { "exec", run_program },
		      { "disk", write_block },
		      { "spin", call_module } };
	union bpf_attr statistics = { .enable_stats.type = BPF_STATS_RUN_TIME };
	long count = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
	double before;

	if (count < 1)
		errx(2, "usage: firings PID open|signal|exec|disk|spin N");
	/* They are kept for as long as this descriptor is open. */
	if (strcmp(argv[1], "0") != 0 &&
	    syscall(SYS_bpf, BPF_ENABLE_STATS, &statistics, sizeof(statistics)) < 0)
		err(1, "cannot have the kernel time its BPF programs");
	before = nanoseconds_of(argv[1]);
	for (size_t i = 0; i < sizeof(loads) / sizeof(*loads); i++) {
		for (long done = 0; !strcmp(argv[2], loads[i].name) && done < count; done++)
			loads[i].run();
	}
	printf("%.1f\n", (nanoseconds_of(argv[1]) - before) / (double)count);
	return 0;
}
