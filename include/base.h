/* SPDX-License-Identifier: MIT */
/* What every module uses: memory, errors, messages, containers, text and files. */
#ifndef KTALLY_BASE_H
#define KTALLY_BASE_H

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#define KTALLY_VERSION "0.1.0"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* In a comparison function: the first of these that is not 0 decides. */
#define ORDER_BY(order)                \
	do {                           \
		int order_ = (order);  \
		if (order_)            \
			return order_; \
	} while (0)
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define MUST_CHECK __attribute__((warn_unused_result))

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

/* Sums can hold anything that a D program or a capture put there. */
static inline int64_t add_wrapping(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* count * weight / samples, without overflow on the way. */
static inline uint64_t pro_rata(uint64_t count, uint64_t weight, uint64_t samples)
{
	return samples ? (uint64_t)((unsigned __int128)count * weight / samples) : count;
}

/* Scope guards: `AUTO_FREE char *path = ...` is freed on every way out of the block. */
#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(guard_free)
#define AUTO_CLOSE AUTO(guard_close)
#define AUTO_FCLOSE AUTO(guard_fclose)
void guard_free(void *pointer_to_pointer);
void guard_close(int *fd);
void guard_fclose(FILE **file);

/* Defines TYPE_guard, for AUTO(), from TYPE_free(), which must accept NULL. */
#define DEFINE_GUARD(type)                                    \
	static inline void type##_guard(struct type **object) \
	{                                                     \
		type##_free(*object);                         \
	}

/* Moves a pointer out from under its guard. */
#define TAKE(pointer)                               \
	({                                          \
		typeof(pointer) taken_ = (pointer); \
		(pointer) = NULL;                   \
		taken_;                             \
	})

/* ---- Memory. These never return NULL: without memory, the process says so and exits. ---- */

#define NEW(type) ((type *)mem_zeroed(1, sizeof(type)))
void *mem_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
void mem_exhausted(void) __attribute__((noreturn));

/* For a library call that reports a lack of memory as it does "not found". */
#define WITH_MEMORY(call)                \
	({                               \
		typeof(call) result_;    \
                                         \
		errno = 0;               \
		result_ = (call);        \
		if (errno == ENOMEM)     \
			mem_exhausted(); \
		result_;                 \
	})

/* Many small objects with one lifetime. A zeroed arena is empty. */
struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
};

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_text(struct arena *arena, const char *text, size_t length);
void arena_release(struct arena *arena);

/* ---- Errors. A call that can fail returns one, or NULL when all is well. ---- */

struct error {
	bool is_usage; /* the request was malformed, rather than impossible here */
	int number; /* the errno behind it, or 0 */
	char *cause;
	char *remedy; /* may be NULL */
};

MUST_CHECK struct error *error_new(const char *format, ...) PRINTF_LIKE(1)
	__attribute__((returns_nonnull));
MUST_CHECK struct error *error_usage(const char *format, ...) PRINTF_LIKE(1)
	__attribute__((returns_nonnull));
/* Appends ": " and the text of `number`. A shortage comes with its remedy, which then stays. */
MUST_CHECK struct error *error_system(int number, const char *format, ...) PRINTF_LIKE(2)
	__attribute__((returns_nonnull));
/* These three return the error that they were given. The second adds a line to any remedy. */
MUST_CHECK struct error *error_remedy(struct error *error, const char *format, ...) PRINTF_LIKE(2)
	__attribute__((returns_nonnull));
MUST_CHECK struct error *error_add_remedy(struct error *error, const char *format, ...)
	PRINTF_LIKE(2) __attribute__((returns_nonnull));
MUST_CHECK struct error *error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2)
	__attribute__((returns_nonnull));
void error_free(struct error *error);
DEFINE_GUARD(error)
/* What to do about an errno that means the same whatever call gave it; otherwise NULL. */
const char *shortage_remedy(int number);

#define TRY(call)                              \
	do {                                   \
		struct error *error_ = (call); \
		if (error_)                    \
			return error_;         \
	} while (0)

/* For callers with a fallback, to whom only the fact of failure matters. */
static inline bool error_discard(struct error *error)
{
	bool failed = error != NULL;

	error_free(error);
	return failed;
}

/* ---- Messages that are not failures. Modules hand them to the caller's sink. ---- */

