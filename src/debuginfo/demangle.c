// SPDX-License-Identifier: MIT
/* C++ and Rust names, by libiberty. */
#include "debuginfo.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares one of its own */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#define LONGEST_NAME 4096

struct output {
	char text[LONGEST_NAME];
	size_t len;
	jmp_buf too_long;
};

/* Back references let a short symbol stand for terabytes, and there is no other way to stop. */
static void add_piece(const char *piece, size_t size, void *context)
{
	struct output *output = context;

	if (size > LONGEST_NAME - output->len)
		longjmp(output->too_long, 1);
	memcpy(output->text + output->len, piece, size);
	output->len += size;
}

static bool demangle_into(const char *symbol, struct output *output)
{
	if (setjmp(output->too_long))
		return false;
	/* Rust goes first, because its older symbols are valid C++ too. */
	output->len = 0;
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, add_piece, output))
		return true;
	output->len = 0;
	return cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, add_piece, output);
}

const char *symbol_demangle(const char *symbol, struct arena *arena)
{
	/* What follows an @ is a version, or says that this is only a stub. */
	const char *plain = arena_text(arena, symbol, MIN(strcspn(symbol, "@"), LONGEST_NAME));
	struct output output;
	const char *name =
		demangle_into(plain, &output) ? arena_text(arena, output.text, output.len) : plain;
	AUTO_FREE char *stub = text_ends(symbol, "@plt") ? text_format("%s@plt", name) : NULL;

	return stub ? arena_text(arena, stub, strlen(stub)) : name;
}
