// SPDX-License-Identifier: MIT
/* From checked clauses to the query's: one for each probe, since built-in variables depend on it. */
#include "internal.h"

#include <string.h>

/* The collector has these limits too, but cannot say which statement exceeds them. */
struct budget {
	size_t statements, instructions;
	size_t statement_start;
};

static const struct expr *linear_bucket(struct query *query, const struct expr *value,
					const struct buckets *buckets)
{
	const struct expr *first = expr_unary(query, KT_OP_SET_CLAUSE_LOCAL, SCRATCH_LOCAL, value);
	const struct expr *again = expr_leaf(query, KT_OP_CLAUSE_LOCAL, SCRATCH_LOCAL);
	const struct expr *excess =
		fold_with(query, KT_OP_REMAINDER_UNSIGNED,
			  fold_with(query, KT_OP_SUBTRACT, again, buckets->low), buckets->step);
	const struct expr *not_below =
		fold_choice(query, fold_with(query, KT_OP_LESS, again, buckets->high),
			    fold_binary(query, KT_OP_SUBTRACT, again, excess),
			    fold_number(query, buckets->high));

	return fold_choice(query, fold_with(query, KT_OP_LESS, first, buckets->low),
			   fold_number(query, buckets->low - 1), not_below);
}

static void lower_histogram(const struct lowering *lowering, const struct node *call,
			    const struct buckets *wanted, struct statement *statement)
{
	const struct expr *value = lower_integer(lowering, call->operands[0]);
	struct buckets buckets = lower_buckets(lowering, call);
	struct query *query = lowering->query;

	if (memcmp(&buckets, wanted, sizeof(buckets)) != 0)
		refuse(lowering->script, call->at, "Use the same ones, or another aggregation.",
		       "this aggregation has other bounds or another step elsewhere");
	statement->keys[statement->schema.count].value =
		buckets.step ? linear_bucket(query, value, &buckets) :
			       expr_unary(query, KT_OP_ROUND_DOWN, 0, value);
	statement->schema.kinds[statement->schema.count++] = KEY_BUCKET;
	statement->value = call->count == call->function->most ?
				   lower_integer(lowering, call->operands[call->count - 1]) :
				   fold_number(query, 1);
}

/* The values are added up as well, since trees and flame graphs share out their width by sums. */
static void lower_extreme(const struct lowering *lowering, const struct node *call,
			  struct statement *statement)
{
	statement->value = expr_unary(lowering->query, KT_OP_SET_CLAUSE_LOCAL, SCRATCH_LOCAL,
				      lower_integer(lowering, call->operands[0]));
	statement->extreme = expr_leaf(lowering->query, KT_OP_CLAUSE_LOCAL, SCRATCH_LOCAL);
}

static void lower_feeding(const struct lowering *lowering, const struct node *node,
			  struct statement *statement)
{
	const struct node *target = node->operands[0], *call = node->operands[1];
	const struct node *first = aggregation_target(lowering->script, target->aggregation);
	const struct table_spec *spec = &lowering->query->aggregations.at[target->aggregation];

	statement->kind = KT_ACTION_COUNT;
	statement->aggregation = target->aggregation;
	for (size_t i = 0; i < target->count; i++)
		lower_key(lowering, target->operands[i], first->operands[i]->address_kind,
			  statement);
	if (spec->measure == MEASURE_HISTOGRAM)
		lower_histogram(lowering, call, &spec->buckets, statement);
	else if (spec->measure == MEASURE_COUNT)
		statement->value = fold_number(lowering->query, 1);
	else if (spec->measure == MEASURE_MIN || spec->measure == MEASURE_MAX)
		lower_extreme(lowering, call, statement);
	else
		statement->value = lower_integer(lowering, call->operands[0]);
}

static void add_argument(const struct lowering *lowering, const struct node *node,
			 struct action *action, struct statement *statement)
{
	action->sizes[statement->schema.count] = node->type.size;
	lower_key(lowering, node, node->address_kind, statement);
}

static void lower_record(const struct lowering *lowering, const struct node *call,
			 struct action *action, struct statement *statement)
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

static void lower_statement(const struct lowering *lowering, const struct node *node,
			    struct action *action, struct statement *statement)
{
	if (!node) {
		statement->kind = KT_ACTION_RECORD;
	} else if (node->kind == NODE_ASSIGN && node->operands[0]->kind == NODE_AGGREGATION) {
		lower_feeding(lowering, node, statement);
	} else if (node->kind == NODE_CALL && node->function->kind != FUNCTION_PROGENY) {
		lower_record(lowering, node, action, statement);
	} else {
		statement->kind = KT_ACTION_EVALUATE;
		statement->value = lower_effects(lowering, node);
	}
}

static const struct expr *lower_predicate(const struct lowering *lowering,
					  const struct script_clause *clause, size_t probe)
{
	const struct node *node = clause->predicate;
	const struct expr *predicate = NULL, *is_wanted;
	struct query *query = lowering->query;

	if (node && node->type.kind == TYPE_STRING)
		predicate = lower_string(lowering, node, node->type.is_task_name).first;
	else if (node)
		predicate = lower_integer(lowering, node);
	if (!clause->calls[probe]) {
		query->narrows_syscalls &= !probe_is_syscall(lowering->probe);
		return predicate;
	}
	is_wanted = expr_leaf(query, KT_OP_IN_SYSCALL_SET,
			      call_set_for(lowering->script, clause->at, clause->calls[probe]));
	return predicate ? fold_choice(query, is_wanted, predicate, fold_number(query, 0)) :
			   is_wanted;
}

