// SPDX-License-Identifier: MIT
/*
 * The command's parent. It adopts the command's orphans, so "the command's family" is exactly "the
 * keeper's descendants". ktally cannot be the keeper itself: a shell that execs it may leave it
 * other children. And as a process apart, the keeper can end the command if ktally is killed.
 */
#include "internal.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE_NS NS_PER_S /* between SIGTERM and SIGKILL */

struct keeper {
	int news;
	int command; /* 0 once it has exited */
};

/* Returns whether any of the family is left. */
static bool reap(struct keeper *keeper)
{
	struct ending ending = { .status = -1 };
	int pid, status;

	while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
		if (pid != keeper->command)
			continue;
		ending.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		keeper->command = 0;
	}
	/* The kernel hands over a process's orphans before it lets that process be reaped. */
	ending.leaves_descendants = pid == 0;
	if (ending.status >= 0)
		send(keeper->news, &ending, sizeof(ending), MSG_NOSIGNAL);
	return ending.leaves_descendants;
}

#define STAT_PARENT 4

static int parent_of(int pid)
{
	AUTO_FREE char *path = text_format("/proc/%d/stat", pid);
	AUTO_BUFFER struct buffer stat = {};

	if (error_discard(file_read(path, 4096, &stat)))
		return 0;
	return (int)strtol(stat_field(buffer_text(&stat), STAT_PARENT), NULL, 10);
}

static bool is_descendant(int pid)
{
	for (int generations = 0; pid > 1 && generations < 1024; generations++) {
		pid = parent_of(pid);
		if (pid == getpid())
			return true;
	}
	return false;
}

bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

/* Like Ctrl-C, it spares daemons. Returns how many there were; signal 0 only counts them. */
static size_t signal_family(const struct keeper *keeper, int signal)
{
	size_t count = keeper->command && !kill(keeper->command, signal);
	DIR *proc = proc_is_ours() ? opendir("/proc") : NULL;
	struct dirent *entry;

	while (proc && (entry = readdir(proc))) {
		int pid = (int)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && pid != keeper->command && getsid(pid) == getsid(0) &&
		    is_descendant(pid))
			count += !kill(pid, signal);
	}
	if (proc)
		closedir(proc);
	return count;
}

/* Returns whether they have gone. SIGKILL is repeated, for those that were forking as it came. */
static bool end_family(struct keeper *keeper, int signal)
{
	uint64_t deadline = clock_monotonic_ns() + GRACE_NS;

	signal_family(keeper, signal);
	while (reap(keeper) && signal_family(keeper, signal == SIGKILL ? SIGKILL : 0)) {
		if (clock_monotonic_ns() > deadline)
			return false;
		usleep(2000);
	}
	return true;
}

static __attribute__((noreturn)) void keep(struct keeper *keeper, int exits)
{
	struct pollfd fds[] = { { .fd = keeper->news, .events = POLLIN },
				{ .fd = exits, .events = POLLIN } };
	struct signalfd_siginfo ignored;

	prctl(PR_SET_NAME, "ktally-keeper");
	while (reap(keeper)) {
		poll(fds, ARRAY_SIZE(fds), -1);
		if (fds[0].revents) {
			if (!end_family(keeper, SIGTERM))
				end_family(keeper, SIGKILL);
			break;
		}
		if (read(exits, &ignored, sizeof(ignored)) < 0)
			continue;
	}
	_exit(0);
}

void keeper_fork(int news, int commands_own)
{
	void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
	struct keeper keeper = { .news = news };
	sigset_t all, users;
	int exits;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &users);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigemptyset(&all);
	sigaddset(&all, SIGCHLD);
	exits = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	keeper.command = exits < 0 ? -1 : fork();
	if (!keeper.command) {
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &users, NULL);
		return;
	}
	send(news, &(int){ keeper.command < 0 ? -errno : keeper.command }, sizeof(int),
	     MSG_NOSIGNAL);
	close(commands_own);
	keep(&keeper, exits);
}
