/* SPDX-License-Identifier: MIT */
/* ELF files: the search for them, their symbols and instructions, and the source lines in them. */
#ifndef KTALLY_DEBUGINFO_H
#define KTALLY_DEBUGINFO_H

#include "ksym.h"
#include "program.h"

/* ---- One ELF file ---- */

/*
 * A "file address" is one that the file's own symbols and DWARF use. A module has none until it is
 * opened, when its sections are laid out one after another.
 */
struct debug_file;
struct Elf;

/* Takes a file with or without DWARF, and one packed by gzip, xz or zstd. */
MUST_CHECK struct error *debug_file_open(const char *path, struct debug_file **file);
void debug_file_free(struct debug_file *file);
DEFINE_GUARD(debug_file)

const char *debug_file_path(const struct debug_file *file);
const struct stat *debug_file_status(const struct debug_file *file); /* when it was opened */
const char *debug_file_build_id(const struct debug_file *file); /* in hex, or NULL */

struct file_function {
	const char *name;
	uint64_t address, size;
};

/*
 * Finds the function of a frame by its name. The frame's own file address is then the function's
 * plus frame->offset. Namesakes are told apart with the help of the other frames in `peers`, which
 * may be NULL. Returns false if there is no such function, or if more than one could be meant.
 */
bool debug_file_locate(struct debug_file *file, const struct frame *frame,
		       const struct profile *peers, struct file_function *function);
/* The instructions before any patching, or NULL. A module's are partly relocated. */
const uint8_t *debug_file_code(struct debug_file *file, uint64_t address, size_t size);

/* Its texts last as long as the file. */
struct source_place {
	const char *function; /* NULL in assembly */
	const char *file; /* relative to its tree; NULL if unknown */
	const char *full_path; /* where the compiler read it */
	uint32_t line;
};

typedef VEC(struct source_place) source_chain;
#define AUTO_SOURCE_CHAIN AUTO(source_chain_release)
static inline void source_chain_release(source_chain *chain)
{
	vec_release(chain);
}

/* Replaces the chain: the innermost inlined function first, the real one last. False if empty. */
bool debug_file_lines(struct debug_file *file, uint64_t address, source_chain *chain);

/* ---- One function's instructions ---- */

/* What an instruction refers to: a symbol, or a section if no symbol covers the place. */
struct code_target {
	const char *name;
	uint64_t address; /* of the symbol; 0 if it is not in the file */
	int64_t offset;
};

struct code_relocation {
	uint64_t address;
	unsigned int type;
	struct code_target target;
	bool is_by_section;
};

struct function_code {
	struct debug_file *file;
	struct file_function function;
	unsigned int machine; /* as ELF numbers them */
	const uint8_t *bytes; /* as they were built */
	VEC(struct code_relocation) relocations; /* only in a module; ascending */
	struct Elf *unrelocated;
};

/* False if the file lacks the instructions. Call function_code_release() either way. */
bool function_code_open(struct debug_file *file, const struct file_function *function,
			struct function_code *code);
void function_code_release(struct function_code *code);
/* The nth part of this instruction that the loader fills in, from 0. Its bytes mean nothing. */
bool function_code_relocation(const struct function_code *code, uint64_t address, size_t size,
			      size_t nth, struct code_target *target);
/* The function or variable at a file address. */
bool function_code_symbol(const struct function_code *code, uint64_t address,
			  struct code_target *target);

/* ---- Finding the file for an image ---- */

struct debuginfo_options {
	const char *root; /* put before the system's paths: "" except in tests */
	text_list paths; /* more files and folders to try; the list must outlive the search */
	bool uses_debuginfod; /* without it, nothing touches the network */
	void (*progress)(void *context, const char *text); /* of a download; NULL text ends it */
	void *progress_context;
	const struct log *log;
};

/* Keeps every file that it has found open, and remembers every failure. */
struct debuginfo;

/* Fails if one of the paths does not exist. */
MUST_CHECK struct error *debuginfo_new(const struct debuginfo_options *options,
				       struct debuginfo **debuginfo);
void debuginfo_free(struct debuginfo *debuginfo);
DEFINE_GUARD(debuginfo)

