// SPDX-License-Identifier: MIT
/* The few instructions that say something about a stack, known by their bytes alone. */
#include "program_internal.h"

#include <string.h>

#define LONGEST_PROLOGUE 1024
#define LONGEST_SCANNED (1 << 20)
#define FEWEST_COLD_JUMPS 8
#define NEVER UINT64_MAX
#define X86_STORE 0x89
#define X86_LOAD 0x8b
#define X86_LEA 0x8d
#define X86_GO_SPARE_FRAME "\x48\x8d\x6c\x24\xf0\xe8" /* lea -16(%rsp),%rbp; call */

#define HAS(code, bytes) (!memcmp(code, bytes, sizeof(bytes) - 1))

/* The length of `call *operand`, without its prefixes; or 0 if this is none. */
static size_t x86_indirect_call_size(const uint8_t *code)
{
	unsigned int mode = code[1] >> 6, base = code[1] & 7;
	bool has_index = mode != 3 && base == 4;

	if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
		return 0;
	if (mode == 2 || (!mode && (has_index ? code[2] & 7 : base) == 5))
		return 6 + has_index;
	return 2 + has_index + (mode == 1);
}

static bool ends_call(const struct abi *abi, const uint8_t *end)
{
	uint32_t word = word_at(end - 4);

	if (abi->machine == EM_AARCH64) /* bl, blr, or blr with authentication */
		return word >> 26 == 0x25 || (word & 0xfefff000) == 0xd63f0000;
	if (abi->machine == EM_RISCV) /* jal ra, jalr ra, or c.jalr */
		return (word & 0xff7) == 0xe7 || (word >> 16 & 0xf07f) == 0x9002;
	for (size_t size = 2; size <= 7; size++) {
		if (x86_indirect_call_size(end - size) == size)
			return true;
	}
	return end[-5] == 0xe8;
}

/* Go's runtime fakes calls, to preempt a goroutine and to end one. */
bool program_follows_call(struct program *program, uint64_t address)
{
	return !program->abi || program->is_go ||
	       ends_call(program->abi, program_code(program, address));
}

/* Go jumps into the middle of duffcopy and duffzero, so their caller builds a frame for them. */
bool program_has_spare_frame(struct program *program, uint64_t address)
{
	const uint8_t *code = program_code(program, address);

	if (!program->is_go || !program->abi)
		return false;
	if (program->abi->machine == EM_AARCH64) /* sub x29, sp, 24; and then a bl */
		return word_at(code - 4) == 0xd10063fd || word_at(code - 8) == 0xd10063fd;
	return HAS(code - 5, X86_GO_SPARE_FRAME) || HAS(code - 10, X86_GO_SPARE_FRAME);
}

bool code_returns(const struct abi *abi, const uint8_t *code)
{
	if (abi->machine == EM_AARCH64) /* ret, or add sp, sp, N just before it */
		return word_at(code + ((word_at(code) & 0xff8003ff) == 0x910003ff ? 4 : 0)) ==
		       0xd65f03c0;
	if (abi->machine == EM_RISCV)
		return HAS(code, "\x82\x80") || word_at(code) == 0x8067;
	/* ret, a nop before it, or a jump just after pop %rbp or leave */
	return code[*code == 0x90] == 0xc3 ||
	       ((*code == 0xe9 || *code == 0xeb) && (code[-1] == 0x5d || code[-1] == 0xc9));
}

static const size_t slot_sizes[] = { 4, 5, 8 };

/* N, if the code is a move or lea of that size between %rbp and N(%rsp). Or else it is negative. */
static int32_t x86_fp_slot(const uint8_t *code, uint8_t opcode, size_t size)
{
	if (code[0] != 0x48 || code[1] != opcode || code[3] != 0x24)
		return -1;
	if (size == 4)
		return code[2] == 0x2c ? 0 : -1;
	if (size == 5)
		return code[2] == 0x6c ? (int8_t)code[4] : -1;
	return code[2] == 0xac ? (int32_t)word_at(code + 4) : -1;
}

/* Up to Go 1.20, the stack grows before the frame pointer is set, and shrinks after it is restored. */
int32_t code_unlinked_frame(const struct program *program, const uint8_t *code)
{
	bool moves_sp =
		code[0] == 0x48 && (code[1] | 2) == 0x83 && (code[2] == 0xc4 || code[2] == 0xec);

	if (!program->is_go || program->abi->machine != EM_X86_64)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(slot_sizes); i++) {
		size_t size = slot_sizes[i];
		const uint8_t *before = code - size;
		const uint8_t *save = code[1] == X86_STORE ? code : before;
		int32_t saved = x86_fp_slot(save, X86_STORE, size);

		if (saved >= 0 && saved == x86_fp_slot(save + size, X86_LEA, size))
			return saved;
		if (moves_sp && (saved = x86_fp_slot(before, X86_LOAD, size)) >= 0)
			return saved;
	}
	return -1;
}

