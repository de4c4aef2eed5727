// SPDX-License-Identifier: MIT
/* From probe descriptions to the query's events. */
#include "internal.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define SHORTEST_PERIOD_NS (200 * NS_PER_US)
#define LONGEST_DESCRIPTION 256
#define FIRST_OTHER_ID 4

static void split_fields(struct script *script, struct description *description)
{
	const char **fields[] = { &description->name, &description->function, &description->module,
				  &description->provider };
	char *rest = arena_text(&script->arena, description->text, strlen(description->text));

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		char *colon = strrchr(rest, ':');

		*fields[i] = script_text(script, "%s", colon ? colon + 1 : rest);
		*(colon ?: rest) = '\0';
	}
	if (*rest)
		refuse(script, description->at, "Write it as provider:module:function:name.",
		       "a probe has at most four fields");
}

const char *description_read(struct script *script, const char *at, struct description *description)
{
	AUTO_BUFFER struct buffer text = {};

	description->at = at;
	while (isalnum((unsigned char)*at) || (*at && strchr("_-.:*?[]!$", *at))) {
		struct token macro = { .start = at };

		/* pid$target is better refused by its name than for lack of a target. */
		if (*at != '$' || !strcmp(buffer_text(&text), "pid")) {
			buffer_putc(&text, *at++);
			continue;
		}
		read_macro(script, &macro);
		buffer_puts(&text, macro.text);
		at = macro.end;
	}
	if (*at & 0x80 && skip_blanks(script, at) == at)
		refuse_character(script, at);
	if (text.len > LONGEST_DESCRIPTION)
		refuse(script, description->at, "Use a glob, or a list with commas.",
		       "a probe's name is longer than %d bytes", LONGEST_DESCRIPTION);
	description->text = script_text(script, "%s", buffer_text(&text));
	split_fields(script, description);
	return at;
}

bool field_matches(const char *pattern, const char *text)
{
	return !*pattern || !fnmatch(pattern, text, 0);
}

static struct error *parse_rate(const char *rate, uint64_t *frequency, uint64_t *period)
{
	static const struct {
		const char *brief, *full;
		uint64_t ns;
	} units[] = {
		{ "ns", "nsec", 1 },
		{ "us", "usec", NS_PER_US },
		{ "ms", "msec", NS_PER_MS },
		{ "s", "sec", NS_PER_S },
		{ "m", "min", 60 * NS_PER_S },
		{ "h", "hour", 3600 * NS_PER_S },
		{ "d", "day", 86400 * NS_PER_S },
	};
	char *unit;
	uint64_t amount = strtoull(rate, &unit, 10);

	if (!isdigit((unsigned char)*rate))
		amount = 0;
	*frequency = !*unit || !strcasecmp(unit, "hz") ? amount : 0;
	*period = *frequency ? MAX(NS_PER_S / amount, 1) : 0;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if ((!strcasecmp(unit, units[i].brief) || !strcasecmp(unit, units[i].full)) &&
		    amount <= INT64_MAX / units[i].ns)
			*period = amount * units[i].ns;
	}
	if (!*period)
		return error_remedy(
			error_new("'%s' is not a rate", rate),
			"Write a whole number above 0, then hz, ns, us, ms, s, m, h or d.");
	if (*period < SHORTEST_PERIOD_NS)
		return error_remedy(error_new("a timer cannot fire more often than every 200 us"),
				    "Use 5000 Hz or less. The flag -F has no such limit.");
	return NULL;
}

static struct error *timer_new(const struct script *script, const char *name, struct event **event)
{
	bool is_tick = text_starts(name, "tick-");
	uint64_t frequency, period;

	TRY(parse_rate(strchr(name, '-') + 1, &frequency, &period));
	TRY(event_parse(script->request.root, "cpu-clock", event));
	(*event)->is_on_one_cpu = is_tick;
	if (is_tick)
		frequency = 0;
	event_set_rate(*event, script->request.root, frequency, frequency ? 0 : period,
		       script->request.log);
	return NULL;
}

