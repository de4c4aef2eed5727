/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_KSYM_INTERNAL_H
#define KTALLY_KSYM_INTERNAL_H

#include "ksym.h"

/* ---- symtab.c ---- */

/* Takes symbols of every type, in any order; their names are copied. */
void symtab_add(struct symtab *symtab, const struct symbol *symbol);

/* ---- timeline.c ---- */

/* Code can run for a moment after the kernel has announced its going. */
#define UNLOAD_GRACE_NS (50 * NS_PER_MS)

/* The addresses that one module or BPF program held, and when. */
struct code_range {
	uint64_t start, size;
	uint64_t since_ns, until_ns;
	bool is_init;
	struct image image;
	struct symtab symbols;
};

struct timeline {
	VEC(struct code_range *) ranges;
	uint64_t changes;
	uint64_t unreported_ns; /* outside vmlinux, nothing before this can be trusted */
};

enum ownership {
	OWNER_UNCHANGED, /* whoever holds the address now held it then */
	OWNER_KNOWN,
	OWNER_UNCERTAIN,
};

void timeline_note(struct timeline *timeline, const struct code_event *event);
enum ownership timeline_find(const struct timeline *timeline, uint64_t address,
			     struct time_span when, struct code_range **owner);
void timeline_forget(struct timeline *timeline, uint64_t gone_before_ns);
void timeline_release(struct timeline *timeline);

/* ---- live_kernel.c: the code that is in the kernel now ---- */

struct live_kernel {
	struct symbolizer_options options;
	char *kallsyms_path;
	bool hides_addresses;
	struct symtab kallsyms; /* used only without a namer */
	bool kallsyms_is_stale; /* code has come that nobody described to us */
	struct buffer answer;
};

void live_kernel_open(struct live_kernel *kernel, const struct symbolizer_options *options);
void live_kernel_close(struct live_kernel *kernel);
/* The code that began at this address has gone, so our copy of kallsyms must not name it. */
void live_kernel_forget(struct live_kernel *kernel, const struct image *image, uint64_t start);
/* Reads what printk's "%pS" or "%pB" gave for the address. The symbol points into the text. */
bool parse_kernel_name(char *text, uint64_t address, struct symbol *symbol);
/* The symbol's texts are valid until the next call. */
bool live_kernel_find(struct live_kernel *kernel, uint64_t address, struct symbol *symbol);

#endif
