/* SPDX-License-Identifier: MIT */
/*
 * A query says what to count, as plain data. Every front end makes one, and the one collector
 * runs it: when a probe fires in a selected task, each of its clauses whose predicate holds runs
 * its statements in order.
 */
#ifndef KTALLY_QUERY_H
#define KTALLY_QUERY_H

#include "event.h"
#include "profile.h"
#include "wire_plan.h"

/* Every value is 64 bits. wire.h lists the operations and their operands. */
struct expr {
	enum kt_op op;
	int64_t value;
	const struct expr *operands[3];
};

/*
 * Where one key of a row comes from. With no `value`, a stack or frame comes from the stack of the
 * firing, and context and state from its circumstances. With one, a frame names that address, a
 * text is that offset among the query's constants, and a string is copied into the key from there.
 */
struct key_source {
	const struct expr *value;
	unsigned int depth; /* the frames that a stack keeps; 0 for all */
	bool is_return_address;
	bool is_user_caller; /* a user frame with no `value`: the second of the user stack */
};

struct statement {
	enum kt_action_kind kind;
	/* If it has a condition and that is 0, the clause goes on at the statement `otherwise`. */
	const struct expr *condition;
	size_t otherwise;
#define AFTER_FIRST_OF_PROBE SIZE_MAX /* back to the second statement of its probe */
	uint32_t tag; /* KT_OP_FAULT_TAG, after a fault here */
	size_t aggregation; /* for KT_ACTION_COUNT */
	struct schema schema; /* the aggregation's and then any hidden keys; or the record's */
	struct key_source keys[MAX_KEYS];
	/* What goes into the row's sums and extremes. Any may be NULL. */
	const struct expr *value, *second_value, *third_value, *fourth_value, *extreme;
	const void *owner; /* the front end's own */
};

struct clause {
	size_t probe;
	const struct expr *predicate; /* NULL for always */
	VEC(struct statement) statements;
};

/*
 * A task must pass each kind of filter that is given. Processes and threads are one kind. BEGIN, END
 * and an event that is on one CPU fire whatever is running.
 */
struct target {
	number_list pids, tids;
	int command_pid; /* selected from its exec on */
	int subreaper_pid; /* its parent, who adopts its orphans and has no other children */
	int progenitor; /* it selects nothing, but KT_OP_PROGENY_OF must know its orphans too */
	bool follows_children;
	bool has_descendants; /* those that the pids already have */
	bool omits_descendants; /* they have some, and the user may not have meant to */
	bool keeps_others; /* so command_pid only hides the command until its exec */
	bool omits_self;
	const char *comm;
	const char *cgroup;
	cpu_list cpus;
};

/* The room that a query's variables and strings need. */
struct storage {
	struct buffer memory; /* as it begins: constants, and room for global strings */
	size_t scratch_size; /* in bytes, for each firing */
	unsigned int string_size, thread_words;
	unsigned int elements; /* of associative arrays */
	bool has_string_elements;
};

/* What it takes to hold any string. The fewest leave room for a task's name, or for a number. */
static inline unsigned int storage_string_words(const struct storage *storage)
{
	return MAX(storage->string_size / 8 + 1, 3);
}

struct query {
	VEC(struct event *) probes;
	VEC(struct clause) clauses;
	VEC(struct table_spec) aggregations;
	struct target target;
	unsigned int max_rows; /* in each CPU's table; 0 to suit the events */
	unsigned int
		new_threads; /* room for so many beyond those at the start; 0 for the default */
	struct storage storage;

	uint32_t syscall_sets[KT_SYSCALL_IDS]; /* a bit for each set that the call is in */
	unsigned int syscall_set_count;
	bool has_optional_hooks; /* it does without those that the kernel lacks */
	bool keeps_unnamed_rows; /* a name beyond the limit is [other], and its row is no loss */
	bool batches_sideband; /* cheaper, but a brief process's files may be gone when it is read */
	bool omits_open_spans; /* its statements run only as a span ends */
	bool narrows_syscalls; /* the syscall probes fire only for KT_SET_OF_WANTED */

