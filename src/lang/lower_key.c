// SPDX-License-Identifier: MIT
/* The keys of aggregations, and the arguments of records. */
#include "internal.h"

#include <string.h>

static bool is_builtin(const struct node *node, const char *name)
{
	return node->kind == NODE_BUILTIN && !strcmp(node->builtin->name, name);
}

/* A key that --by also offers gets the same kind, so a one-liner and flags give the same rows. */
static enum key_kind kind_of(const struct lowering *lowering, const struct node *node)
{
	if (node->type.kind > TYPE_STRING)
		return node->function->key == KEY_FUNC && is_builtin(node->operands[0], "caller") ?
			       KEY_CALLER :
			       node->function->key;
	if (node->kind == NODE_BUILTIN && !node->definition &&
	    (node->builtin->key != KEY_SYSCALL || !lowering->enabling->sites.len))
		return node->builtin->key;
	if (node->type.kind != TYPE_STRING)
		return KEY_NUMBER;
	return node->type.is_constant ? KEY_TEXT : KEY_STRING;
}

static unsigned int depth_of(struct lowering *lowering, const struct node *call)
{
	const struct script_settings *settings = &lowering->script->settings;
	uint64_t depth =
		call->function->key == KEY_STACK ? settings->stackframes : settings->ustackframes;

	if (call->count)
		depth = lower_constant(lowering, call->operands[0], 1, UINT32_MAX);
	if (call->count > 1) /* DTrace's room for the names of frames */
		lower_constant(lowering, call->operands[1], 0, UINT32_MAX);
	/* More than the kernel can take means whole stacks, which end in [cut] if they do not fit. */
	return depth > KT_MAX_FRAMES ? 0 : depth;
}

static struct key_source source_of(struct lowering *lowering, const struct node *node,
				   enum key_kind kind)
{
	if (kind == KEY_SYSCALL || kind == KEY_EXECNAME)
		return (struct key_source){ .value = expr_leaf(lowering->query, key_info(kind)->op,
							       0) };
	if (node->type.kind == TYPE_STACK)
		return (struct key_source){ .depth = depth_of(lowering, node) };
	node = node->type.kind == TYPE_SYMBOL ? node->operands[0] : node;
	/* To be named, it comes from the unwinder, which needs no frame pointers. */
	if (is_builtin(node, "ucaller") && key_info(kind)->traits & TRAIT_USER_CODE)
		return (struct key_source){ .depth = 2, .is_user_caller = true };
	return (struct key_source){ lower_value(lowering, node),
				    .is_return_address = is_builtin(node, "caller") };
}

void lower_key(struct lowering *lowering, const struct node *node, enum key_kind address_kind,
	       struct statement *statement)
{
	enum key_kind kind = address_kind ?: kind_of(lowering, node);

	if (kind == KEY_SYSCALL && !enabling_is_syscall(lowering->enabling))
		kind = KEY_TEXT;
	statement->keys[statement->schema.count] = source_of(lowering, node, kind);
	statement->schema.kinds[statement->schema.count++] = kind;
}

static bool has_key_named(const struct table_spec *spec, const char *name)
{
	for (size_t i = 0; i < spec->schema.count; i++) {
		if (!strcmp(spec_key_name(spec, i), name))
			return true;
	}
	return false;
}

/* A key is named after its kind. A plain number, or a second key of a kind, after its source text. */
void declare_key(struct lowering *lowering, const struct node *node, struct table_spec *spec)
{
	struct script *script = lowering->script;
	size_t i = spec->schema.count;
	enum key_kind kind = node->address_kind		     ?:
				     node->type.is_task_name ? KEY_EXECNAME :
							       kind_of(lowering, node);
	const char *name = key_info(kind)->name;

	if (kind == KEY_NUMBER || kind == KEY_STRING ||
	    (kind == KEY_TEXT && node->kind != NODE_STRING) || has_key_named(spec, name))
		name = script_text(script, "%.*s", (int)(node->end - node->start), node->start);
	if (has_key_named(spec, name) || !strcmp(name, key_info(KEY_BUCKET)->name))
		name = script_text(script, "%s#%zu", name, i + 1);
	spec->schema.kinds[i] = spec->schema.kinds[i] ?: kind; /* the checker may have set it */
	spec->key_names[i] = name;
	if (node->type.kind == TYPE_STACK)
		spec->key_depths[i] = MIN(depth_of(lowering, node), UINT8_MAX);
	spec->schema.count++;
}
