/* SPDX-License-Identifier: MIT */
/* Names for kernel addresses. Where the name is in doubt, a frame gets none. */
#ifndef KTALLY_KSYM_H
#define KTALLY_KSYM_H

#include "profile.h"

#define SMALLEST_PAGE 4096ULL
#define LARGEST_NOTES (64 << 10) /* of one section of ELF notes */
#define STILL_THERE UINT64_MAX /* the end time of code that has not gone */

/* ---- Symbol tables ---- */

struct symtab {
	VEC(struct symbol) symbols; /* code only, one for each address, ascending */
	VEC(struct symbol) aliases; /* all the names of those that have several, likewise */
	struct arena arena;
};

/* Reads the format of /proc/kallsyms and System.map. One whose addresses are hidden is refused. */
MUST_CHECK struct error *kallsyms_read(const char *path, struct symtab *symtab);
/* The same, but before symtab_finish(): aliases and data are still there. */
MUST_CHECK struct error *kallsyms_list(const char *path, struct symtab *symtab);
/* Whether the file shows this process zeroes for addresses. It reads only the first lines. */
bool kallsyms_is_hidden(const char *path);

/* Keeps one name for each piece of code, and works out the sizes that are 0. */
void symtab_finish(struct symtab *symtab);
/* The last symbol that starts at or before the address, however far. */
struct symbol *symtab_below(const struct symtab *symtab, uint64_t address);
const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address);
void symtab_release(struct symtab *symtab);
/* Gives a frame that has its address the symbol's name and size, and its offset in it. */
void frame_set_symbol(struct frame *frame, const struct symbol *symbol);

/* ---- The running kernel ---- */

/*
 * The identity of running code, from /sys: vmlinux for a NULL `module`. Returns false if there is
 * no such module. The image's texts go in the arena.
 */
bool image_of_running(const char *root, const char *module, struct arena *arena,
		      struct image *image);

/* Returns what printk's "%pS" gives for an address, or NULL. */
typedef const char *kernel_namer_fn(void *context, uint64_t address);

struct symbolizer_options {
	const char *root; /* put before paths in /proc and /sys: "" except in tests */
	kernel_namer_fn *namer; /* NULL to read /proc/kallsyms instead */
	uint64_t (*bpf_size)(uint64_t start); /* 0 if it does not know */
	void (*read_sideband)(void *context); /* passes any pending events to symbolizer_note() */
	void *context;
	const struct log *log;
};

struct symbolizer;

/* Warns, once, if names or addresses will be missing. */
struct symbolizer *symbolizer_new(const struct symbolizer_options *options);
void symbolizer_free(struct symbolizer *symbolizer);
/* Frames go into this profile from now on. */
void symbolizer_use_profile(struct symbolizer *symbolizer, struct profile *profile);
void symbolizer_note(struct symbolizer *symbolizer, const struct code_event *event);
/* Every sample taken before this time has been named, so code that had gone by then can go. */
void symbolizer_forget(struct symbolizer *symbolizer, uint64_t before_ns);
const struct frame *symbolizer_kernel_frame(struct symbolizer *symbolizer, uint64_t address,
					    bool is_return, struct time_span when);
/* Few kernels know the names of their variables. The symbol's texts last until the next call. */
bool symbolizer_variable(struct symbolizer *symbolizer, uint64_t address, struct symbol *symbol);
bool symbolizer_hides_addresses(const struct symbolizer *symbolizer);
/* Appends the frames in the text of /proc/TID/stack, which has names but no addresses. */
void symbolizer_proc_stack(struct symbolizer *symbolizer, const char *text, frame_list *frames);
/* Appends the frames of a kernel call chain, given leaf first. */
void symbolizer_kernel_stack(struct symbolizer *symbolizer, const uint64_t *addresses, size_t depth,
			     struct time_span when, frame_list *frames);

#endif
