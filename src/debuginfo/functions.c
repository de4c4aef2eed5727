// SPDX-License-Identifier: MIT
/* The functions in a program's symbol tables, with one name for each. */
#include "internal.h"

#include <string.h>

/* An assembler's own labels, and a linker's marks at the ends of sections. */
static bool is_mark(const char *name)
{
	return name[0] == '$' || text_starts(name, ".L") || text_starts(name, "__start_") ||
	       text_starts(name, "__stop_") || text_ends(name, "etext");
}

static uint64_t rest_of_section(Elf *elf, const struct elf_symbol *symbol)
{
	GElf_Shdr header;

	if (!gelf_getshdr(elf_getscn(elf, symbol->section), &header) ||
	    symbol->address - header.sh_addr >= header.sh_size)
		return 0;
	return header.sh_addr + header.sh_size - symbol->address;
}

static bool may_be_code(const GElf_Sym *entry)
{
	int type = GELF_ST_TYPE(entry->st_info);

	return entry->st_shndx && (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

bool functions_add(struct symtab *symtab, Elf *elf, unsigned int table_type)
{
	struct symbol_reader reader = symbol_reader_open(elf, table_type);
	struct elf_symbol each;

	for (size_t i = 0; gelf_getsym(reader.symbols, (int)i, &each.entry); i++) {
		struct symbol symbol;

		if (!may_be_code(&each.entry) || !symbol_reader_get(&reader, i, &each) ||
		    !each.name || !*each.name ||
		    (each.type == STT_NOTYPE && !(each.section_flags & SHF_EXECINSTR)))
			continue;
		symbol = (struct symbol){ each.address, each.entry.st_size, .name = each.name };
		symbol.type = GELF_ST_BIND(each.entry.st_info) == STB_LOCAL ? 't' : 'T';
		if (!symbol.size) {
			symbol.type = SYMBOL_UNSIZED;
			symbol.size = is_mark(each.name) ? 0 : rest_of_section(elf, &each);
		}
		if (symbol.size)
			vec_push(&symtab->symbols, symbol);
	}
	return reader.count;
}

/* Among aliases, the one that programs call comes first: read, not __GI___libc_read. */
static bool is_better(const struct symbol *a, const struct symbol *b)
{
	return (COMPARE(a->type, b->type)				      ?:
			COMPARE(strspn(a->name, "_"), strspn(b->name, "_"))   ?:
			COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@")) ?:
			strcmp(a->name, b->name)) < 0;
}

void functions_finish(struct symtab *symtab)
{
	struct symbol *last = NULL;

	vec_sort_by(&symtab->symbols, address);
	vec_for_each(symbol, &symtab->symbols) {
		uint64_t distance = last ? symbol->address - last->address : 0;

		if (last && !distance) {
			*last = is_better(symbol, last) ? *symbol : *last;
			continue;
		}
		if (last && last->type == SYMBOL_UNSIZED)
			last->size = MIN(last->size, distance);
		else if (last && symbol->type == SYMBOL_UNSIZED && distance < last->size)
			continue; /* a label inside a function */
		last = last ? last + 1 : symtab->symbols.at;
		*last = *symbol;
	}
	symtab->symbols.len = last ? last - symtab->symbols.at + 1 : 0;
}
