// SPDX-License-Identifier: MIT
/*
 * The command's parent. It adopts the command's orphans, so "the command's family" is exactly "the
 * keeper's descendants". ktally cannot be the keeper itself: a shell that execs it may leave it
 * other children. And as a process apart, the keeper can end the command if ktally is killed.
 */
#include "internal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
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

/* Like Ctrl-C, it spares daemons. Returns how many there were; signal 0 only counts them. */
static size_t signal_family(const struct keeper *keeper, int signal)
{
	size_t count = keeper->command && !kill(keeper->command, signal);
	uint64_t self = getpid();
	number_list family = {};

	family_find(&(number_list){ .at = &self, .len = 1 }, &family);
	vec_for_each(each, &family) {
		int pid = (int)*each;

		if (pid != keeper->command && getsid(pid) == getsid(0))
			count += !kill(pid, signal);
	}
	vec_release(&family);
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
