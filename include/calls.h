/* SPDX-License-Identifier: MIT */
/*
 * The profile module's view of a run of `ktally syscalls`: its tables, joined call by call.
 *
 * Such a profile has these tables, in this order, each with the keys of --by first. The last two
 * are there only when the run was narrowed to some calls.
 *
 *   exact counts and times   syscall, errno, bucket
 *   samples of the clock     syscall, func
 *   samples of the clock     syscall, stack
 *   exact counts             syscall, ustack
 *
 * Where cycles could be sampled, each table of the clock comes again, of cycles, after all those.
 * The clock then gives only times, since it cannot see into code that runs with interrupts off.
 */
#ifndef KTALLY_CALLS_H
#define KTALLY_CALLS_H

#include "profile.h"

enum calls_table {
	CALLS_TIMES,
	CALLS_FUNCTIONS,
	CALLS_STACKS,
	CALLS_SITES,
	CALLS_TABLES,
};

struct call_bucket {
	int64_t from_ns; /* a power of two */
	uint64_t count;
};

/* One system call, or one kind of kernel work outside any, for one value of the keys. */
struct call {
	const union cell *key; /* those of --by, then the name */
	const char *name;
	uint64_t calls, errors;
	uint64_t untimed; /* their entry was not seen, so they are in no latency */
	int commonest_errno;
	int64_t on_cpu_ns, blocked_ns; /* outside a call, an estimate from samples, and 0 */
	int64_t median_ns, p99_ns, max_ns;
	VEC(struct call_bucket) histogram; /* ascending */
	struct totals sampled; /* of rows[CALLS_FUNCTIONS] */
	VEC(const struct row *) rows[CALLS_TABLES]; /* heaviest first; but the first by latency */
};

typedef VEC(struct call *) call_list;

struct calls {
	struct schema schema; /* of a call's key */
	int64_t user_ns, system_ns; /* estimated from samples */
	int64_t tracing_ns; /* the part of system_ns that counting the calls cost */
	bool is_narrowed;
	const char *sampled_event; /* of the calls' functions and stacks */
	bool has_blind_spot; /* it cannot fire while interrupts are off */
	call_list calls, outside; /* each with the most time first */
	struct hashset index;
	struct arena arena;
};

bool profile_has_calls(const struct profile *profile);
/* Among that many tables, the place of the one to show: that of cycles, if there is one. */
size_t calls_best_table(size_t table_count, enum calls_table which);
size_t calls_count_without_cycles(size_t table_count);
/* Whether a function's samples may be those of the code before it, which had interrupts off. */
bool calls_is_blind_spot(const struct calls *calls, const struct frame *frame);
/* The result points into the profile. */
void calls_summarize(const struct profile *profile, struct calls *calls);
void calls_release(struct calls *calls);
void call_add(struct call *sum, const struct call *more); /* counts and times only */
/* For formats with no view of their own: one table of time, by call and by state. */
struct profile *calls_flatten(const struct profile *profile);

#endif
