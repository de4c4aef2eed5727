/* SPDX-License-Identifier: MIT */
/* The command line: options, the terminal, signals, files and exit statuses. */
#ifndef KTALLY_CLI_H
#define KTALLY_CLI_H

#include "capture.h"
#include "annotate.h"
#include "collect.h"
#include "condition.h"
#include "debuginfo.h"
#include "lang.h"
#include "report.h"
#include "session.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_HELD = 3, /* a condition of --fail-if did */
};

/* ---- options.c: what was asked ---- */

enum color_choice {
	COLOR_AUTO,
	COLOR_ALWAYS,
	COLOR_NEVER,
};

/* A time by the calendar, or since a capture began. */
struct moment {
	bool is_set, is_absolute;
	uint64_t ns;
};

struct options {
	const struct command *command;
	const char *command_line;
	text_list operands;
	text_list child_argv; /* ends in NULL, or is empty */

	text_list events;
	uint64_t frequency, period;
	struct schema keys;
	uint64_t depth, max_stacks;
	bool shows_idle;
	text_list syscalls;

	VEC(struct script_source) programs; /* a file's has only its path */
	text_list settings;
	bool lists_probes;

	number_list pids, tids;
	const char *comm, *cgroup, *user;
	cpu_list cpus;
	bool whole_system, no_children;

	uint64_t duration_ns, interval_ns;
	const struct format *format;
	text_list outputs;
	uint64_t top;
	bool is_reversed;
	uint64_t keep;
	VEC(struct condition) conditions;

	text_list focus, ignore;
	struct moment from, to;
	bool wants_sum;
	const char *basis;

	bool shows_lines, uses_debuginfod;
	text_list debuginfo_paths;
	const char *kallsyms;
	text_list source_dirs;
	bool shows_cold;

	enum color_choice color;
	bool quiet, verbose, wants_help, wants_version;
	struct arena arena;
};

/* A bit for each command, so that an option can say which take it. */
enum command_bit {
	IN_SAMPLE = 1 << 0,
	IN_LIST = 1 << 1,
	IN_REPORT = 1 << 2,
	IN_DIFF = 1 << 3,
	IN_ANNOTATE = 1 << 4,
	IN_SYSCALLS = 1 << 6,
	IN_TOP = 1 << 7,
	IN_RESOLVE = 1 << 8,
	IN_DOCTOR = 1 << 9,
	IN_ALL = 0xffff,
};

struct console;

struct command {
	const char *name; /* NULL for plain ktally */
	enum command_bit bit;
	const char *synopsis, *help;
	/* Sets *status only where that is not STATUS_OK, or the error's own. */
	struct error *(*run)(struct options *options, struct console *console, int *status);
};

struct option_spec {
	char letter; /* 0 for none */
	const char *name;
	const char *argument; /* NULL for none */
	const char *help;
	unsigned int commands;
	struct error *(*apply)(const struct option_spec *spec, struct options *options,
			       const char *value);
	size_t member; /* the offset in struct options of what `apply` sets */
	uint64_t min, max;
	const char *section; /* the heading in --help that this option begins */
};

const struct command *command_at(size_t index); /* NULL past the last */
const struct option_spec *option_at(size_t index); /* likewise */
MUST_CHECK struct error *options_parse(struct options *options, int argc, char *const *argv);
void options_release(struct options *options);
/* For a command that runs nothing, and writes something other than a profile. */
MUST_CHECK struct error *choose_text_or_json(const struct options *options, bool *is_json);
/* Splits as a shell would, but expands nothing. */
MUST_CHECK struct error *split_words(const char *line, struct arena *arena, text_list *words);
void quote_word(struct buffer *line, const char *word);

/* ---- help.c ---- */

struct example {
	enum command_bit command;
	const char *line, *help;
};

const struct example *example_at(size_t index); /* NULL past the last */
void print_help(const struct command *command);

/* ---- console.c: standard error ---- */

struct console {
	struct log log;
	bool has_status_line; /* one may be shown */
	bool status_is_shown;
};

/* What the user's options and environment say about a terminal. */
bool wants_color(enum color_choice choice, bool is_terminal);
bool wants_utf8(void);

void console_open(struct console *console, const struct options *options);
void console_status(struct console *console, const char *text); /* NULL takes it away */
void console_error(struct console *console, const struct error *error);

/* ---- signals.c ---- */

struct signals {
	bool wants_end; /* SIGINT, SIGTERM or SIGHUP came */
	bool wants_report; /* SIGUSR1 came since the last look */
};

