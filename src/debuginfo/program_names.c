// SPDX-License-Identifier: MIT
/* Gathers the names of a mapped program's code, from every place that has some. */
#include "program_internal.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#define LARGEST_MINI (128 << 20)
#define ENTRY_SIZE 96 /* of start-up code that has no symbol */

static bool add_functions(struct program *program, Elf *elf, unsigned int table_type)
{
	return WITH_MEMORY(functions_add(&program->functions, elf, table_type));
}

static bool add_from_debug_file(struct program *program)
{
	const char *path = program->path, *roots[] = { "", program->root }, *link = NULL;
	struct image image = { IMAGE_USER, basename(path ?: ""),
			       .build_id = program->file->build_id };
	AUTO(search_release) struct search search = { FIND_NAMES_IN_PLACE, .image = image };
	AUTO_FREE char *folder = path_folder(path ?: "");
	GElf_Shdr header;
	GElf_Word crc;

	if (path && debug_file_section(program->file, ".gnu_debuglink", &header) &&
	    header.sh_size <= LARGEST_NOTES)
		link = dwelf_elf_gnu_debuglink(program->file->elf, &crc);
	for (size_t i = 0; image.build_id && i < ARRAY_SIZE(roots) && roots[i]; i++) {
		AUTO_FREE char *rooted = text_format("%s%s", roots[i], folder);

		search_build_id(&search, roots[i], DEBUG_FOLDER);
		search_debuglink(&search, roots[i], rooted, link);
	}
	program->unstripped = TAKE(search.result.file);
	if (!program->unstripped)
		return false;
	add_functions(program, program->unstripped->elf, SHT_SYMTAB);
	/* Descriptors are scarce, and the names have been read. */
	guard_close(&program->unstripped->fd);
	return true;
}

/* MiniDebugInfo is a packed ELF file, with the functions that .dynsym lacks. */
static void add_from_mini(struct program *program)
{
	AUTO(error_guard) struct error *error = NULL;
	AUTO_CLOSE int fd = -1;
	GElf_Shdr header;

	if (!debug_file_section(program->file, ".gnu_debugdata", &header))
		return;
	error = WITH_MEMORY(unpack_xz_at(program->fd, header.sh_offset, LARGEST_MINI, &fd));
	program->lacked_descriptor = error && error->number == EMFILE;
	if (!error && !error_discard(WITH_MEMORY(debug_file_begin(fd, &program->mini))))
		add_functions(program, program->mini->elf, SHT_SYMTAB);
}

bool program_lacked_descriptor(const struct program *program)
{
	return program->lacked_descriptor;
}

/* Where names were stripped, a symbol without a size must not run on over other functions. */
static void bound_by_cfi(struct program *program)
{
	const struct cfi *cfi = &program->cfi;

	vec_for_each(symbol, &program->functions.symbols) {
		size_t next = symbol->type == SYMBOL_UNSIZED ?
				      cfi_count_below(cfi, symbol->address) :
				      SIZE_MAX;

		if (next < cfi->fdes.len)
			symbol->size =
				MIN(symbol->size, cfi->fdes.at[next].start - symbol->address);
	}
}

static void read_names(struct program *program)
{
	Elf *elf = program->file->elf;

	program->names_are_read = true;
	if (!add_functions(program, elf, SHT_SYMTAB) && !add_from_debug_file(program)) {
		add_from_mini(program);
		go_add_functions(program);
	}
	add_functions(program, elf, SHT_DYNSYM);
	functions_finish(&program->functions);
	bound_by_cfi(program);
	stubs_locate(program);
}

const struct symbol *program_symbol(struct program *program, uint64_t address)
{
	if (!program->names_are_read)
		read_names(program);
	return symtab_find(&program->functions, address) ?: stubs_find(program, address);
}

/* Snapshots wait while every program is searched for Python, and this is far quicker than each symbol. */
static bool may_have_name(const struct symbol_reader *reader, const char *name)
{
	const Elf_Data *names =
		WITH_MEMORY(elf_getdata(elf_getscn(reader->elf, reader->names), NULL));

	return names && names->d_buf && memmem(names->d_buf, names->d_size, name, strlen(name) + 1);
}

bool program_lookup(const struct program *program, const char *name, struct symbol *symbol)
{
	static const unsigned int tables[] = { SHT_DYNSYM, SHT_SYMTAB };
	GElf_Sym each;

	for (size_t table = 0; table < ARRAY_SIZE(tables); table++) {
		struct symbol_reader reader =
			WITH_MEMORY(symbol_reader_open(program->file->elf, tables[table]));

		if (!may_have_name(&reader, name))
			continue;
		for (int i = 0; gelf_getsym(reader.symbols, i, &each); i++) {
			if (!each.st_shndx ||
			    text_compare(elf_strptr(reader.elf, reader.names, each.st_name), name))
				continue;
			*symbol = (struct symbol){ each.st_value, each.st_size, .name = name };
			return true;
		}
	}
	return false;
}

/* An old linker gives a library an entry too: whatever code comes first. */
bool program_is_entry(struct program *program, uint64_t address)
{
	const GElf_Ehdr *header = &program->file->header;
	const struct symbol *symbol = program_symbol(program, address);

	if (header->e_type != ET_EXEC && !program->has_interpreter &&
	    !text_starts(basename(program->path ?: ""), "ld-"))
		return false;
	if (symbol)
		return symbol->address == header->e_entry;
	return address - header->e_entry < ENTRY_SIZE && !cfi_find(&program->cfi, address);
}

static void add_variables(struct symtab *symtab, const struct debug_file *file,
			  unsigned int table_type)
{
	struct symbol_reader reader = WITH_MEMORY(symbol_reader_open(file->elf, table_type));
	struct elf_symbol each;

	for (size_t i = 0; gelf_getsym(reader.symbols, (int)i, &each.entry); i++) {
		if (GELF_ST_TYPE(each.entry.st_info) == STT_OBJECT && each.entry.st_size &&
		    each.entry.st_shndx && WITH_MEMORY(symbol_reader_get(&reader, i, &each)) &&
		    each.name && *each.name)
			vec_push(&symtab->symbols,
				 (struct symbol){ each.address, each.entry.st_size,
						  .name = each.name });
	}
}

static void read_variables(struct program *program)
{
	if (!program->names_are_read)
		read_names(program);
	program->variables_are_read = true;
	add_variables(&program->variables, program->unstripped ?: program->file, SHT_SYMTAB);
	add_variables(&program->variables, program->file, SHT_DYNSYM);
	functions_finish(&program->variables);
}

/* No record tells of an unmapping, so other memory may be where an unloaded library's was. */
static bool has_data_at(const struct program *program, uint64_t address, bool is_in_file)
{
	vec_for_each(segment, &program->segments) {
		uint64_t inside = address - segment->p_vaddr;

		if (inside < segment->p_memsz)
			return is_in_file || inside >= segment->p_filesz;
	}
	return false;
}

const struct symbol *program_variable(struct program *program, uint64_t address, bool is_in_file)
{
	if (!has_data_at(program, address, is_in_file))
		return NULL;
	if (!program->variables_are_read)
		read_variables(program);
	return symtab_find(&program->variables, address);
}
