// SPDX-License-Identifier: MIT
/* From checked enablings to the query's clauses, within the kernel's limits. */
#include "internal.h"

#include <string.h>

/* The collector has these limits too, but cannot say which statement exceeds them. */
struct budget {
	size_t statements, instructions;
	size_t statement_start;
	unsigned int highest; /* register of the statement */
};

/* Trees share branches, so this stops early rather than walk a huge one. */
static void spend(struct budget *budget, const struct expr *expr, unsigned int height)
{
	bool shares_register;

	if (!expr || budget->instructions - budget->statement_start > KT_LONGEST_ACTION)
		return;
	shares_register = expr->op == KT_OP_CHOOSE || expr->op == KT_OP_SEQUENCE;
	budget->instructions += expr->op == KT_OP_CHOOSE ? 2 : !shares_register;
	budget->highest = MAX(budget->highest, height);
	for (unsigned int i = 0; i < (expr_has_constant(expr) ? 1 : ARRAY_SIZE(expr->operands));
	     i++)
		spend(budget, expr->operands[i], height + (shares_register ? 0 : i));
}

static void spend_on_statement(struct budget *budget, const struct expr *predicate,
			       const struct statement *statement)
{
	const struct expr *amounts[] = { statement->value, statement->second_value,
					 statement->extreme, statement->third_value,
					 statement->fourth_value };
	unsigned int words = 0;

	budget->statement_start = budget->instructions;
	budget->instructions += (predicate != NULL) + (statement->condition != NULL);
	spend(budget, predicate, 0);
	spend(budget, statement->condition, 0);
	for (size_t i = 0; i < statement->schema.count; i++) {
		bool is_name =
			statement->schema.kinds[i] == KEY_EXECNAME; /* it has a second word */

		spend(budget, statement->keys[i].value, words);
		budget->instructions += is_name;
		words += (statement->keys[i].value != NULL) + is_name;
	}
	for (unsigned int i = 0; i < ARRAY_SIZE(amounts); i++)
		spend(budget, amounts[i], words + i);
}

static void check_budget(struct script *script, struct budget *budget, const struct expr *predicate,
			 const struct statement *statement)
{
	static const char split[] =
		"A clause counts once for each of its probes. Split the program into two runs.";
	const char *at = ((const struct action *)statement->owner)->at;

	spend_on_statement(budget, predicate, statement);
	if (budget->instructions - budget->statement_start > KT_LONGEST_ACTION)
		refuse(script, at, SIMPLIFY, "a statement takes more than %d operations",
		       KT_LONGEST_ACTION);
	if (budget->highest >= KT_REGISTERS)
		refuse(script, at, SIMPLIFY, "a statement holds more than %d values at once",
		       KT_REGISTERS);
	if (++budget->statements > KT_MAX_ACTIONS)
		refuse(script, at, split, "more than %d statements", KT_MAX_ACTIONS);
	if (budget->instructions > KT_MAX_INSNS)
		refuse(script, at, split, "the program takes more than %d operations",
		       KT_MAX_INSNS);
}

static const struct expr *lower_predicate(struct lowering *lowering)
{
	const struct node *parts[] = { lowering->enabling->condition,
				       lowering->enabling->predicate };
	const struct expr *predicate = lower_is_enabled(lowering);

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (parts[i])
			predicate = fold_both(lowering->query, predicate,
					      lower_truth(lowering, parts[i]));
	}
	return predicate;
}

static void lower_enabling(struct script *script, const struct enabling *enabling,
			   struct budget *budget)
{
	struct lowering lowering = { script, script->query, .enabling = enabling };
	struct clause *clause =
		vec_push(&script->query->clauses, (struct clause){ .probe = enabling->probe });

	clause->predicate = lower_predicate(&lowering);
	lower_statements(&lowering, clause);
	vec_for_each(statement, &clause->statements)
		check_budget(script, budget,
			     statement == clause->statements.at ? clause->predicate : NULL,
			     statement);
}

static bool feeds(const struct clause *clause, size_t aggregation)
{
	vec_for_each(statement, &clause->statements) {
		if (statement->kind == KT_ACTION_COUNT && statement->aggregation == aggregation)
			return true;
	}
	return false;
}

/* A table's event is the probes that feed it. It has a rate only if there is one of those. */
static void add_to_event(struct script *script, const struct enabling *enabling,
			 struct table_spec *spec)
{
	const struct event *event = script->query->probes.at[enabling->probe];
	const char *name = script_text(script, ",%s:::%s,", enabling->provider, enabling->name);
	bool is_first = !*spec->event;

	if (strstr(script_text(script, ",%s,", spec->event), name))
		return;
	spec->event = script_text(script, "%s%.*s", spec->event, (int)strlen(name) - 1 - is_first,
				  name + is_first);
	spec->frequency = is_first ? event->frequency : 0;
	spec->period = is_first ? event->period : 0;
}

static void name_event(struct script *script, size_t aggregation)
{
	struct query *query = script->query;

	for (size_t probe = 0; probe < query->probes.len; probe++) {
		for (size_t i = 0; i < query->clauses.len; i++) {
			if (query->clauses.at[i].probe == probe &&
			    feeds(&query->clauses.at[i], aggregation))
				add_to_event(script, script->enablings.at[i],
					     &query->aggregations.at[aggregation]);
		}
	}
}

void lower_script(struct script *script)
{
	struct budget budget = {};

	script->boot_time_ns = (int64_t)(clock_wall_ns() - clock_monotonic_ns());
	script->query->narrows_syscalls = script->query->omits_open_spans = true;
	layout_begin(script);
	for (size_t i = 0; i < script->feeders.len; i++)
		lower_aggregation(script, i);
	for (size_t i = 0; i < script->enablings.len && !script->error; i++) {
		lower_enabling(script, script->enablings.at[i], &budget);
		if (script->listing) /* it is never run, so a wildcard may be as wide as it likes */
			budget = (struct budget){};
	}
	for (size_t i = 0; i < script->feeders.len; i++)
		name_event(script, i);
}
