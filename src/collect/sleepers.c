// SPDX-License-Identifier: MIT
/*
 * Threads that were already asleep when the run began. No hook saw them leave the CPU, so each one
 * in /proc is shown to bpf/sleeper.h, and its key is parked in the kernel's map from here.
 */
#include "internal.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "ktally.skel.h"

#define MOST_TRIES 4

/* Returns whether the thread is asleep and wanted. */
static bool examine(struct collector *collector, int folder, bool wants_snapshot)
{
	collector->shared->sleeper.wants_snapshot = wants_snapshot;
	collector->shared->sleeper.stack_number = collector->sleeper_stacks.len;
	return object_call(hooks_program_of(collector, KT_SLEEPERS), folder, -1) > 0;
}

/* No helper of Linux 5.10 takes the stack of a task that a program found for itself. */
static void keep_stack(struct collector *collector, const char *folder)
{
	AUTO_FREE char *path = text_format("%s/stack", folder);
	AUTO_BUFFER struct buffer text = {};

	if (error_discard(file_read(path, 64 << 10, &text)))
		buffer_truncate(&text, 0);
	vec_push(&collector->sleeper_stacks, text_copy(buffer_text(&text)));
}

/* For the thread just examined. Returns false if it has run since, and must be examined again. */
static bool park(struct collector *collector, const char *path, int folder)
{
	const struct kt_plan *plan = &collector->plan.wire;
	const struct kt_percpu *found = &collector->wires[plan->geometry.percpu_count - 1];
	const struct bpf_map *map = collector->bpf->maps.threads;
	AUTO_FREE struct kt_thread *thread = mem_zeroed(1, bpf_map__value_size(map));
	struct kt_sleeper sleeper = collector->shared->sleeper;

	thread->span = (struct kt_span){ found->now_ns, found->syscall };
	thread->off_since_ns = found->now_ns;
	thread->is_parked = true;
	thread->label = found->record.label;
	memcpy(thread->key, found->record.key, thread->label.length * sizeof(*thread->key));
	if (plan->actions[thread->label.action].kernel_depth)
		keep_stack(collector, path);
	snapshots_read(collector);
	/* If it has an entry already, on_switch has seen it leave. */
	if (bpf_map_update_elem(bpf_map__fd(map), &sleeper.task, thread, BPF_NOEXIST) ||
	    (examine(collector, folder, false) &&
	     collector->shared->sleeper.switches == sleeper.switches))
		return true;
	/* Nothing has been counted yet, so nothing is lost with the entry. */
	bpf_map_delete_elem(bpf_map__fd(map), &sleeper.task);
	return false;
}

static void visit_threads(struct collector *collector, const char *parent, const number_list *tids)
{
	vec_for_each(tid, tids) {
		AUTO_FREE char *path = text_format("%s/%d", parent, (int)*tid);
		AUTO_CLOSE int folder = open(path, O_PATH | O_CLOEXEC);

		for (int tries = 0; folder >= 0 && tries < MOST_TRIES; tries++) {
			if (!examine(collector, folder, true) || park(collector, path, folder))
				break;
		}
	}
}

void sleepers_enter(struct collector *collector)
{
	const struct target *target = &collector->query->target;
	number_list pids = {}, tids = {};

	if (!collector->plan.wire.has_sleepers || !proc_is_ours())
		return;
	visit_threads(collector, "/proc", &target->tids);
	proc_list_ids("/proc", &pids);
	vec_for_each(pid, &pids) {
		AUTO_FREE char *folder = text_format("/proc/%d/task", (int)*pid);

		tids.len = 0;
		/* The filter would refuse the others, but a large machine has many to show it. */
		if (filter_marks_process(collector, *pid) ||
		    (!target->pids.len && !target->tids.len))
			proc_list_ids(folder, &tids);
		visit_threads(collector, folder, &tids);
	}
	vec_release(&pids);
	vec_release(&tids);
}
