// SPDX-License-Identifier: MIT
/* The parts of a debug file that we read without libdw. */
#include "../../src/debuginfo/internal.h"
#include "fuzz.h"

#include <dwarf.h>
#include <sys/mman.h>
#include <unistd.h>

#define SECTION_NAMES "\0.debug_abbrev\0.debug_info"

/* The same bytes are the table and its strings. The last one picks the byte order. */
TARGET(line_table)
{
	AUTO_FREE uint8_t *copy = memcpy(mem_zeroed(size, 1), text, size);
	struct bytes all = { copy, .end = copy + size };
	struct dwarf_sections sections = { .line = all, .line_str = all, .str = all };
	AUTO(line_table_release) struct line_table table = {};

	sections.is_big_endian = size && copy[size - 1] == 0xff;
	if (!line_table_read(&table, &sections, 0, NULL))
		assert_true(!table.rows.len && !table.files.len);
	vec_for_each(file, &table.files) {
		const char *folder = table.folders.at[file->folder].name;

		assert_true(strlen(file->name ?: "") < size && strlen(folder ?: "") < size);
	}
	vec_for_each(row, &table.rows) {
		const struct line_row *found = line_table_find(&table, row->address);

		assert_true(row == table.rows.at || row[-1].address < row->address);
		assert_true(!found || found == row);
	}
}

struct wrapping {
	Elf64_Ehdr header;
	Elf64_Shdr sections[4];
	char names[sizeof(SECTION_NAMES)];
};

static int wrap_in_elf(const char *abbrev, size_t abbrev_size, const char *info, size_t info_size)
{
	const size_t abbrev_at = sizeof(struct wrapping), info_at = abbrev_at + abbrev_size;
	struct wrapping elf = {
		.header = { { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    ET_EXEC,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct wrapping, sections),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 4,
			    .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct wrapping, names),
				 .sh_size = sizeof(SECTION_NAMES) },
		.sections[2] = { 1, SHT_PROGBITS, .sh_offset = abbrev_at, .sh_size = abbrev_size },
		.sections[3] = { 15, SHT_PROGBITS, .sh_offset = info_at, .sh_size = info_size },
		.names = SECTION_NAMES,
	};
	int fd = memfd_create("entries", MFD_CLOEXEC);

	assert_int_equal(write(fd, &elf, sizeof(elf)), sizeof(elf));
	assert_int_equal(write(fd, abbrev, abbrev_size), abbrev_size);
	assert_int_equal(pwrite(fd, info, info_size, (off_t)info_at), info_size);
	return fd;
}

static void check_unit(const struct debug_file *file, Dwarf_Die *unit)
{
	die_list functions = {};

	unit_load_abbreviation(file, unit);
	unit_find_functions(file, unit, &functions);
	vec_for_each(function, &functions)
		assert_int_equal(dwarf_tag(function), DW_TAG_subprogram);
	vec_release(&functions);
}

/* The first byte says how many of the rest are abbreviations. The others are entries. */
TARGET(entries)
{
	size_t start = MIN(size, 1), split = MIN(size, 1U + (uint8_t)*text);
	AUTO_CLOSE int fd = wrap_in_elf(text + start, split - start, text + split, size - split);
	AUTO(debug_file_guard) struct debug_file *file = NULL;
	Dwarf_CU *cu = NULL;
	Dwarf_Die unit;

	assert_ok(debug_file_begin(fd, &file));
	if (error_discard(debug_file_open_dwarf(file)))
		return;
	while (!dwarf_get_units(file->dwarf, cu, &cu, NULL, NULL, &unit, NULL) && unit.addr)
		check_unit(file, &unit);
}
