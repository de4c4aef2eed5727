// SPDX-License-Identifier: MIT
/*
 * Threads that were already asleep when the run began. No probe saw them leave the CPU, so each is
 * described from /proc, and entered in the kernel's map as if one had.
 */
#include "internal.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ktally.skel.h"

#define PF_KTHREAD 0x200000
#define MOST_TRIES 4

struct task {
	int pid, tid;
	int folder;
	struct kt_examined kernel; /* with the name that samples get: /proc adds to a kworker's */
	uint64_t uid, cpu, cgroup, user_pc;
	int64_t syscall;
};

static const char *read_task_file(const struct task *task, const char *name, struct buffer *text)
{
	AUTO_FREE char *path = text_format("/proc/%d/task/%d/%s", task->pid, task->tid, name);

	if (error_discard(file_read(path, 64 << 10, text)))
		buffer_truncate(text, 0);
	return buffer_text(text);
}

static uint64_t field_of(const char *stat, unsigned int number)
{
	return strtoull(stat_field(stat, number), NULL, 10);
}

static bool is_asleep(const struct collector *collector, const struct task *task,
		      struct kt_examined *found)
{
	uint32_t answer;

	if (object_call(collector->bpf->progs.examine_thread, task->folder, -1, &answer) || !answer)
		return false;
	*found = collector->bpf->bss->shared.examined;
	return true;
}

/* Returns whether it is in one of the states. */
static bool read_stat(struct task *task, const char *states)
{
	AUTO_BUFFER struct buffer text = {};
	const char *stat = read_task_file(task, "stat", &text);
	char state = *stat_field(stat, STAT_STATE);

	if (!state || !strchr(states, state))
		return false;
	task->cpu = field_of(stat, STAT_PROCESSOR);
	task->syscall =
		field_of(stat, STAT_FLAGS) & PF_KTHREAD ? KT_IN_KERNEL_THREAD : KT_BETWEEN_CALLS;
	return true;
}

static bool is_32_bit_program(const struct task *task)
{
	AUTO_BUFFER struct buffer text = {};

	/* Its auxiliary vector has words of 4 bytes, so the first value is in the second of them. */
	read_task_file(task, "auxv", &text);
	return text.len >= 8 && ((const uint32_t *)text.text)[1];
}

/* "NUMBER ARG... SP PC", or "-1 SP PC" outside a call. */
static void read_syscall(struct task *task)
{
	AUTO_BUFFER struct buffer text = {};
	const char *line = read_task_file(task, "syscall", &text);
	long number = strtol(line, NULL, 10);

	if (task->syscall == KT_IN_KERNEL_THREAD || !strchr(line, ' '))
		return;
	task->user_pc = strtoull(strrchr(line, ' '), NULL, 0);
	if (!task->user_pc) /* a worker of io_uring or vhost, which has never been in user mode */
		task->syscall = KT_IN_KERNEL_THREAD;
	else if (number >= 0 && number < KT_SYSCALL_32)
		task->syscall = number + (is_32_bit_program(task) ? KT_SYSCALL_32 : 0);
}

static uint64_t read_uid(const struct task *task)
{
	AUTO_BUFFER struct buffer text = {};
	const char *line = strstr(read_task_file(task, "status", &text), "\nUid:");

	return line ? strtoull(line + strlen("\nUid:"), NULL, 10) : 0;
}

/* Fills in the rest of the task, and returns whether the filters would let it through. */
static bool examine(const struct collector *collector, struct task *task)
{
	const struct target *target = &collector->query->target;
	const struct kt_plan *plan = &collector->plan.wire;
	AUTO_BUFFER struct buffer text = {};

	/* A stopped thread is between calls, though /proc shows its last one. */
	if ((target->comm && strncmp(target->comm, task->kernel.comm, KT_COMM_SIZE - 1) != 0) ||
	    !read_stat(task, plan->times_calls ? "SDI" : "SDITt") ||
	    (target->cpus.len && !cpu_list_has(&target->cpus, task->cpu)))
		return false;
	if ((target->cgroup || plan->used_ops >> KT_OP_CGROUP & 1) &&
	    !cgroup_locate(read_task_file(task, "cgroup", &text), target->cgroup, &task->cgroup))
		return false;
	if (plan->used_ops >> KT_OP_UID & 1)
		task->uid = read_uid(task);
	read_syscall(task);
	if (task->syscall < 0)
		return !plan->times_calls && plan->wants_all_calls;
	return plan->wants_all_calls || plan->syscall_sets[task->syscall] >> KT_SET_OF_WANTED & 1;
}

