// SPDX-License-Identifier: MIT
/*
 * The query of `ktally why`: all of each thread's time, and counts of its calls. The rations
 * keep it within its budget.
 */
#include "query.h"
#include "why_tables.h"

#define STACKS_A_SECOND 250
#define CALLS_A_SECOND 4000
#define ROWS 1024 /* in a table: with those rates, few new ones come in a second */
#define TLB_MISSES "tlb-misses"
#define TLB_FREQUENCY 19

static struct error *add_wall(struct query *query, uint64_t frequency, const struct log *log)
{
	struct event *wall = event_new(EVENT_WALL, "wall"), *clock;
	struct sampling sampling = { .schema = WHY_WALL_KEYS, .shows_idle = true };

	wall->ration = STACKS_A_SECOND;
	query_add_sampling(query, query_add_probe(query, wall), &sampling);
	TRY(event_parse("", "cpu-clock", &clock));
	event_set_rate(clock, "", frequency, 0, log);
	clock->keeps_idle = true; /* for the interrupts that land there */
	query_add_wall_clock(query, clock);
	query_add_probe(query, event_new(EVENT_LOCK_WAIT, "lock"));
	return NULL;
}

static void add_call_counts(struct query *query)
{
	struct event *returns = event_new(EVENT_SYSCALL_RETURN, "syscalls");
	const struct expr *result = expr_leaf(query, KT_OP_RESULT, 0);
	struct sampling sampling = { ROLE_CALL_COUNTS, .schema = WHY_CALL_KEYS };
	struct statement *statement;

	returns->ration = CALLS_A_SECOND;
	statement = query_add_sampling(query, query_add_probe(query, returns), &sampling);
	statement->second_value =
		expr_binary(query, KT_OP_EQUAL, result, expr_leaf(query, KT_OP_CONSTANT, 0));
	statement->fourth_value = result;
}

static struct error *add_tlb_misses(struct query *query)
{
	struct event *misses;

	if (!event_can_be_sampled(TLB_MISSES))
		return NULL;
	TRY(event_parse("", TLB_MISSES, &misses));
	event_set_rate(misses, "", TLB_FREQUENCY, 0, NULL);
	query_add_sampling(query, query_add_probe(query, misses),
			   &(struct sampling){ .schema = WHY_TLB_KEYS });
	return NULL;
}

struct error *query_add_why(struct query *query, uint64_t frequency, const struct log *log)
{
	query->target.omits_self = true;
	query->has_optional_hooks = true;
	query->keeps_unnamed_rows = true;
	query->batches_sideband = true;
	query->max_rows = query->max_rows ?: ROWS;
	TRY(add_wall(query, frequency, log));
	add_call_counts(query);
	return add_tlb_misses(query);
}
