/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_DEBUGINFO_INTERNAL_H
#define KTALLY_DEBUGINFO_INTERNAL_H

#include "debuginfo.h"

#include <elfutils/libdwfl.h>

#define DEBUG_FOLDER "/usr/lib/debug" /* where debug packages put their files */
#define LARGEST_TABLE (512 << 20)

/* ---- unpack.c ---- */

/*
 * Opens a regular file, and never waits for any other kind. What is read from `fd` is unpacked.
 * An error's number is 0 if the fault is in the contents, and its cause leaves out the path.
 */
MUST_CHECK struct error *unpack_file(const char *path, int *fd, struct stat *status);
/* The same for an xz stream within a file. */
MUST_CHECK struct error *unpack_xz_at(int from, uint64_t offset, size_t limit, int *fd);

/* ---- dwarf_bytes.c ---- */

/* Little-endian. A read past the end gives 0, and is remembered. */
struct bytes {
	const uint8_t *at, *end;
	bool has_failed;
};

uint64_t bytes_unsigned(struct bytes *bytes, size_t size);
int64_t bytes_signed(struct bytes *bytes, size_t size);
uint32_t word_at(const uint8_t *bytes);
uint64_t bytes_long_uleb(struct bytes *bytes); /* the slow path of bytes_uleb() */
int64_t bytes_sleb(struct bytes *bytes);
struct bytes bytes_take(struct bytes *bytes, uint64_t size); /* a part, to be read by itself */
struct bytes bytes_block(struct bytes *bytes); /* its length comes first */

/* Nearly all are one byte. */
static inline uint64_t bytes_uleb(struct bytes *bytes)
{
	bool is_short = !bytes->has_failed && bytes->at < bytes->end && *bytes->at < 0x80;

	return is_short ? *bytes->at++ : bytes_long_uleb(bytes);
}

/* .debug_info and so on, unpacked and relocated. */
struct dwarf_sections {
	struct bytes abbrev, info, line, line_str, str;
	bool is_big_endian;
};

/* ---- line_table.c ---- */

/* A folder or a file. */
struct line_entry {
	const char *name; /* may be NULL */
	uint64_t folder; /* of a file: always in the table */
	const struct source_place *paths; /* of a file, once source_name_place() has made them */
};

/* It holds up to the next. */
struct line_row {
	uint64_t address;
	uint32_t file, line; /* the table may have no such file */
};

typedef VEC(struct line_entry) line_entries;
typedef VEC(struct line_row) line_rows;

struct line_table {
	line_entries folders, files;
	line_rows rows; /* ascending */
};

/* `folder` is the compiler's, or NULL. Names stay in the sections. A failure leaves it empty. */
bool line_table_read(struct line_table *table, const struct dwarf_sections *sections,
		     uint64_t offset, const char *folder);
const struct line_row *line_table_find(const struct line_table *table, uint64_t address);
void line_table_release(struct line_table *table);

/* ---- debug_file.c ---- */

struct file_symbol {
	const char *name;
	uint64_t address, size;
	size_t section;
	const struct file_symbol *namesake; /* the next one */
};

/* Some addresses, and the unit or function that they belong to. */
struct die_range {
	uint64_t start, end;
	void *owner;
};

typedef VEC(struct die_range) die_ranges;
typedef VEC(Dwarf_Die) die_list;

struct unit {
	Dwarf_Die die;
	bool is_read;
	die_list function_dies;
	die_ranges functions;
	struct line_table lines;
	const char *folder; /* the compiler's working folder, or "" */
	text_list trees;
};

struct debug_file {
	const char *path, *build_id;
	int fd;
	struct stat status; /* of the file at `path`, when it was opened */
	Elf *elf;
	GElf_Ehdr header;
	Dwfl *layout; /* only for a module; it owns `elf` and `dwarf` */
	Dwfl_Module *module;
	struct debug_file *code; /* where the instructions are, if they were stripped from here */

	bool symbols_are_read;
	VEC(struct file_symbol) symbols; /* of code, ascending */
	struct hashset symbol_index; /* by name */
	bool objects_are_read;
	struct symtab objects; /* code and data */

	struct symtab functions; /* of a program's debug file */

	Dwarf *dwarf;
	struct dwarf_sections sections;
	struct debug_file *alt; /* the DWARF that dwz moved out */
	VEC(struct unit *) units; /* those that have code */
	size_t units_read;
	die_ranges unit_ranges;
	char *common_folder; /* of their sources */

	struct arena arena;
};

/* For a mapped program: reads only what is asked for, from a descriptor that it does not own. */
MUST_CHECK struct error *debug_file_begin(int fd, struct debug_file **opened);
/* Steps on from `*section`, which is NULL at first. Returns false after the last. */
bool next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header);
/* Finds a section by name, or returns NULL. */
Elf_Scn *debug_file_section(const struct debug_file *file, const char *name, GElf_Shdr *header);
const char *section_name(Elf *elf, const GElf_Shdr *header);
/* Takes a section out of the resident set. It can still be read. */
void debug_file_drop_pages(const struct debug_file *file, struct bytes section);
/* Whether a file without DWARF once had some, as far as that can be told. */
bool debug_file_was_stripped(const struct debug_file *file);

