/* SPDX-License-Identifier: MIT */
/* D's compiler: from a script's text to a query, whose clauses all run in the kernel. */
#ifndef KTALLY_LANG_H
#define KTALLY_LANG_H

#include "query.h"

#define LONGEST_SCRIPT (128 << 10) /* in bytes */

struct script_source {
	const char *path; /* NULL for text from the command line */
	const char *text;
	size_t size;
};

struct script_request {
	VEC(struct script_source) sources;
	text_list arguments; /* $1 and on */
	text_list settings; /* "name" or "name=value", as after #pragma D option */
	bool is_quiet;
	unsigned int depth; /* of stacks, unless the script says; 0 for whole stacks */
	size_t top; /* the rows that are printed of each aggregation, or 0 for all */
	int target; /* $target, or 0 */
	const char *root; /* put before paths in /proc and /sys: "" except in tests */
	const struct log *log;
};

struct script;

/* Adds to the query, which the script must outlive. Errors show the place, with a caret. */
MUST_CHECK struct error *script_compile(const struct script_request *request, struct query *query,
					struct script **script);
void script_free(struct script *script);
DEFINE_GUARD(script)

/* Checks the sources and lists their probes; or without sources, all that have a fixed name. */
MUST_CHECK struct error *script_list_probes(const struct script_request *request,
					    struct buffer *listing);
/* Says how many probes each source matched, unless the script is quiet. */
void script_announce(const struct script *script);
void script_report_runtime_errors(const struct script *script, const struct runtime_errors *errors);

/* ---- What the run time needs, to act on a script's records ---- */

#define WIDEST_FIELD 1000 /* in a format */

enum function_kind {
	FUNCTION_NONE,
	FUNCTION_SUBROUTINE, /* it has a value in the kernel */
	FUNCTION_SYMBOL,
	FUNCTION_STACK,
	FUNCTION_AGGREGATING,
	/* The rest are actions. */
	FUNCTION_PRINTF,
	FUNCTION_TRACE,
	FUNCTION_EXIT,
	/* And from here on, they act on an aggregation. */
	FUNCTION_PRINTA,
	FUNCTION_TRUNC,
	FUNCTION_CLEAR,
	FUNCTION_NORMALIZE,
	FUNCTION_DENORMALIZE,
};

/* A stretch of a format: text, then a conversion unless this is the last. */
struct conversion {
	const char *before;
	char letter; /* 0 in the last */
	char flags[8];
	int width, precision; /* or one of these: */
#define AMOUNT_NONE (-1)
#define AMOUNT_STAR (-2)
	bool is_of_value; /* it has an @ */
	const struct conversion *next;
};

/* The `owner` of each statement in the query. */
struct action {
	enum function_kind kind; /* FUNCTION_NONE for the record of a clause without statements */
	const struct conversion *format;
	size_t aggregations[MAX_KEYS], aggregation_count; /* those that it names */
	const char *at; /* its place in the source */
	const struct enabling *enabling;
	size_t probe;
	uint8_t sizes[MAX_KEYS]; /* of the types of the record's cells */
	uint32_t unsigned_cells, task_name_cells; /* a bit for each */
	bool opens_line, closes_line; /* it is the first record of its block, or the last */
	bool ends_with_which; /* system call or function has fired, for the line's heading */
};

struct script_settings {
	bool quiet, defaultargs, argref, zdefs, cpp;
	uint64_t stackframes, ustackframes, aggsortpos;
	uint64_t strsize, dynvarsize, scratchsize; /* 0 for the defaults */
	struct dtrace_layout layout;
	uint32_t normalized; /* a bit for each aggregation that a normalize() names */
	const struct log *log;
};

const struct script_settings *script_settings(const struct script *script);
/* Adds the function and name of the probe that has fired, as "read:entry", and returns its id. */
unsigned int script_name_firing(const struct script *script, const struct action *action,
				int64_t which, struct buffer *name);

#endif
