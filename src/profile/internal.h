/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_PROFILE_INTERNAL_H
#define KTALLY_PROFILE_INTERNAL_H

#include "capture.h"

/* Sums can hold anything that a D program or a capture put there. */
static inline int64_t add_wrapping(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* ---- table.c and weights.c ---- */

void table_empty(struct table *table); /* its rows stay valid, and its accounts as they are */
/* Fills in accounts.weights, as well as the rows allow. */
void table_infer_weights(struct table *table);

/* ---- rewrite.c: cells from one profile to another ---- */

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

/* ---- trim.c ---- */

/* How many of its frames make the first `depth` that are not inlined; or 0 if it has fewer. */
size_t stack_length_at_depth(const struct stack *stack, size_t depth);

/* ---- merge.c ---- */

/* For each table of `b`, puts the position of its like in `a`; or says how the two differ. */
MUST_CHECK struct error *pair_tables(const struct profile *a, const struct profile *b,
				     size_t *positions);

/* ---- record_write.c and record_read.c: a profile as a protobuf message ---- */

const char *image_kind_name(enum image_kind kind); /* NULL past the last */

void record_encode(const struct profile *profile, const struct capture_notes *notes,
		   struct buffer *bytes);
MUST_CHECK struct error *record_decode(const struct buffer *bytes, struct capture_notes *notes,
				       struct profile **profile);

/* ---- unfold.c ---- */

/* `head` is what has been read from `in` already. */
MUST_CHECK struct error *unfold(FILE *in, const char *name, const struct buffer *head,
				struct profile **profile);

#endif
