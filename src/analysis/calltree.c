// SPDX-License-Identifier: MIT
/* Rows as paths of labels, and paths merged into a tree. */
#include "calltree.h"

#define SKETCH_SIZE (1 << 18)

static bool same_label(const void *item, const void *key)
{
	const struct label *a = item, *b = key;

	return a->kind == b->kind && a->cell.number == b->cell.number &&
	       a->is_of_waker == b->is_of_waker;
}

static struct profile *owner_of(struct labels *labels)
{
	labels->owner = labels->owner ?: profile_new(&(struct origin){});
	return labels->owner;
}

/* The cell must be the owner's already. */
static const struct label *intern(struct labels *labels, enum key_kind kind, union cell cell,
				  bool is_of_waker)
{
	struct label wanted = { kind, cell, is_of_waker, labels->all.len };
	uint64_t hash = hash_mix(kind, cell.number);
	struct label *label = hashset_find(&labels->index, hash, same_label, &wanted);

	if (label)
		return label;
	label = arena_copy(&owner_of(labels)->arena, &wanted, sizeof(wanted));
	hashset_add(&labels->index, hash, label);
	vec_push(&labels->all, label);
	return label;
}

static const struct label *label_frame(struct labels *labels, enum key_kind kind,
				       const struct frame *frame, bool is_of_waker)
{
	enum frame_detail detail = kind == KEY_LINE ? DETAIL_LINE : key_info(kind)->detail;
	const struct frame *own =
		profile_shown_frame(owner_of(labels), frame_reduce(frame, detail));

	return intern(labels, kind, (union cell){ .frame = own }, is_of_waker);
}

const struct label *labels_marker(struct labels *labels, const char *marker)
{
	return intern(labels, KEY_FUNC,
		      (union cell){ .frame = profile_marker(owner_of(labels), marker) }, false);
}

const struct label *label_of(struct labels *labels, const struct step *step)
{
	union cell cell = step->cell;
	size_t slot;

	switch (key_info(step->kind)->type) {
	case CELL_STACK:
		slot = 2 * (size_t)cell.frame->id + step->is_of_waker;
		while (labels->by_frame.len <= slot)
			vec_push(&labels->by_frame, NULL);
		if (!labels->by_frame.at[slot])
			labels->by_frame.at[slot] =
				label_frame(labels, KEY_FUNC, cell.frame, step->is_of_waker);
		return labels->by_frame.at[slot];
	case CELL_FRAME:
		return label_frame(labels, step->kind, cell.frame, false);
	case CELL_TEXT:
		cell.text = profile_text(owner_of(labels), cell.text);
		return intern(labels, step->kind, cell, step->is_of_waker);
	default:
		return intern(labels, step->kind, cell, false);
	}
}

void labels_begin_table(struct labels *labels)
{
	labels->by_frame.len = 0;
}

const struct path *labels_path(struct labels *labels, const struct table *table,
			       const struct ranked_row *row, enum tree_direction direction)
{
	const struct schema *schema = &table->spec.schema;
	struct path *path = &labels->path;

	path->steps.len = 0;
	if (row->key)
		(direction == TREE_TOP_DOWN ? row_path : row_path_reversed)(schema, row->key, path);
	if (!path->steps.len)
		vec_push(&path->steps,
			 (struct step){ KEY_FUNC,
					labels_marker(labels, row->marker ?: MARKER_NONE)->cell,
					.key = path_key_at(schema, 0) });
	return path;
}

static int label_compare(const struct label *a, const struct label *b)
{
	ORDER_BY(COMPARE(a->kind, b->kind));
	ORDER_BY(COMPARE(a->is_of_waker, b->is_of_waker));
	return cell_compare(key_info(a->kind)->type, a->cell, b->cell);
}

void labels_release(struct labels *labels)
{
	vec_release(&labels->all);
	vec_release(&labels->by_frame);
	vec_release(&labels->path.steps);
	hashset_release(&labels->index);
	profile_free(TAKE(labels->owner));
}

static struct call_node *add_node(struct call_tree *tree, struct call_node *parent,
				  const struct label *label)
{
	struct call_node *node = ARENA_NEW(&tree->arena, struct call_node);

	*node = (struct call_node){ .label = label, .parent = parent, .id = tree->nodes.len };
	vec_push(&tree->nodes, node);
	if (parent)
		vec_push(&parent->children, node);
	return node;
}

static uint64_t child_key(const struct call_node *parent, const struct label *label)
{
	return (uint64_t)parent->id << 32 | label->id;
}

/* By a hash of its path, no less than a node will weigh: paths that collide add up. */
struct sketch {
	double *weights; /* NULL if every node is wanted */
	double least; /* for a node to get children */
};

static void sketch_row(struct sketch *sketch, struct labels *labels, const struct table *table,
		       const struct ranked_row *row, enum tree_direction direction)
{
	const struct path *path = labels_path(labels, table, row, direction);
	uint64_t hash = 1;

	vec_for_each(step, &path->steps) {
		hash = hash_mix(hash, label_of(labels, step)->id);
		sketch->weights[hash % SKETCH_SIZE] += (double)MAX(row->totals.sum, 0);
	}
}

