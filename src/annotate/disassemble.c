// SPDX-License-Identifier: MIT
/* Instructions as text, with names in place of addresses. */
#include "internal.h"

#define CAPSTONE_AARCH64_COMPAT_HEADER /* version 6 renamed arm64 */
#include <capstone/capstone.h>
#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define QUOTED(word) #word
#define LIBRARY_NAME(version) "libcapstone.so." QUOTED(version)
#define LIBRARY LIBRARY_NAME(CS_API_MAJOR)

struct disassembler {
	LIBRARY_FUNCTION(cs_open);
	LIBRARY_FUNCTION(cs_option);
	LIBRARY_FUNCTION(cs_disasm);
	LIBRARY_FUNCTION(cs_free);
	LIBRARY_FUNCTION(cs_close);
	csh handle;
	const struct function_code *code;
};

struct error *disassembler_new(struct disassembler **disassembler)
{
	AUTO_FREE struct disassembler *new = NEW(struct disassembler);
	const struct library_import imports[] = {
		LIBRARY_IMPORT(new, cs_open),	LIBRARY_IMPORT(new, cs_option),
		LIBRARY_IMPORT(new, cs_disasm), LIBRARY_IMPORT(new, cs_free),
		LIBRARY_IMPORT(new, cs_close),
	};
	AUTO(error_guard) struct error *error = library_load(LIBRARY, imports, ARRAY_SIZE(imports));

	if (error)
		return error_new("%s; install Capstone %d", error->cause, CS_API_MAJOR);
	*disassembler = TAKE(new);
	return NULL;
}

void disassembler_free(struct disassembler *disassembler)
{
	if (disassembler && disassembler->handle)
		disassembler->cs_close(&disassembler->handle);
	free(disassembler);
}

struct error *disassembler_start(struct disassembler *disassembler,
				 const struct function_code *code)
{
	bool is_x86 = code->machine == EM_X86_64;

	if (!is_x86 && code->machine != EM_AARCH64)
		return error_new("only x86_64 and arm64 can be disassembled");
	if (disassembler->handle)
		disassembler->cs_close(&disassembler->handle);
	if (disassembler->cs_open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64,
				  is_x86 ? CS_MODE_64 : CS_MODE_LITTLE_ENDIAN,
				  &disassembler->handle))
		return error_new(LIBRARY " was built without %s", is_x86 ? "x86_64" : "arm64");
	if (is_x86)
		disassembler->cs_option(disassembler->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	disassembler->code = code;
	return NULL;
}

/* The part of the operands that stands for an address. */
struct reference {
	const char *start, *end; /* NULL if there is none */
	uint64_t address;
	bool is_known; /* unless the instruction has a relocation, `address` is what it means */
};

static struct reference x86_reference(const cs_insn *instruction)
{
	const char *name = strrchr(instruction->mnemonic, ' ') ?: instruction->mnemonic;
	const char *operands = instruction->op_str, *rip = strstr(operands, "(%rip)"), *start = rip;
	char *end;
	uint64_t number = strtoull(operands, &end, 0);

	name += *name == ' ';
	if ((*name == 'j' || text_starts(name, "call") || text_starts(name, "loop")) &&
	    end > operands && !*end)
		return (struct reference){ operands, end, number, true };
	if (rip) {
		while (start > operands && !strchr(" :*", start[-1]))
			start--;
		number = instruction->address + instruction->size + strtoll(start, NULL, 0);
		/* Behind a segment, the address is that of a per-CPU or thread variable. */
		return (struct reference){ start, rip, number, !strchr(operands, ':') };
	}
	if (text_starts(operands, "$0, %") && !strchr(operands, ':'))
		return (struct reference){ operands + 1, .end = operands + 2 };
	return (struct reference){};
}

static struct reference arm64_reference(const cs_insn *instruction)
{
	static const char *const names[] = { "b",    "bl",  "cbz",  "cbnz", "tbz",   "tbnz",
					     "adrp", "adr", "prfm", "ldr",  "ldrsw", NULL };
	const char *name = instruction->mnemonic, *operands = instruction->op_str;
	const char *start = strrchr(operands, ' ') ?: operands;

	if (!(text_starts(name, "b.") || text_is_one_of(name, names)) || strchr(operands, '['))
		return (struct reference){};
	start += *start == ' ';
	/* adrp gives only a page, and whatever lies at the start of that is a coincidence. */
	return (struct reference){ start, start + strlen(start),
				   strtoull(start + (*start == '#'), NULL, 0),
				   strcmp(name, "adrp") != 0 };
}

/* A place in the function itself is spelt as in the listing's column of offsets. */
static void add_target(struct buffer *text, const struct function_code *code,
		       const struct code_target *target)
{
	bool is_own = target->address == code->function.address && target->offset > 0;

	if (!is_own)
		buffer_add_printable(text, target->name);
	if (target->offset > 0)
		buffer_printf(text, "+0x%" PRIx64, (uint64_t)target->offset);
	else if (target->offset)
		buffer_printf(text, "-0x%" PRIx64, -(uint64_t)target->offset);
}

/* x86 can store one address at another. The second relocation is then the first operand's. */
static const char *add_stored_address(struct buffer *text, const struct function_code *code,
				      const cs_insn *instruction)
{
	struct code_target target;

	if (!text_starts(instruction->op_str, "$0, ") ||
	    !function_code_relocation(code, instruction->address, instruction->size, 1, &target))
		return instruction->op_str;
	buffer_putc(text, '$');
	add_target(text, code, &target);
	return instruction->op_str + strlen("$0");
}

static void add_operands(struct buffer *text, const struct function_code *code,
			 const cs_insn *instruction)
{
	struct reference reference = code->machine == EM_X86_64 ? x86_reference(instruction) :
								  arm64_reference(instruction);
	const char *rest = add_stored_address(text, code, instruction);
	struct code_target target;
	bool has_target =
		function_code_relocation(code, instruction->address, instruction->size, 0,
					 &target) ||
		(reference.is_known && function_code_symbol(code, reference.address, &target));

	if (has_target && reference.start && reference.start >= rest) {
		buffer_add(text, rest, reference.start - rest);
		add_target(text, code, &target);
		buffer_puts(text, reference.end);
		return;
	}
	buffer_puts(text, rest);
	if (has_target) {
		buffer_puts(text, "  <");
		add_target(text, code, &target);
		buffer_putc(text, '>');
	}
}

size_t disassemble(struct disassembler *disassembler, uint64_t offset, struct buffer *text)
{
	const struct function_code *code = disassembler->code;
	cs_insn *instruction;
	size_t size;

	if (!disassembler->cs_disasm(disassembler->handle, code->bytes + offset,
				     code->function.size - offset, code->function.address + offset,
				     1, &instruction))
		return 0;
	buffer_printf(text, *instruction->op_str ? "%-7s " : "%s", instruction->mnemonic);
	if (*instruction->op_str)
		add_operands(text, code, instruction);
	size = instruction->size;
	disassembler->cs_free(instruction, 1);
	return size;
}
