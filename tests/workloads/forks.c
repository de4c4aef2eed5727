// SPDX-License-Identifier: MIT
/* forks N [go]: forks N children that exit at once. Without "go", it first stops itself. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static __attribute__((noinline)) void fork_one(void)
{
	pid_t child = vfork(); /* NOLINT: under emulation, fork() is far slower */

	if (!child)
		_exit(0);
	must(child > 0 && waitpid(child, NULL, 0) == child, "vfork");
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: forks N [go]");
	if (argc == 2)
		raise(SIGSTOP);
	for (long left = number(argv[1]); left; left--)
		fork_one();
	return 0;
}