static void fill_words(const struct plan_action *action, const struct task *task, uint64_t *words)
{
	const uint64_t values[KEY_KINDS] = {
		[KEY_SYSCALL] = task->syscall, [KEY_PID] = task->pid, [KEY_TID] = task->tid,
		[KEY_UID] = task->uid,	       [KEY_CPU] = task->cpu, [KEY_CGROUP] = task->cgroup,
	};

	for (size_t i = 0; i < action->statement->schema.count; i++) {
		enum key_kind kind = action->statement->schema.kinds[i];

		if (kind == KEY_EXECNAME)
			memcpy(&words[action->key_word[i]], task->kernel.comm, KT_COMM_SIZE);
		else if (action->key_word[i] >= 0)
			words[action->key_word[i]] = values[kind];
	}
}

static void remember(struct collector *collector, const struct task *task, size_t action)
{
	struct sleeper sleeper = { .pid = task->pid, .user_pc = task->user_pc };
	AUTO_BUFFER struct buffer stack = {};

	fill_words(&collector->plan.actions[action], task, sleeper.words);
	if (collector->plan.wire.actions[action].kernel_depth)
		read_task_file(task, "stack", &stack);
	sleeper.stack = arena_text(&collector->sleeper_texts, buffer_text(&stack), stack.len);
	vec_push(&collector->sleepers, sleeper);
}

/* Returns false if the thread ran while it was being described, and so must be again. */
static bool enter(struct collector *collector, const struct task *task)
{
	size_t action = plan_parked_action(&collector->plan) - collector->plan.wire.actions;
	AUTO_FREE struct kt_thread *thread = mem_zeroed(1, thread_size(&collector->plan));
	int map = bpf_map__fd(collector->bpf->maps.threads);
	uint64_t now = clock_monotonic_ns();
	struct kt_examined again;

	thread->syscall = collector->plan.wire.times_calls ? task->syscall : KT_BETWEEN_CALLS;
	thread->call_start_ns = thread->off_since_ns = now;
	thread->is_parked = true;
	thread->label =
		(struct kt_label){ .action = action, .flags = KT_ROW_SLEEPER, .key_words = 1 };
	thread->key[0] = collector->sleepers.len;
	remember(collector, task, action);
	/* If it has an entry, the programs have seen it leave. */
	if (bpf_map_update_elem(map, &task->kernel.task, thread, BPF_NOEXIST) ||
	    (is_asleep(collector, task, &again) && again.switches == task->kernel.switches))
		return true;
	/* Nothing has been counted yet, so nothing is lost with the entry. */
	bpf_map_delete_elem(map, &task->kernel.task);
	return false;
}

static void visit_thread(struct collector *collector, int pid, int tid)
{
	AUTO_FREE char *path = text_format("/proc/%d/task/%d", pid, tid);
	AUTO_CLOSE int folder = open(path, O_PATH | O_CLOEXEC);

	for (int tries = 0; folder >= 0 && tries < MOST_TRIES; tries++) {
		struct task task = { .pid = pid, .tid = tid, .folder = folder };

		if (!is_asleep(collector, &task, &task.kernel) || !examine(collector, &task) ||
		    enter(collector, &task))
			return;
	}
}

static void visit_process(struct collector *collector, int pid)
{
	AUTO_FREE char *folder = text_format("/proc/%d/task", pid);
	bool is_whole = filter_has_process(collector, pid);
	number_list tids = {};

	if (is_whole || collector->query->target.tids.len)
		proc_list_ids(folder, &tids);
	vec_for_each(tid, &tids) {
		if (is_whole || filter_has_thread(collector, (int)*tid))
			visit_thread(collector, pid, (int)*tid);
	}
	vec_release(&tids);
}

bool sleepers_are_wanted(const struct collector *collector)
{
	return plan_parked_action(&collector->plan) && !collector->query->target.command_pid;
}

void sleepers_enter(struct collector *collector)
{
	number_list pids = {};

	if (sleepers_are_wanted(collector) && proc_is_ours())
		proc_list_ids("/proc", &pids);
	vec_for_each(pid, &pids)
		visit_process(collector, (int)*pid);
	vec_release(&pids);
}

const uint64_t *sleeper_describe(const struct collector *collector, uint64_t number,
				 struct raw_row *row)
{
	const struct sleeper *sleeper = &collector->sleepers.at[number];

	row->stack_text = sleeper->stack;
	row->is_cut = !*sleeper->stack; /* the kernel would not show it */
	row->user = (struct user_chain){
		.pid = sleeper->pid,
		.frames = &sleeper->user_pc,
		.depth = sleeper->user_pc != 0,
		.is_cut = sleeper->user_pc != 0,
	};
	return sleeper->words;
}
