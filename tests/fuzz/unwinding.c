// SPDX-License-Identifier: MIT
/* What other users' programs say about their own frames. */
#include "../../src/debuginfo/program_internal.h"
#include "../../src/usym/internal.h"
#include "fuzz.h"

#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

#define CODE 0x1000 /* where the bytes are, as code and as every table */
#define STACK 0x100000
#define MOST_CHECKED 12 /* of each table's entries */
#define MOST_SECTIONS 8

#define C_SECTIONS "\0.eh_frame\0.debug_frame\0.plt\0.rela.plt\0.gopclntab"
#define GO_SECTIONS C_SECTIONS "\0.go.buildinfo"
#define MINI_SECTIONS "\0.gnu_debugdata"

struct wrapping {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[MOST_SECTIONS];
	char names[sizeof(GO_SECTIONS)];
};

/* Each of the sections holds all the bytes. */
static int wrap_in_elf(const void *bytes, size_t size, unsigned int machine, const char *names,
		       size_t names_size)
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
			    2,
			    1 },
		.segment = { PT_LOAD, PF_R | PF_X, CODE, CODE, .p_filesz = size },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct wrapping, names),
				 .sh_size = names_size },
	};
	int fd = memfd_create("program", MFD_CLOEXEC);

	memcpy(elf.names, names, names_size);
	for (size_t name = 1; name < names_size; name += strlen(names + name) + 1)
		elf.sections[elf.header.e_shnum++] =
			(Elf64_Shdr){ name, SHT_PROGBITS, 0, CODE, CODE, .sh_size = size };
	assert_int_equal(write(fd, &elf, sizeof(elf)), sizeof(elf));
	assert_int_equal(pwrite(fd, bytes, size, CODE), size);
	return fd;
}

/* Returns the one that the kernel would follow at the address. */
static struct kt_rule check_rules(struct program *program, uint64_t address, bool guesses)
{
	rule_list rules = {};
	struct kt_rule rule;

	program_rules(program, address - address % KT_CODE_PAGE, program_is_32_bit(program),
		      guesses, &rules);
	assert_in_range(rules.len, 1, 1 << KT_SEARCH_STEPS);
	assert_int_equal(rules.at[0].start, 0);
	rule = rules.at[0];
	for (size_t i = 1; i < rules.len; i++) {
		assert_true(rules.at[i - 1].start < rules.at[i].start);
		rule = rules.at[i].start <= address % KT_CODE_PAGE ? rules.at[i] : rule;
	}
	vec_release(&rules);
	return rule;
}

static bool read_stack(void *memory, uint64_t address, void *to, size_t size)
{
	return memory_read(memory, address, to, size);
}

static bool is_code(void *memory, uint64_t address)
{
	return address & 1;
}

/* Every register points into the stack. */
static struct unwinding begin_at(const struct program *program, struct user_memory *stack,
				 uint64_t address)
{
	struct kt_snapshot head = { .is_at_leaf = true,
				    .is_32_bit = program_is_32_bit(program),
				    .cursor = { address, STACK, STACK + 16, .is_exact = true } };
	const struct abi *abi = abi_of_process(head.is_32_bit);

	for (size_t i = 0; i < KT_SAVED_REGISTERS; i++)
		head.registers[i] = STACK;
	if (abi) {
		head.registers[abi->in_kernel[abi->pc]] = address;
		head.registers[abi->in_kernel[abi->fp]] = head.cursor.fp;
	}
	return unwinding_begin(&head, (struct memory){ read_stack, is_code, stack });
}

static void check_address(struct program *program, struct user_memory *stack, uint64_t address)
{
	const struct symbol *symbol = program_symbol(program, address);
	struct unwinding unwinding = begin_at(program, stack, address);

	assert_true(!symbol || (*symbol->name && address - symbol->address < symbol->size));
	program_linkage(program, address);
	program_follows_call(program, address);
	program_is_entry(program, address);
	for (int i = 0; i < 3 && unwinding_step(&unwinding, program, address); i++)
		continue;
}

static bool fdes_overlap(const struct cfi *cfi)
{
	for (size_t i = 1; i < cfi->fdes.len; i++) {
		if (cfi->fdes.at[i].start - cfi->fdes.at[i - 1].start < cfi->fdes.at[i - 1].size)
			return true;
	}
	return false;
}

/* A stack must be the same whichever unwinder took it. */
static void check_agreement(struct program *program, struct user_memory *stack, uint64_t address,
			    struct kt_rule rule)
{
	struct unwinding unwinding = begin_at(program, stack, address);
	uint64_t cfa = (rule.kind == KT_RULE_FROM_SP ? unwinding.cursor.sp : unwinding.cursor.fp) +
		       (int64_t)rule.cfa * KT_RULE_UNIT;
	uint64_t ra = cfa + (int64_t)rule.ra * KT_RULE_UNIT, pc, fp = unwinding.cursor.fp;

	if ((rule.kind != KT_RULE_FROM_SP && rule.kind != KT_RULE_FROM_FP) || !rule.ra ||
	    fdes_overlap(&program->cfi) || !unwinding_read(&unwinding, ra, &pc) ||
	    (rule.fp && !unwinding_read(&unwinding, ra + (int64_t)rule.fp * KT_RULE_UNIT, &fp)) ||
	    !unwinding_step(&unwinding, program, address))
		return;
	assert_int_equal(unwinding.cursor.sp, cfa);
	assert_int_equal(unwinding.cursor.pc, pc & code_address_mask());
	assert_int_equal(unwinding.cursor.fp, fp);
}

