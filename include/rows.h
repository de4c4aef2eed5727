/* SPDX-License-Identifier: MIT */
/* Tables of rows, and the accounts of what is in no row. */
#ifndef KTALLY_ROWS_H
#define KTALLY_ROWS_H

#include "keys.h"

struct totals {
	uint64_t count; /* samples */
	int64_t sum; /* of their values; for samples, of their periods, which estimates the events */
	/* 0 unless the query gave them something to measure. */
	int64_t second_sum, third_sum, fourth_sum, min, max;
};

struct row {
	struct totals totals;
	union cell key[];
};

enum loss {
	LOSS_TABLE_FULL,
	LOSS_NESTED,
	LOSS_TOO_DEEP,
	LOSS_TOO_MANY_THREADS,
	LOSS_UNACCOUNTED,
	LOSS_TOO_MANY_FILES,
	LOSS_KINDS,
};

struct loss_info {
	const char *name;
	const char *cause;
	const char *remedy;
};

const struct loss_info *loss_info(enum loss loss);

/* What the kernel withheld before any filter saw it. Times are summed over CPUs. */
struct coverage {
	uint64_t enabled_ns;
	uint64_t running_ns; /* less than enabled_ns when counters were multiplexed */
	uint64_t throttled_ns; /* of running_ns */
	uint64_t counter; /* events that the counters counted */
	uint64_t unsampled; /* of those, the ones that no sample stands for */
	uint64_t guest_ns; /* in virtual machines, which the event left out by default */
};

struct modes {
	uint64_t kernel, user, idle;
};

static inline uint64_t modes_total(struct modes modes)
{
	return modes.kernel + modes.user + modes.idle;
}

/* Every member is a uint64_t, and adds up across intervals. */
struct accounts {
	uint64_t firings; /* samples taken, before the filters */
	struct modes samples; /* that passed them and were not lost */
	struct modes weights; /* their periods, or in a table of MEASURE_TIME their time */
	uint64_t lost[LOSS_KINDS];
	uint64_t lost_sum; /* of those whose weight is known: table_losses() has that of all */
	uint64_t narrow_rows; /* from captures that have no third and fourth sums */
	struct coverage coverage;
};

/* Which of its totals is a row's value. */
enum measure {
	MEASURE_SAMPLES, /* the count, though rows are ranked and shared out by their periods */
	MEASURE_TIME, /* the sum, in nanoseconds */
	MEASURE_COUNT,
	MEASURE_SUM,
	MEASURE_MIN,
	MEASURE_MAX,
	MEASURE_AVERAGE,
	MEASURE_HISTOGRAM, /* the sum; the last key is a KEY_BUCKET */
	MEASURE_DEVIATION, /* the other three sums are the parts of KT_OP_SQUARE */
};

/* What a table is for. */
enum table_role {
	ROLE_EVENT, /* an event's samples, or anything else with no layout of its own */
	ROLE_OFF_CPU, /* time off the CPU: its kernel stacks begin in the scheduler */
	ROLE_LOCK_WAIT, /* its kernel stacks begin in the code of a lock */
	ROLE_FOLDED, /* another tool's stacks, which have no accounts */
	ROLE_AGGREGATION, /* of a D program */
	/* The tables of `ktally syscalls`. calls.h gives their keys. */
	ROLE_CALL_TIMES,
	ROLE_CALL_FUNCTIONS,
	ROLE_CALL_STACKS,
	ROLE_CALL_SITES,
	ROLE_CYCLE_FUNCTIONS,
	ROLE_CYCLE_STACKS,
	ROLE_CALL_WAITS,
	ROLE_CALL_COUNTS, /* of `ktally why`: why_tables.h gives its keys */
};

typedef unsigned int role_set;
#define ROLE_BIT(role) ((role_set)1 << (role))
#define OPTIONAL_CALL_ROLES \
	(ROLE_BIT(ROLE_CYCLE_FUNCTIONS) | ROLE_BIT(ROLE_CYCLE_STACKS) | ROLE_BIT(ROLE_CALL_WAITS))

/* Whether such a table's kernel stacks begin with frames that only say how the thread waits. */
static inline bool role_waits(enum table_role role)
{
	return role == ROLE_OFF_CPU || role == ROLE_LOCK_WAIT || role == ROLE_CALL_WAITS;
}

/* Whether a profile with such tables is a whole report of `ktally syscalls`. */
static inline bool roles_have_calls(role_set roles)
{
	return roles & ROLE_BIT(ROLE_CALL_TIMES) && roles & ROLE_BIT(ROLE_CALL_FUNCTIONS);
}

