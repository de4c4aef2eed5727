/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_REPORT_INTERNAL_H
#define KTALLY_REPORT_INTERNAL_H

#include "calls.h"
#include "calltree.h"
#include "report.h"

typedef void format_write_fn(FILE *out, const struct profile *profile,
			     const struct report_options *options);
format_write_fn text_write, tree_write, folded_write, json_write, dtrace_write;

format_write_fn pprof_write;
format_write_fn html_write, svg_write;
void html_write_findings(FILE *out, const struct profile *profile, const struct answer *answer,
			 const struct report_options *options);

format_write_fn calls_text_write, calls_json_write;
format_write_fn prometheus_write, prometheus_write_calls;
format_write_fn csv_write;
format_write_fn markdown_write, markdown_write_calls;

typedef void answers_write_fn(FILE *out, const answer_list *answers,
			      const struct report_options *options);
answers_write_fn why_text_write, why_json_write, why_markdown_write;

typedef void diff_write_fn(FILE *out, const struct diff *diff,
			   const struct report_options *options);
diff_write_fn diff_text_write, diff_json_write, diff_csv_write, html_write_diff, svg_write_diff;

#define SCREENFUL_OF_ROWS 20
#define SCREENFUL_OF_STACKS 10
#define FRAME_INDENT 14
#define WIDEST_COLUMN 120 /* room for a function and its file; more pushes its own row along */

static inline size_t top_or_all(const struct report_options *options)
{
	return options->top == TOP_DEFAULT ? 0 : options->top;
}

static inline size_t top_or_screenful(const struct report_options *options, bool has_stack)
{
	if (options->top != TOP_DEFAULT)
		return options->top;
	return has_stack ? SCREENFUL_OF_STACKS : SCREENFUL_OF_ROWS;
}

/* ---- format.c: the words for things. All of it is safe to show on a terminal. ---- */

enum frame_style {
	STYLE_FULL, /* vmlinux`read_zero+0x49 */
	STYLE_BARE, /* read_zero+0x49, but ext4`ext4_read+0x12 */
};

void format_line(struct buffer *text, const struct frame *frame); /* fs/read_write.c:12 */
void format_frame(struct buffer *text, const struct frame *frame, enum frame_style style);
/* The innermost `depth` frames, root first, with a ';' between frames and nowhere else. */
void format_joined(struct buffer *text, const struct stack *stack, size_t depth,
		   enum frame_detail detail);
/* Any cell but a stack. */
void format_cell(struct buffer *text, enum key_kind kind, union cell cell, enum frame_style style);
void format_label(struct buffer *text, const struct label *label);
void format_duration(struct buffer *text, uint64_t ns);
void format_bytes(struct buffer *text, uint64_t bytes);

void format_stack_line(struct buffer *text, const struct frame *frame);

/* Formats each frame once, however many stacks it is in. */
struct frame_texts {
	void (*format)(struct buffer *text, const struct frame *frame);
	struct frame_text {
		const char *text;
		size_t len;
	} * by_id;
	struct arena arena;
};

void frame_texts_add(struct frame_texts *texts, const struct profile *profile,
		     const struct frame *frame, struct buffer *to);
void frame_texts_release(struct frame_texts *texts);

/* Writes the buffer and empties it. */
void flush_text(FILE *out, struct buffer *text);

/* ---- why_words.c: the lines of an answer. Names in them are not yet safe to show. ---- */

const char *evidence_name(enum evidence_kind kind);
void format_heading(struct buffer *text, const struct answer *answer);
void format_breakdown(struct buffer *text, const struct answer *answer, const char *gap);
/* Adds lines for the caller to free. Each has as many items as fit. */
void format_evidence(const struct finding *finding, size_t width, text_list *lines);
void format_outline(struct buffer *text, const struct answer *answer);
void format_differences(struct buffer *text, const answer_list *answers);
void format_difference(struct buffer *text, const struct answer *answer);

/* ---- summary.c ---- */

