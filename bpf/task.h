/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Tasks: their ids as the user sees them, and whether the user asked for them. */
#ifndef KTALLY_BPF_TASK_H
#define KTALLY_BPF_TASK_H

#include "state.h"

#define OUTSIDE_NAMESPACE (-1)

static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

/*
 * The subject is the task that filters and keys are about. That is the current task, for which
 * helpers are quickest, except while the collector has a sleeping one examined.
 */
static __always_inline bool subject_is_sleeper(void)
{
	return this_probe() == KT_SLEEPERS && shared.sleeper.examiner &&
	       shared.sleeper.examiner == bpf_get_current_task();
}

static __always_inline struct task_struct *sleeper(void)
{
	return (struct task_struct *)shared.sleeper.task;
}

static __always_inline struct task_struct *subject(void)
{
	return subject_is_sleeper() ? sleeper() : current_task();
}

/* A member of the subject. On the path of every call, a plain load is much quicker than a helper's. */
#define HAS_TYPED_SUBJECT (plan.has_typed_task && !subject_is_sleeper())
#define SUBJECT_READ(member)                                         \
	(HAS_TYPED_SUBJECT ? bpf_get_current_task_btf()->member : ({ \
		struct task_struct *task_ = subject();               \
		BPF_CORE_READ(task_, member);                        \
	}))

/* The verifier lets no typed pointer be hashed or passed on. After this no-op, it has no type. */
static __always_inline void *untyped(void *pointer)
{
	asm("%0 = le64 %0" : "+r"(pointer));
	return pointer;
}

/* bpf_get_ns_current_pid_tgid() would miss the tasks of namespaces nested in ours. */
static __always_inline int id_in_namespace(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = shared.namespace_level;
	struct upid *id;

	if (!pid || BPF_CORE_READ(pid, level) < level)
		return OUTSIDE_NAMESPACE;
	id = (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	     (__u64)level * bpf_core_type_size(struct upid);
	if (BPF_CORE_READ(id, ns, ns.inum) != plan.filter.pid_namespace)
		return OUTSIDE_NAMESPACE;
	return BPF_CORE_READ(id, nr);
}

/* One copy for most callers, since even dead code slows the loading. */
GLOBAL_FUNCTION int call_id_in_namespace(__u64 task)
{
	return plan.filter.pid_namespace ? id_in_namespace((struct task_struct *)task) : 0;
}

static __always_inline int task_tid(struct task_struct *task)
{
	return plan.filter.pid_namespace ? call_id_in_namespace((__u64)task) :
					   BPF_CORE_READ(task, pid);
}

static __always_inline long task_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return BPF_CORE_READ(task, __state);
	return BPF_CORE_READ((struct task_struct___5_10 *)task, state);
}

static __always_inline __u32 task_cpu(struct task_struct *task)
{
	if (bpf_core_field_exists(task->thread_info.cpu))
		return BPF_CORE_READ(task, thread_info.cpu);
	return BPF_CORE_READ((struct task_struct___5_10 *)task, cpu);
}

static __always_inline bool current_is_idle_task(void)
{
	return !bpf_get_current_pid_tgid();
}

static __always_inline bool helper_knows_ids(void)
{
	return !subject_is_sleeper() && (!plan.filter.pid_namespace || current_is_idle_task());
}

static __always_inline int subject_tid(void)
{
	return helper_knows_ids() ? (int)bpf_get_current_pid_tgid() : task_tid(subject());
}

static __always_inline int subject_pid(void)
{
	struct task_struct *task;

	if (helper_knows_ids())
		return (int)(bpf_get_current_pid_tgid() >> 32);
	task = subject();
	return task_tid(BPF_CORE_READ(task, group_leader));
}

static __always_inline int subject_ppid(void)
{
	struct task_struct *task = subject();

	return task_tid(BPF_CORE_READ(task, real_parent, group_leader));
}

