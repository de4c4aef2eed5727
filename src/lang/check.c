// SPDX-License-Identifier: MIT
/* Gives every node of an expression a type, from the leaves up. It may be run on one many times. */
#include "internal.h"

static struct type type_of_variable(const struct checking *checking, struct node *node)
{
	struct script *script = checking->script;
	bool is_global = node->scope == SCOPE_GLOBAL;

	node->variable = variable_find(script, node->scope, node->text);
	if (node->variable && node->variable->key_count)
		refuse(script, node->at, script_text(script, "Write %s[KEY].", node->text),
		       "%s is an array", node->text);
	if (node->variable)
		return node->variable->type;
	if (is_global && weak_constant_find(node->text, &node->number)) {
		node->kind = NODE_NUMBER;
		return (struct type)INT32;
	}
	node->builtin = is_global ? weak_builtin_find(node->text) : NULL;
	if (!node->builtin) {
		refuse_unknown_variable(script, node);
		return (struct type){};
	}
	node->kind = NODE_BUILTIN;
	return type_of_builtin(checking, node);
}

/* A record's value is its address. */
static struct type type_of_parameter(struct script *script, const struct node *node)
{
	struct type type = node->owner->operands[node->number]->type;

	return type.kind == TYPE_RECORD ? pointer_to(script, type) : type;
}

static struct type type_of_unary(struct script *script, const struct node *node)
{
	const struct node *operand = node->operands[0];

	if (node->kind == NODE_NOT) {
		need_condition(script, operand);
		return (struct type)INT32;
	}
	need_integer(script, operand);
	return common_type(operand->type, operand->type);
}

static struct type type_of(const struct checking *checking, struct node *node)
{
	struct script *script = checking->script;

	switch (node->kind) {
	case NODE_BUILTIN:
		return type_of_builtin(checking, node);
	case NODE_VARIABLE:
		return type_of_variable(checking, node);
	case NODE_AGGREGATION:
		refuse(script, node->at,
		       "Print it with printa(). To feed it, give it a statement of its own: @name[key] = count();",
		       "an aggregation's value cannot be read");
		return (struct type){};
	case NODE_CALL:
		return type_of_call(script, node);
	case NODE_CAST:
		return type_of_cast(script, node);
	case NODE_SIZEOF:
		return type_of_sizeof(script, node);
	case NODE_NEGATE:
	case NODE_COMPLEMENT:
	case NODE_NOT:
		return type_of_unary(script, node);
	case NODE_BINARY:
		return type_of_binary(script, node);
	case NODE_CHOICE:
		return type_of_choice(script, node);
	case NODE_ASSIGN:
		return type_of_assignment(script, node);
	case NODE_DEREFERENCE:
		return type_of_dereference(script, node);
	case NODE_ADDRESS:
		return type_of_address(script, node);
	case NODE_MEMBER:
		return type_of_member(script, node);
	case NODE_INDEX:
		return node->variable ? type_of_element(script, node) : type_of_index(script, node);
	case NODE_TYPED_ARGUMENT:
		return type_of_typed_argument(checking, node);
	case NODE_PARAMETER:
		return type_of_parameter(script, node);
	case NODE_HOOK_ARGUMENT:
		return type_of_hook_argument(checking, node);
	default:
		return node->type;
	}
}

static struct variable *array_of(const struct script *script, const struct node *node)
{
	const struct node *base = node->operands[0];
	struct variable *variable =
		base->kind == NODE_VARIABLE ? variable_find(script, base->scope, base->text) : NULL;

	return variable && variable->key_count ? variable : NULL;
}

static void choose_either(const struct checking *checking, struct node *node)
{
	struct script *script = checking->script;

	if (node->definition || script->error)
		return;
	check_node(checking, node->operands[0]);
	node->definition = node->operands[error_discard(TAKE(script->error))];
}

struct type check_node(const struct checking *checking, struct node *node)
{
	struct type defined;

	if (node->kind == NODE_INDEX)
		node->variable = array_of(checking->script, node);
	if (node->kind == NODE_EITHER)
		choose_either(checking, node);
	else
		for (size_t i = node->kind == NODE_INDEX && node->variable; i < node->count; i++)
			check_node(checking, node->operands[i]);
	node->type = type_of(checking, node);
	if (!node->definition)
		return node->type;
	defined = check_node(checking, node->definition);
	/* arg0 is a plain integer, unless it is a string that the probe has made. */
	if (!node->builtin || node->builtin->kind != BUILTIN_ARGUMENT || !type_is_scalar(defined))
		node->type = defined;
	return node->type;
}
