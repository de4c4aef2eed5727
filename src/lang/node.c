// SPDX-License-Identifier: MIT
/* Making trees, and questions about their shapes. */
#include "internal.h"

struct node *node_new(struct script *script, struct node node, struct node *const *operands)
{
	node.at = node.at ?: node.start;
	node.operands = arena_copy(&script->arena, operands, node.count * sizeof(struct node *));
	return arena_copy(&script->arena, &node, sizeof(node));
}

struct node *node_copy(struct script *script, const struct node *node)
{
	struct node *copy;

	if (!node)
		return NULL;
	copy = node_new(script, *node, node->operands);
	for (size_t i = 0; i < node->count; i++)
		copy->operands[i] = node_copy(script, node->operands[i]);
	return copy;
}

bool node_is_constant(const struct node *node)
{
	if (node->kind == NODE_NUMBER || node->kind == NODE_SIZEOF)
		return true;
	if (node->kind < NODE_CAST || node->kind > NODE_CHOICE)
		return false;
	for (size_t i = 0; i < node->count; i++) {
		if (!node_is_constant(node->operands[i]))
			return false;
	}
	return true;
}

const struct node *node_literal(const struct node *node)
{
	while (node->kind == NODE_CAST && node->type.kind == node->operands[0]->type.kind)
		node = node->operands[0];
	return node->kind == NODE_NUMBER || node->kind == NODE_STRING ? node : NULL;
}

bool node_is_null(const struct node *node)
{
	node = node_literal(node);
	return node && node->kind == NODE_NUMBER && !node->number;
}

bool node_is_feeding(const struct node *statement)
{
	return statement->kind == NODE_ASSIGN && statement->operands[0]->kind == NODE_AGGREGATION;
}
