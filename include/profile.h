/* SPDX-License-Identifier: MIT */
/*
 * The one model that every report reads.
 *
 * A profile owns its texts, images, frames and stacks, and holds one copy of each, so within a
 * profile equal things have equal pointers.
 */
#ifndef KTALLY_PROFILE_H
#define KTALLY_PROFILE_H

#include "rows.h"

#include <regex.h>

/* ---- Profiles ---- */

struct origin {
	const char *host;
	const char *kernel; /* its release */
	const char *architecture;
	const char *command_line; /* ktally's own */
	uint64_t start_ns; /* since the epoch */
	uint64_t duration_ns;
	const char *missing_hooks; /* tracepoints that the run did without, as "a, b"; or NULL */
	const char *shortened_by; /* the options that took frames out of its stacks; or NULL */
	/* What can explain an empty report. */
	bool is_by_name; /* the target was --comm */
	bool omits_descendants; /* it had children already, which were left out */
};

struct profile {
	struct origin origin;
	VEC(struct table *) tables;
	VEC(const struct frame *) frames;
	VEC(const struct image *) images;

	/* If set, the rows' cells are that profile's, and this one is fit only to be added to it. */
	struct profile *lender;

	struct arena arena;
	struct hashset text_index, image_index, frame_index, stack_index;
};

struct profile *profile_new(const struct origin *origin) __attribute__((returns_nonnull));
void profile_free(struct profile *profile);
DEFINE_GUARD(profile)

typedef VEC(struct profile *) profile_list;
void profiles_release(profile_list *profiles); /* frees them too */

/* Each returns the profile's own copy of its argument, which may point anywhere. */
const char *profile_text(struct profile *profile, const char *text); /* NULL stays NULL */
const struct image *profile_image(struct profile *profile, const struct image *image); /* too */
const struct frame *profile_frame(struct profile *profile, const struct frame *frame);
/* The same, less what no report shows of its image: two builds of a module are one name. */
const struct frame *profile_shown_frame(struct profile *profile, struct frame frame);
/* The profile's own copy of each frame, or NULL where it has none. */
void profile_find_frames(const struct profile *profile, const struct frame *frames, size_t count,
			 const struct frame **found);
const struct frame *profile_marker(struct profile *profile, const char *label);
/* Here the frames must be the profile's own already. */
const struct stack *profile_stack(struct profile *profile, const struct frame *const *frames,
				  size_t depth);
struct table *profile_add_table(struct profile *profile, const struct table_spec *spec);
void profile_drop_tables(struct profile *profile, role_set roles);
const struct table *profile_table(const struct profile *profile,
				  enum table_role role); /* or NULL */
role_set profile_roles(const struct profile *profile);

static inline bool profile_has_calls(const struct profile *profile)
{
	return roles_have_calls(profile_roles(profile));
}

typedef VEC(const struct frame *) frame_list;

/* A quicker way to add many rows. Set `table`; they are all in it after row_queue_finish(). */
struct row_queue {
	struct table *table;
	struct {
		union cell key[MAX_KEYS];
		struct totals totals;
	} rows[16];
	size_t count;
	VEC(struct queued_stack {
		union cell *cell;
		size_t first; /* in `frames` */
		size_t depth;
		uint64_t hash;
	}) stacks;
	frame_list frames;
};

/* The key of the next row, for the caller to fill in. */
static inline union cell *row_queue_key(struct row_queue *queue)
{
	return queue->rows[queue->count].key;
}

/* Fills in one cell of that key, as profile_stack() would. */
void row_queue_set_stack(struct row_queue *queue, size_t position, const frame_list *frames);
void row_queue_push(struct row_queue *queue, const struct totals *totals);
void row_queue_finish(struct row_queue *queue);

/* ---- Transforms. Each makes a new profile, and merges the rows that become equal. ---- */

