// SPDX-License-Identifier: MIT
/* From flags to a query. */
#include "cli.h"

#include <string.h>

#define LONGEST_COMM 15

static struct error *refuse_operand(const char *word)
{
	struct suggestion suggestion = { .word = word };
	const struct command *command;

	for (size_t i = 1; (command = command_at(i)); i++)
		suggestion_offer(&suggestion, command->name);
	if (suggestion.nearest && !strcmp(suggestion.nearest, word))
		return error_remedy(error_usage("the command '%s' must come first", word),
				    "Write: ktally %s [OPTIONS]. A program to run goes after --.",
				    word);
	if (text_ends(word, ".ktally"))
		return error_remedy(error_usage("unexpected argument '%s'", word),
				    "To read a capture: ktally report %s", word);
	if (!strcmp(word, "help") || !strcmp(word, "version"))
		return error_remedy(error_usage("unknown command '%s'", word), "Try: ktally --%s",
				    word);
	if (suggestion.nearest && suggestion.distance <= 4 && strlen(word) > 3)
		return error_remedy(error_usage("unknown command '%s'", word),
				    "Did you mean 'ktally %s'? A program to run goes after --.",
				    suggestion.nearest);
	return error_remedy(error_usage("unexpected argument '%s'", word),
			    "A program to run goes after --, as in: ktally -- %s", word);
}

static struct error *check_combinations(const struct options *options)
{
	bool has_ids = options->pids.len || options->tids.len;

	if (options->operands.len)
		return refuse_operand(options->operands.at[0]);
	if (options->frequency && options->period)
		return error_remedy(error_usage("-F and --period both set the rate"), "Give one.");
	if (options->whole_system && has_ids)
		return error_usage("-a samples every process, so -p and -t cannot go with it");
	if (options->no_children && !options->child_argv.len && !options->pids.len)
		return error_usage("--no-children needs a command to run, or -p");
	if (options->descendants && !options->pids.len)
		return error_remedy(error_usage("--descendants needs -p"),
				    "A command's descendants are sampled without it.");
	if (options->descendants && options->no_children)
		return error_remedy(
			error_usage("--descendants and --no-children contradict each other"),
			"Give one.");
	if (options->user && !options->child_argv.len)
		return error_remedy(error_usage("--user needs a command to run"),
				    "To see which users the samples belong to, use --by uid.");
	return NULL;
}

static void add_target(struct target *target, const struct options *options, const struct log *log)
{
	vec_for_each(pid, &options->pids)
		vec_push(&target->pids, *pid);
	vec_for_each(tid, &options->tids)
		vec_push(&target->tids, *tid);
	vec_for_each(cpu, &options->cpus)
		vec_push(&target->cpus, *cpu);
	target->comm = options->comm;
	target->cgroup = options->cgroup;
	target->follows_children = !options->no_children;
	target->has_descendants = options->descendants;
	if (options->comm && strlen(options->comm) > LONGEST_COMM)
		log_say(log, LOG_NOTICE,
			"the kernel keeps %d characters of a name: matching '%.*s'", LONGEST_COMM,
			LONGEST_COMM, options->comm);
}

static struct schema default_keys(const struct event *event)
{
	if (event->kind == EVENT_WALL)
		return (struct schema){ 3, { KEY_USTACK, KEY_STACK, KEY_STATE } };
	if (event->kind == EVENT_LOCK_WAIT)
		return (struct schema){ 2, { KEY_LOCK, KEY_FUNC } };
	return (struct schema){ 1 + (event->kind == EVENT_OFF_CPU), { KEY_STACK, KEY_STATE } };
}

static bool has_key_with(const struct options *options, unsigned int traits)
{
	return schema_keys(&options->keys) & keys_with(traits);
}

static void warn_of_misfits(const struct event *event, const struct options *options,
			    const struct log *log)
{
	const struct event_info *info = event_info(event);

	if (options->shows_idle && event_is_hardware(event))
		log_say(log, LOG_WARNING,
			"%s stands still while a CPU is idle, so even with --idle its shares are "
			"not of the whole machine; for those, use cpu-clock",
			event->name);
	if (info->weighs_time && !info->needs_clock && (options->frequency || options->period))
		log_say(log, LOG_NOTICE, "%s times every %s: no rate applies to it", event->name,
			info->is_in_scheduler ? "absence" : "wait");
	if (!info->is_in_scheduler && has_key_with(options, TRAIT_OF_WAIT))
		log_say(log, LOG_WARNING,
			"%s has no reasons or wakers; -e off-cpu and -e wall have", event->name);
}

