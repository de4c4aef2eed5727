// SPDX-License-Identifier: MIT
/* The query of `ktally syscalls`: exact counts from tracepoints, and samples to say where. */
#include "calls.h"
#include "cli.h"

#define CALL_SITE_DEPTH 6

static struct error *check_keys(const struct schema *keys)
{
	static const enum key_kind allowed[] = { KEY_EXECNAME, KEY_PID, KEY_TID,
						 KEY_UID,      KEY_CPU, KEY_CGROUP };

	for (size_t i = 0; i < keys->count; i++) {
		size_t match = 0;

		while (match < ARRAY_SIZE(allowed) && allowed[match] != keys->kinds[i])
			match++;
		if (match == ARRAY_SIZE(allowed))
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

/* calls.h says which tables the reports expect, and in what order. */
struct error *query_for_syscalls(struct query *query, const struct options *options,
				 const struct log *log)
{
	size_t returns, samples;
	struct event *clock;
	struct schema by = {};

	for (size_t i = 0; i < options->keys.count; i++) {
		if (options->keys.kinds[i] != KEY_SYSCALL) /* it is always a key */
			by.kinds[by.count++] = options->keys.kinds[i];
	}
	TRY(check_keys(&by));
	TRY(query_target_from_options(query, options, log));
	TRY(event_parse("", "cpu-clock", &clock));
	event_set_rate(clock, "", options->frequency, 0, log);
	returns = query_add_probe(query, event_new(EVENT_SYSCALL_RETURN, "syscalls"));
	samples = query_add_probe(query, clock);

	query_add_call_timing(query, returns, &by);
	add_table(query, samples, &by, KEY_FUNC, 0);
	/* User and system time are of everything, however few calls are shown. */
	query->clauses.at[CALLS_FUNCTIONS].predicate = NULL;
	if (query->narrows_syscalls) {
		add_table(query, samples, &by, KEY_STACK, options->depth);
		add_table(query, returns, &by, KEY_USTACK, options->depth ?: CALL_SITE_DEPTH);
	}
	return NULL;
}
