// SPDX-License-Identifier: MIT
/* What users type. Nothing is run or loaded: each target stops where the kernel would come in. */
#include "../../src/cli/cli.h"
#include "../../src/collect/internal.h"
#include "../../src/lang/internal.h"
#include "fuzz.h"

#include <float.h>
#include <stdlib.h>

/* Returns whether it succeeded. Else the log has the cause. */
static bool passes(const struct log *log, struct error *error)
{
	if (error) {
		assert_true(*error->cause);
		log_say(log, LOG_WARNING, "%s", error->cause);
	}
	return !error_discard(error);
}

static void make_plan(const struct log *log, const struct query *query)
{
	AUTO_FREE struct plan *plan = NEW(struct plan);

	if (!passes(log, plan_compile(query, PERF_MAX_STACK_DEPTH, plan)))
		return;
	log_say(log, LOG_NOTICE, "it has a plan");
	assert_in_range(plan->action_count, 0, KT_MAX_ACTIONS);
	assert_in_range(plan->insn_count, 0, ARRAY_SIZE(plan->wire.insns));
}

/* A program; then, each after a NUL, its arguments. */
TARGET(d)
{
	struct script_source source = { "fuzz.d", text, strlen(text) };
	struct script_request request = {
		.sources = { .at = &source, .len = 1 },
		.target = 1,
		.root = machine->root,
		.log = &machine->log,
	};
	AUTO(script_guard) struct script *script = NULL;
	AUTO(query_release) struct query query = {};
	AUTO_BUFFER struct buffer listing = {};

	for (size_t at = source.size + 1; at < size; at += strlen(text + at) + 1)
		vec_push(&request.arguments, text + at);
	if (passes(&machine->log, script_compile(&request, &query, &script))) {
		script_announce(script);
		make_plan(&machine->log, &query);
	} else if (!strchr(text, '{')) {
		error_discard(script_list_probes(&request, &listing));
	}
	vec_release(&request.arguments);
}

/* The same text as a script on its way to the preprocessor, and as what came back. */
TARGET(cpp)
{
	AUTO_FREE struct script *script = NEW(struct script);
	AUTO_BUFFER struct buffer input = {};
	AUTO_BUFFER struct buffer kept = {};
	AUTO_BUFFER struct buffer place = {};

	cpp_prepare_input(text, &input);
	assert_true(count_occurrences(buffer_text(&input), "\n") >= count_occurrences(text, "\n"));
	cpp_drop_system_headers(text, &kept);
	assert_true(kept.len <= size);
	vec_push(&script->sources,
		 (struct source){ .text = buffer_text(&kept), .is_preprocessed = true });
	format_place(script, buffer_text(&kept) + kept.len, &place);
	log_say(&machine->log, LOG_NOTICE, "it ends at %s", place.text);
	vec_release(&script->sources);
	if (kept.len)
		fuzz_d(machine, kept.text, kept.len);
}

TARGET(event)
{
	struct sampling sampling = { .schema = { 1, { KEY_STACK } } };
	AUTO(query_release) struct query query = {};
	struct event *event;

	text[event_name_length(text)] = '\0';
	if (error_discard(event_parse(machine->root, text, &event)))
		return;
	assert_true(event->kind != EVENT_COUNTER || event->sources.len);
	event_announce(event, &machine->log);
	query_add_sampling(&query, query_add_probe(&query, event), &sampling);
	make_plan(&machine->log, &query);
}

static void check_quoting(const text_list *words)
{
	AUTO(arena_release) struct arena arena = {};
	AUTO_BUFFER struct buffer line = {};
	text_list again = {};

	vec_for_each(word, words) {
		quote_word(&line, *word);
		buffer_putc(&line, ' ');
	}
	assert_ok(split_words(buffer_text(&line), &arena, &again));
	assert_int_equal(again.len, words->len);
	for (size_t i = 0; i < MIN(again.len, words->len); i++)
		assert_string_equal(again.at[i], words->at[i]);
	vec_release(&again);
}

/* An argument on each line. */
TARGET(options)
{
	AUTO(options_release) struct options options = {};
	AUTO(query_release) struct query query = {};
	text_list words = {};

	vec_push(&words, "ktally");
	while (text)
		vec_push(&words, strsep(&text, "\n"));
	check_quoting(&words);
	if (!error_discard(options_parse(&options, (int)words.len, (char *const *)words.at)))
		error_discard(query_target_from_options(&query, &options, &machine->log));
	vec_for_each(path, &options.outputs) {
		AUTO(rotation_release) struct rotation rotation = {};

		if (!error_discard(rotation_open(&rotation, *path, 0)))
			free(rotation_name(&rotation, NS_PER_S));
	}
	vec_release(&words);
}

TARGET(condition)
{
	AUTO(arena_release) struct arena arena = {};
	struct condition condition;

	if (error_discard(condition_parse(text, &arena, &condition)))
		return;
	assert_true(condition.limit >= 0 &&
		    condition.limit <= (condition.is_share ? 100 : DBL_MAX));
	if (condition.subject >= SUBJECT_FUNC && condition_names(&condition, "ext4", "read"))
		assert_true(!strcmp(condition.name, "ext4") || !strcmp(condition.name, "read"));
}
