/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * Runs the plan's instructions. One step is verified once, for any instruction, so the time to
 * load hardly depends on the query, and no query can make the verifier refuse it.
 */
#ifndef KTALLY_BPF_MACHINE_H
#define KTALLY_BPF_MACHINE_H

#include "variables.h"

/* Both are past any instruction. */
#define END_OF_CLAUSE (KT_MAX_INSNS + 1)
#define FAULT (KT_MAX_INSNS + 2)

static __always_inline __u64 magnitude(__s64 number)
{
	return number < 0 ? -(__u64)number : (__u64)number;
}

/* Before Linux 6.6, BPF divides only unsigned numbers. */
static __always_inline __u64 divide(__u8 op, __s64 a, __s64 b)
{
	if (op == KT_OP_DIVIDE)
		return (a ^ b) < 0 ? -(magnitude(a) / magnitude(b)) : magnitude(a) / magnitude(b);
	if (op == KT_OP_REMAINDER)
		return a < 0 ? -(magnitude(a) % magnitude(b)) : magnitude(a) % magnitude(b);
	return op == KT_OP_DIVIDE_UNSIGNED ? (__u64)a / (__u64)b : (__u64)a % (__u64)b;
}

static __always_inline bool is_division(__u8 op)
{
	return (USES(KT_OP_DIVIDE) | USES(KT_OP_REMAINDER) | USES(KT_OP_DIVIDE_UNSIGNED) |
		USES(KT_OP_REMAINDER_UNSIGNED)) &&
	       op >= KT_OP_DIVIDE && op <= KT_OP_REMAINDER_UNSIGNED;
}

static __always_inline __u64 calculate(__u8 op, __u64 a, __u64 b)
{
	if (IS(op, KT_OP_EQUAL))
		return a == b;
	if (IS(op, KT_OP_LESS))
		return (__s64)a < (__s64)b;
	if (IS(op, KT_OP_LESS_UNSIGNED))
		return a < b;
	if (IS(op, KT_OP_ADD))
		return a + b;
	if (IS(op, KT_OP_SUBTRACT))
		return a - b;
	if (IS(op, KT_OP_MULTIPLY))
		return a * b;
	if (IS(op, KT_OP_AND))
		return a & b;
	if (IS(op, KT_OP_OR))
		return a | b;
	if (IS(op, KT_OP_XOR))
		return a ^ b;
	if (IS(op, KT_OP_SHIFT_LEFT))
		return a << b % 64;
	if (IS(op, KT_OP_SHIFT_RIGHT))
		return (__s64)a >> b % 64;
	if (IS(op, KT_OP_SHIFT_RIGHT_UNSIGNED))
		return a >> b % 64;
	return is_division(op) ? divide(op, (__s64)a, (__s64)b) : 0;
}

static __always_inline __u64 apply(struct kt_percpu *percpu, __u8 op, __u64 operand, __u64 which)
{
	__s64 *global = &shared.globals[which % KT_GLOBALS];

	if (IS(op, KT_OP_ROUND_DOWN))
		return kt_round_down((__s64)operand, which);
	if (IS(op, KT_OP_SET_CLAUSE_LOCAL))
		return *clause_local(percpu, which) = operand;
	if (IS(op, KT_OP_SET_GLOBAL))
		return *global = (__s64)operand;
	if (IS(op, KT_OP_ADD_TO_GLOBAL)) {
		__sync_fetch_and_add(global, operand);
		return *global;
	}
	if (IS(op, KT_OP_PROGENY_OF))
		return subject_progeny_of((__s64)operand);
	if (IS(op, KT_OP_SWAP_BYTES))
		return __builtin_bswap64(operand);
	return 0;
}

static __always_inline bool concerns_thread(__u8 op)
{
	return IS(op, KT_OP_THREAD_LOCAL) || IS(op, KT_OP_SET_THREAD_LOCAL) ||
	       IS(op, KT_OP_VTIMESTAMP);
}

/* Returns the number of the next instruction. */
GLOBAL_FUNCTION int machine_step(__u32 index, __u32 at)
{
	const volatile struct kt_insn *insn = &plan.insns[at % KT_MAX_INSNS];
	struct kt_percpu *percpu = percpu_at(index);
	__s64 value = insn->value;
	__u8 op = insn->op;
	__u64 *to;

	if (!percpu)
		return FAULT;
	to = &percpu->registers[insn->to % KT_REGISTERS];
	if (IS(op, KT_OP_REQUIRE))
		return *to ? (int)at + 1 : END_OF_CLAUSE;
	if (USES(KT_OP_JUMP) && op >= KT_OP_JUMP_IF_ZERO)
		return op == KT_OP_JUMP || !*to ? (int)value : (int)at + 1;
	if (is_division(op) && !to[1])
		return FAULT;

	if (concerns_thread(op))
		*to = access_thread(index, op, value, (__s64)*to);
	else if (IS(op, KT_OP_CLAUSE_LOCAL))
		*to = *clause_local(percpu, value);
	else if (op < KT_OP_SET_GLOBAL)
		*to = read_variable(percpu, op, value);
	else if (op < KT_OP_ADD)
		*to = apply(percpu, op, *to, value);
	else
		*to = calculate(op, to[0], to[1]);
	if (IS(op, KT_OP_PROGENY_OF) && *to > DESCENDANT) {
		percpu->lost[KT_LOST_TOO_DEEP]++;
		return END_OF_CLAUSE;
	}
	return (int)at + 1;
}

/* Jumps only go forward, so an action takes no more steps than it has instructions. */
#define STRIDE_OF_STEPS 16

GLOBAL_FUNCTION int machine_stride(__u32 index, __u32 at, __u32 end)
{
#pragma nounroll
	for (__u32 i = 0; i < STRIDE_OF_STEPS && i < plan.longest_action && at < end; i++)
		at = machine_step(index, at);
	return (int)at;
}

/* Returns whether the clause goes on. */
static __always_inline bool machine_run(__u32 index, __u32 number)
{
	const volatile struct kt_action *action = &plan.actions[number % KT_MAX_ACTIONS];
	__u32 at = action->first_insn, end = action->end_insn;

	for (__u32 i = 0; i < plan.longest_action && at < end; i += STRIDE_OF_STEPS)
		at = machine_stride(index, at, end);
	if (at == FAULT) {
		__sync_fetch_and_add(&shared.faults, 1);
		shared.faulty_action = number;
	}
	return at == end;
}

#endif
