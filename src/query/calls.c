// SPDX-License-Identifier: MIT
/* The query of `ktally syscalls`: exact counts from tracepoints, and samples to say where. */
#include "query.h"

/* `sampling` has the keys of --by, and gains the call and one more. */
static struct statement *add_table(struct query *query, size_t probe, struct sampling sampling,
				   enum table_role role, enum key_kind last)
{
	sampling.role = role;
	sampling.schema.kinds[sampling.schema.count++] = KEY_SYSCALL;
	if (role == ROLE_CALL_TIMES)
		sampling.schema.kinds[sampling.schema.count++] = KEY_ERRNO;
	sampling.schema.kinds[sampling.schema.count++] = last;
	return query_add_sampling(query, probe, &sampling);
}

static void add_times(struct query *query, size_t returns, const struct schema *by)
{
	struct statement *statement = add_table(query, returns, (struct sampling){ .schema = *by },
						ROLE_CALL_TIMES, KEY_BUCKET);

	statement->keys[statement->schema.count - 1].value = expr_leaf(query, KT_OP_SPAN_BUCKET, 0);
	statement->value = expr_leaf(query, KT_OP_SPAN_ON_CPU, 0);
	statement->second_value = expr_leaf(query, KT_OP_SPAN_BLOCKED, 0);
	statement->third_value = expr_leaf(query, KT_OP_SPAN_RUNNABLE, 0);
	statement->fourth_value = expr_leaf(query, KT_OP_RESULT, 0);
	statement->extreme = expr_leaf(query, KT_OP_SPAN_LATENCY, 0);
	query->aggregations.at[statement->aggregation].measure = MEASURE_COUNT;
}

static struct error *add_sampler(struct query *query, const char *name, struct sampling sampling,
				 uint64_t frequency, const struct log *log)
{
	size_t probe, first_clause = query->clauses.len;
	struct event *event;

	TRY(event_parse("", name, &event));
	event_set_rate(event, "", frequency, 0, log);
	probe = query_add_probe(query, event);
	add_table(query, probe, (struct sampling){ .schema = sampling.schema },
		  event->is_clock ? ROLE_CALL_FUNCTIONS : ROLE_CYCLE_FUNCTIONS, KEY_FUNC);
	/* User and system time are of everything, however few calls are shown. */
	if (event->is_clock)
		query->clauses.at[first_clause].predicate = NULL;
	if (query->narrows_syscalls)
		add_table(query, probe, sampling,
			  event->is_clock ? ROLE_CALL_STACKS : ROLE_CYCLE_STACKS, KEY_STACK);
	return NULL;
}

struct error *query_add_calls(struct query *query, const struct schema *by, uint64_t frequency,
			      unsigned int depth, const struct log *log)
{
	size_t returns = query_add_probe(query, event_new(EVENT_SYSCALL, "syscalls"));
	struct sampling stacks = { .schema = *by, .depth = depth };

	add_times(query, returns, by);
	TRY(add_sampler(query, "cpu-clock", stacks, frequency, log));
	if (query->narrows_syscalls) {
		add_table(query, returns, stacks, ROLE_CALL_SITES, KEY_USTACK)->second_value =
			expr_leaf(query, KT_OP_SPAN_LATENCY, 0);
		add_table(query, query_add_probe(query, event_new(EVENT_OFF_CPU, "off-cpu")),
			  stacks, ROLE_CALL_WAITS, KEY_STACK);
	}
	/* :H, as a guest's time is in no call. No log, as the clock has given any warning of the rate. */
	return cycles_obstacle() ? NULL : add_sampler(query, "cycles:H", stacks, frequency, NULL);
}
