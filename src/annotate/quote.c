// SPDX-License-Identifier: MIT
/* The text of single lines, for reports that show it beside a frame. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

struct quoter {
	struct debuginfo *debuginfo;
	struct sources sources;
};

struct error *quoter_new(struct debuginfo *debuginfo, const text_list *source_dirs,
			 struct quoter **quoter)
{
	TRY(sources_check_folders(source_dirs));
	*quoter = NEW(struct quoter);
	**quoter = (struct quoter){ debuginfo, { .folders = source_dirs } };
	return NULL;
}

void quoter_free(struct quoter *quoter)
{
	if (quoter)
		sources_release(&quoter->sources);
	free(quoter);
}

static void quote(struct quoter *quoter, const struct debug_file *built,
		  const struct source_place *place, struct buffer *text, struct buffer *gap)
{
	const struct source_file *source = sources_find(&quoter->sources, built, place);

	buffer_puts(gap, source->problem ?: "");
	if (source->lines.len) {
		buffer_puts(text, source->problem ? "[edited since the build] " : "");
		source_add_line(source, place->line, text);
	}
}

static void look_up(struct quoter *quoter, const struct profile *profile, const struct frame *real,
		    const struct frame *frame, struct buffer *text, struct buffer *gap)
{
	/* A capture can have lines where there is no debug file, which is nothing to warn of. */
	const struct debug_search *search =
		debuginfo_search(quoter->debuginfo, &profile->origin, real->image);
	AUTO_SOURCE_CHAIN source_chain chain = {};

	if (!search->file) {
		buffer_printf(gap, "no %s for %s: %s; %s", frame->file ? "source" : "lines",
			      real->image->name, search->reason, search->remedy);
		return;
	}
	debuginfo_lines(quoter->debuginfo, profile, real, &chain);
	vec_for_each(place, &chain) {
		if (frame->file && place->line == frame->line &&
		    !text_compare(place->file, frame->file)) {
			quote(quoter, search->file, place, text, gap);
			return;
		}
	}
	if (frame->file)
		buffer_puts(gap,
			    "no source: this frame has lost its address; record the key stack");
	else if (chain.len)
		buffer_puts(gap,
			    "no lines were found when this was recorded; add -L to ktally report");
	else
		buffer_printf(
			gap,
			"no lines: %s has none for this code; it may be assembly, or built without -g",
			debug_file_path(search->file));
}

void quoter_add_line(struct quoter *quoter, const struct profile *profile, const struct frame *real,
		     const struct frame *frame, struct buffer *text, struct buffer *gap)
{
	AUTO_BUFFER struct buffer words = {};

	if (real->image && real->image->kind == IMAGE_GENERATED)
		buffer_puts(&words, "no lines: this code was generated while the machine ran");
	else if (real->image)
		look_up(quoter, profile, real, frame, text, &words);
	if (words.len)
		buffer_add_printable(gap, words.text);
}
