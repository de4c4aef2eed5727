// SPDX-License-Identifier: MIT
/* ktally annotate FILE [FUNCTION] */
#include "annotate.h"
#include "cli.h"

#include <errno.h>
#include <unistd.h>

#define DEFAULT_FUNCTIONS 3

static struct error *check_operands(const text_list *operands)
{
	if (!operands->len)
		return error_remedy(error_usage("ktally annotate needs a capture"),
				    "Record one with: sudo ktally -o FILE.ktally");
	if (operands->len > 2)
		return error_remedy(
			error_usage("ktally annotate takes one capture and at most one function"),
			"Merge captures first: ktally report FILE... -o ALL.ktally");
	return NULL;
}

static struct error *load(const char *path, struct view *view, struct merge *merge)
{
	AUTO(profiles_release) profile_list runs = {};

	TRY(input_load(path, view->options, view->log, &runs));
	vec_for_each(run, &runs) {
		TRY(view_apply(view, run));
		/* One run's addresses tell namesakes apart; those of several boots would mislead. */
		TRY(merge_take(merge, runs.len > 1 ? profile_by_name(*run) : TAKE(*run)));
	}
	view_explain(view);
	return NULL;
}

struct error *annotate_run(struct options *options, struct console *console, int *status)
{
	const char *function = options->operands.len > 1 ? options->operands.at[1] : NULL;
	size_t default_top = function ? 0 : DEFAULT_FUNCTIONS;
	struct annotate_options wanted = {
		.function = function,
		.top = options->top == TOP_DEFAULT ? default_top : options->top,
		.source_dirs = options->source_dirs,
		.shows_cold = options->shows_cold,
		.color = wants_color(options->color, isatty(STDOUT_FILENO)),
	};
	AUTO(view_release) struct view view = {};
	AUTO(merge_release) struct merge merge = {};
	AUTO(error_guard) struct error *error = NULL;
	AUTO_BUFFER struct buffer text = {};

	TRY(check_operands(&options->operands));
	if (function && !*function)
		return error_usage("the function's name is empty");
	TRY(view_open(&view, options, console));
	view.selection.splits_calls = true; /* the event `syscalls` is then the call sites */
	TRY(load(options->operands.at[0], &view, &merge));
	TRY(annotate_profile(merge.sum, view.debuginfo, &wanted, &text));
	fwrite(buffer_text(&text), 1, text.len, stdout);
	error = flush_stdout();
	return error && error->number != EPIPE ? TAKE(error) : NULL;
}