static struct error *event_of(const struct script *script, const struct probe_name *probe,
			      struct event **event)
{
	if (!strcmp(probe->provider, "profile"))
		return timer_new(script, probe->name, event);
	if (!strcmp(probe->provider, "cpc"))
		return cpc_parse(script->request.root, probe->name, event);
	*event = event_new(probe->kind, probe->name);
	return NULL;
}

/* Returns the probe's number, or -1. */
static int probe_for(struct script *script, const char *at, struct probe_name probe)
{
	struct query *query = script->query;
	struct event *event;

	for (size_t i = 0; i < query->probes.len; i++) {
		if (!strcmp(script->probes[i].name, probe.name))
			return (int)i;
	}
	if (query->probes.len == KT_MAX_PROBES) {
		refuse(script, at,
		       "All system calls count as two. Split the program into two runs.",
		       "more than %d different probes", KT_MAX_PROBES);
		return -1;
	}
	if (refuse_for(script, at, event_of(script, &probe, &event)))
		return -1;
	event_announce(event, script->request.log);
	probe.kind = event->kind;
	script->probes[query->probes.len] = probe;
	return (int)query_add_probe(query, event);
}

static size_t add_probe(struct script *script, const struct description *description,
			struct script_clause *clause, struct probe_name probe, const char *calls)
{
	int number = probe_for(script, description->at, probe);

	if (number < 0)
		return 0;
	if (!(clause->probes >> number & 1) || !calls)
		clause->calls[number] = calls;
	else if (clause->calls[number])
		clause->calls[number] = script_text(script, "%s,%s", clause->calls[number], calls);
	clause->probes |= 1U << number;
	return 1;
}

static size_t count_calls(const char *pattern)
{
	uint32_t sets[KT_SYSCALL_IDS] = {};
	size_t count = 0;

	syscall_set_add(sets, 0, pattern);
	for (size_t id = 0; id < KT_SYSCALL_32; id++)
		count +=
			sets[id] && (syscall_name((int64_t)id) || isdigit((unsigned char)*pattern));
	return count;
}

static bool is_of_syscalls(const struct description *description)
{
	return (field_matches(description->provider, "syscall") ||
		!strcmp(description->provider, "lx-syscall")) &&
	       field_matches(description->module, "vmlinux");
}

static size_t add_syscalls(struct script *script, const struct description *description,
			   struct script_clause *clause)
{
	static const struct probe_name probes[] = {
		{ "syscall", "entry", EVENT_SYSCALL_ENTRY },
		{ "syscall", "return", EVENT_SYSCALL_RETURN },
	};
	const char *pattern = *description->function ? description->function : "*";
	size_t matches = 0, calls;

	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		if (field_matches(description->name, probes[i].name) &&
		    (calls = count_calls(pattern)))
			matches += calls * add_probe(script, description, clause, probes[i],
						     strcmp(pattern, "*") ? pattern : NULL);
	}
	return matches;
}

static size_t add_others(struct script *script, const struct description *description,
			 struct script_clause *clause)
{
	const char *name = description->name;
	struct probe_name probe = { .name = name };

	if (!strcmp(name, "BEGIN") || !strcmp(name, "END"))
		probe = (struct probe_name){ "dtrace", name,
					     *name == 'B' ? EVENT_BEGIN : EVENT_END };
	else if (text_starts(name, "profile-") || text_starts(name, "tick-"))
		probe.provider = "profile";
	else if (is_cpc_name(name) || !strcmp(description->provider, "cpc"))
		probe.provider = "cpc";
	if (!probe.provider || !field_matches(description->provider, probe.provider) ||
	    !field_matches(description->module, "") || !field_matches(description->function, ""))
		return 0;
	return add_probe(script, description, clause, probe, NULL);
}

