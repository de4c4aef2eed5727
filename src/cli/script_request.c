// SPDX-License-Identifier: MIT
/* From the command line to what a D program is compiled from. */
#include "cli.h"

#include <errno.h>
#include <unistd.h>

bool options_want_script(const struct options *options)
{
	return options->programs.len || options->lists_probes || options->settings.len;
}

static struct error *check_combinations(const struct options *options)
{
	const struct {
		bool is_given;
		const char *flag, *instead;
	} conflicts[] = {
		{ options->events.len, "-e",
		  "Name the event in a probe: cpc:::cycles-all-1000000." },
		{ options->frequency, "-F", "The rate is part of the probe's name: profile-997." },
		{ options->period, "--period",
		  "It is part of the probe's name: cpc:::cycles-all-1000000." },
		{ options->keys.count, "--by",
		  "Keys go in the program: @[execname, stack()] = count();" },
		{ options->syscalls.len, "--syscall", "Use a probe such as syscall::read:entry." },
		{ options->tids.len, "-t", "Use a predicate: /tid == 4242/." },
		{ options->conditions.len, "--fail-if", "Set the status with exit(3)." },
		{ options->descendants, "--descendants", "Use a predicate: /progenyof($target)/." },
		{ options->no_children, "--no-children", "Use a predicate: /pid == $target/." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++) {
		if (conflicts[i].is_given)
			return error_remedy(
				error_usage("%s does not go with a D program", conflicts[i].flag),
				"%s", conflicts[i].instead);
	}
	if (!options->programs.len && !options->lists_probes)
		return error_remedy(error_usage("-x needs a D program"), "Give one with -n or -s.");
	if (options->lists_probes && (options->format || options->outputs.len))
		return error_remedy(error_usage("-l takes neither -f nor -o"),
				    "Redirect its output with >.");
	if (options->user && !options->child_argv.len)
		return error_usage("--user needs a command to run");
	return NULL;
}

static struct error *read_script(struct script_source *source, struct arena *arena)
{
	AUTO_CLOSE int fd = file_open(source->path);
	char *text = arena_alloc(arena, LONGEST_SCRIPT + 1);
	ssize_t size = fd < 0 ? -1 : 0;

	/* One byte past the limit is enough for the compiler to refuse it. */
	source->text = text;
	while (size >= 0 &&
	       (size = read(fd, text + source->size, LONGEST_SCRIPT + 1 - source->size)) > 0)
		source->size += size;
	if (size >= 0)
		return NULL;
	return error_remedy(error_system(errno, "cannot read %s", source->path),
			    "-s takes a file. A program's own text goes after -n.");
}

struct error *script_request_from_options(struct script_request *request, struct options *options,
					  const struct log *log)
{
	*request = (struct script_request){
		.arguments = options->operands,
		.settings = options->settings,
		.is_quiet = options->quiet,
		.depth = options->depth,
		.top = options->top == TOP_DEFAULT ? 0 : options->top,
		.root = "",
		.log = log,
	};
	TRY(check_combinations(options));
	vec_for_each(given, &options->programs) {
		struct script_source *source = vec_push(&request->sources, *given);

		if (source->path)
			TRY(read_script(source, &options->arena));
	}
	return NULL;
}

/* -c and -p select nothing. They set $target, and the run ends when that has exited. */
struct error *script_choose_target(struct run *run, struct script_request *request)
{
	const struct options *options = run->options;
	struct target *target = &run->query.target;

	target->comm = options->comm;
	target->cgroup = options->cgroup;
	vec_for_each(cpu, &options->cpus)
		vec_push(&target->cpus, *cpu);
	run->query.max_rows = options->max_stacks;

	TRY(watch_open(&run->watch, &(struct target){ .pids = options->pids }));
	run->has_watch = options->pids.len;
	TRY(run_prepare_command(run, true));
	target->keeps_others = run->child.pid != 0;
	target->progenitor = options->pids.len ? (int)options->pids.at[0] : 0;
	request->target = options->pids.len ? (int)options->pids.at[0] : run->child.pid;
	return NULL;
}
