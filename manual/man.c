// SPDX-License-Identifier: MIT
/* The parts of the man page that come from tables. */
#include "manual.h"

#include <ctype.h>

/* Hyphens and quotes are escaped, so that what is copied from the page works in a shell. */
static PRINTF_LIKE(1) void roff(const char *format, ...)
{
	AUTO_BUFFER struct buffer text = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	for (const char *c = buffer_text(&text); *c; c++) {
		if (*c == '-')
			fputs("\\-", stdout);
		else if (*c == '\'')
			fputs("\\(aq", stdout);
		else
			putchar(*c);
	}
}

static void sentence(const char *help)
{
	bool is_a_name = text_starts(help, "ktally") || text_starts(help, "vmlinux");

	roff("\\&%c%s%s\n", is_a_name ? *help : toupper(*help), help + 1,
	     text_ends(help, ".") ? "" : ".");
}

static void command_name(const struct command *command)
{
	roff("\\fBktally%s%s\\fR", command->name ? " " : "", command->name ?: "");
}

void man_heading(void)
{
	puts(".TH KTALLY 1 \"\" \"ktally " KTALLY_VERSION "\" \"User Commands\"");
}

void man_synopsis(void)
{
	const struct command *command;

	for_each_command(command) {
		command_name(command);
		roff(" %s\n", command->synopsis);
	}
}

void man_commands(void)
{
	const struct command *command;

	for_each_command(command) {
		puts(".TP");
		command_name(command);
		putchar('\n');
		sentence(command->help);
	}
}

static void commands_that_take(const struct option_spec *spec)
{
	const char *separator = ".br\nFor: ";
	const struct command *command;

	for_each_command(command) {
		if (spec->commands & command->bit) {
			roff("%s%s", separator, command->name ?: "plain ktally");
			separator = ", ";
		}
	}
	puts(".");
}

void man_options(void)
{
	const struct option_spec *spec;

	for_each_option(spec) {
		if (spec->section)
			roff(".SS %s\n", spec->section);
		puts(".TP");
		if (spec->letter)
			roff("\\fB-%c\\fR, ", spec->letter);
		roff("\\fB--%s\\fR", spec->name);
		if (spec->argument)
			roff(" \\fI%s\\fR", spec->argument);
		putchar('\n');
		sentence(spec->help);
		if (spec->commands != IN_ALL)
			commands_that_take(spec);
	}
}

static void choices_of(const char *option)
{
	AUTO(values_release) struct values values = {};

	values_of(option, &values);
	vec_for_each(choice, &values.choices) {
		roff(".TP\n.B %s\n", choice->name);
		sentence(choice->help);
	}
}

void man_events(void)
{
	choices_of("event");
}

void man_keys(void)
{
	choices_of("by");
}

void man_formats(void)
{
	const struct format *format;

	for (size_t i = 0; (format = format_at(i)); i++) {
		roff(".TP\n\\fB%s\\fR", format->name);
		if (format->ending)
			roff(" (\\fI%s\\fR)", format->ending);
		putchar('\n');
		sentence(format->help);
	}
}

void man_examples(void)
{
	const struct example *example;

	for (size_t i = 0; (example = example_at(i)); i++) {
		roff(".TP\n\\fB%s\\fR\n", example->line);
		sentence(example->help);
	}
}
