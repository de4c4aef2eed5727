// SPDX-License-Identifier: MIT
/* A clause's statements: what each records, and where an if goes on. */
#include "internal.h"

static void add_argument(struct lowering *lowering, const struct node *node, struct action *action,
			 struct statement *statement)
{
	action->sizes[statement->schema.count] = node->type.size;
	if (node->type.is_unsigned && !node->type.is_loose)
		action->unsigned_cells |= 1U << statement->schema.count;
	if (node->type.is_task_name)
		action->task_name_cells |= 1U << statement->schema.count;
	lower_key(lowering, node, node->address_kind, statement);
}

static void lower_record(struct lowering *lowering, const struct node *call, struct action *action,
			 struct statement *statement)
{
	enum function_kind kind = call->function->kind;

	action->kind = kind;
	action->format = call->format;
	statement->kind = kind == FUNCTION_EXIT ? KT_ACTION_STOP : KT_ACTION_RECORD;
	if (kind == FUNCTION_SYMBOL || kind == FUNCTION_STACK) {
		add_argument(lowering, call, action, statement);
		return;
	}
	for (size_t i = call->format != NULL; i < call->count; i++) {
		const struct node *operand = call->operands[i];

		if (operand->kind == NODE_AGGREGATION)
			action->aggregations[action->aggregation_count++] = operand->aggregation;
		else
			add_argument(lowering, operand, action, statement);
	}
}

static void lower_statement(struct lowering *lowering, const struct node *node,
			    struct statement *statement)
{
	struct query *query = lowering->query;

	if (!node) {
		statement->kind = KT_ACTION_RECORD;
	} else if (node->kind == NODE_IF) {
		statement->condition = lower_truth(lowering, node->operands[0]);
	} else if (node->kind == NODE_ELSE) { /* the first block jumps over the second */
		statement->condition = fold_number(query, 0);
	} else if (node->kind == NODE_AGAIN) {
		statement->condition = fold_not(query, lower_truth(lowering, node->operands[0]));
		statement->otherwise = AFTER_FIRST_OF_PROBE;
	} else if (node_is_feeding(node)) {
		lower_feeding(lowering, node, statement);
	} else if (node->kind == NODE_CALL && node->function->kind != FUNCTION_SUBROUTINE) {
		lower_record(lowering, node, (struct action *)statement->owner, statement);
	} else {
		statement->value = lower_effects(lowering, node);
	}
}

static void add_statement(struct lowering *lowering, const struct node *node, struct clause *clause)
{
	const struct enabling *enabling = lowering->enabling;
	struct action *action = ARENA_NEW(&lowering->script->arena, struct action);
	/* The predicate runs as part of the first statement. */
	bool has_predicate = !clause->statements.len && enabling->predicate;

	*action = (struct action){ .at = node && !has_predicate ? node->start : enabling->at,
				   .enabling = enabling,
				   .probe = enabling->probe };
	lowering->temporaries = lowering->locals = 0;
	lower_statement(lowering, node,
			vec_push(&clause->statements,
				 (struct statement){ KT_ACTION_EVALUATE, .tag = fault_tag(enabling),
						     .owner = action }));
}

/* Unless the script is quiet, the records of one block make one line, which names the probe. */
static void mark_line(struct lowering *lowering, struct clause *clause, size_t first)
{
	const struct expr *which = lowering->script->settings.quiet ? NULL : lower_which(lowering);
	struct action *last = NULL;

	for (size_t i = first; i < clause->statements.len; i++) {
		struct statement *statement = &clause->statements.at[i];
		struct action *action = (struct action *)statement->owner;

		if (statement->kind < KT_ACTION_RECORD)
			continue;
		action->opens_line = !last;
		action->ends_with_which = !last && which;
		last = action;
		if (!action->ends_with_which)
			continue;
		statement->keys[statement->schema.count].value = which;
		statement->schema.kinds[statement->schema.count++] = KEY_NUMBER;
	}
	if (last)
		last->closes_line = true;
}

void lower_statements(struct lowering *lowering, struct clause *clause)
{
	const struct node *node = lowering->enabling->statements;
	number_list open = {}; /* the ifs and elses that do not yet know where they go on */
	size_t block = 0;

	if (!node)
		add_statement(lowering, NULL, clause);
	for (; node && clause->statements.len <= KT_MAX_ACTIONS; node = node->next) {
		lowering->is_guarded = lowering->enabling->predicate || open.len;
		if (node->kind != NODE_END_IF)
			add_statement(lowering, node, clause);
		if (node->kind < NODE_IF || node->kind == NODE_AGAIN)
			continue;
		mark_line(lowering, clause, block);
		block = clause->statements.len;
		if (node->kind != NODE_IF && open.len)
			clause->statements.at[open.at[--open.len]].otherwise = block;
		if (node->kind != NODE_END_IF)
			vec_push(&open, block - 1);
	}
	mark_line(lowering, clause, block);
	vec_release(&open);
}
