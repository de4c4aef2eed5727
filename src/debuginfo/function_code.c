// SPDX-License-Identifier: MIT
/* A function's instructions, and the names of what they refer to. */
#include "internal.h"

#include <string.h>

static int compare_symbols(const void *first, const void *second)
{
	const struct symbol *a = first, *b = second;

	ORDER_BY(COMPARE(a->address, b->address));
	ORDER_BY(COMPARE(a->size, b->size));
	return strcmp(b->name, a->name);
}

/* Unlike file->symbols, these include variables. */
static void read_objects(struct debug_file *file)
{
	struct symbol_reader reader = symbol_reader_open(file->elf, SHT_SYMTAB);
	struct elf_symbol each;

	file->objects_are_read = true;
	for (size_t i = 0; symbol_reader_get(&reader, i, &each); i++) {
		struct symbol symbol = { each.address, each.entry.st_size, .name = each.name };

		/* arm64 marks where code and data begin with "$x" and "$d". */
		if (each.section_flags & SHF_ALLOC && each.type != STT_TLS && each.name &&
		    *each.name && *each.name != '$')
			vec_push(&file->objects.symbols, symbol);
	}
	vec_sort(&file->objects.symbols, compare_symbols);
}

bool function_code_symbol(const struct function_code *code, uint64_t address,
			  struct code_target *target)
{
	struct debug_file *file = code->file;
	const struct file_function *own = &code->function;
	const struct symbol *symbol;

	if (address - own->address < own->size) {
		*target = (struct code_target){ own->name, own->address, address - own->address };
		return true;
	}
	if (!file->objects_are_read)
		read_objects(file);
	symbol = symtab_below(&file->objects, address);
	if (!symbol || address - symbol->address >= MAX(symbol->size, 1))
		return false;
	*target = (struct code_target){ symbol->name, symbol->address, address - symbol->address };
	return true;
}

/* A section of the code's own file, and where the debug file has laid it out. */
struct placed_section {
	const char *name;
	uint64_t address; /* 0 if it has none */
};

static struct placed_section place_section(const struct function_code *code, size_t index)
{
	struct placed_section placed = { .name = "" };
	GElf_Shdr header;

	if (!index || !gelf_getshdr(elf_getscn(code->unrelocated, index), &header))
		return placed;
	placed.name = section_name(code->unrelocated, &header);
	if (debug_file_section(code->file, placed.name, &header))
		placed.address = header.sh_addr;
	return placed;
}

static void add_relocations(struct function_code *code, Elf_Data *data, uint64_t base)
{
	struct symbol_reader reader = symbol_reader_open(code->unrelocated, SHT_SYMTAB);
	struct elf_symbol symbol;
	GElf_Rela entry;

	for (int i = 0; gelf_getrela(data, i, &entry); i++) {
		struct code_relocation own = { base + entry.r_offset,
					       .type = GELF_R_TYPE(entry.r_info) };
		struct placed_section section;

		if (own.address - code->function.address >= code->function.size ||
		    !symbol_reader_get(&reader, GELF_R_SYM(entry.r_info), &symbol))
			continue;
		section = place_section(code, symbol.section);
		own.target.offset = entry.r_addend;
		own.target.address = section.address ? section.address + symbol.entry.st_value : 0;
		own.is_by_section = symbol.type == STT_SECTION;
		own.target.name = own.is_by_section ? section.name : symbol.name ?: MARKER_UNKNOWN;
		vec_push(&code->relocations, own);
	}
}

/* libdwfl has applied some relocations, with addresses of its own choice, and deleted them. */
static bool read_unrelocated(struct function_code *code, const struct debug_file *holder)
{
	GElf_Shdr header, target;

	code->unrelocated = elf_begin(holder->fd, ELF_C_READ, NULL);
	for (Elf_Scn *section = NULL; next_section(code->unrelocated, &section, &header);) {
		Elf_Scn *text;
		Elf_Data *data;
		uint64_t base, start;

		if (header.sh_type != SHT_RELA)
			continue;
		text = elf_getscn(code->unrelocated, header.sh_info);
		if (!gelf_getshdr(text, &target) || !(target.sh_flags & SHF_EXECINSTR))
			continue;
		base = place_section(code, header.sh_info).address;
		start = code->function.address - base;
		if (start >= target.sh_size)
			continue;
		add_relocations(code, elf_getdata(section, NULL), base);
		data = elf_getdata(text, NULL);
		if (data && data->d_buf && start + code->function.size <= data->d_size)
			code->bytes = (const uint8_t *)data->d_buf + start;
	}
	vec_sort_by(&code->relocations, address);
	return code->unrelocated;
}

bool function_code_open(struct debug_file *file, const struct file_function *function,
			struct function_code *code)
{
	*code = (struct function_code){ file, *function, .machine = file->header.e_machine };
	code->bytes = debug_file_code(file, function->address, function->size);
	if (!code->bytes || file->header.e_type != ET_REL)
		return code->bytes;
	return read_unrelocated(code, file->code ?: file);
}

void function_code_release(struct function_code *code)
{
	elf_end(code->unrelocated);
	vec_release(&code->relocations);
}

/* x86 counts from the end of the instruction, and the addend makes up for that. */
static bool counts_from_end(const struct function_code *code, unsigned int type)
{
	return code->machine == EM_X86_64 &&
	       (type == R_X86_64_PC32 || type == R_X86_64_PLT32 || type == R_X86_64_GOTPCREL ||
		type == R_X86_64_GOTPCRELX || type == R_X86_64_REX_GOTPCRELX);
}

bool function_code_relocation(const struct function_code *code, uint64_t address, size_t size,
			      size_t nth, struct code_target *target)
{
	vec_for_each(relocation, &code->relocations) {
		uint64_t offset = relocation->target.offset;

		if (relocation->address < address)
			continue;
		if (relocation->address - address >= size)
			break;
		if (nth--)
			continue;
		if (counts_from_end(code, relocation->type))
			offset += address + size - relocation->address;
		*target = relocation->target;
		target->offset = (int64_t)offset;
		if (relocation->is_by_section && target->address &&
		    !function_code_symbol(code, target->address + offset, target))
			target->address = 0;
		return true;
	}
	return false;
}
