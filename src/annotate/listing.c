// SPDX-License-Identifier: MIT
/* Joins a function's samples to its instructions and lines, or to as much of them as there is. */
#include "internal.h"

#include <elf.h>
#include <string.h>

#define LARGEST_FUNCTION (1 << 20)
#define ARM64_INSTRUCTION_SIZE 4
#define BYTES_SHOWN 8

PRINTF_LIKE(2) static void add_note(struct listing *listing, const char *format, ...)
{
	AUTO_BUFFER struct buffer note = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&note, format, args);
	va_end(args);
	vec_for_each(known, &listing->notes) {
		if (!strcmp(*known, note.text))
			return;
	}
	vec_push(&listing->notes, arena_text(&listing->arena, note.text, note.len));
}

static void find_lines(const struct listing *listing, uint64_t offset, source_chain *chain)
{
	chain->len = 0;
	if (offset < listing->function.size)
		debug_file_lines(listing->file, listing->function.address + offset, chain);
}

static struct listed_place list_place(struct annotator *annotator, struct listing *listing,
				      const struct source_place *place)
{
	const struct source_file *source =
		place->file ? sources_find(&annotator->sources, listing->file, place) : NULL;

	return (struct listed_place){ *place, source };
}

/* `code_offset` differs from `offset` for a return address, whose line is that of the call. */
static struct entry *add_entry(struct annotator *annotator, struct listing *listing,
			       uint64_t offset, uint64_t code_offset, const char *text)
{
	struct entry entry = { offset, .text = arena_text(&listing->arena, text, strlen(text)) };
	AUTO_SOURCE_CHAIN source_chain chain = {};
	struct listed_place *places;

	find_lines(listing, code_offset, &chain);
	entry.places = places = arena_alloc(&listing->arena, (chain.len + 1) * sizeof(*places));
	while (chain.len)
		places[entry.depth++] = list_place(annotator, listing, &chain.at[--chain.len]);
	return vec_push(&listing->entries, entry);
}

/*
 * On x86, decoding from the next byte would invent instructions. So it resumes where one is sure to
 * begin: at a sample, or where the line changes.
 */
static size_t size_of_unknown(const struct listing *listing, const struct function_code *code,
			      uint64_t offset)
{
	AUTO_SOURCE_CHAIN source_chain first = {}, next = {};
	uint64_t limit = code->function.size, end = offset + 1;

	if (code->machine == EM_AARCH64)
		return MIN(ARM64_INSTRUCTION_SIZE, limit - offset);
	vec_for_each(hit, &listing->hotspot.hits) {
		if ((*hit)->frame->offset > offset)
			limit = MIN(limit, (*hit)->frame->offset);
	}
	for (find_lines(listing, offset, &first); end < limit; end++) {
		find_lines(listing, end, &next);
		if (first.len && next.len && first.at->line != next.at->line)
			break;
	}
	return end - offset;
}

static void format_unknown(struct buffer *text, const uint8_t *bytes, size_t size)
{
	buffer_puts(text, "(not decoded)");
	for (size_t i = 0; i < MIN(size, BYTES_SHOWN); i++)
		buffer_printf(text, " %02x", bytes[i]);
	if (size > BYTES_SHOWN)
		buffer_printf(text, " ... %zu bytes", size);
}

/* Returns how many of the hits lie in the code. */
static size_t list_instructions(struct annotator *annotator, struct listing *listing,
				const struct function_code *code)
{
	const struct hotspot *hotspot = &listing->hotspot;
	AUTO_BUFFER struct buffer text = {};
	size_t next = 0;

	for (uint64_t offset = 0, size; offset < code->function.size; offset += size) {
		struct entry *entry;

		buffer_truncate(&text, 0);
		size = disassemble(annotator->disassembler, offset, &text);
		if (!size) {
			size = size_of_unknown(listing, code, offset);
			format_unknown(&text, code->bytes + offset, size);
		}
		entry = add_entry(annotator, listing, offset, offset, text.text);
		for (; next < hotspot->hits.len && hotspot->hits.at[next]->offset < offset + size;
		     next++) {
			uint64_t sampled = hotspot->hits.at[next]->frame->offset;

			entry->weight += hotspot->hits.at[next]->weight;
			entry->was_patched |= sampled != offset && sampled != offset + size;
		}
	}
	return next;
}

static void list_offsets(struct annotator *annotator, struct listing *listing, size_t first,
			 const char *text)
{
	struct entry *entry = NULL;

	for (size_t i = first; i < listing->hotspot.hits.len; i++) {
		const struct hit *hit = listing->hotspot.hits.at[i];

		if (!entry || entry->offset != hit->frame->offset)
			entry = add_entry(annotator, listing, hit->frame->offset, hit->offset,
					  text);
		entry->weight += hit->weight;
	}
}

