// SPDX-License-Identifier: MIT
/* The screen's life, from taking the terminal to giving it back. */
#include "internal.h"

#include <stdlib.h>
#include <unistd.h>

struct error *top_new(struct log *log, struct top **top)
{
	TRY(terminal_check());
	*top = NEW(struct top);
	(*top)->terminal = (struct terminal){ .poll_fd = -1, .signal_fd = -1 };
	(*top)->browser.window = DEFAULT_WINDOW;
	messages_open(&(*top)->messages, log);
	return NULL;
}

struct error *top_open(struct top *top, const struct top_options *options,
		       const struct profile *first, int *fd)
{
	top->options = *options;
	top->blank = profile_copy(first);
	TRY(terminal_open(&top->terminal, &top->options));
	top->messages.holds_back = isatty(STDERR_FILENO);
	top->browser.art = report_branch_art(top->terminal.is_utf8);
	*fd = top->terminal.poll_fd;
	if (!options->is_ending())
		top_draw(top);
	return NULL;
}

/* A pause holds the picture, not the sampling: the closing summary is of the whole run. */
struct error *top_add_interval(struct top *top, struct profile *given)
{
	AUTO(profile_guard) struct profile *interval = given;

	if (top->has_gap && !top->is_paused)
		profiles_release(&top->browser.intervals);
	top->has_gap = top->is_paused;
	if (top->is_paused)
		return NULL;
	browser_add_interval(&top->browser, TAKE(interval));
	TRY(browser_merge(&top->browser));
	top_place_cursor(top);
	return NULL;
}

void top_read_output(void *context)
{
	struct top *top = context;

	messages_read_output(&top->messages, top->options.command_output);
}

/* Drawing can take longer than an interval, so keys are read at every step. */
struct error *top_serve(struct top *top, bool has_changed, bool *wants_end)
{
	has_changed |= terminal_serve(&top->terminal);
	top_read_output(top);
	if (terminal_has_hung_up())
		top->wants_end = true;
	else if (!top->options.is_ending())
		TRY(top_read_keys(top, &has_changed));
	if (has_changed && !top->options.is_ending())
		top_draw(top);
	*wants_end = top->wants_end;
	return NULL;
}

void top_close(struct top *top)
{
	if (!top)
		return;
	terminal_close(&top->terminal);
	top_read_output(top);
}

void top_free(struct top *top)
{
	if (!top)
		return;
	messages_close(&top->messages, top->options.command);
	browser_release(&top->browser);
	buffer_release(&top->file_name);
	profile_free(top->blank);
	free(top);
}
