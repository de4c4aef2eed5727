// SPDX-License-Identifier: MIT
/* A mapped program's or library's segments, functions and call frame information. */
#include "internal.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#define MOST_SEGMENTS 256

/* Returns whether there is such a table. The names stay in libelf's memory. */
static bool add_functions(struct symtab *symtab, Elf *elf, unsigned int table_type)
{
	struct symbol_reader reader = symbol_reader_open(elf, table_type);
	struct elf_symbol each;

	for (size_t i = 0; symbol_reader_get(&reader, i, &each); i++) {
		struct symbol symbol = { each.address, each.entry.st_size, .name = each.name };

		symbol.type = GELF_ST_BIND(each.entry.st_info) == STB_LOCAL ? 't' : 'T';
		if ((each.type == STT_FUNC || each.type == STT_GNU_IFUNC) && each.entry.st_shndx &&
		    symbol.size && symbol.name && *symbol.name)
			vec_push(&symtab->symbols, symbol);
	}
	return reader.count;
}

/* Among aliases, the one that programs call comes first: read, not __GI___libc_read. */
static int compare_functions(const void *first, const void *second)
{
	const struct symbol *a = first, *b = second;

	ORDER_BY(COMPARE(a->address, b->address));
	ORDER_BY(COMPARE(a->type, b->type));
	ORDER_BY(COMPARE(strspn(a->name, "_"), strspn(b->name, "_")));
	ORDER_BY(COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@")));
	return strcmp(a->name, b->name);
}

static void drop_aliases(struct symtab *symtab)
{
	struct symbol *all = symtab->symbols.at;
	size_t kept = 0;

	vec_sort(&symtab->symbols, compare_functions);
	for (size_t i = 0; i < symtab->symbols.len; i++) {
		if (!kept || all[kept - 1].address != all[i].address)
			all[kept++] = all[i];
	}
	symtab->symbols.len = kept;
}

void program_read_functions(struct debug_file *file)
{
	add_functions(&file->functions, file->elf, SHT_SYMTAB);
	drop_aliases(&file->functions);
}

/* The largest section of this name, or 0. */
static uint64_t section_size(const struct debug_file *file, const char *name)
{
	uint64_t size = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; next_section(file->elf, &section, &header);) {
		if (!strcmp(section_name(file->elf, &header), name))
			size = MAX(size, header.sh_size);
	}
	return size;
}

static void add_stripped_functions(struct debug_file *file, const char *path, const char *root)
{
	struct image image = { IMAGE_USER, basename(path ?: ""), .build_id = file->build_id };
	AUTO(search_release) struct search search = { FIND_NAMES_IN_PLACE, .image = image };
	const char *roots[] = { "", root }, *link = NULL;
	AUTO_FREE char *folder = path_folder(path ?: "");
	GElf_Word crc;

	if (path && section_size(file, ".gnu_debuglink") <= LARGEST_NOTES)
		link = dwelf_elf_gnu_debuglink(file->elf, &crc);
	for (size_t i = 0; i < ARRAY_SIZE(roots) && roots[i]; i++) {
		AUTO_FREE char *rooted = text_format("%s%s", roots[i], folder);

		search_build_id(&search, roots[i], DEBUG_FOLDER);
		search_debuglink(&search, roots[i], rooted, link);
	}
	file->unstripped = TAKE(search.result.file);
	if (!file->unstripped)
		return;
	add_functions(&file->functions, file->unstripped->elf, SHT_SYMTAB);
	guard_close(
		&file->unstripped->fd); /* descriptors are scarce, and the names have been read */
}

static void read_cfi(struct debug_file *file)
{
	uint64_t size = section_size(file, ".eh_frame");

	/* Without that section, libdw would read the whole file. */
	if (size && size <= LARGEST_TABLE && section_size(file, ".eh_frame_hdr") <= LARGEST_TABLE)
		file->cfi = dwarf_getcfi_elf(file->elf);
	file->is_go = section_size(file, ".go.buildinfo");
}

struct debug_file *program_open(int fd, const char *path, const char *root)
{
	AUTO(debug_file_guard) struct debug_file *file = NULL;

	if (error_discard(debug_file_begin(fd, &file)) || file->header.e_phnum > MOST_SEGMENTS)
		return NULL;
	if (!add_functions(&file->functions, file->elf, SHT_SYMTAB) && file->build_id)
		add_stripped_functions(file, path, root);
	add_functions(&file->functions, file->elf, SHT_DYNSYM);
	drop_aliases(&file->functions);
	read_cfi(file);
	return TAKE(file);
}

unsigned int program_machine(const struct debug_file *file)
{
	return file->header.e_machine;
}

bool program_address(const struct debug_file *file, uint64_t offset, uint64_t *address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    offset - segment.p_offset < segment.p_filesz) {
			*address = offset - segment.p_offset + segment.p_vaddr;
			return true;
		}
	}
	return false;
}

const struct symbol *program_symbol(const struct debug_file *file, uint64_t address)
{
	return symtab_find(&file->functions, address);
}
