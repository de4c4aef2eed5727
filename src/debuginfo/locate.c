// SPDX-License-Identifier: MIT
/*
 * From a frame to a place in a file, by the name of its function. That needs no load address, so
 * it holds under KASLR and kptr_restrict, and for a module that has since been unloaded.
 */
#include "internal.h"

#include <string.h>

static bool has_name(const void *symbol, const void *name)
{
	return !strcmp(((const struct file_symbol *)symbol)->name, name);
}

static GElf_Shdr section_header(const struct debug_file *file, size_t index)
{
	GElf_Shdr header;

	return gelf_getshdr(elf_getscn(file->elf, index), &header) ? header : (GElf_Shdr){};
}

/* Half of a kernel's symbols label the padding before a function, which never runs. */
static bool is_padding(const char *name)
{
	return text_starts(name, "__pfx_");
}

static void index_symbol(struct debug_file *file, struct file_symbol *symbol)
{
	uint64_t hash = hash_text(symbol->name);
	struct file_symbol *first = hashset_find(&file->symbol_index, hash, has_name, symbol->name);

	if (first) {
		symbol->namesake = first->namesake;
		first->namesake = symbol;
	} else {
		hashset_add(&file->symbol_index, hash, symbol);
	}
}

static void read_symbols(struct debug_file *file)
{
	struct symbol_reader reader = symbol_reader_open(file->elf, SHT_SYMTAB);
	struct elf_symbol each;

	file->symbols_are_read = true;
	for (size_t i = 0; symbol_reader_get(&reader, i, &each); i++) {
		if (each.section_flags & SHF_EXECINSTR && each.name && *each.name)
			vec_push(&file->symbols,
				 (struct file_symbol){ each.name, each.address, each.entry.st_size,
						       .section = each.section });
	}
	vec_sort_by(&file->symbols, address);
	hashset_reserve(&file->symbol_index, file->symbols.len / 2);
	vec_for_each(symbol, &file->symbols) {
		if (!is_padding(symbol->name))
			index_symbol(file, symbol);
	}
}

static const struct file_symbol *first_named(struct debug_file *file, const char *name)
{
	if (!file->symbols_are_read)
		read_symbols(file);
	return hashset_find(&file->symbol_index, hash_text(name), has_name, name);
}

static uint64_t room_in_section(const struct debug_file *file, const struct file_symbol *symbol)
{
	GElf_Shdr section = section_header(file, symbol->section);

	return section.sh_addr + section.sh_size - symbol->address;
}

/* Assembly may give no size. */
static uint64_t size_of(const struct debug_file *file, const struct file_symbol *symbol)
{
	const struct file_symbol *next = symbol, *end = file->symbols.at + file->symbols.len;

	if (symbol->size)
		return symbol->size;
	while (next < end && next->address == symbol->address)
		next++;
	if (next < end && next->section == symbol->section)
		return next->address - symbol->address;
	return room_in_section(file, symbol);
}

/* The kernel leaves some symbols out of its table, so any later one may be its "next". */
static bool may_have_size(const struct debug_file *file, const struct file_symbol *symbol,
			  uint64_t size)
{
	const struct file_symbol *next = symbol, *end = file->symbols.at + file->symbols.len;
	uint64_t limit = symbol->address + size;

	while (next < end && next->section == symbol->section && next->address < limit) {
		/* But it leaves out no function. */
		if (next->size && next->address > symbol->address)
			return false;
		next++;
	}
	if (next < end && next->section == symbol->section)
		return next->address == limit;
	return size >= symbol->size;
}

static uint64_t slide_of(const struct frame *frame, const struct file_symbol *symbol)
{
	return frame->address - frame->offset - symbol->address;
}

static bool is_placed(const struct frame *frame)
{
	return frame->address && frame->function && frame->flags & FRAME_HAS_OFFSET &&
	       !(frame->flags & FRAME_UNCERTAIN);
}

