// SPDX-License-Identifier: MIT
/* Shortcuts to the few entries of a unit that lines need. libdw still decodes those. */
#include "internal.h"

#include <dwarf.h>

#define SHORT_CODES 128 /* the abbreviations that take one byte */
#define MOST_ATTRIBUTES 32 /* libdw counts from the first to reach each */
#define READ_AHEAD 1024 /* the processor cannot foresee the strides */

/* ---- The unit's own entry ---- */

/* Returns its code. */
static uint64_t skip_abbreviation(struct bytes *table)
{
	uint64_t code = bytes_uleb(table), name, form;

	bytes_uleb(table); /* the tag */
	bytes_take(table, 1); /* whether it has children */
	do {
		name = bytes_uleb(table);
		form = bytes_uleb(table);
		if (form == DW_FORM_implicit_const)
			bytes_uleb(table);
	} while (name || form);
	return code;
}

/* gcc lists a unit's own abbreviation late, and libdw would keep all that it passes on the way. */
void unit_load_abbreviation(const struct debug_file *file, Dwarf_Die *unit)
{
	struct bytes table = file->sections.abbrev, entry = file->sections.info;
	const uint8_t *first, *each;
	uint64_t own, code;
	Dwarf_Off offset;

	if (!dwarf_cu_die(unit->cu, unit, NULL, &offset, NULL, NULL, NULL, NULL))
		return;
	bytes_take(&entry, dwarf_dieoffset(unit));
	own = bytes_uleb(&entry);
	bytes_take(&table, offset);
	first = table.at;
	do {
		each = table.at;
		code = skip_abbreviation(&table);
	} while (code && code != own);
	if (code)
		dwarf_getabbrev(unit, each - first, NULL);
}

/* ---- Its functions, among thousands of types and declarations ---- */

/*
 * How to get from an entry to its sibling. libdw takes a lock and decodes each attribute, but most
 * entries of one abbreviation are laid out alike. If both numbers are 0, these are not.
 */
struct stride {
	bool is_known;
	size_t size, sibling_at;
};

struct walk {
	die_list *functions;
	bool is_big_endian;
	struct bytes bytes; /* of the unit, from its header on */
	struct stride strides[SHORT_CODES];
};

static bool has_fixed_size(unsigned int form)
{
	switch (form) {
	case DW_FORM_data1:
	case DW_FORM_data2:
	case DW_FORM_data4:
	case DW_FORM_data8:
	case DW_FORM_flag:
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
	case DW_FORM_ref4:
	case DW_FORM_strp:
	case DW_FORM_strx1:
	case DW_FORM_strx2:
		return true;
	default:
		return false;
	}
}

static struct stride stride_between(const struct walk *walk, Dwarf_Die *die, const Dwarf_Die *next)
{
	const uint8_t *start = die->addr;
	size_t size = (const uint8_t *)next->addr - start;
	unsigned int name, form;
	Dwarf_Attribute sibling;

	for (size_t i = 0; !dwarf_getabbrevattr(die->abbrev, i, &name, &form, NULL); i++) {
		if (name == DW_AT_sibling && form == DW_FORM_ref4 && !walk->is_big_endian &&
		    dwarf_attr(die, name, &sibling))
			return (struct stride){ true, .sibling_at = sibling.valp - start };
		if (name == DW_AT_sibling || !has_fixed_size(form) || i == MOST_ATTRIBUTES)
			return (struct stride){ .is_known = true };
	}
	return (struct stride){ true, .size = dwarf_haschildren(die) ? 0 : size };
}

/* Both are offsets in the unit. Returns `at` if only libdw can go on, as at the end of a list. */
static size_t step(const struct walk *walk, size_t at)
{
	const uint8_t *unit = walk->bytes.at;
	size_t size = walk->bytes.end - unit, next = at;
	const struct stride *stride;

	if (at >= size || unit[at] >= SHORT_CODES)
		return at;
	__builtin_prefetch(unit + MIN(at + READ_AHEAD, size));
	stride = &walk->strides[unit[at]];
	if (!stride->sibling_at)
		next += stride->size;
	else if (at + stride->sibling_at + sizeof(uint32_t) <= size)
		next = word_at(unit + at + stride->sibling_at);
	return next > at && next < size && unit[next] ? next : at;
}

/* As dwarf_siblingof(), but once an entry is unwanted, so are all of its abbreviation. */
static int next_entry(struct walk *walk, Dwarf_Die *die, bool is_unwanted)
{
	uint8_t code = *(const uint8_t *)die->addr;
	size_t at, after;
	Dwarf_Die next;

	if (dwarf_siblingof(die, &next))
		return -1;
	if (is_unwanted && code < SHORT_CODES && !walk->strides[code].is_known)
		walk->strides[code] = stride_between(walk, die, &next);
	for (at = dwarf_cuoffset(&next); (after = step(walk, at)) != at;)
		at = after;
	*die = (Dwarf_Die){ (uint8_t *)next.addr + (at - dwarf_cuoffset(&next)), .cu = next.cu };
	return 0;
}

static void walk_children(struct walk *walk, Dwarf_Die *parent, int depth)
{
	bool is_unwanted = false;
	Dwarf_Die die;

	for (int end = dwarf_child(parent, &die); !end; end = next_entry(walk, &die, is_unwanted)) {
		int tag = dwarf_tag(&die);
		bool has_code = tag == DW_TAG_subprogram && (dwarf_hasattr(&die, DW_AT_low_pc) ||
							     dwarf_hasattr(&die, DW_AT_ranges));

		if (has_code)
			vec_push(walk->functions, die);
		else if (tag == DW_TAG_namespace && depth < DEEPEST_SCOPE)
			walk_children(walk, &die, depth + 1);
		is_unwanted = !has_code && tag != DW_TAG_namespace;
	}
}

void unit_find_functions(const struct debug_file *file, Dwarf_Die *unit, die_list *functions)
{
	struct walk walk = { functions, .is_big_endian = file->sections.is_big_endian };
	Dwarf_Off start = dwarf_dieoffset(unit) - dwarf_cuoffset(unit), end;
	struct bytes info = file->sections.info;

	bytes_take(&info, start);
	if (!dwarf_next_unit(file->dwarf, start, &end, NULL, NULL, NULL, NULL, NULL, NULL, NULL) &&
	    info.at + dwarf_cuoffset(unit) == unit->addr)
		walk.bytes = bytes_take(&info, end - start);
	walk_children(&walk, unit, 0);
}
