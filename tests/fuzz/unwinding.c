// SPDX-License-Identifier: MIT
/* What other users' programs say about their own frames. */
#include "../../src/debuginfo/program_internal.h"
#include "../../src/usym/internal.h"
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#define CODE 0x1000 /* where the bytes are, as code and as every table */
#define STACK 0x100000
#define SECTION_NAMES "\0.eh_frame\0.debug_frame\0.plt\0.rela.plt\0.gopclntab\0.go.buildinfo"

struct wrapping {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[8];
	char names[sizeof(SECTION_NAMES)];
};

static int wrap_in_elf(const char *text, size_t size, unsigned int machine, bool is_go)
{
	struct wrapping elf = {
		.header = { { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    ET_EXEC,
			    machine,
			    EV_CURRENT,
			    CODE,
			    offsetof(struct wrapping, segment),
			    offsetof(struct wrapping, sections),
			    0,
			    sizeof(Elf64_Ehdr),
			    sizeof(Elf64_Phdr),
			    1,
			    sizeof(Elf64_Shdr),
			    7 + is_go,
			    1 },
		.segment = { PT_LOAD, PF_R | PF_X, CODE, CODE, .p_filesz = size },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct wrapping, names),
				 .sh_size = sizeof(SECTION_NAMES) },
		.names = SECTION_NAMES,
	};
	int fd = memfd_create("program", MFD_CLOEXEC);

	for (size_t i = 2, name = 1; name < sizeof(elf.names); name += strlen(elf.names + name) + 1)
		elf.sections[i++] =
			(Elf64_Shdr){ name, SHT_PROGBITS, 0, CODE, CODE, .sh_size = size };
	assert_int_equal(write(fd, &elf, sizeof(elf)), sizeof(elf));
	assert_int_equal(pwrite(fd, text, size, CODE), size);
	return fd;
}

static void check_rules(struct program *program, uint64_t address)
{
	rule_list rules = {};

	program_rules(program, address - address % KT_CODE_PAGE, false, address & 1, &rules);
	assert_in_range(rules.len, 1, 1 << KT_SEARCH_STEPS);
	assert_int_equal(rules.at[0].start, 0);
	for (size_t i = 1; i < rules.len; i++)
		assert_true(rules.at[i - 1].start < rules.at[i].start);
	vec_release(&rules);
}

static bool read_stack(void *memory, uint64_t address, void *to, size_t size)
{
	return memory_read(memory, address, to, size);
}

static bool is_code(void *memory, uint64_t address)
{
	return address & 1;
}

static void check_address(struct program *program, struct user_memory *stack, uint64_t address)
{
	struct kt_snapshot head = { .is_at_leaf = true,
				    .cursor = { address, STACK, STACK + 16, .is_exact = true } };
	const struct symbol *symbol = program_symbol(program, address);
	struct unwinding unwinding;

	assert_true(!symbol || (*symbol->name && address - symbol->address < symbol->size));
	program_linkage(program, address);
	program_follows_call(program, address);
	program_is_entry(program, address);
	for (size_t i = 0; i < KT_SAVED_REGISTERS; i++)
		head.registers[i] = STACK;
	unwinding = unwinding_begin(&head, (struct memory){ read_stack, is_code, stack });
	for (int i = 0; i < 3 && unwinding_step(&unwinding, program, address); i++)
		continue;
}

/* The last byte chooses the machine, and whether it is Go. */
TARGET(program)
{
	uint8_t choice = size ? text[size - 1] : 0;
	const unsigned int machines[] = { abi_of_process(false)->machine, EM_386, EM_AARCH64,
					  EM_RISCV };
	AUTO_CLOSE int fd = wrap_in_elf(text, size, machines[choice % 4], choice & 4);
	struct program *program = program_open(fd, "/program", NULL);
	struct memory_piece piece = { STACK, size, (const uint8_t *)text };
	struct user_memory stack = { &(struct snapshot){ NULL, &piece, 1 }, -1 };

	if (!size) {
		program_free(program);
		return;
	}
	assert_non_null(program);
	for (size_t i = 0; i < MIN(size, 32); i++)
		check_address(program, &stack, CODE + i);
	for (size_t i = 0; i < MIN(program->cfi.fdes.len, 4); i++) {
		const struct fde *fde = &program->cfi.fdes.at[i];

		check_rules(program, fde->start + i);
		check_address(program, &stack, fde->start + fde->size / 2);
		check_address(program, &stack, fde->start + fde->size);
	}
	program_free(program);
}

/* The bytes are a process's memory, from address 0. They begin with pointers to a code's parts. */
TARGET(python)
{
	struct memory_piece piece = { 0, size, (const uint8_t *)text };
	struct user_memory memory = { &(struct snapshot){ NULL, &piece, 1 }, -1 };
	struct process process = { .python = { 1, .parts = { 0, 8, 16 }, .first_line = 24 } };
	struct frame frame;
	struct image image;

	for (union kt_python_frame word = { .code_id = 9 }; word.code_id <= 13; word.code_id++) {
		process.python.minor = word.code_id;
		python_code_add(&process, &memory, 0, word.code_id);
		for (word.instruction = 0; word.instruction < 64; word.instruction++) {
			assert_true(!python_code_frame(&process, word, &frame, &image) ||
				    (strlen(frame.function) < 4 * size &&
				     text_ends(frame.file, image.name)));
		}
	}
	hashset_release(&process.python_codes);
	arena_release(&process.arena);
}
