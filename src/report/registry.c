// SPDX-License-Identifier: MIT
/* The one table of formats, and which of a format's writers a profile goes to. */
#include "capture.h"
#include "internal.h"

#include <string.h>

/* It takes every row, whatever --top says. */
static void capture_write(FILE *out, const struct profile *profile,
			  const struct report_options *options)
{
	struct capture_notes notes = { options->is_interval, options->shows_lines };

	if (!options->is_continued)
		capture_begin(out);
	capture_append(out, profile, &notes);
}

static const struct format formats[] = {
	{ "text", ".txt", "for people, hottest last", .write = text_write,
	  .write_calls = calls_text_write, .write_answers = why_text_write,
	  .write_diff = diff_text_write, .is_prose = true },
	{ "tree", NULL, "a call tree, with total and self shares", .write = tree_write,
	  .is_tree = true },
	{ DTRACE_FORMAT, NULL, "DTrace's layout, column for column", .write = dtrace_write },
	{ "folded", ".folded", "a line for each row, as flame graph tools read",
	  .write = folded_write },
	{ "json", ".json", "an object on one line for each interval and event", .write = json_write,
	  .write_calls = calls_json_write, .write_answers = why_json_write,
	  .write_diff = diff_json_write },
	{ "csv", ".csv", "a line for each row, for spreadsheets", .write = csv_write,
	  .write_diff = diff_csv_write },
	{ "pprof", ".pb.gz", "for Google's pprof, and the tools that read its files",
	  .write = pprof_write, .is_document = true, .is_binary = true },
	{ "html", ".html", "a flame graph to explore, in one page that works offline",
	  .write = html_write, .write_findings = html_write_findings, .write_diff = html_write_diff,
	  .is_document = true, .has_timeline = true, .is_tree = true },
	{ "svg", ".svg", "a flame graph for documents", .write = svg_write,
	  .write_diff = svg_write_diff, .is_document = true, .is_tree = true },
	{ "prometheus", ".prom", "gauges, for node_exporter's textfile collector",
	  .write = prometheus_write, .write_calls = prometheus_write_calls, .is_snapshot = true },
	{ "ktally", ".ktally", "a capture, for ktally report, diff and annotate",
	  .write = capture_write, .write_calls = capture_write, .write_end = capture_end,
	  .is_binary = true, .is_capture = true },
	{ "markdown", ".md", "for a ticket", .write = markdown_write,
	  .write_calls = markdown_write_calls, .write_answers = why_markdown_write,
	  .is_prose = true },
};

const struct format *format_at(size_t index)
{
	return index < ARRAY_SIZE(formats) ? &formats[index] : NULL;
}

struct error *format_by_name(const char *name, const struct format **format)
{
	struct suggestion suggestion = { .word = name };
	const char *meant = strstr(name, "flame") ? "html" : NULL;
	AUTO_BUFFER struct buffer all = {};

	for (size_t i = 0; (*format = format_at(i)); i++) {
		if (!strcmp(name, (*format)->name))
			return NULL;
		if ((*format)->ending && !strcmp(name + (*name == '.'), (*format)->ending + 1))
			meant = (*format)->name;
		suggestion_offer(&suggestion, (*format)->name);
		buffer_printf(&all, "%s%s", i ? ", " : "", (*format)->name);
	}
	return error_remedy(error_usage("unknown format '%s'", name),
			    "Did you mean '%s'? The formats are %s.", meant ?: suggestion.nearest,
			    all.text);
}

struct error *format_by_ending(const char *path, const struct format **format)
{
	const char *name = basename(path);
	AUTO_BUFFER struct buffer all = {};

	*format = format_at(0);
	if (!strchr(name, '.'))
		return NULL;
	for (size_t i = 0; (*format = format_at(i)); i++) {
		if (!(*format)->ending)
			continue;
		if (text_ends(name, (*format)->ending))
			return NULL;
		buffer_printf(&all, " %s", (*format)->ending);
	}
	return error_remedy(error_usage("the name '%s' does not say which format to write", path),
			    "Add -f FORMAT, or end it in one of%s.", all.text);
}

static void write_why(const struct format *format, FILE *out, const struct profile *profile,
		      const struct report_options *options)
{
	/* clang-format off */
	static const struct schema few = { 4, { KEY_FINDING, KEY_EXECNAME, KEY_USTACK, KEY_STACK } };
	static const struct schema all = { 14, {
		KEY_FINDING, KEY_EXECNAME, KEY_PID, KEY_TID, KEY_REASON, KEY_SYSCALL, KEY_FILE, KEY_SIDE,
		KEY_LOCK, KEY_WAKER, KEY_WTID, KEY_USTACK, KEY_STACK, KEY_WSTACK } };
	/* clang-format on */
	AUTO(answers_release) answer_list answers = {};
	AUTO(profile_guard) struct profile *table = NULL;
	AUTO(profile_guard) struct profile *shown = NULL;

	if (format->write_answers || format->write_findings)
		why_answer(profile, &options->asking, vec_push(&answers, (struct answer){}));
	if (format->write_answers) {
		format->write_answers(out, &answers, options);
		return;
	}
	table = why_table(profile, true);
	/* It has them all. */
	error_free(profile_regroup(table, format->write_findings ? &all : &few, &shown));
	if (format->write_findings)
		format->write_findings(out, shown, answers.at, options);
	else
		format->write(out, shown, options);
}

void report_write(const struct format *format, FILE *out, const struct profile *profile,
		  const struct report_options *options)
{
	AUTO(profile_guard) struct profile *flat = NULL;

	if (why_can_answer(profile) && !format->is_capture) {
		write_why(format, out, profile, options);
	} else if (!profile_has_calls(profile)) {
		format->write(out, profile, options);
	} else if (format->write_calls) {
		format->write_calls(out, profile, options);
	} else {
		flat = calls_flatten(profile);
		format->write(out, flat, options);
	}
}
