/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* What a query with a budget does less of, where events come too often. */
#ifndef KTALLY_BPF_RATION_H
#define KTALLY_BPF_RATION_H

#include "regs.h"
#include "thread.h"

#define USUAL_BURST 16 /* absences whose stacks may be taken ahead of their time */
#define RARE_BURST 96
#define LEEWAY 64 /* up to so many more, at random */
#define REPEAT_BITS 22 /* likewise: a key serves for 4 ms at most */
#define FIRINGS_PER_REMINDER 256ULL
#define RARITY_BITS 26 /* of the time: a kind of wait is rare if it has had no stack for 67 ms */

/*
 * Whether this absence gets its stacks. Part of the ration is kept for rare kinds of wait, so that
 * a thread's one fsync is not crowded out by its many polls. A sharp limit would favour the first
 * wait of each burst, such as the head of a lock's queue, and the sample would not be a fair one.
 */
static __always_inline bool stacks_are_due(struct kt_percpu *percpu)
{
	__u64 pause_ns = plan.absence.stack_pause_ns, now = percpu->now_ns, kind, *seen, burst;

	kind = kt_hash_word(bpf_get_current_pid_tgid(), now >> RARITY_BITS);
	kind = kt_hash_word(kt_hash_word(kind, percpu->syscall), percpu->file ^ percpu->lock);
	seen = &percpu->kinds_with_stacks[kind % KT_KINDS_OF_WAIT];
	burst = (*seen == kind ? USUAL_BURST : RARE_BURST) + kt_hash_word(kind, now) % LEEWAY;
	if (percpu->resume_ns > now + pause_ns * burst)
		return false;
	*seen = kind;
	percpu->resume_ns = (percpu->resume_ns > now ? percpu->resume_ns : now) + pause_ns;
	return true;
}

/*
 * Whether the running thread leaves the CPU just as it did a moment ago, when it got no stacks.
 * Then the key that is parked serves again, and its time is added up before it is counted.
 */
static __always_inline bool repeats_last_wait(struct kt_thread *thread, __u64 now)
{
	const struct kt_span *lock = current_span();
	__s64 syscall = subject_syscall();
	__u64 signature = kt_hash_word(kt_hash_word(now >> REPEAT_BITS, syscall),
				       syscall_argument(syscall, 0) ^ (lock ? lock->object : 0));
	bool is_same = thread->repeats.signature == signature && syscall >= 0 &&
		       thread->labels[KT_SLOT_ABSENCE].flags & KT_ROW_STACKLESS;

	thread->repeats.signature = signature;
	thread->repeats.count = is_same ? thread->repeats.count + 1 : 0;
	return is_same;
}

/*
 * Wakes the collector, which takes the hook off or raises the limit. Until then it is reminded,
 * since it can read the message in the middle of other work.
 */
static __always_inline void spend_ration(struct kt_percpu *percpu, bool is_wanted)
{
	struct kt_message message = { .type = KT_MESSAGE_FILLING };

	percpu->spent += is_wanted ? KT_COST_OF_FIRING : 1;
	if (percpu->spent < READ_ONCE(percpu->spending_limit))
		return;
	WRITE_ONCE(percpu->spending_limit,
		   percpu->spent + FIRINGS_PER_REMINDER * KT_COST_OF_FIRING);
	bpf_ringbuf_output(&messages, &message, sizeof(message), BPF_RB_FORCE_WAKEUP);
}

#endif
