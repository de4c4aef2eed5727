// SPDX-License-Identifier: MIT
/*
 * What top shows: the latest intervals, merged, regrouped and turned bottom up. With the keys
 * "stack,mod", the tree's levels are a module, a function that was running, and then its callers.
 * Each refresh builds a new tree, so open rows and the cursor are kept as hashes of their paths.
 */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

#define OPEN_CALLERS 0.1 /* the part of a function's weight from which a caller starts open */

const struct tab_info *tab_info(enum tab tab)
{
	static const struct tab_info tabs[TABS] = {
		{ "functions", "function", { 1, { KEY_STACK } } },
		{ "modules", "module", { 2, { KEY_STACK, KEY_MOD } } },
		{ "syscalls", "system call", { 2, { KEY_STACK, KEY_SYSCALL } } },
		{ "processes", "process", { 3, { KEY_STACK, KEY_PID, KEY_EXECNAME } } },
	};

	return &tabs[tab];
}

void browser_add_interval(struct browser *browser, struct profile *interval)
{
	profile_list *all = &browser->intervals;

	if (all->len == LONGEST_WINDOW) {
		profile_free(all->at[0]);
		memmove(all->at, all->at + 1, --all->len * sizeof(*all->at));
	}
	vec_push(all, interval);
}

struct error *browser_merge(struct browser *browser)
{
	size_t count = browser->intervals.len;

	merge_release(&browser->merge);
	for (size_t i = count - MIN(count, browser->window); i < count; i++)
		TRY(merge_add(&browser->merge, browser->intervals.at[i]));
	return browser_regroup(browser);
}

/* Every thread leaves the CPU in the scheduler, which would make that the only row. */
static const struct table *without_scheduler(const struct table *table)
{
	struct table *trimmed = profile_add_table(table->profile, &table->spec);

	trimmed->accounts = table->accounts;
	vec_for_each(row, &table->rows) {
		struct row_frames frames = frames_from_leaf(
			row_frames(&table->spec.schema, (*row)->key, 0), table->spec.role);
		union cell key[MAX_KEYS];

		memcpy(key, (*row)->key, table->spec.schema.count * sizeof(*key));
		key[0].stack = profile_stack(table->profile, frames.at, frames.depth);
		table_add(trimmed, key, &(*row)->totals);
	}
	return trimmed;
}

static void forget_tree(struct browser *browser)
{
	browser->lines.len = 0;
	browser->table = NULL;
	call_tree_release(&browser->tree);
	guard_free(&browser->anywhere);
	profile_free(TAKE(browser->regrouped));
}

struct error *browser_regroup(struct browser *browser)
{
	forget_tree(browser);
	if (!browser->merge.sum)
		return NULL;
	TRY(profile_regroup(browser->merge.sum, &tab_info(browser->tab)->keys,
			    &browser->regrouped));
	browser->table = browser->regrouped->tables.at[browser->event];
	if (role_waits(browser->table->spec.role))
		browser->table = without_scheduler(browser->table);
	call_tree_build(&browser->tree, browser->table, TREE_BOTTOM_UP, 0);
	if (browser->tab == TAB_FUNCTIONS)
		browser->anywhere = call_tree_totals_by_label(&browser->tree);
	browser_lay_out(browser);
	return NULL;
}

static struct fold *find_fold(const struct browser *browser, uint64_t path)
{
	vec_for_each(fold, &browser->folds) {
		if (fold->path == path)
			return fold;
	}
	return NULL;
}

void browser_fold(struct browser *browser, size_t line, bool is_open)
{
	uint64_t path = browser->lines.at[line].path;
	struct fold *fold = find_fold(browser, path) ?:
				    vec_push(&browser->folds, (struct fold){ .path = path });

	fold->is_open = is_open;
	browser_lay_out(browser);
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

static size_t add_line(struct browser *browser, const struct call_node *node, size_t parent,
		       const struct buffer *margin)
{
	bool is_outermost = parent == browser->lines.len;
	struct browser_line line = { .node = node, .parent = parent, .is_caller = is_caller(node) };
	AUTO_BUFFER struct buffer name = {};
	const struct fold *fold;

	report_label(&name, node->label);
	line.path = hash_mix(is_outermost ? browser->tab : browser->lines.at[parent].path,
			     hash_text(name.text));
	line.margin = arena_text(&browser->margins, buffer_text(margin), margin->len);
	fold = find_fold(browser, line.path);
	line.is_open = node->children.len && (fold ? fold->is_open : starts_open(node));
	vec_push(&browser->lines, line);
	return browser->lines.len - 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a stack */
static void add_children(struct browser *browser, size_t parent, struct buffer *margin)
{
	const struct call_node *node = browser->lines.at[parent].node;
	const struct branch_art *art = browser->art;
	size_t start = margin->len, indent, left;

	if (!browser->lines.at[parent].is_open)
		return;
	/* The pid of a name's only process is on the name's own line. */
	if (node->children.len == 1 && node->children.at[0]->label->kind == KEY_PID)
		node = node->children.at[0];
	buffer_puts(margin, browser->lines.at[parent].is_caller ? "" : "  ");
	indent = margin->len;
	left = node->children.len;
	vec_for_each(child, &node->children) {
		bool is_last = !--left, forks = is_caller(*child) && node->children.len > 1;
		size_t line;

		buffer_puts(margin, !forks ? "" : is_last ? art->last : art->fork);
		line = add_line(browser, *child, parent, margin);
		buffer_truncate(margin, indent);
		buffer_puts(margin, !forks ? "" : is_last ? art->gap : art->trunk);
		add_children(browser, line, margin);
		buffer_truncate(margin, indent);
	}
	buffer_truncate(margin, start);
}

static bool passes_filter(const struct browser *browser, const struct call_node *node)
{
	AUTO_BUFFER struct buffer name = {};

	report_label(&name, node->label);
	vec_for_each(child, &node->children) {
		if ((*child)->label->kind == KEY_PID)
			buffer_printf(&name, " %" PRId64, (*child)->label->cell.number);
	}
	return strcasestr(name.text, buffer_text(&browser->filter));
}

void browser_lay_out(struct browser *browser)
{
	AUTO_BUFFER struct buffer margin = {};

	browser->lines.len = 0;
	browser->matched = (struct totals){};
	arena_release(&browser->margins);
	if (!browser->table)
		return;
	vec_for_each(node, &browser->tree.root->children) {
		if (!passes_filter(browser, *node))
			continue;
		totals_add(&browser->matched, &(*node)->total);
		add_children(browser, add_line(browser, *node, browser->lines.len, &margin),
			     &margin);
	}
}

void browser_release(struct browser *browser)
{
	forget_tree(browser);
	merge_release(&browser->merge);
	profiles_release(&browser->intervals);
	vec_release(&browser->lines);
	vec_release(&browser->folds);
	buffer_release(&browser->filter);
	arena_release(&browser->margins);
}
