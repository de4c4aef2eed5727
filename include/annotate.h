/* SPDX-License-Identifier: MIT */
/* A profile's hottest functions as source and disassembly, with the samples beside them. */
#ifndef KTALLY_ANNOTATE_H
#define KTALLY_ANNOTATE_H

#include "debuginfo.h"

struct annotate_options {
	const char *function; /* "name" or "module`name"; NULL for the hottest */
	size_t top; /* functions to show for each event, or 0 for all */
	text_list source_dirs;
	bool shows_cold; /* nothing is folded */
	bool color;
};

/*
 * Where code or source is missing, the text says why and shows what it can. It fails if the
 * profile has no instruction addresses, or no samples in the function.
 */
MUST_CHECK struct error *annotate_profile(const struct profile *profile,
					  struct debuginfo *debuginfo,
					  const struct annotate_options *options,
					  struct buffer *text);

/* Reads single lines of source. Its arguments must outlive it. */
struct quoter;

MUST_CHECK struct error *quoter_new(struct debuginfo *debuginfo, const text_list *source_dirs,
				    struct quoter **quoter);
void quoter_free(struct quoter *quoter);
/* Appends the line of `frame`, which is `real` or inlined into it; or nothing. */
void quoter_add_line(struct quoter *quoter, const struct profile *profile, const struct frame *real,
		     const struct frame *frame, struct buffer *text);

#endif
