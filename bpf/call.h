/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* The facts of the call that the subject is in: its file, its futex and its outcome. */
#ifndef KTALLY_BPF_CALL_H
#define KTALLY_BPF_CALL_H

#include "operand.h"
#include "region.h"
#include "thread.h"

/*
 * The kernel knows no mutexes. But glibc's, Rust's and Go's sleep while their word is 2, glibc's
 * rwlocks while it is 2 or 3, and the others while it has FUTEX_WAITERS and an owner.
 */
static __always_inline enum kt_lock_kind futex_kind(__u32 command, __u32 value)
{
	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		return KT_FUTEX_MUTEX;
	if (command == FUTEX_WAIT_REQUEUE_PI)
		return KT_FUTEX_CONDITION;
	if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
		return KT_FUTEX_WAKE;
	if (value == 2 || (value == 3 && command == FUTEX_WAIT_BITSET) ||
	    (value & FUTEX_WAITERS && value != (__u32)-1))
		return KT_FUTEX_MUTEX;
	return KT_FUTEX_CONDITION;
}

static __always_inline void describe_lock(struct kt_percpu *percpu, const struct kt_span *wait)
{
	percpu->lock = wait ? wait->object : 0;
	percpu->lock_kind = wait ? wait->lock_kind : KT_NO_LOCK;
	percpu->lock_region = KT_NAME_NONE;
}

static __always_inline void describe_futex(struct kt_percpu *percpu, __u32 index)
{
	__s64 syscall = percpu->syscall;

	if (call_at(syscall).operand != KT_FUTEX)
		return;
	percpu->lock_kind = futex_kind(syscall_argument(syscall, 1) & FUTEX_COMMAND,
				       syscall_argument(syscall, 2));
	if (!USES(KT_OP_LOCK))
		return;
	percpu->lock = syscall_argument(syscall, 0);
	percpu->lock_region = name_region(index, percpu->lock, true);
}

static __always_inline __u32 errno_of(__s64 result)
{
	return (__u64)-result <= KT_LARGEST_ERRNO ? -result : 0;
}

/* The collector gives a sleeper's kt_thread its ticket. */
static __always_inline __u64 outcome_of_call(const struct kt_percpu *percpu)
{
	__u64 ticket = kt_hash_word(0, (__u64)subject());
	struct kt_thread *thread;
	__s64 result;

	if (saved_result(&result))
		return errno_of(result);
	if (subject_is_sleeper())
		return ticket | KT_NAME_SENT;
	/* The lock may be one that the map needs. */
	if (!current_thread() && !(percpu->flags & KT_ROW_HOLDS_SPINLOCK))
		thread_add();
	thread = current_thread();
	if (!thread)
		return KT_NO_TICKET;
	thread->ticket = thread->ticket ?: kt_hash_word(ticket, percpu->now_ns) | KT_NAME_SENT;
	return thread->ticket;
}

/* For a firing that has its `syscall`. A span knows the file as it was when the call began. */
GLOBAL_FUNCTION int describe_call(__u32 index)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_span *span;

	if (!plan.describes_calls || !percpu)
		return 0;
	span = current_span();
	describe_lock(percpu, plan.span.begins_at_call ? NULL : span);
	percpu->file = span && plan.span.begins_at_call ? span->object : KT_NAME_UNREADABLE;
	if (USES(KT_OP_FILE) && percpu->file == KT_NAME_UNREADABLE)
		percpu->file = name_file_of_call(index, percpu->syscall, UNDER_WAY, percpu->now_ns);
	if (USES(KT_OP_LOCK_KIND) && !percpu->lock_kind)
		describe_futex(percpu, index);
	if (USES(KT_OP_OUTCOME))
		percpu->outcome = percpu->syscall < 0 ? KT_NO_CALL : outcome_of_call(percpu);
	return 0;
}

static __always_inline void redeem_ticket(__u32 error)
{
	struct kt_outcome_message message = { KT_MESSAGE_OUTCOME, .error = error };
	struct kt_thread *thread = current_thread();

	if (!thread || !thread->ticket)
		return;
	message.ticket = thread->ticket;
	thread->ticket = 0;
	send_quietly(&message, sizeof(message));
}

/* The same, as the call returns. A path that was not in memory at its entry is by now. */
GLOBAL_FUNCTION int describe_return(__u32 index)
{
	struct kt_percpu *percpu = percpu_at(index);

	if (!plan.describes_calls || !percpu)
		return 0;
	describe_lock(percpu, NULL);
	if (USES(KT_OP_FILE) && percpu->file == KT_NAME_UNREADABLE)
		percpu->file =
			name_file_of_call(index, percpu->syscall,
					  percpu->error ? UNDER_WAY : SUCCEEDED, percpu->now_ns);
	if (USES(KT_OP_LOCK_KIND) && PROBE_MAY(has_locks))
		describe_futex(percpu, index);
	percpu->outcome = percpu->error;
	if (USES(KT_OP_OUTCOME))
		redeem_ticket(percpu->error);
	return 0;
}

#endif
