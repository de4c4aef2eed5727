// SPDX-License-Identifier: MIT
/* The parts of the completions for bash and zsh that come from tables. */
#include "manual.h"

#include <string.h>

static const struct {
	const char *bash, *zsh;
} completers[] = {
	[VALUE_ANY] = { ":", " " },
	[VALUE_CHOICE] = { "_ktally_one_of", "_ktally_choice" },
	[VALUE_CHOICES] = { "_ktally_some_of", "_sequence _ktally_choice" },
	[VALUE_FILE] = { "_filedir", "_files" },
	[VALUE_FOLDER] = { "_filedir -d", "_files -/" },
	[VALUE_PID] = { "_pids", "_sequence _pids" },
	[VALUE_USER] = { "_ktally_offer -u", "_users" },
	[VALUE_COMMAND] = { "_ktally_offer -c", "_cmdstring" },
};

void bash_commands(void)
{
	const struct command *command;

	printf("\tlocal commands='");
	for_each_command(command) {
		if (command->name)
			printf(" %s", command->name);
	}
	puts(" '");
}

static void bash_options_of(const struct command *command)
{
	const struct option_spec *spec;

	printf("\t%s) options='", command->name ?: "''");
	for_each_option(spec) {
		if (spec->commands & command->bit)
			printf(" --%s", spec->name);
	}
	puts("' ;;");
}

void bash_options(void)
{
	const struct command *command;

	for_each_command(command)
		bash_options_of(command);
}

void bash_values(void)
{
	const struct option_spec *spec;

	for_each_option(spec) {
		AUTO(values_release) struct values values = {};

		if (!spec->argument)
			continue;
		values_of(spec->name, &values);
		printf("\t--%s", spec->name);
		if (spec->letter)
			printf(" | -%c", spec->letter);
		printf(") %s", completers[values.kind].bash);
		vec_for_each(choice, &values.choices)
			printf(" %s", choice->name);
		puts(" ;;");
	}
}

/* For use between single quotes, in a place where zsh gives the `special` characters a meaning. */
static void zsh_text(const char *text, const char *special)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
	}
}

static void zsh_described(const char *name, const char *help)
{
	printf("\t\t'");
	zsh_text(name, ":");
	putchar(':');
	zsh_text(help, "");
	puts("'");
}

void zsh_commands(void)
{
	const struct command *command;

	for_each_command(command) {
		if (command->name)
			zsh_described(command->name, command->help);
	}
}

static void zsh_option(const struct option_spec *spec)
{
	AUTO(values_release) struct values values = {};
	const char *equals = spec->argument ? "=" : "";

	if (spec->letter)
		printf("\t\t'*'{-%c%s,--%s%s}'[", spec->letter, spec->argument ? "+" : "",
		       spec->name, equals);
	else
		printf("\t\t'*--%s%s[", spec->name, equals);
	zsh_text(spec->help, "[]:");
	putchar(']');
	if (spec->argument) {
		values_of(spec->name, &values);
		putchar(':');
		zsh_text(spec->argument, ":");
		printf(":%s", completers[values.kind].zsh);
		if (values.choices.len)
			printf("_%s", spec->name);
	}
	puts("'");
}

void zsh_options(void)
{
	const struct command *command;
	const struct option_spec *spec;

	for_each_command(command) {
		printf("\t%s) specs=(\n", command->name ?: "''");
		for_each_option(spec) {
			if (spec->commands & command->bit)
				zsh_option(spec);
		}
		puts("\t) ;;");
	}
}

void zsh_choices(void)
{
	const struct option_spec *spec;

	for_each_option(spec) {
		AUTO(values_release) struct values values = {};

		values_of(spec->name, &values);
		if (!values.choices.len)
			continue;
		printf("_ktally_choice_%s() {\n\tlocal -a choices=(\n", spec->name);
		vec_for_each(choice, &values.choices)
			zsh_described(choice->name, choice->help);
		printf("\t)\n\t_describe %s choices \"$@\"\n}\n\n", spec->name);
	}
}
