// SPDX-License-Identifier: MIT
/* From the trees of expressions to the kernel's operations. Every value is one word. */
#include "internal.h"

static struct place place_of(struct lowering *lowering, const struct node *node)
{
	const struct expr *keys[MAX_ARRAY_KEYS];

	if (node->kind == NODE_VARIABLE)
		return (struct place){ .variable = node->variable };
	for (size_t i = 1; i < node->count; i++)
		keys[i - 1] = lower_value(lowering, node->operands[i]);
	return (struct place){ node->variable, element_key(lowering->query, node->variable, keys) };
}

/* What ++ and += add, which they do in one step. */
static const struct expr *amount_of(struct lowering *lowering, const struct node *node)
{
	struct query *query = lowering->query;
	const struct expr *amount =
		lower_scaled(query, lower_value(lowering, node->operands[1]), node->type);

	return node->operation->op == KT_OP_ADD ? amount :
						  fold_with(query, KT_OP_MULTIPLY, amount, -1);
}

static const struct expr *lower_store(struct lowering *lowering, const struct node *node)
{
	struct place place = place_of(lowering, node->operands[0]);
	const struct expr *before = NULL, *value;

	if (!node->operation)
		return place_store(lowering, place, lower_value(lowering, node->operands[1]));
	if (node->operation->op == KT_OP_ADD || node->operation->op == KT_OP_SUBTRACT)
		return place_add(lowering, place, amount_of(lowering, node));
	if (place.key)
		place.key = layout_keep(lowering, place.key, &before);
	value = place_load(lowering, place);
	value = lower_operator(lowering, node, value, lower_value(lowering, node->operands[1]));
	return fold_sequence(lowering->query, before, place_store(lowering, place, value));
}

static const struct expr *lower_assignment(struct lowering *lowering, const struct node *node)
{
	const struct expr *value = lower_store(lowering, node);

	if (node->yields_old_value)
		value = fold_binary(lowering->query, KT_OP_SUBTRACT, value,
				    amount_of(lowering, node));
	return fold_narrow(lowering->query, value, node->type);
}

/* An array of one element, or none, may be the start of a longer one. */
static const struct expr *lower_index(struct lowering *lowering, const struct node *node)
{
	const struct expr *index = lower_value(lowering, node->operands[1]), *before = NULL;
	struct type whole = node->operands[0]->type;
	struct query *query = lowering->query;
	uint64_t count = query->storage.string_size;

	if (whole.kind != TYPE_STRING)
		count = whole.kind == TYPE_ARRAY && whole.target->size ?
				whole.size / whole.target->size :
				0;
	if (count > 1 && node_is_constant(node->operands[1]) && (uint64_t)index->value >= count)
		refuse(lowering->script, node->operands[1]->start, "They count from 0.",
		       "this has only %llu elements", (unsigned long long)count);
	if (count <= 1 || whole.kind == TYPE_STRING)
		return index;
	index = layout_keep(lowering, index, &before);
	return fold_sequence(
		query, before,
		fold_choice(query, fold_with(query, KT_OP_LESS_UNSIGNED, index, (int64_t)count),
			    index, expr_unary(query, KT_OP_FAIL, KT_BAD_INDEX, index)));
}

/* Of a member, an element in memory, or what a pointer points at. */
static const struct expr *lower_address(struct lowering *lowering, const struct node *node)
{
	const struct expr *start = lower_value(lowering, node->operands[0]), *offset;
	struct query *query = lowering->query;

	if (node->kind != NODE_INDEX)
		return fold_offset(query, start, node->bit_offset / 8);
	offset = lower_scaled(query, lower_index(lowering, node), node->operands[0]->type);
	return offset->op == KT_OP_CONSTANT ? fold_offset(query, start, offset->value) :
					      fold_binary(query, KT_OP_ADD, start, offset);
}

static const struct expr *lower_read(struct lowering *lowering, const struct node *node)
{
	unsigned int end = node->bit_offset % 8 + node->bits;
	struct type bytes = { TYPE_INTEGER, (end + 7) / 8, .is_unsigned = true };
	struct query *query = lowering->query;
	const struct expr *value;

	if (node->operands[0]->type.kind == TYPE_STRING) {
		value = lower_value(lowering, node->operands[0]);
		return fold_narrow(
			query,
			expr_binary(query, KT_OP_CHARACTER, value, lower_index(lowering, node)),
			node->type);
	}
	value = fold_load(query, lower_address(lowering, node), node->bits ? bytes : node->type);
	if (!node->bits)
		return value;
	return fold_with(query,
			 node->type.is_unsigned ? KT_OP_SHIFT_RIGHT_UNSIGNED : KT_OP_SHIFT_RIGHT,
			 fold_with(query, KT_OP_SHIFT_LEFT, value, 64 - end), 64 - node->bits);
}

const struct expr *lower_truth(struct lowering *lowering, const struct node *node)
{
	const struct expr *value = lower_value(lowering, node);

	if (!type_is_copied(node->type))
		return value;
	return expr_binary(lowering->query, KT_OP_COMPARE, value, fold_number(lowering->query, 0));
}

