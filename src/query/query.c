// SPDX-License-Identifier: MIT
#include "query.h"

void query_release(struct query *query)
{
	vec_for_each(event, &query->probes)
		event_free(*event);
	vec_for_each(clause, &query->clauses)
		vec_release(&clause->statements);
	vec_release(&query->probes);
	vec_release(&query->clauses);
	vec_release(&query->aggregations);
	vec_release(&query->target.pids);
	vec_release(&query->target.tids);
	vec_release(&query->target.cpus);
	arena_release(&query->arena);
}

const struct expr *expr_variable(struct query *query, enum expr_op op)
{
	struct expr *expr = ARENA_NEW(&query->arena, struct expr);

	expr->op = op;
	return expr;
}