	struct arena arena; /* holds the expressions */
};

/* What went wrong while a query ran, other than to its counts. */
struct runtime_errors {
	struct fault_count {
		uint64_t count, last_value;
		const struct statement *last; /* the first of its clause, if in a predicate */
	} faults[KT_FAULTS];
	uint64_t missed_returns;
	uint64_t dropped_records;
	uint64_t lost
		[LOSS_KINDS]; /* firings of probes that have no aggregation to account for them */
};

void query_release(struct query *query);
/* Takes the event, and returns the probe's number. */
size_t query_add_probe(struct query *query, struct event *event);
bool query_traces_calls(const struct query *query); /* it hooks every system call */

/* Whether it is arithmetic whose second operand needs no instruction of its own. */
static inline bool expr_has_constant(const struct expr *expr)
{
	return expr->op >= KT_OP_ADD && expr->op <= KT_OP_HASH &&
	       expr->operands[1]->op == KT_OP_CONSTANT;
}

const struct expr *expr_new(struct query *query, struct expr expr);
const struct expr *expr_leaf(struct query *query, enum kt_op op, int64_t value);
const struct expr *expr_unary(struct query *query, enum kt_op op, int64_t value,
			      const struct expr *a);
const struct expr *expr_binary(struct query *query, enum kt_op op, const struct expr *a,
			       const struct expr *b);
const struct expr *expr_choose(struct query *query, const struct expr *condition,
			       const struct expr *then, const struct expr *otherwise);

/* ---- System calls ---- */

/* NULL if this build knows no name for the id. */
const char *syscall_name(int64_t id);
/* The name, or else the number. */
void syscall_format(int64_t id, struct buffer *text);
/* Returns the number of a new, empty set, or -1 if there are too many. */
int query_new_syscall_set(struct query *query);
/* Adds the calls that match a name, a glob or a number, and returns how many there are. */
size_t syscall_set_add(uint32_t *sets, unsigned int set, const char *pattern);
const char *syscall_nearest(const char *name);
struct kt_call syscall_operand(const char *name); /* the argument that says what it acts on */
bool syscall_moves_data(const char *name); /* and returns how many bytes */
/* Narrows the query to "read,write": sets KT_SET_OF_WANTED, or names the nearest call. */
MUST_CHECK struct error *query_want_syscalls(struct query *query, const char *list);

/* ---- What flags ask for ---- */

struct sampling {
	enum table_role role; /* 0 for the one that the event implies */
	struct schema schema;
	unsigned int depth; /* 0 for whole stacks */
	bool shows_idle;
};

/*
 * Adds an aggregation of a probe's firings, and the clause that feeds it. If the query is narrowed
 * to some system calls, so is the clause. Returns its statement, valid until the query changes.
 */
struct statement *query_add_sampling(struct query *query, size_t probe,
				     const struct sampling *sampling);

/* Has a clock's samples go into the last aggregation too, which is of wall. Takes the clock. */
void query_add_wall_clock(struct query *query, struct event *clock);
/* Last of all: adds the probes that count nothing, but that the keys errno and lock need. */
void query_add_helpers(struct query *query);
key_set query_keys(const struct query *query);

/* Unless it is there, adds a key that the kernel counts by but the aggregation's table leaves out. */
MUST_CHECK struct error *query_add_hidden_key(struct query *query, size_t aggregation,
					      enum key_kind kind);

/* Adds the tables of `ktally syscalls`, which calls.h describes. With 0, each takes its default. */
MUST_CHECK struct error *query_add_calls(struct query *query, const struct schema *by,
					 uint64_t frequency, unsigned int depth,
					 const struct log *log);
/* Adds the tables of `ktally why`, which why_tables.h describes.  */
MUST_CHECK struct error *query_add_why(struct query *query, uint64_t frequency,
				       const struct log *log);

#endif
