// SPDX-License-Identifier: MIT
/* The providers fbt and sdt, whose probes are the kernel's functions and its tracepoints. */
#include "internal.h"

#include <string.h>
#include <unistd.h>

#define KERNEL "vmlinux"
#define TRACEPOINT_PREFIX "__traceiter_" /* each has a function of that name */
#define MOST_FUNCTIONS 16384
#define MOST_TRACEPOINTS 4096

/* They run where a probe cannot, or within one, and the kernel does not refuse them all. */
static const char *const unsafe_functions[] = {
	"*rcu_*",	  "*cpuidle*", "*cpu_idle*",	"*_idle",    "*idle_enter*",
	"*idle_exit*",	  "*bpf_*",    "*trace_*",	"*kprobe*",  "*kretprobe*",
	"*rethook*",	  "*fprobe*",  "migrate_*able", "preempt_*", "*_raw_*lock*",
	"*queued_spin_*", "*nmi*",     "ct_*",		"*htab_*",   "copy_from_*_nofault*",
	"*irq_work*",	  NULL
};
static const char *const unsafe_tracepoints[] = { "rcu_*",  "preempt_*able", "irq_*able",
						  "lock_*", "bpf_*",	     NULL };

/* What matching one description has come to. */
struct search {
	struct script *script;
	const struct description *description;
	struct hashset seen; /* the numbers of its sites, since names can share an address */
	size_t matches, left_out;
};

static const struct symtab *symbols_of(struct script *script, const char *at)
{
	AUTO_FREE char *path = text_format("%s/proc/kallsyms", script->request.root);
	struct error *error =
		script->symbols.symbols.len ? NULL : kallsyms_list(path, &script->symbols);

	/* A description with no provider may be a misspelling, and a listing shows what it can. */
	if (at)
		refuse_for(script, at, error);
	else
		error_free(error);
	return &script->symbols;
}

static const struct symtab *symbols_for(const struct search *search)
{
	return symbols_of(search->script, field_is_wildcard(search->description->provider) ?
						  NULL :
						  search->description->at);
}

/* Not a function's rare branches, the padding before it, or the code of a probe. */
static bool is_function(const struct symbol *symbol)
{
	return strchr("tTwW", symbol->type) && !strstr(symbol->name, ".cold") &&
	       !strchr(".$", *symbol->name) && !text_starts(symbol->name, "__pfx_") &&
	       !text_starts(symbol->name, "__cfi_") && !text_starts(symbol->name, "__SCT__") &&
	       text_compare(symbol->module, "bpf") &&
	       !text_starts(symbol->module ?: "", "__builtin");
}

static bool is_left_out(struct search *search, const struct symbol *symbol, const char *name,
			const char *const *unsafe)
{
	for (size_t i = 0; !symbol->module && unsafe[i]; i++) {
		if (field_matches(unsafe[i], name)) {
			search->left_out++;
			return true;
		}
	}
	return false;
}

static size_t end_search(struct search *search, const char *what, size_t limit)
{
	const struct description *description = search->description;
	struct script *script = search->script;

	hashset_release(&search->seen);
	if (script->listing)
		return search->matches;
	if (search->matches > limit)
		refuse(script, description->at, "Narrow it, by module or by the start of the name.",
		       "'%s' matches %zu probes, and the limit is %zu", description->text,
		       search->matches, limit);
	if (search->left_out && !script->error)
		log_say(script->request.log, LOG_WARNING,
			"'%s' leaves out %zu %s%s that can hang the kernel if probed; one that is named "
			"without a wildcard is not left out",
			description->text, search->left_out, what, plural(search->left_out));
	return search->matches;
}

/* Returns its number. `place` is its address, or a hash of its name. */
static size_t site_number(struct script *script, int probe, struct site site, uint64_t place,
			  bool is_optional)
{
	struct event *event = script->query->probes.at[probe];
	uint64_t key = hash_mix(hash_mix(0, probe + 1), place);
	uintptr_t number = (uintptr_t)hashset_get(&script->site_numbers, key);

	if (number)
		return number - 1;
	vec_push(&event->targets, text_copy(*site.function ? site.function : site.name));
	vec_push(&event->sites, (struct event_site){ script->sites.len, place, is_optional });
	vec_push(&script->sites, site);
	hashset_put(&script->site_numbers, key, (void *)script->sites.len);
	return script->sites.len - 1;
}

static void add_site(struct search *search, enum event_kind kind, struct site site, uint64_t place)
{
	bool is_tracepoint = kind == EVENT_TRACEPOINT;
	const char *at = search->description->at, *provider = is_tracepoint ? "sdt" : "fbt";
	struct script *script = search->script;
	const char *key = is_tracepoint		       ? "sdt" :
			  kind == EVENT_FUNCTION_ENTRY ? "fbt:::entry" :
							 "fbt:::return";
	int probe = probe_of_kind(script, at, key, kind);
	struct enabling *enabling = enable(
		script, at, probe,
		(struct enabling){ .provider = provider, .name = is_tracepoint ? "" : site.name });
	size_t number;

	if (!enabling)
		return;
	number = site_number(script, probe, site, place,
			     field_is_wildcard(search->description->function));
	if (hashset_get(&search->seen, number))
		return;
	hashset_put(&search->seen, number, search);
	vec_push(&enabling->sites, number);
	list_probe(script, FIRST_SITE_ID + number, provider, site);
	search->matches++;
}

