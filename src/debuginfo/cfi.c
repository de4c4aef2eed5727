// SPDX-License-Identifier: MIT
/*
 * Runs an FDE's instructions, which give the rows of its table.
 *
 * libdw would, but starts again for each row, and sizes its table by the register numbers that it
 * meets. A few bytes in any user's program could so take gigabytes from a profiler that is root.
 */
#include "program_internal.h"

#include <dwarf.h>
#include <string.h>

#define LONGEST_FDE (128 << 10)
#define LONGEST_CIE 1024
#define MOST_REMEMBERED 8
#define OPERAND_BITS 0x3f
#define NEGATE_RA_STATE 0x2d /* arm64's. Every return address loses its signature anyway */

struct run {
	struct bytes code;
	const Dwarf_CIE *cie;
	struct cfi_row row, initial, remembered[MOST_REMEMBERED];
	size_t depth;
};

/* No rule that finds a caller depends on a vector register. */
static void set_place(struct run *run, uint64_t number, struct place place)
{
	if (number < DWARF_REGISTERS)
		run->row.places[number] = place;
}

static int64_t factored(struct run *run, bool is_signed)
{
	uint64_t count = is_signed ? (uint64_t)bytes_sleb(&run->code) : bytes_uleb(&run->code);

	return (int64_t)(count * (uint64_t)run->cie->data_alignment_factor);
}

static struct place read_place(struct run *run, uint8_t op, uint64_t number)
{
	switch (op) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return (struct place){ PLACE_AT_OFFSET,
				       .number = factored(run, op == DW_CFA_offset_extended_sf) };
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return (struct place){ PLACE_IS_OFFSET,
				       .number = factored(run, op == DW_CFA_val_offset_sf) };
	case DW_CFA_register:
		return (struct place){ PLACE_IN_REGISTER,
				       .number = (int64_t)bytes_uleb(&run->code) };
	case DW_CFA_expression:
		return (struct place){ PLACE_AT_EXPRESSION, .expression = bytes_block(&run->code) };
	case DW_CFA_val_expression:
		return (struct place){ PLACE_IS_EXPRESSION, .expression = bytes_block(&run->code) };
	case DW_CFA_restore_extended:
		return run->initial.places[number % DWARF_REGISTERS];
	case DW_CFA_undefined:
		return (struct place){ .kind = PLACE_UNDEFINED };
	default:
		run->code.has_failed |= op != DW_CFA_same_value;
		return (struct place){ .kind = PLACE_SAME };
	}
}

/* Returns whether the instruction is one of those that define the CFA. */
static bool define_cfa(struct run *run, uint8_t op)
{
	bool sets_both = op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_sf;
	struct cfi_row *row = &run->row;

	if (sets_both || op == DW_CFA_def_cfa_register) {
		row->cfa_register = bytes_uleb(&run->code);
		row->cfa_expression = (struct bytes){};
	}
	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
		row->cfa_offset = (int64_t)bytes_uleb(&run->code);
	else if (op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_offset_sf)
		row->cfa_offset = factored(run, true);
	else if (op == DW_CFA_def_cfa_expression)
		row->cfa_expression = bytes_block(&run->code);
	else
		return op == DW_CFA_def_cfa_register;
	return true;
}

static void remember_or_restore(struct run *run, bool remembers)
{
	uint64_t start = run->row.start;

	run->code.has_failed |= run->depth == (remembers ? MOST_REMEMBERED : 0);
	if (run->code.has_failed)
		return;
	if (remembers)
		run->remembered[run->depth++] = run->row;
	else
		run->row = run->remembered[--run->depth];
	run->row.start = start;
}

/* Returns by how many units of code the instruction advances. */
static uint64_t execute(struct run *run)
{
	uint8_t op = bytes_unsigned(&run->code, 1), kind = op & ~OPERAND_BITS;
	uint64_t number = op & OPERAND_BITS;

	if (kind == DW_CFA_advance_loc)
		return number;
	if (op >= DW_CFA_advance_loc1 && op <= DW_CFA_advance_loc4)
		return bytes_unsigned(&run->code, 1U << (op - DW_CFA_advance_loc1));
	if (kind) {
		op = kind == DW_CFA_offset ? DW_CFA_offset_extended : DW_CFA_restore_extended;
		set_place(run, number, read_place(run, op, number));
	} else if (op == DW_CFA_remember_state || op == DW_CFA_restore_state) {
		remember_or_restore(run, op == DW_CFA_remember_state);
	} else if (op == DW_CFA_GNU_args_size) {
		bytes_uleb(&run->code);
	} else if (op != DW_CFA_nop && op != NEGATE_RA_STATE && !define_cfa(run, op)) {
		number = bytes_uleb(&run->code);
		set_place(run, number, read_place(run, op, number));
	}
	return 0;
}

/* Runs up to the next advance, and returns the row's length in bytes. */
static uint64_t run_row(struct run *run, uint64_t most)
{
	uint64_t units = 0, size;

	while (!units && run->code.at < run->code.end && !run->code.has_failed)
		units = execute(run);
	if (__builtin_mul_overflow(units, run->cie->code_alignment_factor, &size) || !size)
		return most;
	return MIN(size, most);
}

static bool begin_run(struct run *run, const struct cfi_entry *entry)
{
	const Dwarf_CIE *cie = run->cie = &entry->cie;

	run->code = (struct bytes){ .at = cie->initial_instructions,
				    .end = cie->initial_instructions_end };
	if (run->code.end - run->code.at > LONGEST_CIE || !cie->code_alignment_factor ||
	    entry->instructions.end - entry->instructions.at > LONGEST_FDE ||
	    cie->return_address_register >= DWARF_REGISTERS)
		return false;
	run->depth = 0;
	run->initial = run->row = (struct cfi_row){
		.start = entry->start,
		.is_signal = strchr(cie->augmentation, 'S'),
		.return_column = (int)cie->return_address_register,
		.cfa_register = UINT64_MAX,
	};
	run_row(run, 0);
	run->initial = run->row;
	if (run->code.has_failed)
		return false;
	run->code = entry->instructions;
	return true;
}

bool cfi_rows(const struct cfi *cfi, const struct fde *fde, cfi_row_fn *see, void *context)
{
	uint64_t end = fde->start + fde->size;
	struct cfi_entry entry;
	struct run run;

	if (!cfi_entry(cfi, fde, &entry) || !begin_run(&run, &entry))
		return false;
	for (; run.row.start < end; run.row.start = run.row.end) {
		uint64_t size = run_row(&run, end - run.row.start);

		run.row.end = run.row.start + size;
		if (run.code.has_failed || !see(context, &run.row))
			break;
	}
	return !run.code.has_failed;
}

static bool keep_if_wanted(void *context, const struct cfi_row *row)
{
	struct cfi_row *wanted = context;

	if (row->end <= wanted->start)
		return true;
	*wanted = *row;
	return false;
}

bool cfi_row_at(const struct cfi *cfi, const struct fde *fde, uint64_t address, struct cfi_row *row)
{
	*row = (struct cfi_row){ .start = address };
	return cfi_rows(cfi, fde, keep_if_wanted, row);
}
