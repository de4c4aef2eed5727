/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_ANNOTATE_INTERNAL_H
#define KTALLY_ANNOTATE_INTERNAL_H

#include "annotate.h"

/* ---- hotspots.c: a table's samples, by function ---- */

struct hit {
	const struct frame *frame;
	uint32_t offset; /* in the function; for a return address, within the call */
	uint64_t count;
	double weight;
};

struct hotspot {
	const struct frame *frame; /* any of its own */
	VEC(struct hit *) hits;
	uint64_t count;
	double weight;
};

struct hotspots {
	VEC(struct hotspot *) functions; /* heaviest first */
	double weight; /* of the whole table, losses included */
	uint64_t unplaced; /* samples at no known instruction */
	bool lacks_offsets; /* some of those do have a function */
	struct arena arena;
};

bool table_has_addresses(const struct table *table);
void hotspots_find(const struct table *table, struct hotspots *hotspots);
void hotspot_add(struct hotspot *hotspot, struct hit *hit);
int hotspot_compare(const struct hotspot *a, const struct hotspot *b); /* heavier first */
void hotspots_release(struct hotspots *hotspots);

/* ---- disassemble.c ---- */

struct disassembler;

MUST_CHECK struct error *disassembler_new(struct disassembler **disassembler);
void disassembler_free(struct disassembler *disassembler);
/* The code must last until the next call. Fails for an architecture that is not covered. */
MUST_CHECK struct error *disassembler_start(struct disassembler *disassembler,
					    const struct function_code *code);
/* Appends the instruction's text and returns its size, or 0 if the bytes are not understood. */
size_t disassemble(struct disassembler *disassembler, uint64_t offset, struct buffer *text);

/* ---- source.c ---- */

struct source_file {
	const char *problem; /* why it is missing or may mislead, or NULL */
	bool is_absent;
	struct buffer contents;
	text_list lines;
};

struct sources {
	const text_list *folders;
	VEC(struct source_file *) files;
	struct hashset index;
	struct arena arena;
};

MUST_CHECK struct error *sources_check_folders(const text_list *folders);
/* The file of a place that `built` gave. It has no lines if it was not found. */
struct source_file *sources_find(struct sources *sources, const struct debug_file *built,
				 const struct source_place *place);
/* Appends the line without its indentation, safe for a terminal. */
void source_add_line(const struct source_file *file, uint32_t line, struct buffer *text);
void sources_release(struct sources *sources);

/* ---- listing.c: one function, instruction by instruction ---- */

struct listed_place {
	struct source_place place;
	const struct source_file *source; /* NULL if the place has no file */
};

/* An instruction; or, without the code, an offset that has samples. */
struct entry {
	uint64_t offset;
	const char *text; /* may be "" */
	double weight;
	bool was_patched; /* a sample lies inside it */
	const struct listed_place *places; /* the real function first, then what was inlined */
	size_t depth;
};

struct listing {
	struct hotspot hotspot;
	struct debug_file *file; /* may be NULL */
	struct file_function function; /* its size is 0 unless it was found in the file */
	VEC(struct entry) entries; /* ascending */
	text_list notes; /* what is missing, and why */
	struct arena arena;
};

typedef VEC(struct listing) listing_list;

struct annotator {
	const struct profile *profile;
	struct debuginfo *debuginfo;
	const struct annotate_options *options;
	struct sources sources;
	struct disassembler *disassembler; /* NULL until it is needed */
};

/* Appends one listing; or several, where the file shows that namesakes share the hotspot. */
void listings_add(struct annotator *annotator, const struct hotspot *hotspot,
		  listing_list *listings);
void listings_release(listing_list *listings);

/* ---- print.c ---- */

void listing_print(const struct listing *listing, double table_weight,
		   const struct annotate_options *options, struct buffer *text);

#endif
