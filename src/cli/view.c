// SPDX-License-Identifier: MIT
/* What the options make of a recorded profile: its events, its rows, its keys and its lines. */
#include "cli.h"

#include <inttypes.h>
#include <string.h>

static void add_events(struct view *view, const char *list)
{
	for (size_t length;; list += length + 1) {
		length = event_name_length(list);
		vec_push(&view->selection.events, arena_text(&view->arena, list, length));
		if (!list[length])
			return;
	}
}

/* A capture may be from another architecture, so its calls go by their names alone. */
static void add_syscalls(struct view *view, const char *list)
{
	for (char *rest = arena_text(&view->arena, list, strlen(list)); rest;)
		vec_push(&view->selection.syscalls, strsep(&rest, ","));
}

static bool has_patterns(const struct view *view)
{
	return view->selection.focus.len || view->selection.ignore.len ||
	       view->selection.syscalls.len;
}

static bool simplifies(const struct view *view)
{
	return view->simplification.hide.len || view->simplification.folds_recursion;
}

static void warn_of_whole_conditions(const struct view *view)
{
	vec_for_each(condition, &view->options->conditions) {
		if (has_patterns(view) && condition->subject <= SUBJECT_USER)
			log_say(view->log, LOG_WARNING,
				"--fail-if %s is of the whole run: --focus and --ignore do not apply to it",
				condition->text);
	}
}

struct error *view_open(struct view *view, const struct options *options, struct console *console)
{
	*view = (struct view){ .options = options, .log = &console->log };
	if (options->child_argv.len)
		return error_usage("ktally %s runs no command, so it takes no --",
				   options->command->name);
	vec_for_each(list, &options->events)
		add_events(view, *list);
	vec_for_each(list, &options->syscalls)
		add_syscalls(view, *list);
	vec_for_each(pattern, &options->focus)
		TRY(patterns_add(&view->selection.focus, *pattern));
	vec_for_each(pattern, &options->ignore)
		TRY(patterns_add(&view->selection.ignore, *pattern));
	vec_for_each(pattern, &options->hide)
		TRY(patterns_add(&view->simplification.hide, *pattern));
	view->simplification.folds_recursion = options->folds_recursion;
	warn_of_whole_conditions(view);
	return debuginfo_from_options(options, console, &view->debuginfo);
}

void view_release(struct view *view)
{
	vec_release(&view->selection.events);
	vec_release(&view->selection.syscalls);
	patterns_release(&view->selection.focus);
	patterns_release(&view->selection.ignore);
	patterns_release(&view->simplification.hide);
	debuginfo_free(view->debuginfo);
	arena_release(&view->arena);
}

/* A report that had --focus or --ignore keeps the whole run's accounts in a capture. */
static void note_missing_rows(struct view *view, const struct profile *profile)
{
	vec_for_each(table, &profile->tables) {
		uint64_t taken = accounts_samples(&(*table)->accounts, &(*table)->spec);

		if (profile_has_calls(profile) && (*table)->spec.role != ROLE_CALL_TIMES)
			continue;
		if ((*table)->spec.role != ROLE_AGGREGATION && taken > table_samples(*table))
			view->samples_missing += taken - table_samples(*table);
	}
}

static void replace(struct profile **profile, struct profile *next)
{
	if (!next)
		return;
	profile_free(*profile);
	*profile = next;
}

static void simplify(struct view *view, struct profile **profile)
{
	AUTO_BUFFER struct buffer options = {};

	replace(profile, profile_simplify(*profile, &view->simplification));
	buffer_puts(&options, (*profile)->origin.shortened_by ?: "");
	vec_for_each(pattern, &view->options->hide) {
		buffer_puts(&options, options.len ? " --hide " : "--hide ");
		quote_word(&options, *pattern);
	}
	if (view->options->folds_recursion)
		buffer_puts(&options, options.len ? " --fold-recursion" : "--fold-recursion");
	(*profile)->origin.shortened_by = profile_text(*profile, options.text);
}

/* Whether the view is of the time in a capture of `ktally why`, and not of its other events. */
static bool is_of_wall(const struct view *view)
{
	const text_list *events = &view->selection.events;

	return !events->len || (events->len == 1 && !strcmp(events->at[0], "wall"));
}

/* Whether that time is to be given as rows, and not as an answer. */
static bool wants_rows(const struct view *view)
{
	const struct options *options = view->options;

	return view->selection.events.len || options->keys.count || has_patterns(view) ||
	       simplifies(view) || options->command->bit & (IN_DIFF | IN_ANNOTATE) ||
	       (options->command->bit == IN_REPORT && options->operands.len > 1);
}