static bool note_row(void *starts, const struct cfi_row *row)
{
	assert_true(row->start < row->end);
	vec_push((number_list *)starts, row->start);
	return ((number_list *)starts)->len < MOST_CHECKED;
}

static void check_fdes(struct program *program, struct user_memory *stack)
{
	number_list starts = {};

	for (size_t i = 0; i < MIN(program->cfi.fdes.len, MOST_CHECKED); i++) {
		const struct fde *fde = &program->cfi.fdes.at[i];
		uint64_t middle = fde->start + fde->size / 2;

		starts.len = 0;
		cfi_rows(&program->cfi, fde, note_row, &starts);
		vec_for_each(start, &starts)
			check_address(program, stack, *start);
		check_address(program, stack, fde->start + fde->size);
		if (i < 4)
			check_agreement(program, stack, middle,
					check_rules(program, middle, i == 3));
	}
	vec_release(&starts);
}

static void check_symbols(const struct log *log, struct program *program, struct user_memory *stack,
			  const struct symtab *symtab)
{
	AUTO(arena_release) struct arena arena = {};

	for (size_t i = 0; i < MIN(symtab->symbols.len, MOST_CHECKED); i++) {
		const struct symbol *symbol = &symtab->symbols.at[i];

		log_say(log, LOG_NOTICE, "%s", symbol_demangle(symbol->name, &arena));
		for (uint64_t offset = 0; offset < MIN(symbol->size, 6); offset++)
			check_address(program, stack, symbol->address + offset);
		check_address(program, stack, symbol->address + symbol->size);
	}
}

static void check_python(const struct log *log, struct program *program)
{
	struct user_file file = {};

	python_search(&file, program);
	if (file.python)
		log_say(log, LOG_NOTICE, "Python %s", file.python->version);
	arena_release(&file.arena);
}

/* The bytes serve as the stack too. */
static void check_program(const struct log *log, int fd, const char *bytes, size_t size)
{
	struct program *program = program_open(fd, NULL, NULL);
	struct memory_piece piece = { STACK, size, (const uint8_t *)bytes };
	struct user_memory stack = { &(struct snapshot){ NULL, &piece, 1 }, -1 };
	uint64_t address;

	if (!program)
		return;
	for (size_t i = 0; i < 32; i++)
		check_address(program, &stack, program->file->header.e_entry + i);
	for (size_t i = 0; i < STUB_SECTIONS; i++)
		program_symbol(program, program->stub_sections[i].address);
	check_fdes(program, &stack);
	check_symbols(log, program, &stack, &program->functions);
	check_symbols(log, program, &stack, &program->stubs);
	vec_for_each(segment, &program->segments) {
		program_address(program, segment->p_offset, &address);
		program_variable(program, segment->p_vaddr + segment->p_memsz - 1, true);
	}
	check_python(log, program);
	program_free(program);
}

/* The bytes are every table of one program. The last chooses the machine, and whether it is Go. */
TARGET(program)
{
	uint8_t choice = size ? text[size - 1] : 0;
	const unsigned int machines[] = { abi_of_process(false)->machine, EM_386, EM_AARCH64,
					  EM_RISCV };
	AUTO_CLOSE int fd = wrap_in_elf(text, size, machines[choice % 4], GO_SECTIONS,
					choice & 4 ? sizeof(GO_SECTIONS) : sizeof(C_SECTIONS));

	check_program(&machine->log, fd, text, size);
}

/* A whole file, since symbols, stubs and Go's tables each lead from one section to others. */
TARGET(elf)
{
	AUTO_CLOSE int fd = memfd_create("program", MFD_CLOEXEC);

	assert_int_equal(write(fd, text, size), size);
	check_program(&machine->log, fd, text, size);
}

static size_t pack(const char *bytes, size_t size, uint8_t *packed, size_t room)
{
	lzma_options_lzma options;
	lzma_filter filters[] = { { LZMA_FILTER_LZMA2, &options }, { .id = LZMA_VLI_UNKNOWN } };
	size_t used = 0;

	lzma_lzma_preset(&options, 0);
	options.dict_size = LZMA_DICT_SIZE_MIN;
	assert_int_equal(lzma_stream_buffer_encode(filters, LZMA_CHECK_CRC32, NULL,
						   (const uint8_t *)bytes, size, packed, &used,
						   room),
			 LZMA_OK);
	return used;
}

/* MiniDebugInfo. No change to packed bytes passes their checksums, so an ELF file is packed here. */
TARGET(mini)
{
	size_t room = lzma_stream_buffer_bound(size), used = size;
	AUTO_FREE uint8_t *packed = mem_zeroed(1, room);
	AUTO_CLOSE int fd = -1;

	memcpy(packed, text, size);
	if (text_starts(text, ELFMAG))
		used = pack(text, size, packed, room);
	fd = wrap_in_elf(packed, used, abi_of_process(false)->machine, MINI_SECTIONS,
			 sizeof(MINI_SECTIONS));
	check_program(&machine->log, fd, text, size);
}