struct symbol_reader {
	Elf *elf;
	Elf_Data *symbols, *large_sections;
	size_t count, names;
	bool is_relocatable;
};

struct elf_symbol {
	const char *name; /* may be NULL */
	uint64_t address; /* in the file */
	size_t section;
	uint64_t section_flags;
	unsigned int type;
	GElf_Sym entry;
};

/* `table_type` is SHT_SYMTAB or SHT_DYNSYM. Without such a table, the count is 0. */
struct symbol_reader symbol_reader_open(Elf *elf, unsigned int table_type);
bool symbol_reader_get(const struct symbol_reader *reader, size_t index, struct elf_symbol *symbol);

/* ---- locate.c and functions.c ---- */

/* Whether the kernel could give this size for the function: it measures up to the next symbol. */
bool debug_file_has_size(struct debug_file *file, const struct file_function *function,
			 uint64_t size);
/* Whether the functions lie as in that part of a symbol table: vmlinux's for a NULL `module`. */
bool debug_file_has_layout(struct debug_file *file, const struct symtab *symtab,
			   const char *module);

#define SYMBOL_UNSIZED 'u' /* a type: the function is taken to run up to the next */

/* Returns whether there is such a table. The names stay in libelf's memory. */
bool functions_add(struct symtab *symtab, Elf *elf, unsigned int table_type);
void functions_finish(struct symtab *symtab);

/* ---- entries.c ---- */

#define DEEPEST_SCOPE 256

/* Makes the first use of the entry quicker. */
void unit_load_abbreviation(const struct debug_file *file, Dwarf_Die *unit);
/* Appends those that have code. */
void unit_find_functions(const struct debug_file *file, Dwarf_Die *unit, die_list *functions);

/* ---- dwarf.c ---- */

Dwarf *debug_file_begin_dwarf(struct debug_file *file);
/* The same, with reasons. It succeeds for a file with no DWARF, and leaves file->dwarf NULL. */
MUST_CHECK struct error *debug_file_open_dwarf(struct debug_file *file);
/* Call it once the file has its alt file, if it needs one. */
MUST_CHECK struct error *debug_file_index_units(struct debug_file *file);

/* ---- source_path.c ---- */

void source_note_unit(struct debug_file *file, struct unit *unit);
void source_find_trees(struct debug_file *file, struct unit *unit);
/* Sets the place's two paths from the number of a file in the unit's line table. */
void source_name_place(struct debug_file *file, struct unit *unit, uint64_t number,
		       struct source_place *place);

/* ---- search.c ---- */

/* What a file with the right build id must have, to end the search. */
enum search_goal {
	FIND_LINES, /* DWARF */
	FIND_NAMES, /* a symbol table; its DWARF is left unread */
	FIND_NAMES_IN_PLACE, /* the same, but no file is copied or unpacked */
	FIND_ALT_FILE, /* nothing more */
};

struct search {
	enum search_goal goal;
	struct debuginfo *debuginfo; /* NULL for FIND_NAMES_IN_PLACE */
	struct image image; /* without its sections */
	const char *release, *architecture;
	struct debug_search result;
	const char *shortage; /* the remedy, if a limit kept a file from being read */
	bool is_packaged; /* it came with the kernel */
	bool is_following_link, has_asked_servers;
	bool was_explained, gap_was_explained;
	struct arena arena;
};

struct debuginfo {
	struct debuginfo_options options;
	VEC(struct search *) searches;
	struct debug_file *preopened; /* by the resolver, for a search to take over */
	bool folders_are_listed;
	text_list folder_files; /* what might be a debug file, in the user's folders */
	struct arena arena;
};

/* Each does nothing once the search has its file. */
void search_try(struct search *search, const char *format, ...) PRINTF_LIKE(2);
void search_build_id(struct search *search, const char *root, const char *folder);
/* Follows the .gnu_debuglink of a file in `folder`, which includes the root. */
void search_debuglink(struct search *search, const char *root, const char *folder,
		      const char *link);
/* Asks once, and only if the options allow it. */
void search_servers(struct search *search);

/* The id goes into paths and URLs, and may have come from someone else's capture. */
bool search_has_sound_id(const struct search *search);
const char *search_text(struct search *search, const char *text); /* its own copy, or NULL */
void search_release(struct search *search);
/* Whether this may follow "vmlinux" or "NAME.ko": nothing, ".debug", ".zst" and the like. */
bool is_debug_ending(const char *ending);
/* Whether a path ends in a name that a file of this image could have. */
bool image_has_file_name(const struct image *image, const char *path);

/* ---- search_paths.c, debuginfod.c, advice.c and debuginfo.c ---- */

void search_this_machine(struct search *search);
void search_given_paths(struct search *search);
/* Whether the release's debug package is installed, going by its vmlinux. */
bool search_sees_debug_package(const struct search *search);
MUST_CHECK struct error *search_download(const struct search *search, char **path);
void search_explain(struct search *search);
/* The image's one search, made on first use. Without an origin, it is for names. */
struct search *search_for(struct debuginfo *debuginfo, const struct origin *origin,
			  const struct image *image);

#endif
