/* SPDX-License-Identifier: MIT */
/* A query in, named profiles out: joins the collector to the symbolizer. */
#ifndef KTALLY_SESSION_H
#define KTALLY_SESSION_H

#include "query.h"

struct debuginfo;
struct session;

/*
 * Everything that can go wrong in set-up does so here. The query must outlive the session, and so
 * must `debuginfo`, which may be NULL.
 */
MUST_CHECK struct error *session_open(const struct query *query, const char *command_line,
				      struct debuginfo *debuginfo, const struct log *log,
				      struct session **session);
void session_free(struct session *session);
DEFINE_GUARD(session)

MUST_CHECK struct error *session_start(struct session *session);
/* When this is readable, call session_serve() soon, or samples will be lost. */
int session_fd(const struct session *session);
MUST_CHECK struct error *session_serve(struct session *session);
/* Brings the profile up to this moment. */
MUST_CHECK struct error *session_update(struct session *session);
/* The same, with the time so far of the threads that are off the CPU: for a report. */
MUST_CHECK struct error *session_flush(struct session *session);
/* Stops sampling, and brings the profile up to date for the last time. */
MUST_CHECK struct error *session_stop(struct session *session);

/* The current interval, valid until the next update. It has a table for each of the query's aggregations. */
const struct profile *session_profile(const struct session *session);
/* Hands that profile over, and begins the next interval where it ends. */
struct profile *session_take_profile(struct session *session);

/* Sees each row on its way into a table, with the hidden keys that the table leaves out. */
typedef void row_observer_fn(void *context, size_t table, const struct table_spec *spec,
			     const union cell *key, const struct totals *totals);
void session_observe(struct session *session, row_observer_fn *observer, void *context);
uint64_t session_kernel_memory(const struct session *session); /* in bytes */

/* ---- For queries with END, or with statements that record or stop ---- */

/* One such statement as it ran. The cells belong to the current profile. */
struct record {
	const struct statement *statement;
	union cell cells[MAX_KEYS];
	unsigned int cpu;
	uint64_t time_ns; /* monotonic */
	bool is_cut; /* it has no cells: a fault has ended the clause here */
};

bool session_has_records(const struct session *session);
bool session_next_record(struct session *session, struct record *record);
/* After session_stop(). BEGIN fires in session_start(). */
MUST_CHECK struct error *session_fire_end(struct session *session);
struct runtime_errors session_runtime_errors(const struct session *session);

#endif
