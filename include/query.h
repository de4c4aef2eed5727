/* SPDX-License-Identifier: MIT */
/*
 * A query says what to count, as plain data. Every front end makes one, and the one collector
 * runs it: when a probe fires in a selected task, its clauses' statements each count a row.
 */
#ifndef KTALLY_QUERY_H
#define KTALLY_QUERY_H

#include "event.h"
#include "profile.h"

enum expr_op {
	EXPR_KERNEL_PC, /* 0 in user mode */
	EXPR_WEIGHT, /* the events that this firing stands for */
	EXPR_PID,
	EXPR_TID,
	EXPR_UID,
	EXPR_CPU,
	EXPR_CGROUP,
	EXPR_EXECNAME,
};

struct expr {
	enum expr_op op;
};

/* Where one key of a row comes from: an expression, or else the kernel stack. */
struct key_source {
	const struct expr *value;
	unsigned int depth; /* the frames that a stack key keeps; 0 for all */
};

struct statement {
	size_t aggregation;
	struct key_source keys[MAX_KEYS]; /* in the order of the aggregation's schema */
	const struct expr *value;
};

struct clause {
	size_t probe;
	VEC(struct statement) statements;
};

/* A task must pass each kind of filter that is given. Processes and threads are one kind. */
struct target {
	number_list pids, tids;
	int command_pid; /* selected from its exec on */
	int keeper_pid; /* its parent, who adopts its orphans and has no other children */
	bool follows_children;
	const char *comm;
	const char *cgroup;
	cpu_list cpus;
};

struct query {
	VEC(struct event *) probes;
	VEC(struct clause) clauses;
	VEC(struct table_spec) aggregations;
	struct target target;
	unsigned int max_rows; /* in each CPU's table; 0 to suit the events */
	struct arena arena; /* holds the expressions */
};

void query_release(struct query *query);
const struct expr *expr_variable(struct query *query, enum expr_op op);

/* What the flags ask of each event. */
struct sampling {
	struct schema schema;
	unsigned int depth; /* 0 for whole stacks */
	bool shows_idle;
};

/* Adds a probe, an aggregation and the clause that joins them. Takes the event. */
void query_add_sampling(struct query *query, struct event *event, const struct sampling *sampling);

#endif
