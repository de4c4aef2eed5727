// SPDX-License-Identifier: MIT
/*
 * Who held which kernel addresses, and since when. Only code that came or went during the run is
 * here. At any moment an address belongs to the last piece of code that claimed it.
 */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

static bool overlaps(const struct tenure *tenure, uint64_t start, uint64_t size)
{
	return start < tenure->start + tenure->size && tenure->start < start + size;
}

static void tenure_free(struct tenure *tenure)
{
	symtab_release(&tenure->symbols);
	free(tenure);
}

static const char *own_text(struct tenure *tenure, const char *text)
{
	return text ? arena_text(&tenure->symbols.arena, text, strlen(text)) : NULL;
}

/* With the whole list, each symbol runs to the next, as in the kernel's own lookup. */
static void copy_symbols(struct tenure *tenure, const struct code_event *event)
{
	struct symtab *symtab = &tenure->symbols;
	uint64_t end = tenure->start + tenure->size;

	for (size_t i = 0; i < event->symbol_count; i++) {
		struct symbol symbol = event->symbols[i];

		symbol.module = event->image.name;
		if (overlaps(tenure, symbol.address, 1) && (symbol.size || event->has_all_symbols))
			symtab_add(symtab, &symbol);
	}
	symtab_finish(symtab);
	for (size_t i = symtab->symbols.len; event->has_all_symbols && i--;) {
		symtab->symbols.at[i].size = end - symtab->symbols.at[i].address;
		end = symtab->symbols.at[i].address;
	}
}

static struct tenure *add_tenure(struct timeline *timeline, const struct code_event *event,
				 uint64_t since_ns)
{
	struct tenure *tenure = NEW(struct tenure);

	tenure->start = event->start;
	tenure->size = event->size;
	tenure->since_ns = since_ns;
	tenure->until_ns = STILL_THERE;
	tenure->is_init = event->is_init;
	tenure->image.kind = event->image.kind;
	tenure->image.name = own_text(tenure, event->image.name);
	tenure->image.build_id = own_text(tenure, event->image.build_id);
	copy_symbols(tenure, event);
	vec_push(&timeline->tenures, tenure);
	return tenure;
}

static void note_load(struct timeline *timeline, const struct code_event *event)
{
	/* Nothing announces that init code has been freed, until its place is taken. */
	vec_for_each(old, &timeline->tenures) {
		if (overlaps(*old, event->start, event->size) && (*old)->since_ns < event->time_ns)
			(*old)->until_ns = MIN((*old)->until_ns, event->time_ns);
	}
	add_tenure(timeline, event, event->time_ns);
}

static void note_unload(struct timeline *timeline, const struct code_event *event)
{
	bool is_known = false;

	vec_for_each(each, &timeline->tenures) {
		struct tenure *tenure = *each;
		bool is_it = tenure->start == event->start;

		if (strcmp(tenure->image.name, event->image.name) != 0 ||
		    tenure->since_ns > event->time_ns || tenure->until_ns < event->time_ns)
			continue;
		if (is_it || tenure->is_init)
			tenure->until_ns = event->time_ns;
		is_known |= is_it;
	}
	if (!is_known)
		add_tenure(timeline, event, timeline->unreported_ns)->until_ns = event->time_ns;
}

void timeline_forget(struct timeline *timeline, uint64_t gone_before_ns)
{
	size_t kept = 0;

	vec_for_each(tenure, &timeline->tenures) {
		if ((*tenure)->until_ns < gone_before_ns ||
		    (*tenure)->since_ns < timeline->unreported_ns)
			tenure_free(*tenure);
		else
			timeline->tenures.at[kept++] = *tenure;
	}
	timeline->tenures.len = kept;
}

void timeline_note(struct timeline *timeline, const struct code_event *event)
{
	timeline->changes++;
	if (event->change == CODE_LOADED) {
		note_load(timeline, event);
	} else if (event->change == CODE_UNLOADED) {
		note_unload(timeline, event);
	} else {
		timeline->unreported_ns = MAX(timeline->unreported_ns, event->time_ns);
		timeline_forget(timeline, 0);
	}
}

enum ownership timeline_find(const struct timeline *timeline, uint64_t address,
			     struct time_span when, struct tenure **owner)
{
	bool has_history = false;

	*owner = NULL;
	vec_for_each(tenure, &timeline->tenures) {
		if (!overlaps(*tenure, address, 1))
			continue;
		has_history = true;
		if ((*tenure)->since_ns <= when.last_ns &&
		    (!*owner || (*tenure)->since_ns > (*owner)->since_ns))
			*owner = *tenure;
	}
	if (!has_history)
		return OWNER_UNCHANGED;
	if (!*owner || (*owner)->since_ns > when.first_ns)
		return OWNER_UNCERTAIN;
	/* Long after it left, the address may be that of code with no name, such as a seccomp filter. */
	if (when.last_ns > (*owner)->until_ns && when.last_ns - (*owner)->until_ns > LAST_BREATH_NS)
		return OWNER_UNCERTAIN;
	return OWNER_KNOWN;
}

void timeline_release(struct timeline *timeline)
{
	vec_for_each(tenure, &timeline->tenures)
		tenure_free(*tenure);
	vec_release(&timeline->tenures);
}
