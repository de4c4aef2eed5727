// SPDX-License-Identifier: MIT
#include "cli.h"

static const char examples[] =
	"Counts kernel stacks in the kernel, and says where its time went.\n"
	"\n"
	"  sudo ktally                            the whole system, until Ctrl-C\n"
	"  sudo ktally -- tar cf /dev/null /usr   one command and its descendants\n"
	"  sudo ktally -p 4242 -d 10 --by func    one process for ten seconds, by function\n"
	"  sudo ktally -e dTLB-load-misses --by execname\n"
	"  sudo ktally -n 'syscall:::entry { @[execname, probefunc] = count(); }'\n"
	"\n";

static void print_synopsis(const struct command *command)
{
	AUTO_FREE char *line = text_format("ktally %s%s%s", command->name ?: "",
					   command->name ? " " : "", command->synopsis);

	printf("  %-44s %s\n", line, command->help);
}

static void print_option(const struct option_spec *spec)
{
	AUTO_BUFFER struct buffer usage = {};

	if (spec->letter)
		buffer_printf(&usage, "-%c%s", spec->letter, spec->name ? ", " : "");
	if (spec->name)
		buffer_printf(&usage, "%s--%s", spec->letter ? "" : "    ", spec->name);
	if (spec->argument)
		buffer_printf(&usage, " %s", spec->argument);
	printf("  %-24s %s\n", usage.text, spec->help);
}

static void print_options(const struct command *command)
{
	const struct option_spec *spec;
	const char *section = NULL;

	for (size_t i = 0; (spec = option_at(i)); i++) {
		section = spec->section ?: section;
		if (!(spec->commands & command->bit))
			continue;
		if (section)
			printf("\n%s:\n", section);
		section = NULL;
		print_option(spec);
	}
}

static void print_choices(void)
{
	const struct format *format;

	printf("\nKeys:");
	for (enum key_kind kind = 0; kind < KEY_KINDS; kind++) {
		if (key_info(kind)->help)
			printf(" %s", key_info(kind)->name);
	}
	printf("\nFormats:");
	for (size_t i = 0; (format = format_at(i)); i++)
		printf(" %s", format->name);
	printf("\n");
}

void print_help(const struct command *command)
{
	const struct command *other;

	printf("%sUsage:\n", command->name ? "" : examples);
	for (size_t i = 0; (other = command_at(i)); i++) {
		if (!command->name || other == command)
			print_synopsis(other);
	}
	print_options(command);
	if (!command->name)
		print_choices();
}
