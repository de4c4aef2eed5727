// SPDX-License-Identifier: MIT
/* Every command and option. Parsing and --help both come from here. */
#include "cli.h"
#include "wire_plan.h"

#include <string.h>

static void *member_of(const struct option_spec *spec, struct options *options)
{
	return (char *)options + spec->member;
}

/* Each of these stores an option's value in the member that its row of the table names. */
#define SETTER(name)                                                                       \
	static struct error *name(const struct option_spec *spec, struct options *options, \
				  const char *value)

SETTER(set_flag)
{
	*(bool *)member_of(spec, options) = true;
	return NULL;
}

SETTER(set_text)
{
	const char **text = member_of(spec, options);

	if (*text)
		return error_usage("it can be given only once");
	*text = value;
	return *value ? NULL : error_usage("its value is empty");
}

SETTER(add_text)
{
	vec_push((text_list *)member_of(spec, options), value);
	return *value ? NULL : error_usage("its value is empty");
}

SETTER(set_number)
{
	return parse_number(value, spec->min, spec->max, member_of(spec, options));
}

SETTER(set_time)
{
	return parse_duration(value, member_of(spec, options));
}

SETTER(set_moment)
{
	struct moment *moment = member_of(spec, options);

	*moment = (struct moment){ .is_set = true, .is_absolute = strpbrk(value, ":-") != NULL };
	if (moment->is_absolute)
		return parse_date(value, &moment->ns);
	return !strcmp(value, "0") || !strcmp(value, "0s") ? NULL :
							     parse_duration(value, &moment->ns);
}

SETTER(add_ids)
{
	AUTO_FREE char *copy = text_copy(value);
	char *rest = NULL;
	uint64_t id;

	/* Blanks and newlines too, for -p "$(pidof NAME)". */
	for (char *word = strtok_r(copy, ", \n", &rest); word;
	     word = strtok_r(NULL, ", \n", &rest)) {
		struct error *error = parse_number(word, 1, INT32_MAX, &id);

		if (error)
			return error_remedy(error, "To choose tasks by name, use --comm.");
		vec_push((number_list *)member_of(spec, options), id);
	}
	return value[strspn(value, ", \n")] ? NULL : error_usage("its value is empty");
}

key_set command_keys(const struct command *command)
{
	if (command->bit == IN_SYSCALLS)
		return keys_with(TRAIT_SPLITS_CALLS);
	return command->bit == IN_SAMPLE ? ~KEY_BIT(KEY_FINDING) : ALL_KEYS;
}

SETTER(add_keys)
{
	return schema_parse(value, command_keys(options->command), &options->keys);
}

SETTER(add_condition)
{
	struct condition *condition = vec_push(&options->conditions, (struct condition){});

	TRY(condition_parse(value, &options->arena, condition));
	if (condition->subject != SUBJECT_FINDING)
		return NULL;
	if (options->command->bit & (IN_WHY | IN_REPORT))
		return why_check_kind(condition->name);
	return error_remedy(error_usage("only ktally why has findings"),
			    "Write: ktally why --fail-if '%s'", value);
}

SETTER(set_cpus)
{
	return options->cpus.len ? error_usage("it can be given only once") :
				   cpu_list_parse(value, &options->cpus);
}

SETTER(set_format)
{
	return command_format_by_name(options->command, value, &options->format);
}

SETTER(set_color)
{
	static const char *const choices[] = { "auto", "always", "never" };

	for (options->color = 0; options->color < ARRAY_SIZE(choices); options->color++) {
		if (!strcmp(value, choices[options->color]))
			return NULL;
	}
	return error_usage("'%s' is not auto, always or never", value);
}

SETTER(add_program)
{
	vec_push(&options->programs,
		 spec->letter == 's' ?
			 (struct script_source){ .path = value } :
			 (struct script_source){ .text = value, .size = strlen(value) });
	return NULL;
}

