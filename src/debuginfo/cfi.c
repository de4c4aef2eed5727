// SPDX-License-Identifier: MIT
/*
 * Whether the frame pointer can be believed at an instruction. The kernel follows it blindly; the
 * call frame information in .eh_frame says what the compiler really did with it.
 */
#include "internal.h"

#include <dwarf.h>

#define NO_REGISTER (-1)

/* Registers go by their DWARF numbers. */
static const struct abi {
	unsigned int machine;
	int stack_pointer, frame_pointer;
	int64_t word;
	bool has_link_register;
} abis[] = {
	{ EM_X86_64, 7, 6, 8, false },
	{ EM_386, 4, 5, 4, false },
	{ EM_AARCH64, 31, 29, 8, true },
	{ EM_RISCV, 2, 8, 8, true },
};

/* Where the caller's value of a register is. The CFA is its stack pointer before the call. */
struct place {
	enum {
		UNDEFINED,
		UNTOUCHED,
		NEAR_CFA,
		AT_FRAME_POINTER,
		ELSEWHERE
	} kind;
	int64_t offset;
};

struct rules {
	int cfa_register;
	int64_t cfa_offset;
	struct place frame_pointer, return_address;
	bool is_signal_frame;
	Dwarf_Addr end; /* other rules hold from here on */
};

static struct place place_of(Dwarf_Frame *frame, int number, const struct abi *abi)
{
	Dwarf_Op memory[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, memory, &ops, &count))
		return (struct place){ .kind = ELSEWHERE };
	if (!count)
		return (struct place){ .kind = ops ? UNDEFINED : UNTOUCHED };
	if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
		return (struct place){ NEAR_CFA, (int64_t)ops[1].number };
	if (count <= 2 && ops[count - 1].atom == DW_OP_breg0 + abi->frame_pointer &&
	    !ops[count - 1].number)
		return (struct place){ .kind = AT_FRAME_POINTER };
	return (struct place){ .kind = ELSEWHERE };
}

static bool read_rules(Dwarf_CFI *cfi, const struct abi *abi, uint64_t address, struct rules *rules)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	int return_column;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_cfi_addrframe(cfi, address, &frame) || dwarf_frame_cfa(frame, &ops, &count))
		return false;
	*rules = (struct rules){ .cfa_register = NO_REGISTER };
	if (count == 1 && ops->atom == DW_OP_bregx) {
		rules->cfa_register = (int)ops->number;
		rules->cfa_offset = (int64_t)ops->number2;
	}
	return_column = dwarf_frame_info(frame, NULL, &rules->end, &rules->is_signal_frame);
	rules->return_address = place_of(frame, return_column, abi);
	rules->frame_pointer = place_of(frame, abi->frame_pointer, abi);
	return true;
}

static bool is_framed(const struct abi *abi, const struct rules *rules)
{
	const struct place *saved = &rules->frame_pointer;

	/* gcc, when it aligns the stack, builds the frame over a copy of the return address. */
	if (saved->kind == AT_FRAME_POINTER)
		return true;
	if (saved->kind != NEAR_CFA || rules->return_address.kind != NEAR_CFA ||
	    rules->return_address.offset != (int64_t)((uint64_t)saved->offset + abi->word))
		return false;
	/* On arm64 the CFA may stay with the stack pointer, and the saved pair is the only sign. */
	return abi->machine == EM_AARCH64 ||
	       (rules->cfa_register == abi->frame_pointer &&
		(uint64_t)rules->cfa_offset == -(uint64_t)saved->offset);
}

static bool has_pushed(const struct abi *abi, const struct rules *rules, int words)
{
	return !abi->has_link_register && rules->cfa_register == abi->stack_pointer &&
	       rules->cfa_offset == (1 + words) * abi->word;
}

static enum link link_by_abi(Dwarf_CFI *cfi, const struct abi *abi, uint64_t address,
			     enum link fallback)
{
	struct rules rules, next;

	if (!read_rules(cfi, abi, address, &rules))
		return fallback;
	if (rules.return_address.kind == UNDEFINED)
		return LINK_OUTERMOST;
	/* This comes first: after `pop %rbp`, compilers leave that register's old rule standing. */
	if (has_pushed(abi, &rules, 0) ||
	    (rules.return_address.kind == UNTOUCHED && rules.frame_pointer.kind == UNTOUCHED))
		return LINK_FRAMELESS;
	if (is_framed(abi, &rules))
		return LINK_FRAMED;
	if (rules.frame_pointer.kind == UNTOUCHED || rules.is_signal_frame)
		return LINK_SKIPPED;
	/* Between `push %rbp` and `mov %rsp,%rbp`. */
	if (has_pushed(abi, &rules, 1) && read_rules(cfi, abi, rules.end, &next) &&
	    is_framed(abi, &next))
		return LINK_SKIPPED;
	return LINK_BROKEN;
}

enum link program_link(const struct debug_file *file, uint64_t address)
{
	/* Go has no .eh_frame, and always keeps frames. */
	enum link fallback = file->is_go ? LINK_ASSUMED : LINK_BROKEN;

	for (size_t i = 0; file->cfi && i < ARRAY_SIZE(abis); i++) {
		if (abis[i].machine == file->header.e_machine)
			return link_by_abi(file->cfi, &abis[i], address, fallback);
	}
	return fallback;
}
