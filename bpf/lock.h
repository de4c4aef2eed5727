/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * The programs on waits for kernel locks. One that can sleep is a span. A spinlock's stays on its
 * CPU, and may come in the middle of any other, so it has a place of its own.
 */
#ifndef KTALLY_BPF_LOCK_H
#define KTALLY_BPF_LOCK_H

#include "span.h"

#define RWLOCK_QUEUE 4 /* the offset in an rwlock of the spinlock that its waiters queue on */

static __always_inline struct kt_span *spin_for(struct kt_percpu *percpu, __u64 lock)
{
	return &percpu->spins[kt_hash_word(0, lock) % KT_SPINS];
}

static __always_inline bool is_wait_for(const struct kt_span *span, __u64 lock)
{
	return span && span->start_ns && span->object == lock;
}

static __always_inline bool is_lock_of_ring(void *map, __u64 lock)
{
	/* The verifier allows no arithmetic on a map's address, but does on a copy of it. */
	struct bpf_ringbuf_map *ring = (void *)read_word(&map, 0);

	return lock - (__u64)BPF_CORE_READ(ring, rb) < bpf_core_type_size(struct bpf_ringbuf);
}

/* To count a wait can mean to send a message, and at its end this CPU holds the lock. */
static __always_inline bool is_own_lock(__u64 lock)
{
	return is_lock_of_ring(&messages, lock) ||
	       (plan.needs_user_stack && is_lock_of_ring(&snapshots, lock));
}

static __always_inline __u64 lock_kind(__u64 lock, __u8 flags)
{
	struct task_struct *task = current_task();
	struct sighand_struct *signals = BPF_CORE_READ(task, sighand);
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (lock == (__u64)&mm->mmap_lock)
		return KT_MMAP_LOCK;
	return lock == (__u64)&signals->siglock ? KT_SIGNAL_LOCK : KT_KERNEL_LOCK + flags;
}

static __always_inline void begin_wait(struct kt_span *span, __u64 lock, __u8 flags, __s64 syscall)
{
	span->syscall = syscall;
	span->object = lock;
	span->lock_kind = lock_kind(lock, flags);
	WRITE_ONCE(span->start_ns, bpf_ktime_get_ns());
}

static __always_inline void begin_spin(struct kt_percpu *percpu, __u32 index, __u64 lock,
				       __u8 flags, __s64 syscall)
{
	struct kt_span *spin = spin_for(percpu, lock);

	if (!probe_at(plan.span.probe)->action_count || !syscall_is_wanted(syscall) ||
	    is_wait_for(spin_for(percpu, lock - RWLOCK_QUEUE), lock - RWLOCK_QUEUE) ||
	    (plan.filter.is_on && !subject_is_selected(index)) || is_own_lock(lock))
		return;
	percpu->lost[KT_LOST_NESTED] += spin->start_ns != 0;
	begin_wait(spin, lock, flags, syscall);
}

/* A mutex begins again each time that it turns from spinning to sleeping, and ends once. */
SEC("raw_tp")
int on_lock_begin(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 index = span_index();
	struct kt_percpu *percpu = percpu_at(index);
	__s64 syscall = subject_syscall();
	__u64 lock = ctx->args[0];
	__u8 flags = ctx->args[1];

	if (!percpu)
		return 0;
	if ((flags & (KT_LOCK_SPINS | KT_LOCK_MUTEX)) == KT_LOCK_SPINS)
		begin_spin(percpu, index, lock, flags, syscall);
	else if (!is_wait_for(current_span(), lock) && span_may_begin(percpu, index, syscall))
		begin_wait(&percpu->span, lock, flags, syscall);
	return 0;
}

/* Returns whether the wait is to be counted, and if so, has set its facts. */
static __always_inline bool end_wait(struct kt_percpu *percpu, __u32 index, __u64 lock)
{
	struct kt_span *spin = spin_for(percpu, lock), wait = *spin, *span;
	bool spins = is_wait_for(spin, lock);

	if (spins) {
		spin->start_ns = 0;
	} else {
		span = current_span();
		if (!is_wait_for(span, lock))
			return false;
		wait = *span;
	}
	if (spins ? !begin_firing(percpu, index) : !span_begin_firing(percpu, index))
		return false;
	if (spins)
		describe_span(percpu, &wait, wait.start_ns, NULL);
	else if (!span_end_on_cpu(percpu))
		span_end_resumed(percpu, current_thread());
	describe_task(percpu, index);
	describe_lock(percpu, &wait);
	return true;
}

SEC("raw_tp")
int on_lock_end(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 index = span_index();
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu || !end_wait(percpu, index, ctx->args[0]))
		return 0;
	run_trace_probe(ctx, index, this_probe());
	percpu_exit(percpu);
	return 0;
}

#endif
