// SPDX-License-Identifier: MIT
/*
 * files MODE [N]: makes known calls on known files, in the working folder.
 *
 *   kinds       one lseek on each kind of descriptor, and connections that succeed and fail
 *   paths       faccessat on relative, missing, unreadable, overlong and untouched paths
 *   reuse N     two threads that each, N times, open their own file, read it and close it
 *   closed      a read that sleeps on a pipe, while its descriptor is given to another file
 *   moved       a write to a file before and after it is renamed, and after its folder is
 *   distinct N  faccessat on N different paths
 *   failing N   N milliseconds of reads that succeed on /dev/zero and fail on the folder
 *   polling     waits in poll for standard input
 *   timed N     N reads of the file "a", then prints the nanoseconds that each took
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload.h"

static long count;

static int opened(int fd)
{
	must(fd >= 0, "open");
	return fd;
}

static int create(const char *path)
{
	return opened(open(path, O_RDWR | O_CREAT, 0600));
}

static void mark(int fd)
{
	lseek(fd, 0, SEEK_CUR);
}

/* Marks the listener and both ends, and then fails to connect. `address` gets the port. */
static void converse(struct sockaddr *address, socklen_t size)
{
	int listener = opened(socket(address->sa_family, SOCK_STREAM, 0));
	int client = opened(socket(address->sa_family, SOCK_STREAM, 0));

	must(!bind(listener, address, size) && !listen(listener, 4), "listen");
	must(!getsockname(listener, address, &size) && !connect(client, address, size), "connect");
	mark(listener);
	mark(client);
	mark(opened(accept(listener, NULL, NULL)));
	close(listener);
	must(connect(opened(socket(address->sa_family, SOCK_STREAM, 0)), address, size), "refusal");
}

static void use_kinds(void)
{
	struct sockaddr_in inet = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr_un local = { AF_UNIX, "server.sock" };
	int ends[2];

	must(!pipe(ends), "pipe");
	mark(ends[0]);
	mark(opened(eventfd(0, 0)));
	mark(opened(epoll_create1(0)));
	mark(opened(memfd_create("cache", 0)));
	mark(opened(socket(AF_INET, SOCK_DGRAM, 0)));
	mark(create("plain"));
	mark(999);
	converse((struct sockaddr *)&inet, sizeof(inet));
	converse((struct sockaddr *)&local, sizeof(local));
	fprintf(stderr, "port %d\n", ntohs(inet.sin_port));
}

static void probe(int folder, const char *path)
{
	syscall(SYS_faccessat, folder, path, F_OK);
}

static void use_paths(void)
{
	static char overlong[5000];
	int text = create("text");

	must(!mkdir("sub", 0700) && write(text, "untouched", 10) == 10, "mkdir");
	probe(AT_FDCWD, "./sub//");
	probe(opened(open("sub", O_PATH)), "../missing");
	probe(AT_FDCWD, "sub/../text");
	probe(AT_FDCWD, (const char *)1);
	probe(AT_FDCWD, memset(overlong, 'x', sizeof(overlong) - 1));
	probe(AT_FDCWD, mmap(NULL, 10, PROT_READ, MAP_PRIVATE, text, 0));
	must(!chroot("sub") && !chdir("/"), "chroot");
	probe(AT_FDCWD, "jailed");
}

static void *reopen(void *path)
{
	char byte;

	for (long i = 0; i < count; i++) {
		int fd = create(path);

		must(!pread(fd, &byte, 1, 0) && !close(fd), "pread");
	}
	return NULL;
}

static void reuse_descriptors(void)
{
	pthread_t thread;

	must(!pthread_create(&thread, NULL, reopen, "a"), "pthread_create");
	reopen("b");
	pthread_join(thread, NULL);
}

static void *swap_and_wake(void *pipe_ends)
{
	const int *ends = pipe_ends;

	usleep(200000);
	must(dup2(create("other"), ends[0]) >= 0 && write(ends[1], "x", 1) == 1, "dup2");
	return NULL;
}

static void read_while_closed(void)
{
	pthread_t thread;
	int ends[2];
	char byte;

	must(!pipe(ends), "pipe");
	must(!pthread_create(&thread, NULL, swap_and_wake, ends), "pthread_create");
	must(readv(ends[0], &(struct iovec){ &byte, 1 }, 1) == 1, "readv");
	pthread_join(thread, NULL);
}

static void write_while_moved(void)
{
	int fd;

	must(!mkdir("old", 0700), "mkdir");
	fd = create("old/a");
	must(write(fd, "x", 1) == 1 && !rename("old/a", "old/b"), "rename");
	must(write(fd, "x", 1) == 1 && !rename("old", "new"), "rename");
	usleep(20000);
	must(write(fd, "x", 1) == 1, "write");
}

static void probe_distinct(void)
{
	char path[64];

	for (long i = 0; i < count; i++) {
		/* In a file, so that the kernel remembers none of them. */
		snprintf(path, sizeof(path), "/dev/null/%ld", i);
		probe(AT_FDCWD, path);
	}
}

static void read_and_fail(void)
{
	int zero = opened(open("/dev/zero", O_RDONLY)), folder = opened(open(".", O_RDONLY));
	static char bytes[8192];

	while (cpu_time_ms() < count) {
		for (int i = 0; i < 100; i++)
			must(read(zero, bytes, sizeof(bytes)) > 0 && read(folder, bytes, 1) < 0,
			     "read");
	}
}

static void poll_input(void)
{
	must(poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, -1) == 1, "poll");
}

static void time_reads(void)
{
	struct timespec start, end;
	int fd = create("a");
	char byte;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long i = 0; i < count; i++)
		must(!read(fd, &byte, 1), "read");
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%.1f\n",
	       (1e9 * (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec)) /
		       (double)count);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "kinds", use_kinds },		{ "paths", use_paths },
		{ "reuse", reuse_descriptors }, { "closed", read_while_closed },
		{ "moved", write_while_moved }, { "distinct", probe_distinct },
		{ "failing", read_and_fail },	{ "polling", poll_input },
		{ "timed", time_reads },	{},
	};

	return run_mode(modes, argc, argv, &count);
}
