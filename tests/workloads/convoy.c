// SPDX-License-Identifier: MIT
/*
 * convoy MODE: threads that all have one name, and run until they are killed.
 *
 *   held      four need table_lock, which a fifth holds in save_table() while it naps. Six more
 *             wait for work that never comes
 *   free      the same, but it naps without the lock
 *   busy      the same, but it computes with the lock, and naps for longer without
 *   leader    four take turns to hold it while they read their next job from a pipe
 *   relay     one computes in produce(); a second passes its results on, and a third takes them
 *   deadlock  two want each other's lock
 */
#include <pthread.h>
#include <unistd.h>

#include "workload.h"

#define APART __attribute__((noinline))

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_ready = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both_locked;
static bool naps_with_lock, computes_with_lock;
static int first_pipe[2], second_pipe[2];
static volatile long entries;

static void start(void *(*work)(void *), int count)
{
	pthread_t thread;

	while (count--)
		must(!pthread_create(&thread, NULL, work, NULL), "pthread_create");
}

static inline __attribute__((always_inline)) void compute(long steps)
{
	for (volatile long i = 0; i < steps; i++)
		continue;
}

static APART void look_up(void)
{
	pthread_mutex_lock(&table_lock);
	entries++;
	pthread_mutex_unlock(&table_lock);
	compute(1); /* so that the unlock is no tail call */
}

static APART void save_table(void)
{
	pthread_mutex_lock(&table_lock);
	if (naps_with_lock)
		usleep(20000);
	for (long end = cpu_time_ms() + 10; computes_with_lock && cpu_time_ms() < end;)
		compute(100000);
	pthread_mutex_unlock(&table_lock);
	if (computes_with_lock)
		usleep(20000);
	compute(1);
}

static void *serve(void *unused)
{
	for (;; usleep(1000)) {
		look_up();
		compute(50000);
	}
	return NULL;
}

static void *await_work(void *unused)
{
	pthread_mutex_lock(&pool_lock);
	for (;;)
		pthread_cond_wait(&pool_ready, &pool_lock);
	return NULL;
}

static void run_free(void)
{
	start(await_work, 6);
	start(serve, 4);
	for (;; usleep(5000))
		save_table();
}

static void run_held(void)
{
	naps_with_lock = true;
	run_free();
}

static void run_busy(void)
{
	computes_with_lock = true;
	run_free();
}

static void *lead(void *unused)
{
	for (char byte;; compute(100000)) {
		pthread_mutex_lock(&table_lock);
		must(read(first_pipe[0], &byte, 1) == 1, "read");
		pthread_mutex_unlock(&table_lock);
	}
	return NULL;
}

static void run_leader(void)
{
	must(!pipe(first_pipe), "pipe");
	start(lead, 4);
	for (;; usleep(20000))
		must(write(first_pipe[1], "", 1) == 1, "write");
}

static void pass_on(int from, int to)
{
	for (char byte;;) {
		must(read(from, &byte, 1) == 1, "read");
		compute(200000);
		must(to < 0 || write(to, &byte, 1) == 1, "write");
	}
}

static void *relay(void *unused)
{
	pass_on(first_pipe[0], second_pipe[1]);
	return NULL;
}

static void *take(void *unused)
{
	pass_on(second_pipe[0], -1);
	return NULL;
}

static APART void produce(void)
{
	compute(1000000);
}

static void run_relay(void)
{
	must(!pipe(first_pipe) && !pipe(second_pipe), "pipe");
	start(relay, 1);
	start(take, 1);
	for (;;) {
		produce();
		must(write(first_pipe[1], "", 1) == 1, "write");
	}
}

static void lock_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_locked);
	pthread_mutex_lock(second);
}

static void *lock_backwards(void *unused)
{
	lock_both(&pool_lock, &table_lock);
	return NULL;
}

static void run_deadlock(void)
{
	pthread_barrier_init(&both_locked, NULL, 2);
	start(lock_backwards, 1);
	lock_both(&table_lock, &pool_lock);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "held", run_held },
					     { "free", run_free },
					     { "busy", run_busy },
					     { "leader", run_leader },
					     { "relay", run_relay },
					     { "deadlock", run_deadlock },
					     {} };
	long unused;

	return run_mode(modes, argc, argv, &unused);
}
