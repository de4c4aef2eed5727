/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_WHY_INTERNAL_H
#define KTALLY_WHY_INTERNAL_H

#include "why.h"
#include "why_tables.h"

/* System calls that do one job. */
enum family {
	FAMILY_NONE,
	FAMILY_READ,
	FAMILY_WRITE,
	FAMILY_SYNC,
	FAMILY_LOOKUP,
	FAMILY_CONNECT,
	FAMILY_MAP,
	FAMILY_UNMAP,
	FAMILY_PROCESS,
	FAMILY_POLL,
	FAMILY_YIELD,
	FAMILIES,
};

struct thread {
	int64_t pid, tid;
	const char *name;
	double life_ns, cpu_ns, user_ns;
	double preempted_ns; /* its waits for a CPU that followed no sleep */
	double busy_ns; /* all but its waits for work */
	double active_ns; /* all but its idleness */
	double tlb_misses;
	double claimed_ns; /* by the claim in hand */
	double charge_ns, next_charge_ns; /* others' waits, on their way to its slices */
	const struct thread *waiter; /* the one that waited longest for it */
	double waiter_ns;
	bool is_kernels, is_brief, is_at_work;
};

enum state {
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_SLEEPING,
};

/* A row of wall, or a part of one. No text is NULL. */
struct slice {
	union {
		union cell key[WHY_WALL_KEY_COUNT];
		struct {
			int64_t pid, tid;
			const char *task, *reason, *call, *file, *side, *lock, *waker;
			int64_t wtid;
			const struct stack *ustack, *stack, *wstack;
		};
	};
	struct thread *thread;
	int64_t waker_tid; /* `wtid`, or where that is not known the likeliest */
	struct thread *culprit; /* if it is a wait that is put on the work of its waker */
	enum state state;
	enum activity activity;
	enum family family;
	double count, samples; /* the second are those of the clock */
	double ns;
	double waiting_ns; /* of other threads, for this */
	const char *finding; /* its title */
};

_Static_assert(offsetof(struct slice, wstack) == (WHY_WALL_KEY_COUNT - 1) * sizeof(union cell),
	       "a slice needs a member for each key of wall");

typedef VEC(struct slice *) slice_list;

struct why {
	const struct profile *profile;
	const struct asking *asking;
	struct profile *texts; /* holds all that is made here, in its arena too */
	double duration_ns;

	slice_list slices;
	VEC(struct thread *) threads;
	struct hashset threads_by_id;
	bool is_whole_machine, has_tlb_misses;
	bool is_idle; /* no thread is at work, so idle ones stand in */
	bool is_judged; /* there are enough samples, or timed waits */
	double at_work_ns; /* what every share is of */
	double busy_ns;
	double stackless_ns; /* of sleep */
	size_t brief_threads;

	const struct table *calls;
	double counted_ns; /* 0 if no call was counted */
	double calls_a_second;
	struct hashset rates, marks;
	struct hashset functions; /* of stacks, as their traces show them */
};

static inline bool is(const char *text, const char *word)
{
	return !text_compare(text, word);
}

/* A capture can hold sums of any size. */
static inline uint64_t whole_number(double amount)
{
	return (uint64_t)MIN(amount + 0.5, 0x1p62);
}

/* What a slice adds to its finding. */
static inline double slice_weight(const struct slice *slice)
{
	return (slice->thread->is_at_work && !slice->culprit ? slice->ns : 0) + slice->waiting_ns;
}

/* Each section below uses only those above it. */

/* ---- tally.c: time by name ---- */

struct tally {
	portion_list list; /* the shares are nanoseconds, until it is ranked */
	struct hashset places;
	double total;
};

void tally_add(struct tally *tally, const char *name, double ns); /* by the name's address */
/* Sorts it, and returns its largest portion: without one, MARKER_UNKNOWN. Shares stay as they are. */
struct portion tally_rank(struct tally *tally);
void tally_release(struct tally *tally);
#define AUTO_TALLY AUTO(tally_release)
/* Of the weights. A slice for which `name_of` gives NULL is left out. */
struct tally tally_of(const slice_list *slices, const char *(*name_of)(const struct slice *));
const char *task_of(const struct slice *slice);
const char *call_of(const struct slice *slice);
const char *file_of(const struct slice *slice);
const char *lock_of(const struct slice *slice);
const char *waker_of(const struct slice *slice);
/* The file that has most of the tally, or what those that do have in common; or NULL. */
const char *files_in_short(struct why *why, struct tally *files);

const char *why_format(struct why *why, const char *format, ...) PRINTF_LIKE(2);
/* The set's entry for an id. A new one is zeroed, and lasts as long as the texts. */
void *entry_for(struct why *why, struct hashset *set, uint64_t id, size_t size);
/* A number about a name or a thread, at first 0, which one pass over the slices finds for later ones. */
double *mark_of(struct why *why, const void *owner, const void *about);

/* ---- calls.c: how often calls were made ---- */

/* All but the last are per second. */
struct rates {
	double calls, failures, bytes;
	double empty; /* they returned 0, or EAGAIN */
	double of_error;
	int error; /* the commonest */
};

extern const char any_socket[]; /* as a file */

