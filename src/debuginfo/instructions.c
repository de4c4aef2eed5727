// SPDX-License-Identifier: MIT
/* The few instructions that say something about a stack, known by their bytes alone. */
#include "program_internal.h"

#include <string.h>

#define LONGEST_PROLOGUE 1024
#define LONGEST_SCANNED (1 << 20)
#define FEWEST_COLD_JUMPS 8
#define NEVER UINT64_MAX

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

bool code_returns(const struct abi *abi, const uint8_t *code)
{
	if (abi->machine == EM_AARCH64)
		return word_at(code) == 0xd65f03c0;
	if (abi->machine == EM_RISCV)
		return HAS(code, "\x82\x80") || word_at(code) == 0x8067;
	/* ret, or a jump just after pop %rbp or leave */
	return *code == 0xc3 ||
	       ((*code == 0xe9 || *code == 0xeb) && (code[-1] == 0x5d || code[-1] == 0xc9));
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
		if (program->is_go && HAS(code, "\x48\x8d") && (code[2] & 0x3f) == 0x2c &&
		    code[3] == 0x24)
			return code[2] >> 6 == 1 ? 5 : 8;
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

struct prologue prologue_read(struct program *program, const struct symbol *function)
{
	const struct abi *abi = program->abi;
	struct prologue prologue = { function->address, NEVER, NEVER, NEVER };
	uint64_t first = function->address, end = first + MIN(function->size, LONGEST_PROLOGUE);
	size_t stride = abi->machine == EM_AARCH64 ? 4 : 1 + (abi->machine == EM_RISCV), size;

	if (abi->lr == NO_REGISTER && HAS(program_code(program, first), "\xf3\x0f\x1e"))
		first += 4; /* endbr */
	for (uint64_t at = first; at < end && prologue.framed == NEVER; at += stride) {
		const uint8_t *code = program_code(program, at);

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
