// SPDX-License-Identifier: MIT
/* Compiles a query into the read-only data that drives the BPF programs. */
#include "internal.h"

static struct error *emit(struct plan *plan, struct kt_insn insn)
{
	if (plan->insn_count == KT_MAX_INSNS)
		return error_new("the query needs more than %d instructions", KT_MAX_INSNS);
	plan->wire.insns[plan->insn_count++] = insn;
	plan->wire.used_ops |= 1ULL << insn.op;
	return NULL;
}

static struct error *emit_expr(struct plan *plan, const struct expr *expr, unsigned int to)
{
	static const enum kt_op ops[] = {
		[EXPR_KERNEL_PC] = KT_OP_KERNEL_PC,
		[EXPR_WEIGHT] = KT_OP_WEIGHT,
		[EXPR_PID] = KT_OP_PID,
		[EXPR_TID] = KT_OP_TID,
		[EXPR_UID] = KT_OP_UID,
		[EXPR_CPU] = KT_OP_CPU,
		[EXPR_CGROUP] = KT_OP_CGROUP,
		[EXPR_EXECNAME] = KT_OP_COMM,
	};

	return emit(plan, (struct kt_insn){ .op = ops[expr->op], .to = to });
}

static unsigned int expr_words(const struct expr *expr)
{
	return expr->op == EXPR_EXECNAME ? RAW_TEXT_SIZE / sizeof(uint64_t) : 1;
}

static unsigned int frames_needed(enum key_kind kind, const struct key_source *source,
				  unsigned int full_depth)
{
	if (kind == KEY_STACK)
		return MIN(source->depth ?: full_depth, full_depth);
	return kind == KEY_CALLER ? 2 : 1;
}

static struct error *add_action(struct plan *plan, const struct schema *schema,
				const struct statement *statement)
{
	struct kt_geometry *geometry = &plan->wire.geometry;
	struct kt_action *action = &plan->wire.actions[plan->action_count];
	struct plan_action *layout = &plan->actions[plan->action_count];

	if (plan->action_count++ == KT_MAX_ACTIONS)
		return error_new("the query has more than %d actions", KT_MAX_ACTIONS);
	layout->statement = statement;
	action->aggregation = statement->aggregation;
	action->first_insn = plan->insn_count;

	for (size_t i = 0; i < schema->count; i++) {
		const struct key_source *source = &statement->keys[i];

		layout->key_word[i] = source->value ? action->key_words : -1;
		if (source->value) {
			TRY(emit_expr(plan, source->value, action->key_words));
			action->key_words += expr_words(source->value);
		} else {
			unsigned int depth =
				frames_needed(schema->kinds[i], source, geometry->full_depth);

			action->kernel_depth = MAX(action->kernel_depth, depth);
		}
	}
	TRY(emit_expr(plan, statement->value, action->key_words));

	plan->wire.follows_code |= action->kernel_depth > 0;
	action->insn_count = plan->insn_count - action->first_insn;
	plan->wire.longest_action = MAX(plan->wire.longest_action, action->insn_count);
	geometry->longest_key =
		MAX(geometry->longest_key, action->key_words + geometry->full_depth);
	return NULL;
}

static struct error *add_probe(struct plan *plan, const struct query *query, size_t number)
{
	struct kt_probe *probe = &plan->wire.probes[number];

	probe->first_action = plan->action_count;
	vec_for_each(clause, &query->clauses) {
		if (clause->probe != number)
			continue;
		vec_for_each(statement, &clause->statements) {
			size_t aggregation = statement->aggregation;

			TRY(add_action(plan, &query->aggregations.at[aggregation].schema,
				       statement));
			plan->aggregations_of[number] |= 1U << aggregation;
		}
	}
	probe->action_count = plan->action_count - probe->first_action;
	return NULL;
}

struct error *plan_compile(const struct query *query, unsigned int full_depth, struct plan *plan)
{
	if (query->probes.len > KT_MAX_PROBES)
		return error_remedy(error_usage("more than %d events", KT_MAX_PROBES),
				    "Sample the others in a second run.");
	plan->wire.geometry.full_depth = full_depth;
	filter_compile(&query->target, &plan->wire.filter);
	for (size_t i = 0; i < query->probes.len; i++)
		TRY(add_probe(plan, query, i));
	return NULL;
}
