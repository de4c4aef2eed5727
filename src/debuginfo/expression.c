// SPDX-License-Identifier: MIT
/* The DWARF expressions that call frame information uses. There are no jumps, and so no loops. */
#include "program_internal.h"

#include <dwarf.h>

#define DEEPEST 16
#define LONGEST 256 /* in bytes */

struct evaluation {
	struct bytes code;
	struct unwinding *unwinding;
	uint64_t stack[DEEPEST];
	size_t depth;
};

bool unwinding_register(const struct unwinding *unwinding, uint64_t number, uint64_t *value)
{
	bool is_known = number < DWARF_REGISTERS && unwinding->known >> number & 1;

	*value = is_known ? unwinding->registers[number] : 0;
	return is_known;
}

bool unwinding_read(struct unwinding *unwinding, uint64_t address, uint64_t *value)
{
	const struct memory *memory = &unwinding->memory;

	*value = 0;
	if (memory->read && memory->read(memory->context, address, value, unwinding->abi->word))
		return true;
	unwinding->lacked_memory = true;
	return false;
}

static void push(struct evaluation *state, uint64_t value)
{
	state->code.has_failed |= state->depth == DEEPEST;
	if (!state->code.has_failed)
		state->stack[state->depth++] = value;
}

static uint64_t pop(struct evaluation *state)
{
	state->code.has_failed |= !state->depth;
	return state->code.has_failed ? 0 : state->stack[--state->depth];
}

static void push_register(struct evaluation *state, uint64_t number)
{
	uint64_t value;

	state->code.has_failed |= !unwinding_register(state->unwinding, number, &value);
	push(state, value + bytes_sleb(&state->code));
}

static uint64_t calculate(struct evaluation *state, uint8_t op)
{
	uint64_t b = pop(state), a = pop(state);

	switch (op) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_shl:
		return a << b % 64;
	case DW_OP_shr:
		return a >> b % 64;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	default:
		state->code.has_failed = true;
		return 0;
	}
}

static void execute(struct evaluation *state, uint8_t op)
{
	struct bytes *code = &state->code;
	uint64_t value;

	if (op >= DW_OP_lit0 && op <= DW_OP_lit31) {
		push(state, op - DW_OP_lit0);
	} else if (op >= DW_OP_breg0 && op <= DW_OP_breg31) {
		push_register(state, op - DW_OP_breg0);
	} else if (op == DW_OP_bregx) {
		push_register(state, bytes_uleb(code));
	} else if (op >= DW_OP_const1u && op <= DW_OP_const8s) {
		size_t size = 1U << (op - DW_OP_const1u) / 2;

		push(state,
		     op & 1 ? (uint64_t)bytes_signed(code, size) : bytes_unsigned(code, size));
	} else if (op == DW_OP_constu || op == DW_OP_consts) {
		push(state, op == DW_OP_constu ? bytes_uleb(code) : (uint64_t)bytes_sleb(code));
	} else if (op == DW_OP_plus_uconst) {
		value = pop(state);
		push(state, value + bytes_uleb(code));
	} else if (op == DW_OP_deref) {
		value = pop(state);
		code->has_failed |= !unwinding_read(state->unwinding, value, &value);
		push(state, value);
	} else if (op == DW_OP_drop) {
		pop(state);
	} else if (op != DW_OP_nop) {
		push(state, calculate(state, op));
	}
}

bool expression_evaluate(struct bytes expression, struct unwinding *unwinding,
			 const uint64_t *first, uint64_t *result)
{
	struct evaluation state = { .code = expression, .unwinding = unwinding };

	state.code.has_failed = expression.end - expression.at > LONGEST;
	if (first)
		push(&state, *first);
	while (state.code.at < state.code.end && !state.code.has_failed)
		execute(&state, *state.code.at++);
	*result = pop(&state);
	return !state.code.has_failed;
}
