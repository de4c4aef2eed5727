// SPDX-License-Identifier: MIT
/* The query's probes, the clauses that are enabled on them, and their names and ids. */
#include "internal.h"

#include <fnmatch.h>
#include <string.h>

bool field_matches(const char *pattern, const char *text)
{
	return !*pattern || !fnmatch(pattern, text, 0);
}

bool field_is_wildcard(const char *pattern)
{
	return !*pattern || strpbrk(pattern, "*?[");
}

int probe_find(const struct script *script, const char *key)
{
	for (size_t i = 0; i < script->query->probes.len; i++) {
		if (!strcmp(script->probe_keys[i], key))
			return (int)i;
	}
	return -1;
}

int probe_add(struct script *script, const char *at, const char *key, struct event *event)
{
	if (script->query->probes.len == KT_MAX_PROBES) {
		refuse(script, at,
		       "All system calls count as two, as does all of fbt. Split the program into two runs.",
		       "more than %d different probes", KT_MAX_PROBES);
		event_free(event);
		return -1;
	}
	script->probe_keys[script->query->probes.len] = key;
	return (int)query_add_probe(script->query, event);
}

int probe_of_kind(struct script *script, const char *at, const char *key, enum event_kind kind)
{
	int known = probe_find(script, key);

	return known >= 0 ? known : probe_add(script, at, key, event_new(kind, key));
}

struct enabling *enable(struct script *script, const char *at, int probe, struct enabling like)
{
	if (probe < 0)
		return NULL;
	vec_for_each(each, &script->enablings) {
		const struct enabling *known = *each;

		if (known->clause == script->clause_count && known->probe == (size_t)probe &&
		    known->source == like.source && !known->statements && !like.statements)
			return *each;
	}
	if (script->enablings.len == KT_MAX_ACTIONS && !script->listing)
		refuse(script, at,
		       "A clause counts once for each of its probes. Split the program into two runs.",
		       "more than %d statements", KT_MAX_ACTIONS);
	like.at = at;
	like.clause = script->clause_count;
	like.probe = probe;
	like.kind = script->query->probes.at[probe]->kind;
	return *vec_push(&script->enablings, arena_copy(&script->arena, &like, sizeof(like)));
}

bool enabling_is_syscall(const struct enabling *enabling)
{
	return !strcmp(enabling->provider, "syscall");
}

unsigned int enabling_first_id(const struct enabling *enabling)
{
	unsigned int index = 0;

	if (enabling->sites.len)
		return FIRST_SITE_ID;
	if (enabling_is_syscall(enabling))
		return FIRST_SYSCALL_ID + (enabling->kind == EVENT_SYSCALL_RETURN);
	if (enabling->kind >= EVENT_BEGIN)
		return 1 + enabling->kind - EVENT_BEGIN;
	if (!enabling->source)
		return FIRST_OTHER_ID + enabling->probe;
	while (strcmp(static_probe_at(index)->name, enabling->name) != 0)
		index++;
	return FIRST_STATIC_ID + index;
}

unsigned int script_name_firing(const struct script *script, const struct action *action,
				int64_t which, struct buffer *name)
{
	const struct enabling *enabling = action->enabling;
	struct site site = { .function = "", .name = enabling->name };

	if (enabling_is_syscall(enabling)) {
		syscall_format(which, name);
		which = 2 * (int64_t)(uint32_t)which;
	} else if (enabling->sites.len) {
		which = action->ends_with_which ? which : (int64_t)enabling->sites.at[0];
		site = script->sites.at[which];
	}
	buffer_add_printable(name, site.function);
	buffer_printf(name, ":%s", site.name);
	return enabling_first_id(enabling) + which;
}

void list_probe(struct script *script, unsigned int id, const char *provider, struct site site)
{
	AUTO_FREE char *line = NULL;

	if (!script->listing)
		return;
	line = text_format("%5u %10s %17s %33s %s", id, provider, site.module, site.function,
			   site.name);
	buffer_add_printable(script->listing, line);
	buffer_putc(script->listing, '\n');
}
