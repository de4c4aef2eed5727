// SPDX-License-Identifier: MIT
/* ktally top: one query with every key that a view needs, shown an interval at a time. */
#include "top.h"

#include <unistd.h>

#define FIRST_INTERVAL_NS (250 * NS_PER_MS) /* so that the screen is not empty for long */

static void top_release(struct top *top)
{
	terminal_close(&top->terminal);
	journal_close(&top->journal, top->run.child.name);
	run_close(&top->run);
	sheet_release(&top->sheet);
	buffer_release(&top->file_name);
	vec_release(&top->ledger.accounts);
}

static struct profile *take_interval(struct top *top)
{
	struct profile *interval = session_take_profile(top->run.session);

	ledger_add(&top->ledger, interval);
	return interval;
}

/* A pause holds the picture, not the sampling: the closing summary is of the whole run. */
static struct error *end_interval(struct top *top)
{
	AUTO(profile_guard) struct profile *interval = take_interval(top);

	if (top->has_gap && !top->is_paused)
		profiles_release(&top->sheet.intervals);
	top->has_gap = top->is_paused;
	if (top->is_paused)
		return NULL;
	sheet_add_interval(&top->sheet, TAKE(interval));
	TRY(sheet_merge(&top->sheet));
	top_place_cursor(top);
	return NULL;
}

static struct error *show_until_end(struct top *top)
{
	struct run *run = &top->run;
	enum run_step step;

	for (bool is_stale = true;;) {
		if (is_stale && !signals_peek_end())
			top_draw(top);
		TRY(run_next(run, top->terminal.poll_fd, &step));
		if (step == RUN_END)
			return NULL;
		if (step == RUN_INTERVAL || step == RUN_REPORT)
			TRY(end_interval(top));

		/* Drawing can take longer than an interval, and keys must still be heard. */
		is_stale = terminal_serve(&top->terminal) || step != RUN_INPUT;
		if (run->child.pid)
			journal_read_output(&top->journal, &run->child.output);
		if (terminal_has_hung_up())
			run->end_ns = 0;
		else if (!signals_peek_end())
			TRY(top_read_keys(top, &is_stale));
	}
}

static struct error *show(struct top *top)
{
	struct run *run = &top->run;

	TRY(terminal_open(&top->terminal, run->options->color,
			  run->child.pid ? run->child.output : -1));
	top->journal.holds_back = isatty(STDERR_FILENO);
	top->sheet.art = report_branch_art(top->terminal.is_utf8);
	run->next_interval_ns = MIN(run->next_interval_ns, run->start_ns + FIRST_INTERVAL_NS);
	TRY(show_until_end(top));

	terminal_close(&top->terminal);
	if (run->child.pid)
		journal_read_output(&top->journal, &run->child.output);
	journal_close(&top->journal, run->child.name);
	profile_free(take_interval(top));
	return NULL;
}

struct error *top_run(struct options *options, struct console *console, int *status)
{
	AUTO(top_release)
	struct top top = {
		.run = { .options = options, .console = console, .owns_terminal = true },
		.terminal = { .poll_fd = -1, .signal_fd = -1 },
		.sheet.window = DEFAULT_WINDOW,
	};
	struct run *run = &top.run;
	struct error *error;

	options->keys = (struct schema){ 4, { KEY_EXECNAME, KEY_PID, KEY_SYSCALL, KEY_STACK } };
	options->interval_ns = options->interval_ns ?: NS_PER_S;
	TRY(terminal_check());
	journal_open(&top.journal, console);
	TRY(query_from_options(&run->query, options, &console->log));
	TRY(run_open(run));
	error = run_start(run);
	if (error) {
		*status = run->child.status;
		return error;
	}
	TRY(show(&top));
	*status = run_end_command(run);
	print_summary(&top.ledger, &run->query, &console->log);
	return NULL;
}
