// SPDX-License-Identifier: MIT
/* A script's sources, the passes in order, and the messages about its run. */
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void add_source(struct script *script, const struct script_source *given)
{
	char *text = arena_text(&script->arena, given->text, given->size), *to = text;
	const char *name = given->path ?: "the program";

	if (given->size > LONGEST_SCRIPT)
		refuse_for(
			script, NULL,
			error_new("%s is longer than the limit of %d bytes", name, LONGEST_SCRIPT));
	if (strlen(text) != given->size)
		refuse_for(
			script, NULL,
			error_remedy(error_new("%s has NUL bytes: it is UTF-16, or not text", name),
				     "Save it as UTF-8."));
	for (const char *from = text_skip_mark(text); *from; from++) {
		if (!text_starts(from, "\r\n"))
			*to++ = (char)(*from == '\r' ? '\n' : *from);
	}
	*to = '\0';
	vec_push(&script->sources, (struct source){ .path = given->path, .text = text });
}

struct script *script_parse(const struct script_request *request, struct query *query,
			    bool only_lists)
{
	struct script *script = NEW(struct script);

	script->request = *request;
	script->query = query;
	script->only_lists = only_lists;
	script->argument_is_used = arena_alloc(&script->arena, request->arguments.len + 1);
	script->settings = (struct script_settings){
		.quiet = request->is_quiet,
		.stackframes = request->depth,
		.ustackframes = request->depth,
		.layout = { .indent = DTRACE_INDENT, .top = request->top },
		.log = request->log,
	};
	vec_for_each(setting, &request->settings)
		apply_setting(script, NULL, *setting);
	vec_for_each(source, &request->sources)
		add_source(script, source);
	vec_for_each(source, &script->sources)
		parse_source(script, source);
	check_arguments_are_used(script);
	return script;
}

struct error *script_compile(const struct script_request *request, struct query *query,
			     struct script **result)
{
	AUTO(script_guard) struct script *script = script_parse(request, query, false);

	if (!query->probes.len)
		refuse(script, script->sources.at[0].text,
		       "A clause is a probe and its actions: profile-997 { @[stack()] = count(); }",
		       "the program has no probes");
	if (!script->error)
		check_script(script);
	if (!script->error)
		lower_script(script);
	if (script->error)
		return TAKE(script->error);
	*result = TAKE(script);
	return NULL;
}

void script_free(struct script *script)
{
	if (!script)
		return;
	error_free(script->error);
	vec_release(&script->sources);
	vec_release(&script->descriptions);
	vec_release(&script->clauses);
	vec_release(&script->variables);
	vec_release(&script->feeders);
	vec_release(&script->inlines);
	vec_release(&script->call_sets);
	arena_release(&script->arena);
	free(script);
}

const struct script_settings *script_settings(const struct script *script)
{
	return &script->settings;
}

void script_announce(const struct script *script)
{
	vec_for_each(source, &script->sources) {
		if (!script->settings.quiet && source->first_description)
			log_say(script->request.log, LOG_NOTICE, "%s '%s' matched %zu probe%s",
				source->path ? "script" : "description",
				source->path ?: source->first_description, source->matches,
				plural(source->matches));
	}
}

void script_report_runtime_errors(const struct script *script, const struct runtime_errors *errors)
{
	const struct log *log = script->request.log;
	AUTO_BUFFER struct buffer place = {};

	if (errors->faults) {
		const struct action *action = errors->last_faulty->owner;

		format_place(script, action->at, &place);
		log_say(log, LOG_WARNING,
			"%" PRIu64 " error%s: division by zero, last at %s; each ended its clause",
			errors->faults, plural(errors->faults), place.text);
	}
	if (errors->dropped_records)
		log_say(log, LOG_WARNING,
			"%" PRIu64 " drop%s: actions came faster than they could be printed; "
			"narrow the predicate, or aggregate instead",
			errors->dropped_records, plural(errors->dropped_records));
	for (enum loss loss = 0; loss < LOSS_KINDS; loss++) {
		if (errors->lost[loss])
			log_say(log, LOG_WARNING, "%" PRIu64 " firing%s lost because %s; %s",
				errors->lost[loss], plural(errors->lost[loss]),
				loss_info(loss)->cause, loss_info(loss)->remedy);
	}
}
