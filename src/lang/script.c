// SPDX-License-Identifier: MIT
/* A script's sources, the passes in order, and the messages about its run. */
#include "internal.h"

#include <fcntl.h>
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

static struct script *script_new(const struct script_request *request, struct query *query)
{
	struct script *script = NEW(struct script);

	script->request = *request;
	script->query = query;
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
	return script;
}

static struct error *compile(struct script *script)
{
	struct query *query = script->query;

	for (size_t i = 0; script->settings.cpp && i < script->sources.len && !script->error; i++)
		preprocess(script, &script->sources.at[i]);
	vec_for_each(source, &script->sources)
		parse_source(script, source);
	check_arguments_are_used(script);
	close_lists(script);
	if (!query->probes.len && !(script->listing && script->settings.zdefs))
		refuse(script, script->sources.at[0].text,
		       "A clause is a probe and its actions: profile-997 { @[stack()] = count(); }",
		       "the program has no probes");
	query->storage.string_size =
		script->settings.strsize ?:
			MIN(MAX(script->longest_literal, DEFAULT_STRING_SIZE), KT_LONGEST_STRING);
	if (!script->error)
		check_script(script);
	if (!script->error)
		lower_script(script);
	return TAKE(script->error);
}

struct error *script_compile(const struct script_request *request, struct query *query,
			     struct script **result)
{
	AUTO(script_guard) struct script *script = script_new(request, query);

	TRY(compile(script));
	ktypes_free(TAKE(script->ktypes)); /* megabytes that the run has no use for */
	*result = TAKE(script);
	return NULL;
}

struct error *script_list_probes(const struct script_request *request, struct buffer *listing)
{
	AUTO(query_release) struct query query = {};
	AUTO(script_guard) struct script *script = script_new(request, &query);

	script->listing = listing;
	buffer_printf(listing, "%5s %10s %17s %33s %s\n", "ID", "PROVIDER", "MODULE", "FUNCTION",
		      "NAME");
	if (request->sources.len)
		return compile(script);
	description_resolve(script, &(struct description){ NULL, "", "", "", "", "" });
	return TAKE(script->error);
}

void script_free(struct script *script)
{
	if (!script)
		return;
	error_free(script->error);
	vec_for_each(enabling, &script->enablings)
		vec_release(&(*enabling)->sites);
	vec_release(&script->cpp_options);
	vec_release(&script->sources);
	vec_release(&script->enablings);
	vec_release(&script->sites);
	hashset_release(&script->site_numbers);
	vec_release(&script->call_sets);
	vec_release(&script->variables);
	vec_release(&script->feeders);
	vec_release(&script->inlines);
	vec_release(&script->typedefs);
	ktypes_free(script->ktypes);
	symtab_release(&script->symbols);
	hashset_release(&script->layout.constants);
	hashset_release(&script->layout.tables);
	vec_release(&script->layout.temporaries);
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

static void report_faults(const struct script *script, enum kt_fault fault,
			  const struct fault_count *faults)
{
	static const struct {
		const char *cause, *remedy;
		bool has_value;
	} texts[KT_FAULTS] = {
		[KT_BAD_ADDRESS] = { "invalid address",
				     ". Test a pointer first, and read a process's memory with copyin() or copyinstr()",
				     true },
		[KT_BAD_USER_ADDRESS] = { "invalid user address",
					  ". A page that the process has not touched yet can be read at the call's return, or for exec in proc:::exec-success",
					  true },
		[KT_BAD_INDEX] = { "index out of bounds", "", true },
		[KT_DIVISION_BY_ZERO] = { "division by zero", "", false },
		[KT_NO_SCRATCH] = { "too much for copyin()", ". Raise -x scratchsize", true },
		[KT_ARRAYS_FULL] = { "no room for another element",
				     ". Assign 0 to those that are done with, or raise -x dynvarsize",
				     false },
		[KT_ARRAYS_BUSY] = { "a probe interrupted a change to an array", "", false },
		[KT_TOO_MANY_STEPS] = { "a request had too many buffers for one firing", "",
					false },
	};
	const char *remedy = texts[fault].remedy;
	AUTO_BUFFER struct buffer place = {};

	if (fault == KT_BAD_USER_ADDRESS && (int)faults->last_value == AT_FDCWD)
		remedy = ". That is AT_FDCWD: in openat and its like, the path is arg1";
	if (texts[fault].has_value)
		buffer_printf(&place, "0x%" PRIx64 " ", faults->last_value);
	buffer_puts(&place, "at ");
	format_place(script, ((const struct action *)faults->last->owner)->at, &place);
	log_say(script->request.log, LOG_WARNING,
		"%" PRIu64 " error%s: %s, last %s; each ended its clause%s", faults->count,
		plural(faults->count), texts[fault].cause, place.text, remedy);
}

void script_report_runtime_errors(const struct script *script, const struct runtime_errors *errors)
{
	const struct log *log = script->request.log;

	for (enum kt_fault fault = 0; fault < KT_FAULTS; fault++) {
		if (errors->faults[fault].count)
			report_faults(script, fault, &errors->faults[fault]);
	}
	if (errors->missed_returns)
		log_say(log, LOG_WARNING,
			"%" PRIu64
			" return%s missed: the kernel follows only so many calls of a function at once; "
			"probe one that sleeps less, or narrow the load",
			errors->missed_returns, plural(errors->missed_returns));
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
