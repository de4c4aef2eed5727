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
	buffer_release(&query->storage.memory);
	vec_release(&query->target.pids);
	vec_release(&query->target.tids);
	vec_release(&query->target.cpus);
	arena_release(&query->arena);
}

size_t query_add_probe(struct query *query, struct event *event)
{
	vec_push(&query->probes, event);
	return query->probes.len - 1;
}

bool query_traces_calls(const struct query *query)
{
	vec_for_each(event, &query->probes) {
		if (event_info(*event)->traces_calls)
			return true;
	}
	return false;
}

key_set query_keys(const struct query *query)
{
	key_set keys = 0;

	vec_for_each(spec, &query->aggregations)
		keys |= schema_keys(&spec->schema);
	return keys;
}

const struct expr *expr_new(struct query *query, struct expr expr)
{
	return arena_copy(&query->arena, &expr, sizeof(expr));
}

const struct expr *expr_leaf(struct query *query, enum kt_op op, int64_t value)
{
	return expr_new(query, (struct expr){ .op = op, .value = value });
}

const struct expr *expr_unary(struct query *query, enum kt_op op, int64_t value,
			      const struct expr *a)
{
	return expr_new(query, (struct expr){ .op = op, .value = value, .operands = { a } });
}

const struct expr *expr_binary(struct query *query, enum kt_op op, const struct expr *a,
			       const struct expr *b)
{
	return expr_new(query, (struct expr){ .op = op, .operands = { a, b } });
}

const struct expr *expr_choose(struct query *query, const struct expr *condition,
			       const struct expr *then, const struct expr *otherwise)
{
	return expr_new(query, (struct expr){ .op = KT_OP_CHOOSE,
					      .operands = { condition, then, otherwise } });
}
