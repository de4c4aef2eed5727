// SPDX-License-Identifier: MIT
/* Checks that the processes and threads asked for exist, and notices when they are gone. */
#include "target.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool task_exists(int id)
{
	return !kill(id, 0) || errno == EPERM;
}

static bool thread_is_running(int tid)
{
	AUTO_FREE char *path = text_format("/proc/%d/stat", tid);
	AUTO_BUFFER struct buffer stat = {};

	if (!task_exists(tid))
		return false;
	error_discard(file_read(path, 4096, &stat));
	return *stat_field(buffer_text(&stat), STAT_STATE) != 'Z';
}

static struct error *open_process(struct watch *watch, int pid)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0), failure = errno;

	if (fd >= 0) {
		vec_push(&watch->pidfds, fd);
		return NULL;
	}
	if (!task_exists(pid))
		return error_remedy(
			error_new("no such process: %d", pid),
			"Find its pid with `pgrep NAME`, or select it with --comm NAME.");
	if (failure == EINVAL || failure == ENOENT)
		return error_remedy(
			error_new("%d is a thread, not a process", pid),
			"Use -t %d for the thread, or -p with the Tgid in /proc/%d/status.", pid,
			pid);
	return error_system(failure, "cannot watch process %d", pid);
}

struct error *watch_open(struct watch *watch, const struct target *target)
{
	vec_for_each(pid, &target->pids)
		TRY(open_process(watch, (int)*pid));
	vec_for_each(tid, &target->tids) {
		if (!task_exists((int)*tid))
			return error_remedy(error_new("no such thread: %d", (int)*tid),
					    "List a process's threads with `ps -T -p PID`.");
		vec_push(&watch->tids, *tid);
	}
	return NULL;
}

int watch_fd(const struct watch *watch)
{
	return watch->pidfds.len ? watch->pidfds.at[watch->pidfds.len - 1] : -1;
}

/* One survivor keeps the run going, so only the last of each list needs watching. */
bool watch_has_survivors(struct watch *watch)
{
	while (watch->pidfds.len) {
		struct pollfd exited = { .fd = watch_fd(watch), .events = POLLIN };

		if (poll(&exited, 1, 0) <= 0)
			return true;
		close(watch->pidfds.at[--watch->pidfds.len]);
	}
	while (watch->tids.len && !thread_is_running((int)watch->tids.at[watch->tids.len - 1]))
		watch->tids.len--;
	return watch->tids.len > 0;
}

void watch_release(struct watch *watch)
{
	vec_for_each(fd, &watch->pidfds)
		close(*fd);
	vec_release(&watch->pidfds);
	vec_release(&watch->tids);
}
