// SPDX-License-Identifier: MIT
/* One step up a user stack, with every register and every kind of rule. bpf/walk.h is its twin. */
#include "program_internal.h"

#include <string.h>

static void set_register(struct unwinding *unwinding, int number, uint64_t value)
{
	unwinding->registers[number] = unwinding->abi->word == 4 ? (uint32_t)value : value;
	unwinding->known |= 1ULL << number;
}

/* Nothing but the cursor is known of the caller. */
static void keep_only_cursor(struct unwinding *unwinding)
{
	const struct abi *abi = unwinding->abi;

	unwinding->known = 0;
	set_register(unwinding, abi->pc, unwinding->cursor.pc);
	set_register(unwinding, abi->sp, unwinding->cursor.sp);
	set_register(unwinding, abi->fp, unwinding->cursor.fp);
	if (abi->lr != NO_REGISTER && unwinding->cursor.lr)
		set_register(unwinding, abi->lr, unwinding->cursor.lr);
}

static void cursor_from_registers(struct unwinding *unwinding, bool is_exact)
{
	const struct abi *abi = unwinding->abi;
	const uint64_t *registers = unwinding->registers;

	unwinding->cursor = (struct kt_cursor){
		.pc = registers[abi->pc],
		.sp = registers[abi->sp],
		.fp = unwinding->known >> abi->fp & 1 ? registers[abi->fp] : 0,
		.lr = is_exact && abi->lr != NO_REGISTER ? registers[abi->lr] : 0,
		.is_exact = is_exact,
	};
	if (!is_exact && abi->lr != NO_REGISTER)
		unwinding->known &= ~(1ULL << abi->lr);
}

struct unwinding unwinding_begin(const struct kt_snapshot *snapshot, struct memory memory)
{
	const struct abi *abi = abi_of_process(snapshot->is_32_bit);
	struct unwinding unwinding = { .cursor = snapshot->cursor, .memory = memory, .abi = abi };

	if (abi)
		keep_only_cursor(&unwinding);
	for (int i = 0; abi && snapshot->is_at_leaf && i < abi->register_count; i++)
		set_register(&unwinding, i, snapshot->registers[abi->in_kernel[i]]);
	return unwinding;
}

static bool leave_signal(struct unwinding *unwinding)
{
	const struct abi *abi = unwinding->abi;
	uint64_t context = unwinding->cursor.sp + abi->context, value;

	for (int i = 0; i < abi->register_count; i++) {
		if (!unwinding_read(unwinding, context + abi->in_context[i] * sizeof(value),
				    &value))
			return false;
		set_register(unwinding, i, value);
	}
	cursor_from_registers(unwinding, true);
	return true;
}

/* A frame that holds its return address has a size. */
static bool lies_above(const struct kt_cursor *cursor, uint64_t cfa, bool holds_return)
{
	return cfa - cursor->sp - holds_return <= KT_LARGEST_FRAME;
}

static bool find_cfa(struct unwinding *unwinding, const struct cfi_row *row, uint64_t *cfa)
{
	const struct place *fp = &row->places[unwinding->abi->fp];

	if (row->cfa_expression.at)
		return expression_evaluate(row->cfa_expression, unwinding, NULL, cfa);
	if (unwinding->cursor.sp_is_vague && row->cfa_register == (uint64_t)unwinding->abi->sp) {
		*cfa = unwinding->cursor.fp - fp->number;
		return fp->kind == PLACE_AT_OFFSET;
	}
	if (!unwinding_register(unwinding, row->cfa_register, cfa))
		return false;
	*cfa += row->cfa_offset;
	return true;
}

static bool recover(struct unwinding *unwinding, const struct place *place, int number,
		    uint64_t cfa, uint64_t *value)
{
	switch (place->kind) {
	case PLACE_SAME:
		return unwinding_register(unwinding, number, value);
	case PLACE_IN_REGISTER:
		return unwinding_register(unwinding, place->number, value);
	case PLACE_AT_OFFSET:
		return unwinding_read(unwinding, cfa + place->number, value);
	case PLACE_IS_OFFSET:
		*value = cfa + place->number;
		return true;
	case PLACE_AT_EXPRESSION:
	case PLACE_IS_EXPRESSION:
		return expression_evaluate(place->expression, unwinding, &cfa, value) &&
		       (place->kind == PLACE_IS_EXPRESSION ||
			unwinding_read(unwinding, *value, value));
	default:
		return false;
	}
}

