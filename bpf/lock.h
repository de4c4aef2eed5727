/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * The programs on waits for kernel locks. One that can sleep is a span. A spinlock's stays on its
 * CPU, and may come in the middle of any other, so it has a place of its own.
 *
 * The tracepoints see only the waiters in a spinlock's queue. The first is not in it, and some
 * virtual machines have none. So where there are kprobes, those time its whole slow path.
 */
#ifndef KTALLY_BPF_LOCK_H
#define KTALLY_BPF_LOCK_H

#include "span.h"

#define RWLOCK_QUEUE 4 /* the offset in an rwlock of the spinlock that its waiters queue on */

/* The tag is what the hook that ends the wait knows: the lock, or for a kprobe the stack pointer. */
static __always_inline struct kt_spin *spin_for(struct kt_percpu *percpu, __u64 tag)
{
	return &percpu->spins[kt_hash_word(0, tag) % KT_SPINS];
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

/* A run queue points at itself. */
static __always_inline bool is_lock_of_run_queue(__u64 lock)
{
	struct rq *queue = NULL;

	if (!bpf_core_field_exists(queue->__lock) || !bpf_core_field_exists(queue->cfs.rq))
		return false;
	queue = holder_of(lock, struct rq, __lock);
	return BPF_CORE_READ(queue, cfs.rq) == queue;
}

static __always_inline __u64 lock_kind(__u64 lock, __u8 flags)
{
	struct task_struct *task = current_task();
	struct sighand_struct *signals = BPF_CORE_READ(task, sighand);
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (lock == (__u64)&mm->mmap_lock)
		return KT_MMAP_LOCK;
	if (lock == (__u64)&signals->siglock)
		return KT_SIGNAL_LOCK;
	return is_lock_of_run_queue(lock) ? KT_RUN_QUEUE_LOCK : KT_KERNEL_LOCK + flags;
}

static __always_inline void begin_wait(struct kt_span *span, __u64 lock, __u8 flags, __s64 syscall)
{
	span->syscall = syscall;
	span->object = lock;
	span->lock_kind = lock_kind(lock, flags);
	WRITE_ONCE(span->start_ns, bpf_ktime_get_ns());
}

/* One wait can reach several hooks. The first to see it times it. */
static __always_inline bool is_timed_already(const struct kt_percpu *percpu, __u64 lock, __u64 tag)
{
	for (int i = 0; i < KT_SPINS; i++) {
		const struct kt_spin *spin = &percpu->spins[i];

		if (spin->wait.start_ns && spin->tag != tag &&
		    (lock == spin->wait.object ||
		     (lock == spin->wait.object + RWLOCK_QUEUE &&
		      spin->wait.lock_kind & (KT_LOCK_READ | KT_LOCK_WRITE))))
			return true;
	}
	return false;
}

/* Otherwise the probe is there only to give other events the key lock. */
static __always_inline bool counts_waits(void)
{
	return probe_at(plan.span.probe)->action_count;
}

GLOBAL_FUNCTION int begin_spin(__u64 lock, __u64 tag, __u32 flags)
{
	__u32 index = span_index();
	struct kt_percpu *percpu = percpu_at(index);
	__s64 syscall = subject_syscall();
	struct kt_spin *spin;

	if (!counts_waits() || !percpu || !syscall_is_wanted(syscall) ||
	    !subject_is_wanted(index) || is_timed_already(percpu, lock, tag) || is_own_lock(lock))
		return 0;
	spin = spin_for(percpu, tag);
	percpu->lost[KT_LOST_NESTED] += spin->wait.start_ns != 0;
	spin->tag = tag;
	begin_wait(&spin->wait, lock, flags, syscall);
	return 0;
}

/* These two return whether there is a wait to count. If so, percpu_exit() must follow. */
static __always_inline bool end_spin(struct kt_percpu *percpu, __u32 index, __u64 tag)
{
	struct kt_spin *spin = spin_for(percpu, tag);
	struct kt_span wait;

	if (!counts_waits() || !spin->wait.start_ns || spin->tag != tag)
		return false;
	wait = spin->wait;
	spin->wait.start_ns = 0;
	if (!begin_firing(percpu, index))
		return false;
	percpu->flags |= KT_ROW_HOLDS_SPINLOCK;
	describe_span(percpu, &wait, wait.start_ns, NULL);
	describe_task(percpu, index);
	describe_lock(percpu, &wait);
	return true;
}

static __always_inline bool end_wait(struct kt_percpu *percpu, __u32 index, __u64 lock)
{
	struct kt_span *span = current_span();

	if (!is_wait_for(span, lock) || !span_begin_firing(percpu, index))
		return false;
	if (counts_waits())
		describe_task(percpu, index);
	if (!span_end_on_cpu(percpu))
		span_end_resumed(percpu, current_thread());
	return true;
}

/* A mutex begins again each time that it turns from spinning to sleeping, and ends once. */
SEC("raw_tp")
int on_lock_begin(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 index = span_index();
	struct kt_percpu *percpu = percpu_at(index);
	__u64 lock = ctx->args[0];
	__u8 flags = ctx->args[1];
	__s64 syscall;

	if ((flags & (KT_LOCK_SPINS | KT_LOCK_MUTEX)) == KT_LOCK_SPINS)
		return counts_waits() ? begin_spin(lock, lock, flags) : 0;
	syscall = subject_syscall();
	if (percpu && !is_wait_for(current_span(), lock) && span_may_begin(percpu, index, syscall))
		begin_wait(&percpu->span, lock, flags, syscall);
	return 0;
}

SEC("raw_tp")
int on_lock_end(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 index = span_index();
	struct kt_percpu *percpu = percpu_at(index);

	if (!percpu ||
	    !(end_spin(percpu, index, ctx->args[0]) || end_wait(percpu, index, ctx->args[0])))
		return 0;
	if (counts_waits())
		run_trace_probe(ctx, index, this_probe());
	percpu_exit(percpu);
	return 0;
}

SEC("kprobe")
int on_spin_begin(void *ctx)
{
	return begin_spin(first_argument_in(ctx), stack_pointer_in(ctx), KT_LOCK_SPINS);
}

SEC("kprobe")
int on_spin_end(void *ctx)
{
	struct kt_percpu *percpu = percpu_at(span_index());

	/* On x86, the return has popped its address. */
	if (!percpu ||
	    !end_spin(percpu, span_index(), stack_pointer_in(ctx) - (IS_X86 ? sizeof(__u64) : 0)))
		return 0;
	run_kprobe(ctx, span_index(), this_probe());
	percpu_exit(percpu);
	return 0;
}

#endif
