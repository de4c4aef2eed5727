/* SPDX-License-Identifier: MIT */
/* Where reports go, from the file up. */
#ifndef KTALLY_OUTPUT_H
#define KTALLY_OUTPUT_H

#include "annotate.h"
#include "report.h"

#include <sys/stat.h>

/* ---- destination.c and atomic_file.c: a file that appears only when it is whole ---- */

struct destination {
	int folder;
	char *name;
	bool exists;
	struct stat status; /* of a link only if that is one of /proc's */
};

/* Refuses a path through another user's link. Call destination_release() even if this fails. */
MUST_CHECK struct error *destination_find(struct destination *destination, const char *path);
void destination_release(struct destination *destination);
MUST_CHECK struct error *destination_failure(int number, const char *path);

struct atomic_file {
	FILE *stream;
	const char *path; /* for messages */
	struct destination place;
	char *temporary; /* a name in the same folder */
	bool is_stream, is_published;
	long whole_size; /* at the last publication */
};

/* Leaves `path` as it is. Call atomic_file_close() even if this fails. */
MUST_CHECK struct error *atomic_file_open(struct atomic_file *atomic, const char *path,
					  unsigned int mode);
MUST_CHECK struct error *
atomic_file_flush(struct atomic_file *atomic); /* says whether all was written */
/* Makes what has been written visible at `path`. More can be written and published after it. */
MUST_CHECK struct error *atomic_file_publish(struct atomic_file *atomic);
void atomic_file_close(struct atomic_file *atomic);

/* ---- rotation.c: a name with the time in it, and the files that it has made ---- */

struct made_file {
	char *path;
	uint64_t inode, size, modified_ns;
};

struct rotation {
	const char *pattern;
	uint64_t keep; /* 0 for all, as for any name without the time in it */
	VEC(struct made_file) files; /* oldest first */
};

MUST_CHECK struct error *rotation_open(struct rotation *rotation, const char *path, uint64_t keep);
char *rotation_name(const struct rotation *rotation, uint64_t wall_ns);
/* After each write to the newest file. Deletes those that are too old. */
MUST_CHECK struct error *rotation_note(struct rotation *rotation, const char *path, int fd);
void rotation_release(struct rotation *rotation);

/* ---- output.c: where reports go ---- */

struct output {
	char *path; /* NULL for standard output */
	struct rotation rotation;
	const struct format *format;
	struct report_options options;
	struct atomic_file file;
	bool is_closed; /* a write failed, or its reader has gone */
	bool takes_text; /* what a D program prints, instead of profiles */
	bool has_report;
	bool is_behind; /* a document that lacks the latest interval */
	uint64_t next_rewrite_ns;
	struct merge merge; /* of a document's intervals so far */
	struct html_page *page; /* in place of that, if it has a timeline */
};

typedef struct {
	VEC(struct output) list;
	bool is_for_script; /* so the format dtrace takes text */
	bool holds_back; /* no file appears or changes until outputs_finish() */
	bool outlasts_readers; /* the run has another use, so only a failed write counts as one gone */
	bool has_literal_names; /* so % is no time pattern */
	uint64_t next_checkpoint_ns;
	bool checkpoint_has_failed;
	struct quoter *quoter;
	struct arena arena; /* for the texts of their options */
} output_list;

/* A path of "-" is standard output. `keep` is for a name with the time in it. */
MUST_CHECK struct error *outputs_add(output_list *outputs, const char *path,
				     const struct format *format,
				     const struct report_options *options, uint64_t keep);
/* Checks that each can be written, but changes no file. */
MUST_CHECK struct error *outputs_open(output_list *outputs);
/* Lets them show the text of source lines. The arguments must outlive them. */
MUST_CHECK struct error *outputs_quote_source(output_list *outputs, struct debuginfo *debuginfo,
					      const text_list *source_dirs);
/* Each report is whole or absent in a file. In a series, they follow one another. */
MUST_CHECK struct error *outputs_write(output_list *outputs, const struct profile *profile,
				       const struct profile *with_lines /* may be NULL */);
/* If no output takes text, it goes to standard error. */
MUST_CHECK struct error *outputs_write_text(output_list *outputs, const struct buffer *text);
MUST_CHECK struct error *outputs_write_diff(output_list *outputs, const struct diff *diff);
MUST_CHECK struct error *outputs_write_answers(output_list *outputs, const answer_list *answers);
/* Without -i, saves the run so far in its captures now and then, in case it is killed. */
void outputs_checkpoint(output_list *outputs, const struct profile *profile, const struct log *log);
/* After the last report. It completes the documents and captures of a series. */
MUST_CHECK struct error *outputs_finish(output_list *outputs);
/* Whether any can still be written, and is not a pipe, socket or terminal that was hung up. */
bool outputs_have_reader(const output_list *outputs);
/* One for poll() to find hung up before outputs_have_reader() can turn false; or -1. */
int outputs_reader_fd(const output_list *outputs);
void outputs_release(output_list *outputs);
MUST_CHECK struct error *flush_stdout(void);

#endif
