/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_SYMBOL_INTERNAL_H
#define KTALLY_SYMBOL_INTERNAL_H

#include "symbol.h"

/* ---- symtab.c ---- */

/* Takes symbols of every type, in any order; their names are copied. */
void symtab_add(struct symtab *symtab, const struct symbol *symbol);
/* Keeps one name for each piece of code, and works out the sizes that are 0. */
void symtab_finish(struct symtab *symtab);

/* ---- identity.c ---- */

/* The build id among some ELF notes, in hex, or NULL. */
const char *build_id_in_notes(const void *notes, size_t size, struct arena *arena);

/* ---- kernel.c: the code that is in the kernel now ---- */

struct live_kernel {
	struct symbolizer_options options;
	char *kallsyms_path;
	bool hides_addresses;
	struct symtab kallsyms; /* used only without a namer */
	bool kallsyms_is_fresh;
	struct buffer answer;
};

void live_kernel_open(struct live_kernel *kernel, const struct symbolizer_options *options);
void live_kernel_close(struct live_kernel *kernel);
/* The symbol's texts are valid until the next call. */
bool live_kernel_find(struct live_kernel *kernel, uint64_t address, struct symbol *symbol);

#endif