size_t code_sets_frame(const struct program *program, const uint8_t *code)
{
	uint32_t word = word_at(code);

	switch (program->abi->machine) {
	case EM_AARCH64: /* add x29, sp, N; or Go's sub x29, sp, 8 */
		return (word & 0xffc003ff) == 0x910003fd || word == 0xd10023fd ? 4 : 0;
	case EM_RISCV: /* addi s0, sp, N, in its long and short forms */
		if ((word & 0xfffff) == 0x10413)
			return 4;
		return (uint16_t)word && !(word & 0xe01f) ? 2 : 0;
	case EM_386: /* mov %esp,%ebp */
		return HAS(code, "\x89\xe5") ? 2 : 0;
	default: /* mov %rsp,%rbp; or, up to Go 1.20, lea N(%rsp),%rbp */
		for (size_t i = 0; program->is_go && i < ARRAY_SIZE(slot_sizes); i++) {
			if (x86_fp_slot(code, X86_LEA, slot_sizes[i]) >= 0)
				return slot_sizes[i];
		}
		return HAS(code, "\x48\x89\xe5") ? 3 : 0;
	}
}

/* The length of an instruction that buries the return address, or 0. */
static size_t buries_return(const struct abi *abi, const uint8_t *code, bool is_first)
{
	if (abi->lr != NO_REGISTER)
		return ends_call(abi, code + 4) ? 4 : 0;
	if (HAS(code, "\x83\xec") || HAS(code, "\x81\xec")) /* sub $N,%rsp */
		return 1;
	return is_first && (code[*code == 0x41] & 0xf8) == 0x50; /* push */
}

/* Where a Go function goes if this is its check for room on the stack. */
static uint64_t go_overflow(const struct abi *abi, const uint8_t *code, uint64_t address)
{
	uint32_t word = word_at(code);

	if (abi->machine == EM_AARCH64 && (word & 0xff80001f) == 0x54000009) /* b.ls, forwards */
		return address + (word >> 5 & 0x3ffff) * 4ULL;
	if (abi->machine != EM_X86_64 || !HAS(code - 3, "\x3b\x66\x10")) /* cmp 16(%r14), */
		return NEVER;
	if (*code == 0x76) /* jbe */
		return address + 2 + code[1];
	return HAS(code, "\x0f\x86") ? address + 6 + word_at(code + 2) : NEVER;
}

/* Where the code goes if it is a plain jump. */
static uint64_t jump_target(const struct abi *abi, const uint8_t *code, uint64_t address)
{
	uint32_t word = word_at(code);

	if (abi->machine == EM_AARCH64)
		return word >> 26 == 5 ? address + ((int32_t)(word << 6) >> 4) : NEVER;
	if (*code == 0xeb)
		return address + 2 + (int8_t)code[1];
	return *code == 0xe9 ? address + 5 + (int32_t)word_at(code + 1) : NEVER;
}

/* The jump back to the entry. Beyond it a wrapper has code for a panic, which runs in its frame. */
static uint64_t go_retry(struct program *program, const struct symbol *function, uint64_t overflow,
			 size_t stride)
{
	uint64_t retry = NEVER;

	/* The last, since the operand of the call before it can look like such a jump. */
	for (uint64_t at = overflow; symbol_holds(function, at) && at - overflow < LONGEST_PROLOGUE;
	     at += stride) {
		if (jump_target(program->abi, program_code(program, at), at) == function->address)
			retry = at;
	}
	return retry;
}

struct prologue prologue_read(struct program *program, const struct symbol *function)
{
	const struct abi *abi = program->abi;
	struct prologue prologue = { function->address, NEVER, NEVER, NEVER, NEVER, NEVER };
	uint64_t first = function->address, end = first + MIN(function->size, LONGEST_PROLOGUE);
	size_t stride = abi->machine == EM_AARCH64 ? 4 : 1 + (abi->machine == EM_RISCV), size;

	if (abi->lr == NO_REGISTER && HAS(program_code(program, first), "\xf3\x0f\x1e"))
		first += 4; /* endbr */
	for (uint64_t at = first; at < end && prologue.framed == NEVER; at += stride) {
		const uint8_t *code = program_code(program, at);

		if (program->is_go && at - first < CODE_MARGIN)
			prologue.overflow = MIN(prologue.overflow, go_overflow(abi, code, at));
		if ((size = buries_return(abi, code, at == first)))
			prologue.grown = MIN(prologue.grown, at + size);
		if ((size = code_sets_frame(program, code)))
			prologue.framed = at + size;
		/* Compilers put other instructions between the push and the move. */
		for (size_t i = 1; size && abi->lr == NO_REGISTER && i < CODE_MARGIN &&
				   i <= at - first && !(program->is_go && i > 1);
		     i++)
			prologue.pushed =
				code[-(ptrdiff_t)i] == X86_PUSH_FP ? at - i + 1 : prologue.pushed;
	}
	prologue.retry = go_retry(program, function, prologue.overflow, stride);
	return prologue;
}

/* It has an FDE but, once stripped, no name. Most of the jumps that leave the function go there. */
struct symbol program_cold_part(struct program *program, const struct symbol *function)
{
	const struct fde *leader = NULL;
	size_t lead = 0;

	for (uint64_t i = 0; i < MIN(function->size, LONGEST_SCANNED); i++) {
		uint64_t end = function->address + i + 6;
		const uint8_t *code = program_code(program, function->address + i);
		uint64_t target = end + (int32_t)word_at(code + 2);
		const struct fde *fde;

		if (code[0] != 0x0f || code[1] >> 4 != 8 || /* x86's conditional jumps */
		    symbol_holds(function, target) || !(fde = cfi_find(&program->cfi, target)))
			continue;
		leader = lead ? leader : fde;
		lead += fde == leader ? 1 : -1;
	}
	return lead >= FEWEST_COLD_JUMPS ? program_function(program, leader->start) :
					   (struct symbol){};
}
