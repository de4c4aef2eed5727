// SPDX-License-Identifier: MIT
/*
 * What top shows: the latest intervals, merged, regrouped and turned bottom up. With the keys
 * "stack,mod", the tree's levels are a module, a function that was running, and then its callers.
 */
#include "top.h"

#include <inttypes.h>
#include <string.h>

#define OPEN_CALLERS 0.1 /* the part of a function's weight from which a caller starts open */

const struct sheet_info *sheet_info(enum sheet_kind kind)
{
	static const struct sheet_info sheets[SHEET_KINDS] = {
		{ "functions", "function", { 1, { KEY_STACK } } },
		{ "modules", "module", { 2, { KEY_STACK, KEY_MOD } } },
		{ "syscalls", "system call", { 2, { KEY_STACK, KEY_SYSCALL } } },
		{ "processes", "process", { 3, { KEY_STACK, KEY_PID, KEY_EXECNAME } } },
	};

	return &sheets[kind];
}

void sheet_add_interval(struct sheet *sheet, struct profile *interval)
{
	profile_list *all = &sheet->intervals;

	if (all->len == LONGEST_WINDOW) {
		profile_free(all->at[0]);
		memmove(all->at, all->at + 1, --all->len * sizeof(*all->at));
	}
	vec_push(all, interval);
}

struct error *sheet_merge(struct sheet *sheet)
{
	size_t count = sheet->intervals.len;

	merge_release(&sheet->merge);
	for (size_t i = count - MIN(count, sheet->window); i < count; i++)
		TRY(merge_add(&sheet->merge, sheet->intervals.at[i]));
	return sheet_regroup(sheet);
}

/* Every thread leaves the CPU in the scheduler, which would make that the only row. */
static const struct table *without_scheduler(const struct table *table)
{
	struct table *trimmed = profile_add_table(table->profile, &table->spec);

	trimmed->accounts = table->accounts;
	vec_for_each(row, &table->rows) {
		const struct stack *stack = (*row)->key[0].stack;
		size_t skipped = context_scheduler_depth(stack->frames, stack->depth);
		union cell key[MAX_KEYS];

		memcpy(key, (*row)->key, table->spec.schema.count * sizeof(*key));
		key[0].stack = profile_stack(table->profile, stack->frames + skipped,
					     stack->depth - skipped);
		table_add(trimmed, key, &(*row)->totals);
	}
	return trimmed;
}

static void forget_tree(struct sheet *sheet)
{
	sheet->lines.len = 0;
	sheet->table = NULL;
	call_tree_release(&sheet->tree);
	guard_free(&sheet->anywhere);
	profile_free(TAKE(sheet->regrouped));
}

struct error *sheet_regroup(struct sheet *sheet)
{
	forget_tree(sheet);
	if (!sheet->merge.sum)
		return NULL;
	TRY(profile_regroup(sheet->merge.sum, &sheet_info(sheet->kind)->keys, &sheet->regrouped));
	sheet->table = sheet->regrouped->tables.at[sheet->event];
	if (sheet->table->spec.measure == MEASURE_TIME)
		sheet->table = without_scheduler(sheet->table);
	call_tree_build(&sheet->tree, sheet->table, TREE_BOTTOM_UP);
	if (sheet->kind == SHEET_FUNCTIONS)
		sheet->anywhere = call_tree_totals_by_label(&sheet->tree);
	sheet_lay_out(sheet);
	return NULL;
}

static struct fold *find_fold(const struct sheet *sheet, uint64_t path)
{
	vec_for_each(fold, &sheet->folds) {
		if (fold->path == path)
			return fold;
	}
	return NULL;
}

void sheet_fold(struct sheet *sheet, size_t line, bool is_open)
{
	uint64_t path = sheet->lines.at[line].path;
	struct fold *fold =
		find_fold(sheet, path) ?: vec_push(&sheet->folds, (struct fold){ .path = path });

	fold->is_open = is_open;
	sheet_lay_out(sheet);
}

static bool is_caller(const struct call_node *node)
{
	return node->parent->label && node->parent->label->kind == KEY_FUNC;
}

static bool starts_open(const struct call_node *node)
{
	const struct call_node *running = node;

	while (is_caller(running))
		running = running->parent;
	return running != node &&
	       (double)node->total.sum >= OPEN_CALLERS * (double)running->total.sum;
}

static size_t add_line(struct sheet *sheet, const struct call_node *node, size_t parent,
		       const struct buffer *margin)
{
	bool is_outermost = parent == sheet->lines.len;
	struct sheet_line line = { .node = node, .parent = parent, .is_caller = is_caller(node) };
	AUTO_BUFFER struct buffer name = {};
	const struct fold *fold;

	report_label(&name, node->label);
	line.path = hash_mix(is_outermost ? sheet->kind : sheet->lines.at[parent].path,
			     hash_text(name.text));
	line.margin = arena_text(&sheet->margins, buffer_text(margin), margin->len);
	fold = find_fold(sheet, line.path);
	line.is_open = node->children.len && (fold ? fold->is_open : starts_open(node));
	vec_push(&sheet->lines, line);
	return sheet->lines.len - 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a stack */
static void add_children(struct sheet *sheet, size_t parent, struct buffer *margin)
{
	const struct call_node *node = sheet->lines.at[parent].node;
	const struct branch_art *art = sheet->art;
	size_t start = margin->len, indent, left;

	if (!sheet->lines.at[parent].is_open)
		return;
	/* The pid of a name's only process is on the name's own line. */
	if (node->children.len == 1 && node->children.at[0]->label->kind == KEY_PID)
		node = node->children.at[0];
	buffer_puts(margin, sheet->lines.at[parent].is_caller ? "" : "  ");
	indent = margin->len;
	left = node->children.len;
	vec_for_each(child, &node->children) {
		bool is_last = !--left, forks = is_caller(*child) && node->children.len > 1;
		size_t line;

		buffer_puts(margin, !forks ? "" : is_last ? art->last : art->fork);
		line = add_line(sheet, *child, parent, margin);
		buffer_truncate(margin, indent);
		buffer_puts(margin, !forks ? "" : is_last ? art->gap : art->trunk);
		add_children(sheet, line, margin);
		buffer_truncate(margin, indent);
	}
	buffer_truncate(margin, start);
}

static bool passes_filter(const struct sheet *sheet, const struct call_node *node)
{
	AUTO_BUFFER struct buffer name = {};

	report_label(&name, node->label);
	vec_for_each(child, &node->children) {
		if ((*child)->label->kind == KEY_PID)
			buffer_printf(&name, " %" PRId64, (*child)->label->cell.number);
	}
	return strcasestr(name.text, buffer_text(&sheet->filter));
}

void sheet_lay_out(struct sheet *sheet)
{
	AUTO_BUFFER struct buffer margin = {};

	sheet->lines.len = 0;
	sheet->matched = (struct totals){};
	arena_release(&sheet->margins);
	if (!sheet->table)
		return;
	vec_for_each(node, &sheet->tree.root->children) {
		if (!passes_filter(sheet, *node))
			continue;
		totals_add(&sheet->matched, &(*node)->total);
		add_children(sheet, add_line(sheet, *node, sheet->lines.len, &margin), &margin);
	}
}

void sheet_release(struct sheet *sheet)
{
	forget_tree(sheet);
	merge_release(&sheet->merge);
	profiles_release(&sheet->intervals);
	vec_release(&sheet->lines);
	vec_release(&sheet->folds);
	buffer_release(&sheet->filter);
	arena_release(&sheet->margins);
}
