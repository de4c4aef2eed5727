// SPDX-License-Identifier: MIT
/*
 * waits MODE [N]: waits for known reasons, and touches known memory.
 *
 *   reasons N  threads, named for their reasons, that each sleep for N ms. The first thread, as
 *              "releaser", ends those waits that do not end by themselves, in release_all()
 *   lives N    threads that spin, doze, and do both in short bursts, for N ms; then each prints
 *              its tid and the nanoseconds that it lived
 *   memory N   touches N pages each of a variable, the heap, the stack, a thread's stack,
 *              anonymous memory and the file "mapped"
 *   pointing N for N ms each, holds an odd address in rbx, in `table` and then on the heap, and
 *              then an even one on the stack; on x86_64
 */
#include <alloca.h>
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define PAGE 4096
#define MOST_PAGES 256

static long count;
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_ready = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t *heap_lock;
static bool is_ready;
static int pipe_ends[2], server, client;
static char table[MOST_PAGES * PAGE] __attribute__((aligned(PAGE)));

struct job {
	const char *name;
	void (*work)(void);
	pthread_t thread;
	long born_ns, lived_ns, tid;
};

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *do_job(void *argument)
{
	struct job *job = argument;

	prctl(PR_SET_NAME, job->name);
	job->tid = gettid();
	job->work();
	job->lived_ns = now_ns() - job->born_ns;
	return NULL;
}

static void start_jobs(struct job *jobs)
{
	for (struct job *job = jobs; job->name; job++) {
		job->born_ns = now_ns();
		must(!pthread_create(&job->thread, NULL, do_job, job), "pthread_create");
	}
}

static void join_jobs(struct job *jobs)
{
	for (struct job *job = jobs; job->name; job++)
		pthread_join(job->thread, NULL);
}

static void doze(void)
{
	usleep(count * 1000);
}

static void take_lock(void)
{
	pthread_mutex_lock(&cache_lock);
}

static void take_heap_lock(void)
{
	pthread_mutex_lock(heap_lock);
}

static void await_pool(void)
{
	pthread_mutex_lock(&pool_lock);
	while (!is_ready)
		pthread_cond_wait(&pool_ready, &pool_lock);
}

static void read_pipe(void)
{
	must(read(pipe_ends[0], &(char){ 0 }, 1) == 1, "read");
}

/* The kernel can put off a packet until an interrupt, so one alone may not show its sender. */
#define PACKETS 5

static void read_socket(void)
{
	for (int i = 0; i < PACKETS; i++)
		must(read(server, &(char){ 0 }, 1) == 1, "read");
}

static void await_child(void)
{
	if (!fork()) {
		prctl(PR_SET_NAME, "napper");
		doze();
		_exit(0);
	}
	wait(NULL);
}

static void connect_to_self(void)
{
	struct sockaddr_in inet = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *address = (struct sockaddr *)&inet;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(inet);

	client = socket(AF_INET, SOCK_STREAM, 0);
	must(!bind(listener, address, size) && !listen(listener, 1) &&
		     !getsockname(listener, address, &size) && !connect(client, address, size),
	     "connect");
	setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	server = accept(listener, NULL, NULL);
}

static __attribute__((noinline)) void release_all(void)
{
	pthread_mutex_unlock(&cache_lock);
	pthread_mutex_unlock(heap_lock);
	pthread_mutex_lock(&pool_lock);
	is_ready = true;
	pthread_mutex_unlock(&pool_lock);
	pthread_cond_signal(&pool_ready);
	must(write(pipe_ends[1], "x", 1) == 1, "write");
}

static void wait_for_reasons(void)
{
	struct job jobs[] = {
		{ "lock", .work = take_lock },	    { "heap-lock", .work = take_heap_lock },
		{ "event", .work = await_pool },    { "pipe", .work = read_pipe },
		{ "network", .work = read_socket }, { "timer", .work = doze },
		{ "child", .work = await_child },   {}
	};

	prctl(PR_SET_NAME, "releaser");
	heap_lock = calloc(1, sizeof(pthread_mutex_t));
	must(heap_lock && !pipe(pipe_ends), "pipe");
	connect_to_self();
	take_lock();
	take_heap_lock();
	start_jobs(jobs);
	for (int i = 0; i < PACKETS; i++) {
		usleep(count * 1000 / PACKETS);
		must(write(client, "x", 1) == 1, "write");
	}
	release_all();
	join_jobs(jobs);
}

static void spin_for(long ns)
{
	for (long end = now_ns() + ns; now_ns() < end;)
		continue;
}

static void spin(void)
{
	spin_for(count * 1000000);
}

/* Its bursts are far shorter than the time between two samples. */
static void flicker(void)
{
	for (long end = now_ns() + count * 1000000; now_ns() < end; usleep(100))
		spin_for(150000);
}

static void live(void)
{
	struct job jobs[] = { { "spin", .work = spin },
			      { "spin", .work = spin },
			      { "doze", .work = doze },
			      { "flicker", .work = flicker },
			      {} };

	start_jobs(jobs);
	join_jobs(jobs);
	for (struct job *job = jobs; job->name; job++)
		fprintf(stderr, "life %ld %ld\n", job->tid, job->lived_ns);
}

static void touch(volatile char *start)
{
	must(start != MAP_FAILED && count <= MOST_PAGES, "memory");
	for (long i = count; i--;)
		start[i * PAGE] = 1;
}

static __attribute__((noinline)) void touch_stack(void)
{
	touch(alloca(count * PAGE));
}

static void touch_memory(void)
{
	struct job jobs[] = { { "thread", .work = touch_stack }, {} };
	int fd = open("mapped", O_RDWR | O_CREAT, 0600);
	size_t size = count * PAGE;

	must(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) && !ftruncate(fd, (off_t)size), "ftruncate");
	prctl(PR_SET_NAME, "touching");
	touch(table);
	touch(sbrk((intptr_t)size));
	touch_stack();
	touch(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	touch(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0));
	prctl(PR_SET_NAME, "waits");
	start_jobs(jobs);
	join_jobs(jobs);
}

static void point_at(const char *address)
{
	for (long end = cpu_time_ms() + count; cpu_time_ms() < end;) {
#ifdef __x86_64__
		__asm__ volatile("mov $1000000, %%ecx; 1: dec %%ecx; jnz 1b"
				 :
				 : "b"(address)
				 : "ecx");
#endif
	}
}

static void point(void)
{
	long local;

	prctl(PR_SET_NAME, "pointing");
	point_at(table + 1);
	point_at((char *)sbrk(PAGE) + 1);
	point_at((const char *)&local);
	prctl(PR_SET_NAME, "waits");
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "reasons", wait_for_reasons },
					     { "lives", live },
					     { "memory", touch_memory },
					     { "pointing", point },
					     {} };

	return run_mode(modes, argc, argv, &count);
}
