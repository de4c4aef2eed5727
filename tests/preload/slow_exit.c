// SPDX-License-Identifier: MIT
/* Preloaded into ktally, this holds its keeper back for a while, between its last word and its exit. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void _exit(int status)
{
	char name[16] = "";

	if (!prctl(PR_GET_NAME, name) && !strcmp(name, "ktally-keeper"))
		sleep(2);
	for (;;)
		syscall(SYS_exit_group, status);
}
