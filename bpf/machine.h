/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * Runs the plan's instructions. One step is verified once, for any instruction, so the time to
 * load does not depend on the query, and no query can make the verifier refuse it.
 */
#ifndef KTALLY_BPF_MACHINE_H
#define KTALLY_BPF_MACHINE_H

#include "task.h"

/* The first test is a constant: the verifier removes the operations that this plan never uses. */
#define IS(op, name) ((plan.used_ops >> (name)&1) && (op) == (name))

static __always_inline __u64 read_variable(const struct kt_lane *lane, __u8 op)
{
	if (IS(op, KT_OP_WEIGHT))
		return lane->weight;
	if (IS(op, KT_OP_KERNEL_PC))
		return (__s64)lane->pc < 0 ? lane->pc : 0;
	if (IS(op, KT_OP_PID))
		return current_pid();
	if (IS(op, KT_OP_TID))
		return current_tid();
	if (IS(op, KT_OP_UID))
		return (__u32)bpf_get_current_uid_gid();
	if (IS(op, KT_OP_CPU))
		return bpf_get_smp_processor_id();
	if (IS(op, KT_OP_CGROUP))
		return bpf_get_current_cgroup_id();
	return 0;
}

GLOBAL_FUNCTION int machine_step(__u32 lane_index, __u32 at)
{
	const volatile struct kt_insn *insn = &plan.insns[at % KT_MAX_INSNS];
	struct kt_lane *lane = lane_at(lane_index);
	__u8 op = insn->op;
	__u64 *to;

	if (!lane)
		return 0;
	to = &lane->registers[insn->to % KT_REGISTERS];
	if (IS(op, KT_OP_COMM))
		read_comm(to);
	else
		*to = read_variable(lane, op);
	return 0;
}

static __always_inline void machine_run(__u32 lane_index, const volatile struct kt_action *action)
{
	__u32 first = action->first_insn, count = action->insn_count;

	for (__u32 i = 0; i < plan.longest_action && i < count; i++)
		machine_step(lane_index, first + i);
}

#endif
