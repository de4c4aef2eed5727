// SPDX-License-Identifier: MIT
/* Names such as read@plt. A stub has no symbol, but jumps through a slot that a relocation names. */
#include "program_internal.h"

#include <string.h>

#define LARGEST_STUBS (16 << 20)
#define LONGEST_NAME 4096

static const char *const sections[STUB_SECTIONS] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

struct stubs {
	struct program *program;
	struct hashset slots; /* their names, by address */
	uint64_t got;
};

static bool read_relocation(Elf_Data *data, const GElf_Shdr *header, int index, GElf_Rela *entry)
{
	GElf_Rel plain;

	if (header->sh_type == SHT_RELA)
		return gelf_getrela(data, index, entry);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*entry = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

/* A slot without a symbol is filled by an indirect function, whose own symbol has the name. */
static void add_slots(struct stubs *stubs, const char *section, bool has_indirect)
{
	struct symbol_reader reader =
		WITH_MEMORY(symbol_reader_open(stubs->program->file->elf, SHT_DYNSYM));
	GElf_Shdr header;
	Elf_Data *data = program_section(stubs->program, section, &header);
	GElf_Rela entry;

	for (int i = 0; data && read_relocation(data, &header, i, &entry); i++) {
		const struct symbol *indirect = NULL;
		struct elf_symbol symbol = {};

		if (GELF_R_SYM(entry.r_info))
			symbol_reader_get(&reader, GELF_R_SYM(entry.r_info), &symbol);
		else if (has_indirect)
			indirect = symtab_find(&stubs->program->functions, entry.r_addend);
		symbol.name = indirect ? indirect->name : symbol.name;
		if (symbol.name && *symbol.name && !hashset_get(&stubs->slots, entry.r_offset))
			hashset_put(&stubs->slots, entry.r_offset, (void *)symbol.name);
	}
}

/* The slot that the eight bytes at an address jump through, if they do. */
static uint64_t slot_of(const struct stubs *stubs, const uint8_t *code, uint64_t address)
{
	uint32_t first = word_at(code), second = word_at(code + 4);
	int32_t displacement = (int32_t)word_at(code + 2);

	switch (stubs->program->file->header.e_machine) {
	case EM_X86_64: /* jmp *slot(%rip) */
		return (uint16_t)first == 0x25ff ? address + 6 + displacement : 0;
	case EM_386: /* jmp *slot(%ebx), or jmp *slot */
		if ((uint16_t)first == 0xa3ff)
			return stubs->got + displacement;
		return (uint16_t)first == 0x25ff ? (uint32_t)displacement : 0;
	case EM_AARCH64: /* adrp x16, page; ldr x17, [x16, offset] */
		if ((first & 0x9f00001f) != 0x90000010 || (second & 0xffc003ff) != 0xf9400211)
			return 0;
		return (address & ~0xfffULL) + (second >> 10 & 0xfff) * 8ULL +
		       ((int32_t)(first << 8) >> 13) * 0x4000LL + (first >> 29 & 3) * 0x1000ULL;
	case EM_RISCV: /* auipc t3, high; ld t3, low(t3) */
		if ((first & 0xfff) != 0xe17 || (second & 0xfffff) != 0xe3e03)
			return 0;
		return address + (int32_t)(first & ~0xfffU) + ((int32_t)second >> 20);
	default:
		return 0;
	}
}

static void add_stub(struct stubs *stubs, const char *target, uint64_t address, uint64_t size)
{
	AUTO_FREE char *name =
		text_format("%.*s@plt", (int)MIN(strcspn(target, "@"), LONGEST_NAME), target);

	vec_push(&stubs->program->stubs.symbols,
		 (struct symbol){ address, size,
				  arena_text(&stubs->program->stubs.arena, name, strlen(name)),
				  .type = 't' });
}

static void add_section(struct stubs *stubs, const char *name)
{
	GElf_Shdr header;
	Elf_Data *data = program_section(stubs->program, name, &header);
	uint8_t padded[32] = {};
	size_t size;

	if (!data || data->d_size > LARGEST_STUBS)
		return;
	size = header.sh_entsize == 8 || header.sh_entsize == 24 ? header.sh_entsize : 16;
	for (size_t start = 0; start + size <= data->d_size; start += size) {
		const char *target = NULL;

		memcpy(padded, (const uint8_t *)data->d_buf + start, size);
		for (size_t i = 0; i < size && !target; i++) {
			uint64_t slot = slot_of(stubs, padded + i, header.sh_addr + start + i);

			target = slot ? hashset_get(&stubs->slots, slot) : NULL;
		}
		if (target)
			add_stub(stubs, target, header.sh_addr + start, size);
	}
}

static void read_stubs(struct program *program)
{
	struct stubs stubs = { .program = program };
	GElf_Shdr header;

	if (debug_file_section(program->file, ".got.plt", &header) ||
	    debug_file_section(program->file, ".got", &header))
		stubs.got = header.sh_addr;
	add_slots(&stubs, ".rela.plt", true);
	add_slots(&stubs, ".rel.plt", false);
	if (debug_file_section(program->file, ".plt.got", &header))
		add_slots(&stubs, ".rela.dyn", false);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		add_section(&stubs, sections[i]);
	functions_finish(&program->stubs);
	hashset_release(&stubs.slots);
	program->stubs_are_read = true;
}

/* The relocations can be many, and most runs meet no stub. */
const struct symbol *stubs_find(struct program *program, uint64_t address)
{
	for (size_t i = 0; !program->stubs_are_read && i < ARRAY_SIZE(sections); i++) {
		if (symbol_holds(&program->stub_sections[i], address))
			read_stubs(program);
	}
	return symtab_find(&program->stubs, address);
}

void stubs_locate(struct program *program)
{
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (debug_file_section(program->file, sections[i], &header))
			program->stub_sections[i] =
				(struct symbol){ header.sh_addr, .size = header.sh_size };
	}
}
