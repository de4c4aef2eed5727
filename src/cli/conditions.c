// SPDX-License-Identifier: MIT
/* Sets --fail-if up, and warns of a misspelt name in it, which would never fail. */
#include "cli.h"
#include "ksym.h"

#include <string.h>

#define LENGTH_SLACK 3 /* a name whose length differs by more is not worth comparing */

static void check_syscall_name(const struct condition *condition, const struct log *log)
{
	const char *name = condition->name;

	/* Labels such as [page fault], and calls newer than this build. */
	if (strchr("[0123456789", *name))
		return;
	if (strcmp(syscall_nearest(name), name) != 0)
		log_say(log, LOG_WARNING,
			"--fail-if %s: no system call is named '%s'; did you mean '%s'?",
			condition->text, name, syscall_nearest(name));
}

static const char *nearest_name(const struct condition *condition, const struct symtab *symtab)
{
	struct suggestion suggestion = { .word = condition->name };
	size_t length = strlen(condition->name);
	const char *last = NULL;

	vec_for_each(symbol, &symtab->symbols) {
		const char *name =
			condition->subject == SUBJECT_MOD ? symbol->module : symbol->name;

		if (name && name != last && strlen(name) + LENGTH_SLACK >= length &&
		    strlen(name) <= length + LENGTH_SLACK)
			suggestion_offer(&suggestion, name);
		last = name;
	}
	return suggestion.nearest;
}

static void check_code_name(const struct condition *condition, bool is_of_this_kernel,
			    const struct log *log)
{
	AUTO(symtab_release) struct symtab symtab = {};
	AUTO_BUFFER struct buffer hint = {};
	const char *nearest;

	if (!is_of_this_kernel || error_discard(kallsyms_read("/proc/kallsyms", &symtab))) {
		log_say(log, LOG_WARNING,
			"--fail-if %s: no sample is in '%s', and the kernel's names are not at hand "
			"to check its spelling",
			condition->text, condition->name);
		return;
	}
	vec_for_each(symbol, &symtab.symbols) {
		if (condition_names(condition, symbol->module, symbol->name))
			return;
	}
	nearest = nearest_name(condition, &symtab);
	if (nearest && strcmp(nearest, condition->name) != 0)
		buffer_printf(&hint, "; did you mean '%s'?", nearest);
	if (condition->subject == SUBJECT_MOD)
		log_say(log, LOG_WARNING, "--fail-if %s: no module '%s' is loaded%s",
			condition->text, condition->name, buffer_text(&hint));
	else
		log_say(log, LOG_WARNING,
			"--fail-if %s: %s has no function '%s', or it is always inlined%s",
			condition->text, condition->module ?: "the kernel", condition->name,
			buffer_text(&hint));
}

struct fail_if fail_if_from_options(const struct options *options, const struct log *log)
{
	vec_for_each(condition, &options->conditions) {
		if (condition->subject == SUBJECT_SYSCALL)
			check_syscall_name(condition, log);
	}
	return (struct fail_if){ .conditions = &options->conditions,
				 .log = log,
				 .has_intervals = options->interval_ns != 0,
				 .is_live = options->command->bit != IN_REPORT,
				 .check_name = check_code_name };
}

struct named_log {
	const struct log *log;
	const char *name;
};

static void say_with_name(void *context, enum log_level level, const char *message)
{
	const struct named_log *named = context;

	log_say(named->log, level, "%s: %s", named->name, message);
}

/* As one of a series, a short run would be judged together with the one before. */
int judge_alone(struct fail_if *fail_if, const char *name)
{
	const struct log *log = fail_if->log;
	struct log named = { say_with_name, &(struct named_log){ log, name }, log->level };
	enum fail_if_outcome outcome;

	fail_if->log = &named;
	fail_if_judge(fail_if, &fail_if->fresh);
	outcome = fail_if_finish(fail_if);
	fail_if->log = log;
	fail_if_release(fail_if);
	return (int)outcome;
}

struct error *query_add_keys_of_conditions(struct query *query, const condition_list *conditions)
{
	role_set roles = 0;

	vec_for_each(spec, &query->aggregations)
		roles |= ROLE_BIT(spec->role);
	vec_for_each(condition, conditions) {
		enum key_kind kind = condition_key(condition);

		for (size_t i = 0; kind != KEY_KINDS && i < query->aggregations.len; i++) {
			if (condition_is_about(condition, roles, query->aggregations.at[i].role))
				TRY(query_add_hidden_key(query, i, kind));
		}
	}
	return NULL;
}