/* Appends to `out` what stands for `frame` in the profile `to`: at least one frame, leaf first. */
typedef void frame_rewrite_fn(void *context, const struct frame *frame, struct profile *to,
			      frame_list *out);

/* `rewrite` is called once for each distinct frame. A key of one frame takes the first. */
struct profile *profile_rewrite(const struct profile *from, frame_rewrite_fn *rewrite,
				void *context);
/* The same, for a rewrite that depends on the key: it is called once for each kind and frame. */
typedef void keyed_rewrite_fn(void *context, enum key_kind kind, const struct frame *frame,
			      struct profile *to, frame_list *out);
struct profile *profile_rewrite_by_key(const struct profile *from, keyed_rewrite_fn *rewrite,
				       void *context);
struct profile *profile_reduce(const struct profile *from, enum frame_detail detail);
bool profile_is_reduced(const struct profile *profile, enum frame_detail detail); /* already */
struct profile *profile_copy(const struct profile *from);
/*
 * A stack of off-cpu keeps frames past its depth, where those give the keys func and caller. This
 * leaves them off. It returns NULL if there can be none.
 */
struct profile *profile_trim(const struct profile *from);
/* Named frames lose the addresses that one boot gave them. Build ids and offsets remain. */
struct profile *profile_by_name(const struct profile *from);
/* Names alone, as two builds share them: no inlined frames; offsets and lines where a key is one. */
struct table *profile_add_by_name(struct profile *to, const struct table *from);
/* Each key must have been recorded, follow from one that was, or be `host`. */
MUST_CHECK struct error *profile_regroup(const struct profile *from, const struct schema *keys,
					 struct profile **to);

/*
 * If there are more than `room` rows, like paths become one, with a star and their number. A path
 * that outweighs its like stays apart. Returns NULL if it would change nothing.
 */
struct profile *profile_fold_paths(const struct profile *from, size_t room);

typedef VEC(regex_t *) pattern_list;

MUST_CHECK struct error *patterns_add(pattern_list *patterns, const char *pattern);
void patterns_release(pattern_list *patterns);

/* Patterns are tried on a row's texts and numbers, and on frames as "function" and "module`function". */
struct selection {
	text_list events; /* none for all */
	bool splits_calls; /* the tables of system calls count singly, not as one report */
	pattern_list focus, ignore; /* in a report of system calls, on the calls' own keys */
	text_list syscalls; /* names or globs; none for all */
	uint64_t samples_seen, samples_kept; /* by all the calls so far */
};

/* The accounts stay those of all the rows. */
MUST_CHECK struct error *profile_select(const struct profile *from, struct selection *selection,
					struct profile **to);

struct simplification {
	pattern_list hide; /* frames to take out, so that their samples are their callers' */
	bool folds_recursion;
	bool has_hidden; /* in any call so far */
};

struct profile *profile_simplify(const struct profile *from, struct simplification *wanted);

/* ---- Sums ---- */

/*
 * A sum of profiles; zeroed, of none. Its origin has the earliest start, the total of the
 * durations, and lists of the hosts, kernels and architectures.
 */
struct merge {
	struct profile *sum;
	struct merged_names {
		struct hashset all;
		const char *first[3];
	} hosts, kernels, architectures;
};

/* For each table of `b`, puts the position of its like in `a`; or says how the two differ. */
MUST_CHECK struct error *pair_tables(const struct profile *a, const struct profile *b,
				     size_t *positions);
/* Refuses other events or keys than the sum's. Across boots, call profile_by_name() first. */
MUST_CHECK struct error *merge_add(struct merge *merge, const struct profile *more);
/* The same, but takes the profile over, which saves copying the first. */
MUST_CHECK struct error *merge_take(struct merge *merge, struct profile *more);
/* The same as merge_add(), but for the rows: it keeps the accounts of a long run in little room. */
MUST_CHECK struct error *merge_accounts(struct merge *merge, const struct profile *more);
void merge_release(struct merge *merge);

#endif
