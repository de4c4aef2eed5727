// SPDX-License-Identifier: MIT
/* A call tree for the terminal. Only a fork indents, so that deep stacks still fit the screen. */
#include "calltree.h"
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

#define SMALLEST_BRANCH 0.005

struct outline {
	const struct table *table;
	const struct report_options *options;
	struct call_tree tree;
	bool *is_shown; /* by node */
	struct totals *anywhere; /* by label, in a reversed tree */
	struct buffer text, margin;
};

const struct branch_art *report_branch_art(bool is_utf8)
{
	static const struct branch_art art[] = { { "|- ", "`- ", "|  ", "   " },
						 { "├─ ", "└─ ", "│  ", "   " } };

	return &art[is_utf8];
}

struct visit {
	const struct call_node *node;
	size_t order;
};

static int heavier_first(const void *first, const void *second)
{
	const struct visit *a = first, *b = second;

	ORDER_BY(COMPARE(b->node->total.sum, a->node->total.sum));
	return COMPARE(a->order, b->order);
}

/* Level by level, so that of two equal nodes the parent is kept. Losses are never folded. */
static void choose_nodes(struct outline *outline)
{
	const struct label *lost = labels_marker(&outline->tree.labels, MARKER_LOST);
	size_t top = outline->options->top;
	VEC(struct visit) visits = {};

	vec_push(&visits, (struct visit){ .node = outline->tree.root });
	for (size_t i = 0; i < visits.len; i++) {
		const struct call_node *node = visits.at[i].node;

		vec_for_each(child, &node->children)
			vec_push(&visits, (struct visit){ *child, visits.len });
	}
	vec_sort(&visits, heavier_first);
	for (size_t i = 0; i < visits.len; i++) {
		const struct call_node *node = visits.at[i].node;
		bool is_large = table_share(outline->table, &node->total) >= SMALLEST_BRANCH;

		outline->is_shown[node->id] =
			node->label == lost || (top == TOP_DEFAULT ? is_large : !top || i <= top);
	}
	vec_release(&visits);
}

static const char *style(const struct outline *outline, const char *escape)
{
	return outline->options->color ? escape : "";
}

static void add_share(struct outline *outline, const struct totals *totals)
{
	if (totals && (totals->count || totals->sum))
		buffer_printf(&outline->text, " %6.1f%%",
			      100 * table_share(outline->table, totals));
	else
		buffer_printf(&outline->text, "%8s", "");
}

/* Upside down, a line's weight is time spent in the function that heads its branch. */
static void add_figures(struct outline *outline, const struct call_node *node)
{
	bool is_head = node->label && node->parent == outline->tree.root;
	AUTO_BUFFER struct buffer amount = {};

	if (outline->options->is_reversed) {
		add_share(outline, is_head ? &outline->anywhere[node->label->id] : NULL);
		add_share(outline, &node->total);
	} else {
		add_share(outline, &node->total);
		add_share(outline, &node->self);
	}
	report_amount(&amount, &node->total, outline->table->spec.measure);
	buffer_printf(&outline->text, " %9s  ", amount.text);
}

static bool shows_children(const struct outline *outline, const struct call_node *node)
{
	vec_for_each(child, &node->children) {
		if (outline->is_shown[(*child)->id])
			return true;
	}
	return false;
}

/* A node without a label is the sum of `folded` branches, or the root. */
static void add_line(struct outline *outline, const struct call_node *node, const char *joint,
		     size_t folded)
{
	bool is_hot = outline->options->is_reversed ?
			      node->parent == outline->tree.root :
			      table_share(outline->table, &node->self) >= 10 * SMALLEST_BRANCH;

	add_figures(outline, node);
	buffer_printf(&outline->text, "%s%s%s%s", style(outline, ANSI_FAINT),
		      buffer_text(&outline->margin), joint, style(outline, ANSI_PLAIN));
	buffer_puts(&outline->text, style(outline, folded ? ANSI_FAINT : is_hot ? ANSI_BOLD : ""));
	if (folded)
		buffer_printf(&outline->text, "[%zu more]", folded);
	else if (node->label)
		report_label(&outline->text, node->label);
	else
		buffer_puts(&outline->text, "[all]");
	buffer_printf(&outline->text, "%s%s\n", style(outline, ANSI_PLAIN),
		      node->children.len && !shows_children(outline, node) ? " ..." : "");
}