/* Its conditions are about the threads at work, as its answer is. */
static struct error *judge_findings(const struct view *view, const struct profile *profile)
{
	AUTO(profile_guard) struct profile *table = why_table(profile, true);
	AUTO(profile_guard) struct profile *selected = NULL;
	struct selection selection = view->selection;

	selection.events.len = 0;
	TRY(profile_select(table, &selection, &selected));
	fail_if_add_recorded(view->fail_if, selected);
	return NULL;
}

/* The instruction at which a thread sleeps is not a hot one. */
static struct error *keep_running(struct profile **profile)
{
	struct selection selection = {};
	struct profile *running = NULL;
	struct error *error = patterns_add(&selection.focus, "^running$") ?:
				      profile_select(*profile, &selection, &running);

	patterns_release(&selection.focus);
	replace(profile, running);
	return error;
}

/* Gives the keys to regroup by, if the profile becomes rows. */
static struct error *apply_to_why(struct view *view, struct profile **profile, struct schema *keys)
{
	if (view->fail_if && view->options->conditions.len)
		TRY(judge_findings(view, *profile));
	if (!wants_rows(view))
		return NULL;
	TRY(why_check_keys(keys));
	if (!keys->count && view->options->command->bit != IN_ANNOTATE)
		*keys = (struct schema){ 4, { KEY_EXECNAME, KEY_REASON, KEY_USTACK, KEY_STACK } };
	replace(profile, why_table(*profile, schema_find(keys, KEY_FINDING) >= 0));
	return view->options->command->bit == IN_ANNOTATE ? keep_running(profile) : NULL;
}

struct error *view_apply(struct view *view, struct profile **profile)
{
	const struct options *options = view->options;
	bool is_why = why_can_answer(*profile) && is_of_wall(view);
	struct schema keys = options->keys;
	struct profile *next;

	if (options->command->bit == IN_WHY && !is_why)
		return error_remedy(
			error_new("it is not one whole run of ktally why"),
			"Read it with ktally report, or record again with ktally why -o FILE.ktally.");
	note_missing_rows(view, *profile);
	replace(profile, profile_add_names(*profile, view->debuginfo));
	if (is_why)
		TRY(apply_to_why(view, profile, &keys));
	/* Lines come first only where they bring names to match: those of inlined functions. */
	if ((has_patterns(view) || simplifies(view)) && options->shows_lines)
		replace(profile, profile_add_lines(*profile, view->debuginfo, true));
	if (has_patterns(view) || view->selection.events.len) {
		TRY(profile_select(*profile, &view->selection, &next));
		replace(profile, next);
	}
	if (view->fail_if && !is_why)
		fail_if_add_recorded(view->fail_if, *profile);
	if (simplifies(view))
		simplify(view, profile);
	if (keys.count) {
		TRY(profile_regroup(*profile, &keys, &next));
		replace(profile, next);
	}
	if (why_can_answer(*profile) && (has_patterns(view) || simplifies(view)))
		return error_remedy(error_new("a part of a run of ktally why has no answer"),
				    "For its rows, give -e one event, or add --by.");
	return NULL;
}

struct error *view_apply_for_sum(struct view *view, struct profile **profile, bool by_name)
{
	TRY(view_apply(view, profile));
	/* Only its own origin and addresses lead to the right debug file, and the right namesake. */
	replace(profile, lines_if_wanted(*profile, view->options, view->debuginfo));
	if (by_name)
		replace(profile, profile_by_name(*profile));
	return NULL;
}

bool view_keeps(const struct view *view, const struct profile *profile)
{
	const struct options *options = view->options;

	return !(view->selection.events.len || has_patterns(view) || simplifies(view) ||
		 options->keys.count || options->conditions.len || options->debuginfo_paths.len ||
		 options->uses_debuginfod || lines_are_wanted(profile, options));
}

void view_explain(const struct view *view)
{
	const struct selection *selection = &view->selection;

	if (view->samples_missing)
		log_say(view->log, LOG_WARNING,
			"%" PRIu64
			" of the run's samples are in no row: the capture was written with --focus or --ignore",
			view->samples_missing);
	if (view->simplification.hide.len && !view->simplification.has_hidden)
		log_say(view->log, LOG_WARNING,
			"--hide matched no frame; it sees function and module`function");
	if (!has_patterns(view))
		return;
	log_say(view->log, selection->samples_kept ? LOG_NOTICE : LOG_WARNING,
		"%s kept %" PRIu64 " of %" PRIu64 " samples",
		selection->syscalls.len ? "--syscall" :
		!selection->ignore.len	? "--focus" :
		selection->focus.len	? "--focus and --ignore" :
					  "--ignore",
		selection->samples_kept, selection->samples_seen);
}