/* Of several failures, the latest in this list explains the most. */
enum debug_outcome {
	DEBUG_UNRELATED, /* a file that the user named, but for some other image */
	DEBUG_ABSENT,
	DEBUG_STRIPPED,
	DEBUG_NOT_SERVED,
	DEBUG_OTHER_BUILD,
	DEBUG_FOREIGN,
	DEBUG_UNREADABLE,
	DEBUG_DAMAGED,
	DEBUG_WITHOUT_G,
	DEBUG_FOUND,
};

const char *debug_outcome_name(enum debug_outcome outcome);

struct debug_attempt {
	const char *path;
	enum debug_outcome outcome;
	const char *detail; /* may be NULL */
};

struct debug_search {
	VEC(struct debug_attempt) attempts;
	struct debug_file *file; /* has the image's build id, and DWARF; or NULL */
	struct debug_file *stripped; /* has the build id, but no DWARF; or NULL */
	const char *reason, *remedy; /* set when `file` is NULL */
};

/* Of the origin, only the kernel's release and the architecture matter. */
const struct debug_search *debuginfo_search(struct debuginfo *debuginfo,
					    const struct origin *origin, const struct image *image);
/* The search's file. If that is NULL, the log is told why, once for each image. */
struct debug_file *debuginfo_file(struct debuginfo *debuginfo, const struct origin *origin,
				  const struct image *image);

/* ---- Names for stripped programs, from the files that the options lead to ---- */

/* The function at a file address, or NULL. It never downloads, since sampling may be going on. */
const struct symbol *debuginfo_symbol(struct debuginfo *debuginfo, const struct image *image,
				      uint64_t address);
/* A new profile with names for user frames that had none, or NULL if it gains none. */
struct profile *profile_add_names(const struct profile *from, struct debuginfo *debuginfo);

/* ---- Lines for frames ---- */

/* The chain at a frame of the profile. If it is empty, the log is told why, once for each image. */
bool debuginfo_lines(struct debuginfo *debuginfo, const struct profile *profile,
		     const struct frame *frame, source_chain *chain);

/*
 * A new profile in which each `line` key is reduced to its line. With `everywhere`, stacks also
 * gain lines and inlined frames, and `addr` keys their innermost line.
 */
struct profile *profile_add_lines(const struct profile *from, struct debuginfo *debuginfo,
				  bool everywhere);

/* ---- Symbol references: the addresses and function names in a text ---- */

/* An address, or a function and an offset. Whatever was not said is 0 or NULL. */
struct symref {
	uint64_t address;
	const char *function, *module, *build_id;
	uint32_t offset, size;
	bool is_return;
	bool is_in_text; /* rather than given by itself */
};

typedef VEC(struct symref) symref_list;

/* Takes "ffffffff81234567", "func", "mod`func+1c" and "func+0x1c/0x40 [mod]". */
bool symref_parse(const char *word, struct arena *arena, struct symref *symref);
/* Appends those in a line of a call trace, or of any other text. */
void symrefs_find(const char *line, struct arena *arena, symref_list *symrefs);

/* What the lines of a text have shown so far. Zeroed, it is ready for the first. */
struct trace {
	uint64_t pc; /* a hash of the place on the last "pc :" line */
	bool is_at_first_frame;
};

/* For each line in turn, with just its references. A first frame at the pc is not a return. */
void trace_follow(struct trace *trace, const char *line, symref_list *symrefs);

struct resolver;

/* For the running kernel if `kallsyms` is NULL. Frames go into the profile. */
MUST_CHECK struct error *resolver_new(const char *kallsyms, struct debuginfo *debuginfo,
				      struct profile *profile, struct resolver **resolver);
void resolver_free(struct resolver *resolver);
DEFINE_GUARD(resolver)
/* Appends a frame for each function that could be meant, or fails if there is none. */
MUST_CHECK struct error *resolver_find(struct resolver *resolver, const struct symref *symref,
				       frame_list *frames);
/* As debuginfo_lines(), but gives none if the reference shows that it came from another build. */
void resolver_lines(struct resolver *resolver, const struct symref *symref,
		    const struct frame *frame, source_chain *chain);

#endif
