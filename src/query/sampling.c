// SPDX-License-Identifier: MIT
/* The clauses that flags stand for. */
#include "query.h"

static const struct expr *key_value(struct query *query, enum key_kind kind)
{
	static const enum kt_op ops[KEY_KINDS] = {
		[KEY_SYSCALL] = KT_OP_SYSCALL, [KEY_EXECNAME] = KT_OP_COMM, [KEY_PID] = KT_OP_PID,
		[KEY_TID] = KT_OP_TID,	       [KEY_UID] = KT_OP_UID,	    [KEY_CPU] = KT_OP_CPU,
		[KEY_CGROUP] = KT_OP_CGROUP,   [KEY_ERRNO] = KT_OP_ERRNO,
	};

	return ops[kind] ? expr_leaf(query, ops[kind], 0) : NULL;
}

static enum measure measure_of(const struct event *event)
{
	return event->kind == EVENT_OFF_CPU ? MEASURE_TIME : MEASURE_SAMPLES;
}

struct statement *query_add_sampling(struct query *query, size_t probe,
				     const struct sampling *sampling)
{
	const struct event *event = query->probes.at[probe];
	struct clause *clause = vec_push(&query->clauses, (struct clause){ .probe = probe });
	struct statement statement = {
		.kind = KT_ACTION_COUNT,
		.aggregation = query->aggregations.len,
		.schema = sampling->schema,
		.value = expr_leaf(query, KT_OP_WEIGHT, 0),
	};
	struct table_spec spec = {
		.event = event->name,
		.measure = measure_of(event),
		.schema = sampling->schema,
		.is_clock = event->is_clock,
		.shows_idle = sampling->shows_idle,
		.frequency = event->frequency,
		.period = event->period,
	};

	for (size_t i = 0; i < spec.schema.count; i++) {
		statement.keys[i].value = key_value(query, spec.schema.kinds[i]);
		statement.keys[i].depth = sampling->depth;
		if (key_info(spec.schema.kinds[i])->type == CELL_STACK)
			spec.key_depths[i] = MIN(sampling->depth, UINT8_MAX);
	}
	if (query->narrows_syscalls && event->kind != EVENT_SYSCALL_RETURN)
		clause->predicate = expr_leaf(query, KT_OP_IN_SYSCALL_SET, KT_SET_OF_WANTED);
	vec_push(&query->aggregations, spec);
	return vec_push(&clause->statements, statement);
}

static struct error *add_hidden_key(struct query *query, struct statement *statement,
				    enum key_kind kind)
{
	struct schema *schema = &statement->schema;

	for (size_t i = 0; i < schema->count; i++) {
		if (schema->kinds[i] == kind && !(kind == KEY_STACK && statement->keys[i].depth))
			return NULL;
	}
	if (schema->count == MAX_KEYS)
		return error_usage("more than %d keys, with %s", MAX_KEYS, key_info(kind)->name);
	statement->keys[schema->count] = (struct key_source){ .value = key_value(query, kind) };
	schema->kinds[schema->count++] = kind;
	return NULL;
}

struct error *query_add_hidden_key(struct query *query, size_t aggregation, enum key_kind kind)
{
	vec_for_each(clause, &query->clauses) {
		vec_for_each(statement, &clause->statements) {
			if (statement->kind == KT_ACTION_COUNT &&
			    statement->aggregation == aggregation)
				TRY(add_hidden_key(query, statement, kind));
		}
	}
	return NULL;
}

void query_add_call_timing(struct query *query, size_t probe, const struct schema *by)
{
	const struct expr *latency = expr_leaf(query, KT_OP_CALL_LATENCY, 0);
	struct sampling sampling = { .schema = *by };
	struct schema *schema = &sampling.schema;
	struct statement *statement;

	schema->kinds[schema->count++] = KEY_SYSCALL;
	schema->kinds[schema->count++] = KEY_ERRNO;
	schema->kinds[schema->count++] = KEY_BUCKET;
	statement = query_add_sampling(query, probe, &sampling);
	statement->keys[schema->count - 1].value = expr_leaf(query, KT_OP_CALL_BUCKET, 0);
	statement->value = expr_leaf(query, KT_OP_CALL_ON_CPU, 0);
	statement->second_value = expr_leaf(query, KT_OP_CALL_BLOCKED, 0);
	statement->extreme = latency;
	query->aggregations.at[statement->aggregation].measure = MEASURE_COUNT;
}