enum log_level {
	LOG_WARNING, /* the result may mislead without it: never silenced */
	LOG_NOTICE,
	LOG_DETAIL,
};

struct log {
	void (*sink)(void *context, enum log_level level, const char *message);
	void *context;
	enum log_level level; /* the most talkative level wanted */
};

/* A NULL log drops everything. */
void log_say(const struct log *log, enum log_level level, const char *format, ...) PRINTF_LIKE(3);

/* ---- Containers. Zeroed, each is empty and ready. ---- */

#define VEC(type)                \
	struct {                 \
		type *at;        \
		size_t len, cap; \
	}

void *vec_grow(void *items, size_t *cap, size_t wanted, size_t size)
	__attribute__((returns_nonnull));

/* Appends an element, given as a value or a compound literal, and returns its address. */
#define vec_push(vec, ...)                                                                       \
	({                                                                                       \
		typeof(vec) vec_ = (vec);                                                        \
		typeof(*vec_->at) item_ = __VA_ARGS__;                                           \
		if (!vec_->at || vec_->len == vec_->cap)                                         \
			vec_->at = vec_grow(vec_->at, &vec_->cap, vec_->len + 1, sizeof(item_)); \
		vec_->at[vec_->len] = item_;                                                     \
		&vec_->at[vec_->len++];                                                          \
	})
#define vec_for_each(item, vec) \
	for (typeof(*(vec)->at) *item = (vec)->at; item && item < (vec)->at + (vec)->len; item++)
#define vec_sort(vec, compare) sort_items((vec)->at, (vec)->len, sizeof(*(vec)->at), compare)
#define vec_release(vec) (guard_free(&(vec)->at), (vec)->len = (vec)->cap = 0)
/* qsort(), but content with NULL when there is nothing to sort. */
void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

struct weighing {
	uint64_t (*weigh)(const void *item, const void *context);
	int (*break_tie)(const void *a, const void *b, const void *context);
	const void *context;
};

/* Sorts the heaviest `top` pointers (0 for all) to the front. Stable, but the rest have no order. */
void sort_heaviest(void *pointers, size_t count, size_t top, struct weighing by);
/* Stable, by a uint64_t member, and much quicker for many. */
#define vec_sort_by(vec, member)                                  \
	sort_by_number((vec)->at, (vec)->len, sizeof(*(vec)->at), \
		       offsetof(typeof(*(vec)->at), member))
void sort_by_number(void *items, size_t count, size_t size, size_t offset);
/* In a vector that is sorted so: how many have that member at or below the number. */
#define vec_count_up_to(vec, member, number)                   \
	count_up_to((vec)->at, (vec)->len, sizeof(*(vec)->at), \
		    offsetof(typeof(*(vec)->at), member), number)
size_t count_up_to(const void *items, size_t count, size_t size, size_t offset, uint64_t number);

typedef VEC(const char *) text_list;
typedef VEC(uint64_t) number_list;

/* A set of the caller's objects, under the caller's hash. It owns none of them. */
struct hashset {
	struct hashset_slot {
		uint64_t hash;
		void *item;
	} * slots;
	size_t count, capacity;
};

typedef bool hashset_match_fn(const void *item, const void *key);
void *hashset_find(const struct hashset *set, uint64_t hash, hashset_match_fn *match,
		   const void *key);
void hashset_add(struct hashset *set, uint64_t hash, void *item);
void hashset_reserve(struct hashset *set, size_t count); /* saves growing step by step */
/* Starts to fetch what a search for this hash will read first. */
static inline void hashset_prefetch(const struct hashset *set, uint64_t hash)
{
	if (set->slots)
		__builtin_prefetch(&set->slots[hash & (set->capacity - 1)]);
}

/* The set as a map from numbers. A key is put at most once. */
void *hashset_get(const struct hashset *set, uint64_t key);
void hashset_put(struct hashset *set, uint64_t key, void *item);
void hashset_release(struct hashset *set);

uint64_t hash_bytes(const void *bytes, size_t size);
uint64_t hash_text(const char *text);

/* One-to-one in `word`, which is what lets hashset_get() compare hashes alone. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ (hash >> 32);
}

/* A set of CPU numbers, ascending. */
typedef VEC(unsigned int) cpu_list;

