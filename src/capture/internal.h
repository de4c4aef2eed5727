/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_CAPTURE_INTERNAL_H
#define KTALLY_CAPTURE_INTERNAL_H

#include "capture.h"

#define FOLDED_EVENT "folded" /* folded stacks do not say what they count */

/* ---- infer.c: what older captures leave unsaid ---- */

void infer_roles(struct profile *profile);
void infer_weights(struct table *table); /* accounts.weights, as well as the rows allow */
/* Whether the tables of system calls have the keys that their roles promise. */
bool calls_have_their_keys(const struct profile *profile);

/* ---- record_write.c and record_read.c: a profile as a protobuf message ---- */

const char *image_kind_name(enum image_kind kind); /* NULL past the last */

void record_encode(const struct profile *profile, const struct capture_notes *notes,
		   struct buffer *bytes);
/* It spoils the bytes. */
MUST_CHECK struct error *record_decode(struct buffer *bytes, struct capture_sum sum,
				       struct capture_notes *notes, struct profile **profile);
MUST_CHECK struct error *record_decode_heading(const struct buffer *bytes,
					       struct capture_notes *notes,
					       struct profile **profile); /* it gets no tables */

/* ---- plain_frames.c ---- */

/* Frames as a record has them: each has no image yet, and its `id` is the number of that. */
typedef VEC(struct frame) stored_frame_list;

/* Moves the first frames, or all, out of a record. Returns where the rest of it now begins. */
size_t take_plain_frames(struct buffer *record, struct arena *arena, stored_frame_list *frames);

/* ---- unfold.c ---- */

/* `head` is what has been read from `in` already. */
MUST_CHECK struct error *unfold(FILE *in, const char *name, const struct buffer *head,
				struct profile **profile);

#endif
