// SPDX-License-Identifier: MIT
/* An ELF file: whether it is whole, its identity, its sections and its instructions. */
#include "debug.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Not 0, which is where DWARF puts the code that a linker has discarded. */
#define MODULE_BASE 0x100000

const char *debug_file_section_name(const struct debug_file *file, const GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names))
		return "";
	return elf_strptr(file->elf, names, header->sh_name) ?: "";
}

Elf_Scn *debug_file_section(const struct debug_file *file, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, header) &&
		    !strcmp(debug_file_section_name(file, header), name))
			return section;
	}
	return NULL;
}

/* libelf takes a file that ends before its section headers for one that has no sections. */
static struct error *check_whole(struct debug_file *file)
{
	uint64_t size = lseek(file->fd, 0, SEEK_END);
	const GElf_Ehdr *elf = &file->header;
	GElf_Shdr header;

	if (elf->e_shoff > size || (uint64_t)elf->e_shnum * elf->e_shentsize > size - elf->e_shoff)
		return error_new("it is truncated");
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header))
			return error_new("its section headers are corrupt");
		if (header.sh_type != SHT_NOBITS &&
		    (header.sh_offset > size || header.sh_size > size - header.sh_offset))
			return error_new("it is truncated, or its section headers are corrupt");
	}
	return NULL;
}

static const char *find_build_id(struct debug_file *file)
{
	const char *id = NULL;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; !id && (section = elf_nextscn(file->elf, section));) {
		Elf_Data *notes;

		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    (notes = elf_getdata(section, NULL)) && notes->d_buf)
			id = build_id_in_notes(notes->d_buf, notes->d_size, &file->arena);
	}
	return id;
}

/* libdwfl's own search would obey DEBUGINFOD_URLS. */
static int find_nothing(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
			const char *path, const char *link, GElf_Word crc, char **found)
{
	return -1;
}

/* A module's DWARF means nothing until its sections have addresses and it is relocated. */
static struct error *lay_out(struct debug_file *file)
{
	static const Dwfl_Callbacks callbacks = {
		.find_debuginfo = find_nothing,
		.section_address = dwfl_offline_section_address,
	};
	int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	GElf_Addr bias;

	if (copy < 0)
		return error_system(errno, "cannot keep it open");
	elf_end(TAKE(file->elf));
	file->layout = dwfl_begin(&callbacks);
	if (!file->layout)
		mem_exhausted();
	file->module = dwfl_report_elf(file->layout, "", file->path, copy, MODULE_BASE, false);
	if (file->module) {
		dwfl_report_end(file->layout, NULL, NULL);
		file->elf = dwfl_module_getelf(file->module, &bias);
	} else {
		close(copy); /* libdwfl takes it over only if it succeeds */
	}
	return file->elf ? NULL : error_new("it cannot be relocated: %s", dwfl_errmsg(-1));
}

struct error *debug_file_open(const char *path, struct debug_file **opened)
{
	AUTO(debug_file_guard) struct debug_file *file = NEW(struct debug_file);

	file->fd = -1;
	file->path = arena_text(&file->arena, path, strlen(path));
	TRY(unpack_file(path, &file->fd, &file->status));
	elf_version(EV_CURRENT);
	file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header))
		return error_new("it is not an ELF file");
	TRY(check_whole(file));
	file->build_id = find_build_id(file);
	if (file->header.e_type == ET_REL)
		TRY(lay_out(file));
	*opened = TAKE(file);
	return NULL;
}

void debug_file_free(struct debug_file *file)
{
	if (!file)
		return;
	dwarf_index_release(file);
	if (file->layout)
		dwfl_end(file->layout);
	else
		elf_end(file->elf);
	guard_close(&file->fd);
	vec_release(&file->symbols);
	vec_release(&file->objects);
	hashset_release(&file->symbol_index);
	arena_release(&file->arena);
	free(file);
}

const char *debug_file_path(const struct debug_file *file)
{
	return file->path;
}

const struct stat *debug_file_status(const struct debug_file *file)
{
	return &file->status;
}

const char *debug_file_build_id(const struct debug_file *file)
{
	return file->build_id;
}

struct symbol_reader symbol_reader_open(Elf *elf)
{
	struct symbol_reader reader = {};
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_type == SHT_SYMTAB_SHNDX)
			reader.large_sections = elf_getdata(section, NULL);
		if (header.sh_type == SHT_SYMTAB) {
			reader.symbols = elf_getdata(section, NULL);
			reader.names = header.sh_link;
		}
	}
	if (reader.symbols)
		reader.count = reader.symbols->d_size / gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT);
	return reader;
}

/* A compiler names its source in a symbol, which strip removes along with the DWARF. */
bool debug_file_was_stripped(const struct debug_file *file)
{
	struct symbol_reader reader = symbol_reader_open(file->elf);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (debug_file_section(file, ".gnu_debuglink", &header))
		return true;
	for (size_t i = 0; i < reader.count; i++) {
		if (gelf_getsym(reader.symbols, (int)i, &symbol) &&
		    GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			return false;
	}
	return true;
}

static const uint8_t *section_bytes(Elf_Scn *section, uint64_t offset, size_t size)
{
	Elf_Data *data = elf_getdata(section, NULL);

	if (!data || !data->d_buf || offset > data->d_size || size > data->d_size - offset)
		return NULL;
	return (const uint8_t *)data->d_buf + offset;
}

const uint8_t *debug_file_code(struct debug_file *file, uint64_t address, size_t size)
{
	GElf_Shdr header, twin;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    address - header.sh_addr >= header.sh_size)
			continue;
		if (header.sh_type == SHT_NOBITS && file->code)
			section = debug_file_section(file->code,
						     debug_file_section_name(file, &header), &twin);
		return section_bytes(section, address - header.sh_addr, size);
	}
	return NULL;
}