/* Of a row's weight: see totals_weight(). */
enum weight_unit {
	UNIT_COUNT,
	UNIT_NANOSECONDS,
};

/* NULL past the last. Captures hold these names and those of losses, so none may change. */
const char *measure_name(enum measure measure);
const char *role_name(enum table_role role);
bool measure_adds_up(enum measure measure); /* extremes and averages do not */

/*
 * With a step of 0, powers of two. Otherwise `low - 1` and `high` stand for all that is beyond.
 * With a factor, `step` buckets share each of its powers from `low` to `high`, on both sides of 0.
 */
struct buckets {
	int64_t low, high, step, factor;
};

/* What a table counts. */
struct table_spec {
	enum table_role role;
	const char *event;
	enum measure measure;
	enum weight_unit unit;
	struct schema schema;
	bool shows_idle; /* the idle loop's samples are in the rows */
	uint8_t key_depths[MAX_KEYS]; /* the most frames that a stack kept, or 0 for all */
	uint64_t frequency, period; /* one of them is 0; both, if the rate is unknown or mixed */

	/* The rest is for ROLE_AGGREGATION, and is zero in other tables. */
	const char *name; /* "@" or "@bytes" */
	const char *key_names[MAX_KEYS]; /* NULL for the name of the key's kind */
	uint8_t key_sizes[MAX_KEYS]; /* of a number's type, in bytes: it sets a column's width */
	struct buckets buckets;
};

/* What tells a table from the others of its profile, and a key from the others of its table. */
const char *spec_title(const struct table_spec *spec);
const char *spec_key_name(const struct table_spec *spec, size_t position);
void spec_format_keys(const struct table_spec *spec, struct buffer *text); /* "stack,pid" */

struct table {
	struct table_spec spec;
	struct accounts accounts;
	struct totals totals; /* of the rows */
	VEC(struct row *) rows; /* in order of arrival */
	struct hashset index; /* of the first rows: it catches up when it is needed */
	uint32_t stack_keys; /* a bit for the position of each */
	uint32_t newest_stack; /* the highest id in any row */
	struct profile *profile;
};

/* Adds to the row with this key, whose cells must belong to the table's profile. */
void table_add(struct table *table, const union cell *key, const struct totals *totals);
const struct row *table_find(const struct table *table, const union cell *key); /* or NULL */
uint64_t table_lost(const struct table *table);
uint64_t table_samples(const struct table *table); /* rows and losses */
void totals_add(struct totals *sum, const struct totals *more);
int64_t totals_value(const struct totals *totals, enum measure measure);
/* The events or the time that samples stand for; in other tables, the value. */
int64_t totals_weight(const struct totals *totals, enum measure measure);
void accounts_add(struct accounts *sum, const struct accounts *more);
uint64_t accounts_lost(const struct accounts *accounts);
uint64_t accounts_samples(const struct accounts *accounts, const struct table_spec *spec);
/* The part of the events that could be sampled, 0 to 1, or -1 if that was not measured. */
double coverage_ratio(const struct coverage *coverage);

/* What the modes' shares go by: periods, or in a table that has none, counts. */
struct modes accounts_weights(const struct accounts *accounts, const struct table_spec *spec);
struct totals table_losses(const struct table *table); /* the row MARKER_LOST */
/* That row's one figure, in formats that give no estimates: what is known to be lost. */
uint64_t table_lost_value(const struct table *table);
double table_weight(const struct table *table); /* of rows and losses */
/* The part of that which `totals` makes up: 0 to 1. */
double table_share(const struct table *table, const struct totals *totals);
/*
 * For formats with one number for each row: shares the samples out again among the rows and the
 * losses, in proportion to weight. The table becomes one of MEASURE_COUNT. Others stay as they are.
 */
void table_apportion(struct table *table);

/* A row as reports list it: one of the table's, or MARKER_OTHER or MARKER_LOST, which have no key. */
struct ranked_row {
	const union cell *key;
	const char *marker;
	struct totals totals;
	bool is_lost;
};

/* The heaviest rows, heaviest first and ties in key order; then the sum of the rest; then losses. */
struct ranking {
	VEC(const struct row *) rows;
	struct ranked_row sums[2];
	size_t count; /* of the rows and the sums */
};

struct ranking table_rank(const struct table *table, size_t top /* 0 for all */);
struct ranking table_unranked(const struct table *table); /* all, in their order of arrival */
/* Returns false past the last. */
bool ranking_row(const struct ranking *ranking, size_t index, struct ranked_row *row);
void ranking_release(struct ranking *ranking);