SETTER(set_child)
{
	if (*value && !value[strspn(value, "0123456789")])
		return error_remedy(error_usage("it takes a command, not a count"),
				    "For one sample every %s events, use --period %s.", value,
				    value);
	if (options->child_argv.len)
		return error_usage("only one command can be run");
	TRY(split_words(value, &options->arena, &options->child_argv));
	if (!options->child_argv.len)
		return error_usage("its value is empty");
	vec_push(&options->child_argv, NULL);
	return NULL;
}

#define IN_READERS (IN_REPORT | IN_DIFF)

#define AT(name) .member = offsetof(struct options, name)
#define FLAG(name) .apply = set_flag, AT(name)
#define TEXT(name) .apply = set_text, AT(name)
#define TEXTS(name) .apply = add_text, AT(name)
#define TIME(name) .apply = set_time, AT(name)
#define IDS(name) .apply = add_ids, AT(name)
#define NUMBER(name, least, most) .apply = set_number, AT(name), .min = (least), .max = (most)

/* clang-format off */
static const struct option_spec option_specs[] = {
	{ 'e', "event", "EVENT", "what to sample; repeatable (default: cycles, else cpu-clock)",
	  IN_SAMPLE | IN_TOP, TEXTS(events), .section = "What to count" },
	{ 'F', "frequency", "HZ", "samples a second on each CPU (default: 997)",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP, NUMBER(frequency, 1, INT32_MAX) },
	{ 'F', "frequency", "HZ", "samples a second on each CPU (default: 97, or 199 in a short run)",
	  IN_WHY, NUMBER(frequency, 1, INT32_MAX) },
	{ 0, "period", "N", "one sample every N events",
	  IN_SAMPLE | IN_TOP, NUMBER(period, 1, INT64_MAX) },
	{ 'k', "by", "KEY,...", "what tells rows apart (default: stack)",
	  IN_SAMPLE, .apply = add_keys },
	{ 'k', "by", "KEY,...", "split the calls by file, errno or lock, by task or cgroup, or by CPU",
	  IN_SYSCALLS, .apply = add_keys },
	{ 'k', "by", "KEY,...", "instead of the answer, its time by these keys; one of them is finding",
	  IN_WHY, .apply = add_keys },
	{ 'e', "event", "EVENT", "only this one of the events that were recorded; repeatable",
	  IN_READERS | IN_ANNOTATE, TEXTS(events) },
	{ 'k', "by", "KEY,...", "regroup by keys that were recorded, follow from one, or are host",
	  IN_READERS, .apply = add_keys },
	{ 0, "focus", "REGEX", "only rows with a function, module or name that matches; repeatable",
	  IN_READERS | IN_ANNOTATE, TEXTS(focus) },
	{ 0, "ignore", "REGEX", "leave out such rows; repeatable",
	  IN_READERS | IN_ANNOTATE, TEXTS(ignore) },
	{ 0, "hide", "REGEX", "take such frames out of stacks, and keep their samples; repeatable",
	  IN_READERS, TEXTS(hide) },
	{ 0, "fold-recursion", NULL, "show calls that repeat themselves once",
	  IN_READERS, FLAG(folds_recursion) },
	{ 0, "syscall", "NAME,...", "only these system calls",
	  IN_READERS, TEXTS(syscalls) },
	{ 0, "depth", "N", "frames to keep in each stack",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP, NUMBER(depth, 1, KT_MAX_FRAMES) },
	{ 0, "idle", NULL, "include the idle loop; the default event is then cpu-clock",
	  IN_SAMPLE | IN_TOP, FLAG(shows_idle) },
	{ 0, "max-stacks", "N", "rows that each CPU holds between two drains",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP | IN_WHY, NUMBER(max_stacks, 1, 2000000) },

	{ 'n', "program", "'PROGRAM'", "run this D program; repeatable",
	  IN_SAMPLE, .apply = add_program, .section = "D" },
	{ 's', "script", "FILE", "run the D program in this file; other arguments are $1, $2...",
	  IN_SAMPLE, .apply = add_program },
	{ 'x', "option", "SETTING", "NAME or NAME=VALUE, as after #pragma D option",
	  IN_SAMPLE, TEXTS(settings) },
	{ 'l', "probes", NULL, "list the probes, or those that -n matches",
	  IN_SAMPLE, FLAG(lists_probes) },

	{ 'p', "pid", "PID,...", "these processes, and children that they start",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP, IDS(pids), .section = "Where" },
	{ 'p', "pid", "PID,...", "these processes, and all their children",
	  IN_WHY, IDS(pids) },
	{ 't', "tid", "TID,...", "these threads",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP | IN_WHY, IDS(tids) },
	{ 0, "comm", "NAME", "tasks of this name",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP | IN_WHY, TEXT(comm) },
	{ 0, "cgroup", "PATH", "tasks in this cgroup, or below it",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP | IN_WHY, TEXT(cgroup) },
	{ 0, "syscall", "NAME,...", "only while in these system calls",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP, TEXTS(syscalls) },
	{ 'C', "cpus", "LIST", "these CPUs, as in 0-3,8",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP, .apply = set_cpus },
	{ 'c', "command", "'COMMAND'", "run this; the same as -- COMMAND",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP | IN_WHY, .apply = set_child },
	{ 'a', "all", NULL, "the whole system, while COMMAND runs",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP | IN_WHY, FLAG(whole_system) },
	{ 0, "descendants", NULL, "with -p: the children that it already has, too",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP | IN_WHY, FLAG(descendants) },
	{ 0, "no-children", NULL, "leave out the children of COMMAND or PID",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP | IN_WHY, FLAG(no_children) },
	{ 0, "user", "NAME", "run COMMAND as this user",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP | IN_WHY, TEXT(user) },

	{ 'd', "duration", "TIME", "stop after 10, 10s, 250ms, 2m, 1.5h...",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP | IN_WHY, TIME(duration_ns), .section = "When" },
	{ 'i', "interval", "TIME", "report each interval on its own",
	  IN_SAMPLE | IN_SYSCALLS | IN_TOP, TIME(interval_ns) },
	{ 'i', "interval", "TIME", "add the recorded intervals up into periods of this length",
	  IN_REPORT, TIME(interval_ns) },
	{ 0, "from", "TIME", "only intervals from 90s into a capture, or from 2025-03-01T14:30Z",
	  IN_READERS | IN_ANNOTATE, .apply = set_moment, AT(from) },
	{ 0, "to", "TIME", "only intervals until then",
	  IN_READERS | IN_ANNOTATE, .apply = set_moment, AT(to) },
	{ 0, "sum", NULL, "add a capture's intervals up into one report",
	  IN_REPORT, FLAG(wants_sum) },
	{ 0, "normalize", "BY", "compare by time (the default), by share, or none: as counted",
	  IN_DIFF, TEXT(basis) },

	{ 'L', "lines", NULL, "add file:line and inlined functions to every frame",
	  IN_SAMPLE | IN_SYSCALLS | IN_REPORT, FLAG(shows_lines), .section = "Source lines" },
	{ 0, "debuginfo", "PATH", "a debug file, or a folder to search; repeatable",
	  IN_SAMPLE | IN_SYSCALLS | IN_RESOLVE | IN_DOCTOR | IN_READERS | IN_ANNOTATE | IN_WHY, TEXTS(debuginfo_paths) },
	{ 0, "debuginfod", NULL, "download debug files from DEBUGINFOD_URLS",
	  IN_SAMPLE | IN_SYSCALLS | IN_RESOLVE | IN_DOCTOR | IN_READERS | IN_ANNOTATE | IN_WHY, FLAG(uses_debuginfod) },
	{ 0, "source-dir", "DIR", "where a source tree is now; repeatable",
	  IN_SAMPLE | IN_READERS | IN_ANNOTATE, TEXTS(source_dirs) },
	{ 0, "unfold", NULL, "show cold instructions too",
	  IN_ANNOTATE, FLAG(shows_cold) },
	{ 0, "kallsyms", "FILE", "another machine's /proc/kallsyms or System.map",
	  IN_RESOLVE, TEXT(kallsyms) },

	{ 'f', "format", "NAME", "how to write the report",
	  IN_SAMPLE | IN_SYSCALLS | IN_LIST | IN_RESOLVE | IN_DOCTOR | IN_READERS | IN_WHY, .apply = set_format, .section = "Output" },
	{ 'o', "output", "FILE", "write here, in the format of its ending; repeatable",
	  IN_SAMPLE | IN_SYSCALLS | IN_READERS | IN_WHY, TEXTS(outputs) },
	{ 0, "keep", "N", "with the time in a name, as in -o %F-%H.json: keep N such files",
	  IN_SAMPLE | IN_SYSCALLS | IN_REPORT, NUMBER(keep, 1, 100000) },
	{ 0, "fail-if", "CONDITION", "exit 3 if 'kernel>50%', 'func:NAME>10%', 'lost>0'...; repeatable",
	  IN_SAMPLE | IN_SYSCALLS | IN_REPORT, .apply = add_condition },
	{ 0, "fail-if", "CONDITION", "exit 3 if 'finding:KIND>20%', 'kernel>50%'...; repeatable",
	  IN_WHY, .apply = add_condition },
	{ 0, "top", "N", "keep N rows and sum the rest; 0 keeps all",
	  IN_SAMPLE | IN_SYSCALLS | IN_READERS | IN_ANNOTATE | IN_WHY, NUMBER(top, 0, INT32_MAX) },
	{ 0, "reverse", NULL, "in trees and graphs: running functions first, then callers",
	  IN_SAMPLE | IN_SYSCALLS | IN_READERS, FLAG(is_reversed) },
	{ 0, "color", "WHEN", "auto, always or never",
	  IN_ALL, .apply = set_color },
	{ 'q', "quiet", NULL, "no notices and no summary",
	  IN_ALL, FLAG(quiet) },
	{ 'v', "verbose", NULL, "more detail, with libbpf's log",
	  IN_ALL, FLAG(verbose) },
	{ 'h', "help", NULL, "this text",
	  IN_ALL, FLAG(wants_help) },
	{ 0, "version", NULL, "ktally's version",
	  IN_ALL, FLAG(wants_version) },
};

