/* SPDX-License-Identifier: MIT */
/* Profiles as text: one file for each format, behind one table. */
#ifndef KTALLY_REPORT_H
#define KTALLY_REPORT_H

#include "diff.h"
#include "why.h"

#define TOP_DEFAULT SIZE_MAX /* a screenful of text, and all rows in other formats */

struct report_options {
	size_t top; /* rows to keep, or 0 for all */
	bool color;
	bool is_utf8; /* lines may be drawn with more than ASCII */
	bool is_reversed; /* a tree begins at what was running */
	bool shows_lines; /* they were asked for, so a frame without one says so */
	bool shows_latencies; /* of system calls, which were narrowed to a few */
	bool is_interval; /* one of a series, so it should say when it was taken */
	bool is_continued; /* earlier intervals are in the stream, and its header with them */
	/* As quoter_add_line(). May be NULL. */
	void (*read_source)(void *context, const struct profile *profile, const struct frame *real,
			    const struct frame *frame, struct buffer *text, struct buffer *gap);
	void *source_context;
	struct asking asking;
	double *other_share; /* if not NULL, text raises it to that of any [other] that it shows */
};

struct format {
	const char *name;
	const char *ending; /* of the file names that imply it */
	const char *help;
	/* Failures to write are left in the stream, for the caller's ferror(). */
	void (*write)(FILE *out, const struct profile *profile,
		      const struct report_options *options);
	/* For the profile of `ktally syscalls`. Without it, `write` gets the time of each call. */
	void (*write_calls)(FILE *out, const struct profile *profile,
			    const struct report_options *options);
	/* For those of `ktally why`. Without it, `write` gets the time of each finding. */
	void (*write_answers)(FILE *out, const answer_list *answers,
			      const struct report_options *options);
	/* In place of that `write`, for a format that shows the answer too, and takes every key. */
	void (*write_findings)(FILE *out, const struct profile *profile,
			       const struct answer *answer, const struct report_options *options);
	/* Without it, `ktally diff` refuses the format. */
	void (*write_diff)(FILE *out, const struct diff *diff,
			   const struct report_options *options);
	void (*write_end)(FILE *out); /* after the last report; may be NULL */
	/* Intervals cannot be appended. A file is rewritten as they come; a pipe waits for the last. */
	bool is_document;
	bool has_timeline; /* so intervals go to an html_page. Other documents show their sum */
	bool is_snapshot; /* in a file, each interval replaces the one before */
	bool is_prose; /* so a D program, which prints its own, gets it only by name */
	bool is_tree; /* so it can be reversed */
	bool is_binary; /* so not for a terminal */
	bool is_capture; /* private, raw, and saved now and then */
};

const struct format *format_at(size_t index); /* NULL past the last; the first is the default */
MUST_CHECK struct error *format_by_name(const char *name, const struct format **format);
MUST_CHECK struct error *format_by_ending(const char *path, const struct format **format);

void report_write(const struct format *format, FILE *out, const struct profile *profile,
		  const struct report_options *options);

/* The HTML page of a run with -i. However long that is, its counts take a bounded room. */
struct html_page;

struct html_page *html_page_new(void) __attribute__((returns_nonnull));
void html_page_free(struct html_page *page);
DEFINE_GUARD(html_page)
/* Refuses other events or keys than the first interval's. */
MUST_CHECK struct error *html_page_add(struct html_page *page, const struct profile *interval,
				       const struct report_options *options);
/* It needs an interval. More can be added after it. */
void html_page_write(FILE *out, struct html_page *page, const struct report_options *options);

/* "1964 samples of cpu-clock in 1.97 s: 91% kernel, 9% user, none lost" */
void report_summary(struct buffer *text, const struct table_spec *spec,
		    const struct accounts *accounts, uint64_t duration_ns);

/* Warns of losses and poor coverage, each with its cause and remedy. */
void report_gaps(const struct table_spec *spec, const struct accounts *accounts,
		 const struct log *log);

/* Warns why there are no samples. */
void report_emptiness(const struct table *table, const struct log *log);

void report_all_gaps(const struct profile *profile, const struct log *log);
/* Each table's summary and gaps, and if asked, why it is empty. */
void report_accounts(const struct profile *profile, const char *prefix, bool explains_emptiness,
		     const struct log *log);

/* Any cell but a stack, safe to show on a terminal. */
void format_full_cell(struct buffer *text, enum key_kind kind, union cell cell);

/* ---- The parts of DTrace's layout, which a D program prints as it goes ---- */

#define DTRACE_FORMAT "dtrace"

void dtrace_add_heading(struct buffer *text);
void dtrace_add_firing(struct buffer *text, unsigned int cpu, unsigned int id, const char *name);
/* A text or a frame. A program's strings keep their line feeds and tabs; a task's name does not. */
void dtrace_add_text(struct buffer *text, enum key_kind kind, union cell cell);
void dtrace_add_key(struct buffer *text, enum key_kind kind, unsigned int size, union cell cell,
		    const struct dtrace_layout *layout);
void dtrace_add_stack(struct buffer *text, const struct stack *stack,
		      const struct dtrace_layout *layout);
void dtrace_add_histogram(struct buffer *text, const struct table *table,
			  const struct table_entry *entry);
void dtrace_add_table(struct buffer *text, const struct table *table,
		      const struct dtrace_layout *layout);

/* ---- The parts of a tree that `ktally top` draws too ---- */

struct label;

struct branch_art {
	const char *fork, *last; /* before a child */
	const char *trunk, *gap; /* under each of those */
};

const struct branch_art *report_branch_art(bool is_utf8);
void report_label(struct buffer *text, const struct label *label);
void report_amount(struct buffer *text, const struct totals *totals, enum measure measure);

#endif