/* The descriptor is readable once a signal has come. */
MUST_CHECK struct error *signals_catch(int *fd);
struct signals signals_take(void);
bool signals_peek_end(void);
/* Has a signal that kills ktally, such as the second SIGINT, first call this from its handler. */
void signals_on_death(void (*last_act)(void));

/* ---- destination.c and draft.c: a file that appears only when it is whole ---- */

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

struct draft {
	FILE *file;
	const char *path; /* for messages */
	struct destination place;
	char *temporary; /* a name in the same folder */
	bool is_stream, is_published;
	long whole_size; /* at the last publication */
};

/* Leaves `path` as it is. Call draft_close() even if this fails. */
MUST_CHECK struct error *draft_open(struct draft *draft, const char *path, unsigned int mode);
MUST_CHECK struct error *draft_flush(struct draft *draft); /* says whether all was written */
/* Makes what has been written visible at `path`. More can be written and published after it. */
MUST_CHECK struct error *draft_publish(struct draft *draft);
void draft_close(struct draft *draft);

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
	struct draft draft;
	bool is_closed; /* a write failed, or its reader has gone */
	bool takes_text; /* what a D program prints, instead of profiles */
	bool has_report;
	bool is_behind; /* a document that lacks the latest interval */
	uint64_t next_rewrite_ns;
	struct merge merge; /* of a document's intervals so far */
	profile_list intervals; /* likewise, if it shows each */
};

typedef struct {
	VEC(struct output) list;
	bool is_for_script; /* so the default format is dtrace */
	bool holds_back; /* no file appears or changes until outputs_finish() */
	bool has_literal_names; /* so % is no time pattern */
	uint64_t next_checkpoint_ns;
	bool checkpoint_has_failed;
	struct quoter *quoter;
} output_list;

/* Checks that each can be written, but changes no file. */
MUST_CHECK struct error *outputs_open(output_list *outputs, const struct options *options,
				      const struct log *log);
/* Each report is whole or absent in a file. In a series, they follow one another. */
MUST_CHECK struct error *outputs_write(output_list *outputs, const struct profile *profile);
/* The same, where `lined` is what lines_if_wanted() made of the profile. */
MUST_CHECK struct error *outputs_write_with_lines(output_list *outputs,
						  const struct profile *profile,
						  const struct profile *lined);
/* If no output takes text, it goes to standard error. */
MUST_CHECK struct error *outputs_write_text(output_list *outputs, const struct buffer *text);
MUST_CHECK struct error *outputs_write_diff(output_list *outputs, const struct diff *diff);
/* Without -i, saves the run so far in its captures now and then, in case it is killed. */
void outputs_checkpoint(output_list *outputs, const struct profile *profile, const struct log *log);
/* After the last report. It completes the documents and captures of a series. */
MUST_CHECK struct error *outputs_finish(output_list *outputs);
bool outputs_have_reader(const output_list *outputs);
void outputs_release(output_list *outputs);
MUST_CHECK struct error *flush_stdout(void);

/* ---- lines.c: source lines ---- */

MUST_CHECK struct error *debuginfo_from_options(const struct options *options,
						struct console *console,
						struct debuginfo **debuginfo);
/* Lets the outputs, which must be open, show the text of source lines. */
MUST_CHECK struct error *outputs_quote_source(output_list *outputs, const struct options *options,
					      struct debuginfo *debuginfo);
/* A copy of the profile with the lines that -L and its keys ask for, or NULL if none do. */
struct profile *lines_if_wanted(const struct profile *profile, const struct options *options,
				struct debuginfo *debuginfo);

/* ---- input.c: captures and folded stacks. A path of "-" is standard input. ---- */

/* Takes the profile over, even if it fails. `begins_run` marks the first that a capture gives. */
typedef struct error *input_fn(void *context, struct profile *profile,
			       const struct capture_notes *notes, bool begins_run);

/* Hands over each interval between --from and --to, as it was recorded. */
MUST_CHECK struct error *input_read(const char *path, const struct options *options,
				    const struct log *log, input_fn *take, void *context);
/* Appends their sum, with its addresses: one profile, unless captures were concatenated. */
MUST_CHECK struct error *input_load(const char *path, const struct options *options,
				    const struct log *log, profile_list *runs);
MUST_CHECK struct error *input_range_is_empty(void);
const char *input_name(const char *path);

/* ---- view.c, report.c and diff.c ---- */

struct gate;

struct view {
	struct gate *gate; /* sees the rows before they are regrouped; may be NULL */
	const struct options *options;
	const struct log *log;
	struct selection selection;
	struct debuginfo *debuginfo;
	struct arena arena;
};

/* Call view_release() even if this fails. */
MUST_CHECK struct error *view_open(struct view *view, const struct options *options,
				   struct console *console);
