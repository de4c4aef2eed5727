/* SPDX-License-Identifier: MIT */
/*
 * From the tables of `ktally why` to an answer. Its texts hold names as tasks and files have them,
 * so each format must make them safe.
 */
#ifndef KTALLY_WHY_H
#define KTALLY_WHY_H

#include "profile.h"

#define LEAST_SHARE 0.05 /* of a finding */

/* How the question was put, so that an answer can say how to put the next. Zeroed, it cannot. */
struct asking {
	const char *before, *after; /* the command line, around the options that are added */
	/* Appends "file:line" of a module's frame, if that is known. */
	void (*locate)(void *context, const struct profile *profile, const struct frame *frame,
		       struct buffer *text);
	void *context;
};

enum activity {
	ACTIVITY_USER,
	ACTIVITY_KERNEL,
	ACTIVITY_RUNNABLE,
	ACTIVITY_BLOCKED,
	ACTIVITY_IDLE,
	ACTIVITIES,
};

/* Every share is of the time of the threads at work. */
struct portion {
	const char *name;
	double share;
	double rate, bytes; /* of a call: how many a second, and how large. 0 if unknown */
};

typedef VEC(struct portion) portion_list; /* largest first */

enum evidence_kind {
	EVIDENCE_CALLS,
	EVIDENCE_FILES,
	EVIDENCE_LOCKS,
	EVIDENCE_TASKS,
	EVIDENCE_WAKERS,
	EVIDENCE_KINDS,
};

/* The part of a stack that much of a finding has in common. */
struct common_stack {
	const char *owner; /* "kernel", "user", "waker" or "holder" */
	text_list functions; /* innermost first */
};

struct finding {
	const char *kind;
	const char *title; /* its value of the key finding: the kind, and then what it is about */
	bool is_pattern; /* otherwise it only says where the time goes */
	double share;
	double waiting_share; /* the part of that which other threads spent waiting for it */
	const char *summary, *advice, *next;
	const char *keys; /* those that show it best, as --by takes them */
	portion_list evidence[EVIDENCE_KINDS];
	VEC(struct common_stack) traces;
};

typedef VEC(struct finding) finding_list; /* largest first */

struct answer {
	const struct origin *origin;
	const char *target;
	size_t threads_at_work, threads_idle;
	uint64_t time_ns[ACTIVITIES]; /* of all the threads */
	uint64_t at_work_ns;
	portion_list breakdown;
	bool is_judged; /* there were enough samples */
	bool has_pattern;
	finding_list findings;
	finding_list rest; /* plain user code and idleness, which are no faults */
	const char *verdict;
	text_list notes; /* what was only sampled, and what could not be seen */
	struct profile *texts;

	/* Among several answers. */
	const char *source; /* set by the caller: its file */
	const char *name; /* its host; or if another has that host too, its source */
	const struct finding *unusual; /* its kind has a far larger share here; or NULL */
	double usual_share;
};

bool why_can_answer(const struct profile *profile);
/* The answer points into the profile. */
void why_answer(const struct profile *profile, const struct asking *asking, struct answer *answer);
void answer_release(struct answer *answer);

/*
 * The time as one table, in which [unsampled] rows have the stacks of their like. With findings, it
 * has that key too: idle threads are left out, and a wait that was followed is its waker's work.
 */
struct profile *why_table(const struct profile *from, bool with_findings);

MUST_CHECK struct error *why_check_keys(const struct schema *keys); /* to regroup that table by */
MUST_CHECK struct error *why_check_kind(const char *kind);

/* ---- Several answers, as from the hosts of a fleet ---- */

typedef VEC(struct answer) answer_list;
void answers_release(answer_list *answers);

/* Sets each one's `name` and `unusual`. */
void answers_compare(answer_list *answers);
double answer_share(const struct answer *answer, const char *kind); /* of all such findings */

#endif
