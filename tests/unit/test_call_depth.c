// SPDX-License-Identifier: MIT
/* The kernel lets BPF calls nest 8 deep, the program included. This keeps two levels in hand. */
#include "support.h"
#include "wire.h"

#include <gelf.h>

#include "ktally.skel.h"

#define DEEPEST 6

struct object {
	Elf *elf;
	Elf_Data *symbols;
	size_t symbol_count, names;
};

/* An instruction, by its section and its offset in bytes. */
struct place {
	size_t section;
	uint64_t offset;
};

static GElf_Sym symbol_at(const struct object *object, size_t index)
{
	GElf_Sym symbol;

	assert_non_null(gelf_getsym(object->symbols, (int)index, &symbol));
	return symbol;
}

static GElf_Sym function_at(const struct object *object, struct place place)
{
	for (size_t i = 0; i < object->symbol_count; i++) {
		GElf_Sym symbol = symbol_at(object, i);

		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx == place.section &&
		    symbol.st_value == place.offset)
			return symbol;
	}
	fail_msg("a call leads to no function");
	return (GElf_Sym){};
}

/* What a call's offset is counted from: the symbol of its relocation, or else the call itself. */
static struct place origin_of(const struct object *object, struct place call)
{
	GElf_Shdr header;
	GElf_Rel entry;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
		gelf_getshdr(section, &header);
		if (header.sh_type != SHT_REL || header.sh_info != call.section)
			continue;
		for (int i = 0; gelf_getrel(elf_getdata(section, NULL), i, &entry); i++) {
			GElf_Sym symbol = symbol_at(object, GELF_R_SYM(entry.r_info));

			if (entry.r_offset == call.offset)
				return (struct place){ symbol.st_shndx, symbol.st_value };
		}
	}
	return call;
}

static unsigned int deepest_below(const struct object *object, GElf_Sym function,
				  unsigned int depth, const char *callers)
{
	AUTO_FREE char *path = text_format(
		"%s %s", callers, elf_strptr(object->elf, object->names, function.st_name));
	const char *code = elf_getdata(elf_getscn(object->elf, function.st_shndx), NULL)->d_buf;
	unsigned int deepest = depth;
	struct bpf_insn insn;

	if (depth > DEEPEST)
		fail_msg("calls nest more than %d deep:%s", DEEPEST, path);
	for (uint64_t at = function.st_value; at < function.st_value + function.st_size;
	     at += sizeof(insn)) {
		struct place callee;
		unsigned int below;

		memcpy(&insn, code + at, sizeof(insn));
		if (insn.code != (BPF_JMP | BPF_CALL) || insn.src_reg != BPF_PSEUDO_CALL)
			continue;
		callee = origin_of(object, (struct place){ function.st_shndx, at });
		callee.offset += (insn.imm + 1) * sizeof(insn);
		below = deepest_below(object, function_at(object, callee), depth + 1, path);
		deepest = MAX(deepest, below);
	}
	return deepest;
}

static struct object read_object(char *bytes, size_t size)
{
	struct object object = {};
	GElf_Shdr header;

	elf_version(EV_CURRENT);
	object.elf = elf_memory(bytes, size);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(object.elf, section));) {
		if (gelf_getshdr(section, &header)->sh_type != SHT_SYMTAB)
			continue;
		object.symbols = elf_getdata(section, NULL);
		object.symbol_count = header.sh_size / header.sh_entsize;
		object.names = header.sh_link;
	}
	return object;
}

TEST(no_chain_of_calls_is_deeper_than_six)
{
	size_t size;
	const void *embedded = ktally_bpf__elf_bytes(&size);
	AUTO_FREE char *bytes = memcpy(mem_zeroed(1, size), embedded, size);
	struct object object = read_object(bytes, size);
	unsigned int deepest = 0;

	for (size_t i = 0; i < object.symbol_count; i++) {
		GElf_Sym symbol = symbol_at(&object, i);
		unsigned int depth = GELF_ST_TYPE(symbol.st_info) == STT_FUNC ?
					     deepest_below(&object, symbol, 1, "") :
					     0;

		deepest = MAX(deepest, depth);
	}
	assert_in_range(deepest, 3, DEEPEST); /* fewer would mean that calls were overlooked */
	elf_end(object.elf);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_chain_of_calls_is_deeper_than_six),
	};

	return cmocka_run_group_tests_name("call_depth", tests, NULL, NULL);
}
