/* SPDX-License-Identifier: MIT */
/* What the files behind debuginfo.h share. */
#ifndef KTALLY_SYMBOL_DEBUG_H
#define KTALLY_SYMBOL_DEBUG_H

#include "debuginfo.h"

#include <elfutils/libdwfl.h>
#include <sys/stat.h>

#define DEBUG_FOLDER "/usr/lib/debug" /* where debug packages put their files */

/* ---- unpack.c ---- */

/*
 * Opens a regular file, and never waits for any other kind. What is read from `fd` is unpacked.
 * An error's number is 0 if the fault is in the contents, and its cause leaves out the path.
 */
MUST_CHECK struct error *unpack_file(const char *path, int *fd, struct stat *status);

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

struct unit {
	Dwarf_Die die;
	bool is_read;
	die_ranges functions;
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
	VEC(struct file_symbol) objects; /* code and data, ascending */

	bool dwarf_is_read;
	Dwarf *dwarf;
	struct debug_file *supplement; /* what dwz moved out */
	VEC(struct unit *) units; /* those that have code */
	die_ranges unit_ranges;
	char *common_folder; /* of their sources */
	struct hashset source_names; /* by libdw's own pointer */

	struct arena arena;
};

/* Finds a section by name, or returns NULL. */
Elf_Scn *debug_file_section(const struct debug_file *file, const char *name, GElf_Shdr *header);
const char *debug_file_section_name(const struct debug_file *file, const GElf_Shdr *header);
/* Whether a file without DWARF once had some, as far as that can be told. */
bool debug_file_was_stripped(const struct debug_file *file);

struct symbol_reader {
	Elf_Data *symbols, *large_sections;
	size_t count, names;
};

struct symbol_reader symbol_reader_open(Elf *elf);

/* ---- dwarf.c and supplement.c ---- */

struct search;

Dwarf *debug_file_begin_dwarf(struct debug_file *file);
/* Succeeds for a file with no DWARF, which then has no units. `search` may be NULL. */
MUST_CHECK struct error *dwarf_index(struct debug_file *file, const struct search *search);
void dwarf_index_release(struct debug_file *file);
MUST_CHECK struct error *supplement_open(struct debug_file *file, const struct search *search);

/* ---- source_path.c ---- */

void source_note_unit(struct debug_file *file, struct unit *unit);
void source_find_trees(struct debug_file *file, struct unit *unit);
/* Sets the place's two paths from libdw's name for a file of the unit. */
void source_name_place(struct debug_file *file, const struct unit *unit, const char *name,
		       struct source_place *place);

/* ---- debuginfo.c ---- */

struct search {
	struct debug_search result;
	struct debuginfo *debuginfo;
	struct image image; /* without its sections */
	const char *release, *architecture;
	bool is_for_names; /* so a symbol table will do, and DWARF is left unread */
	bool has_asked_servers;
	struct symtab names;
	const char *shortage; /* the remedy, if a limit kept a file from being read */
	bool is_packaged; /* it came with the kernel */
	bool is_following_link;
	bool was_explained, gap_was_explained;
};

struct debuginfo {
	struct debuginfo_options options;
	VEC(struct search *) searches;
	struct debug_file *presumed; /* kept for its search, so that its symbols are read once */
	bool folders_are_listed;
	text_list folder_files; /* what might be a debug file, in the user's folders */
	struct arena arena;
};

/* The image's one search of that kind, which has looked on this machine. */
struct search *search_for_names(struct debuginfo *debuginfo, const struct image *image);
/* Once, if the options allow it and the search still lacks its file. */
void search_servers(struct search *search);

/* ---- candidate.c ---- */

/* Each does nothing once the search has its file. */
void search_try(struct search *search, const char *format, ...) PRINTF_LIKE(2);
void search_record(struct search *search, const char *path, enum debug_outcome outcome,
		   const char *detail);
/* Whether this may follow "vmlinux" or "NAME.ko": nothing, ".debug", ".zst" and the like. */
bool is_debug_ending(const char *ending);
/* Whether a path ends in a name that a file of this image could have. */
bool image_has_file_name(const struct image *image, const char *path);

/* ---- places.c, debuginfod.c and advice.c ---- */

void search_this_machine(struct search *search);
void search_given_paths(struct search *search);
/* Whether the release's debug package is installed, going by its vmlinux. */
bool search_sees_debug_package(struct search *search);
void search_debuginfod(struct search *search);
MUST_CHECK struct error *search_download(const struct search *search, const char *id, char **path);
void search_explain(struct search *search);

#endif
