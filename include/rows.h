/* SPDX-License-Identifier: MIT */
/* Keys, the tables of rows that they tell apart, and the accounts of what is in no row. */
#ifndef KTALLY_ROWS_H
#define KTALLY_ROWS_H

#include "frame.h"

/* ---- Keys ---- */

enum key_kind {
	KEY_STACK,
	KEY_USTACK,
	KEY_FUNC,
	KEY_CALLER,
	KEY_LINE,
	KEY_ADDR,
	KEY_MOD,
	KEY_SYSCALL,
	KEY_CONTEXT,
	KEY_STATE,
	KEY_EXECNAME,
	KEY_PID,
	KEY_TID,
	KEY_UID,
	KEY_CPU,
	KEY_CGROUP,
	KEY_HOST,
	/* These have no `help`: --by does not offer them. */
	KEY_UFUNC,
	KEY_UADDR,
	KEY_UMOD,
	KEY_ERRNO,
	KEY_BUCKET, /* the lower edge of a histogram's bucket */
	KEY_NUMBER,
	KEY_TEXT,
	KEY_KINDS,
};

enum cell_type {
	CELL_NUMBER,
	CELL_TEXT,
	CELL_FRAME,
	CELL_STACK,
};

struct key_info {
	const char *name;
	enum cell_type type;
	enum frame_detail detail; /* of its frames */
	const char *help;
};

#define MAX_KEYS 16

struct schema {
	size_t count;
	enum key_kind kinds[MAX_KEYS];
};

const struct key_info *key_info(enum key_kind kind);

typedef uint32_t key_set;
#define KEY_BIT(kind) ((key_set)1 << (kind))
#define ALL_KEYS UINT32_MAX
/* Appends "stack,pid" to the schema. For a name that is no key, it suggests only `advised`. */
MUST_CHECK struct error *schema_parse(const char *list, key_set advised, struct schema *schema);
/* Which key is at a position of a path: it leads from user code into the kernel, never back. */
size_t schema_path_key(const struct schema *schema, int position);
bool schema_equal(const struct schema *a, const struct schema *b);
/* The position of the first key of this kind, or -1. */
int schema_find(const struct schema *schema, enum key_kind kind);

#define ID_OUTSIDE (-1) /* the pid or tid of a task that ktally's pid namespace cannot see */

union cell {
	int64_t number;
	const char *text;
	const struct frame *frame;
	const struct stack *stack;
};

/* ---- Tables ---- */

struct totals {
	uint64_t count; /* samples */
	int64_t sum; /* of their values; for samples, of their periods, which estimates the events */
	int64_t second_sum, min, max; /* 0 unless the query gave them something to measure */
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
	struct modes weights; /* their periods, in a table of MEASURE_SAMPLES */
	uint64_t lost[LOSS_KINDS];
	uint64_t lost_sum; /* of LOSS_TABLE_FULL: table_losses() has that of all */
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
};

/* NULL past the last. Captures hold the names of measures, keys and losses, so none may change. */
const char *measure_name(enum measure measure);

/* With a step of 0, powers of two. Otherwise `low - 1` and `high` stand for all that is beyond. */
struct buckets {
	int64_t low, high, step;
};

/* What a table counts. */
struct table_spec {
	const char *event;
	enum measure measure;
	struct schema schema;
	bool is_clock; /* periods are nanoseconds */
	bool shows_idle; /* the idle loop's samples are in the rows */
	uint8_t key_depths[MAX_KEYS]; /* the most frames that a stack kept, or 0 for all */
	uint64_t frequency, period; /* one of them is 0; both, if the rate is unknown or mixed */

	/* The rest is for D's aggregations, and is zero in other tables. */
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
	struct hashset index;
	struct profile *profile;
};

/* Adds to the row with this key, whose cells must belong to the table's profile. */
void table_add(struct table *table, const union cell *key, const struct totals *totals);
const struct row *table_find(const struct table *table, const union cell *key); /* or NULL */
uint64_t table_lost(const struct table *table);
uint64_t table_samples(const struct table *table); /* rows and losses */
void totals_add(struct totals *sum, const struct totals *more);
int64_t totals_value(const struct totals *totals, enum measure measure);
void accounts_add(struct accounts *sum, const struct accounts *more);
uint64_t accounts_lost(const struct accounts *accounts);
uint64_t accounts_samples(const struct accounts *accounts, const struct table_spec *spec);
/* The part of the events that could be sampled, 0 to 1, or -1 if that was not measured. */
double coverage_ratio(const struct coverage *coverage);

/* What the modes' shares go by: periods, or in a table that has none, counts. */
struct modes accounts_weights(const struct accounts *accounts, const struct table_spec *spec);
struct totals table_losses(const struct table *table); /* the row MARKER_LOST */
double table_weight(const struct table *table); /* of rows and losses */
/* The part of that which `totals` makes up: 0 to 1. */
double table_share(const struct table *table, const struct totals *totals);
/*
 * For formats with one number for each row: shares the samples out again among the rows and the
 * losses, in proportion to weight. The table becomes one of MEASURE_COUNT. Others stay as they are.
 */
void table_apportion(struct table *table);

/* The heaviest rows of a table, heaviest first, ties in key order. */
struct ranking {
	VEC(const struct row *) rows;
	size_t other_rows; /* how many were left out */
	struct totals other; /* and their sum */
};

void table_rank(const struct table *table, size_t top /* 0 for all */, struct ranking *ranking);
void ranking_release(struct ranking *ranking);
int table_compare_keys(const struct table *table, const struct row *a, const struct row *b);
int cell_compare(enum cell_type type, union cell a, union cell b);

/* ---- Tables as D sees them ---- */

/* One row; or in a histogram, the rows of one key, by bucket. */
struct table_entry {
	const struct row *const *rows;
	size_t count;
	__int128 rank; /* its value; in a histogram, the sum of each bucket times its count */
};

struct entries {
	VEC(struct table_entry) list;
	VEC(const struct row *) rows;
};

/* Zeroed: lowest rank first, ties in key order. */
struct entry_order {
	bool is_by_key, is_reversed;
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
