// SPDX-License-Identifier: MIT
/* The command after `--`: held back until sampling is ready, then run, awaited or ended. */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127
#define TOO_MANY_PROCESSES "Raise `ulimit -u`, or pids.max of ktally's cgroup."

/* Reports a negative errno if it could not change user, and a positive one if exec failed. */
static __attribute__((noreturn)) void be_child(int start_fd, char *const *argv,
					       const struct passwd *user)
{
	int failure = user && !passwd_become(user) ? -errno : 0;
	char go;

	if (TEMP_FAILURE_RETRY(read(start_fd, &go, 1)) == 1) {
		if (!failure) {
			execvp(argv[0], argv);
			failure = errno;
		}
		send(start_fd, &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_FOUND);
}

/* The process group stays, so Ctrl-C and Ctrl-Z still reach the command. /dev/tty does not. */
static void leave_terminal(int output)
{
	AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK);
	AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY);

	ioctl(terminal, TIOCNOTTY);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (isatty(fd) && dup2(fd == STDIN_FILENO ? nothing : output, fd) < 0)
			close(fd);
	}
}

static struct error *fork_failure(int number, const char *name)
{
	struct error *error = error_system(number, "cannot start %s", name);

	return number == EAGAIN ? error_remedy(error, TOO_MANY_PROCESSES) : error;
}

static struct error *start_subreaper(struct child *child, char *const *argv,
				     const struct passwd *user, bool is_off_terminal)
{
	AUTO_CLOSE int far_output = -1;
	AUTO_CLOSE int far_start = -1;
	AUTO_CLOSE int far_status = -1;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system(errno, "cannot start %s", argv[0]);
	child->start_fd = ends[0];
	far_start = ends[1];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system(errno, "cannot start %s", argv[0]);
	child->status_fd = ends[0];
	far_status = ends[1];
	if (is_off_terminal) {
		if (pipe2(ends, O_CLOEXEC))
			return error_system(errno, "cannot start %s", argv[0]);
		child->output = ends[0];
		far_output = ends[1];
		fcntl(child->output, F_SETFL, O_NONBLOCK);
	}

	child->subreaper = fork();
	if (child->subreaper)
		return child->subreaper < 0 ? fork_failure(errno, argv[0]) : NULL;
	close(child->start_fd);
	close(child->status_fd);
	guard_close(&child->output);
	if (is_off_terminal)
		leave_terminal(far_output);
	subreaper_fork(far_status, far_start);
	be_child(far_start, argv, user);
}

struct error *child_prepare(struct child *child, char *const *argv, const char *user_name,
			    bool is_off_terminal)
{
	const struct passwd *user = NULL;
	int pid = -ECHILD;

	*child = (struct child){ .start_fd = -1, .status_fd = -1, .output = -1, .name = argv[0] };
	if (user_name)
		TRY(passwd_find(user_name, &user));
	TRY(start_subreaper(child, argv, user, is_off_terminal));
	TEMP_FAILURE_RETRY(recv(child->status_fd, &pid, sizeof(pid), MSG_WAITALL));
	if (pid < 0)
		return fork_failure(-pid, argv[0]);
	child->pid = pid;
	return NULL;
}

void child_release(struct child *child)
{
	if (!child->name)
		return;
	/* Kill it first: if it saw its socket close, it would end the command. */
	if (child->subreaper > 0) {
		kill(child->subreaper, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(child->subreaper, NULL, 0));
	}
	guard_close(&child->start_fd);
	guard_close(&child->status_fd);
	guard_close(&child->output);
	*child = (struct child){};
}

static const char *exec_remedy(int number, const char *name)
{
	if (number == ENOENT && strchr(name, '/') && !access(name, F_OK))
		return "It is there, but its interpreter is not: check its #! line, or its loader.";
	if (number == ENOENT || number == ENOTDIR)
		return "Check the name, or give its path: sudo has a PATH of its own.";
	if (number == ETXTBSY)
		return "Wait until whatever is writing it has closed it.";
	/* A change of user is held to the limit only at the next exec. */
	return number == EAGAIN ? TOO_MANY_PROCESSES : "Check that it is an executable file.";
}

struct error *child_run(struct child *child)
{
	int failure = 0;

	/* If it was killed while it waited, child_poll() will find that out. */
	if (send(child->start_fd, "", 1, MSG_NOSIGNAL) == 1)
		TEMP_FAILURE_RETRY(recv(child->start_fd, &failure, sizeof(failure), MSG_WAITALL));
	guard_close(&child->start_fd);
	if (!failure)
		return NULL;

	child->status = failure == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
	if (failure < 0)
		return error_remedy(
			error_system(-failure, "cannot change user for %s", child->name),
			"--user needs root.");
	return error_remedy(error_system(failure, "cannot run %s", child->name), "%s",
			    exec_remedy(failure, child->name));
}

bool child_poll(struct child *child)
{
	struct exit_report report;
	ssize_t size;

	while ((size = recv(child->status_fd, &report, sizeof(report), MSG_DONTWAIT)) > 0) {
		child->has_exited = true;
		child->was_outlived = report.leaves_descendants;
		child->status = report.status;
	}
	return size < 0 && errno == EAGAIN && (!child->has_exited || child->was_outlived);
}

/* A command whose pipe was left to fill could not finish cleaning up. */
void child_terminate(struct child *child)
{
	bool lives = true;

	if (!child->pid)
		return;
	guard_close(&child->start_fd);
	shutdown(child->status_fd, SHUT_WR);
	while (lives) {
		struct pollfd news[] = { { .fd = child->status_fd, .events = POLLIN },
					 { .fd = child->output, .events = POLLIN } };

		lives = child_poll(child);
		poll(news, child->read_output ? 2 : 1, lives ? -1 : 0);
		if (child->read_output)
			child->read_output(child->reader);
	}
}