/* Steps through a ranking, as in: table_for_each_ranked(at, table, 0) use(&at.row); */
struct rank_cursor {
	struct ranking ranking;
	size_t next;
	struct ranked_row row;
};

static inline void rank_cursor_release(struct rank_cursor *cursor)
{
	ranking_release(&cursor->ranking);
}

#define table_for_each_ranked(at, table, top)                                                      \
	for (AUTO(rank_cursor_release) struct rank_cursor at = { .ranking =                        \
									 table_rank(table, top) }; \
	     ranking_row(&(at).ranking, (at).next++, &(at).row);)

int table_compare_ranks(const struct table *table, const struct row *a, const struct row *b);
int table_compare_keys(const struct table *table, const struct row *a, const struct row *b);

/* ---- The code that a row is about ---- */

/* Some frames of one row, leaf first. */
struct row_frames {
	const struct frame *const *at;
	size_t depth;
};

/* Those of one key: a stack's, or a single one. A position of -1 has none. */
struct row_frames row_frames(const struct schema *schema, const union cell *key, int position);
/* Leaves off the frames that are the same in every row: the scheduler's, or a lock's. */
struct row_frames frames_from_leaf(struct row_frames kernel_stack, enum table_role role);
/*
 * The frame that a key such as func or caller takes from a kernel stack, in a live run and from a
 * capture alike. Where the stack ends too soon, it is MARKER_CUT or MARKER_NONE.
 */
struct frame frame_for_key(struct row_frames kernel_stack, enum table_role role, enum key_kind kind,
			   bool may_be_cut);
/* The instruction that a row was at, the kernel's if it has one; or NULL if no key tells. */
const struct frame *row_leaf(const struct table_spec *spec, const union cell *key);
bool schema_has_leaves(const struct schema *schema);

bool spec_is_wall(const struct table_spec *spec); /* it has time both on and off the CPU */
/* Whether the row is time off the CPU, as far as its keys tell. */
bool row_is_off_cpu(const struct table_spec *spec, const union cell *key);

/* One level of a path: a key's value, or one frame of a stack. */
struct step {
	enum key_kind kind;
	union cell cell;
	uint8_t key; /* its position in the schema */
	bool is_of_waker;
};

/* How surely the last step of a key is the code that was running. */
enum nearness {
	NEAR_NO_CODE,
	NEAR_STAND_IN, /* a marker in place of a whole stack, such as MARKER_USER */
	NEAR_USER,
	NEAR_KERNEL,
};

enum nearness step_nearness(const struct step *last);

/* A row's keys in order, each stack from its outermost frame, and user code before the kernel's. */
struct path {
	VEC(struct step) steps;
};

/* The position of the key that comes at this place in a path. */
size_t path_key_at(const struct schema *schema, size_t place);
/* Replaces the path. It is empty only if the row has nothing but empty stacks. */
void row_path(const struct schema *schema, const union cell *key, struct path *path);
/* The same from its other end, so that the stacks begin at the function that was running. */
void row_path_reversed(const struct schema *schema, const union cell *key, struct path *path);

/* ---- Tables as D sees them ---- */

/* One row; or in a histogram, the rows of one key, by bucket. */
struct table_entry {
	const struct row *const *rows;
	size_t count;
	__int128 rank; /* its value; in a histogram, the sum of each bucket times its count */
	int64_t at_zero; /* the count of the bucket that adds nothing to that: it breaks a tie */
};

struct entries {
	VEC(struct table_entry) list;
	VEC(const struct row *) rows;
};

/* Zeroed: lowest rank first, ties in key order. */
struct entry_order {
	bool is_by_key, is_reversed;
	uint64_t first_key; /* the position of the key that is compared first */
};

#define DTRACE_INDENT 14

struct dtrace_layout {
	struct entry_order order;
	uint64_t indent; /* of a stack's frames */
	size_t top; /* entries to keep, or 0 for all */
	bool marks_user_mode; /* with [user], where DTrace has an empty stack */
};

size_t entry_key_count(const struct table_spec *spec);
void table_entries(const struct table *table, const struct entry_order *order,
		   struct entries *entries);
void entries_release(struct entries *entries);
/* Adds the rows and accounts of a table with the same keys, from another profile. */
void table_absorb(struct table *to, const struct table *from);
/* Keeps that many of the highest entries, or if it is negative, of the lowest. */
void table_truncate(struct table *table, int64_t keep);
void table_clear(struct table *table); /* keeps the keys */
/* Divides the values, but not the counts of samples: so a count becomes a sum. */
void table_divide(struct table *table, int64_t divisor);

#endif
