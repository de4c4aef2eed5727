// SPDX-License-Identifier: MIT
/*
 * model SEED STEPS FILE: a family of tasks that take random steps, and keep their own books.
 *
 * They make threads, fork, exec from any thread, signal each other, and exit or are killed, in the
 * middle of calls too. The first process takes no steps: it stops and resumes the others, and notes
 * when each has gone. Then it writes, as JSON, the calls that they made and how long each id lived.
 */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define BOOKS_FD 99
#define MOST_LIVES 20000

enum call {
	GETPPID,
	CHDIR,
	CLOCK_NANOSLEEP,
	SCHED_YIELD,
	EXECVE,
	CALLS
};
static const char *const call_names[] = { "getppid", "chdir", "clock_nanosleep", "sched_yield",
					  "execve" };

static struct books {
	atomic_long steps_left, calls[CALLS], exec_ns, execs_by_threads, life_count;
	struct life {
		atomic_int id;
		long born_ns, gone_ns;
	} lives[MOST_LIVES];
} * books;

/* A step that ends other threads waits until none is between an entry in the books and its call. */
static const pthread_rwlock_t unlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_rwlock_t calm;
static __thread unsigned int seed;
static char *program;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int below(int limit)
{
	return rand_r(&seed) % limit;
}

static struct life *begin_life(void)
{
	long index = books->life_count++;

	must(index < MOST_LIVES, "too many tasks");
	books->lives[index].born_ns = now_ns();
	return &books->lives[index];
}

static void live(unsigned int own_seed) __attribute__((noreturn));

struct birth {
	struct life *life;
	unsigned int seed;
	sem_t is_booked;
};

static void *be_thread(void *argument)
{
	struct birth *birth = argument;
	unsigned int own_seed = birth->seed;

	birth->life->id = gettid();
	sem_post(&birth->is_booked);
	live(own_seed);
}

static void make_thread(void)
{
	struct birth birth = { .life = begin_life(), .seed = rand_r(&seed) };
	pthread_t thread;

	sem_init(&birth.is_booked, 0, 0);
	must(!pthread_create(&thread, NULL, be_thread, &birth), "pthread_create");
	while (sem_wait(&birth.is_booked))
		continue;
}

static void ignore(int signal)
{
}

static __attribute__((noreturn)) void be_process(unsigned int own_seed)
{
	calm = unlocked;
	sigaction(SIGWINCH, &(struct sigaction){ .sa_handler = ignore }, NULL);
	live(own_seed);
}

static void make_process(void)
{
	struct life *life = begin_life();
	unsigned int child_seed = rand_r(&seed);
	int pid = fork();

	must(pid >= 0, "fork");
	if (!pid)
		be_process(child_seed);
	life->id = pid;
}

static void make_call(enum call call)
{
	books->calls[call]++;
	if (call == GETPPID)
		syscall(SYS_getppid);
	else if (call == CHDIR)
		must(chdir("/no/such/folder"), "chdir");
	else if (call == CLOCK_NANOSLEEP)
		usleep(below(2000));
	else
		sched_yield();
}

static void start_over(void)
{
	char next_seed[16], start[24];

	books->calls[EXECVE]++;
	books->execs_by_threads += gettid() != getpid();
	snprintf(next_seed, sizeof(next_seed), "%d", rand_r(&seed));
	snprintf(start, sizeof(start), "%ld", now_ns());
	execl(program, program, next_seed, start, NULL);
	err(1, "exec");
}

static void take_gentle_step(int choice)
{
	pthread_rwlock_rdlock(&calm);
	if (choice < 70)
		make_call(below(EXECVE));
	else if (choice < 76)
		kill(getpid(), SIGWINCH);
	else if (choice < 86)
		make_thread();
	else
		make_process();
	pthread_rwlock_unlock(&calm);
}

static void take_last_step(int choice)
{
	if (choice < 94)
		syscall(SYS_exit, 0);
	pthread_rwlock_wrlock(&calm);
	if (choice < 98)
		start_over();
	if (choice < 99)
		kill(getpid(), SIGKILL);
	_exit(0);
}

static void live(unsigned int own_seed)
{
	seed = own_seed;
	while (books->steps_left-- > 0) {
		int choice = below(100);

		if (choice < 88)
			take_gentle_step(choice);
		else if (choice < 92)
			poll(NULL, 0, below(10)); /* where the others' last steps will find it */
		else
			take_last_step(choice);
	}
	syscall(SYS_exit, 0);
	abort();
}

/* Returns how many are left. */
static long look_at_lives(void)
{
	long left = 0;

	for (long i = 0; i < books->life_count; i++) {
		struct life *life = &books->lives[i];

		if (!life->gone_ns && life->id && kill(life->id, 0))
			life->gone_ns = now_ns();
		left += !life->gone_ns;
		if (life->id && !life->gone_ns && !below(20) && !kill(life->id, SIGSTOP)) {
			poll(NULL, 0, 1);
			kill(0, SIGCONT);
		}
	}
	return left;
}

static void write_books(const char *path)
{
	FILE *file = fopen(path, "w");

	must(file, path);
	fprintf(file, "{\"first\": %d, \"exec_ns\": %ld, \"execs_by_threads\": %ld", getpid(),
		(long)books->exec_ns, (long)books->execs_by_threads);
	for (int i = 0; i < CALLS; i++)
		fprintf(file, "%s\"%s\": %ld", i ? ", " : ", \"calls\": {", call_names[i],
			(long)books->calls[i]);
	for (long i = 0; i < books->life_count; i++)
		fprintf(file, "%s\"%d\": %ld", i ? ", " : "}, \"lives\": {",
			(int)books->lives[i].id, books->lives[i].gone_ns - books->lives[i].born_ns);
	fputs("}}\n", file);
	must(!fclose(file), path);
}

int main(int argc, char **argv)
{
	bool is_first = argc == 4; /* after an exec, the arguments are a seed and when it began */

	if (argc != 3 && !is_first)
		errx(2, "usage: model SEED STEPS FILE");
	program = argv[0];
	if (is_first)
		must(dup2(memfd_create("books", 0), BOOKS_FD) >= 0 &&
			     !ftruncate(BOOKS_FD, sizeof(*books)),
		     "memfd_create");
	books = mmap(NULL, sizeof(*books), PROT_READ | PROT_WRITE, MAP_SHARED, BOOKS_FD, 0);
	must(books != MAP_FAILED, "mmap");
	if (!is_first) {
		books->exec_ns += now_ns() - number(argv[2]);
		be_process(number(argv[1]));
	}

	/* No zombie lengthens a life, and the group is the family's alone. */
	signal(SIGCHLD, SIG_IGN);
	must(!prctl(PR_SET_CHILD_SUBREAPER, 1) && !setpgid(0, 0), "setpgid");
	seed = number(argv[1]);
	books->steps_left = number(argv[2]);
	for (long left; (left = look_at_lives()) || books->steps_left > 0; poll(NULL, 0, 1)) {
		if (!left)
			make_process();
	}
	write_books(argv[3]);
	return 0;
}
