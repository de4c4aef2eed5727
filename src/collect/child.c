// SPDX-License-Identifier: MIT
/*
 * The command after `--`: held back until sampling is ready, then run, awaited or ended.
 *
 * Its parent is a keeper process that adopts its orphans, so "the command's family" is exactly
 * "the keeper's descendants". ktally cannot be the keeper itself: a shell that execs it may leave
 * it other children.
 */
#include "internal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127
#define GRACE_NS NS_PER_S /* between SIGTERM and SIGKILL */

static bool become(const struct passwd *user)
{
	return !initgroups(user->pw_name, user->pw_gid) && !setgid(user->pw_gid) &&
	       !setuid(user->pw_uid) && !setenv("HOME", user->pw_dir, 1) &&
	       !setenv("USER", user->pw_name, 1) && !setenv("LOGNAME", user->pw_name, 1);
}

/* Reports a negative errno if it could not change user, and a positive one if exec failed. */
static __attribute__((noreturn)) void be_child(int gate, char *const *argv,
					       const struct passwd *user)
{
	int failure = user && !become(user) ? -errno : 0;
	char go;

	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
		if (!failure) {
			execvp(argv[0], argv);
			failure = errno;
		}
		send(gate, &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_FOUND);
}

static struct error *find_user(const char *name, const struct passwd **user)
{
	uint64_t uid;

	*user = getpwnam(name);
	if (!*user && !error_discard(parse_number(name, 0, UINT32_MAX, &uid)))
		*user = getpwuid(uid);
	if (!*user)
		return error_remedy(error_new("there is no user '%s'", name),
				    "Give a name or a uid that `getent passwd` lists.");
	return NULL;
}

static void tell(int news, int number)
{
	send(news, &number, sizeof(number), MSG_NOSIGNAL);
}

/* Tells the command's pid (or a negative errno), then its status, then by leaving that all are gone. */
static __attribute__((noreturn)) void be_keeper(int gate, int news, char *const *argv,
						const struct passwd *user)
{
	void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
	int command, pid, status;
	sigset_t all, users;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &users);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	command = fork();
	if (!command) {
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &users, NULL);
		be_child(gate, argv, user);
	}
	tell(news, command < 0 ? -errno : command);
	close(gate);
	prctl(PR_SET_NAME, "ktally-keeper");
	while ((pid = waitpid(-1, &status, __WALL)) > 0) {
		if (pid == command)
			tell(news,
			     WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	}
	_exit(0);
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

static struct error *start_keeper(struct child *child, char *const *argv, const struct passwd *user,
				  bool is_off_terminal)
{
	AUTO_CLOSE int far_output = -1;
	AUTO_CLOSE int far_gate = -1;
	AUTO_CLOSE int far_news = -1;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system(errno, "cannot start %s", argv[0]);
	child->gate = ends[0];
	far_gate = ends[1];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system(errno, "cannot start %s", argv[0]);
	child->news = ends[0];
	far_news = ends[1];
	if (is_off_terminal) {
		if (pipe2(ends, O_CLOEXEC))
			return error_system(errno, "cannot start %s", argv[0]);
		child->output = ends[0];
		far_output = ends[1];
		fcntl(child->output, F_SETFL, O_NONBLOCK);
	}

	child->keeper = fork();
	if (child->keeper)
		return child->keeper < 0 ? error_system(errno, "cannot start %s", argv[0]) : NULL;
	close(child->gate);
	close(child->news);
	guard_close(&child->output);
	if (is_off_terminal)
		leave_terminal(far_output);
	be_keeper(far_gate, far_news, argv, user);
}

struct error *child_prepare(struct child *child, char *const *argv, const char *user_name,
			    bool is_off_terminal)
{
	const struct passwd *user = NULL;
	int pid = -ECHILD;

	*child = (struct child){ .gate = -1, .news = -1, .output = -1, .name = argv[0] };
	if (user_name)
		TRY(find_user(user_name, &user));
	TRY(start_keeper(child, argv, user, is_off_terminal));
	TEMP_FAILURE_RETRY(recv(child->news, &pid, sizeof(pid), MSG_WAITALL));
	if (pid < 0)
		return error_system(-pid, "cannot start %s", argv[0]);
	child->pid = pid;
	return NULL;
}

void child_release(struct child *child)
{
	if (!child->name)
		return;
	guard_close(&child->gate);
	guard_close(&child->news);
	guard_close(&child->output);
	if (child->keeper > 0) {
		kill(child->keeper, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(child->keeper, NULL, 0));
	}
	*child = (struct child){};
}

struct error *child_run(struct child *child)
{
	int failure = 0;

	/* If it was killed while it waited, child_poll() will find that out. */
	if (send(child->gate, "", 1, MSG_NOSIGNAL) == 1)
		TEMP_FAILURE_RETRY(recv(child->gate, &failure, sizeof(failure), MSG_WAITALL));
	guard_close(&child->gate);
	if (!failure)
		return NULL;

	child->status = failure == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
	if (failure < 0)
		return error_remedy(
			error_system(-failure, "cannot change user for %s", child->name),
			"--user needs root.");
	return error_remedy(error_system(failure, "cannot run %s", child->name),
			    failure == ENOENT ? "Check the name, or give its path: sudo has a "
						"PATH of its own." :
						"Check that it is an executable file.");
}

bool child_poll(struct child *child)
{
	ssize_t size;
	int status;

	while ((size = recv(child->news, &status, sizeof(status), MSG_DONTWAIT)) > 0) {
		child->has_exited = true;
		child->status = status;
	}
	return size < 0 && errno == EAGAIN;
}

static int parent_of(int pid)
{
	AUTO_FREE char *path = text_format("/proc/%d/stat", pid);
	AUTO_BUFFER struct buffer stat = {};
	const char *name_end;

	if (error_discard(file_read(path, 4096, &stat)))
		return 0;
	name_end = strrchr(buffer_text(&stat), ')');
	return name_end && strlen(name_end) > 4 ? (int)strtol(name_end + 4, NULL, 10) : 0;
}

static bool is_descendant(int pid, int ancestor)
{
	for (int generations = 0; pid > 1 && generations < 1024; generations++) {
		pid = parent_of(pid);
		if (pid == ancestor)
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

/* Returns how many there were. Signal 0 only counts them. */
static size_t signal_family(const struct child *child, int signal)
{
	DIR *proc = proc_is_ours() ? opendir("/proc") : NULL;
	size_t count = !child->has_exited && !kill(child->pid, signal);
	struct dirent *entry;

	while (proc && (entry = readdir(proc))) {
		int pid = (int)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && pid != child->pid && getsid(pid) == getsid(0) &&
		    is_descendant(pid, child->keeper))
			count += !kill(pid, signal);
	}
	if (proc)
		closedir(proc);
	return count;
}

static bool await_family(struct child *child)
{
	uint64_t deadline = clock_monotonic_ns() + GRACE_NS;

	while (child_poll(child) && signal_family(child, 0)) {
		if (clock_monotonic_ns() > deadline)
			return false;
		usleep(2000);
	}
	return true;
}

void child_terminate(struct child *child)
{
	if (!child->pid)
		return;
	guard_close(&child->gate);
	if (!child_poll(child))
		return;
	signal_family(child, SIGTERM);
	if (await_family(child))
		return;
	signal_family(child, SIGKILL);
	await_family(child);
}