enum family family_of(const char *call);
void calls_index(struct why *why);
/* A task or a file of NULL is any. An internet socket stands for all those of its port. */
struct rates family_rates(const struct why *why, const char *task, enum family family,
			  const char *file);
struct rates call_rates(const struct why *why, const char *task, const char *call,
			const char *file);
struct rates family_rates_among(const struct why *why, const text_list *tasks, enum family family,
				const char *file);
struct rates call_rates_among(const struct why *why, const text_list *tasks, const char *call,
			      const char *file);
/* The files on which such calls failed, by how often. */
struct tally failed_files(const struct why *why, const text_list *tasks, enum family family);
bool calls_were_sampled(const struct why *why);
bool rate_is_rough(const struct why *why, double rate); /* it rests on a handful of calls */

/* ---- slices.c, spread.c, turns.c, activity.c and follow.c: what each thread's time went on ---- */

void slices_read(struct why *why);
struct slice *slice_copy(struct why *why, const struct slice *slice); /* and adds it */
struct thread *thread_by_id(const struct why *why, int64_t tid); /* or NULL */
bool stack_has(const struct stack *stack, const char *const *functions);

void slices_spread(struct why *why);
void locks_recognize(struct why *why);
bool slice_reclaims(const struct slice *slice); /* memory */
bool slice_awaits_input(const struct slice *slice);
/* Gives each slice its activity, and sets aside the threads that only wait for work. */
void activities_assign(struct why *why);
void waits_follow(struct why *why);

/* ---- trace.c: what stacks have in common ---- */

const char *function_of(struct why *why, const struct frame *frame);

bool is_nameless(const char *function);

enum stack_part {
	PART_KERNEL,
	PART_USER,
	PART_WAKER, /* its user frames */
};

/* Innermost first, without the frames that every stack has. */
const text_list *functions_of(struct why *why, const struct slice *slice, enum stack_part part);
void trace_add(struct why *why, struct finding *finding, const char *owner,
	       const slice_list *slices, enum stack_part part);
void traces_release(struct why *why);

/* ---- story.c: a finding in words ---- */

struct story {
	struct why *why;
	struct finding *finding;
	const slice_list *slices;
	const char *subject; /* NULL if there are many, or the pattern has none */
	const struct slice *main; /* the heaviest of the main call, of `task` if it has any */
	const char *who; /* "nginx", "worker (6 threads)" or "cc1 (and 3 more)" */
	const char *task; /* if one has nearly all of it; otherwise NULL */
	text_list tasks; /* whose calls count: those of `who` and of `main` */
	const char *file; /* in short, or NULL */
	bool has_one_file; /* and not a pattern or a folder */
	bool has_other_files; /* that one is only the largest part */
	struct buffer summary;
};

void story_begin(struct story *story);
void rate_call(const struct story *story, struct portion *call, const text_list *tasks);
void say(struct story *story, const char *format, ...) PRINTF_LIKE(2);
const char *rate_text(struct story *story, double rate); /* "26,000", "about 1.2 million" */
const char *size_text(struct story *story, double bytes);
void say_place(struct story *story); /* " in read on /x", as far as that is known */
void say_rate_of_call(struct story *story);

void story_end(struct story *story);

/* ---- The patterns: general.c, and the three in *_patterns.c with holder.c ---- */

struct pattern {
	const char *kind;
	double least; /* share; 0 for LEAST_SHARE */
	/* Is shown every slice first, to leave marks for `matches`. May be NULL. */
	void (*mark)(struct why *why, const struct slice *slice);
	bool (*matches)(struct why *why, const struct slice *slice);
	/* Each subject that is large enough is a finding of its own. May be NULL, and return NULL. */
	const char *(*subject)(struct why *why, const struct slice *slice);
	double least_together; /* of the subjects that are too small by themselves; 0 for `least` */
	bool (*is_idleness)(struct why *why, const slice_list *slices); /* after all; may be NULL */
	void (*tell)(struct story *story);
	const char *advice; /* NULL for the general method */
	const char *keys; /* that show it best */
};

extern const struct pattern cpu_throttled, cpu_starvation, contended_lock, kernel_lock;
extern const struct pattern memory_reclaim, writeback, softirq_load, hot_module, tlb_shootdowns,
	tlb_misses, heap_trimming, fault_storm;
extern const struct pattern process_churn, frequent_sync, short_connections, failed_lookups,
	busy_polling, tiny_io;
extern const struct pattern disk_wait, network_wait, pipe_wait, other_wait, cpu_wait, kernel_time,
	user_code, idleness;

const char *subject_is_file(struct why *why, const struct slice *slice);

void say_holder(struct story *story, enum stack_part part); /* and adds that stack of its work */
/* Whether the holder of the lock that these slices are about is itself waiting for work. */
bool holder_awaits_work(struct why *why, const slice_list *slices);
void say_waker(struct story *story);

/* ---- findings.c, and then answer.c and table.c ---- */

void why_open(struct why *why, const struct profile *profile, const struct asking *asking);
/* Gives every slice its finding. With an answer, it also tells them there. */
void findings_assign(struct why *why, struct answer *answer);
void why_release(struct why *why);

#endif
