/* SPDX-License-Identifier: MIT */
/*
 * A table as a tree, for flame graphs and call trees: its rows' paths, merged. A stack's frames
 * count as their functions, and an inlined function keeps a level of its own.
 */
#ifndef KTALLY_CALLTREE_H
#define KTALLY_CALLTREE_H

#include "profile.h"

/* What a level is called: a key's value, or a stack's function as a KEY_FUNC. Never a stack. */
struct label {
	enum key_kind kind;
	union cell cell;
	bool is_of_waker; /* it is from a waker's stack, so the time was not spent in it */
	uint32_t id; /* its index in labels.all */
};

/* One copy of each label, across any number of profiles. Zeroed, it is empty and ready. */
struct labels {
	VEC(const struct label *) all;
	struct profile *owner; /* of their cells */
	VEC(const struct label *) by_frame; /* twice for each frame of the table's profile */
	struct hashset index;
	struct path path;
};

enum tree_direction {
	TREE_TOP_DOWN,
	TREE_BOTTOM_UP, /* paths are reversed: the root's children are what was running */
};

void labels_begin_table(struct labels *labels); /* before its first row */
/* The path of a row, or a marker's one step. It is never empty, and lasts until the next call. */
const struct path *labels_path(struct labels *labels, const struct table *table,
			       const struct ranked_row *row, enum tree_direction direction);
/* The label of one of its steps. */
const struct label *label_of(struct labels *labels, const struct step *step);
const struct label *labels_marker(struct labels *labels, const char *marker);
void labels_release(struct labels *labels);

/* Show either totals with totals_value(), and its share with table_share(). */
struct call_node {
	const struct label *label; /* NULL at the root */
	struct totals total; /* of the rows whose paths pass through here */
	struct totals self; /* of those whose paths end here */
	int64_t off_cpu_sum; /* a part of total.sum */
	int64_t compared_sum; /* see call_tree_compare() */
	struct call_node *parent;
	VEC(struct call_node *) children; /* heaviest first, ties by name */
	uint32_t id; /* its index in call_tree.nodes */
};

struct call_tree {
	struct call_node *root; /* the whole table. Its losses are a child, MARKER_LOST */
	VEC(struct call_node *) nodes; /* parents before their children */
	struct labels labels;
	struct arena arena;
};

/* Of the heaviest `top` rows, or all for 0. The rest are one child of the root, MARKER_OTHER. */
void call_tree_build(struct call_tree *tree, const struct table *table,
		     enum tree_direction direction, size_t top);
/* The same, but a node with less than this share may lack its children, and have them as `self`. */
void call_tree_build_wide(struct call_tree *tree, const struct table *table,
			  enum tree_direction direction, size_t top, double least_share);
/* The same for all rows; and each node gets the sum that it would have in a tree of `other`. */
void call_tree_compare(struct call_tree *tree, const struct table *table, const struct table *other,
		       enum tree_direction direction, double least_share);
/* For each label, by its id, the rows that have it anywhere in their path. The caller frees it. */
struct totals *call_tree_totals_by_label(const struct call_tree *tree);
void call_tree_release(struct call_tree *tree);

#endif