#define CPU_NUMBER_MAX 65535
MUST_CHECK struct error *cpu_list_parse(const char *text, cpu_list *cpus); /* "0-3,8" */
MUST_CHECK struct error *cpu_list_read(const char *path, cpu_list *cpus);
bool cpu_list_has(const cpu_list *cpus, unsigned int cpu);
#define AUTO_CPU_LIST AUTO(cpu_list_release)
static inline void cpu_list_release(cpu_list *cpus)
{
	vec_release(cpus);
}

/* ---- Text ---- */

/* A growing string. `text` is NUL-terminated once anything has been added. */
struct buffer {
	char *text;
	size_t len, cap;
};

#define AUTO_BUFFER AUTO(buffer_release)
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_putc(struct buffer *buffer, char c);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));
void buffer_truncate(struct buffer *buffer, size_t len);
void buffer_trim(struct buffer *buffer); /* drops the spaces at its end */
/* Adds text from outside, with \xNN for whatever a terminal might obey rather than show. */
void buffer_add_printable(struct buffer *buffer, const char *text);
const char *buffer_text(const struct buffer *buffer); /* "" when empty */
char *buffer_take(struct buffer *buffer) __attribute__((returns_nonnull));
void buffer_release(struct buffer *buffer);

char *text_copy(const char *text) __attribute__((returns_nonnull));
char *text_copy_part(const char *text, size_t length) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
int text_compare(const char *a, const char *b); /* NULL sorts first */
bool text_is_one_of(const char *text, const char *const *list); /* the list ends in NULL */
/* Decodes one UTF-8 character and returns its length, or 0 if the bytes are not one. */
size_t text_decode(const char *text, uint32_t *character);
size_t text_width(const char *text); /* in terminal columns */
char *text_skip_mark(char *text); /* past a byte order mark, if it begins with one */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

#define ANSI_PLAIN "\033[0m"
#define ANSI_BOLD "\033[1m"
#define ANSI_FAINT "\033[2m"
#define ANSI_RED "\033[31m"
#define ANSI_GREEN "\033[32m"
#define ANSI_YELLOW "\033[33m"

void format_time(struct buffer *text, uint64_t wall_ns); /* ISO 8601, in UTC */
void format_errno(struct buffer *text, int number); /* "ENOENT"; nothing for 0 */

/* Finds the candidate that a misspelt word most likely meant. */
struct suggestion {
	const char *word;
	const char *nearest; /* NULL until a candidate is offered */
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

/* Each takes the whole text or refuses it, with a usage error. */
MUST_CHECK struct error *parse_number(const char *text, uint64_t min, uint64_t max,
				      uint64_t *number);
MUST_CHECK struct error *parse_duration(const char *text, uint64_t *ns);
/* ISO 8601 with a zone, as in 2025-03-01T14:30:05.250Z or 2025-03-01T15:30+01:00. */
MUST_CHECK struct error *parse_date(const char *text, uint64_t *wall_ns);

/* ---- JSON. A value's name is NULL in an array. ---- */

#define JSON_SCHEMA 1

/* The caller sets `text`, and may write it out and empty it at any time. */
struct json {
	struct buffer *text;
	bool wants_new_line; /* before the next value */
	bool has_sibling;
	unsigned int packed_depth;
	uint64_t objects; /* a bit for each open container, the innermost lowest */
};

enum json_container {
	JSON_OBJECT,
	JSON_ARRAY,
	JSON_PACKED_ARRAY, /* no blanks, however deep */
};

void json_open(struct json *json, const char *name, enum json_container container);
void json_close(struct json *json);
/* An object on a line of its own, which begins with the schema's version. */
void json_open_line(struct json *json);
void json_close_line(struct json *json);
void json_text(struct json *json, const char *name, const char *text); /* NULL is null */
void json_texts(struct json *json, const char *name, const text_list *texts);
void json_number(struct json *json, const char *name, uint64_t number);
void json_signed(struct json *json, const char *name, int64_t number);
void json_real(struct json *json, const char *name, double number, int digits);
void json_bool(struct json *json, const char *name, bool value);
void json_known(struct json *json, const char *name, uint64_t number, bool is_known); /* or null */
/* In hex, as a string, since most readers hold numbers in 53 bits. 0 is null. */
void json_address(struct json *json, const char *name, uint64_t address);
/* For any other value, which the caller appends to the buffer. */
struct buffer *json_value(struct json *json, const char *name);

/* ---- Names in a stack that is joined by ';'. Each runs from `from` to the buffer's end. ---- */

#define FOLDED_INLINED_MARK "_[i]" /* flamegraph.pl's */

void name_hide_separators(struct buffer *text, size_t from); /* ';' becomes ':' */
/* That, and \xNN for a beginning or an end that a reader of folded stacks would take for syntax. */
void name_fold(struct buffer *text, size_t from);
/* Undoes only those escapes: systemd's names, for one, hold \x2d as it stands. */
void name_unfold(struct buffer *name);

/* ---- Lines of text that a user hands over ---- */

struct text_limits {
	size_t line_size;
	uint64_t lines, size; /* of the whole text; 0 for no limit */
	const char *remedy; /* for a text beyond any of them */
};

/* The text is `head`, then what is left of `in`. Either may be absent. */
struct line_reader {
	const char *name; /* for messages */
	struct text_limits limits;
	const char *head;
	size_t head_size;
	FILE *in;

