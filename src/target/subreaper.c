// SPDX-License-Identifier: MIT
/*
 * The command's parent. It adopts the command's orphans, so its descendants are exactly the command
 * and all that the command started. ktally cannot be the subreaper itself: a shell that execs it may
 * leave it other children. And a separate process can end the command if ktally is killed.
 *
 * A hook on forks could follow the command too, as it does for -p. But attaching a tracepoint just
 * after one was detached waits for a grace period, which ktally in a loop would pay every time.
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

struct subreaper {
	int status_fd;
	int command; /* 0 once it has exited */
};

/* Returns whether any descendant is left. */
static bool reap(struct subreaper *subreaper)
{
	struct exit_report report = { .status = -1 };
	int pid, status;

	while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
		if (pid != subreaper->command)
			continue;
		report.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		subreaper->command = 0;
	}
	/* The kernel hands over a process's orphans before it lets that process be reaped. */
	report.leaves_descendants = pid == 0;
	if (report.status >= 0)
		send(subreaper->status_fd, &report, sizeof(report), MSG_NOSIGNAL);
	return report.leaves_descendants;
}

/* Like Ctrl-C, it spares daemons. Returns how many there were; signal 0 only counts them. */
static size_t signal_descendants(const struct subreaper *subreaper, int signal)
{
	uint64_t self = getpid();
	number_list descendants = {};
	size_t count;

	/* They are listed first, which spares those that the command starts in order to clean up. */
	descendants_find(&(number_list){ .at = &self, .len = 1 }, &descendants);
	count = subreaper->command && !kill(subreaper->command, signal);
	vec_for_each(each, &descendants) {
		int pid = (int)*each;

		if (pid != subreaper->command && getsid(pid) == getsid(0))
			count += !kill(pid, signal);
	}
	vec_release(&descendants);
	return count;
}

/* Returns whether they have gone. SIGKILL is repeated, for those that were forking as it came. */
static bool end_descendants(struct subreaper *subreaper, int signal)
{
	uint64_t deadline = clock_monotonic_ns() + GRACE_NS;

	signal_descendants(subreaper, signal);
	while (reap(subreaper) && signal_descendants(subreaper, signal == SIGKILL ? SIGKILL : 0)) {
		if (clock_monotonic_ns() > deadline)
			return false;
		usleep(2000);
	}
	return true;
}

static __attribute__((noreturn)) void supervise(struct subreaper *subreaper, int exits)
{
	struct pollfd fds[] = { { .fd = subreaper->status_fd, .events = POLLIN },
				{ .fd = exits, .events = POLLIN } };
	struct signalfd_siginfo ignored;

	prctl(PR_SET_NAME, "ktally-keeper");
	while (reap(subreaper)) {
		poll(fds, ARRAY_SIZE(fds), -1);
		if (fds[0].revents) {
			if (!end_descendants(subreaper, SIGTERM))
				end_descendants(subreaper, SIGKILL);
			break;
		}
		if (read(exits, &ignored, sizeof(ignored)) < 0)
			continue;
	}
	_exit(0);
}

void subreaper_fork(int status_fd, int fd_to_close)
{
	void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
	struct subreaper subreaper = { .status_fd = status_fd };
	sigset_t all, users;
	int exits;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &users);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigemptyset(&all);
	sigaddset(&all, SIGCHLD);
	exits = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	subreaper.command = exits < 0 ? -1 : fork();
	if (!subreaper.command) {
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &users, NULL);
		return;
	}
	send(status_fd, &(int){ subreaper.command < 0 ? -errno : subreaper.command }, sizeof(int),
	     MSG_NOSIGNAL);
	close(fd_to_close);
	supervise(&subreaper, exits);
}