static __always_inline __u32 subject_uid(void)
{
	struct task_struct *task = sleeper();

	return subject_is_sleeper() ? BPF_CORE_READ(task, cred, uid.val) :
				      (__u32)bpf_get_current_uid_gid();
}

static __always_inline __u32 subject_cpu(void)
{
	return subject_is_sleeper() ? task_cpu(sleeper()) : bpf_get_smp_processor_id();
}

static __always_inline __u64 subject_cgroup(void)
{
	struct task_struct *task = sleeper();

	return subject_is_sleeper() ? BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id) :
				      bpf_get_current_cgroup_id();
}

/* Linux 6.1 leaves the bytes after the name as they were. */
static __always_inline void subject_comm(__u64 *comm)
{
	struct task_struct *task = sleeper();

	__builtin_memset(comm, 0, KT_COMM_SIZE);
	if (subject_is_sleeper())
		bpf_core_read_str(comm, KT_COMM_SIZE, &task->comm);
	else
		bpf_get_current_comm(comm, KT_COMM_SIZE);
}

static __always_inline bool bit_test(void *bitmap, __u32 id)
{
	__u32 index = id / 64;
	__u64 *word = bpf_map_lookup_elem(bitmap, &index);

	return word && (*word >> (id % 64) & 1);
}

/* Linux 5.10 has no atomic and/or. Adding serves, as only the id's own task changes its bit. */
static __always_inline void bit_assign(void *bitmap, __u32 id, bool value)
{
	__u32 index = id / 64;
	__u64 *word = bpf_map_lookup_elem(bitmap, &index);
	__u64 bit = 1ULL << (id % 64);

	if (word && (bool)(*word & bit) != value)
		__sync_fetch_and_add(word, value ? bit : -bit);
}

static __always_inline bool subject_has_chosen_id(void)
{
	if (plan.filter.by_process && bit_test(&process_bits, subject_pid()))
		return true;
	if (plan.filter.by_thread && bit_test(&thread_bits, subject_tid()))
		return true;
	return !plan.filter.by_process && !plan.filter.by_thread;
}

static __always_inline bool subject_has_chosen_comm(void)
{
	__u64 comm[KT_COMM_SIZE / 8];

	subject_comm(comm);
	return comm[0] == plan.filter.comm[0] && comm[1] == plan.filter.comm[1];
}

#define DEEPEST_CGROUP 64 /* below the chosen one, for a sleeper */

static __always_inline bool subject_is_in_chosen_cgroup(void)
{
	struct task_struct *task = sleeper();
	struct cgroup *cgroup;

	if (!subject_is_sleeper())
		return bpf_current_task_under_cgroup(&chosen_cgroup, 0) == 1;
	cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
#pragma nounroll
	for (int i = 0; i < DEEPEST_CGROUP && cgroup; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == shared.cgroup_id)
			return true;
		cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	}
	return false;
}

/* A walk up the parents gives one of these, or the address of the task that it has got to. */
enum ancestry {
	NOT_DESCENDANT,
	DESCENDANT,
};

#define PLAN_CLIMBS \
	((plan.filter.subreaper_pid && plan.filter.follow_children) || USES(KT_OP_PROGENY_OF))
#define CLIMB_STRIDE 64 /* its square is the most ancestors that can be checked */

GLOBAL_FUNCTION long climb_one(__u64 from, __s64 ancestor)
{
	struct task_struct *task = (struct task_struct *)from;
	int pid;

	if (!PLAN_CLIMBS)
		return NOT_DESCENDANT;
	task = BPF_CORE_READ(task, real_parent, group_leader);
	/* Not task_tid(), which would add a level to the deepest chain of calls. */
	pid = plan.filter.pid_namespace ? id_in_namespace(task) : BPF_CORE_READ(task, pid);
	if (pid <= 0)
		return NOT_DESCENDANT;
	return pid == ancestor ? DESCENDANT : (long)task;
}

