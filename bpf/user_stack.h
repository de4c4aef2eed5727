/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * Adds a user stack to the key: the frames that the table has rules for, and in place of the rest
 * the number of a snapshot. Either way the sample is counted in the kernel.
 */
#ifndef KTALLY_BPF_USER_STACK_H
#define KTALLY_BPF_USER_STACK_H

#include "python.h"
#include "stack.h"
#include "thread.h"
#include "walk.h"

/* A snapshot from the leaf has every register. From further up than this, it is not worth that. */
#define LONGEST_RETREAT (16 << 10)

/* Returns the subject's exec id in the upper half, and its pid in the lower. */
GLOBAL_FUNCTION long find_stack_owner(void)
{
	struct task_struct *task;

	if (!plan.needs_process)
		return 0;
	task = subject();
	return (long)(BPF_CORE_READ(task, self_exec_id) << 32 | (__u32)subject_pid());
}

static __always_inline void describe_thread(struct walk *walk, __u32 index,
					    const struct kt_stack *stack)
{
	struct kt_snapshot *snapshot = &walk->snapshot;
	struct task_struct *task = subject();
	bool is_parked = subject_is_sleeper() || index == span_index() ||
			 index == percpu_index(plan.absence.probe);

	walk->mm = KERNEL_WORD(task, flags) & kernel_thread_flags() ? 0 : KERNEL_WORD(task, mm);
	bpf_probe_read_kernel(snapshot->registers,
			      8 * (IS_X86 ? X86_SAVED_REGISTERS : KT_SAVED_REGISTERS), user_regs());
	cursor_at_leaf(&snapshot->cursor, snapshot->registers);
	snapshot->sender = index;
	snapshot->pid = stack->pid;
	snapshot->parked_task = is_parked ? (__u64)task : 0;
	snapshot->process_key = kt_hash_word(walk->mm, (__u64)stack->exec_id << 32 | stack->pid);
	snapshot->is_32_bit = is_32_bit_code(snapshot->registers);
	snapshot->missed_address = 0;
}

/* Adds the leaf. Returns a kt_walk_end. */
GLOBAL_FUNCTION int begin_walk(__u32 index, __u32 depth)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_stack *stack = percpu ? next_stack(percpu) : NULL;
	struct kt_rules *table = rule_table();
	struct walk *walk = walk_at(index);
	__u64 pc;

	if (!stack || !walk || !table)
		return KT_END_STOPPED;
	describe_thread(walk, index, stack);
	pc = walk->snapshot.cursor.pc;
	walk->snapshot.time_ns = percpu->now_ns;
	walk->generation = READ_ONCE(table->generation);
	walk->first_word = percpu->record.label.length + kt_stack_length(KT_STACK_USER, 0);
	walk->frames = walk->leaf_frames = 0;
	/* Python's functions take the place of many more native frames. */
	walk->depth = find_python(walk, table) ? KT_MAX_FRAMES : depth;
	walk->mappings[0].size = walk->mappings[1].size = walk->owners = 0;
	if (!walk->mm)
		return KT_END_STOPPED;
	if (percpu->flags & KT_ROW_ENTERING) {
		add_frame(index, percpu->entry_pc);
		return KT_END_ENTERING;
	}
	/* A precise event has its own address, but the other registers are the interrupt's. */
	if (percpu->flags == KT_ROW_USER_MODE && percpu->user_pc != pc) {
		walk->depth += walk->depth < KT_MAX_FRAMES;
		add_frame(index, percpu->user_pc);
	}
	add_frame(index, pc);
	walk->leaf_frames = walk->frames;
	walk->leaf_sp = walk->snapshot.cursor.sp;
	return !subject_is_sleeper() && find_code(index, pc) ? KT_END_NONE : KT_END_SNAPSHOT;
}

static __always_inline bool send_sleeper(struct walk *walk, __u32 index)
{
	struct task_struct *task = sleeper();

	walk->snapshot.is_at_leaf = true;
	walk->snapshot.is_short = false;
	walk->snapshot.tid = task_tid(task);
	walk->snapshot.thread_pointer = thread_pointer(task);
	return shared.sleeper.wants_snapshot && begin_snapshot(walk, index, 0) &&
	       finish_snapshot(walk, KT_SNAPSHOT_SLEEPER);
}

