/* SPDX-License-Identifier: MIT */
/* Runs a query in the kernel, and hands up its rows as raw numbers. */
#ifndef KTALLY_COLLECT_H
#define KTALLY_COLLECT_H

#include "target.h"
#include "wire.h"

struct raw_stack {
	const uint64_t *frames; /* leaf first */
	size_t depth;
	const char *text; /* instead of `frames`: the text of /proc/TID/stack */
	bool is_cut; /* it may go on past its last frame */
};

struct raw_waker {
	const struct kt_waker *task; /* NULL if none was seen */
	struct raw_stack kernel;
	struct user_chain user;
};

/* One row of one CPU's table. It is valid until the sink returns. */
struct raw_row {
	const struct statement *statement;
	const struct event *event;
	struct totals totals;
	struct time_span when;
	const uint64_t *words[MAX_KEYS]; /* each key's value; NULL for those that need a stack */
	/* Each is empty unless the keys need it and the task had one. */
	struct raw_stack kernel;
	struct user_chain user;
	struct raw_waker waker;
	bool is_runnable; /* time off the CPU, spent waiting for one */
	bool is_throttled, is_iowait;
	bool is_spinning; /* of lock-wait: the lock is one that never sleeps */
	bool is_unsampled; /* of wall: it has no stacks, and no call */
	bool is_stackless; /* an absence beyond the ration: it has no stacks, and its sleep no waker */
	bool is_unfinished; /* the wait is still going on */
	bool is_cut; /* a record that only says that its statement had a fault */
	bool is_user_mode;
	bool is_guest; /* in a virtual machine, which counts as user mode */
	bool is_idle_task;
};

#define RAW_TEXT_SIZE 16 /* of a text key, which may fill it without a NUL */

struct collect_sink {
	void (*row)(void *context, const struct raw_row *row);
	/* Losses, firings and coverage to add to an aggregation's accounts. */
	void (*accounts)(void *context, size_t aggregation, const struct accounts *accounts);
	/* Comes before any row that was taken after it. */
	void (*code)(void *context, const struct code_event *event);
	/* The same, if collector_follows_processes(). */
	void (*process)(void *context, const struct process_event *event);
	/* Comes after the process events before it, and before any row that has its number. */
	void (*snapshot)(void *context, const struct snapshot *snapshot);
	void *context;
};

struct collector;

/* Loads and attaches everything, but counts nothing yet. The query must outlive the collector. */
MUST_CHECK struct error *collector_open(const struct query *query, const struct collect_sink *sink,
					const struct log *log, struct collector **collector);
void collector_free(struct collector *collector);

/* Whether the query names user code. If so, process events begin at collector_open(). */
bool collector_follows_processes(const struct collector *collector);
/* Tracepoints that the query does without, as "a, b"; or NULL. */
const char *collector_missing_hooks(const struct collector *collector);
/* The table that the kernel unwinds by, for the sink to fill. NULL without user stacks. */
struct kt_rules *collector_rules(const struct collector *collector);
MUST_CHECK struct error *collector_start(struct collector *collector);
/* Readable when collector_serve() has work. */
int collector_fd(const struct collector *collector);
/* Drains the tables that are filling up. */
MUST_CHECK struct error *collector_serve(struct collector *collector);
/* Drains everything counted so far, while the counting goes on. */
MUST_CHECK struct error *collector_drain(struct collector *collector);
/* Delivers pending code events. The drains do that too. It may be called from the sink's `row`. */
void collector_read_sideband(struct collector *collector);
/* Stops counting. One more drain then leaves nothing behind. */
void collector_stop(struct collector *collector);

/* The time that is counted, by the monotonic clock. Until the collector stops, its end is now. */
uint64_t collector_start_ns(const struct collector *collector);
uint64_t collector_end_ns(const struct collector *collector);
/* Fires the query's END, if it has one. It comes after collector_stop(). */
MUST_CHECK struct error *collector_fire_end(struct collector *collector);
/*
 * Before a report. Delivers, as rows, the time so far of spans that have not ended, which is never
 * repeated; and warns if the run has made the kernel lower its limit on sampling rates.
 */
MUST_CHECK struct error *collector_flush(struct collector *collector);

/* The text of a name that a row holds: a path, a socket's address, or a marker. */
const char *collector_text(struct collector *collector, uint64_t name);
/* Makes room for the next interval's. Those of the last are still known, if a row has them. */
void collector_age_names(struct collector *collector);
/* Turns a ticket into an errno, or into KT_NO_TICKET. Other outcomes stay as they are. */
uint64_t collector_outcome(struct collector *collector, uint64_t outcome);

/* What KT_ACTION_RECORD and KT_ACTION_STOP sent, in order. A row is valid until the next call. */
bool collector_has_records(const struct collector *collector);
bool collector_next_record(struct collector *collector, struct raw_row *row, unsigned int *cpu);
struct runtime_errors collector_runtime_errors(const struct collector *collector);

/* In bytes: its maps, programs and perf buffers; and the most that this process has held. */
uint64_t collector_kernel_memory(const struct collector *collector);
uint64_t own_peak_memory(void);

/* The kernel's own "%pS" for an address. Before Linux 5.13 there is none to be had. */
bool collector_can_name(const struct collector *collector);
const char *collector_name(struct collector *collector, uint64_t address); /* NULL on failure */

/* Whether a name from the kernel is that of one of ktally's own BPF programs. */
bool collector_has_program(const struct collector *collector, const char *symbol);

/* The size of the BPF function that starts at this address, or 0. It needs CAP_SYS_ADMIN. */
uint64_t jit_function_size(uint64_t start);

/* ---- What the collector needs of this process and this kernel ---- */

bool has_capability(unsigned int capability);
MUST_CHECK struct error *check_privileges(void);
MUST_CHECK struct error *check_btf(void);
bool is_locked_down(void); /* so that BPF cannot read kernel memory */

#endif
