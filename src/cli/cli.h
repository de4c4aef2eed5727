/* SPDX-License-Identifier: MIT */
/* The command line: options, the terminal, signals, files and exit statuses. */
#ifndef KTALLY_CLI_H
#define KTALLY_CLI_H

#include "annotate.h"
#include "capture.h"
#include "collect.h"
#include "debuginfo.h"
#include "output.h"
#include "session.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_HELD = 3, /* a condition of --fail-if did */
};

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
/* So that `ulimit -f` gets a message, and one output's closed pipe does not cost the others. */
void signals_spare_outputs(const struct options *options);
/* Has a signal that kills ktally, such as the second SIGINT, first call this from its handler. */
void signals_on_death(void (*last_act)(void));

/* ---- choices.c: the keys and formats of each command ---- */

key_set command_keys(const struct command *command);
/* As format_by_name() and format_by_ending(), but among the formats that the command writes. */
MUST_CHECK struct error *command_format_by_name(const struct command *command, const char *name,
						const struct format **format);
MUST_CHECK struct error *command_format_by_ending(const struct command *command, const char *path,
						  const struct format **format);

/* ---- lines.c: source lines ---- */

MUST_CHECK struct error *debuginfo_from_options(const struct options *options,
						struct console *console,
						struct debuginfo **debuginfo);
/* Lets the outputs, which must be open, show the text of source lines. */
MUST_CHECK struct error *outputs_quote_source(output_list *outputs, const struct options *options,
					      struct debuginfo *debuginfo);
/* A copy of the profile with the lines and names that the options ask for, or NULL if none do. */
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
	uint64_t samples_missing; /* from the rows as they were read */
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
	const output_list *outputs; /* the run ends when they have no reader; may be NULL */
	struct debuginfo *debuginfo; /* names stripped programs; may be NULL */
	bool owns_terminal; /* so the command is kept off it */

	struct session *session;
	struct child child;
	struct watch watch;
	bool has_watch; /* the run ends when what it watches has exited */
	int signal_fd;
	uint64_t start_ns, end_ns, next_interval_ns, next_update_ns;
	bool has_input, was_cut_short, awaits_descendants, announced_descendants;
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

struct target_traits traits_of(const struct target *target);
void ledger_add(struct ledger *ledger, const struct profile *profile);
void print_summary(const struct ledger *ledger, const struct query *query, const struct log *log);
void print_cost(const struct session *session, const struct log *log);
/* The warnings alone: what was lost or never sampled. */
void print_shortfalls(const struct ledger *ledger, const struct query *query,
		      const struct log *log);
void print_recorded_summary(const struct profile *profile, const char *prefix,
			    const struct log *log);

#endif
