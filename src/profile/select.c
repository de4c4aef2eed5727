// SPDX-License-Identifier: MIT
/* Some of a profile's tables, and some of their rows. */
#include "internal.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

/* Regular expressions are slow, so each frame is tried only once. */
enum match {
	MATCH_TRIED = 1 << 0,
	MATCH_FOCUS = 1 << 1,
	MATCH_IGNORE = 1 << 2,
};

struct error *patterns_add(pattern_list *patterns, const char *pattern)
{
	AUTO_FREE regex_t *compiled = NEW(regex_t);
	int failure = regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB);
	char reason[128];

	if (!failure) {
		vec_push(patterns, TAKE(compiled));
		return NULL;
	}
	if (failure == REG_ESPACE)
		mem_exhausted();
	regerror(failure, compiled, reason, sizeof(reason));
	return error_remedy(error_usage("'%s' is not a regular expression: %s", pattern, reason),
			    "Write it as for grep -E.");
}

void patterns_release(pattern_list *patterns)
{
	vec_for_each(pattern, patterns) {
		regfree(*pattern);
		guard_free(pattern);
	}
	vec_release(patterns);
}

static bool any_matches(const pattern_list *patterns, const char *text)
{
	vec_for_each(pattern, patterns) {
		if (text && !WITH_MEMORY(regexec(*pattern, text, 0, NULL, 0)))
			return true;
	}
	return false;
}

static unsigned int match_text(const struct selection *selection, const char *text)
{
	return (any_matches(&selection->focus, text) ? MATCH_FOCUS : 0) |
	       (any_matches(&selection->ignore, text) ? MATCH_IGNORE : 0);
}

bool patterns_match_frame(const pattern_list *patterns, const struct frame *frame)
{
	const char *module = patterns->len && frame->image ? frame->image->name : NULL;
	AUTO_FREE char *full = module ? text_format("%s`%s", module, frame->function ?: "") : NULL;
	/* A function without a name is shown by its address. */
	AUTO_FREE char *nameless =
		module && !frame->function ?
			text_format("%s0x%" PRIx64, full, frame->address - frame->offset) :
			NULL;

	return any_matches(patterns, frame->function) || any_matches(patterns, full) ||
	       any_matches(patterns, nameless);
}

static unsigned int match_frame(const struct selection *selection, uint8_t *matches,
				const struct frame *frame)
{
	if (!matches[frame->id])
		matches[frame->id] =
			MATCH_TRIED |
			(patterns_match_frame(&selection->focus, frame) ? MATCH_FOCUS : 0) |
			(patterns_match_frame(&selection->ignore, frame) ? MATCH_IGNORE : 0);
	return matches[frame->id];
}

static unsigned int match_number(const struct selection *selection, int64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%lld", (long long)number);
	return match_text(selection, text);
}

static bool wants_call(const struct selection *selection, const char *name)
{
	vec_for_each(pattern, &selection->syscalls) {
		if (!fnmatch(*pattern, name ?: "", 0))
			return true;
	}
	return false;
}

/* The tables of system calls must keep the same calls, so only the keys that they share count. */
static bool wants_row(const struct selection *selection, uint8_t *matches,
		      const struct table *table, const struct row *row)
{
	const struct schema *schema = &table->spec.schema;
	unsigned int match = selection->focus.len ? 0 : MATCH_FOCUS;
	int call = schema_find(schema, KEY_SYSCALL);
	size_t count = profile_has_calls(table->profile) ? (size_t)call + 1 : schema->count;

	if (selection->syscalls.len && !wants_call(selection, row->key[call].text))
		return false;
	for (size_t i = 0; i < count; i++) {
		enum cell_type type = key_info(schema->kinds[i])->type;
		union cell cell = row->key[i];

		if (type == CELL_TEXT)
			match |= match_text(selection, cell.text);
		if (type == CELL_NUMBER && schema->kinds[i] != KEY_BUCKET)
			match |= match_number(selection, cell.number);
		if (type == CELL_FRAME)
			match |= match_frame(selection, matches, cell.frame);
		for (size_t depth = 0; type == CELL_STACK && depth < cell.stack->depth; depth++)
			match |= match_frame(selection, matches, cell.stack->frames[depth]);
	}
	return match & MATCH_FOCUS && !(match & MATCH_IGNORE);
}

static bool names_table(const struct selection *selection, const struct table *table)
{
	vec_for_each(event, &selection->events) {
		if (!strcmp(*event, spec_title(&table->spec)))
			return true;
	}
	return !selection->events.len;
}

/* Alone, the event of system calls stands for their whole report. */
static bool wants_table(const struct selection *selection, const struct profile *profile,
			const struct table *table)
{
	if (selection->events.len == 1 && !selection->splits_calls && profile_has_calls(profile) &&
	    names_table(selection, profile_table(profile, ROLE_CALL_TIMES)))
		return true;
	return names_table(selection, table);
}

static bool is_first_of_its_title(const struct profile *profile, size_t table)
{
	for (size_t i = 0; i < table; i++) {
		if (!strcmp(spec_title(&profile->tables.at[i]->spec),
			    spec_title(&profile->tables.at[table]->spec)))
			return false;
	}
	return true;
}

static struct error *check_event(const struct profile *profile, const char *event)
{
	AUTO_BUFFER struct buffer all = {};

	for (size_t i = 0; i < profile->tables.len; i++) {
		const char *title = spec_title(&profile->tables.at[i]->spec);

		if (!strcmp(event, title))
			return NULL;
		if (is_first_of_its_title(profile, i))
			buffer_printf(&all, "%s%s", all.len ? ", " : "", title);
	}
	return error_remedy(error_new("the event '%s' was not recorded", event), "Choose among %s.",
			    buffer_text(&all));
}

static void select_rows(struct copier *copier, const struct table *from,
			struct selection *selection, uint8_t *matches)
{
	struct table *to = profile_add_table(copier->to, &from->spec);

	to->accounts = from->accounts;
	vec_for_each(row, &from->rows) {
		if (wants_row(selection, matches, from, *row))
			copy_row(copier, to, *row);
	}
	if (profile_has_calls(from->profile) && from->spec.role != ROLE_CALL_TIMES)
		return;
	selection->samples_seen += from->totals.count;
	selection->samples_kept += to->totals.count;
}

static struct error *check_calls(const struct selection *selection, const struct table *table)
{
	if (!selection->syscalls.len || schema_find(&table->spec.schema, KEY_SYSCALL) >= 0)
		return NULL;
	return error_remedy(error_new("--syscall needs the key syscall, which was not recorded"),
			    "Record again, with syscall added to --by.");
}

struct error *profile_select(const struct profile *from, struct selection *selection,
			     struct profile **result)
{
	AUTO_FREE uint8_t *matches = mem_zeroed(from->frames.len, sizeof(*matches));
	AUTO(copier_release) struct copier copier = {};

	vec_for_each(event, &selection->events)
		TRY(check_event(from, *event));
	vec_for_each(table, &from->tables) {
		if (wants_table(selection, from, *table))
			TRY(check_calls(selection, *table));
	}
	*result = profile_new(&from->origin);
	copier_open(&copier, *result, from);
	vec_for_each(table, &from->tables) {
		if (wants_table(selection, from, *table))
			select_rows(&copier, *table, selection, matches);
	}
	return NULL;
}