	struct buffer line; /* as it came, NUL bytes included */
	const char *ending; /* "\n", "\r\n", "\r", or "" at the end of the text */
	uint64_t number, size; /* of the line, and of the text up to its end */
};

/* Gives the next line, past any byte order mark, or NULL after the last. Refuses UTF-16. */
MUST_CHECK struct error *line_reader_next(struct line_reader *reader, char **text);
/* In place: NUL bytes from serial consoles, and no-break spaces from web pages, become spaces. */
void line_reader_clean_blanks(struct line_reader *reader);
void line_reader_release(struct line_reader *reader);

/* ---- Libraries that few runs need, and that would slow every start if they were linked ---- */

struct library_import {
	const char *name;
	void *pointer; /* to the function pointer to set */
	void (*linked)(void);
};

/* A struct has a LIBRARY_FUNCTION() for each function, and a LIBRARY_IMPORT() fills each in. */
#define LIBRARY_FUNCTION(name) typeof(name) *(name)
#define LIBRARY_IMPORT(functions, name) \
	((struct library_import){ #name, &(functions)->name, LIBRARY_LINKED(name) })
#ifdef KTALLY_STATIC
#define LIBRARY_LINKED(name) ((void (*)(void))(name))
#else
#define LIBRARY_LINKED(name) NULL
#endif

MUST_CHECK struct error *library_load(const char *file, const struct library_import *imports,
				      size_t count);

/* ---- Files and clocks ---- */

/* For reading what the user named, a pipe included. A FIFO that nobody writes reads as empty. */
int file_open(const char *path);
/* For what the user did not name: opens nothing but a stored file. Errors leave out the path. */
MUST_CHECK struct error *file_open_regular(const char *path, int *fd, struct stat *status);
uint64_t file_modified_ns(const struct stat *status);
/* By its size and its time: it may have been rewritten at the same size. */
bool file_is_unchanged(const struct stat *then, const struct stat *now);
/* Root, the user that ktally runs as, and the one who ran it through sudo. */
bool user_is_trusted(uid_t user);

/* Replaces the buffer's contents. A file longer than `limit` bytes is an error. */
MUST_CHECK struct error *file_read(const char *path, size_t limit, struct buffer *contents);
/* The number that a /proc or /sys file holds, or `fallback`. */
long long file_number(const char *path, long long fallback);

enum {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_PROCESSOR = 39,
};

/* The text of /proc/PID/stat from a field on, or "". They are numbered as in proc(5), from 3. */
const char *stat_field(const char *stat, unsigned int number);
/* Adds the pids in /proc, or the tids in /proc/PID/task. */
void proc_list_ids(const char *folder, number_list *ids);
char *path_folder(const char *path) __attribute__((returns_nonnull)); /* "" for one in the root */

/* The bits of a return address that are not arm64's pointer authentication. */
uint64_t code_address_mask(void);

uint64_t clock_monotonic_ns(void); /* as BPF and perf have it, whatever the time namespace */
uint64_t clock_wall_ns(void);
int64_t clock_suspended_ns(void); /* since boot */

#endif
