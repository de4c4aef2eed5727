// SPDX-License-Identifier: MIT
/* Frames and stacks with less detail, so that rows which would read the same become one. */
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
		reduced.address -= MIN(reduced.offset, reduced.address);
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

static struct frame frame_as_shown(const struct frame *frame, enum frame_detail detail)
{
	struct frame reduced = frame_reduce(frame, detail);

	reduced.size = 0;
	reduced.flags &= ~FRAME_RETURN;
	return reduced;
}

static void reduce_frame(void *detail, const struct frame *frame, struct profile *to,
			 frame_list *out)
{
	vec_push(out, profile_shown_frame(to, frame_as_shown(frame, *(enum frame_detail *)detail)));
}

struct profile *profile_reduce(const struct profile *from, enum frame_detail detail)
{
	return profile_rewrite(from, reduce_frame, &detail);
}

bool profile_is_reduced(const struct profile *profile, enum frame_detail detail)
{
	vec_for_each(image, &profile->images) {
		if ((*image)->path || (*image)->build_id || (*image)->section_count)
			return false;
	}
	vec_for_each(frame, &profile->frames) {
		struct frame shown = frame_as_shown(*frame, detail);

		if (!same_frame(*frame, &shown))
			return false;
	}
	return true;
}

struct frame frame_by_name(const struct frame *frame, struct image *room)
{
	struct frame named = *frame;

	/* User code has its file's addresses, which no boot changes. */
	if (frame->function && frame->image && frame->image->kind != IMAGE_USER) {
		*room = *frame->image;
		room->section_count = 0;
		named.image = room;
		named.address = 0;
	}
	return named;
}

static void forget_placement(void *context, const struct frame *frame, struct profile *to,
			     frame_list *out)
{
	struct image image;
	struct frame named = frame_by_name(frame, &image);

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
static void drop_inlined(void *context, enum key_kind kind, frame_list *frames)
{
	size_t kept = 0;

	vec_for_each(frame, frames) {
		if (!((*frame)->flags & FRAME_INLINED))
			frames->at[kept++] = *frame;
	}
	frames->len = kept;
}

struct table *profile_add_by_name(struct profile *to, const struct table *from)
{
	struct table *table = profile_add_table(to, &from->spec);
	AUTO(copier_release) struct copier copier = {};

	copier_begin(&copier, to, from->profile, keep_name, NULL);
	copier.edit_stack = drop_inlined;
	copy_rows(&copier, table, from);
	return table;
}

size_t length_at_depth(struct row_frames frames, size_t depth)
{
	for (size_t i = 0; depth && i < frames.depth; i++) {
		if (!(frames.at[i]->flags & FRAME_INLINED) && !--depth)
			return i + 1;
	}
	return 0;
}

/* The depth that the table's kernel stacks were asked to have, if they may be deeper; or 0. */
static size_t exceeded_depth(const struct table_spec *spec)
{
	int position = schema_find(&spec->schema, KEY_STACK);

	return role_waits(spec->role) && position >= 0 ? spec->key_depths[position] : 0;
}

static void cut_at_depth(void *spec, enum key_kind kind, frame_list *frames)
{
	if (kind == KEY_STACK)
		frames->len =
			length_at_depth((struct row_frames){ frames->at, frames->len }, exceeded_depth(spec)) ?:
				frames->len;
}

struct profile *profile_trim(const struct profile *from)
{
	AUTO(copier_release) struct copier copier = {};
	bool is_needed = false;

	vec_for_each(table, &from->tables)
		is_needed |= exceeded_depth(&(*table)->spec) > 0;
	if (!is_needed)
		return NULL;
	copier_open(&copier, profile_new(&from->origin), from);
	copier.edit_stack = cut_at_depth;
	vec_for_each(table, &from->tables) {
		copier.context = &(*table)->spec;
		copy_rows(&copier, profile_add_table(copier.to, &(*table)->spec), *table);
	}
	return copier.to;
}
