// SPDX-License-Identifier: MIT
/* Shorter stacks for the same samples. The page's stacks.js does the same, and must agree. */
#include "internal.h"

#include <string.h>

#define LONGEST_CYCLE 32 /* frames */

struct simplifier {
	struct simplification *wanted;
	const struct frame *hidden;
	struct table *table; /* the new one in hand */
	struct profile *functions; /* one frame for each, so that they compare as pointers */
	frame_list function_of; /* by the id of a new frame */
};

/* A hidden frame is only marked here, as its stack must know that it was there. */
static void mark_if_hidden(void *context, enum key_kind kind, const struct frame *frame,
			   struct profile *to, frame_list *out)
{
	struct simplifier *simplifier = context;
	struct frame mark = *simplifier->hidden;

	if (!patterns_match_frame(&simplifier->wanted->hide, frame)) {
		vec_push(out, profile_frame(to, frame));
		return;
	}
	simplifier->wanted->has_hidden = true;
	mark.flags |= key_info(kind)->type == CELL_STACK ? frame->flags & FRAME_INLINED : 0;
	vec_push(out, profile_frame(to, &mark));
}

/* What was inlined into a function is part of its code, and goes with it. */
static void drop_hidden(const struct simplifier *simplifier, frame_list *frames)
{
	size_t kept = 0, real = 0;

	vec_for_each(frame, frames) {
		if (!frame_is_marker(*frame, MARKER_HIDDEN))
			frames->at[kept++] = *frame;
		else if (!((*frame)->flags & FRAME_INLINED))
			kept = real;
		if (kept && !(frames->at[kept - 1]->flags & FRAME_INLINED))
			real = kept;
	}
	if (frames->len && !kept)
		frames->at[kept++] = simplifier->hidden;
	frames->len = kept;
}

static const struct frame *function_of(struct simplifier *simplifier, const struct frame *frame)
{
	const struct frame **known;

	while (simplifier->function_of.len <= frame->id)
		vec_push(&simplifier->function_of, NULL);
	known = &simplifier->function_of.at[frame->id];
	return *known ?:
			(*known = profile_shown_frame(simplifier->functions,
						      frame_reduce(frame, DETAIL_FUNCTION)));
}

/* The length of the cycle that a stack's innermost frames repeat, or 0. */
static size_t repeated_cycle(struct simplifier *simplifier, struct row_frames stack)
{
	for (size_t length = 1; length <= MIN(LONGEST_CYCLE, stack.depth / 2); length++) {
		size_t same = 0;

		while (same < length && function_of(simplifier, stack.at[same]) ==
						function_of(simplifier, stack.at[same + length]))
			same++;
		if (same == length)
			return length;
	}
	return 0;
}

/*
 * Only a cycle that follows itself is dropped, so every function keeps its self and its total, and
 * every call that is left was made. The inner turn stays, as it has the line that was running.
 */
static void fold_recursion(struct simplifier *simplifier, frame_list *frames)
{
	size_t leaf = frames->len;

	for (size_t i = frames->len; i--;) {
		const struct frame **top = &frames->at[--leaf];
		size_t length;

		*top = frames->at[i];
		length = repeated_cycle(simplifier, (struct row_frames){ top, frames->len - leaf });
		memcpy(top + length, top, length * sizeof(const struct frame *));
		leaf += length;
	}
	frames->len -= leaf;
	if (leaf)
		memmove(frames->at, frames->at + leaf, frames->len * sizeof(const struct frame *));
}

/*
 * That a stack was cut at --depth shows only in its length. If so little is left of it that its
 * caller is among the missing frames, a marker must say so. The page has no such key.
 */
static void mark_if_cut(const struct simplifier *simplifier, frame_list *frames)
{
	const struct table_spec *spec = &simplifier->table->spec;
	struct row_frames left = { frames->at, frames->len };
	struct frame caller = frame_for_key(left, spec->role, KEY_CALLER, true);

	if (frame_is_marker(&caller, MARKER_CUT) &&
	    !frame_is_marker(frames->at[frames->len - 1], MARKER_CUT))
		vec_push(frames, profile_marker(simplifier->table->profile, MARKER_CUT));
}

static bool fills_depth(const struct table_spec *spec, const frame_list *frames)
{
	return length_at_depth((struct row_frames){ frames->at, frames->len },
			       spec->key_depths[schema_find(&spec->schema, KEY_STACK)]);
}

static void simplify_stack(void *context, enum key_kind kind, frame_list *frames)
{
	struct simplifier *simplifier = context;
	bool was_full = kind == KEY_STACK && fills_depth(&simplifier->table->spec, frames);

	drop_hidden(simplifier, frames);
	if (simplifier->wanted->folds_recursion)
		fold_recursion(simplifier, frames);
	if (was_full && !fills_depth(&simplifier->table->spec, frames))
		mark_if_cut(simplifier, frames);
}

struct profile *profile_simplify(const struct profile *from, struct simplification *wanted)
{
	struct profile *to = profile_new(&from->origin);
	AUTO(profile_guard) struct profile *functions = profile_new(&(struct origin){});
	struct simplifier simplifier = { wanted, .hidden = profile_marker(to, MARKER_HIDDEN),
					 .functions = functions };
	AUTO(copier_release) struct copier copier = {};

	copier_begin(&copier, to, from, mark_if_hidden, &simplifier);
	copier.edit_stack = simplify_stack;
	vec_for_each(table, &from->tables) {
		simplifier.table = profile_add_table(to, &(*table)->spec);
		copy_rows(&copier, simplifier.table, *table);
	}
	vec_release(&simplifier.function_of);
	return to;
}
