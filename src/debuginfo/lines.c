// SPDX-License-Identifier: MIT
/* Lines for frames, behind -L and --by line. It reads only the profile and files, not the kernel. */
#include "internal.h"

struct line_rewrite {
	const struct profile *from;
	struct debuginfo *debuginfo;
	bool everywhere;
	source_chain chain;
};

static void explain_gap(struct search *search, const struct frame *frame, bool was_located)
{
	if (search->gap_was_explained)
		return;
	search->gap_was_explained = true;
	log_say(search->debuginfo->options.log, LOG_NOTICE,
		"no lines for some frames of %s, such as %s+0x%x: %s %s", search->image.name,
		frame->function, frame->offset, search->result.file->path,
		was_located ? "has none for that code, which is assembly or was built without -g" :
			      "has no one function that fits; if names repeat, addresses tell them "
			      "apart (run as root, with kernel.kptr_restrict below 2)");
}

bool debuginfo_lines(struct debuginfo *debuginfo, const struct profile *profile,
		     const struct frame *frame, source_chain *chain)
{
	struct file_function function;
	struct debug_file *file;
	bool is_located;

	chain->len = 0;
	if (frame->image && frame->image->kind == IMAGE_USER && frame->address) {
		file = debuginfo_file(debuginfo, &profile->origin, frame->image);
		return file && debug_file_lines(
				       file, frame->address - (frame->flags & FRAME_RETURN), chain);
	}
	if (!frame->image || frame->image->kind == IMAGE_GENERATED || !frame->function ||
	    !(frame->flags & FRAME_HAS_OFFSET) || frame->flags & FRAME_UNCERTAIN)
		return false;
	file = debuginfo_file(debuginfo, &profile->origin, frame->image);
	if (!file)
		return false;
	is_located = debug_file_locate(file, frame, profile, &function);
	if (is_located) {
		bool follows_call = frame->offset && frame->flags & FRAME_RETURN;

		debug_file_lines(file, function.address + frame->offset - follows_call, chain);
	}
	if (!chain->len)
		explain_gap(search_for(debuginfo, &profile->origin, frame->image), frame,
			    is_located);
	return chain->len;
}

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
	struct line_rewrite *rewrite = context;
	source_chain *chain = &rewrite->chain;
	bool is_stack = key_info(kind)->type == CELL_STACK;
	struct frame real = *frame;

	chain->len = 0;
	if (!frame->file && (kind == KEY_LINE || rewrite->everywhere))
		debuginfo_lines(rewrite->debuginfo, rewrite->from, frame, chain);
	if (kind == KEY_LINE) {
		vec_push(out, line_cell(frame, chain, to));
		return;
	}
	for (size_t i = 0; is_stack && i + 1 < chain->len; i++) {
		struct frame inlined = inlined_at(frame, &chain->at[i]);

		vec_push(out, profile_frame(to, &inlined));
	}
	/* DWARF names the function even where no symbol did. */
	if (chain->len && !real.function && chain->at[chain->len - 1].function) {
		real.function = chain->at[chain->len - 1].function;
		real.offset = 0; /* it may be from the start of a cold part */
		real.flags &= ~FRAME_HAS_OFFSET;
	}
	if (chain->len)
		real = at_place(real, &chain->at[is_stack ? chain->len - 1 : 0]);
	vec_push(out, profile_frame(to, &real));
}

struct profile *profile_add_lines(const struct profile *from, struct debuginfo *debuginfo,
				  bool everywhere)
{
	struct line_rewrite rewrite = { .from = from,
					.debuginfo = debuginfo,
					.everywhere = everywhere };
	struct profile *to = profile_rewrite_by_key(from, add_lines, &rewrite);

	vec_release(&rewrite.chain);
	return to;
}
