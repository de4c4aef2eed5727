// SPDX-License-Identifier: MIT
/* The query of `ktally syscalls`: exact counts from tracepoints, and samples to say where. */
#include "calls.h"
#include "cli.h"

#define CALL_SITE_DEPTH 6

static struct error *check_keys(const struct schema *keys, key_set allowed)
{
	for (size_t i = 0; i < keys->count; i++) {
		if (!(allowed & KEY_BIT(keys->kinds[i])))
			return error_remedy(
				error_usage("system calls cannot be split by %s",
					    key_info(keys->kinds[i])->name),
				"Use execname, pid, tid, uid, cpu or cgroup. For stacks, add --syscall NAME.");
	}
	return NULL;
}

static void add_table(struct query *query, size_t probe, const struct schema *by,
		      enum key_kind last, unsigned int depth)
{
	struct sampling sampling = { .schema = *by, .depth = depth };

	sampling.schema.kinds[sampling.schema.count++] = KEY_SYSCALL;
	sampling.schema.kinds[sampling.schema.count++] = last;
	query_add_sampling(query, probe, &sampling);
}

static struct error *add_sampler(struct query *query, const char *name,
				 const struct options *options, const struct schema *by,
				 const struct log *log)
{
	size_t probe, first_clause = query->clauses.len;
	struct event *event;

	TRY(event_parse("", name, &event));
	event_set_rate(event, "", options->frequency, 0, log);
	probe = query_add_probe(query, event);
	add_table(query, probe, by, KEY_FUNC, 0);
	/* User and system time are of everything, however few calls are shown. */
	if (event->is_clock)
		query->clauses.at[first_clause].predicate = NULL;
	if (query->narrows_syscalls)
		add_table(query, probe, by, KEY_STACK, options->depth);
	return NULL;
}

/* calls.h says which tables the reports expect, and in what order. */
struct error *query_for_syscalls(struct query *query, const struct options *options,
				 const struct log *log)
{
	struct schema by = {};
	size_t returns;

	for (size_t i = 0; i < options->keys.count; i++) {
		if (options->keys.kinds[i] != KEY_SYSCALL) /* it is always a key */
			by.kinds[by.count++] = options->keys.kinds[i];
	}
	TRY(check_keys(&by, command_keys(options->command)));
	TRY(query_target_from_options(query, options, log));
	returns = query_add_probe(query, event_new(EVENT_SYSCALL_RETURN, "syscalls"));
	query_add_call_timing(query, returns, &by);
	TRY(add_sampler(query, "cpu-clock", options, &by, log));
	if (query->narrows_syscalls)
		add_table(query, returns, &by, KEY_USTACK, options->depth ?: CALL_SITE_DEPTH);
	/* A guest's time is no call's function. The clock has said all that there is of the rate. */
	return cycles_obstacle() ? NULL : add_sampler(query, "cycles:H", options, &by, NULL);
}
