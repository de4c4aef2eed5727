// SPDX-License-Identifier: MIT
/* From -f and -o to outputs. A command's advice offers only the formats that it writes. */
#include "cli.h"

#include <string.h>
#include <unistd.h>

static bool command_writes(const struct command *command, const struct format *format)
{
	if (command->bit & (IN_LIST | IN_RESOLVE | IN_DOCTOR))
		return text_is_one_of(format->name, NAMES("text", "json"));
	return command->bit != IN_DIFF || format->write_diff;
}

/* `error` and `found` are the outcome of a search among all formats. */
static struct error *narrow(const struct command *command, struct error *error,
			    const struct format *found)
{
	AUTO_BUFFER struct buffer names = {};
	const struct format *format;
	bool writes_all = true;

	if (!error && command_writes(command, found))
		return NULL;
	for (size_t i = 0; (format = format_at(i)); i++) {
		if (command_writes(command, format))
			buffer_printf(&names, "%s%s", names.len ? ", " : "", format->name);
		else
			writes_all = false;
	}
	if (!error)
		error = error_usage("ktally %s cannot write %s", command->name, found->name);
	return writes_all ? error : error_remedy(error, "Give -f one of %s.", buffer_text(&names));
}

struct error *command_format_by_name(const struct command *command, const char *name,
				     const struct format **format)
{
	struct error *error = format_by_name(name, format);

	return narrow(command, error, *format);
}

/* -f holds for every -o, whatever its name says. Any format can pass for prose. */
static struct error *check_ending(const char *path, const struct format *format,
				  const struct log *log)
{
	const struct format *named;

	if (error_discard(format_by_ending(path, &named)) || named == format || named->is_prose)
		return NULL;
	if (named->is_capture)
		return error_remedy(
			error_usage("%s is a capture's name, but -f says %s", path, format->name),
			"Leave out -f: each -o then gets the format of its ending.");
	log_say(log, LOG_WARNING, "%s will hold %s, not %s, because -f applies to every -o", path,
		format->name, named->name);
	return NULL;
}

static struct error *choose_format(const output_list *outputs, const struct options *options,
				   const char *path, const struct log *log,
				   const struct format **format)
{
	struct error *error;

	*format = options->format;
	if (*format)
		return check_ending(path, *format, log);
	error = format_by_ending(path, format);
	if (!outputs->is_for_script || (!error && !(*format)->is_prose))
		return narrow(options->command, error, *format);
	/* DTrace's -o takes any name, and runbooks use out.txt and out.stacks. */
	error_free(error);
	return format_by_name(DTRACE_FORMAT, format);
}

static struct error *add_output(output_list *outputs, const struct options *options,
				const char *path, const struct log *log)
{
	const struct format *format;
	struct report_options wanted = {
		.top = options->top,
		.color = wants_color(options->color, !strcmp(path, "-") && isatty(STDOUT_FILENO)),
		.is_utf8 = wants_utf8(),
		.is_reversed = options->is_reversed,
		.shows_lines = options->shows_lines,
		.shows_latencies = options->syscalls.len,
		.is_interval = options->interval_ns != 0,
	};

	vec_for_each(other, &outputs->list) {
		if (!strcmp(other->rotation.pattern ?: other->path ?: "-", path))
			return error_usage("-o %s is given twice", path);
	}
	TRY(choose_format(outputs, options, path, log, &format));
	if (options->is_reversed && !format->is_tree)
		return error_remedy(
			error_usage("--reverse is for call trees, not for %s", format->name),
			"Add -f tree, html or svg.");
	return outputs_add(outputs, path, format, &wanted, options->keep);
}

/* Later questions go to a capture, if there is one. */
static const char *capture_of(const output_list *outputs, const struct options *options)
{
	if (options->operands.len)
		return options->operands.at[0];
	vec_for_each(output, &outputs->list) {
		if (output->format->is_capture && output->path && !output->file.is_stream &&
		    !strchr(output->rotation.pattern ?: "", '%'))
			return output->path;
	}
	return NULL;
}

/* `why -o FILE.ktally` saves the evidence, and is still asked for its answer. */
static bool wants_stdout(const output_list *outputs, const struct options *options)
{
	vec_for_each(output, &outputs->list) {
		if (options->command->bit != IN_WHY || !output->format->is_capture ||
		    !output->path || options->format)
			return false;
	}
	return true;
}

struct error *outputs_from_options(output_list *outputs, const struct options *options,
				   struct debuginfo *debuginfo, const struct log *log)
{
	bool keeps_some = false;
	struct asking asking;
	struct error *error;

	vec_for_each(path, &options->outputs)
		TRY(add_output(outputs, options, *path, log));
	if (wants_stdout(outputs, options))
		TRY(add_output(outputs, options, "-", log));
	TRY(outputs_open(outputs));
	asking = asking_for(options, capture_of(outputs, options), debuginfo, &outputs->arena);
	vec_for_each(output, &outputs->list) {
		keeps_some |= output->rotation.keep > 0;
		output->options.asking = asking;
	}
	if (options->keep && !keeps_some)
		return error_remedy(error_usage("--keep needs a file name with the time in it"),
				    "For instance: -i 1m -o cpu-%%Y%%m%%d-%%H%%M.ktally");
	outputs->outlasts_readers = options->conditions.len;
	error = outputs_quote_source(outputs, debuginfo, &options->source_dirs);
	if (!error || !outputs->is_for_script)
		return error;
	/* A folder that is missing costs the page its source, but must not stop a runbook. */
	log_say(log, LOG_WARNING, "%s; check --source-dir", error->cause);
	error_free(error);
	return NULL;
}
