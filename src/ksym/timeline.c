// SPDX-License-Identifier: MIT
/*
 * Which code held which kernel addresses, and when. Only code that came or went during the run is
 * here. At any moment an address belongs to the last piece of code that claimed it.
 */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

static bool overlaps(const struct code_range *range, uint64_t start, uint64_t size)
{
	return start < range->start + range->size && range->start < start + size;
}

static void range_free(struct code_range *range)
{
	symtab_release(&range->symbols);
	free(range);
}

static const char *own_text(struct code_range *range, const char *text)
{
	return text ? arena_text(&range->symbols.arena, text, strlen(text)) : NULL;
}

/* With the whole list, each symbol runs to the next, as in the kernel's own lookup. */
static void copy_symbols(struct code_range *range, const struct code_event *event)
{
	struct symtab *symtab = &range->symbols;
	uint64_t end = range->start + range->size;

	for (size_t i = 0; i < event->symbol_count; i++) {
		struct symbol symbol = event->symbols[i];

		symbol.module = event->image.name;
		if (overlaps(range, symbol.address, 1) && (symbol.size || event->has_all_symbols))
			symtab_add(symtab, &symbol);
	}
	symtab_finish(symtab);
	for (size_t i = symtab->symbols.len; event->has_all_symbols && i--;) {
		symtab->symbols.at[i].size = end - symtab->symbols.at[i].address;
		end = symtab->symbols.at[i].address;
	}
}

static struct code_range *add_range(struct timeline *timeline, const struct code_event *event,
				    uint64_t since_ns)
{
	struct code_range *range = NEW(struct code_range);

	range->start = event->start;
	range->size = event->size;
	range->since_ns = since_ns;
	range->until_ns = STILL_THERE;
	range->is_init = event->is_init;
	range->image.kind = event->image.kind;
	range->image.name = own_text(range, event->image.name);
	range->image.build_id = own_text(range, event->image.build_id);
	copy_symbols(range, event);
	vec_push(&timeline->ranges, range);
	return range;
}

static void note_load(struct timeline *timeline, const struct code_event *event)
{
	/* Nothing announces that init code has been freed, until its place is taken. */
	vec_for_each(old, &timeline->ranges) {
		if (overlaps(*old, event->start, event->size) && (*old)->since_ns < event->time_ns)
			(*old)->until_ns = MIN((*old)->until_ns, event->time_ns);
	}
	add_range(timeline, event, event->time_ns);
}

static void note_unload(struct timeline *timeline, const struct code_event *event)
{
	bool is_known = false;

	vec_for_each(each, &timeline->ranges) {
		struct code_range *range = *each;
		bool is_it = range->start == event->start;

		if (strcmp(range->image.name, event->image.name) != 0 ||
		    range->since_ns > event->time_ns || range->until_ns < event->time_ns)
			continue;
		if (is_it || range->is_init)
			range->until_ns = event->time_ns;
		is_known |= is_it;
	}
	if (!is_known)
		add_range(timeline, event, timeline->unreported_ns)->until_ns = event->time_ns;
}

void timeline_forget(struct timeline *timeline, uint64_t gone_before_ns)
{
	size_t kept = 0;

	vec_for_each(range, &timeline->ranges) {
		if ((*range)->until_ns < gone_before_ns ||
		    (*range)->since_ns < timeline->unreported_ns)
			range_free(*range);
		else
			timeline->ranges.at[kept++] = *range;
	}
	timeline->ranges.len = kept;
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
			     struct time_span when, struct code_range **owner)
{
	bool has_history = false;

	*owner = NULL;
	vec_for_each(range, &timeline->ranges) {
		if (!overlaps(*range, address, 1))
			continue;
		has_history = true;
		if ((*range)->since_ns <= when.last_ns &&
		    (!*owner || (*range)->since_ns > (*owner)->since_ns))
			*owner = *range;
	}
	if (!has_history)
		return OWNER_UNCHANGED;
	if (!*owner || (*owner)->since_ns > when.first_ns)
		return OWNER_UNCERTAIN;
	/* Long after it left, the address may be that of code with no name, such as a seccomp filter. */
	if (when.last_ns > (*owner)->until_ns &&
	    when.last_ns - (*owner)->until_ns > UNLOAD_GRACE_NS)
		return OWNER_UNCERTAIN;
	return OWNER_KNOWN;
}

void timeline_release(struct timeline *timeline)
{
	vec_for_each(range, &timeline->ranges)
		range_free(*range);
	vec_release(&timeline->ranges);
}
