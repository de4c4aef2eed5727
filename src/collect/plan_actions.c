// SPDX-License-Identifier: MIT
/* Compiles a probe's clauses into actions, each of which names the ones that can follow it. */
#include "internal.h"

/* The clause that is being compiled. */
struct placing {
	const struct clause *clause;
	const struct event *event;
	size_t first, first_of_probe, end_of_probe; /* among all the actions */
};

/* Without a value, it is what the instruction before has left there. */
static struct error *add_key_word(struct plan *plan, struct kt_action *action,
				  const struct expr *value)
{
	unsigned int word = action->key_words++;

	if (action->key_words == KT_MAX_KEY_WORDS)
		return error_new("a row's keys take more than %d words", KT_MAX_KEY_WORDS - 1);
	action->key_cells[word] = KT_FACTS + word;
	return value ? code_place(plan, value, word, &action->key_cells[word]) : NULL;
}

static struct error *plan_key_words(struct plan *plan, struct kt_action *action,
				    struct plan_action *layout)
{
	const struct statement *statement = layout->statement;

	for (size_t i = 0; i < statement->schema.count; i++) {
		const enum kt_op *more = key_info(statement->schema.kinds[i])->more_ops;
		const struct expr *value = statement->keys[i].value;
		bool is_string = statement->schema.kinds[i] == KEY_STRING;

		layout->key_word[i] = value && !is_string ? action->key_words : -1;
		action->strings |= (__u32)is_string << action->key_words;
		if (value)
			TRY(add_key_word(plan, action, value));
		if (value && statement->schema.kinds[i] == KEY_EXECNAME)
			TRY(add_key_word(plan, action, NULL));
		for (size_t j = 0; j < KEY_MORE_OPS && more[j]; j++)
			TRY(add_key_word(plan, action, &(struct expr){ .op = more[j] }));
	}
	return NULL;
}

static struct error *plan_amounts(struct plan *plan, struct kt_action *action,
				  const struct statement *statement)
{
	const struct expr *amounts[KT_AMOUNTS] = { statement->value, statement->second_value,
						   statement->extreme, statement->third_value,
						   statement->fourth_value };

	plan->wire.has_extras |= statement->second_value || statement->extreme;
	for (unsigned int i = 0; i < ARRAY_SIZE(amounts); i++) {
		if (amounts[i])
			TRY(code_place(plan, amounts[i], action->key_words + i,
				       &action->amount_cells[i]));
	}
	return NULL;
}

/* The action for a position in the clause, which may be just past its end. */
static __u8 action_for(const struct placing *placing, size_t position)
{
	if (position == AFTER_FIRST_OF_PROBE)
		return placing->first_of_probe + 1;
	if (placing->first + position < placing->end_of_probe)
		return placing->first + position;
	return placing->event->kind == EVENT_ERROR ? KT_RESUME : KT_NO_ACTION;
}

static struct error *require(struct plan *plan, const struct expr *condition, __u8 otherwise)
{
	return condition ? code_require(plan, condition, true, otherwise) : NULL;
}

static struct error *add_code(struct plan *plan, const struct placing *placing, size_t position)
{
	const struct statement *statement = &placing->clause->statements.at[position];
	struct kt_action *action = &plan->wire.actions[placing->first + position];
	unsigned int length;

	/* The actions of an event that times things can also run one by one, to park their keys. */
	if (!position || event_info(placing->event)->begin)
		plan->reuse = (struct reuse){ .is_certain = true };
	action->first_insn = plan->insn_count;
	TRY(require(plan, position ? NULL : placing->clause->predicate, action->next_clause));
	plan->reuse.is_certain &= !statement->condition;
	TRY(require(plan, statement->condition, action_for(placing, statement->otherwise)));
	TRY(plan_key_words(plan, action, &plan->actions[placing->first + position]));
	TRY(plan_amounts(plan, action, statement));
	action->end_insn = plan->insn_count;
	length = action->end_insn - action->first_insn;
	if (length > KT_LONGEST_ACTION)
		return error_remedy(
			error_new("a statement needs more than %d instructions", KT_LONGEST_ACTION),
			"Work out a part of it first, in a variable.");
	return NULL;
}

static struct error *add_action(struct plan *plan, const struct placing *placing, size_t position)
{
	const struct clause *clause = placing->clause;
	const struct statement *statement = &clause->statements.at[position];
	struct kt_action *action = &plan->wire.actions[plan->action_count];

	plan->actions[plan->action_count++] =
		(struct plan_action){ .statement = statement, .event = placing->event };
	*action = (struct kt_action){
		.kind = statement->kind,
		.aggregation = statement->aggregation,
		.tag = statement->tag,
		.begins_clause = !position,
		.follows_record = position && (action[-1].follows_record ||
					       action[-1].kind >= KT_ACTION_RECORD),
		.next = action_for(placing, position + 1),
		.next_clause = action_for(placing, clause->statements.len),
	};
	TRY(add_code(plan, placing, position));
	if (action->kind == KT_ACTION_COUNT)
		plan->aggregations_of[clause->probe] |= 1U << statement->aggregation;
	if (statement->otherwise == AFTER_FIRST_OF_PROBE)
		plan->wire.probes[clause->probe].most_steps = KT_MOST_STEPS;
	TRY(plan_stacks(plan, action, placing->event, statement));
	plan_note_action(&plan->wire, action);
	return NULL;
}

struct error *plan_actions(struct plan *plan, const struct query *query, size_t probe)
{
	struct placing placing = { .event = query->probes.at[probe],
				   .first_of_probe = plan->action_count,
				   .end_of_probe = plan->action_count };

	vec_for_each(clause, &query->clauses)
		placing.end_of_probe += clause->probe == probe ? clause->statements.len : 0;
	if (placing.end_of_probe > KT_MAX_ACTIONS)
		return error_remedy(
			error_new("the query has more than %d statements", KT_MAX_ACTIONS),
			"A clause counts once for each of its probes. Split it into two runs.");
	vec_for_each(clause, &query->clauses) {
		placing.clause = clause;
		placing.first = plan->action_count;
		for (size_t i = 0; clause->probe == probe && i < clause->statements.len; i++)
			TRY(add_action(plan, &placing, i));
	}
	return NULL;
}

/* Each clause of a probe can run those of errors once, and they are the last of the actions. */
void plan_steps(struct plan *plan, size_t probe)
{
	struct kt_probe *wire = &plan->wire.probes[probe];
	size_t first_error = MIN(plan->wire.error_action, plan->action_count);
	size_t steps = wire->most_steps + wire->action_count;

	for (size_t i = 0; plan->wire.can_fault && i < wire->action_count; i++) {
		if (plan->wire.actions[wire->first_action + i].begins_clause)
			steps += plan->action_count - first_error;
	}
	for (size_t i = first_error; i < plan->action_count; i++)
		wire->names_user_code |= plan->wire.actions[i].names_user_code;
	wire->most_steps = MIN(steps, KT_MOST_STEPS);
}