static const struct command commands[] = {
	{ NULL, IN_SAMPLE, "[OPTIONS] [-- COMMAND [ARG...]]",
	  "sample, aggregate, print", sample_run },
	{ "why", IN_WHY, "[OPTIONS] [-- COMMAND | FILE...]",
	  "what makes it slow, on one screen", why_run },
	{ "syscalls", IN_SYSCALLS, "[OPTIONS] [-- COMMAND]",
	  "a program's time in the kernel, call by call", sample_run },
	{ "top", IN_TOP, "[OPTIONS] [-- COMMAND]",
	  "a live view", top_run },
	{ "report", IN_REPORT, "FILE... [OPTIONS]",
	  "print, regroup, convert or merge captures", report_run },
	{ "diff", IN_DIFF, "OLD NEW [OPTIONS]",
	  "what grew and what shrank", diff_run },
	{ "annotate", IN_ANNOTATE, "FILE [FUNCTION]",
	  "source and assembly, with the samples beside them", annotate_run },
	{ "list", IN_LIST, "[PATTERN]",
	  "events that this machine can sample", list_run },
	{ "resolve", IN_RESOLVE, "[ADDRESS | FUNC+OFF]...",
	  "names and lines; without arguments, a filter", resolve_run },
	{ "doctor", IN_DOCTOR, "[MODULE]",
	  "what works here, what does not, and the fix", doctor_run },
};
/* clang-format on */

const struct option_spec *option_at(size_t index)
{
	return index < ARRAY_SIZE(option_specs) ? &option_specs[index] : NULL;
}

const struct command *command_at(size_t index)
{
	return index < ARRAY_SIZE(commands) ? &commands[index] : NULL;
}
