// SPDX-License-Identifier: MIT
/* For -l: timers and counters take any rate, so some stand for all. */
#include "internal.h"

#include <string.h>

struct lister {
	struct script *script;
	const struct description *wanted;
	size_t matches;
	unsigned int next_id;
};

static void offer(struct lister *lister, const char *provider, const char *name)
{
	const struct description *wanted = lister->wanted;
	unsigned int id = lister->next_id++;

	if (field_matches(wanted->provider, provider) && field_matches(wanted->name, name)) {
		list_probe(lister->script, id, provider, (struct site){ "", "", name });
		lister->matches++;
	}
}

static void offer_counter(struct lister *lister, const char *event)
{
	AUTO_FREE char *name = text_format("%s-all-1000000", event);

	for (char *dash = name; (dash = memchr(dash, '-', name + strlen(event) - dash));)
		*dash = '_';
	offer(lister, "cpc", name);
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

size_t list_examples(struct script *script, const struct description *description)
{
	static const char *const timers[] = { "profile-97",   "profile-199", "profile-997",
					      "profile-4999", "tick-1",	     "tick-10",
					      "tick-100",     "tick-1000" };
	struct lister lister = { script, description, .next_id = FIRST_EXAMPLE_ID };
	const char *at = description->at;

	if (!script->listing || !field_is_wildcard(description->name) ||
	    !field_matches(description->module, "") || !field_matches(description->function, ""))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(timers); i++)
		offer(&lister, "profile", timers[i]);
	offer_counters(&lister);
	/* So that the clause is checked as one of theirs. */
	if (lister.matches)
		enable(script, at, probe_of_kind(script, at, "example", EVENT_COUNTER),
		       (struct enabling){ .provider = "profile", .name = "example" });
	return lister.matches;
}
