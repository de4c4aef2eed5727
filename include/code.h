/* SPDX-License-Identifier: MIT */
/* Code in the kernel and in processes, and word of its coming and going. */
#ifndef KTALLY_CODE_H
#define KTALLY_CODE_H

#include "base.h"
#include "unwind.h"

enum image_kind {
	IMAGE_KERNEL,
	IMAGE_MODULE,
	IMAGE_GENERATED, /* BPF programs and trampolines; a process's code that is in no file */
	IMAGE_USER, /* a program or library: its frames hold the file's addresses, not a process's */
};

struct section {
	const char *name;
	uint64_t address;
};

/* One body of code, as it was loaded. */
struct image {
	enum image_kind kind;
	const char *name; /* "vmlinux", "ext4", "bpf", "libc.so.6" */
	const char *path; /* of user code, as its process saw it; or NULL */
	const char *build_id; /* in hex, or NULL */
	const struct section *sections; /* a module's code sections, where the kernel shows them */
	size_t section_count;
};

/* The build id among some ELF notes, in hex, or NULL. */
const char *build_id_in_notes(const void *notes, size_t size, struct arena *arena);

struct symbol {
	uint64_t address, size;
	const char *name;
	const char *module; /* NULL in the core kernel */
	char type; /* nm's letter */
};

static inline bool symbol_holds(const struct symbol *symbol, uint64_t address)
{
	return address - symbol->address < symbol->size;
}

enum code_change {
	CODE_LOADED,
	CODE_UNLOADED,
	CODE_UNREPORTED, /* something came or went, but word of it was lost */
};

/* Word from the collector to the symbolizer that some code has come or gone. */
struct code_event {
	enum code_change change;
	uint64_t time_ns; /* monotonic */
	struct image image;
	uint64_t start, size;
	bool is_init; /* a module's init code, which goes without a word */
	const struct symbol *symbols; /* some may lie outside the range */
	size_t symbol_count;
	bool has_all_symbols;
};

enum process_change {
	PROCESS_FORKED,
	PROCESS_EXECUTED,
	PROCESS_MAPPED,
	PROCESS_EXITING, /* its first thread is */
	PROCESS_UNREPORTED, /* word of some changes was lost, to any process */
};

/* Executable memory. Without an inode, the path is a label such as "[vdso]". */
struct user_mapping {
	uint64_t start, end, offset;
	uint64_t device, inode;
	const char *path;
	bool follows_file; /* it is anonymous, and the rest describes the file that it would continue */
};

/* Word from the collector that a process's code has changed. */
struct process_event {
	enum process_change change;
	uint64_t time_ns; /* monotonic */
	uint64_t since_ns; /* when a loss began */
	int pid, parent;
	struct user_mapping mapping;
};

struct memory_piece {
	uint64_t address;
	size_t size;
	const uint8_t *bytes;
};

/* What the kernel's unwinder sent to the one in user space. */
struct snapshot {
	const struct kt_snapshot *head;
	const struct memory_piece *pieces;
	size_t piece_count;
};

struct word_span {
	const uint64_t *at;
	size_t len;
};

/* A user stack as the kernel counted it. */
struct user_chain {
	int pid;
	struct word_span frames; /* the program counter, then return addresses */
	uint64_t precise_pc; /* of an event that happened just before the interrupt; or 0 */
	enum kt_walk_end end;
	uint64_t snapshot; /* its number, with KT_END_SNAPSHOT */
	struct word_span python; /* kt_python_frames, the innermost first */
	bool python_is_cut;
};

/* When a row's first and last samples were taken, by the monotonic clock. */
struct time_span {
	uint64_t first_ns, last_ns;
};

#endif
