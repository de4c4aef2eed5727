// SPDX-License-Identifier: MIT
/*
 * From a file address to its line and inlined functions. It descends through the entries that hold
 * the address; dwarf_getscopes() would search the unit again for each inlined function's origin.
 */
#include "internal.h"

#include <dwarf.h>
#include <errno.h>

/* How many between drops of pages. Indexing goes in order; reading may map a huge page or two. */
#define UNITS_INDEXED 128
#define UNITS_READ 4

static int compare_ranges(const void *first, const void *second)
{
	const struct die_range *a = first, *b = second;

	ORDER_BY(COMPARE(a->start, b->start));
	return COMPARE(a->end, b->end);
}

/* Returns whether the entry has any code. */
static bool add_ranges(die_ranges *ranges, Dwarf_Die *die, void *owner)
{
	size_t before = ranges->len;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (start && start < end)
			vec_push(ranges, (struct die_range){ start, end, owner });
	}
	return ranges->len > before;
}

static void *owner_of(const die_ranges *ranges, uint64_t address)
{
	size_t count = vec_count_up_to(ranges, start, address);

	return count && address < ranges->at[count - 1].end ? ranges->at[count - 1].owner : NULL;
}

/* The kernel maps the neighbours of each page, so a little of every unit is most of the file. */
static void drop_pages(const struct debug_file *file)
{
	debug_file_drop_pages(file, file->sections.info);
	debug_file_drop_pages(file, file->sections.line);
}

Dwarf *debug_file_begin_dwarf(struct debug_file *file)
{
	Dwarf_Addr bias;

	file->dwarf = file->module ? dwfl_module_getdwarf(file->module, &bias) :
				     dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (file->dwarf)
		dwarf_new_oom_handler(file->dwarf, mem_exhausted);
	return file->dwarf;
}

struct error *debug_file_index_units(struct debug_file *file)
{
	Dwarf_CU *cu = NULL;
	Dwarf_Die die;
	int status;

	while (!(status = dwarf_get_units(file->dwarf, cu, &cu, NULL, NULL, &die, NULL))) {
		struct unit *unit = ARENA_NEW(&file->arena, struct unit);

		if (die.addr)
			unit_load_abbreviation(file, &die);
		if (!die.addr || dwarf_tag(&die) == DW_TAG_invalid)
			return error_new("its DWARF is corrupt");
		unit->die = die;
		if (add_ranges(&file->unit_ranges, &die, unit)) {
			vec_push(&file->units, unit);
			source_note_unit(file, unit);
			if (file->units.len % UNITS_INDEXED == 0)
				drop_pages(file);
		}
	}
	vec_sort(&file->unit_ranges, compare_ranges);
	return status < 0 ? error_new("its DWARF is corrupt: %s", dwarf_errmsg(-1)) : NULL;
}

/* libdw would leave out a section that it has no memory to unpack, and find the rest corrupt. */
static struct error *unpack_sections(const struct debug_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; next_section(file->elf, &section, &header);) {
		errno = 0;
		if (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0 &&
		    errno == ENOMEM)
			return error_system(ENOMEM, "cannot unpack its DWARF");
	}
	return NULL;
}

/* `name` is what follows ".debug_", or ".zdebug_" if it was packed in GNU's old way. */
static Elf_Scn *dwarf_section(const struct debug_file *file, const char *name, GElf_Shdr *header)
{
	AUTO_FREE char *plain = text_format(".debug_%s", name);
	AUTO_FREE char *packed = text_format(".zdebug_%s", name);
	Elf_Scn *section = debug_file_section(file, plain, header);

	return section ?: debug_file_section(file, packed, header);
}

/* Once libdw has begun, a section is relocated, and is unpacked unless it is corrupt. */
static struct bytes dwarf_bytes(const struct debug_file *file, const char *name)
{
	static const uint8_t nothing[1];
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(dwarf_section(file, name, &header), NULL);

