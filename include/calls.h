/* SPDX-License-Identifier: MIT */
/*
 * A run of `ktally syscalls`: its tables, joined call by call. Each has the keys of --by, and then:
 *
 *   ROLE_CALL_TIMES      syscall, errno, bucket   exact counts; the sum is time on the CPU, the
 *                                                 second time blocked, the third the runnable part
 *                                                 of that, the fourth bytes, the extremes latencies
 *   ROLE_CALL_FUNCTIONS  syscall, func            samples of the clock
 *   ROLE_CALL_STACKS     syscall, stack           the same, only with --syscall
 *   ROLE_CALL_SITES      syscall, ustack          exact counts, and their latencies as the second
 *                                                 sum; only with --syscall
 *   ROLE_CALL_WAITS      syscall, stack           time asleep, only with --syscall
 *
 * Where cycles could be sampled, ROLE_CYCLE_FUNCTIONS and ROLE_CYCLE_STACKS repeat the clock's.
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
	CALLS_WAITS,
	CALLS_TABLES,
};

struct call_bucket {
	int64_t from_ns; /* a power of two */
	uint64_t count;
};

/* What is worked out only for the calls that are shown. */
struct call_details {
	uint64_t untimed; /* their entry was not seen, so they are in no latency */
	int commonest_errno;
	int64_t median_ns, p99_ns, max_ns;
	VEC(struct call_bucket) histogram; /* ascending. The vectors are in the calls' arena */
	struct totals sampled; /* of rows[CALLS_FUNCTIONS] */
	VEC(const struct row *) rows[CALLS_TABLES]; /* heaviest first; but the first by latency */
};

/* One system call, or one kind of kernel work outside any, for one value of the keys. */
struct call {
	const union cell *key; /* those of --by, then the name */
	const char *name;
	uint64_t calls, errors;
	int64_t on_cpu_ns, blocked_ns; /* outside a call, an estimate from samples, and 0 */
	int64_t runnable_ns, asleep_ns; /* parts of blocked_ns. The second is of BUCKET_ASLEEP */
	int64_t bytes;
	const struct row *heaviest; /* of its rows of times; NULL outside a call */
	struct call_link *links; /* to all its rows */
	const struct call_details *details; /* only if calls_keep_top() kept it */
};

typedef VEC(struct call *) call_list;

struct calls {
	struct schema schema; /* of a call's key */
	int64_t user_ns, system_ns; /* estimated from samples */
	int64_t tracing_ns; /* the part of system_ns that counting the calls cost */
	bool is_narrowed;
	bool splits_blocked; /* older captures have neither runnable_ns nor bytes */
	const char *sampled_event; /* of the calls' functions and stacks */
	bool has_blind_spot; /* it cannot fire while interrupts are off */
	call_list calls, asleep, outside; /* in no order, until calls_keep_top() */
	const struct table *tables[CALLS_TABLES]; /* those to show, or NULL */
	struct hashset index, asleep_index;
	struct arena arena;
};

/* Among tables with these roles, the one to show: that of cycles, if there is one. */
enum table_role calls_best_role(role_set roles, enum calls_table which);
/* Whether a function's samples may be those of the code before it, which had interrupts off. */
bool calls_is_blind_spot(const struct calls *calls, const struct frame *frame);

/* Where the calls of threads that slept throughout go. */
enum sleepers {
	SLEEPERS_AMONG_CALLS,
	SLEEPERS_APART,
};

/* The result points into the profile. */
void calls_summarize(const struct profile *profile, enum sleepers sleepers, struct calls *calls);
void calls_release(struct calls *calls);
/*
 * Puts the calls with the most time first, and gives the first `top` (0 for all) their details. The
 * counts and times of the rest become one call with no key.
 */
void calls_keep_top(struct calls *calls, call_list *list, size_t top);
/* For formats with no view of their own: one table of time, by call and by state. */
struct profile *calls_flatten(const struct profile *profile);

#endif