GLOBAL_FUNCTION long climb_several(__u64 task, __s64 ancestor)
{
	if (!PLAN_CLIMBS)
		return NOT_DESCENDANT;
	for (int i = 0; i < CLIMB_STRIDE && task > DESCENDANT; i++)
		task = climb_one(task, ancestor);
	return (long)task;
}

static __always_inline long find_ancestor(__u64 task, __s64 ancestor)
{
	for (int i = 0; i < CLIMB_STRIDE && task > DESCENDANT; i++)
		task = climb_several(task, ancestor);
	return (long)task;
}

/* The subreaper adopts the command's orphans, so it stays an ancestor of them all, daemons too. */
static __always_inline bool current_is_descendant(struct kt_percpu *percpu)
{
	__u64 task = bpf_get_current_task(), ids = bpf_get_current_pid_tgid();
	__u64 cached = READ_ONCE(percpu->cached_task), ancestry;

	if ((cached & ~1ULL) == task && percpu->cached_ids == ids)
		return cached & 1;
	ancestry = find_ancestor(task, plan.filter.subreaper_pid);
	if (ancestry > DESCENDANT) {
		percpu->lost[KT_LOST_TOO_DEEP]++;
		return false;
	}
	percpu->cached_ids = ids;
	WRITE_ONCE(percpu->cached_task, task | ancestry);
	return ancestry;
}

/* For D. Like flags, it knows $target's orphans: by the subreaper, or by their marks. */
static __always_inline long subject_progeny_of(__s64 ancestor)
{
	int pid = subject_pid();

	if (pid == ancestor || (plan.filter.progenitor && ancestor == plan.filter.progenitor &&
				bit_test(&process_bits, pid)))
		return DESCENDANT;
	if (plan.filter.command_pid && ancestor == plan.filter.command_pid)
		ancestor = plan.filter.subreaper_pid;
	return find_ancestor((__u64)subject(), ancestor);
}

/* A command has no sleepers: it starts after the run does. */
static __always_inline bool current_is_of_command(struct kt_percpu *percpu)
{
	struct task_struct *task;

	if (subject_pid() != plan.filter.command_pid)
		return plan.filter.keeps_others ||
		       (plan.filter.follow_children && current_is_descendant(percpu));
	/* Until its exec, the command is a copy of ktally, and its work is ours. */
	if (!shared.command_has_begun) {
		task = current_task();
		if (BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC)
			return false;
		shared.command_has_begun = true;
	}
	return true;
}

/* The task filter. */
GLOBAL_FUNCTION int subject_is_selected(__u32 index)
{
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu || percpu->is_unwanted)
		return false;
	if (plan.has_ticks && percpu->is_tick)
		return true;
	if (plan.filter.omits_self && subject_pid() == plan.own_pid)
		return false;
	if (plan.filter.by_comm && !subject_has_chosen_comm())
		return false;
	if (plan.filter.by_cgroup && !subject_is_in_chosen_cgroup())
		return false;
	return plan.filter.command_pid ? current_is_of_command(percpu) : subject_has_chosen_id();
}

/* Without a filter, the function above is not even loaded. */
static __always_inline bool subject_is_wanted(__u32 index)
{
	return !plan.filter.is_on || subject_is_selected(index);
}

/*
 * Runs before the child does. Every new task overwrites the bits of its id, so an id that is used
 * again inherits nothing, and no hook is needed at exit: a task is followed to its last instruction.
 */
SEC("raw_tp")
int follow_fork(struct bpf_raw_tracepoint_args *ctx)
{
	int child = task_tid((struct task_struct *)ctx->args[1]);

	if (plan.filter.by_thread)
		bit_assign(&thread_bits, child, false);
	if (plan.filter.by_process || plan.filter.progenitor)
		bit_assign(&process_bits, child,
			   plan.filter.follow_children && bit_test(&process_bits, subject_pid()));
	return 0;
}

#endif
