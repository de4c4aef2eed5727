// SPDX-License-Identifier: MIT
/* Copies a template from standard input, and replaces each line that is a @PLACEHOLDER@. */
#include "manual.h"

#include <string.h>

static const struct {
	const char *line;
	void (*print)(void);
} placeholders[] = {
	{ "@MAN_HEADING@\n", man_heading },	{ "@MAN_SYNOPSIS@\n", man_synopsis },
	{ "@MAN_COMMANDS@\n", man_commands },	{ "@MAN_OPTIONS@\n", man_options },
	{ "@MAN_EVENTS@\n", man_events },	{ "@MAN_KEYS@\n", man_keys },
	{ "@MAN_FORMATS@\n", man_formats },	{ "@MAN_EXAMPLES@\n", man_examples },
	{ "@BASH_COMMANDS@\n", bash_commands }, { "@BASH_OPTIONS@\n", bash_options },
	{ "@BASH_VALUES@\n", bash_values },	{ "@ZSH_COMMANDS@\n", zsh_commands },
	{ "@ZSH_OPTIONS@\n", zsh_options },	{ "@ZSH_CHOICES@\n", zsh_choices },
};

static bool fill(const char *line)
{
	for (size_t i = 0; i < ARRAY_SIZE(placeholders); i++) {
		if (!strcmp(line, placeholders[i].line)) {
			placeholders[i].print();
			return true;
		}
	}
	return false;
}

int main(void)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stdin) > 0) {
		if (*line != '@') {
			fputs(line, stdout);
		} else if (!fill(line)) {
			fprintf(stderr, "fill: unknown placeholder %s", line);
			return STATUS_FAILED;
		}
	}
	return error_discard(flush_stdout()) ? STATUS_FAILED : STATUS_OK;
}
