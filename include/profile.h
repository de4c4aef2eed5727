/* SPDX-License-Identifier: MIT */
/*
 * The one model that every report reads.
 *
 * A profile owns its texts, images, frames and stacks, and holds one copy of each, so within a
 * profile equal things have equal pointers.
 */
#ifndef KTALLY_PROFILE_H
#define KTALLY_PROFILE_H

#include "base.h"

#include <regex.h>

/* ---- Code ---- */

enum image_kind {
	IMAGE_KERNEL,
	IMAGE_MODULE,
	IMAGE_GENERATED, /* BPF programs and trampolines; a process's code that is in no file */
	IMAGE_USER, /* a program or library: its frames hold the file's addresses, not a process's */
};

struct section {
	const char *name;
	uint64_t address;
};

/* One body of code, as it was loaded. */
struct image {
	enum image_kind kind;
	const char *name; /* "vmlinux", "ext4", "bpf", "libc.so.6" */
	const char *path; /* of user code, as its process saw it; or NULL */
	const char *build_id; /* in hex, or NULL */
	const struct section *sections; /* a module's code sections, where the kernel shows them */
	size_t section_count;
};

/* The build id among some ELF notes, in hex, or NULL. */
const char *build_id_in_notes(const void *notes, size_t size, struct arena *arena);

struct symbol {
	uint64_t address, size;
	const char *name;
	const char *module; /* NULL in the core kernel */
	char type; /* nm's letter */
};

enum code_change {
	CODE_LOADED,
	CODE_UNLOADED,
	CODE_UNREPORTED, /* something came or went, but word of it was lost */
};

/* Word from the collector to the symbolizer that some code has come or gone. */
struct code_event {
	enum code_change change;
	uint64_t time_ns; /* monotonic */
	struct image image;
	uint64_t start, size;
	bool is_init; /* a module's init code, which goes without a word */
	const struct symbol *symbols; /* some may lie outside the range */
	size_t symbol_count;
	bool has_all_symbols;
};

enum process_change {
	PROCESS_FORKED,
	PROCESS_EXECUTED,
	PROCESS_MAPPED,
	PROCESS_EXITING, /* its first thread is */
	PROCESS_UNREPORTED, /* word of some changes was lost, to any process */
};

/* Executable memory. Without an inode, the path is a label such as "[vdso]". */
struct user_mapping {
	uint64_t start, end, offset;
	uint64_t device, inode;
	const char *path;
};

/* Word from the collector that a process's code has changed. */
struct process_event {
	enum process_change change;
	uint64_t time_ns; /* monotonic */
	uint64_t since_ns; /* when a loss began */
	int pid, parent;
	struct user_mapping mapping;
};

/* A user stack as the kernel took it. */
struct user_chain {
	int pid;
	const uint64_t *frames; /* the program counter, then what frame pointers led to */
	size_t depth;
	uint64_t likely_return; /* the word at the stack pointer, or the link register; may be 0 */
	bool is_cut; /* it filled the room that it was given */
};

/* When a row's first and last samples were taken, by the monotonic clock. */
struct time_span {
	uint64_t first_ns, last_ns;
};

/* Captures hold these values, so they never change. */
enum frame_flag {
	FRAME_RETURN = 1 << 0, /* the address follows a call, so the code meant is one byte back */
	FRAME_MARKER = 1 << 1, /* not code: `function` is a label such as "[user]" */
	FRAME_HAS_OFFSET = 1 << 2,
	FRAME_INLINED =
		1 << 3, /* `function` was inlined into the next frame, and shares its address */
	FRAME_UNCERTAIN =
		1 << 4, /* more than one piece of code held the address at about that time */
};

#define MARKER_USER "[user]"
#define MARKER_CUT "[cut]" /* the stack went on, but its outer frames are missing */
#define MARKER_NONE "[none]" /* the caller of a stack's only frame */
#define MARKER_UNKNOWN "[unknown]"
#define MARKER_UNCERTAIN "[uncertain]"
#define MARKER_TRACING "[tracing]" /* the cost of counting system calls */
#define MARKER_OTHER "[other]"
#define MARKER_LOST "[lost]"

/* Whatever is unknown is 0 or NULL. */
struct frame {
	uint64_t address;
	const struct image *image;
	const char *function;
	const char *file;
	uint32_t line;
	uint32_t offset; /* of `address` in the function */
	uint32_t size; /* of the function, up to the next symbol: it tells namesakes apart */
	uint32_t flags;
	uint32_t id; /* its index in profile.frames */
};

struct stack {
	uint32_t depth;
	const struct frame *frames[]; /* leaf first */
};

/* How much of a frame tells it from another. */
enum frame_detail {
	DETAIL_IMAGE,
	DETAIL_FUNCTION,
	DETAIL_LINE,
	DETAIL_OFFSET,
	DETAIL_ADDRESS,
};

/* The frame without what is finer than `detail`. A frame with no name keeps its address. */
struct frame frame_reduce(const struct frame *frame, enum frame_detail detail);

enum context {
	CONTEXT_TASK,
	CONTEXT_SOFTIRQ,
	CONTEXT_HARDIRQ,
	CONTEXT_IDLE,
};

