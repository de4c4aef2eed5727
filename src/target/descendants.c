// SPDX-License-Identifier: MIT
/* Who descends from whom, by /proc. Not every kernel lists a task's children there. */
#include "target.h"

#include <stdlib.h>
#include <unistd.h>

struct process {
	uint64_t pid, parent;
};

typedef VEC(struct process) process_list;

bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

/* 0 if it has exited. A process whose first thread has is shown as a zombie, but lives. */
static uint64_t parent_of(uint64_t pid)
{
	AUTO_FREE char *path = text_format("/proc/%d/stat", (int)pid);
	AUTO_BUFFER struct buffer text = {};
	const char *stat;

	error_discard(file_read(path, 4096, &text));
	stat = buffer_text(&text);
	if (*stat_field(stat, STAT_STATE) == 'Z' &&
	    strtol(stat_field(stat, STAT_THREADS), NULL, 10) < 2)
		return 0;
	return strtoull(stat_field(stat, STAT_PARENT), NULL, 10);
}

static void add_unseen(process_list *others, struct hashset *seen)
{
	number_list pids = {};

	proc_list_ids("/proc", &pids);
	vec_for_each(pid, &pids) {
		if (*pid == (uint64_t)getpid() || hashset_get(seen, *pid))
			continue;
		hashset_put(seen, *pid, seen);
		vec_push(others, (struct process){ *pid, parent_of(*pid) });
	}
	vec_release(&pids);
}

static void list_others(process_list *others)
{
	AUTO(hashset_release) struct hashset seen = {};

	if (!proc_is_ours())
		return;
	add_unseen(others, &seen);
	/* Reading every parent takes a while, in which more may have been forked. */
	add_unseen(others, &seen);
}

void descendants_find(const number_list *ancestors, number_list *descendants)
{
	AUTO(hashset_release) struct hashset found = {};
	process_list others = {};
	size_t known;

	list_others(&others);
	vec_for_each(pid, ancestors) {
		if (!hashset_get(&found, *pid))
			hashset_put(&found, *pid, &found);
	}
	/* Parents mostly have the lower pids, so this takes few passes. */
	do {
		known = found.count;
		vec_for_each(other, &others) {
			if (hashset_get(&found, other->pid) || !hashset_get(&found, other->parent))
				continue;
			hashset_put(&found, other->pid, &found);
			vec_push(descendants, other->pid);
		}
	} while (found.count > known);
	vec_release(&others);
}
