// SPDX-License-Identifier: MIT
/* Rows as paths of labels, and paths merged into a tree. */
#include "calltree.h"

static bool same_label(const void *item, const void *key)
{
	const struct label *a = item, *b = key;

	return a->kind == b->kind && a->cell.number == b->cell.number;
}

static struct profile *owner_of(struct labels *labels)
{
	labels->owner = labels->owner ?: profile_new(&(struct origin){});
	return labels->owner;
}

/* The cell must be the owner's already. */
static const struct label *intern(struct labels *labels, enum key_kind kind, union cell cell)
{
	struct label wanted = { kind, cell, labels->all.len };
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
				       const struct frame *frame)
{
	enum frame_detail detail = kind == KEY_LINE ? DETAIL_LINE : key_info(kind)->detail;
	const struct frame *own =
		profile_shown_frame(owner_of(labels), frame_reduce(frame, detail));

	return intern(labels, kind, (union cell){ .frame = own });
}

const struct label *labels_marker(struct labels *labels, const char *marker)
{
	return intern(labels, KEY_FUNC,
		      (union cell){ .frame = profile_marker(owner_of(labels), marker) });
}

const struct label *label_of(struct labels *labels, const struct step *step)
{
	union cell cell = step->cell;
	const struct label **known;

	switch (key_info(step->kind)->type) {
	case CELL_STACK:
		while (labels->by_frame.len <= cell.frame->id)
			vec_push(&labels->by_frame, NULL);
		known = &labels->by_frame.at[cell.frame->id];
		return *known ?: (*known = label_frame(labels, KEY_FUNC, cell.frame));
	case CELL_FRAME:
		return label_frame(labels, step->kind, cell.frame);
	case CELL_TEXT:
		cell.text = profile_text(owner_of(labels), cell.text);
		return intern(labels, step->kind, cell);
	default:
		return intern(labels, step->kind, cell);
	}
}

const struct path *labels_path(struct labels *labels, const struct table *table,
			       const struct ranked_row *row)
{
	struct path *path = &labels->path;

	if (labels->source != table->profile)
		labels->by_frame.len = 0;
	labels->source = table->profile;
	path->steps.len = path->leaf = 0;
	if (row->key)
		row_path(&table->spec.schema, row->key, path);
	if (!path->steps.len)
		vec_push(&path->steps,
			 (struct step){ KEY_FUNC,
					labels_marker(labels, row->marker ?: MARKER_NONE)->cell });
	return path;
}

static int label_compare(const struct label *a, const struct label *b)
{
	ORDER_BY(COMPARE(a->kind, b->kind));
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

static void add_path(struct call_tree *tree, struct hashset *children, const struct path *path,
		     enum tree_direction direction, const struct totals *totals)
{
	struct call_node *node = tree->root;

	totals_add(&node->total, totals);
	for (size_t i = 0; i < path->steps.len; i++) {
		size_t level = direction == TREE_TOP_DOWN ? i : path->steps.len - 1 - i;
		const struct label *label = label_of(&tree->labels, &path->steps.at[level]);
		uint64_t key = (uint64_t)node->id << 32 | label->id;
		struct call_node *child = hashset_get(children, key);

		if (!child) {
			child = add_node(tree, node, label);
			hashset_put(children, key, child);
		}
		node = child;
		totals_add(&node->total, totals);
	}
	totals_add(&node->self, totals);
}

static int heavier_first(const void *first, const void *second)
{
	const struct call_node *a = *(struct call_node *const *)first,
			       *b = *(struct call_node *const *)second;

	ORDER_BY(COMPARE(b->total.sum, a->total.sum));
	ORDER_BY(COMPARE(b->total.count, a->total.count));
	return label_compare(a->label, b->label);
}

void call_tree_build(struct call_tree *tree, const struct table *table,
		     enum tree_direction direction, size_t top)
{
	AUTO(hashset_release) struct hashset children = {};

	*tree = (struct call_tree){};
	tree->root = add_node(tree, NULL, NULL);
	table_for_each_ranked(at, table, top)
		add_path(tree, &children, labels_path(&tree->labels, table, &at.row), direction,
			 &at.row.totals);
	vec_for_each(node, &tree->nodes)
		vec_sort(&(*node)->children, heavier_first);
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