/* Replaces the profile with what -e, --focus, --ignore and --by make of it. */
MUST_CHECK struct error *view_apply(struct view *view, struct profile **profile);
/* The same, with the lines that it could not be given once it is part of a sum. */
MUST_CHECK struct error *view_apply_for_sum(struct view *view, struct profile **profile,
					    bool by_name);
void view_explain(const struct view *view); /* says how much was left out */
void view_release(struct view *view);

MUST_CHECK struct error *diff_run(struct options *options, struct console *console, int *status);
MUST_CHECK struct error *report_run(struct options *options, struct console *console, int *status);

/* ---- annotate.c ---- */

MUST_CHECK struct error *annotate_run(struct options *options, struct console *console,
				      int *status);

/* ---- resolve.c, doctor.c and checkup.c ---- */

MUST_CHECK struct error *resolve_run(struct options *options, struct console *console, int *status);
MUST_CHECK struct error *doctor_run(struct options *options, struct console *console, int *status);

enum verdict {
	VERDICT_OK,
	VERDICT_UNKNOWN,
	VERDICT_LIMITED,
	VERDICT_BROKEN, /* nothing can be sampled */
};

struct finding {
	const char *name;
	enum verdict verdict;
	struct buffer detail, fix;
};

typedef VEC(struct finding) finding_list;

void examine_machine(finding_list *findings);

/* ---- run.c: a live run, whoever asked for it ---- */

struct run {
	/* Filled in by the caller. */
	const struct options *options;
	struct console *console;
	struct query query;
	bool owns_terminal; /* so the command is kept off it */

	struct session *session;
	struct child child;
	struct watch watch;
	bool has_watch; /* the run ends when what it watches has exited */
	int signal_fd;
	uint64_t start_ns, end_ns, next_interval_ns, next_update_ns;
	bool has_input, was_cut_short, awaits_descendants, mentioned_descendants;
};

enum run_step {
	RUN_WAIT, /* never returned */
	RUN_INPUT, /* the caller's descriptor is readable, or the session has records */
	/* For the rest, the session's profile has just been brought up to date. */
	RUN_UPDATE,
	RUN_REPORT, /* the user wants to see it */
	RUN_INTERVAL,
	RUN_END,
};

/*
 * The command does not run until run_start(). If the caller has prepared it already, the target is
 * left as it is. Call run_close() even if this fails.
 */
MUST_CHECK struct error *run_open(struct run *run);
MUST_CHECK struct error *run_start(struct run *run);
/* Keeps the samples flowing until there is something for the caller to do. */
MUST_CHECK struct error *run_next(struct run *run, int input_fd /* or -1 */, enum run_step *step);
/* Ends the command if the run ended first. Returns the status to pass on. */
int run_end_command(struct run *run);
void run_close(struct run *run);

/* ---- script.c and script_request.c: D ---- */

bool options_want_script(const struct options *options);
MUST_CHECK struct error *script_request_from_options(struct script_request *request,
						     struct options *options,
						     const struct log *log);
MUST_CHECK struct error *script_choose_target(struct run *run, struct script_request *request);
MUST_CHECK struct error *script_run(struct options *options, struct console *console, int *status);

/* ---- list.c and top.c ---- */

MUST_CHECK struct error *top_run(struct options *options, struct console *console, int *status);
MUST_CHECK struct error *list_run(struct options *options, struct console *console, int *status);

/* ---- request.c, sample.c and summary.c: plain ktally ---- */

MUST_CHECK struct error *query_from_options(struct query *query, const struct options *options,
					    const struct log *log);
/* Its two parts that commands other than plain ktally use. */
MUST_CHECK struct error *query_target_from_options(struct query *query,
						   const struct options *options,
						   const struct log *log);
MUST_CHECK struct error *query_for_syscalls(struct query *query, const struct options *options,
					    const struct log *log);
size_t event_name_length(const char *list); /* of the first in a list */
MUST_CHECK struct error *sample_run(struct options *options, struct console *console, int *status);

/* The accounts of a whole run, kept while its intervals come and go. */
struct ledger {
	VEC(struct accounts) accounts; /* for each aggregation */
	uint64_t duration_ns;
};

void ledger_add(struct ledger *ledger, const struct profile *profile);
void print_summary(const struct ledger *ledger, const struct query *query, const struct log *log);
void print_cost(const struct session *session, const struct log *log);
/* The warnings alone: what was lost or never sampled. */
void print_shortfalls(const struct ledger *ledger, const struct query *query,
		      const struct log *log);
void print_recorded_summary(const struct profile *profile, const char *prefix,
			    const struct log *log);

#endif