static struct error *open_code(struct annotator *annotator, const struct listing *listing,
			       struct function_code *code)
{
	if (listing->function.size > LARGEST_FUNCTION)
		return error_new("the function is longer than the limit of 1 MiB");
	if (!function_code_open(listing->file, &listing->function, code))
		return error_new("%s holds only debug data; give --debuginfo the file that it was "
				 "split from as well, first",
				 debug_file_path(listing->file));
	if (!annotator->disassembler)
		TRY(disassembler_new(&annotator->disassembler));
	return disassembler_start(annotator->disassembler, code);
}

/* The first absent file stands for the rest, as it is usually a whole tree that is missing. */
static void note_source(struct listing *listing, const struct listed_place *listed,
			struct hashset *absent)
{
	const struct source_file *source = listed->source;

	if (source->is_absent && !hashset_get(absent, (uintptr_t)source))
		hashset_put(absent, (uintptr_t)source, (void *)source);
	if (source->problem && !(source->is_absent && absent->count > 1))
		add_note(listing, "%s", source->problem);
	else if (!source->problem && listed->place.line > source->lines.len)
		add_note(listing, "%s is shorter than it was in the build", listed->place.file);
}

/* Only of the source that has samples: a function may draw on dozens of headers. */
static void note_sources(struct listing *listing)
{
	AUTO(hashset_release) struct hashset absent = {};

	vec_for_each(entry, &listing->entries) {
		for (size_t i = 0; entry->weight > 0 && i < entry->depth; i++) {
			if (entry->places[i].source)
				note_source(listing, &entry->places[i], &absent);
		}
	}
	if (absent.count > 1)
		add_note(listing, "no source for %zu more file%s", absent.count - 1,
			 plural(absent.count - 1));
}

static bool has_lines(const struct listing *listing)
{
	vec_for_each(entry, &listing->entries) {
		if (entry->depth)
			return true;
	}
	return false;
}

static void fill_from_file(struct annotator *annotator, struct listing *listing,
			   const struct debug_search *search)
{
	AUTO(function_code_release) struct function_code code = {};
	AUTO(error_guard) struct error *error = open_code(annotator, listing, &code);

	if (error) {
		add_note(listing, "no code: %s", error->cause);
		list_offsets(annotator, listing, 0, "");
	} else {
		list_offsets(annotator, listing, list_instructions(annotator, listing, &code),
			     "(past the function's end)");
	}
	if (!search->file)
		add_note(listing, "no source: %s; %s", search->reason, search->remedy);
	else if (!has_lines(listing))
		add_note(listing, "no source: this code was built without -g");
	note_sources(listing);
}

static int compare_hits(const void *first, const void *second)
{
	const struct hit *a = *(struct hit *const *)first, *b = *(struct hit *const *)second;

	ORDER_BY(COMPARE(a->offset, b->offset));
	return COMPARE(a->frame->offset, b->frame->offset);
}

static void fill(struct annotator *annotator, struct listing *listing,
		 const struct debug_search *search)
{
	vec_sort(&listing->hotspot.hits, compare_hits);
	if (search && listing->function.size) {
		fill_from_file(annotator, listing, search);
		return;
	}
	if (!search)
		add_note(listing, "no code: it was generated at run time, and is in no file");
	else if (!listing->file)
		add_note(listing, "no code: %s; %s", search->reason, search->remedy);
	else
		add_note(listing, "no code: %s has no one function that fits; %s",
			 debug_file_path(listing->file),
			 search->remedy ?:
					  "to tell namesakes apart, record with addresses visible");
	list_offsets(annotator, listing, 0, "");
}

static struct file_function locate(struct debug_file *file, const struct frame *frame,
				   const struct profile *profile)
{
	struct file_function function = {};

	if (file && frame->image->kind == IMAGE_USER && frame->address && frame->size)
		return (struct file_function){ frame->function, frame->address - frame->offset,
					       frame->size };
	if (file)
		debug_file_locate(file, frame, profile, &function);
	return function;
}

void listings_add(struct annotator *annotator, const struct hotspot *hotspot,
		  listing_list *listings)
{
	const struct profile *profile = annotator->profile;
	const struct image *image = hotspot->frame->image;
	const struct debug_search *search =
		image->kind == IMAGE_GENERATED ?
			NULL :
			debuginfo_search(annotator->debuginfo, &profile->origin, image);
	struct debug_file *file = search ? search->file ?: search->stripped : NULL;
	size_t first = listings->len;

	vec_for_each(hit, &hotspot->hits) {
		struct file_function function = locate(file, (*hit)->frame, profile);
		size_t i = first;

		while (i < listings->len && listings->at[i].function.address != function.address)
			i++;
		if (i == listings->len)
			vec_push(listings, (struct listing){ .file = file, .function = function });
		hotspot_add(&listings->at[i].hotspot, *hit);
	}
	for (size_t i = first; i < listings->len; i++)
		fill(annotator, &listings->at[i], search);
}

void listings_release(listing_list *listings)
{
	vec_for_each(listing, listings) {
		vec_release(&listing->hotspot.hits);
		vec_release(&listing->entries);
		vec_release(&listing->notes);
		arena_release(&listing->arena);
	}
	vec_release(listings);
}
