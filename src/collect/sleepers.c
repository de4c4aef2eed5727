// SPDX-License-Identifier: MIT
/*
 * Threads that were already asleep when the run began. No probe saw them leave the CPU, so each is
 * described from /proc, and entered in the kernel's map as if one had.
 */
#include "internal.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ktally.skel.h"

#define PF_KTHREAD 0x200000
#define STAT_FLAGS 9
#define STAT_PROCESSOR 39

struct task {
	int pid, tid;
	char comm[KT_COMM_SIZE];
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

/* Returns whether it is asleep. */
static bool read_stat(struct task *task)
{
	AUTO_BUFFER struct buffer text = {};
	const char *stat = read_task_file(task, "stat", &text);
	const char *name = strchr(stat, '('), *end = strrchr(stat, ')');

	if (!name || !end || strlen(end) < 3 || !strchr("SDITt", end[2]))
		return false;
	memcpy(task->comm, name + 1, MIN(end - name - 1, KT_COMM_SIZE - 1));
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

static bool is_listed(const number_list *ids, int id)
{
	vec_for_each(each, ids) {
		if (*each == (uint64_t)id)
			return true;
	}
	return false;
}

/* Fills in the rest of the task, and returns whether the filters would let it through. */
static bool examine(const struct collector *collector, struct task *task)
{
	const struct target *target = &collector->query->target;
	const struct kt_plan *plan = &collector->plan.wire;
	AUTO_BUFFER struct buffer text = {};

	if (((target->pids.len || target->tids.len) && !is_listed(&target->pids, task->pid) &&
	     !is_listed(&target->tids, task->tid)) ||
	    !read_stat(task) ||
	    (target->comm && strncmp(target->comm, task->comm, KT_COMM_SIZE - 1) != 0) ||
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
			memcpy(&words[action->key_word[i]], task->comm, KT_COMM_SIZE);
		else if (action->key_word[i] >= 0)
			words[action->key_word[i]] = values[kind];
	}
}

static void enter(struct collector *collector, struct task *task)
{
	const struct kt_action *action = plan_parked_action(&collector->plan);
	size_t number = action - collector->plan.wire.actions;
	AUTO_FREE struct kt_thread *thread = mem_zeroed(1, thread_size(&collector->plan));
	struct sleeper sleeper = { .pid = task->pid, .user_pc = task->user_pc };
	int map = bpf_map__fd(collector->bpf->maps.threads);
	AUTO_BUFFER struct buffer stack = {};

	fill_words(&collector->plan.actions[number], task, sleeper.words);
	if (action->kernel_depth)
		read_task_file(task, "stack", &stack);
	sleeper.stack = arena_text(&collector->sleeper_texts, buffer_text(&stack), stack.len);

	thread->syscall = collector->plan.wire.times_calls ? task->syscall : KT_BETWEEN_CALLS;
	thread->call_start_ns = thread->off_since_ns = collector->bpf->bss->shared.settled_ns;
	thread->is_parked = true;
	thread->label =
		(struct kt_label){ .action = number, .flags = KT_ROW_SLEEPER, .key_words = 1 };
	thread->key[0] = collector->sleepers.len;
	vec_push(&collector->sleepers, sleeper);
	/* If it has an entry, it has run since; if it woke just before this, nothing will tell us. */
	if (!bpf_map_update_elem(map, &task->tid, thread, BPF_NOEXIST) && !read_stat(task))
		bpf_map_delete_elem(map, &task->tid);
}

static void for_each_id(const char *folder, struct collector *collector, int pid,
			void (*visit)(struct collector *collector, int pid, int id))
{
	DIR *entries = opendir(folder);
	struct dirent *entry;

	while (entries && (entry = readdir(entries))) {
		int id = (int)strtol(entry->d_name, NULL, 10);

		if (id > 0)
			visit(collector, pid, id);
	}
	if (entries)
		closedir(entries);
}

static void visit_thread(struct collector *collector, int pid, int tid)
{
	struct task task = { .pid = pid, .tid = tid };

	if (examine(collector, &task))
		enter(collector, &task);
}

static void visit_process(struct collector *collector, int unused, int pid)
{
	const struct target *target = &collector->query->target;
	AUTO_FREE char *folder = text_format("/proc/%d/task", pid);

	if (!target->pids.len || target->tids.len || is_listed(&target->pids, pid))
		for_each_id(folder, collector, pid, visit_thread);
}

void sleepers_enter(struct collector *collector)
{
	if (plan_parked_action(&collector->plan) && !collector->query->target.command_pid &&
	    proc_is_ours())
		for_each_id("/proc", collector, 0, visit_process);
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
