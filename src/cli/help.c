// SPDX-License-Identifier: MIT
/* --help, in 80 columns. The man page has the same examples. */
#include "cli.h"

#include <string.h>

#define SCREEN_WIDTH 80
#define EXAMPLE_WIDTH 44
#define OPTION_WIDTH 26
#define COMMAND_WIDTH 12

/* clang-format off */
static const struct example examples[] = {
	{ IN_SAMPLE, "sudo ktally", "the whole system, until Ctrl-C" },
	{ IN_SAMPLE, "sudo ktally -- tar cf /dev/null /usr", "one command and its descendants" },
	{ IN_SAMPLE, "sudo ktally -p 4242 -d 10 --by func", "one process for 10 s, by function" },
	{ IN_SAMPLE, "sudo ktally -e tlb-misses --by execname", "who misses the TLB" },
	{ IN_SAMPLE, "sudo ktally -p 4242 --by reason,waker", "why it waits, and for whom" },
	{ IN_SAMPLE, "sudo ktally -d 30 -o kernel.html", "a flame graph" },
	{ IN_SAMPLE, "sudo ktally -n 'syscall:::entry { @[execname] = count(); }'", "a D program" },
	{ IN_WHY, "sudo ktally why -p 4242", "a server and its workers, for 5 s" },
	{ IN_WHY, "sudo ktally why -o job.ktally -- make", "a command, and keep the evidence" },
	{ IN_WHY, "ktally why web1.ktally web2.ktally", "which host differs" },
	{ IN_SYSCALLS, "sudo ktally syscalls -- make", "the time in each of its calls" },
	{ IN_SYSCALLS, "sudo ktally syscalls --by file -- make", "and on each of its files" },
	{ IN_TOP, "sudo ktally top -p 4242", "watch one process" },
	{ IN_REPORT, "ktally report run.ktally --by func", "a capture, by function" },
	{ IN_REPORT, "ktally report *.ktally --by host,func", "captures from several machines" },
	{ IN_DIFF, "ktally diff old.ktally new.ktally", "what a change did" },
	{ IN_ANNOTATE, "ktally annotate run.ktally read_zero", "the hot lines of one function" },
	{ IN_LIST, "sudo ktally list tlb", "every event with tlb in its name" },
	{ IN_RESOLVE, "sudo ktally resolve vfs_read+0xcf", "the source line of one frame" },
	{ IN_DOCTOR, "sudo ktally doctor ext4", "why a module has no source lines" },
};
/* clang-format on */

const struct example *example_at(size_t index)
{
	return index < ARRAY_SIZE(examples) ? &examples[index] : NULL;
}

/* The text wraps, and keeps to the right of `indent` columns. */
static void print_entry(const char *term, int indent, const char *text)
{
	int column = printf("  %s", term);

	if (column >= indent)
		column += printf(" ");
	while (*text) {
		int length = (int)strcspn(text, " ");

		if (column + 1 + length > SCREEN_WIDTH) {
			putchar('\n');
			column = 0;
		}
		column += printf("%*s%.*s", MAX(indent - column, 1), "", length, text);
		text += length + (text[length] == ' ');
	}
	putchar('\n');
}

static void print_examples(const struct command *command)
{
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		if (examples[i].command == command->bit)
			print_entry(examples[i].line, EXAMPLE_WIDTH, examples[i].help);
	}
}

static void print_commands(void)
{
	const struct command *command;

	printf("\nCommands, each with its own --help:\n");
	for (size_t i = 1; (command = command_at(i)); i++)
		print_entry(command->name, COMMAND_WIDTH, command->help);
}

static void print_option(const struct option_spec *spec)
{
	AUTO_BUFFER struct buffer usage = {};

	if (spec->letter)
		buffer_printf(&usage, "-%c, ", spec->letter);
	buffer_printf(&usage, "%s--%s", spec->letter ? "" : "    ", spec->name);
	if (spec->argument)
		buffer_printf(&usage, " %s", spec->argument);
	print_entry(usage.text, OPTION_WIDTH, spec->help);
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
			printf("%s:\n", section);
		section = NULL;
		print_option(spec);
	}
}

static void print_choices(const struct command *command)
{
	AUTO_BUFFER struct buffer formats = {};
	AUTO_BUFFER struct buffer keys = {};
	const struct format *format;

	for (enum key_kind kind = 0; kind < KEY_KINDS; kind++) {
		if (key_info(kind)->help && command_keys(command) & KEY_BIT(kind))
			buffer_printf(&keys, "%s ", key_info(kind)->name);
	}
	for (size_t i = 0; (format = format_at(i)); i++)
		buffer_printf(&formats, "%s ", format->name);
	putchar('\n');
	print_entry("Keys:", COMMAND_WIDTH, buffer_text(&keys));
	print_entry("Formats:", COMMAND_WIDTH, buffer_text(&formats));
}

void print_help(const struct command *command)
{
	if (command->name)
		printf("ktally %s: %s\n\n", command->name, command->help);
	else
		printf("ktally shows where the kernel spends its time.\n\n");
	print_examples(command);
	printf("\nUsage: ktally %s%s%s\n", command->name ?: "", command->name ? " " : "",
	       command->synopsis);
	if (!command->name)
		print_commands();
	putchar('\n');
	print_options(command);
	if (command->bit & (IN_SAMPLE | IN_SYSCALLS | IN_REPORT | IN_WHY))
		print_choices(command);
}