/* A node whose children are being written. */
struct branch {
	const struct call_node *node;
	size_t next; /* the child to look at */
	size_t margin; /* its length at these children */
	struct call_node rest; /* the sum of those that are not shown */
	size_t folded;
};

/* NULL after the last. */
static const struct call_node *next_shown(const struct outline *outline, struct branch *branch)
{
	while (branch->next < branch->node->children.len) {
		const struct call_node *child = branch->node->children.at[branch->next++];

		if (outline->is_shown[child->id])
			return child;
		totals_add(&branch->rest.total, &child->total);
		branch->folded++;
	}
	return NULL;
}

/* Not by recursion: a stack from a file can be of any depth. */
static void add_branches(FILE *out, struct outline *outline)
{
	const struct branch_art *art = report_branch_art(outline->options->is_utf8);
	VEC(struct branch) path = {};

	vec_push(&path, (struct branch){ .node = outline->tree.root });
	while (path.len) {
		struct branch *branch = &path.at[path.len - 1];
		const struct call_node *child = next_shown(outline, branch);
		size_t count = branch->node->children.len;
		bool forks = count > 1, is_last = branch->next == count && !branch->folded;

		buffer_truncate(&outline->margin, branch->margin);
		if (child) {
			add_line(outline, child, !forks ? "" : is_last ? art->last : art->fork, 0);
			buffer_puts(&outline->margin, !forks  ? "" :
						      is_last ? art->gap :
								art->trunk);
			vec_push(&path, (struct branch){ child, .margin = outline->margin.len });
		} else {
			if (branch->folded && branch->folded < count)
				add_line(outline, &branch->rest, art->last, branch->folded);
			path.len--;
		}
		flush_text(out, &outline->text);
	}
	vec_release(&path);
}

static void add_title(struct buffer *text, const struct table *table, bool is_interval)
{
	const struct profile *profile = table->profile;

	if (is_interval) {
		format_time(text, profile->origin.start_ns);
		buffer_puts(text, "  ");
	}
	if (table->spec.role == ROLE_AGGREGATION)
		buffer_add_printable(text, table->spec.name);
	else if (is_interval || profile->tables.len > 1)
		report_summary(text, &table->spec, &table->accounts, profile->origin.duration_ns);
	if (text->len)
		buffer_putc(text, '\n');
}

static void write_tree(FILE *out, const struct table *table, const struct report_options *options)
{
	struct outline outline = { .table = table, .options = options };

	call_tree_build(&outline.tree, table, options->is_reversed ? TREE_BOTTOM_UP : TREE_TOP_DOWN,
			0);
	outline.is_shown = mem_zeroed(outline.tree.nodes.len, sizeof(bool));
	choose_nodes(&outline);
	if (options->is_reversed)
		outline.anywhere = call_tree_totals_by_label(&outline.tree);

	add_title(&outline.text, table, options->is_interval);
	if (outline.tree.root->children.len) {
		buffer_printf(&outline.text, "\n%8s%8s%10s\n", "total", "self",
			      measure_name(table->spec.measure));
		add_line(&outline, outline.tree.root, "", 0);
		add_branches(out, &outline);
		buffer_putc(&outline.text, '\n');
	}
	flush_text(out, &outline.text);

	call_tree_release(&outline.tree);
	free(outline.is_shown);
	free(outline.anywhere);
	buffer_release(&outline.text);
	buffer_release(&outline.margin);
}

void tree_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	vec_for_each(table, &profile->tables)
		write_tree(out, *table, options);
}
