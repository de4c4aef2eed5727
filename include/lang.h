/* SPDX-License-Identifier: MIT */
/*
 * The D language. A script compiles to a query, whose clauses all run in the kernel. Its consumer
 * does what only user space can: it prints records, and keeps the aggregations between printings.
 */
#ifndef KTALLY_LANG_H
#define KTALLY_LANG_H

#include "session.h"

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

/* Lists the probes that the sources describe, or without sources, all that have a fixed name. */
MUST_CHECK struct error *script_list_probes(const struct script_request *request,
					    struct buffer *listing);
/* Says how many probes each source matched, unless the script is quiet. */
void script_announce(const struct script *script);
void script_report_runtime_errors(const struct script *script, const struct runtime_errors *errors);

#endif
