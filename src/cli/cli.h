/* SPDX-License-Identifier: MIT */
/* The command line: options, signals, exit statuses, and the wiring of each command. */
#ifndef KTALLY_CLI_H
#define KTALLY_CLI_H

#include "annotate.h"
#include "capture.h"
#include "collect.h"
#include "debuginfo.h"
#include "fail_if.h"
#include "options.h"
#include "output.h"
#include "session.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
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

/* ---- asking.c, outputs.c, conditions.c and request.c: from options to what modules take ---- */

#define WHY_DURATION_NS (5 * NS_PER_S) /* without -d or a command */

/* With a capture's path, later questions go to that. Without, to the same target. */
struct asking asking_for(const struct options *options, const char *capture,
			 struct debuginfo *debuginfo, struct arena *arena);

/* As format_by_name(), but among the formats that the command writes. */
MUST_CHECK struct error *command_format_by_name(const struct command *command, const char *name,
						const struct format **format);
/* Checks that each can be written, but changes no file. */
MUST_CHECK struct error *outputs_from_options(output_list *outputs, const struct options *options,
					      struct debuginfo *debuginfo, const struct log *log);

struct fail_if fail_if_from_options(const struct options *options, const struct log *log);
/* Gives the exit status for the fresh evidence, of the input with this name, and starts afresh. */
int judge_alone(struct fail_if *fail_if, const char *name);
/* Has the kernel tell rows apart by what the conditions need, too. */
MUST_CHECK struct error *query_add_keys_of_conditions(struct query *query,
						      const condition_list *conditions);

MUST_CHECK struct error *query_from_options(struct query *query, const struct options *options,
					    const struct log *log);
/* The part of that which opens no event. */
MUST_CHECK struct error *query_target_from_options(struct query *query,
						   const struct options *options,
						   const struct log *log);
size_t event_name_length(const char *list); /* of the first in a list */

/* ---- lines.c: source lines ---- */

MUST_CHECK struct error *debuginfo_from_options(const struct options *options,
						struct console *console,
						struct debuginfo **debuginfo);
bool lines_are_wanted(const struct profile *profile, const struct options *options);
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
/* The same, for profiles that are added to `sum` as they are. `take` may set that. */
MUST_CHECK struct error *input_read_for_sum(const char *path, const struct options *options,
					    const struct log *log, input_fn *take, void *context,
					    const struct capture_sum *sum);
/* Appends their sum, with its addresses: one profile, unless captures were concatenated. */
MUST_CHECK struct error *input_load(const char *path, const struct options *options,
				    const struct log *log, profile_list *runs);
/* What a quick look through all the inputs shows, before they are read. */
struct survey {
	bool is_in_order; /* they are stored files, and each interval follows the one before */
	bool has_lines;
	size_t runs;
};

struct survey input_survey(const text_list *paths);
MUST_CHECK struct error *input_range_is_empty(void);
uint64_t interval_middle_ns(const struct origin *origin);
const char *input_name(const char *path);

/* ---- view.c: what the options make of a recorded profile ---- */

struct view {
	struct fail_if *fail_if; /* sees the rows before they are regrouped; may be NULL */
	const struct options *options;
	const struct log *log;
	struct selection selection;
	struct simplification simplification;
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
/* Whether that leaves the rows of this profile, and of any with such tables, as they are. */
bool view_keeps(const struct view *view, const struct profile *profile);
void view_explain(const struct view *view); /* says how much was left out */
void view_release(struct view *view);

/* ---- run.c: the one loop of every live command ---- */

struct run {
	/* Filled in by the front end. */
	const struct options *options;
	struct console *console;
	struct query query;
	bool owns_terminal; /* so it has no outputs, and the command is kept off the terminal */
	int input_fd; /* from RUN_OPENED on, one more descriptor to wait on */

	output_list outputs; /* the run ends when they have no reader */
	struct debuginfo *debuginfo;
	struct session *session;
	struct merge accounts; /* of the intervals so far */
	struct child child;
	struct watch watch;
	bool has_watch; /* the run ends when what it watches has exited */
	int signal_fd;
	int status; /* to exit with; run_loop() sets it if the command cannot be run */
	uint64_t start_ns, end_ns, next_interval_ns, next_update_ns;
	bool has_input, was_cut_short, awaits_descendants, announced_descendants;
};

enum run_step {
	RUN_WAIT, /* never passed on */
	RUN_OPENED, /* all is set up, but nothing is counted yet, and the command waits */
	RUN_STARTED,
	RUN_INPUT, /* `input_fd` is readable, or the session has records */
	/* For the rest, the session's profile has just been brought up to date. */
	RUN_UPDATE,
	RUN_REPORT, /* the user wants to see it */
	RUN_INTERVAL,
	RUN_END,
};

typedef struct error *run_step_fn(void *context, enum run_step step);

/* Forks the command, if there is one. run_loop() does this unless the front end needs its pid. */
MUST_CHECK struct error *run_prepare_command(struct run *run, bool is_target);
/* Runs the query, and has the front end take each step. Call run_close() even if this fails. */
MUST_CHECK struct error *run_loop(struct run *run, run_step_fn *take_step, void *context);
void run_account(struct run *run, const struct profile *profile);
struct profile *run_take_interval(struct run *run); /* and accounts for it */
MUST_CHECK struct error *run_report(struct run *run, const struct profile *profile);
/* Ends the command if the run ended first. Returns the status to pass on. */
int run_end_command(struct run *run);
void run_summarize(const struct run *run);
void run_close(struct run *run);

/* ---- run_messages.c ---- */

void run_show_status(struct run *run);
void run_print_cost(const struct run *run);
/* If the target mostly waited, or that much of a report was [other]. */
void run_suggest_why(const struct run *run, double other_share);

/* ---- script_request.c: D ---- */

bool options_want_script(const struct options *options);
MUST_CHECK struct error *script_request_from_options(struct script_request *request,
						     struct options *options,
						     const struct log *log);
MUST_CHECK struct error *script_choose_target(struct run *run, struct script_request *request);

/* ---- The commands ---- */

command_fn why_run, sample_run, script_run, top_run, report_run, diff_run, annotate_run;
command_fn list_run, resolve_run, doctor_run;

#endif
