// SPDX-License-Identifier: MIT
/* Frames with less detail, so that rows which would read the same become one. */
#include "internal.h"

struct frame frame_reduce(const struct frame *frame, enum frame_detail detail)
{
	struct frame reduced = *frame;

	if (detail == DETAIL_ADDRESS || frame->flags & FRAME_MARKER)
		return reduced;
	if (detail == DETAIL_IMAGE)
		return (struct frame){ .image = frame->image,
				       .flags = frame->flags & FRAME_UNCERTAIN };

	reduced.flags &= ~FRAME_RETURN;
	reduced.size = 0;
	if (frame->function)
		reduced.address = 0;
	if (detail <= DETAIL_LINE) {
		reduced.offset = 0;
		reduced.flags &= ~FRAME_HAS_OFFSET;
	}
	if (detail == DETAIL_FUNCTION) {
		reduced.file = NULL;
		reduced.line = 0;
	}
	return reduced;
}

const struct frame *profile_shown_frame(struct profile *profile, struct frame frame)
{
	struct image image;

	if (frame.image) {
		image = (struct image){ .kind = frame.image->kind, .name = frame.image->name };
		frame.image = &image;
	}
	return profile_frame(profile, &frame);
}

static void reduce_frame(void *detail, const struct frame *frame, struct profile *to,
			 frame_list *out)
{
	struct frame reduced = frame_reduce(frame, *(enum frame_detail *)detail);

	reduced.size = 0;
	reduced.flags &= ~FRAME_RETURN;
	vec_push(out, profile_shown_frame(to, reduced));
}

struct profile *profile_reduce(const struct profile *from, enum frame_detail detail)
{
	return profile_rewrite(from, reduce_frame, &detail);
}

static void forget_placement(void *context, const struct frame *frame, struct profile *to,
			     frame_list *out)
{
	struct frame named = *frame;
	struct image image;

	/* User code has its file's addresses, which no boot changes. */
	if (frame->function && frame->image && frame->image->kind != IMAGE_USER) {
		image = *frame->image;
		image.section_count = 0;
		named.image = &image;
		named.address = 0;
	}
	vec_push(out, profile_frame(to, &named));
}

struct profile *profile_by_name(const struct profile *from)
{
	return profile_rewrite(from, forget_placement, NULL);
}

/* Offsets and lines change with every build, so they count only in the keys that ask for them. */
static void keep_name(void *context, enum key_kind kind, const struct frame *frame,
		      struct profile *to, frame_list *out)
{
	bool is_address = key_info(kind)->traits & TRAIT_ADDRESS;
	struct frame named = frame_reduce(frame, is_address ? DETAIL_OFFSET : DETAIL_LINE);

	if (kind != KEY_LINE) {
		named.file = NULL;
		named.line = 0;
	}
	vec_push(out, profile_shown_frame(to, named));
}

/* Only one of the two may have been recorded with -L. */
static const struct stack *without_inlined(struct copier *copier, const struct stack *stack)
{
	frame_list *real = &copier->scratch;

	real->len = 0;
	for (size_t i = 0; i < stack->depth; i++) {
		if (!(stack->frames[i]->flags & FRAME_INLINED))
			vec_push(real, stack->frames[i]);
	}
	return real->len == stack->depth ? stack : profile_stack(copier->to, real->at, real->len);
}

struct table *profile_add_by_name(struct profile *joint, const struct table *from)
{
	struct table *to = profile_add_table(joint, &from->spec);
	const struct schema *schema = &from->spec.schema;
	AUTO(copier_release) struct copier copier = {};

	copier_begin(&copier, joint, from->profile, keep_name, NULL);
	to->accounts = from->accounts;
	vec_for_each(row, &from->rows) {
		union cell key[MAX_KEYS];

		for (size_t i = 0; i < schema->count; i++) {
			key[i] = copy_cell(&copier, schema->kinds[i], (*row)->key[i]);
			if (key_info(schema->kinds[i])->type == CELL_STACK)
				key[i].stack = without_inlined(&copier, key[i].stack);
		}
		table_add(to, key, &(*row)->totals);
	}
	return to;
}
