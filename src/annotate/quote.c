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

void quoter_add_line(struct quoter *quoter, const struct profile *profile, const struct frame *real,
		     const struct frame *frame, struct buffer *text)
{
	AUTO_SOURCE_CHAIN source_chain chain = {};
	const struct debug_file *built;

	if (!real->image || real->image->kind == IMAGE_GENERATED)
		return;
	/* A capture can have lines where there is no debug file, which is nothing to warn of. */
	built = debuginfo_search(quoter->debuginfo, &profile->origin, real->image)->file;
	if (!built || !debuginfo_lines(quoter->debuginfo, profile, real, &chain))
		return;
	vec_for_each(place, &chain) {
		const struct source_file *source;

		if (place->line != frame->line || text_compare(place->file, frame->file))
			continue;
		source = sources_find(&quoter->sources, built, place);
		if (source->lines.len) {
			buffer_puts(text, source->problem ? "[edited since the build] " : "");
			source_add_line(source, place->line, text);
		}
		return;
	}
}