static const struct expr *lower_boolean(struct lowering *lowering, const struct node *node)
{
	const struct expr *value = lower_truth(lowering, node);

	if (node->kind == NODE_BINARY && node->operation->kind >= OPERATION_COMPARISON)
		return value;
	return fold_truth(lowering->query, value);
}

/* What a constant condition rules out is not lowered, so it may divide by zero. */
static const struct expr *lower_logic(struct lowering *lowering, const struct node *node)
{
	const struct expr *a = lower_truth(lowering, node->operands[0]), *decided, *b;
	bool is_or = node->operation->kind == OPERATION_OR;
	struct query *query = lowering->query;

	decided = fold_number(query, is_or);
	if (node->operation->kind != OPERATION_XOR && a->op == KT_OP_CONSTANT && !a->value != is_or)
		return decided;
	b = lower_boolean(lowering, node->operands[1]);
	if (node->operation->kind == OPERATION_XOR)
		return fold_binary(query, KT_OP_XOR, fold_truth(query, a), b);
	return fold_choice(query, a, is_or ? decided : b, is_or ? b : decided);
}

static const struct expr *lower_choice(struct lowering *lowering, const struct node *node)
{
	const struct expr *condition = lower_truth(lowering, node->operands[0]), *value;

	if (condition->op == KT_OP_CONSTANT) {
		value = lower_value(lowering, node->operands[condition->value ? 1 : 2]);
	} else {
		value = lower_value(lowering, node->operands[1]);
		value = expr_choose(lowering->query, condition, value,
				    lower_value(lowering, node->operands[2]));
	}
	return lower_conversion(lowering->query, value, node->type);
}

/* The operands are evaluated once, however often the definition names them. */
static const struct expr *lower_defined(struct lowering *lowering, const struct node *node)
{
	bool has_parameters = node->kind == NODE_CALL || node->kind == NODE_MEMBER;
	const struct expr *before = NULL;

	for (size_t i = 0; has_parameters && i < node->count; i++)
		node->operands[i]->value =
			layout_keep(lowering, lower_value(lowering, node->operands[i]), &before);
	return fold_sequence(lowering->query, before, lower_value(lowering, node->definition));
}

/* An operator, a cast or a subroutine that evaluates all its operands, from the left. */
static const struct expr *lower_strict(struct lowering *lowering, const struct node *node)
{
	const struct expr *operands[3] = {};
	struct query *query = lowering->query;

	for (size_t i = 0; i < node->count; i++)
		operands[i] = lower_value(lowering, node->operands[i]);
	switch (node->kind) {
	case NODE_BINARY:
		return lower_operator(lowering, node, operands[0], operands[1]);
	case NODE_CAST:
		return lower_cast(lowering, node, operands[0]);
	case NODE_CALL:
		return lower_subroutine(lowering, node, operands);
	default:
		return lower_conversion(
			query,
			fold_with(query, node->kind == NODE_NEGATE ? KT_OP_MULTIPLY : KT_OP_XOR,
				  operands[0], -1),
			node->type);
	}
}

const struct expr *lower_value(struct lowering *lowering, const struct node *node)
{
	struct query *query = lowering->query;

	if (node->definition)
		return lower_defined(lowering, node);
	if (node->variable)
		return place_load(lowering, place_of(lowering, node));
	switch (node->kind) {
	case NODE_NUMBER:
	case NODE_SIZEOF:
		return fold_number(query, node->number);
	case NODE_STRING:
		return fold_number(query, layout_constant(lowering->script, node->text));
	case NODE_BUILTIN:
		return lower_builtin(lowering, node->builtin);
	case NODE_PARAMETER:
		return node->owner->operands[node->number]->value;
	case NODE_HOOK_ARGUMENT:
		return fold_narrow(query, lower_hook_argument(lowering, node->number), node->type);
	case NODE_NOT:
		return fold_not(query, lower_truth(lowering, node->operands[0]));
	case NODE_CHOICE:
		return lower_choice(lowering, node);
	case NODE_ASSIGN:
		return lower_assignment(lowering, node);
	case NODE_ADDRESS:
		return lower_address(lowering, node->operands[0]);
	case NODE_DEREFERENCE:
	case NODE_MEMBER:
	case NODE_INDEX:
		return lower_read(lowering, node);
	default:
		if (node->kind == NODE_BINARY && node->operation->kind > OPERATION_COMPARISON)
			return lower_logic(lowering, node);
		return lower_strict(lowering, node);
	}
}

const struct expr *lower_effects(struct lowering *lowering, const struct node *node)
{
	return node->kind == NODE_ASSIGN ? lower_store(lowering, node) :
					   lower_value(lowering, node);
}

int64_t lower_constant(struct lowering *lowering, const struct node *node, int64_t min, int64_t max)
{
	int64_t value = node_is_constant(node) ? lower_value(lowering, node)->value : min;

	if (!node_is_constant(node))
		refuse(lowering->script, node->start, "Use a number, an inline or $1.",
		       "this must be a constant");
	else if (value < min || value > max)
		refuse(lowering->script, node->start, "Choose a number in that range.",
		       "this must be between %lld and %lld", (long long)min, (long long)max);
	return MAX(min, MIN(value, max));
}
