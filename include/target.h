/* SPDX-License-Identifier: MIT */
/* What a run is pointed at: a command, processes that were already running, or a cgroup. */
#ifndef KTALLY_TARGET_H
#define KTALLY_TARGET_H

#include "query.h"

/* ---- Cgroups ---- */

MUST_CHECK struct error *cgroup_open(const char *path, int *fd);

struct cgroup_names {
	struct hashset paths;
	struct arena arena;
	bool is_fresh; /* while set, an unknown id is not worth another walk of the tree */
};

const char *cgroup_name(struct cgroup_names *names, uint64_t id);
void cgroup_names_release(struct cgroup_names *names);

/* ---- The command ---- */

struct child {
	int pid; /* 0 when there is none */
	int subreaper; /* the pid of its parent */
	int start_fd; /* a socket: a byte lets the child exec, and its errno comes back */
	int status_fd; /* a socket, readable when child_poll() has something to learn */
	int output; /* a pipe that never blocks, with what it would write to a terminal; or -1 */
	void (*read_output)(void *reader); /* called while it is being ended, unless it is NULL */
	void *reader;
	const char *name;
	bool has_exited, was_outlived; /* the latter by a descendant */
	int status; /* as a shell would report it */
};

/*
 * Forks a child that waits. Call it before changing any signal or limit, so that the command
 * inherits the user's. If ktally dies before child_run(), the child leaves without running.
 * With `is_off_terminal`, it can neither read the terminal nor write to it.
 */
MUST_CHECK struct error *child_prepare(struct child *child, char *const *argv, const char *user,
				       bool is_off_terminal);
/* On failure, child->status is 126 or 127. */
MUST_CHECK struct error *child_run(struct child *child);
/* Updates what is known of its exit. Returns whether the command or a descendant still lives. */
bool child_poll(struct child *child);
/* Ends the command and, like Ctrl-C, whichever descendants have not made daemons of themselves. */
void child_terminate(struct child *child);
/* Leaves whatever still runs to itself. */
void child_release(struct child *child);

/* ---- Processes and threads that were already running ---- */

/* A /proc of another pid namespace lists numbers that mean other processes here. */
bool proc_is_ours(void);
/* Adds the living descendants, but for this process and its own. */
void descendants_find(const number_list *ancestors, number_list *descendants);

struct watch {
	VEC(int) pidfds;
	number_list tids;
};

/* Fails if one of the target's pids or tids does not exist. */
MUST_CHECK struct error *watch_open(struct watch *watch, const struct target *target);
/* A descriptor that is readable when the next process exits, or -1. Threads have none. */
int watch_fd(const struct watch *watch);
bool watch_has_survivors(struct watch *watch);
void watch_release(struct watch *watch);

#endif
