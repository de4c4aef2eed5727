// SPDX-License-Identifier: MIT
/* The clauses that flags stand for. */
#include "query.h"

static const struct expr *key_value(struct query *query, enum key_kind kind)
{
	return key_info(kind)->op ? expr_leaf(query, key_info(kind)->op, 0) : NULL;
}

static enum table_role role_of_event(const struct event *event)
{
	if (event->kind == EVENT_LOCK_WAIT)
		return ROLE_LOCK_WAIT;
	return event_info(event)->is_in_scheduler ? ROLE_OFF_CPU : ROLE_EVENT;
}

struct statement *query_add_sampling(struct query *query, size_t probe,
				     const struct sampling *sampling)
{
	const struct event *event = query->probes.at[probe];
	const struct event_info *info = event_info(event);
	struct clause *clause = vec_push(&query->clauses, (struct clause){ .probe = probe });
	struct statement statement = {
		.kind = KT_ACTION_COUNT,
		.aggregation = query->aggregations.len,
		.schema = sampling->schema,
		.value = expr_leaf(query, info->weighs_time ? KT_OP_SPAN_LATENCY : KT_OP_WEIGHT, 0),
	};
	struct table_spec spec = {
		.role = sampling->role ?: role_of_event(event),
		.event = event->name,
		.measure = info->weighs_time ? MEASURE_TIME : MEASURE_SAMPLES,
		.unit = info->weighs_time || event->is_clock ? UNIT_NANOSECONDS : UNIT_COUNT,
		.schema = sampling->schema,
		.shows_idle = sampling->shows_idle || event->kind == EVENT_WALL, /* its waits */
		.frequency = event->frequency,
		.period = event->period,
	};

	for (size_t i = 0; i < spec.schema.count; i++) {
		statement.keys[i].value = key_value(query, spec.schema.kinds[i]);
		statement.keys[i].depth = sampling->depth;
		if (key_info(spec.schema.kinds[i])->type == CELL_STACK)
			spec.key_depths[i] = MIN(sampling->depth, UINT8_MAX);
	}
	if (query->narrows_syscalls && !info->traces_calls)
		clause->predicate = expr_leaf(query, KT_OP_IN_SYSCALL_SET, KT_SET_OF_WANTED);
	vec_push(&query->aggregations, spec);
	return vec_push(&clause->statements, statement);
}

void query_add_wall_clock(struct query *query, struct event *clock)
{
	const struct clause *absences = &query->clauses.at[query->clauses.len - 1];
	struct clause samples = { .predicate = absences->predicate };
	struct statement *statement = vec_push(&samples.statements, absences->statements.at[0]);

	statement->value = expr_leaf(query, KT_OP_WEIGHT, 0);
	guard_free(&clock->name);
	clock->name = text_copy(query->probes.at[absences->probe]->name);
	clock->times_threads = true;
	samples.probe = query_add_probe(query, clock);
	vec_push(&query->clauses, samples);
}

static bool has_probe(const struct query *query, enum event_kind kind)
{
	vec_for_each(event, &query->probes) {
		if ((*event)->kind == kind)
			return true;
	}
	return false;
}

void query_add_helpers(struct query *query)
{
	key_set keys = query_keys(query);

	if (query_traces_calls(query))
		return;
	if (keys & KEY_BIT(KEY_OUTCOME))
		query_add_probe(query, event_new(EVENT_SYSCALL_RETURN, "errno"));
	if (keys & KEY_BIT(KEY_LOCK) && !has_probe(query, EVENT_LOCK_WAIT))
		query_add_probe(query, event_new(EVENT_LOCK_WAIT, "lock"));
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