/* What a whole kernel stack was running in, going by the names of its frames. */
enum context context_of(const struct frame *const *frames, size_t depth, bool is_idle_task);
const char *context_name(enum context context);
/* What the kernel was doing if not a system call's own work, as "[interrupt]"; otherwise NULL. */
const char *context_outside_call(const struct frame *const *frames, size_t depth, bool is_in_call);
/* How many of a tracepoint's innermost frames are ktally and the way to it. */
size_t context_tracer_depth(const struct frame *const *frames, size_t depth);
/* How many of the innermost frames of a thread that is off the CPU are the scheduler. */
size_t context_scheduler_depth(const struct frame *const *frames, size_t depth);
/* Whether the frame's caller was stopped by an interrupt or a fault, rather than making a call. */
bool frame_is_interruption(const struct frame *frame);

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
/* Appends "stack,pid" to the schema. */
MUST_CHECK struct error *schema_parse(const char *list, struct schema *schema);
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
};

/* Every member is a uint64_t, and adds up across intervals. */
struct accounts {
	uint64_t firings; /* samples taken, before the filters */
	uint64_t kernel, user, idle; /* samples that passed them and were not lost */
	uint64_t lost[LOSS_KINDS];
	uint64_t lost_sum;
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
void spec_spell_keys(const struct table_spec *spec, struct buffer *text); /* "stack,pid" */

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
/* The part of the whole table, losses included, that `totals` makes up: 0 to 1. */
double table_share(const struct table *table, const struct totals *totals);
void totals_add(struct totals *sum, const struct totals *more);
int64_t totals_value(const struct totals *totals, enum measure measure);
void accounts_add(struct accounts *sum, const struct accounts *more);
uint64_t accounts_lost(const struct accounts *accounts);
uint64_t accounts_samples(const struct accounts *accounts, const struct table_spec *spec);
/* The part of the events that could be sampled, 0 to 1, or -1 if that was not measured. */
double coverage_ratio(const struct coverage *coverage);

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

/* ---- Profiles ---- */

struct origin {
	const char *host;
	const char *kernel; /* its release */
	const char *architecture;
	const char *command_line; /* ktally's own */
	uint64_t start_ns; /* since the epoch */
	uint64_t duration_ns;
};

struct profile {
	struct origin origin;
	VEC(struct table *) tables;
	VEC(const struct frame *) frames;
	VEC(const struct image *) images;

	struct arena arena;
	struct hashset text_index, image_index, frame_index, stack_index;
};

struct profile *profile_new(const struct origin *origin) __attribute__((returns_nonnull));
void profile_free(struct profile *profile);
DEFINE_GUARD(profile)

typedef VEC(struct profile *) profile_list;
void profiles_release(profile_list *profiles); /* frees them too */

/* Each returns the profile's own copy of its argument, which may point anywhere. */
const char *profile_text(struct profile *profile, const char *text); /* NULL stays NULL */
const struct image *profile_image(struct profile *profile, const struct image *image); /* too */
const struct frame *profile_frame(struct profile *profile, const struct frame *frame);
const struct frame *profile_marker(struct profile *profile, const char *label);
/* Here the frames must be the profile's own already. */
const struct stack *profile_stack(struct profile *profile, const struct frame *const *frames,
				  size_t depth);
struct table *profile_add_table(struct profile *profile, const struct table_spec *spec);

/* ---- Transforms. Each makes a new profile, and merges the rows that become equal. ---- */

typedef VEC(const struct frame *) frame_list;

/* Appends to `out` what stands for `frame` in the profile `to`: at least one frame, leaf first. */
typedef void frame_rewrite_fn(void *context, const struct frame *frame, struct profile *to,
			      frame_list *out);

/* `rewrite` is called once for each distinct frame. A key of one frame takes the first. */
struct profile *profile_rewrite(const struct profile *from, frame_rewrite_fn *rewrite,
				void *context);
/* The same, for a rewrite that depends on the key: it is called once for each kind and frame. */
typedef void keyed_rewrite_fn(void *context, enum key_kind kind, const struct frame *frame,
			      struct profile *to, frame_list *out);
struct profile *profile_rewrite_by_key(const struct profile *from, keyed_rewrite_fn *rewrite,
				       void *context);
struct profile *profile_reduce(const struct profile *from, enum frame_detail detail);
struct profile *profile_copy(const struct profile *from);
/* Named frames lose the addresses that one boot gave them. Build ids and offsets remain. */
struct profile *profile_by_name(const struct profile *from);
/* Each key must have been recorded, follow from one that was, or be `host`. */
MUST_CHECK struct error *profile_regroup(const struct profile *from, const struct schema *keys,
					 struct profile **to);

typedef VEC(regex_t *) pattern_list;

MUST_CHECK struct error *patterns_add(pattern_list *patterns, const char *pattern);
void patterns_release(pattern_list *patterns);

/* Patterns are tried on a row's texts, and on its frames as "function" and "module`function". */
struct selection {
	text_list events; /* none for all */
	pattern_list focus, ignore;
	uint64_t samples_seen, samples_kept; /* by all the calls so far */
};

/* The accounts stay those of all the rows. */
MUST_CHECK struct error *profile_select(const struct profile *from, struct selection *selection,
					struct profile **to);

/* ---- Sums ---- */

/*
 * A sum of profiles; zeroed, of none. Its origin has the earliest start, the total of the
 * durations, and lists of the hosts, kernels and architectures.
 */
struct merge {
	struct profile *sum;
	struct merged_names {
		struct hashset all;
		const char *first[3];
	} hosts, kernels, architectures;
};

/* Refuses other events or keys than the sum's. Across boots, call profile_by_name() first. */
MUST_CHECK struct error *merge_add(struct merge *merge, const struct profile *more);
/* The same, but takes the profile over, which saves copying the first. */
MUST_CHECK struct error *merge_take(struct merge *merge, struct profile *more);
void merge_release(struct merge *merge);

#endif
