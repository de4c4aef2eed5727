/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* What an expression can read and write. */
#ifndef KTALLY_BPF_VARIABLES_H
#define KTALLY_BPF_VARIABLES_H

#include "memory.h"
#include "regs.h"
#include "thread.h"

static __always_inline __u64 read_task_variable(__u8 op)
{
	if (IS(op, KT_OP_PID))
		return subject_pid();
	if (IS(op, KT_OP_TID))
		return subject_tid();
	if (IS(op, KT_OP_PPID))
		return subject_ppid();
	if (IS(op, KT_OP_UID))
		return subject_uid();
	if (IS(op, KT_OP_GID))
		return bpf_get_current_uid_gid() >> 32;
	if (IS(op, KT_OP_TASK))
		return bpf_get_current_task();
	if (IS(op, KT_OP_RANDOM))
		return bpf_get_prandom_u32();
	if (IS(op, KT_OP_CPU))
		return subject_cpu();
	if (IS(op, KT_OP_CGROUP))
		return subject_cgroup();
	return 0;
}

static __always_inline __u64 read_variable(const struct kt_percpu *percpu, __u8 op, __u64 which)
{
	if (op < KT_FACTS)
		return percpu->cells[op];
	if (IS(op, KT_OP_CONSTANT))
		return which;
	if (IS(op, KT_OP_IN_SYSCALL_SET))
		return syscall_is_in_set(percpu->syscall, which);
	if (IS(op, KT_OP_ARGUMENT))
		return syscall_argument(percpu->syscall, which);
	/* A later thread may have the same id or the same address, but hardly both. */
	if (IS(op, KT_OP_THREAD_HASH))
		return kt_hash_text(kt_hash_word(which, bpf_get_current_task()),
				    bpf_get_current_pid_tgid());
	if (IS(op, KT_OP_GLOBAL))
		return shared.globals[which % KT_GLOBALS];
	return read_task_variable(op);
}

static __always_inline __u64 *clause_local(struct kt_percpu *percpu, __u64 which)
{
	return &percpu->locals[which % KT_CLAUSE_LOCALS];
}

/* NULL without a thread. The map has room after the last for a whole string. */
static __always_inline __u64 *thread_local(struct kt_thread *thread, __u64 word)
{
	keep_in_register(word);
	/* Linux 5.10 cannot tell that no number is less than 0. */
	if (!thread || !plan.geometry.local_words || word >= plan.geometry.local_words)
		return NULL;
	return &thread->keys[plan.geometry.parked_words + word];
}

/* As in DTrace, a thread-local takes up no room until it is given a value other than 0. */
GLOBAL_FUNCTION long access_thread(__u32 index, __u32 op, __u64 which, __s64 value)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_thread *thread;
	__u64 *variable;

	if (!percpu || !plan.follows_threads)
		return 0;
	if (op == KT_OP_VTIMESTAMP || (op == KT_OP_SET_THREAD_LOCAL && value))
		thread = thread_for_current(percpu);
	else
		thread = current_thread();
	if (op == KT_OP_VTIMESTAMP)
		return (long)(percpu->now_ns - (thread ? thread->off_total_ns : 0));
	variable = thread_local(thread, which);
	if (op == KT_OP_THREAD_LOCAL)
		return variable ? (long)*variable : 0;
	if (variable)
		*variable = value;
	return value;
}

/* Copies between the variable and `string`, and returns that. */
GLOBAL_FUNCTION long access_thread_string(__u32 index, __u32 op, __u64 place, __u64 string)
{
	struct kt_percpu *percpu = percpu_at(index);
	__u64 *words = words_at(string), *variable;
	bool is_store = op == KT_OP_SET_THREAD_STRING;

	if (!percpu || !words || !plan.follows_threads)
		return 0;
	variable = thread_local(is_store && *words ? thread_for_current(percpu) : current_thread(),
				(__u32)place);
	if (!variable)
		return is_store ? (long)string : 0;
	if (is_store)
		copy_string(variable, words, place >> 32);
	else
		copy_string(words, variable, place >> 32);
	return (long)string;
}

#endif
