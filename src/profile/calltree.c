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
	struct frame reduced = frame_reduce(frame, detail);
	struct image image;

	/* Two builds of one module are one name to the reader. */
	if (reduced.image) {
		image = (struct image){ .kind = reduced.image->kind, .name = reduced.image->name };
		reduced.image = &image;
	}
	return intern(labels, kind,
		      (union cell){ .frame = profile_frame(owner_of(labels), &reduced) });
}

const struct label *labels_marker(struct labels *labels, const char *marker)
{
	return intern(labels, KEY_FUNC,
		      (union cell){ .frame = profile_marker(owner_of(labels), marker) });
}

static void add_stack(struct labels *labels, const struct stack *stack, step_list *path)
{
	for (size_t depth = stack->depth; depth--;) {
		const struct frame *frame = stack->frames[depth];
		const struct label **known;

		while (labels->by_frame.len <= frame->id)
			vec_push(&labels->by_frame, NULL);
		known = &labels->by_frame.at[frame->id];
		*known = *known ?: label_frame(labels, KEY_FUNC, frame);
		vec_push(path, (struct step){ *known, frame });
	}
}

void labels_of_row(struct labels *labels, const struct table *table, const struct row *row,
		   step_list *path)
{
	if (labels->source != table->profile)
		labels->by_frame.len = 0;
	labels->source = table->profile;
	path->len = 0;
	for (size_t position = 0; position < table->spec.schema.count; position++) {
		size_t i = schema_path_key(&table->spec.schema, (int)position);
		enum key_kind kind = table->spec.schema.kinds[i];
		enum cell_type type = key_info(kind)->type;
		union cell cell = row->key[i];

		if (type == CELL_TEXT)
			cell.text = profile_text(owner_of(labels), cell.text);
		if (type == CELL_STACK)
			add_stack(labels, cell.stack, path);
		else if (type == CELL_FRAME)
			vec_push(path, (struct step){ label_frame(labels, kind, cell.frame),
						      cell.frame });
		else
			vec_push(path, (struct step){ .label = intern(labels, kind, cell) });
	}
	if (!path->len)
		vec_push(path, (struct step){ .label = labels_marker(labels, MARKER_NONE) });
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

static void add_path(struct call_tree *tree, struct hashset *children, const step_list *path,
		     enum tree_direction direction, const struct totals *totals)
{
	struct call_node *node = tree->root;

	totals_add(&node->total, totals);
	for (size_t i = 0; i < path->len; i++) {
		size_t level = direction == TREE_TOP_DOWN ? i : path->len - 1 - i;
		const struct label *label = path->at[level].label;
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

static void add_marker(struct call_tree *tree, struct hashset *children, const char *marker,
		       const struct totals *totals)
{
	struct step step = { .label = labels_marker(&tree->labels, marker) };

	add_path(tree, children, &(step_list){ .at = &step, .len = 1 }, TREE_TOP_DOWN, totals);
}

void call_tree_build_top(struct call_tree *tree, const struct table *table,
			 enum tree_direction direction, size_t top)
{
	struct totals lost = table_losses(table);
	AUTO(hashset_release) struct hashset children = {};
	AUTO(ranking_release) struct ranking ranking = {};
	step_list path = {};

	*tree = (struct call_tree){};
	tree->root = add_node(tree, NULL, NULL);
	table_rank(table, top, &ranking);
	vec_for_each(row, &ranking.rows) {
		labels_of_row(&tree->labels, table, *row, &path);
		add_path(tree, &children, &path, direction, &(*row)->totals);
	}
	if (ranking.other_rows)
		add_marker(tree, &children, MARKER_OTHER, &ranking.other);
	if (lost.count)
		add_marker(tree, &children, MARKER_LOST, &lost);
	vec_release(&path);
	vec_for_each(node, &tree->nodes)
		vec_sort(&(*node)->children, heavier_first);
}

void call_tree_build(struct call_tree *tree, const struct table *table,
		     enum tree_direction direction)
{
	call_tree_build_top(tree, table, direction, 0);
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
