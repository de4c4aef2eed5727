// SPDX-License-Identifier: MIT
/* For a ticket. An answer becomes prose; any other report is its text, as a block of code. */
#include "internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define CODE_INDENT "    "
#define WIDTH 120

/* An indented block ends at no character that a name could hold. */
static void add_code(struct buffer *text, const char *line)
{
	buffer_puts(text, *line ? CODE_INDENT : "");
	buffer_add_printable(text, line);
	buffer_putc(text, '\n');
}

static void write_as_code(FILE *out, format_write_fn *write, const struct profile *profile,
			  struct report_options options)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_FREE char *plain = NULL;
	size_t size;
	FILE *memory = open_memstream(&plain, &size);

	if (!memory)
		mem_exhausted();
	options.color = false;
	write(memory, profile, &options);
	if (fclose(memory))
		mem_exhausted();
	for (char *rest = plain; rest;)
		add_code(&text, strsep(&rest, "\n"));
	flush_text(out, &text);
}

void markdown_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	write_as_code(out, text_write, profile, *options);
}

void markdown_write_calls(FILE *out, const struct profile *profile,
			  const struct report_options *options)
{
	write_as_code(out, calls_text_write, profile, *options);
}

/* Also what trackers add to Markdown: mentions, emoji, formulas and bare links. */
static void add_prose(struct buffer *text, const char *before, const char *words)
{
	AUTO_BUFFER struct buffer safe = {};

	buffer_puts(text, before);
	buffer_add_printable(&safe, words);
	for (const char *at = buffer_text(&safe); *at; at++) {
		if (strchr("\\`*_[]<>&|~#!$@", *at) ||
		    (*at == ':' && (at[1] == '/' || isalpha((unsigned char)at[1]))))
			buffer_putc(text, '\\');
		buffer_putc(text, *at);
	}
	buffer_puts(text, "\n\n");
}

static void add_finding(struct buffer *text, const struct finding *finding)
{
	AUTO_FREE char *label =
		text_format("**%.0f%%, %s.** ", 100 * finding->share, finding->kind);
	text_list lines = {};

	add_prose(text, label, finding->summary);
	format_evidence(finding, WIDTH, &lines);
	vec_for_each(line, &lines) {
		add_code(text, *line);
		guard_free(line);
	}
	buffer_puts(text, lines.len ? "\n" : "");
	vec_release(&lines);
	if (finding->is_pattern)
		add_prose(text, "", finding->advice);
	buffer_puts(text, "To see it:\n\n");
	add_code(text, finding->next);
	buffer_putc(text, '\n');
}

static void add_answer(struct buffer *text, const struct answer *answer, size_t top)
{
	const struct origin *origin = answer->origin;
	AUTO_BUFFER struct buffer line = {};

	format_heading(&line, answer);
	add_prose(text, "### ", line.text);
	buffer_truncate(&line, 0);
	buffer_printf(&line, "On %s, Linux %s, at ", origin->host ?: MARKER_UNKNOWN,
		      origin->kernel ?: MARKER_UNKNOWN);
	format_time(&line, origin->start_ns);
	buffer_puts(&line, answer->is_judged ? ": " : "");
	format_breakdown(&line, answer, ", ");
	buffer_putc(&line, '.');
	add_prose(text, "", line.text);
	for (size_t i = 0; i < MIN(answer->findings.len, top ?: SIZE_MAX); i++)
		add_finding(text, &answer->findings.at[i]);
	vec_for_each(plain, &answer->rest)
		add_finding(text, plain);
	if (!top || top >= answer->findings.len)
		add_prose(text, "", answer->verdict);
	vec_for_each(note, &answer->notes)
		add_prose(text, "", *note);
}

void why_markdown_write(FILE *out, const answer_list *answers, const struct report_options *options)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_BUFFER struct buffer line = {};

	if (answers->len > 1) {
		format_differences(&line, answers);
		add_prose(&text, "## ", line.text);
	}
	vec_for_each(answer, answers) {
		buffer_truncate(&line, 0);
		if (answer->unusual) {
			format_difference(&line, answer);
			add_prose(&text, "## ", line.text);
		} else if (answers->len > 1) {
			add_prose(&text, "## ", answer->name);
		}
		add_answer(&text, answer, top_or_all(options));
	}
	flush_text(out, &text);
}
