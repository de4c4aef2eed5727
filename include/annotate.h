/* SPDX-License-Identifier: MIT */
/* Source lines beside code: a profile's hottest functions, or the frames in a kernel log. */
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
/*
 * Appends the printable text of the line of `frame`, which is `real` or inlined into it. If the
 * frame has no line, or its text is missing or may mislead, `gap` gets the cause and the remedy.
 */
void quoter_add_line(struct quoter *quoter, const struct profile *profile, const struct frame *real,
		     const struct frame *frame, struct buffer *text, struct buffer *gap);

/* Puts names and lines to symbol references, as text or as JSON lines. */
struct resolution {
	/* Filled in by the caller. */
	const struct log *log;
	bool is_json;

	struct profile *profile;
	struct resolver *resolver;
	frame_list frames;
	source_chain chain;
	symref_list symrefs;
	struct trace trace;
	bool follows_interruption, explained_failure;
};

/* For the running kernel if `kallsyms` is NULL. Call resolution_release() even if this fails. */
MUST_CHECK struct error *resolution_open(struct resolution *resolution, const char *kallsyms,
					 struct debuginfo *debuginfo);
void resolution_release(struct resolution *resolution);
/* Appends a line for each function that could be meant, or fails if there is none. */
MUST_CHECK struct error *resolve_symref(struct resolution *resolution, const struct symref *symref,
					struct buffer *text);
/* Appends the reader's line with notes on its frames; or in JSON, a line for each frame. */
void resolve_line(struct resolution *resolution, struct line_reader *reader, struct buffer *text);

#endif
