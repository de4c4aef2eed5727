// SPDX-License-Identifier: MIT
/* An ELF file: whether it is whole, its identity, its sections, symbols and instructions. */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Not 0, which is where DWARF puts the code that a linker has discarded. */
#define MODULE_BASE 0x100000
#define ALL_TABLES (1 << 30)

bool next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header)
{
	*section = elf_nextscn(elf, *section);
	return gelf_getshdr(*section, header);
}

const char *section_name(Elf *elf, const GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return "";
	return elf_strptr(elf, names, header->sh_name) ?: "";
}

Elf_Scn *debug_file_section(const struct debug_file *file, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; next_section(file->elf, &section, header);) {
		if (!strcmp(section_name(file->elf, header), name))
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

/* A sparse file can claim any size, and libelf would allocate it. */
static bool has_modest_tables(Elf *elf)
{
	uint64_t room = ALL_TABLES;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header))
			return false;
		if (header.sh_type == SHT_STRTAB && header.sh_flags & SHF_COMPRESSED)
			return false;
		if (header.sh_type == SHT_PROGBITS || header.sh_type == SHT_NOBITS)
			continue;
		if (header.sh_size > MIN(room, LARGEST_TABLE))
			return false;
		room -= header.sh_size;
	}
	return true;
}

/* Without a count of sections in the header, libelf would believe one of up to 2^32. */
static bool has_plain_header(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return header.narrow.e_shnum || !header.narrow.e_shoff;
	return header.wide.e_shnum || !header.wide.e_shoff;
}

static const char *find_build_id(struct debug_file *file)
{
	const char *id = NULL;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; !id && next_section(file->elf, &section, &header);) {
		Elf_Data *notes;

		if (header.sh_type == SHT_NOTE && header.sh_size <= LARGEST_NOTES &&
		    (notes = elf_getdata(section, NULL)) && notes->d_buf)
			id = build_id_in_notes(notes->d_buf, notes->d_size, &file->arena);
	}
	return id;
}

static struct error *begin_elf(struct debug_file *file, int fd, Elf_Cmd access)
{
	elf_version(EV_CURRENT);
	file->elf = elf_begin(fd, access, NULL);
	return gelf_getehdr(file->elf, &file->header) ? NULL : error_new("it is not an ELF file");
}

/* The file is read, not mapped: its owner could raise SIGBUS in us by truncating it. */
struct error *debug_file_begin(int fd, struct debug_file **opened)
{
	AUTO(debug_file_guard) struct debug_file *file = NEW(struct debug_file);

	file->fd = -1;
	if (!has_plain_header(fd) || error_discard(begin_elf(file, fd, ELF_C_READ)) ||
	    !has_modest_tables(file->elf))
		return error_new("it is not a sound ELF file");
	file->build_id = find_build_id(file);
	*opened = TAKE(file);
	return NULL;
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
	TRY(begin_elf(file, file->fd, ELF_C_READ_MMAP));
	TRY(check_whole(file));
	file->build_id = find_build_id(file);
	if (file->header.e_type == ET_REL)
		TRY(lay_out(file));
	*opened = TAKE(file);
	return NULL;
}

/* A module's pages hold its relocations, and an unpacked section lies outside the mapping. */
void debug_file_drop_pages(const struct debug_file *file, struct bytes section)
{
	size_t size = 0;
	char *mapping = file->module ? NULL : elf_rawfile(file->elf, &size);
	size_t offset = (uintptr_t)section.at - (uintptr_t)mapping, lead = offset % getpagesize();

	if (mapping && offset < size)
		madvise(mapping + offset - lead, lead + (section.end - section.at), MADV_DONTNEED);
}

static void release_dwarf(struct debug_file *file)
{
	vec_for_each(unit, &file->units) {
		vec_release(&(*unit)->function_dies);
		vec_release(&(*unit)->functions);
		line_table_release(&(*unit)->lines);
		vec_release(&(*unit)->trees);
	}
	vec_release(&file->units);
	vec_release(&file->unit_ranges);
	free(file->common_folder);
	if (!file->module)
		dwarf_end(file->dwarf);
	debug_file_free(file->alt);
}

void debug_file_free(struct debug_file *file)
{
	if (!file)
		return;
	release_dwarf(file);
	if (file->layout)
		dwfl_end(file->layout);
	else
		elf_end(file->elf);
	guard_close(&file->fd);
	vec_release(&file->symbols);
	symtab_release(&file->objects);
	symtab_release(&file->functions);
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

struct symbol_reader symbol_reader_open(Elf *elf, unsigned int table_type)
{
	struct symbol_reader reader = { .elf = elf };
	GElf_Shdr header;
	GElf_Ehdr file;

	reader.is_relocatable = gelf_getehdr(elf, &file) && file.e_type == ET_REL;
	for (Elf_Scn *section = NULL; next_section(elf, &section, &header);) {
		if (header.sh_type == SHT_SYMTAB_SHNDX && table_type == SHT_SYMTAB)
			reader.large_sections = elf_getdata(section, NULL);
		if (header.sh_type == table_type) {
			reader.symbols = elf_getdata(section, NULL);
			reader.names = header.sh_link;
		}
	}
	if (reader.symbols)
		reader.count = reader.symbols->d_size / gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT);
	return reader;
}

bool symbol_reader_get(const struct symbol_reader *reader, size_t index, struct elf_symbol *symbol)
{
	GElf_Sym *entry = &symbol->entry;
	GElf_Shdr section = {};
	Elf32_Word large = 0;

	if (!gelf_getsymshndx(reader->symbols, reader->large_sections, (int)index, entry, &large))
		return false;
	symbol->name = elf_strptr(reader->elf, reader->names, entry->st_name);
	symbol->type = GELF_ST_TYPE(entry->st_info);
	symbol->section = entry->st_shndx < SHN_LORESERVE ? entry->st_shndx : large;
	gelf_getshdr(elf_getscn(reader->elf, symbol->section), &section);
	symbol->section_flags = section.sh_flags;
	symbol->address = entry->st_value + (reader->is_relocatable ? section.sh_addr : 0);
	return true;
}

/* A compiler names its source in a symbol, which strip removes along with the DWARF. */
bool debug_file_was_stripped(const struct debug_file *file)
{
	struct symbol_reader reader = symbol_reader_open(file->elf, SHT_SYMTAB);
	struct elf_symbol symbol;
	GElf_Shdr header;

	if (debug_file_section(file, ".gnu_debuglink", &header))
		return true;
	for (size_t i = 0; symbol_reader_get(&reader, i, &symbol); i++) {
		if (symbol.type == STT_FILE)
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

	for (Elf_Scn *section = NULL; next_section(file->elf, &section, &header);) {
		if (!(header.sh_flags & SHF_EXECINSTR) ||
		    address - header.sh_addr >= header.sh_size)
			continue;
		if (header.sh_type == SHT_NOBITS && file->code)
			section = debug_file_section(file->code, section_name(file->elf, &header),
						     &twin);
		return section_bytes(section, address - header.sh_addr, size);
	}
	return NULL;
}
