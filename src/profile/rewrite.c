// SPDX-License-Identifier: MIT
/* Copies a profile, frame by frame, through a function. */
#include "profile.h"

struct copier {
	struct profile *to;
	size_t frame_count;
	keyed_rewrite_fn *rewrite;
	bool ignores_key;
	void *context;
	struct span {
		size_t first, count;
	} * spans[KEY_KINDS]; /* by the old frame's id: its place in `rewritten` */
	frame_list rewritten;
	frame_list scratch;
};

static struct span copy_frame(struct copier *copier, enum key_kind kind, const struct frame *frame)
{
	struct span **spans = &copier->spans[copier->ignores_key ? 0 : kind], *span;

	*spans = *spans ?: mem_zeroed(copier->frame_count, sizeof(**spans));
	span = &(*spans)[frame->id];
	if (!span->count) {
		span->first = copier->rewritten.len;
		copier->rewrite(copier->context, kind, frame, copier->to, &copier->rewritten);
		span->count = copier->rewritten.len - span->first;
	}
	return *span;
}

static const struct stack *copy_stack(struct copier *copier, enum key_kind kind,
				      const struct stack *stack)
{
	copier->scratch.len = 0;
	for (size_t i = 0; i < stack->depth; i++) {
		struct span span = copy_frame(copier, kind, stack->frames[i]);

		for (size_t j = 0; j < span.count; j++)
			vec_push(&copier->scratch, copier->rewritten.at[span.first + j]);
	}
	return profile_stack(copier->to, copier->scratch.at, copier->scratch.len);
}

static union cell copy_cell(struct copier *copier, enum key_kind kind, union cell cell)
{
	size_t first;

	switch (key_info(kind)->type) {
	case CELL_TEXT:
		return (union cell){ .text = profile_text(copier->to, cell.text) };
	case CELL_FRAME:
		first = copy_frame(copier, kind, cell.frame).first;
		return (union cell){ .frame = copier->rewritten.at[first] };
	case CELL_STACK:
		return (union cell){ .stack = copy_stack(copier, kind, cell.stack) };
	default:
		return cell;
	}
}

static void copy_table(struct copier *copier, const struct table *from)
{
	struct table *to = profile_add_table(copier->to, &from->spec);
	const struct schema *schema = &from->spec.schema;

	to->accounts = from->accounts;
	vec_for_each(row, &from->rows) {
		union cell key[MAX_KEYS];

		for (size_t i = 0; i < schema->count; i++)
			key[i] = copy_cell(copier, schema->kinds[i], (*row)->key[i]);
		table_add(to, key, &(*row)->totals);
	}
}

static struct profile *copy_profile(const struct profile *from, keyed_rewrite_fn *rewrite,
				    void *context, bool ignores_key)
{
	struct copier copier = {
		.to = profile_new(&from->origin),
		.rewrite = rewrite,
		.context = context,
		.frame_count = from->frames.len,
		.ignores_key = ignores_key,
	};

	copier.rewritten.at = vec_grow(NULL, &copier.rewritten.cap, from->frames.len,
				       sizeof(const struct frame *));
	vec_for_each(table, &from->tables)
		copy_table(&copier, *table);
	vec_release(&copier.rewritten);
	vec_release(&copier.scratch);
	for (size_t i = 0; i < KEY_KINDS; i++)
		guard_free(&copier.spans[i]);
	return copier.to;
}

struct profile *profile_rewrite_by_key(const struct profile *from, keyed_rewrite_fn *rewrite,
				       void *context)
{
	return copy_profile(from, rewrite, context, false);
}

struct plain_rewrite {
	frame_rewrite_fn *rewrite;
	void *context;
};

static void ignore_key(void *context, enum key_kind kind, const struct frame *frame,
		       struct profile *to, frame_list *out)
{
	const struct plain_rewrite *plain = context;

	plain->rewrite(plain->context, frame, to, out);
}

struct profile *profile_rewrite(const struct profile *from, frame_rewrite_fn *rewrite,
				void *context)
{
	return copy_profile(from, ignore_key, &(struct plain_rewrite){ rewrite, context }, true);
}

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

/* What no report shows, such as a build id, must not keep rows apart. */
static void reduce_frame(void *detail, const struct frame *frame, struct profile *to,
			 frame_list *out)
{
	struct frame reduced = frame_reduce(frame, *(enum frame_detail *)detail);
	struct image image;

	reduced.size = 0;
	reduced.flags &= ~FRAME_RETURN;
	if (reduced.image) {
		image = (struct image){ .kind = reduced.image->kind, .name = reduced.image->name };
		reduced.image = &image;
	}
	vec_push(out, profile_frame(to, &reduced));
}

struct profile *profile_reduce(const struct profile *from, enum frame_detail detail)
{
	return profile_rewrite(from, reduce_frame, &detail);
}
