// SPDX-License-Identifier: MIT
/* What an option's argument can be: from the program's tables, or else by its name in --help. */
#include "manual.h"

#include <string.h>

static void add_events(struct values *values)
{
	catalog_add_common(&values->events);
	vec_for_each(event, &values->events.entries)
		vec_push(&values->choices, (struct choice){ event->name, event->help });
}

static void add_keys(struct values *values)
{
	for (enum key_kind kind = 0; kind < KEY_KINDS; kind++) {
		const struct key_info *key = key_info(kind);

		if (key->help)
			vec_push(&values->choices, (struct choice){ key->name, key->help });
	}
}

static void add_formats(struct values *values)
{
	const struct format *format;

	for (size_t i = 0; (format = format_at(i)); i++)
		vec_push(&values->choices, (struct choice){ format->name, format->help });
}

static void add_colors(struct values *values)
{
	vec_push(&values->choices, (struct choice){ "auto", "on a terminal" });
	vec_push(&values->choices, (struct choice){ "always", "in a pipe too" });
	vec_push(&values->choices, (struct choice){ "never", "plain text" });
}

static void add_bases(struct values *values)
{
	vec_push(&values->choices, (struct choice){ "time", "for each second" });
	vec_push(&values->choices, (struct choice){ "share", "as parts of the whole" });
	vec_push(&values->choices, (struct choice){ "none", "as counted" });
}

static const struct {
	const char *option, *argument; /* either one selects the row */
	enum value_kind kind;
	void (*add)(struct values *values);
} rules[] = {
	{ .option = "event", .kind = VALUE_CHOICES, .add = add_events },
	{ .option = "by", .kind = VALUE_CHOICES, .add = add_keys },
	{ .option = "format", .kind = VALUE_CHOICE, .add = add_formats },
	{ .option = "color", .kind = VALUE_CHOICE, .add = add_colors },
	{ .option = "normalize", .kind = VALUE_CHOICE, .add = add_bases },
	{ .option = "user", .kind = VALUE_USER },
	{ .option = "command", .kind = VALUE_COMMAND },
	{ .argument = "PID,...", .kind = VALUE_PID },
	{ .argument = "FILE", .kind = VALUE_FILE },
	{ .argument = "PATH", .kind = VALUE_FILE },
	{ .argument = "DIR", .kind = VALUE_FOLDER },
};

static const char *argument_of(const char *option)
{
	const struct option_spec *spec;

	for_each_option(spec) {
		if (!strcmp(spec->name, option))
			return spec->argument ?: "";
	}
	return "";
}

void values_of(const char *option, struct values *values)
{
	*values = (struct values){ .kind = VALUE_ANY };
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (text_compare(rules[i].option, option) &&
		    text_compare(rules[i].argument, argument_of(option)))
			continue;
		values->kind = rules[i].kind;
		if (rules[i].add)
			rules[i].add(values);
		return;
	}
}

void values_release(struct values *values)
{
	vec_release(&values->choices);
	catalog_release(&values->events);
}
