// SPDX-License-Identifier: MIT
/* ktally top: one query with every key that a tab needs, shown an interval at a time. */
#include "top.h"
#include "cli.h"

#define FIRST_INTERVAL_NS (250 * NS_PER_MS) /* so that the screen is not empty for long */

struct viewer {
	struct run run;
	struct top *top;
};

static struct error *open_screen(struct run *run, struct top *top)
{
	struct top_options options = {
		.color = wants_color(run->options->color, true),
		.is_utf8 = wants_utf8(),
		.command = run->child.name,
		.command_output = run->child.pid ? &run->child.output : NULL,
		.is_ending = signals_peek_end,
		.on_death = signals_on_death,
	};

	run->child.read_output = top_read_output;
	run->child.reader = top;
	run->next_interval_ns = MIN(run->next_interval_ns, run->start_ns + FIRST_INTERVAL_NS);
	return top_open(top, &options, session_profile(run->session), &run->input_fd);
}

static struct error *take_step(void *context, enum run_step step)
{
	struct viewer *viewer = context;
	struct run *run = &viewer->run;
	bool wants_end;

	if (step == RUN_OPENED)
		return NULL;
	if (step == RUN_STARTED)
		return open_screen(run, viewer->top);
	if (step == RUN_END) {
		top_close(viewer->top);
		profile_free(run_take_interval(run));
		run->status = run_end_command(run);
		top_free(TAKE(viewer->top));
		run_summarize(run);
		return NULL;
	}
	if (step == RUN_INTERVAL || step == RUN_REPORT)
		TRY(top_add_interval(viewer->top, run_take_interval(run)));
	TRY(top_serve(viewer->top, step != RUN_INPUT, &wants_end));
	if (wants_end)
		run->end_ns = 0;
	return NULL;
}

struct error *top_run(struct options *options, struct console *console, int *status)
{
	struct viewer viewer = { .run = { options, console, .owns_terminal = true } };
	struct run *run = &viewer.run;
	struct error *error;

	options->keys = TOP_KEYS;
	options->interval_ns = options->interval_ns ?: NS_PER_S;
	TRY(top_new(&console->log, &viewer.top));
	error = query_from_options(&run->query, options, &console->log) ?:
			run_loop(run, take_step, &viewer);
	*status = run->status;
	top_close(viewer.top);
	run_close(run);
	top_free(viewer.top);
	return error;
}
