/* SPDX-License-Identifier: MIT */
/* What was asked, and the tables of commands and options that parsing and help both read. */
#ifndef KTALLY_CLI_OPTIONS_H
#define KTALLY_CLI_OPTIONS_H

#include "condition.h"
#include "drun.h"
#include "report.h"

/* ---- options.c and option_table.c ---- */

enum color_choice {
	COLOR_AUTO,
	COLOR_ALWAYS,
	COLOR_NEVER,
};

/* A time by the calendar, or since a capture began. */
struct moment {
	bool is_set, is_absolute;
	uint64_t ns;
};

struct options {
	const struct command *command;
	const char *command_line;
	text_list operands;
	text_list child_argv; /* ends in NULL, or is empty */

	text_list events;
	uint64_t frequency, period;
	struct schema keys;
	uint64_t depth, max_stacks;
	bool shows_idle;
	text_list syscalls;

	VEC(struct script_source) programs; /* a file's has only its path */
	text_list settings;
	bool lists_probes;

	number_list pids, tids;
	const char *comm, *cgroup, *user;
	cpu_list cpus;
	bool whole_system, no_children, descendants;

	uint64_t duration_ns, interval_ns;
	const struct format *format;
	text_list outputs;
	uint64_t top;
	bool is_reversed;
	uint64_t keep;
	condition_list conditions;

	text_list focus, ignore, hide;
	bool folds_recursion;
	struct moment from, to;
	bool wants_sum;
	const char *basis;

	bool shows_lines, uses_debuginfod;
	text_list debuginfo_paths;
	const char *kallsyms;
	text_list source_dirs;
	bool shows_cold;

	enum color_choice color;
	bool quiet, verbose, wants_help, wants_version;
	struct arena arena;
};

/* A bit for each command, so that an option can say which take it. */
enum command_bit {
	IN_SAMPLE = 1 << 0,
	IN_LIST = 1 << 1,
	IN_REPORT = 1 << 2,
	IN_DIFF = 1 << 3,
	IN_ANNOTATE = 1 << 4,
	IN_WHY = 1 << 5,
	IN_SYSCALLS = 1 << 6,
	IN_TOP = 1 << 7,
	IN_RESOLVE = 1 << 8,
	IN_DOCTOR = 1 << 9,
	IN_ALL = 0xffff,
};

struct console;

/* Sets *status only where that is not STATUS_OK, or the error's own. */
typedef struct error *command_fn(struct options *options, struct console *console, int *status);

struct command {
	const char *name; /* NULL for plain ktally */
	enum command_bit bit;
	const char *synopsis, *help;
	command_fn *run;
};

struct option_spec {
	char letter; /* 0 for none */
	const char *name;
	const char *argument; /* NULL for none */
	const char *help;
	unsigned int commands;
	struct error *(*apply)(const struct option_spec *spec, struct options *options,
			       const char *value);
	size_t member; /* the offset in struct options of what `apply` sets */
	uint64_t min, max;
	const char *section; /* the heading in --help that this option begins */
};

const struct command *command_at(size_t index); /* NULL past the last */
const struct option_spec *option_at(size_t index); /* likewise */
key_set command_keys(const struct command *command); /* those that its --by takes */
MUST_CHECK struct error *options_parse(struct options *options, int argc, char *const *argv);
void options_release(struct options *options);
/* For a command that runs nothing, and writes something other than a profile. */
MUST_CHECK struct error *choose_text_or_json(const struct options *options, bool *is_json);
/* Splits as a shell would, but expands nothing. */
MUST_CHECK struct error *split_words(const char *line, struct arena *arena, text_list *words);
void quote_word(struct buffer *line, const char *word);

/* ---- help.c ---- */

struct example {
	enum command_bit command;
	const char *line, *help;
};

const struct example *example_at(size_t index); /* NULL past the last */
void print_help(const struct command *command);

#endif
