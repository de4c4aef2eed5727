/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_PROFILE_INTERNAL_H
#define KTALLY_PROFILE_INTERNAL_H

#include "profile.h"

/* ---- context.c ---- */

bool frame_is_named(const struct frame *frame, const char *const *patterns); /* in vmlinux */

/* ---- profile.c ---- */

hashset_match_fn same_frame;

static inline uint64_t hash_stack(const struct frame *const *frames, size_t depth)
{
	return hash_bytes(frames, depth * sizeof(const struct frame *));
}

const struct stack *intern_stack(struct profile *profile, const struct frame *const *frames,
				 size_t depth, uint64_t hash);

/* ---- select.c ---- */

bool patterns_match_frame(const pattern_list *patterns, const struct frame *frame);

/* ---- table.c ---- */

void table_prefetch(const struct table *table, const union cell *key);
void table_empty(struct table *table); /* its rows stay valid, and its accounts as they are */

/* ---- rewrite.c: cells from one profile to another ---- */

struct copier {
	struct profile *to;
	size_t frame_count;
	keyed_rewrite_fn *rewrite;
	bool ignores_key;
	/* Edits the frames of each stack after the rewrite; may be NULL. */
	void (*edit_stack)(void *context, enum key_kind kind, frame_list *frames);
	void *context;
	struct span {
		size_t first, count;
	} * spans[KEY_KINDS]; /* by the old frame's id: its place in `rewritten` */
	frame_list rewritten;
	frame_list scratch;
};

void copier_begin(struct copier *copier, struct profile *to, const struct profile *from,
		  keyed_rewrite_fn *rewrite, void *context);
keyed_rewrite_fn keep_frame;
/* For a copy that changes no frame, and keeps even those in no row: they tell namesakes apart. */
void copier_open(struct copier *copier, struct profile *to, const struct profile *from);
union cell copy_cell(struct copier *copier, enum key_kind kind, union cell cell);
void copy_row(struct copier *copier, struct table *to, const struct row *row);
/* Adds the rows and the accounts. The tables must have the same keys. */
void copy_rows(struct copier *copier, struct table *to, const struct table *from);
void copier_release(struct copier *copier);

/* ---- reduce.c ---- */

/* How many of the frames make the first `depth` that are not inlined; or 0 if there are fewer. */
size_t length_at_depth(struct row_frames frames, size_t depth);

int64_t totals_deviation(const struct totals *totals);
void totals_divide_deviation(struct totals *totals, int64_t divisor);

#endif
