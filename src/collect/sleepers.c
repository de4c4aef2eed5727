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
#include <unistd.h>

#include "ktally.skel.h"

#define MOST_TRIES 4

/* Returns whether the thread is asleep, and has a key for the slot. */
static bool examine(struct collector *collector, int folder, enum kt_slot slot, bool wants_snapshot)
{
	struct kt_sleeper *sleeper = &collector->shared->sleeper;

	sleeper->slot = slot;
	sleeper->wants_snapshot = wants_snapshot;
	sleeper->stack_number = collector->sleeper_stacks.len;
	return object_call(hooks_program_of(collector, KT_SLEEPERS), folder, -1) > 0;
}

/* Has the kernel say which of the thread's memory names its call's file, and copies that. */
static void copy_argument(struct collector *collector, const char *path, int folder, char *copy)
{
	const struct kt_plan *plan = &collector->plan.wire;
	struct kt_sleeper *sleeper = &collector->shared->sleeper;
	AUTO_FREE char *name = NULL;
	AUTO_CLOSE int memory = -1;

	sleeper->argument = sleeper->copy = 0;
	if (!plan->used_ops[KT_OP_FILE] ||
	    !examine(collector, folder, plan->span.begins_at_call ? KT_SLOT_SPAN : KT_SLOT_ABSENCE,
		     false) ||
	    !sleeper->argument)
		return;
	name = text_format("%s/mem", path);
	memory = open(name, O_RDONLY | O_CLOEXEC);
	if (pread(memory, copy, KT_PATH_SIZE, (off_t)sleeper->argument) > 0)
		sleeper->copy = (uintptr_t)copy;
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

/* With the key that examine() has just left in the kernel. */
static void fill_slot(struct collector *collector, const char *path, struct kt_thread *thread,
		      enum kt_slot slot)
{
	const struct kt_plan *plan = &collector->plan.wire;
	const struct kt_percpu *found = &collector->wires[plan->geometry.percpu_count - 1];

	if (slot == KT_SLOT_SPAN)
		thread->span =
			(struct kt_span){ found->now_ns, found->syscall, .object = found->file };
	thread->is_absent |= slot == KT_SLOT_ABSENCE;
	thread->off_since_ns = found->now_ns;
	thread->ticket = found->outcome > KT_NO_TICKET ? found->outcome : 0;
	thread->is_parked[slot] = true;
	thread->labels[slot] = found->record.label;
	memcpy(thread->keys + plan->geometry.slot_starts[slot], found->record.key,
	       found->record.label.length * sizeof(*thread->keys));
	if (plan->actions[found->record.label.action].kernel_depth)
		keep_stack(collector, path);
	snapshots_read(collector);
}

/* Returns false if the thread has run meanwhile, and must be examined again. */
static bool park(struct collector *collector, const char *path, int folder)
{
	const struct kt_plan *plan = &collector->plan.wire;
	const struct bpf_map *map = collector->bpf->maps.threads;
	AUTO_FREE struct kt_thread *thread = mem_zeroed(1, bpf_map__value_size(map));
	bool wanted[] = { [KT_SLOT_SPAN] = plan->span.begins_at_call,
			  [KT_SLOT_ABSENCE] = plan_has_absences(plan) };
	struct kt_sleeper sleeper = {};
	char argument[KT_PATH_SIZE + 1] = "";

	copy_argument(collector, path, folder, argument);
	for (enum kt_slot slot = 0; slot < ARRAY_SIZE(wanted); slot++) {
		if (!wanted[slot] || !examine(collector, folder, slot, true))
			continue;
		if (!sleeper.task)
			sleeper = collector->shared->sleeper;
		fill_slot(collector, path, thread, slot);
	}
	/* If it has an entry already, on_switch has seen it leave. */
	if (!sleeper.task ||
	    bpf_map_update_elem(bpf_map__fd(map), &sleeper.task, thread, BPF_NOEXIST) ||
	    (examine(collector, folder, sleeper.slot, false) &&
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
			if (park(collector, path, folder))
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