	if (!data || !data->d_buf || header.sh_flags & SHF_COMPRESSED)
		return (struct bytes){ nothing, .end = nothing };
	return (struct bytes){ data->d_buf, .end = (const uint8_t *)data->d_buf + data->d_size };
}

struct error *debug_file_open_dwarf(struct debug_file *file)
{
	GElf_Shdr header;

	if (!dwarf_section(file, "info", &header))
		return NULL;
	TRY(unpack_sections(file));
	if (!debug_file_begin_dwarf(file))
		return error_new("its DWARF cannot be read: %s",
				 file->module ? dwfl_errmsg(-1) : dwarf_errmsg(-1));
	file->sections = (struct dwarf_sections){
		.abbrev = dwarf_bytes(file, "abbrev"),
		.info = dwarf_bytes(file, "info"),
		.line = dwarf_bytes(file, "line"),
		.line_str = dwarf_bytes(file, "line_str"),
		.str = dwarf_bytes(file, "str"),
		.is_big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB,
	};
	return NULL;
}

#define for_each_child(child, parent) \
	for (int end_ = dwarf_child(parent, child); !end_; end_ = dwarf_siblingof(child, child))

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name, Dwarf_Word fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? fallback : number;
}

static void read_unit(struct debug_file *file, struct unit *unit)
{
	Dwarf_Attribute folder;

	unit->is_read = true;
	if (file->units_read++ % UNITS_READ == 0)
		drop_pages(file);
	if (!line_table_read(&unit->lines, &file->sections,
			     number_of(&unit->die, DW_AT_stmt_list, UINT64_MAX),
			     dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &folder))))
		return;
	unit_find_functions(file, &unit->die, &unit->function_dies);
	vec_for_each(die, &unit->function_dies)
		add_ranges(&unit->functions, die, die);
	vec_sort(&unit->functions, compare_ranges);
	source_find_trees(file, unit);
}

/* Moves `scope` to the inlined call within it that holds the address. */
static bool enter_inlined(Dwarf_Die *scope, uint64_t address, int depth)
{
	Dwarf_Die die;

	for_each_child(&die, scope) {
		int tag = dwarf_tag(&die);
		bool is_found = false;

		if (tag == DW_TAG_inlined_subroutine) {
			is_found = dwarf_haspc(&die, address) > 0;
		} else if (tag == DW_TAG_lexical_block && depth < DEEPEST_SCOPE) {
			/* gcc's ranges for a block do not always cover the calls in it. */
			is_found = enter_inlined(&die, address, depth + 1);
		}
		if (is_found) {
			*scope = die;
			return true;
		}
	}
	return false;
}

/* The chain holds the innermost line. This names its function, and adds each call that inlined it. */
static void add_inlined_calls(struct debug_file *file, struct unit *unit, Dwarf_Die scope,
			      uint64_t address, int depth, source_chain *chain)
{
	struct source_place call = { .function = dwarf_diename(&scope) };

	if (depth == DEEPEST_SCOPE || !enter_inlined(&scope, address, 0)) {
		chain->at[0].function = call.function;
		return;
	}
	add_inlined_calls(file, unit, scope, address, depth + 1, chain);
	call.line = number_of(&scope, DW_AT_call_line, 0);
	source_name_place(file, unit, number_of(&scope, DW_AT_call_file, UINT64_MAX), &call);
	vec_push(chain, call);
}

bool debug_file_lines(struct debug_file *file, uint64_t address, source_chain *chain)
{
	struct unit *unit = owner_of(&file->unit_ranges, address);
	struct source_place place = {};
	const struct line_row *row;
	Dwarf_Die *function;

	chain->len = 0;
	if (unit && !unit->is_read)
		read_unit(file, unit);
	row = unit ? line_table_find(&unit->lines, address) : NULL;
	if (!row)
		return false;
	place.line = row->line;
	source_name_place(file, unit, row->file, &place);
	vec_push(chain, place);
	function = owner_of(&unit->functions, address);
	if (function)
		add_inlined_calls(file, unit, *function, address, 0, chain);
	return true;
}