/* How far the symbol's section was moved. The sections of a module move separately. */
static bool find_slide(struct debug_file *file, const struct image *image,
		       const struct file_symbol *symbol, const struct profile *peers,
		       uint64_t *slide)
{
	GElf_Shdr section = section_header(file, symbol->section);

	for (size_t i = 0; i < image->section_count; i++) {
		if (!strcmp(image->sections[i].name, section_name(file->elf, &section))) {
			*slide = image->sections[i].address - section.sh_addr;
			return true;
		}
	}
	for (size_t i = 0; peers && i < peers->frames.len; i++) {
		const struct frame *peer = peers->frames.at[i];
		const struct file_symbol *known;

		if (peer->image != image || !is_placed(peer))
			continue;
		known = first_named(file, peer->function);
		if (known && !known->namesake &&
		    (image->kind == IMAGE_KERNEL || known->section == symbol->section)) {
			*slide = slide_of(peer, known);
			return true;
		}
	}
	return false;
}

static bool may_hold(const struct debug_file *file, const struct file_symbol *symbol,
		     const struct frame *frame)
{
	uint64_t offset = frame->offset - (frame->offset && frame->flags & FRAME_RETURN);

	/* KASLR moves the kernel by whole pages. */
	if (frame->address && frame->image->kind == IMAGE_KERNEL &&
	    slide_of(frame, symbol) % SMALLEST_PAGE)
		return false;
	return offset < room_in_section(file, symbol) &&
	       offset < MAX(size_of(file, symbol), frame->size);
}

static const struct file_symbol *choose(struct debug_file *file, const struct frame *frame,
					const struct profile *peers)
{
	const struct file_symbol *first = first_named(file, frame->function), *chosen = NULL;
	size_t count = 0;
	uint64_t slide;

	if (first && !first->namesake)
		return may_hold(file, first, frame) ? first : NULL;
	for (const struct file_symbol *symbol = first; symbol; symbol = symbol->namesake) {
		if (!may_hold(file, symbol, frame))
			continue;
		if (frame->address && find_slide(file, frame->image, symbol, peers, &slide)) {
			if (slide == slide_of(frame, symbol))
				return symbol;
		} else if (!frame->size || may_have_size(file, symbol, frame->size)) {
			chosen = symbol;
			count++;
		}
	}
	return count == 1 ? chosen : NULL;
}

bool debug_file_locate(struct debug_file *file, const struct frame *frame,
		       const struct profile *peers, struct file_function *function)
{
	const struct file_symbol *symbol =
		frame->function && frame->image ? choose(file, frame, peers) : NULL;

	if (symbol)
		*function = (struct file_function){ symbol->name, symbol->address,
						    size_of(file, symbol) };
	return symbol;
}

bool debug_file_has_size(struct debug_file *file, const struct file_function *function,
			 uint64_t size)
{
	const struct file_symbol *symbol = first_named(file, function->name);

	while (symbol && symbol->address != function->address)
		symbol = symbol->namesake;
	return symbol && may_have_size(file, symbol, size);
}

bool debug_file_has_layout(struct debug_file *file, const struct symtab *symtab, const char *module)
{
	AUTO(hashset_release)
	struct hashset anchors = {}; /* one of their symbols, by our section */
	size_t listed = 0, found = 0;

	vec_for_each(theirs, &symtab->symbols) {
		const struct file_symbol *ours;
		const struct symbol *anchor;

		if (text_compare(theirs->module, module) || is_padding(theirs->name))
			continue;
		listed++;
		ours = first_named(file, theirs->name);
		found += ours != NULL;
		if (!ours || ours->namesake)
			continue;
		anchor = hashset_get(&anchors, ours->section);
		if (!anchor)
			hashset_put(&anchors, ours->section, (void *)theirs);
		else if (theirs->address - anchor->address !=
			 ours->address - first_named(file, anchor->name)->address)
			return false;
	}
	/* A table may count a few of the linker's symbols as code that the file does not. */
	return found && listed - found <= listed / 100;
}
