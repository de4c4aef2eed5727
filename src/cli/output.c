// SPDX-License-Identifier: MIT
/* Which formats go where. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REPORT_MODE 0666

static bool wants_color(enum color_choice choice, bool is_terminal)
{
	const char *refusal = getenv("NO_COLOR");

	if (choice != COLOR_AUTO)
		return choice == COLOR_ALWAYS;
	return is_terminal && !(refusal && *refusal) && text_compare(getenv("TERM"), "dumb");
}

static struct error *add_output(output_list *outputs, const struct options *options,
				const char *path)
{
	struct output output = {
		.path = strcmp(path, "-") ? path : NULL,
		.format = options->format,
		.options = { .top = options->top, .is_interval = options->interval_ns != 0 },
	};

	vec_for_each(other, outputs) {
		if (!text_compare(other->path, output.path))
			return error_usage("-o %s is given twice", path);
	}
	if (!output.format)
		TRY(format_by_ending(path, &output.format));
	output.options.shows_lines = options->shows_lines;
	output.options.color = wants_color(options->color, !output.path && isatty(STDOUT_FILENO));
	vec_push(outputs, output);
	return NULL;
}

struct error *outputs_open(output_list *outputs, const struct options *options)
{
	if (!options->outputs.len)
		TRY(add_output(outputs, options, "-"));
	vec_for_each(path, &options->outputs)
		TRY(add_output(outputs, options, *path));
	vec_for_each(output, outputs) {
		if (output->path)
			TRY(draft_open(&output->draft, output->path, REPORT_MODE));
	}
	return NULL;
}

struct error *flush_stdout(void)
{
	if (!fflush(stdout) && !ferror(stdout))
		return NULL;
	return error_system(errno ?: EIO, "cannot write to standard output");
}

struct error *choose_text_or_json(const struct options *options, bool *is_json)
{
	const char *name = options->format ? options->format->name : "text";

	*is_json = !strcmp(name, "json");
	if (options->child_argv.len)
		return error_usage("ktally %s runs no command, so it takes no --",
				   options->command->name);
	if (!*is_json && strcmp(name, "text") != 0)
		return error_usage("ktally %s writes text or json, not %s", options->command->name,
				   name);
	return NULL;
}

static struct error *write_one(struct output *output, const struct profile *profile)
{
	struct draft *draft = &output->draft;

	if (!output->path) {
		report_write(output->format, stdout, profile, &output->options);
		return flush_stdout();
	}
	/* Outside a series, a later report includes the earlier one, and so replaces it. */
	if (draft->is_published && !output->options.is_interval) {
		draft_close(draft);
		TRY(draft_open(draft, output->path, REPORT_MODE));
	}
	report_write(output->format, draft->file, profile, &output->options);
	return draft_publish(draft);
}

struct error *outputs_write(output_list *outputs, const struct profile *profile)
{
	struct error *first = NULL;

	/* One full disk must not cost the reports that go elsewhere. */
	vec_for_each(output, outputs) {
		struct error *error = output->is_closed ? NULL : write_one(output, profile);

		if (!error)
			continue;
		output->is_closed = true;
		if (first || error->number == EPIPE) /* `ktally | head` is no failure */
			error_free(error);
		else
			first = error;
	}
	return first;
}

bool outputs_have_reader(const output_list *outputs)
{
	vec_for_each(output, outputs) {
		if (!output->is_closed)
			return true;
	}
	return false;
}

void outputs_release(output_list *outputs)
{
	vec_for_each(output, outputs)
		draft_close(&output->draft);
	vec_release(outputs);
}