static bool leave_by_row(struct unwinding *unwinding, const struct cfi_row *row)
{
	const struct abi *abi = unwinding->abi;
	const struct place *ra = &row->places[row->return_column];
	bool sets_sp = row->places[abi->sp].kind != PLACE_SAME;
	struct unwinding caller = *unwinding;
	uint64_t cfa, value;

	if (row->is_signal && abi->context)
		return leave_signal(unwinding);
	if ((ra->kind == PLACE_SAME && abi->lr == NO_REGISTER) || !find_cfa(unwinding, row, &cfa) ||
	    !(sets_sp || lies_above(&unwinding->cursor, cfa, ra->kind == PLACE_AT_OFFSET)))
		return false;
	caller.known = 0;
	for (int i = 0; i < abi->register_count; i++) {
		if (recover(unwinding, &row->places[i], i, cfa, &value))
			set_register(&caller, i, value);
	}
	if (!unwinding_register(&caller, row->return_column, &value))
		return false;
	if (!sets_sp)
		set_register(&caller, abi->sp, cfa);
	set_register(&caller, abi->pc, value & code_address_mask());
	cursor_from_registers(&caller, row->is_signal);
	*unwinding = caller;
	return true;
}

static bool leave_leaf(struct unwinding *unwinding)
{
	struct kt_cursor *cursor = &unwinding->cursor;
	bool is_on_stack = unwinding->abi->lr == NO_REGISTER;
	uint64_t caller = cursor->lr & code_address_mask();

	if (!cursor->is_exact || (is_on_stack && !unwinding_read(unwinding, cursor->sp, &caller)) ||
	    !unwinding->memory.is_code(unwinding->memory.context, caller - 1))
		return false;
	*cursor = (struct kt_cursor){ caller, cursor->sp + (is_on_stack ? unwinding->abi->word : 0),
				      cursor->fp,
				      .sp_is_vague = unwinding->abi->machine == EM_AARCH64 };
	set_register(unwinding, unwinding->abi->pc, cursor->pc);
	set_register(unwinding, unwinding->abi->sp, cursor->sp);
	return true;
}

static bool leave_by_guess(struct unwinding *unwinding, struct kt_rule rule)
{
	struct kt_cursor *cursor = &unwinding->cursor;
	uint64_t cfa = (rule.kind == KT_RULE_FROM_SP ? cursor->sp : cursor->fp) +
		       (int64_t)rule.cfa * KT_RULE_UNIT;
	uint64_t pc, fp = cursor->fp;

	if (rule.kind <= KT_RULE_SIGNAL)
		return rule.kind == KT_RULE_SIGNAL && leave_signal(unwinding);
	if (rule.kind == KT_RULE_GUESS_LEAF && leave_leaf(unwinding))
		return true;
	if (!(rule.changes_stack || lies_above(cursor, cfa, true)) ||
	    !unwinding_read(unwinding, cfa + (int64_t)rule.ra * KT_RULE_UNIT, &pc) ||
	    (rule.fp &&
	     !unwinding_read(unwinding, cfa + (int64_t)(rule.ra + rule.fp) * KT_RULE_UNIT, &fp)))
		return false;
	*cursor = (struct kt_cursor){ pc & code_address_mask(), cfa, fp,
				      .sp_is_vague = unwinding->abi->machine == EM_AARCH64 };
	keep_only_cursor(unwinding);
	return true;
}

bool unwinding_step(struct unwinding *unwinding, struct program *program, uint64_t address)
{
	const struct abi *abi = unwinding->abi;
	const struct fde *fde;
	struct cfi_row row;

	unwinding->lacked_memory = false;
	unwinding->has_guessed = !program || !cfi_find(&program->cfi, address);
	if (!abi || (program && program->abi != abi))
		return false;
	fde = program_fde(program, &address);
	if (!fde)
		return leave_by_guess(unwinding, guess_rule(program, abi, address).rule);
	return cfi_row_at(&program->cfi, fde, address, &row) && leave_by_row(unwinding, &row);
}