/* Unless the script is quiet, the records of one clause make one line, which names the probe. */
static void mark_line(const struct lowering *lowering, struct clause *clause)
{
	struct action *last = NULL;

	vec_for_each(statement, &clause->statements) {
		struct action *action = (struct action *)statement->owner;

		if (statement->kind < KT_ACTION_RECORD)
			continue;
		action->opens_line = !last;
		action->ends_with_syscall = !last && probe_is_syscall(lowering->probe) &&
					    !lowering->script->settings.quiet;
		last = action;
		if (!action->ends_with_syscall)
			continue;
		statement->keys[statement->schema.count].value =
			expr_leaf(lowering->query, KT_OP_SYSCALL, 0);
		statement->schema.kinds[statement->schema.count++] = KEY_NUMBER;
	}
	if (last)
		last->closes_line = true;
}

/* Trees share branches, so this stops early rather than walk a huge one. */
static void spend(struct budget *budget, const struct expr *expr, unsigned int height,
		  unsigned int *highest)
{
	if (!expr || budget->instructions - budget->statement_start > KT_LONGEST_ACTION)
		return;
	budget->instructions += expr->op == KT_OP_CHOOSE ? 2 : 1;
	*highest = MAX(*highest, height);
	for (unsigned int i = 0; i < ARRAY_SIZE(expr->operands); i++)
		spend(budget, expr->operands[i], height + (expr->op == KT_OP_CHOOSE ? 0 : i),
		      highest);
}

static void check_budget(struct script *script, struct budget *budget, const struct expr *predicate,
			 const struct statement *statement)
{
	static const char split[] =
		"A clause counts once for each of its probes. Split the program into two runs.";
	static const char simplify[] = "Work out a part of it first, in a this-> variable.";
	const char *at = ((const struct action *)statement->owner)->at;
	unsigned int words = 0, highest = 0;

	budget->statement_start = budget->instructions;
	budget->instructions += predicate != NULL;
	spend(budget, predicate, 0, &highest);
	for (const struct key_source *key = statement->keys; key < statement->keys + MAX_KEYS;
	     key++) {
		spend(budget, key->value, words, &highest);
		spend(budget, key->second_word, words + 1, &highest);
		words += !!key->value + !!key->second_word;
	}
	spend(budget, statement->value, words, &highest);
	spend(budget, statement->extreme, words + 2, &highest);
	if (budget->instructions - budget->statement_start > KT_LONGEST_ACTION)
		refuse(script, at, simplify, "a statement takes more than %d operations",
		       KT_LONGEST_ACTION);
	if (highest >= KT_REGISTERS - KT_CLAUSE_LOCALS)
		refuse(script, at, simplify, "a statement holds more than %d values at once",
		       KT_REGISTERS - KT_CLAUSE_LOCALS);
	if (++budget->statements > KT_MAX_ACTIONS)
		refuse(script, at, split, "more than %d statements", KT_MAX_ACTIONS);
	if (budget->instructions > KT_MAX_INSNS)
		refuse(script, at, split, "the program takes more than %d operations",
		       KT_MAX_INSNS);
}

static void lower_clause(struct script *script, const struct script_clause *from, size_t probe,
			 struct budget *budget)
{
	struct lowering lowering = { script, script->query, &script->probes[probe] };
	struct clause *clause =
		vec_push(&script->query->clauses, (struct clause){ .probe = probe });
	const struct node *node = from->statements;

	clause->predicate = lower_predicate(&lowering, from, probe);
	do {
		struct action *action = ARENA_NEW(&script->arena, struct action);
		bool is_first = node == from->statements;

		/* The predicate runs as part of the first statement. */
		*action = (struct action){
			.at = node && !(is_first && from->predicate) ? node->start : from->at,
			.probe = probe,
		};
		lower_statement(
			&lowering, node, action,
			vec_push(&clause->statements, (struct statement){ .owner = action }));
	} while (node && (node = node->next) && clause->statements.len <= KT_MAX_ACTIONS);
	mark_line(&lowering, clause);
	vec_for_each(statement, &clause->statements)
		check_budget(script, budget,
			     statement == clause->statements.at ? clause->predicate : NULL,
			     statement);
}

static bool feeds(const struct query *query, size_t probe, size_t aggregation)
{
	vec_for_each(clause, &query->clauses) {
		vec_for_each(statement, &clause->statements) {
			if (clause->probe == probe && statement->kind == KT_ACTION_COUNT &&
			    statement->aggregation == aggregation)
				return true;
		}
	}
	return false;
}

/* A table's event is the probes that feed it. It has a rate only if there is one of those. */
static void name_event(struct script *script, size_t aggregation)
{
	struct table_spec *spec = &script->query->aggregations.at[aggregation];

	for (size_t i = 0; i < script->query->probes.len; i++) {
		const struct event *event = script->query->probes.at[i];
		bool is_first = !*spec->event;

		if (!feeds(script->query, i, aggregation))
			continue;
		spec->event = script_text(script, "%s%s%s:::%s", spec->event, is_first ? "" : ",",
					  script->probes[i].provider, script->probes[i].name);
		spec->frequency = is_first ? event->frequency : 0;
		spec->period = is_first ? event->period : 0;
	}
}

void lower_script(struct script *script)
{
	struct budget budget = {};

	script->boot_time_ns = (int64_t)(clock_wall_ns() - clock_monotonic_ns());
	script->query->narrows_syscalls = true;
	texts_begin(script);
	for (size_t i = 0; i < script->feeders.len; i++)
		lower_aggregation(script, i);
	vec_for_each(clause, &script->clauses) {
		for (size_t probe = 0; probe < KT_MAX_PROBES && !script->error; probe++) {
			if (clause->probes >> probe & 1)
				lower_clause(script, clause, probe, &budget);
		}
	}
	for (size_t i = 0; i < script->feeders.len; i++)
		name_event(script, i);
}
