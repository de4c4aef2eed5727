/* SPDX-License-Identifier: MIT */
/* A program or library that a process has mapped: its names, and how to get from it to a caller. */
#ifndef KTALLY_PROGRAM_H
#define KTALLY_PROGRAM_H

#include "code.h"

/* Addresses are the file's own, unless they are registers. Each table is read when first needed. */
struct program;

/*
 * Reads in place, from a descriptor that must outlive the result. NULL if the file is not sound.
 * A stripped one gets names from its debug file, under "/" or else under `root`, which may be NULL.
 */
struct program *program_open(int fd, const char *path, const char *root);
void program_free(struct program *program);
const char *program_build_id(const struct program *program); /* in hex, or NULL */
bool program_is_32_bit(const struct program *program);
bool program_is_go(const struct program *program);
/* The address of an offset in the file. Returns false if no code is loaded from there. */
bool program_address(const struct program *program, uint64_t offset, uint64_t *address);
bool program_read(const struct program *program, uint64_t address, void *to, size_t size);

/* ---- Names ---- */

const struct symbol *program_symbol(struct program *program, uint64_t address); /* or NULL */
/* Whether some names could not be read, for want of a descriptor. */
bool program_lacked_descriptor(const struct program *program);
/* `is_in_file` is whether the process has the address mapped from a file: .bss mostly is not. */
const struct symbol *program_variable(struct program *program, uint64_t address, bool is_in_file);
/* By its call frame information, which stripping leaves. It has no name; its size may be 0. */
struct symbol program_function(struct program *program, uint64_t address);
/* Finds a function or variable that the file exports, or has in its own symbol table. */
bool program_lookup(const struct program *program, const char *name, struct symbol *symbol);
/* Where the compiler moved the function's rare branches. Its size is 0 if there is no such place. */
struct symbol program_cold_part(struct program *program, const struct symbol *function);
/* The name that a C++ or Rust symbol has in its source, without parameters; or the symbol. */
const char *symbol_demangle(const char *symbol, struct arena *arena);

/* ---- What is known of one instruction ---- */

/* What the frame pointer holds there. */
enum frame_pointer {
	FP_UNKNOWN,
	FP_OWN, /* this function's frame */
	FP_CALLERS, /* so to follow it would skip a caller */
	FP_SPOILT,
};

struct linkage {
	enum kt_rule_kind rule;
	enum frame_pointer frame_pointer;
	bool ends_clone; /* so the rule is the parent's, and a new thread has no caller */
};

struct linkage program_linkage(struct program *program, uint64_t address);
bool program_is_entry(struct program *program, uint64_t address);
/* Whether a call could return to the address. */
bool program_follows_call(struct program *program, uint64_t address);
/* Whether the frame pointer is at a frame that the function keeps besides its own. */
bool program_has_spare_frame(struct program *program, uint64_t address);

/* ---- Unwinding. Here a NULL program stands for code that is in no file. ---- */

typedef VEC(struct kt_rule) rule_list;

/*
 * Replaces the list with the rules for the page that begins at `address`. Guesses take longer, and
 * most would be for padding, so without `guesses` they are left as KT_RULE_ASK.
 */
void program_rules(struct program *program, uint64_t address, bool is_32_bit, bool guesses,
		   rule_list *rules);

/* A process, as it was at one moment. */
struct memory {
	bool (*read)(void *context, uint64_t address, void *to, size_t size);
	bool (*is_code)(void *context, uint64_t address);
	void *context;
};

#define DWARF_REGISTERS 33

struct unwinding {
	struct kt_cursor cursor;
	struct memory memory;
	bool has_guessed; /* at the last step */
	bool lacked_memory;

	const struct abi *abi;
	uint64_t registers[DWARF_REGISTERS], known; /* with a bit for each */
};

struct unwinding unwinding_begin(const struct kt_snapshot *snapshot, struct memory memory);
/* Moves to the caller, if it can. `address` is that of the cursor's instruction, in the file. */
bool unwinding_step(struct unwinding *unwinding, struct program *program, uint64_t address);

#endif
