// SPDX-License-Identifier: MIT
/*
 * faults [OPTION...] N: each worker makes exactly N page faults.
 *
 * Starting a process or a thread makes an unknown number of faults. So a worker takes the name
 * "faulting" just for its N, and the row of that name must hold exactly N for each worker.
 *
 *   --name NAME    take this name instead
 *   --names K      take the names NAME0 to NAME<K-1> in turn, one a fault
 *   --kernel       fault in kernel mode, inside read(2)
 *   --threads K    the workers are K new threads, not the main one
 *   --pin          pin worker i to the i-th allowed CPU
 *   --children K   do it all in each of K children, one after another
 *   --daemon       do it all in a double-forked daemon, after this process has exited
 *   --stop-first   stop (SIGSTOP) before creating any thread or child
 *   --stop-ready   stop once the threads exist. Without threads, the whole process makes exactly
 *                  N faults from then on, under any name.
 *   --stop-last    stop when the work is done
 */
#include <fcntl.h>
#include <getopt.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

enum {
	REGION_PAGES = 256,
	NAME_SIZE = 16,
	MAX_THREADS = 64,
	STACK_SIZE = 256 * 1024
};

static struct {
	const char *name;
	long faults, names, threads, children;
	int kernel, pin, daemon, stop_first, stop_ready, stop_last;
} plan = { .name = "faulting" };

static pthread_barrier_t all_ready;
static int dev_zero;

static void pin_to_allowed_cpu(long index)
{
	cpu_set_t cpus;
	int cpu = 0;

	must(!sched_getaffinity(0, sizeof(cpus), &cpus), "sched_getaffinity");
	for (index %= CPU_COUNT(&cpus);; cpu++)
		if (CPU_ISSET(cpu, &cpus) && index-- == 0)
			break;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	must(!sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
}

static void take_numbered_name(long suffix)
{
	char name[64];

	snprintf(name, sizeof(name), "%s%ld", plan.name, suffix);
	prctl(PR_SET_NAME, name);
}

static void touch(char *page)
{
	if (plan.kernel)
		must(read(dev_zero, page, 1) == 1, "read");
	else
		*(volatile char *)page = 1;
}

static void make_faults(long worker)
{
	size_t page_size = sysconf(_SC_PAGESIZE), size = REGION_PAGES * page_size;
	char *region = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char own_name[NAME_SIZE];

	must(region != MAP_FAILED, "mmap");
	madvise(region, size, MADV_NOHUGEPAGE); /* fails only where there are no huge pages */
	if (plan.pin)
		pin_to_allowed_cpu(worker);

	prctl(PR_GET_NAME, own_name);
	prctl(PR_SET_NAME, plan.name);
	for (long i = 0; i < plan.faults; i++) {
		if (i % REGION_PAGES == 0)
			must(!madvise(region, size, MADV_DONTNEED), "madvise");
		if (plan.names)
			take_numbered_name(i % plan.names);
		touch(region + i % REGION_PAGES * page_size);
	}
	prctl(PR_SET_NAME, own_name);
}

static void *run_thread(void *worker)
{
	pthread_barrier_wait(&all_ready);
	make_faults(*(long *)worker);
	return NULL;
}

static void run_workers(void)
{
	long count = plan.threads, workers[MAX_THREADS];
	pthread_t threads[MAX_THREADS];
	pthread_attr_t small_stack;

	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, STACK_SIZE);
	pthread_barrier_init(&all_ready, NULL, count + 1);
	for (long i = 0; i < count; i++) {
		workers[i] = i;
		must(!pthread_create(&threads[i], &small_stack, run_thread, &workers[i]), "thread");
	}

	/* From here on, code, data and stacks cannot fault. */
	must(!mlockall(MCL_CURRENT), "mlockall");
	if (plan.stop_ready)
		raise(SIGSTOP);
	pthread_barrier_wait(&all_ready);

	if (!count)
		make_faults(0);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static bool fork_returns_in_child(void)
{
	pid_t pid = fork();

	must(pid >= 0, "fork");
	return pid == 0;
}

static void run_children(void)
{
	int status;

	for (long i = 0; i < plan.children; i++) {
		if (fork_returns_in_child()) {
			run_workers();
			_exit(0);
		}
		must(wait(&status) > 0 && status == 0, "child");
	}
}

static void daemonize(void)
{
	int ancestors_alive[2];
	char nothing;

	must(!pipe(ancestors_alive), "pipe");
	if (!fork_returns_in_child())
		_exit(0);
	must(setsid() > 0, "setsid");
	if (!fork_returns_in_child())
		_exit(0);
	close(ancestors_alive[1]);
	must(read(ancestors_alive[0], &nothing, 1) == 0, "read");
	usleep(200 * 1000); /* long enough for a profiler that does not wait to have left */
}

static void parse_options(int argc, char **argv)
{
	const struct option options[] = {
		{ "name", required_argument, NULL, 'n' },
		{ "names", required_argument, NULL, 'N' },
		{ "threads", required_argument, NULL, 't' },
		{ "children", required_argument, NULL, 'c' },
		{ "kernel", no_argument, &plan.kernel, 1 },
		{ "pin", no_argument, &plan.pin, 1 },
		{ "daemon", no_argument, &plan.daemon, 1 },
		{ "stop-first", no_argument, &plan.stop_first, 1 },
		{ "stop-ready", no_argument, &plan.stop_ready, 1 },
		{ "stop-last", no_argument, &plan.stop_last, 1 },
		{},
	};
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'n')
			plan.name = optarg;
		else if (option == 'N')
			plan.names = number(optarg);
		else if (option == 't')
			plan.threads = number(optarg);
		else if (option == 'c')
			plan.children = number(optarg);
		else if (option)
			exit(2);
	}
	if (optind != argc - 1 || plan.threads > MAX_THREADS)
		errx(2, "usage: faults [OPTION...] N");
	plan.faults = number(argv[optind]);
}

int main(int argc, char **argv)
{
	parse_options(argc, argv);
	dev_zero = open("/dev/zero", O_RDONLY);
	must(dev_zero >= 0, "/dev/zero");

	if (plan.stop_first)
		raise(SIGSTOP);
	if (plan.daemon)
		daemonize();
	if (plan.children)
		run_children();
	else
		run_workers();
	if (plan.stop_last)
		raise(SIGSTOP);
	return 0;
}
