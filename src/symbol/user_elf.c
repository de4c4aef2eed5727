// SPDX-License-Identifier: MIT
/*
 * A program's or library's segments, functions and call frame information. The file is read, not
 * mapped: its owner could raise SIGBUS in us by truncating it.
 */
#include "user.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_TABLE (512 << 20)
#define ALL_TABLES (1 << 30)
#define LARGEST_NOTES (64 << 10)
#define MOST_SEGMENTS 256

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

static Elf *begin_elf(int fd)
{
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = has_plain_header(fd) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	if (elf && !has_modest_tables(elf))
		elf_end(TAKE(elf));
	return elf;
}

static const char *read_build_id(Elf *elf, struct arena *arena)
{
	const char *id = NULL;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; !id && (section = elf_nextscn(elf, section));) {
		Elf_Data *notes;

		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    header.sh_size <= LARGEST_NOTES && (notes = elf_getdata(section, NULL)) &&
		    notes->d_buf)
			id = build_id_in_notes(notes->d_buf, notes->d_size, arena);
	}
	return id;
}

/* Returns whether there is such a table. The names stay in libelf's memory. */
static bool add_functions(struct symtab *symtab, Elf *elf, unsigned int table_type)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header = {};
	Elf_Data *data;
	GElf_Sym entry;

	while (header.sh_type != table_type) {
		section = elf_nextscn(elf, section);
		if (!gelf_getshdr(section, &header))
			return false;
	}
	data = elf_getdata(section, NULL);
	for (int i = 0; gelf_getsym(data, i, &entry); i++) {
		int type = GELF_ST_TYPE(entry.st_info);
		struct symbol symbol = { .address = entry.st_value, .size = entry.st_size };

		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || !entry.st_shndx || !symbol.size)
			continue;
		symbol.name = elf_strptr(elf, header.sh_link, entry.st_name);
		symbol.type = GELF_ST_BIND(entry.st_info) == STB_LOCAL ? 't' : 'T';
		if (symbol.name && *symbol.name)
			vec_push(&symtab->symbols, symbol);
	}
	return true;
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

void user_elf_functions(Elf *elf, struct symtab *symtab)
{
	add_functions(symtab, elf, SHT_SYMTAB);
	drop_aliases(symtab);
}

static void try_debug_file(struct user_file *file, const char *format, ...) PRINTF_LIKE(2);
static void try_debug_file(struct user_file *file, const char *format, ...)
{
	AUTO_BUFFER struct buffer path = {};
	AUTO_CLOSE int fd = -1;
	struct stat status;
	va_list args;

	va_start(args, format);
	buffer_vprintf(&path, format, args);
	va_end(args);
	if (file->debug_elf || error_discard(file_open_regular(path.text, &fd, &status)))
		return;
	file->debug_elf = begin_elf(fd);
	if (!file->debug_elf ||
	    text_compare(read_build_id(file->debug_elf, &file->symtab.arena),
			 file->image.build_id) ||
	    !add_functions(&file->symtab, file->debug_elf, SHT_SYMTAB))
		elf_end(TAKE(file->debug_elf));
}

/* Not debuginfo_search(): that unpacks all of a file's DWARF, which takes longer than a short run. */
static void find_debug_file(struct user_file *file, const char *root, const char *link)
{
	AUTO_FREE char *folder = path_folder(file->image.path ?: "");
	const char *id = file->image.build_id;

	try_debug_file(file, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, id, id + 2);
	if (!link || strchr(link, '/') || !file->image.path)
		return;
	try_debug_file(file, "%s%s/%s", root, folder, link);
	try_debug_file(file, "%s%s/.debug/%s", root, folder, link);
	try_debug_file(file, "%s/usr/lib/debug%s/%s", root, folder, link);
}

/* The largest section of this name, or 0. */
static uint64_t section_size(Elf *elf, const char *name)
{
	uint64_t size = 0;
	GElf_Shdr header;
	size_t names;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!elf_getshdrstrndx(elf, &names) && gelf_getshdr(section, &header) &&
		    !text_compare(elf_strptr(elf, names, header.sh_name), name))
			size = MAX(size, header.sh_size);
	}
	return size;
}

static void read_functions(struct user_file *file, const char *root)
{
	const char *link = NULL;
	GElf_Word crc;

	if (!add_functions(&file->symtab, file->elf, SHT_SYMTAB) && file->image.build_id) {
		if (section_size(file->elf, ".gnu_debuglink") <= LARGEST_NOTES)
			link = dwelf_elf_gnu_debuglink(file->elf, &crc);
		find_debug_file(file, "", link);
		if (root)
			find_debug_file(file, root, link);
	}
	add_functions(&file->symtab, file->elf, SHT_DYNSYM);
	drop_aliases(&file->symtab);
}

static void read_cfi(struct user_file *file)
{
	uint64_t size = section_size(file->elf, ".eh_frame");

	/* Without that section, libdw would read the whole file. */
	if (size && size <= LARGEST_TABLE &&
	    section_size(file->elf, ".eh_frame_hdr") <= LARGEST_TABLE)
		file->cfi = dwarf_getcfi_elf(file->elf);
	file->is_go = section_size(file->elf, ".go.buildinfo");
}

void user_elf_read(struct user_file *file, const char *root)
{
	GElf_Phdr segment;
	GElf_Ehdr header;

	file->is_read = true;
	if (user_file_has_changed(file)) {
		file->failure = "it was overwritten during the run; replace it with mv instead";
		return;
	}
	file->elf = begin_elf(file->fd);
	if (!gelf_getehdr(file->elf, &header) || header.e_phnum > MOST_SEGMENTS) {
		file->failure = "it is not a sound ELF file; check it with readelf";
		return;
	}
	file->machine = header.e_machine;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			vec_push(&file->segments, segment);
	}
	file->image.build_id = read_build_id(file->elf, &file->symtab.arena);
	read_functions(file, root);
	read_cfi(file);
}

bool user_elf_address(const struct user_file *file, uint64_t offset, uint64_t *address)
{
	vec_for_each(segment, &file->segments) {
		if (offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}
