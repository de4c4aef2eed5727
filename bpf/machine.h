/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * Runs the plan's instructions. One step is verified once, for any instruction, so the time to
 * load hardly depends on the query, and no query can make the verifier refuse it.
 */
#ifndef KTALLY_BPF_MACHINE_H
#define KTALLY_BPF_MACHINE_H

#include "arrays.h"
#include "record.h"
#include "string_parts.h"
#include "string_sources.h"
#include "variables.h"

/* Both are past any instruction. */
#define OTHER_ACTION (KT_MAX_INSNS + 1) /* `next_action` says which */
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
	if (IS(op, KT_OP_SIGN_EXTEND))
		return (__s64)(a << b % 64) >> b % 64;
	if (IS(op, KT_OP_HASH))
		return kt_hash_text(a, b);
	return is_division(op) ? divide(op, (__s64)a, (__s64)b) : 0;
}

static __always_inline __u64 square(__u64 size, __u64 part)
{
	__u64 low = (__u32)size, high = size >> 32;
	__u64 middle = (low * low >> 32) + 2ULL * (__u32)(low * high);

	if (part < 2)
		return (__u32)(part ? middle : low * low);
	return high * high + 2 * (low * high >> 32) + (middle >> 32);
}

GLOBAL_FUNCTION long log_round_down(__s64 number, __u64 scale)
{
	return USES(KT_OP_LOG_ROUND_DOWN) ? kt_log_round_down(number, scale) : 0;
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
	if (IS(op, KT_OP_LOG_ROUND_DOWN))
		return log_round_down((__s64)operand, which);
	if (IS(op, KT_OP_SQUARE))
		return square(magnitude((__s64)operand), which);
	if (IS(op, KT_OP_ID_OF))
		return task_tid((struct task_struct *)operand);
	if (IS(op, KT_OP_FILE_OF))
		return (__u64)file_of(operand);
	return IS(op, KT_OP_FAIL) ? fail(percpu, which, operand) : 0;
}

static __always_inline __u64 make_string(__u32 index, __u8 op, const __u64 *operands, __u64 to)
{
	__u64 a = operands[0], b = operands[1], c = operands[2];

	if (IS(op, KT_OP_TASK_NAME))
		return task_name(to);
	if (IS(op, KT_OP_READ_STRING) || IS(op, KT_OP_READ_USER_STRING))
		return read_string(index, to, a, b, op - KT_OP_READ_STRING);
	if (IS(op, KT_OP_READ_ARGUMENTS))
		return read_arguments(index, to, a, b);
	if (IS(op, KT_OP_PATH))
		return path_string(index, to, a);
	if (IS(op, KT_OP_CHARACTER_STRING))
		return short_string(to, a);
	if (IS(op, KT_OP_DECIMAL))
		return decimal(to, (__s64)a);
	if (IS(op, KT_OP_JOIN))
		return join(to, a, b);
	if (IS(op, KT_OP_SUBSTRING))
		return substring(to, a, (__s64)b, (__s64)c);
	if (IS(op, KT_OP_TOKEN))
		return next_token(to, a, b, c);
	if (IS(op, KT_OP_BASENAME) || IS(op, KT_OP_DIRNAME))
		return split_path(to, a, op);
	if (IS(op, KT_OP_CLEANPATH))
		return clean_path(index, to, a);
	return IS(op, KT_OP_CHANGE_CASE) ? change_case(to, a, b) : 0;
}

static __always_inline __u64 examine_string(struct kt_percpu *percpu, __u8 op,
					    const __u64 *operands)
{
	__u64 a = operands[0], b = operands[1];

	if (IS(op, KT_OP_COMPARE))
		return compare_strings(a, b);
	if (IS(op, KT_OP_HASH_STRING))
		return hash_string(a, b);
	if (IS(op, KT_OP_STRLEN))
		return string_length(a);
	if (IS(op, KT_OP_CHARACTER))
		return b > (__u64)string_length(a) ? fail(percpu, KT_BAD_INDEX, b) : byte_at(a, b);
	if (IS(op, KT_OP_INDEX) || IS(op, KT_OP_RINDEX))
		return find_string(a, b, (__s64)operands[2], 1 - 2 * (op - KT_OP_INDEX));
	return 0;
}

