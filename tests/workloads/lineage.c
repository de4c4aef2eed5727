// SPDX-License-Identifier: MIT
/* lineage N COMMAND...: runs the command N generations down. They all share one memory. */
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define STACK_SIZE (32 << 10)

static long generations;
static char **command;

static int beget(void *unused)
{
	int status = 0;
	char *stack;

	if (!generations--) {
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	stack = malloc(STACK_SIZE);
	must(stack && clone(beget, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL) > 0,
	     "clone");
	must(wait(&status) > 0, "wait");
	return status != 0;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: lineage N COMMAND...");
	generations = number(argv[1]);
	command = argv + 2;
	return beget(NULL);
}