static __always_inline bool send_rest(struct walk *walk, __u32 index, bool is_doubtful)
{
	struct kt_snapshot *snapshot = &walk->snapshot;

	if (subject_is_sleeper())
		return send_sleeper(walk, index);
	snapshot->is_at_leaf =
		is_doubtful || snapshot->cursor.sp - walk->leaf_sp <= LONGEST_RETREAT;
	if (snapshot->is_at_leaf) {
		cursor_at_leaf(&snapshot->cursor, snapshot->registers);
		walk->frames = walk->leaf_frames;
	}
	return send_stack(index);
}

static __always_inline void begin_python(const struct kt_percpu *percpu, struct walk *walk)
{
	__u64 ids = bpf_get_current_pid_tgid();

	walk->first_word = percpu->record.label.length + kt_stack_length(KT_STACK_PYTHON, 0);
	walk->frames = 0;
	walk->depth = KT_PYTHON_FRAMES;
	walk->python.process_key = walk->snapshot.process_key;
	walk->python.thread_pointer = thread_pointer(current_task());
	walk->python.is_first_thread = ids >> 32 == (__u32)ids;
	kt_python_begin(&walk->python);
}

/* Returns whether Python's frames should follow. */
GLOBAL_FUNCTION int finish_walk(__u32 index, __u32 end)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_stack *stack = percpu ? next_stack(percpu) : NULL;
	struct kt_rules *table = rule_table();
	struct walk *walk = walk_at(index);
	bool is_doubtful;

	if (!stack || !walk || !table)
		return false;
	/* If the table was emptied meanwhile, a rule may have been overwritten as it was read. */
	is_doubtful = walk->leaf_frames && walk->generation != READ_ONCE(table->generation);
	stack->words[0] = kt_stack_end(end, walk->owners);
	if (end == KT_END_SNAPSHOT || is_doubtful)
		stack->words[0] = send_rest(walk, index, is_doubtful) ?
					  kt_stack_end(KT_END_SNAPSHOT, walk->snapshot.number) :
					  kt_stack_end(KT_END_NO_ROOM, 0);
	finish_stack(percpu, stack, KT_STACK_USER | (walk->leaf_frames > 1 ? KT_STACK_PRECISE : 0),
		     walk->frames);
	if (!walk->leaf_frames || !walk->python.python.interpreters || subject_is_sleeper())
		return false;
	begin_python(percpu, walk);
	return true;
}

GLOBAL_FUNCTION int finish_python(__u32 index, __u32 end)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_stack *stack = percpu ? next_stack(percpu) : NULL;
	struct walk *walk = walk_at(index);

	if (!stack || !walk)
		return 0;
	*stack = (struct kt_stack){};
	finish_stack(percpu, stack, KT_STACK_PYTHON | (end == KT_END_STOPPED ? 0 : KT_STACK_CUT),
		     walk->frames);
	return 0;
}

/* The outer loops are here, in the caller, to save a level of calls. */
static __always_inline void unwind(__u32 index, __u8 depth)
{
	int end = begin_walk(index, depth);

#pragma nounroll
	for (int i = 0; i <= KT_MAX_FRAMES / STRIDE_OF_FRAMES && !end; i++)
		end = walk_frames(index);
	if (!finish_walk(index, end))
		return;
	end = KT_END_NONE;
#pragma nounroll
	for (int i = 0; i < KT_PYTHON_STEPS / STRIDE_OF_PYTHON && !end; i++)
		end = python_steps(index);
	finish_python(index, end);
}

/* With a depth of 0 it has no frames, and only says whose are the user addresses in the key. */
static __always_inline void add_user_stack(void *ctx, struct kt_percpu *percpu, __u32 index,
					   __u8 depth)
{
	__u64 owner = find_stack_owner();
	struct kt_stack *stack = next_stack(percpu);
	long size = 0;

	if (!stack)
		return;
	stack->pid = (__s32)owner;
	stack->exec_id = owner >> 32;
	if (plan.needs_user_stack && depth && (plan.can_read_user || subject_is_sleeper())) {
		unwind(index, depth);
		return;
	}
	depth = depth < plan.geometry.full_depth ? depth : plan.geometry.full_depth;
	if (!plan.can_read_user && depth)
		size = bpf_get_stack(ctx, stack->words + 1, depth * sizeof(__u64),
				     BPF_F_USER_STACK);
	stack->words[0] = kt_stack_end(KT_END_UNCHECKED, 0);
	finish_stack(percpu, stack, KT_STACK_USER, size > 0 ? (__u64)size / sizeof(__u64) : 0);
}

#endif