size_t enable_functions(struct script *script, const struct description *description)
{
	bool wants_entry = field_matches(description->name, "entry");
	bool wants_kernel = field_matches(description->module, KERNEL);
	bool wants_return = field_matches(description->name, "return");
	struct search search = { script, .description = description };
	const struct symtab *symtab;

	if (!field_matches(description->provider, "fbt") || !(wants_entry || wants_return) ||
	    event_kprobe_type(script->request.root) < 0)
		return 0;
	symtab = symbols_for(&search);
	vec_for_each(symbol, &symtab->symbols) {
		struct site site = { symbol->module ?: KERNEL, symbol->name, "entry" };

		if (!(symbol->module ? field_matches(description->module, site.module) :
				       wants_kernel) ||
		    !field_matches(description->function, site.function) || !is_function(symbol) ||
		    (field_is_wildcard(description->function) &&
		     is_left_out(&search, symbol, symbol->name, unsafe_functions)))
			continue;
		if (wants_entry)
			add_site(&search, EVENT_FUNCTION_ENTRY, site, symbol->address);
		site.name = "return";
		if (wants_return)
			add_site(&search, EVENT_FUNCTION_RETURN, site, symbol->address);
	}
	return end_search(&search, "function", MOST_FUNCTIONS);
}

int probe_on_functions(struct script *script, const char *at, const char *pattern)
{
	int probe = probe_find(script, pattern);
	const struct symtab *symtab;

	if (probe >= 0 || event_kprobe_type(script->request.root) < 0)
		return probe;
	symtab = symbols_of(script, script->listing ? NULL : at);
	vec_for_each(symbol, &symtab->symbols) {
		if (symbol->module || !field_matches(pattern, symbol->name) || !is_function(symbol))
			continue;
		probe = probe_of_kind(script, at, pattern, EVENT_FUNCTION_ENTRY);
		if (probe >= 0)
			site_number(script, probe, (struct site){ KERNEL, symbol->name, "entry" },
				    symbol->address, false);
	}
	return probe;
}

static const char *tracepoint_of(const struct symbol *symbol)
{
	bool is_one = text_starts(symbol->name, TRACEPOINT_PREFIX) && !strchr(symbol->name, '.');

	return is_one ? symbol->name + strlen(TRACEPOINT_PREFIX) : NULL;
}

static void add_tracepoint(struct search *search, const char *module, const char *name)
{
	const char *given = search->description->module;

	add_site(search, EVENT_TRACEPOINT,
		 (struct site){ field_is_wildcard(given) ? module ?: KERNEL : given, "", name },
		 hash_text(name));
}

/* The module of an sdt probe is the kernel's module or, as in Oracle's DTrace, the subsystem. */
static bool is_in_module(const struct search *search, const struct symbol *symbol, const char *name)
{
	const char *wanted = search->description->module;
	AUTO_FREE char *folder = text_format("%s" TRACEFS "/events/%s/%s",
					     search->script->request.root, wanted, name);

	return field_matches(wanted, symbol->module ?: KERNEL) || !access(folder, F_OK);
}

/* BTF is much quicker to read than kallsyms. */
static bool add_named_tracepoint(struct search *search, const char *name)
{
	const struct description *description = search->description;
	struct script *script = search->script;
	AUTO(event_guard) struct event *event = NULL;
	struct ktype unused;

	if (!kernel_type_find(script, description->at, KERNEL, SPACE_TRACEPOINT, name, &unused))
		return false;
	if (field_matches(description->module, KERNEL) ||
	    !refuse_for(script, description->at,
			event_parse(script->request.root,
				    script_text(script, "%s:%s", description->module, name),
				    &event)))
		add_tracepoint(search, NULL, name);
	return true;
}

size_t enable_tracepoints(struct script *script, const struct description *description)
{
	char *pattern = arena_text(&script->arena, description->name, strlen(description->name));
	struct search search = { script, .description = description };
	bool is_wildcard = field_is_wildcard(pattern);
	const struct symtab *symtab;

	if (!field_matches(description->provider, "sdt") ||
	    !field_matches(description->function, ""))
		return 0;
	for (char *dash = pattern; !strchr(pattern, '[') && (dash = strchr(dash, '-'));)
		*dash = '_';
	if (!is_wildcard && *description->provider && add_named_tracepoint(&search, pattern))
		return end_search(&search, "tracepoint", MOST_TRACEPOINTS);
	symtab = symbols_for(&search);
	vec_for_each(symbol, &symtab->symbols) {
		const char *name = tracepoint_of(symbol);

		if (name && field_matches(pattern, name) && is_in_module(&search, symbol, name) &&
		    !(is_wildcard && is_left_out(&search, symbol, name, unsafe_tracepoints)))
			add_tracepoint(&search, symbol->module, name);
	}
	return end_search(&search, "tracepoint", MOST_TRACEPOINTS);
}

const char *nearest_site(struct script *script, const struct description *description)
{
	bool wants_tracepoint = !strcmp(description->provider, "sdt");
	struct suggestion suggestion = { .word = wants_tracepoint ? description->name :
								    description->function };

	vec_for_each(symbol, &script->symbols.symbols) {
		const char *name = wants_tracepoint ? tracepoint_of(symbol) : symbol->name;

		if (name && *name == *suggestion.word && is_function(symbol))
			suggestion_offer(&suggestion, name);
	}
	return field_is_wildcard(suggestion.word) || !suggestion.distance ? NULL :
									    suggestion.nearest;
}