static void add_path(struct call_tree *tree, struct hashset *children, const struct sketch *sketch,
		     const struct path *path, const struct totals *totals, bool is_off_cpu)
{
	struct call_node *node = tree->root;
	uint64_t hash = 1;

	vec_for_each(step, &path->steps) {
		const struct label *label = label_of(&tree->labels, step);
		uint64_t key = child_key(node, label);
		struct call_node *child = hashset_get(children, key);

		if (!child) {
			child = add_node(tree, node, label);
			hashset_put(children, key, child);
		}
		node = child;
		hash = hash_mix(hash, label->id);
		if (sketch->weights && sketch->weights[hash % SKETCH_SIZE] < sketch->least)
			break;
	}
	totals_add(&node->self, totals);
	for (; node; node = node->parent) {
		totals_add(&node->total, totals);
		node->off_cpu_sum = add_wrapping(node->off_cpu_sum, is_off_cpu ? totals->sum : 0);
	}
}

static int heavier_first(const void *first, const void *second)
{
	const struct call_node *a = *(struct call_node *const *)first,
			       *b = *(struct call_node *const *)second;

	ORDER_BY(COMPARE(b->total.sum, a->total.sum));
	ORDER_BY(COMPARE(b->total.count, a->total.count));
	return label_compare(a->label, b->label);
}

static void grow(struct call_tree *tree, struct hashset *children, const struct table *table,
		 enum tree_direction direction, size_t top, double least_share)
{
	/* The order shows only in the nodes' ids, which a picture has no use for. */
	AUTO(ranking_release)
	struct ranking ranking =
		least_share > 0 && !top ? table_unranked(table) : table_rank(table, top);
	AUTO_FREE double *weights =
		least_share > 0 ? mem_zeroed(SKETCH_SIZE, sizeof(double)) : NULL;
	struct sketch sketch = { weights, least_share * table_weight(table) };
	struct labels *labels = &tree->labels;
	struct ranked_row row;

	*tree = (struct call_tree){};
	tree->root = add_node(tree, NULL, NULL);
	for (size_t i = 0; weights && ranking_row(&ranking, i, &row); i++)
		sketch_row(&sketch, labels, table, &row, direction);
	for (size_t i = 0; ranking_row(&ranking, i, &row); i++)
		add_path(tree, children, &sketch, labels_path(labels, table, &row, direction),
			 &row.totals, row.key && row_is_off_cpu(&table->spec, row.key));
	vec_for_each(node, &tree->nodes)
		vec_sort(&(*node)->children, heavier_first);
}

void call_tree_build_wide(struct call_tree *tree, const struct table *table,
			  enum tree_direction direction, size_t top, double least_share)
{
	AUTO(hashset_release) struct hashset children = {};

	grow(tree, &children, table, direction, top, least_share);
}

void call_tree_build(struct call_tree *tree, const struct table *table,
		     enum tree_direction direction, size_t top)
{
	call_tree_build_wide(tree, table, direction, top, 0);
}

void call_tree_compare(struct call_tree *tree, const struct table *table, const struct table *other,
		       enum tree_direction direction, double least_share)
{
	AUTO(hashset_release) struct hashset children = {};

	grow(tree, &children, table, direction, 0, least_share);
	labels_begin_table(&tree->labels);
	table_for_each_ranked(at, other, 0) {
		const struct path *path = labels_path(&tree->labels, other, &at.row, direction);
		struct call_node *node = tree->root;

		for (size_t i = 0; node; i++) {
			node->compared_sum = add_wrapping(node->compared_sum, at.row.totals.sum);
			if (i == path->steps.len)
				break;
			node = hashset_get(
				&children,
				child_key(node, label_of(&tree->labels, &path->steps.at[i])));
		}
	}
}

/* A node on the way down from the root, and the next of its children to go to. */
struct descent {
	const struct call_node *node;
	size_t next;
};

struct totals *call_tree_totals_by_label(const struct call_tree *tree)
{
	struct totals *totals = mem_zeroed(tree->labels.all.len, sizeof(*totals));
	AUTO_FREE size_t *times_on_path = mem_zeroed(tree->labels.all.len, sizeof(size_t));
	VEC(struct descent) path = {};

	vec_push(&path, (struct descent){ .node = tree->root });
	while (path.len) {
		struct descent *last = &path.at[path.len - 1];
		const struct call_node *node = last->node;

		if (last->next < node->children.len) {
			node = node->children.at[last->next++];
			/* A recursive function has its rows once. */
			if (!times_on_path[node->label->id]++)
				totals_add(&totals[node->label->id], &node->total);
			vec_push(&path, (struct descent){ .node = node });
		} else if (--path.len) {
			times_on_path[node->label->id]--;
		}
	}
	vec_release(&path);
	return totals;
}

void call_tree_release(struct call_tree *tree)
{
	vec_for_each(node, &tree->nodes)
		vec_release(&(*node)->children);
	vec_release(&tree->nodes);
	labels_release(&tree->labels);
	arena_release(&tree->arena);
}
