// SPDX-License-Identifier: MIT
/* Rules for code that has no call frame information: it is taken to keep frame pointers. */
#include "program_internal.h"

#include <string.h>

#define CLONE_TAIL 16
#define SMALL_GAP 256
#define LARGEST_FRAME (8 << 20) /* so that it fits in a rule */

static struct kt_rule by_frame_pointer(const struct abi *abi, enum kt_rule_kind kind, bool is_go)
{
	return (struct kt_rule){ .kind = kind,
				 .changes_stack = is_go,
				 .cfa = abi->fp_to_cfa / KT_RULE_UNIT,
				 .fp = -abi->word / KT_RULE_UNIT,
				 .ra = -abi->word / KT_RULE_UNIT };
}

/* `locals` is how many bytes lie below the place of the saved frame pointer. */
static struct kt_rule after_push(const struct abi *abi, int32_t locals)
{
	return (struct kt_rule){ .kind = KT_RULE_FROM_SP,
				 .cfa = (locals + 2 * abi->word) / KT_RULE_UNIT,
				 .ra = -abi->word / KT_RULE_UNIT };
}

struct kt_rule signal_rule(const struct abi *abi)
{
	int first = (int)abi->context / KT_RULE_UNIT, each = abi->word / KT_RULE_UNIT;

	return (struct kt_rule){ .kind = KT_RULE_SIGNAL,
				 .cfa = first + each * abi->in_context[abi->sp],
				 .fp = each * (abi->in_context[abi->fp] - abi->in_context[abi->pc]),
				 .ra = first + each * abi->in_context[abi->pc] };
}

/*
 * A handler returns to its first byte, and so it is looked up one byte before that. During its
 * system call, the pc is just past its end.
 */
static bool is_sigreturn(const struct abi *abi, const uint8_t *code, bool begins_function)
{
	size_t size = abi->sigreturn_size, before = size - begins_function;

	return size && memmem(code - before, before + size + 1, abi->sigreturn, size);
}

/* The start-up code that is linked into every file has no FDEs, and mostly builds no frames. */
static bool is_in_small_gap(const struct cfi *cfi, uint64_t address)
{
	size_t next = cfi_count_below(cfi, address);
	const struct fde *fdes = cfi->fdes.at;

	return (next && address - fdes[next - 1].start - fdes[next - 1].size < SMALL_GAP) ||
	       (next < cfi->fdes.len && fdes[next].start - address < SMALL_GAP);
}

/* Without a symbol, only the two instructions that build a frame can be told. */
static struct guess guess_blindly(struct program *program, const uint8_t *code, bool may_be_leaf)
{
	const struct abi *abi = program->abi;
	bool is_x86 = abi->lr == NO_REGISTER;
	bool pushes = is_x86 && *code == X86_PUSH_FP && code_sets_frame(program, code + 1);

	if (is_x86 && code[-1] == X86_PUSH_FP && code_sets_frame(program, code))
		return (struct guess){ after_push(abi, 0), FP_CALLERS };
	return (struct guess){
		by_frame_pointer(abi, pushes || may_be_leaf ? KT_RULE_GUESS_LEAF : KT_RULE_GUESS,
				 program->is_go),
		FP_UNKNOWN
	};
}

/* Up to Go 1.20 they build no frame, so their return addresses stay behind on the other stack. */
static bool switches_go_stacks(const struct program *program, const char *name)
{
	return program->is_go && (text_starts(name, "runtime.systemstack") ||
				  text_starts(name, "runtime.morestack") ||
				  text_starts(name, "runtime.asmcgocall") || !strcmp(name, "gogo"));
}

static struct guess guess_in_function(struct program *program, const struct symbol *function,
				      uint64_t address)
{
	struct kt_rule framed = by_frame_pointer(program->abi, KT_RULE_GUESS, program->is_go);
	const struct prologue *prologue = &program->prologue;

	if (prologue->function != function->address)
		program->prologue = prologue_read(program, function);
	if (address >= prologue->overflow && address <= prologue->retry)
		address = function->address;
	if (address >= prologue->framed)
		return (struct guess){ framed, FP_OWN };
	if (address >= prologue->pushed)
		return (struct guess){ after_push(program->abi, 0), FP_CALLERS };
	if (address >= prologue->grown || switches_go_stacks(program, function->name))
		return (struct guess){ framed, FP_CALLERS };
	framed.kind = KT_RULE_GUESS_LEAF;
	return (struct guess){ framed, program->is_go ? FP_CALLERS : FP_UNKNOWN };
}

struct guess guess_rule(struct program *program, const struct abi *abi, uint64_t address)
{
	const struct symbol *function;
	const uint8_t *code;
	int32_t locals;

	if (!abi || (program && program->abi != abi))
		return (struct guess){ { .kind = KT_RULE_DAMAGED }, FP_SPOILT };
	if (!program)
		return (struct guess){ by_frame_pointer(abi, KT_RULE_GUESS, false), FP_UNKNOWN };
	function = program_symbol(program, address);
	code = program_code(program, address);
	if (is_sigreturn(abi, code, function && function->address == address))
		return (struct guess){ signal_rule(abi), FP_CALLERS };
	if (code_returns(abi, code))
		return (struct guess){ by_frame_pointer(abi, KT_RULE_GUESS_LEAF, program->is_go),
				       FP_UNKNOWN };
	if ((locals = code_unlinked_frame(program, code)) >= 0 && locals < LARGEST_FRAME)
		return (struct guess){ after_push(abi, locals), FP_CALLERS };
	/* A cold part runs in the frame that its function built. */
	if (!function || text_ends(function->name, ".cold"))
		return guess_blindly(program, code,
				     !function && is_in_small_gap(&program->cfi, address));
	return guess_in_function(program, function, address);
}

/* On x86, glibc ends the FDE of clone() just before the system call. The parent's rules still hold. */
const struct fde *program_fde(struct program *program, uint64_t *address)
{
	size_t count = program ? cfi_count_below(&program->cfi, *address) : 0;
	const struct fde *fde = count ? &program->cfi.fdes.at[count - 1] : NULL;
	uint64_t end = fde ? fde->start + fde->size : 0;

	if (!fde || *address < end)
		return fde;
	if (*address - end >= CLONE_TAIL || memcmp(program_code(program, end), "\x0f\x05", 2) != 0)
		return NULL;
	*address = end - 1;
	return fde;
}