/* What follows the count in report_summary(): " in 1.97 s: 91% kernel, 9% user, none lost" */
void format_accounts(struct buffer *text, const struct table_spec *spec,
		     const struct accounts *accounts, uint64_t duration_ns);

/* ---- diff_text.c ---- */

struct diff_format {
	double factor; /* from a value to the unit shown */
	int decimals;
};

struct diff_format diff_format_of(const struct diff_table *table, enum basis basis);
void format_ratio(struct buffer *text, const double values[SIDES]); /* "+26%", "gone" or "new" */

/* ---- text.c ---- */

/*
 * A copy in which rows that would read the same are one, and so are like paths beyond `top` rows.
 * NULL if the profile is that way already.
 */
struct profile *profile_for_text(const struct profile *profile, size_t top);

/* ---- json.c ---- */

/* Writes one table's line. It points into itself, so it is never copied. */
struct table_json {
	struct json json;
	struct buffer text;
	const struct table *table;
	struct frame_texts frames;
};

/* Opens the line's object, and adds what says which table it is. */
void table_json_open(struct table_json *writer, const struct table *table,
		     const struct report_options *options);
void table_json_accounts(struct table_json *writer); /* with the origin */
void table_json_cell(struct table_json *writer, const char *name, enum key_kind kind,
		     union cell cell);
/* The member "key", of the table's first `count` keys. A NULL key is that of MARKER_OTHER. */
void table_json_key(struct table_json *writer, size_t count, const union cell *key);
void table_json_close(struct table_json *writer, FILE *out);
void json_origin(struct json *json, const struct origin *origin);

/* ---- csv.c ---- */

/* The keys of all the tables of a profile, which share one header. */
void csv_find_columns(const struct profile *profile, text_list *columns);
void csv_add_name(struct buffer *line, const char *name);
/* These two put a comma before each column, and end the line. `label` stands in for a NULL key. */
void csv_add_headings(struct buffer *line, const text_list *columns);
void csv_add_key(struct buffer *line, const text_list *columns, const struct table_spec *spec,
		 const union cell *key, const char *label);

/* ---- grid.c ---- */

enum alignment {
	ALIGN_LEFT,
	ALIGN_RIGHT,
	ALIGN_NONE, /* the rest of a line, its end included: laid out already */
};

/* Zeroed, it is empty and ready. */
struct grid {
	size_t widest; /* a wider cell pushes its own row along; 0 for no limit */
	struct buffer texts;
	VEC(struct grid_cell {
		size_t start;
		uint16_t column;
		uint8_t alignment;
	}) cells;
	size_t column, column_count;
	size_t ended; /* the cells in whole rows */
};

/* The buffer to append the next cell's text to. ALIGN_NONE ends the row. */
struct buffer *grid_cell(struct grid *grid, enum alignment alignment);
void grid_end_row(struct grid *grid);
/* A row's keys; or if it has none, its marker and blanks. */
void grid_add_keys(struct grid *grid, const struct schema *schema, const union cell *key,
		   const char *marker, bool aligns_numbers);
/* Appends the rows, less any empty column, and empties the grid. An unended row only takes room. */
void grid_write(struct grid *grid, struct buffer *text);

/* ---- figures.c: the numbers beside each row of text ---- */

struct figures {
	struct table *const *tables; /* one for each event, side by side */
	size_t count;
	size_t cycles; /* the table that the others are rates of; `count` for none */
	bool color;
};

bool counts_cycles(const char *event);
double table_estimate(const struct table *table, const struct totals *totals); /* of its events */
void figures_init(struct figures *figures, struct table *const *tables, size_t count, bool color);
/* Each ends the line. `totals` has an element for each table. */
void figures_add_events(const struct figures *figures, struct buffer *text);
void figures_add_headings(const struct figures *figures, struct buffer *text);
void figures_add_columns(const struct figures *figures, const struct totals *totals,
			 struct buffer *text);
/* For under a stack, where there are no headings. */
void figures_add_labelled(const struct figures *figures, const struct totals *totals,
			  struct buffer *text);

#endif
