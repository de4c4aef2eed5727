// SPDX-License-Identifier: MIT
/* The query that flags stand for: one clause for each event. */
#include "query.h"

static const struct expr *key_value(struct query *query, enum key_kind kind)
{
	switch (kind) {
	case KEY_EXECNAME:
		return expr_variable(query, EXPR_EXECNAME);
	case KEY_PID:
		return expr_variable(query, EXPR_PID);
	case KEY_TID:
		return expr_variable(query, EXPR_TID);
	case KEY_UID:
		return expr_variable(query, EXPR_UID);
	case KEY_CPU:
		return expr_variable(query, EXPR_CPU);
	case KEY_CGROUP:
		return expr_variable(query, EXPR_CGROUP);
	default:
		return NULL;
	}
}

void query_add_sampling(struct query *query, struct event *event, const struct sampling *sampling)
{
	struct clause clause = { .probe = query->probes.len };
	struct statement statement = {
		.aggregation = query->aggregations.len,
		.value = expr_variable(query, EXPR_WEIGHT),
	};
	struct table_spec spec = {
		.event = event->name,
		.schema = sampling->schema,
		.is_clock = event->is_clock,
		.shows_idle = sampling->shows_idle,
		.frequency = event->frequency,
		.period = event->period,
	};

	for (size_t i = 0; i < spec.schema.count; i++) {
		statement.keys[i].value = key_value(query, spec.schema.kinds[i]);
		statement.keys[i].depth = sampling->depth;
	}
	vec_push(&clause.statements, statement);
	vec_push(&query->probes, event);
	vec_push(&query->aggregations, spec);
	vec_push(&query->clauses, clause);
}
