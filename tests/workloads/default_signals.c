// SPDX-License-Identifier: MIT
/* default_signals COMMAND...: runs it with the signals that a background job ignores restored. */
#include <signal.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: default_signals COMMAND...");
	signal(SIGINT, SIG_DFL);
	signal(SIGQUIT, SIG_DFL);
	signal(SIGHUP, SIG_DFL); /* the tests may be running under nohup */
	execvp(argv[1], argv + 1);
	err(127, "%s", argv[1]);
}
