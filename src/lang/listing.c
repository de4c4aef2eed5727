// SPDX-License-Identifier: MIT
/* -l: the probes, in DTrace's columns. Timers and counters take any rate, so some stand for all. */
#include "internal.h"

#include <string.h>

#define FIRST_EXAMPLE_ID 100

struct lister {
	const struct description *wanted;
	struct buffer *text;
	size_t matches;
	unsigned int next_id;
};

static void add_line(struct buffer *text, unsigned int id, const char *provider,
		     const char *function, const char *name)
{
	buffer_printf(text, "%5u %10s %17s %33s ", id, provider, "", function);
	buffer_add_printable(text, name);
	buffer_putc(text, '\n');
}

static void offer(struct lister *lister, unsigned int id, const char *provider,
		  const char *function, const char *name)
{
	const struct description *wanted = lister->wanted;

	if (field_matches(wanted->provider, provider) && field_matches(wanted->module, "") &&
	    field_matches(wanted->function, function) && field_matches(wanted->name, name)) {
		add_line(lister->text, id, provider, function, name);
		lister->matches++;
	}
}

static void offer_counter(struct lister *lister, const char *event)
{
	AUTO_FREE char *name = text_format("%s-all-1000000", event);

	for (char *dash = name; (dash = memchr(dash, '-', name + strlen(event) - dash));)
		*dash = '_';
	offer(lister, lister->next_id++, "cpc", "", name);
}

/* Only the counters that open are listed, so without privileges none is. */
static void offer_counters(struct lister *lister)
{
	AUTO(catalog_release) struct catalog catalog = {};

	if (!field_matches(lister->wanted->provider, "cpc") ||
	    error_discard(catalog_read(&catalog, NULL)))
		return;
	vec_for_each(entry, &catalog.entries) {
		if (cpc_alias_of(entry->name))
			offer_counter(lister, cpc_alias_of(entry->name));
		if (entry->group != GROUP_TRACEPOINT && !strchr(entry->name, '/') &&
		    strcmp(entry->name, "off-cpu") != 0)
			offer_counter(lister, entry->name);
	}
}

static size_t list_matching(const struct description *wanted, struct buffer *text)
{
	static const char *const timers[] = { "profile-97",   "profile-199", "profile-997",
					      "profile-4999", "tick-1",	     "tick-10",
					      "tick-100",     "tick-1000" };
	struct lister lister = { wanted, text, .next_id = FIRST_EXAMPLE_ID };

	offer(&lister, 1, "dtrace", "", "BEGIN");
	offer(&lister, 2, "dtrace", "", "END");
	for (size_t i = 0; i < ARRAY_SIZE(timers); i++)
		offer(&lister, lister.next_id++, "profile", "", timers[i]);
	offer_counters(&lister);
	for (unsigned int id = 0; id < 2 * KT_SYSCALL_32; id++) {
		if (syscall_name(id / 2))
			offer(&lister, FIRST_SYSCALL_ID + id, "syscall", syscall_name(id / 2),
			      id % 2 ? "return" : "entry");
	}
	return lister.matches;
}

struct error *script_list_probes(const struct script_request *request, struct buffer *listing)
{
	AUTO(query_release) struct query query = {};
	AUTO(script_guard) struct script *script = script_parse(request, &query, true);

	buffer_printf(listing, "%5s %10s %17s %33s %s\n", "ID", "PROVIDER", "MODULE", "FUNCTION",
		      "NAME");
	if (!request->sources.len)
		list_matching(&(struct description){ NULL, "", "", "", "", "" }, listing);
	vec_for_each(description, &script->descriptions) {
		struct script_clause clause = {};

		if (script->error || list_matching(description, listing))
			continue;
		description_resolve(script, description, &clause);
		for (size_t i = 0; i < query.probes.len; i++) {
			if (clause.probes >> i & 1)
				add_line(listing, script_probe_id(script, i, 0),
					 script->probes[i].provider, description->function,
					 script->probes[i].name);
		}
	}
	return TAKE(script->error);
}
