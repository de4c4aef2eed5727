/* SPDX-License-Identifier: MIT */
/* Fills in the templates beside it at build time, so that they cannot drift from the program. */
#ifndef KTALLY_MANUAL_H
#define KTALLY_MANUAL_H

#include "../src/cli/cli.h"

#define for_each_command(command) \
	for (size_t command##_at_ = 0; ((command) = command_at(command##_at_)); command##_at_++)
#define for_each_option(spec) \
	for (size_t spec##_at_ = 0; ((spec) = option_at(spec##_at_)); spec##_at_++)

/* ---- values.c: what an option's argument can be ---- */

struct choice {
	const char *name, *help;
};

enum value_kind {
	VALUE_ANY,
	VALUE_CHOICE,
	VALUE_CHOICES, /* several, with commas between them */
	VALUE_FILE,
	VALUE_FOLDER,
	VALUE_PID,
	VALUE_USER,
	VALUE_COMMAND,
};

struct values {
	enum value_kind kind;
	VEC(struct choice) choices;
	struct catalog events;
};

void values_of(const char *option, struct values *values);
void values_release(struct values *values);

/* ---- man.c and shells.c: each prints what one placeholder stands for ---- */

void man_heading(void);
void man_synopsis(void);
void man_commands(void);
void man_options(void);
void man_events(void);
void man_keys(void);
void man_formats(void);
void man_examples(void);

void bash_commands(void);
void bash_options(void);
void bash_values(void);

void zsh_commands(void);
void zsh_options(void);
void zsh_choices(void);

#endif