static __always_inline __u64 use_memory(struct kt_percpu *percpu, __u32 index, __u8 op,
					const __u64 *operands, __s64 value)
{
	__u64 a = operands[0], b = operands[1], *entry;

	if (IS(op, KT_OP_LOAD))
		return load(percpu, index, a, value);
	if (IS(op, KT_OP_ENTRY))
		return (entry = words_at(value + 8 * a)) ? *entry : 0;
	if (IS(op, KT_OP_COPY_IN))
		return copy_in(index, a, b, value);
	if (IS(op, KT_OP_SCRATCH))
		return scratch_of(index, value);
	if (IS(op, KT_OP_SET_STRING))
		return set_string(a, b, value >> 32);
	if (IS(op, KT_OP_THREAD_STRING) || IS(op, KT_OP_SET_THREAD_STRING))
		return access_thread_string(index, op, value, a);
	if (IS(op, KT_OP_ELEMENT) || IS(op, KT_OP_SET_ELEMENT) || IS(op, KT_OP_ADD_TO_ELEMENT))
		return access_element(index, op, a, b);
	if (IS(op, KT_OP_STRING_ELEMENT))
		return access_string_element(index, op, a, scratch_of(index, value));
	if (IS(op, KT_OP_SET_STRING_ELEMENT))
		return access_string_element(index, op, a, b);
	if (op < KT_OP_TASK_NAME)
		return examine_string(percpu, op, operands);
	return make_string(index, op, operands, scratch_of(index, value));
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
	__u64 *to, second;

	if (!percpu)
		return FAULT;
	to = &percpu->registers[insn->to % KT_REGISTERS];
	*to = percpu->cells[insn->from % KT_CELLS];
	if (USES(KT_OP_JUMP) && op >= KT_OP_JUMP_IF_ZERO)
		return op == KT_OP_JUMP || !*to ? (int)value : (int)at + 1;

	if (concerns_thread(op)) {
		*to = access_thread(index, op, value, (__s64)*to);
	} else if (IS(op, KT_OP_CLAUSE_LOCAL)) {
		*to = *clause_local(percpu, value);
	} else if (IS(op, KT_OP_COMM)) {
		subject_comm(to);
	} else if (op < KT_OP_SET_GLOBAL) {
		*to = read_variable(percpu, op, value);
	} else if (op < KT_OP_ADD) {
		*to = apply(percpu, op, *to, value);
	} else if (op < KT_OP_LOAD) {
		second = insn->has_constant ? (__u64)value : to[1];
		if (is_division(op) && !second)
			fail(percpu, KT_DIVISION_BY_ZERO, 0);
		*to = calculate(op, to[0], second);
	} else {
		*to = use_memory(percpu, index, op, to, value);
	}
	if (IS(op, KT_OP_PROGENY_OF) && *to > DESCENDANT) {
		percpu->lost[KT_LOST_TOO_DEEP]++;
		return FAULT;
	}
	if (plan.can_fault && percpu->new_fault)
		return FAULT;
	percpu->cells[insn->kept % KT_CELLS] = *to;
	if (insn->test != (*to ? KT_MUST_BE_ZERO : KT_MUST_NOT_BE_ZERO))
		return (int)at + 1;
	percpu->next_action = insn->otherwise;
	return OTHER_ACTION;
}

/* Jumps only go forward, so an action takes no more steps than it has instructions. */
static __always_inline __u32 take_stride(__u32 index, __u32 at, __u32 end)
{
#pragma nounroll
	for (__u32 i = 0; i < KT_STRIDE && i < plan.longest_action && at < end; i++)
		at = machine_step(index, at);
	return at;
}

GLOBAL_FUNCTION int machine_stride(__u32 index, __u32 at, __u32 end)
{
	return (int)take_stride(index, at, end);
}

static __always_inline void count_fault(__u64 fault, __u32 action, __u64 value)
{
	keep_in_register(fault);
	if (fault >= KT_FAULTS)
		return;
	__sync_fetch_and_add(&shared.faults[fault].count, 1);
	shared.faults[fault].last_action = action;
	shared.faults[fault].last_value = value;
}

/* The probe of errors then runs, unless the fault is its own. */
GLOBAL_FUNCTION int end_clause(__u32 index, __u32 number)
{
	const volatile struct kt_action *action = action_at(number);
	struct kt_percpu *percpu = percpu_at(index);
	__u8 fault;

	if (!plan.can_fault || !percpu)
		return 0;
	percpu->next_action = action->next_clause;
	fault = percpu->new_fault;
	percpu->new_fault = KT_NO_FAULT;
	if (plan.has_records && action->follows_record) {
		percpu->record.label = (struct kt_label){ .action = number, .flags = KT_ROW_CUT };
		send_record(index, KT_ACTION_RECORD);
	}
	if (!fault)
		return 0;
	count_fault(fault, number, percpu->new_fault_value);
	if (plan.error_action == KT_NO_ACTION || number >= plan.error_action)
		return 0;
	percpu->fault = fault;
	percpu->fault_value = percpu->new_fault_value;
	percpu->fault_tag = action->tag;
	percpu->resume_action = percpu->next_action;
	percpu->next_action = plan.error_action;
	return 0;
}

/* Returns whether the action goes on. If not, `next_action` says which one does. */
static __always_inline bool machine_run(__u32 index, __u32 number)
{
	__u32 at = action_at(number)->first_insn, end = action_at(number)->end_insn;

	if (plan.longest_action <= KT_STRIDE) /* a call costs as much as a step */
		at = take_stride(index, at, end);
	for (__u32 i = 0; plan.longest_action > KT_STRIDE && i < plan.longest_action && at < end;
	     i += KT_STRIDE)
		at = machine_stride(index, at, end);
	if (plan.can_fault && at == FAULT)
		end_clause(index, number);
	return at == end;
}

#endif
