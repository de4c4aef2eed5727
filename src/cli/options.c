// SPDX-License-Identifier: MIT
/*
 * Reads the arguments against the option table. Not getopt_long(): it accepts abbreviations, and
 * a script that uses one breaks on the day that a new option shares it.
 */
#include "cli.h"

#include <string.h>

struct parser {
	struct options *options;
	char *const *argv;
	int argc, next;
};

static struct error *unknown_option(const struct options *options, const char *word, size_t length)
{
	AUTO_FREE char *name = text_copy_part(word, length);
	struct suggestion suggestion = { .word = name + strspn(name, "-") };
	const struct option_spec *spec;

	for (size_t i = 0; (spec = option_at(i)); i++) {
		if (spec->name && spec->commands & options->command->bit)
			suggestion_offer(&suggestion, spec->name);
	}
	if (length == 2)
		return error_remedy(
			error_usage("unknown option '%s'", name),
			"`ktally --help` lists the options. A command to run goes after --.");
	return error_remedy(error_usage("unknown option '%s'", name), "Did you mean '--%s'?",
			    suggestion.nearest);
}

/* An option can have a row for each command. Returns this command's, if it has one. */
static const struct option_spec *own_spec(const struct command *command,
					  const struct option_spec *first)
{
	const struct option_spec *spec;

	for (size_t i = 0; first->name && (spec = option_at(i)); i++) {
		if (spec->commands & command->bit && !text_compare(spec->name, first->name))
			return spec;
	}
	return first;
}

/* `value` is the one attached to the option, if any. */
static struct error *apply(struct parser *parser, const struct option_spec *spec, bool by_letter,
			   const char *value)
{
	const struct command *command = parser->options->command;
	AUTO_FREE char *name =
		by_letter ? text_format("-%c", spec->letter) : text_format("--%s", spec->name);
	struct error *error;

	spec = own_spec(command, spec);
	if (!(spec->commands & command->bit))
		return error_remedy(error_usage("%s does not apply to this command", name),
				    "`ktally %s%s--help` lists those that do.", command->name ?: "",
				    command->name ? " " : "");
	if (!spec->argument && value)
		return error_usage("%s takes no value", name);
	if (spec->argument && !value) {
		if (parser->next == parser->argc)
			return error_usage("%s needs a value: %s %s", name, name, spec->argument);
		value = parser->argv[parser->next++];
	}
	error = spec->apply(spec, parser->options, value);
	return error ? error_prefix(error, "%s", name) : NULL;
}

static struct error *parse_long(struct parser *parser, const char *word)
{
	size_t length = strcspn(word, "=");
	const struct option_spec *spec;

	for (size_t i = 0; (spec = option_at(i)); i++) {
		if (spec->name && strlen(spec->name) == length - 2 &&
		    !strncmp(spec->name, word + 2, length - 2))
			return apply(parser, spec, false, word[length] ? word + length + 1 : NULL);
	}
	return unknown_option(parser->options, word, length);
}

static struct error *parse_letters(struct parser *parser, const char *word)
{
	for (const char *letter = word + 1; *letter; letter++) {
		const struct option_spec *spec;
		size_t i = 0;

		while ((spec = option_at(i)) && spec->letter != *letter)
			i++;
		if (!spec)
			return unknown_option(parser->options, word, strlen(word));
		/* The kernel passes on the end of a "#!/usr/bin/ktally -s" line that ends in CRLF. */
		if (spec->argument)
			return apply(parser, spec, true,
				     letter[1 + (letter[1] == '\r')] ? letter + 1 : NULL);
		TRY(apply(parser, spec, true, NULL));
	}
	return NULL;
}

static struct error *take_child(struct parser *parser)
{
	text_list *child = &parser->options->child_argv;

	if (child->len)
		return error_usage("only one command can be run: use -c or --, not both");
	if (parser->next == parser->argc)
		return error_usage("a command must follow --");
	while (parser->next < parser->argc)
		vec_push(child, parser->argv[parser->next++]);
	vec_push(child, NULL);
	return NULL;
}

static void choose_command(struct parser *parser)
{
	const struct command *command;

	parser->options->command = command_at(0);
	for (size_t i = 1; parser->argc > 1 && (command = command_at(i)); i++) {
		if (!strcmp(command->name, parser->argv[1])) {
			parser->options->command = command;
			parser->next++;
		}
	}
}

static const char *join_arguments(struct arena *arena, int argc, char *const *argv)
{
	AUTO_BUFFER struct buffer line = {};

	buffer_puts(&line, "ktally");
	for (int i = 1; i < argc; i++) {
		buffer_putc(&line, ' ');
		quote_word(&line, argv[i]);
	}
	return arena_text(arena, line.text, line.len);
}

struct error *options_parse(struct options *options, int argc, char *const *argv)
{
	struct parser parser = { .options = options, .argv = argv, .argc = argc, .next = 1 };

	*options = (struct options){ .top = TOP_DEFAULT };
	options->command_line = join_arguments(&options->arena, argc, argv);
	choose_command(&parser);
	while (parser.next < argc) {
		const char *word = argv[parser.next++];

		if (!strcmp(word, "--"))
			TRY(take_child(&parser));
		else if (text_starts(word, "--"))
			TRY(parse_long(&parser, word));
		else if (word[0] == '-' && word[1])
			TRY(parse_letters(&parser, word));
		else
			vec_push(&options->operands, word);
	}
	return NULL;
}

struct error *choose_text_or_json(const struct options *options, bool *is_json)
{
	*is_json = options->format && !strcmp(options->format->name, "json");
	if (options->child_argv.len)
		return error_usage("ktally %s runs no command, so it takes no --",
				   options->command->name);
	return NULL;
}

void options_release(struct options *options)
{
	vec_release(&options->operands);
	vec_release(&options->child_argv);
	vec_release(&options->events);
	vec_release(&options->syscalls);
	vec_release(&options->programs);
	vec_release(&options->settings);
	vec_release(&options->pids);
	vec_release(&options->tids);
	vec_release(&options->cpus);
	vec_release(&options->outputs);
	vec_release(&options->conditions);
	vec_release(&options->focus);
	vec_release(&options->ignore);
	vec_release(&options->hide);
	vec_release(&options->debuginfo_paths);
	vec_release(&options->source_dirs);
	arena_release(&options->arena);
}
