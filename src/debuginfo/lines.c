// SPDX-License-Identifier: MIT
/* The transform behind -L and --by line. It reads only the profile and files, never the kernel. */
#include "debuginfo.h"

struct liner {
	const struct profile *from;
	struct debuginfo *debuginfo;
	bool everywhere;
	source_chain chain;
};

static struct frame at_place(struct frame frame, const struct source_place *place)
{
	frame.file = place->file;
	frame.line = place->line;
	return frame;
}

static struct frame inlined_at(const struct frame *frame, const struct source_place *place)
{
	struct frame inlined = {
		.address = frame->address,
		.image = frame->image,
		.function = place->function ?: MARKER_UNKNOWN,
		.flags = FRAME_INLINED | (frame->flags & FRAME_RETURN),
	};

	return at_place(inlined, place);
}

/* One line is one row, wherever it was inlined and however often its module was loaded. */
static const struct frame *line_cell(const struct frame *frame, const source_chain *chain,
				     struct profile *to)
{
	struct frame line = *frame;
	struct image image;

	if (chain->len)
		line = chain->len > 1 ? inlined_at(frame, chain->at) : at_place(line, chain->at);
	line = frame_reduce(&line, DETAIL_LINE);
	line.flags &= ~FRAME_INLINED;
	if (line.image) {
		image = (struct image){ .kind = line.image->kind, .name = line.image->name };
		line.image = &image;
	}
	return profile_frame(to, &line);
}

static void add_lines(void *context, enum key_kind kind, const struct frame *frame,
		      struct profile *to, frame_list *out)
{
	struct liner *liner = context;
	source_chain *chain = &liner->chain;
	bool is_stack = key_info(kind)->type == CELL_STACK;
	struct frame real = *frame;

	chain->len = 0;
	if (!frame->file && (kind == KEY_LINE || liner->everywhere))
		debuginfo_lines(liner->debuginfo, liner->from, frame, chain);
	if (kind == KEY_LINE) {
		vec_push(out, line_cell(frame, chain, to));
		return;
	}
	for (size_t i = 0; is_stack && i + 1 < chain->len; i++) {
		struct frame inlined = inlined_at(frame, &chain->at[i]);

		vec_push(out, profile_frame(to, &inlined));
	}
	/* DWARF names the function even where no symbol did. */
	if (chain->len && !real.function)
		real.function = chain->at[chain->len - 1].function;
	if (chain->len)
		real = at_place(real, &chain->at[is_stack ? chain->len - 1 : 0]);
	vec_push(out, profile_frame(to, &real));
}

struct profile *profile_add_lines(const struct profile *from, struct debuginfo *debuginfo,
				  bool everywhere)
{
	struct liner liner = { .from = from, .debuginfo = debuginfo, .everywhere = everywhere };
	struct profile *to = profile_rewrite_by_key(from, add_lines, &liner);

	vec_release(&liner.chain);
	return to;
}
