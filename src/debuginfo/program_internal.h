/* SPDX-License-Identifier: MIT */
/* The parts of a mapped program. Each section uses only those above it. */
#ifndef KTALLY_DEBUGINFO_PROGRAM_INTERNAL_H
#define KTALLY_DEBUGINFO_PROGRAM_INTERNAL_H

#include "internal.h"

/* ---- abi.c ---- */

#define NO_REGISTER (-1)

/* Registers go by their DWARF numbers. */
struct abi {
	unsigned int machine;
	int word;
	int sp, fp, lr, pc;
	int fp_to_cfa; /* the saved frame pointer and return address are the two words below the CFA */
	size_t context; /* how far above sp a signal's frame has the registers; 0 if that varies */
	/* Each register's word, in struct pt_regs and in a signal's frame. */
	int8_t in_kernel[DWARF_REGISTERS], in_context[DWARF_REGISTERS];
	int register_count;
	const char *sigreturn; /* the code that a handler returns to */
	size_t sigreturn_size;
};

const struct abi *abi_of_machine(unsigned int machine); /* or NULL */
const struct abi *abi_of_process(bool is_32_bit); /* likewise */

/* ---- expression.c ---- */

bool unwinding_register(const struct unwinding *unwinding, uint64_t number, uint64_t *value);
bool unwinding_read(struct unwinding *unwinding, uint64_t address, uint64_t *value); /* a word */
/* `first`, unless it is NULL, is on the stack at the start. */
bool expression_evaluate(struct bytes expression, struct unwinding *unwinding,
			 const uint64_t *first, uint64_t *result);

/* ---- cfi_index.c and cfi.c ---- */

struct cfi_section {
	Elf_Data *data;
	uint64_t address;
	bool is_eh_frame;
};

struct fde {
	uint64_t start;
	uint32_t size;
	uint32_t offset : 31, section : 1;
};

struct cfi {
	const unsigned char *identity; /* of the ELF file */
	struct cfi_section sections[2];
	VEC(struct fde) fdes; /* ascending */
};

/* An FDE with its CIE. */
struct cfi_entry {
	uint64_t start, size;
	Dwarf_CIE cie;
	struct bytes instructions;
};

void cfi_read(struct cfi *cfi, const struct debug_file *file, bool is_go);
/* How many FDEs start at or before the address. */
size_t cfi_count_below(const struct cfi *cfi, uint64_t address);
const struct fde *cfi_find(const struct cfi *cfi, uint64_t address); /* or NULL */
bool cfi_entry(const struct cfi *cfi, const struct fde *fde, struct cfi_entry *entry);

/* Where the caller's value of a register is. */
struct place {
	enum {
		PLACE_SAME,
		PLACE_UNDEFINED,
		PLACE_AT_OFFSET, /* from the CFA */
		PLACE_IS_OFFSET,
		PLACE_IN_REGISTER,
		PLACE_AT_EXPRESSION,
		PLACE_IS_EXPRESSION,
	} kind;
	union {
		int64_t number;
		struct bytes expression;
	};
};

struct cfi_row {
	uint64_t start, end;
	bool is_signal;
	int return_column;
	uint64_t cfa_register;
	int64_t cfa_offset;
	struct bytes cfa_expression; /* instead, unless it is empty */
	struct place places[DWARF_REGISTERS];
};

/* Returns whether to go on. */
typedef bool cfi_row_fn(void *context, const struct cfi_row *row);
/* Shows the rows in order. Returns false if the FDE is damaged before they have all been seen. */
bool cfi_rows(const struct cfi *cfi, const struct fde *fde, cfi_row_fn *see, void *context);
bool cfi_row_at(const struct cfi *cfi, const struct fde *fde, uint64_t address,
		struct cfi_row *row);

/* ---- program.c ---- */

#define CODE_MARGIN 32
#define STUB_SECTIONS 4

/* What the first instructions of a function do. An address is UINT64_MAX if none does that. */
struct prologue {
	uint64_t function;
	uint64_t grown; /* from here on, the return address is no longer at hand */
	uint64_t pushed, framed; /* the frame pointer is saved, and then set */
	/* Between these two, Go asks for more stack, and has done none of that. */
	uint64_t overflow, retry;
};

struct program {
	int fd;
	struct debug_file *file;
	const char *path, *root;
	const struct abi *abi;
	VEC(GElf_Phdr) segments;
	bool is_go, has_interpreter;
	struct cfi cfi;

	bool names_are_read, stubs_are_read, variables_are_read, lacked_descriptor;
	struct symtab functions, stubs, variables;
	struct symbol stub_sections[STUB_SECTIONS];
	struct debug_file *unstripped, *mini; /* they hold some of the names */

	uint64_t window_address; /* of the page in the window, plus one */
	uint8_t window[CODE_MARGIN + KT_CODE_PAGE + CODE_MARGIN];
	struct prologue prologue; /* the last one read */
};

/* Valid for CODE_MARGIN bytes on each side, until the next call. What the file lacks is zeroes. */
const uint8_t *program_code(struct program *program, uint64_t address);
/* A section's contents, or NULL if there is none of a modest size. */
Elf_Data *program_section(const struct program *program, const char *name, GElf_Shdr *header);

/* ---- go_table.c, stubs.c, and then program_names.c ---- */

void go_add_functions(struct program *program);
void stubs_locate(struct program *program);
const struct symbol *stubs_find(struct program *program, uint64_t address); /* or NULL */

/* ---- instructions.c ---- */

#define X86_PUSH_FP 0x55

bool code_returns(const struct abi *abi, const uint8_t *code);
/* The size of the locals of a frame that is on the stack but not in the frame pointer; or negative. */
int32_t code_unlinked_frame(const struct program *program, const uint8_t *code);
/* The length of the instruction if it sets the frame pointer, or else 0. */
size_t code_sets_frame(const struct program *program, const uint8_t *code);
struct prologue prologue_read(struct program *program, const struct symbol *function);

/* ---- guess.c, and then rules.c and step.c ---- */

struct guess {
	struct kt_rule rule;
	enum frame_pointer frame_pointer;
};

/* For an address that no FDE covers. */
struct guess guess_rule(struct program *program, const struct abi *abi, uint64_t address);
struct kt_rule signal_rule(const struct abi *abi);
/* The FDE whose rules hold at the address, which may move to where they are given. Or NULL. */
const struct fde *program_fde(struct program *program, uint64_t *address);

#endif