static const char *instead_of(const char *provider)
{
	if (!strcmp(provider, "fbt") || !strcmp(provider, "rawfbt") || !strcmp(provider, "kprobe"))
		return "To count a kernel function's callers: ktally -e kprobe:FUNCTION";
	if (text_starts(provider, "pid"))
		return "To see a process's functions: profile-997 /pid == $target/ "
		       "{ @[ustack()] = count(); }";
	if (!strcmp(provider, "sched"))
		return "To see where threads wait: ktally -e off-cpu";
	return "The providers are profile, cpc, syscall and dtrace. For a static probe in the "
	       "kernel: ktally -e SUBSYSTEM:TRACEPOINT";
}

static void refuse_unmatched(struct script *script, const struct description *description)
{
	static const char *const providers[] = { "", "profile", "dtrace", "syscall", "cpc", NULL };
	static const char *const names[] = { "BEGIN", "END", "profile-997", "tick-1s" };
	const char *provider = description->provider, *at = description->at;
	struct suggestion suggestion = { .word = description->name };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		suggestion_offer(&suggestion, names[i]);
	if (!text_is_one_of(provider, providers) && !is_of_syscalls(description))
		refuse(script, at, instead_of(provider), "the %s provider is not supported",
		       text_starts(provider, "pid") ? "pid" : provider);
	else if (!strcmp(description->name, "ERROR"))
		refuse(script, at, "Leave it out: errors are counted and reported at the end.",
		       "the ERROR probe is not supported");
	else if (*provider && is_of_syscalls(description) && *description->function &&
		 !count_calls(description->function))
		refuse(script, at,
		       script_text(script, "Did you mean '%s'? -x zdefs skips what does not exist.",
				   syscall_nearest(description->function)),
		       "no system call here matches '%s'", description->function);
	else
		refuse(script, at,
		       strstr(description->text, "syscall") || *description->function ?
			       "A system call's probes are syscall::NAME:entry and syscall::NAME:return." :
			       script_text(script, "Did you mean '%s'? ktally -l lists the probes.",
					   suggestion.nearest),
		       "'%s' does not match any probe", description->text);
}

size_t description_resolve(struct script *script, const struct description *description,
			   struct script_clause *clause)
{
	size_t matches = add_others(script, description, clause);

	if (!matches && is_of_syscalls(description))
		matches = add_syscalls(script, description, clause);
	if (!matches && !script->settings.zdefs)
		refuse_unmatched(script, description);
	return matches;
}

int call_set_for(struct script *script, const char *at, const char *patterns)
{
	AUTO_FREE char *copy = text_copy(patterns);
	int number;

	vec_for_each(set, &script->call_sets) {
		if (!strcmp(set->patterns, patterns))
			return set->number;
	}
	number = query_new_syscall_set(script->query);
	if (number < 0) {
		refuse(script, at, "Let several clauses share one list, and test probefunc.",
		       "more than %zu different lists of system calls", script->call_sets.len);
		return 0;
	}
	for (char *rest = copy; rest;) {
		const char *pattern = strsep(&rest, ",");

		syscall_set_add(script->query->syscall_sets, number, pattern);
		syscall_set_add(script->query->syscall_sets, KT_SET_OF_WANTED, pattern);
	}
	vec_push(&script->call_sets, (struct call_set){ patterns, number });
	return number;
}

const char *script_probe_name(const struct script *script, size_t probe)
{
	return script->probes[probe].name;
}

unsigned int script_probe_id(const struct script *script, size_t probe, int64_t syscall)
{
	enum event_kind kind = script->probes[probe].kind;

	if (probe_is_syscall(&script->probes[probe]))
		return FIRST_SYSCALL_ID + 2 * (uint32_t)syscall + (kind == EVENT_SYSCALL_RETURN);
	if (kind == EVENT_BEGIN || kind == EVENT_END)
		return kind == EVENT_BEGIN ? 1 : 2;
	return FIRST_OTHER_ID + probe;
}