/* Takes the event, even if it fails. */
static struct error *add_event(struct query *query, struct event *event,
			       const struct options *options, const struct log *log)
{
	struct sampling sampling = {
		.schema = options->keys.count ? options->keys : default_keys(event),
		.depth = options->depth,
		.shows_idle = options->shows_idle,
	};
	size_t probe = query_add_probe(query, event);
	struct event *clock;

	if (has_key_with(options, TRAIT_OF_DATA))
		TRY(event_want_addresses("", event, log));
	event_announce(event, log);
	warn_of_misfits(event, options, log);
	if (!event_info(event)->weighs_time)
		event_set_rate(event, "", options->frequency, options->period, log);
	query_add_sampling(query, probe, &sampling);
	if (!event_info(event)->needs_clock)
		return NULL;
	TRY(event_parse("", "cpu-clock", &clock));
	event_set_rate(clock, "", options->frequency, options->period, log);
	query_add_wall_clock(query, clock);
	return NULL;
}

/* Some keys mean something only with one kind of event. Only a clock runs on in the idle loop. */
static struct error *choose_event(const struct options *options, const struct log *log,
				  struct event **event)
{
	if (has_key_with(options, TRAIT_OF_DATA))
		return event_parse("", "page-faults", event);
	if (has_key_with(options, TRAIT_OF_WAIT | TRAIT_VARIABLE))
		return event_parse("", "off-cpu", event);
	return options->shows_idle ? event_parse("", "cpu-clock", event) :
				     event_default(log, event);
}

/* -e cycles,instructions; but the commas in cpu/event=1,umask=2/ are the event's own. */
size_t event_name_length(const char *list)
{
	bool in_terms = false;
	size_t length = 0;

	for (; list[length] && (in_terms || list[length] != ','); length++)
		in_terms ^= list[length] == '/';
	return length;
}

static struct error *add_event_list(struct query *query, const char *list,
				    const struct options *options, const struct log *log)
{
	for (size_t length;; list += length + 1) {
		AUTO_FREE char *name = text_copy_part(list, length = event_name_length(list));
		struct event *event;

		vec_for_each(other, &query->probes) {
			if (!strcmp((*other)->name, name))
				return error_usage("the event '%s' is given twice", name);
		}
		TRY(event_parse("", name, &event));
		TRY(add_event(query, event, options, log));
		if (!list[length])
			return NULL;
	}
}

struct error *query_target_from_options(struct query *query, const struct options *options,
					const struct log *log)
{
	TRY(check_combinations(options));
	add_target(&query->target, options, log);
	query->max_rows = options->max_stacks;
	vec_for_each(list, &options->syscalls)
		TRY(query_want_syscalls(query, *list));
	return NULL;
}

static struct error *refuse_key_of_calls(enum key_kind kind)
{
	AUTO_BUFFER struct buffer keys = {};
	char *last;

	keys_format(keys_with(TRAIT_SPLITS_CALLS) & ~KEY_BIT(KEY_SYSCALL), &keys);
	last = strrchr(keys.text, ',');
	return error_remedy(error_usage("system calls cannot be split by %s", key_info(kind)->name),
			    "Use %.*s or%s. For stacks, add --syscall NAME.",
			    (int)(last - keys.text), keys.text, last + 1);
}

static struct error *query_for_syscalls(struct query *query, const struct options *options,
					const struct log *log)
{
	struct schema by = {};

	for (size_t i = 0; i < options->keys.count; i++) {
		enum key_kind kind = options->keys.kinds[i];

		if (!(key_info(kind)->traits & TRAIT_SPLITS_CALLS))
			return refuse_key_of_calls(kind);
		if (kind != KEY_SYSCALL) /* it is always a key */
			by.kinds[by.count++] = kind;
	}
	TRY(query_target_from_options(query, options, log));
	return query_add_calls(query, &by, options->frequency, options->depth, log);
}

struct error *query_from_options(struct query *query, const struct options *options,
				 const struct log *log)
{
	struct event *event;

	if (options->command->bit == IN_SYSCALLS)
		return query_for_syscalls(query, options, log);
	if (schema_find(&options->keys, KEY_FINDING) >= 0)
		return error_remedy(error_usage("only ktally why has the key finding"),
				    "Write: ktally why --by finding");
	TRY(query_target_from_options(query, options, log));
	vec_for_each(list, &options->events)
		TRY(add_event_list(query, *list, options, log));
	if (!options->events.len) {
		TRY(choose_event(options, log, &event));
		TRY(add_event(query, event, options, log));
	}
	query_add_helpers(query);
	return NULL;
}
