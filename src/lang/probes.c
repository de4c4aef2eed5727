// SPDX-License-Identifier: MIT
/* Probe descriptions: reading them, finding their providers, and saying why one matches nothing. */
#include "internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SHORTEST_PERIOD_NS (200 * NS_PER_US)
#define LONGEST_DESCRIPTION 256
#define PROVIDERS "dtrace profile cpc syscall fbt sdt sched proc io vminfo sysinfo lockstat"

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

static size_t enable_plain(struct script *script, const char *at, const char *provider,
			   const char *name, int probe)
{
	const struct enabling *enabling =
		enable(script, at, probe, (struct enabling){ .provider = provider, .name = name });

	if (enabling)
		list_probe(script, enabling_first_id(enabling), provider,
			   (struct site){ "", "", name });
	return enabling != NULL;
}

static bool can_describe(const struct description *description, const char *provider)
{
	return field_matches(description->provider, provider) &&
	       field_matches(description->module, "") && field_matches(description->function, "");
}

/* A wildcard takes these in only if it names their provider, or in a listing. */
static size_t enable_own(struct script *script, const struct description *description)
{
	static const char *const names[] = { "BEGIN", "END", "ERROR" };
	bool takes_wildcard = script->listing || !strcmp(description->provider, "dtrace");
	size_t matches = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names) && can_describe(description, "dtrace"); i++) {
		if (takes_wildcard ? field_matches(description->name, names[i]) :
				     !strcmp(description->name, names[i]))
			matches += enable_plain(
				script, description->at, "dtrace", names[i],
				probe_of_kind(script, description->at, names[i], EVENT_BEGIN + i));
	}
	return matches;
}

static size_t enable_counter(struct script *script, const struct description *description)
{
	const char *name = description->name, *at = description->at;
	bool is_timer = text_starts(name, "profile-") || text_starts(name, "tick-");
	const char *provider = is_timer ? "profile" : "cpc";
	int probe = probe_find(script, name);
	struct event *event = NULL;

	if (!(is_timer || is_cpc_name(name) || !strcmp(description->provider, "cpc")) ||
	    !can_describe(description, provider))
		return 0;
	if (probe >= 0 && (is_timer || is_cpc_name(name)))
		return enable_plain(script, at, provider, name, probe);
	if (refuse_for(script, at,
		       is_timer ? timer_new(script, name, &event) :
				  cpc_parse(script->request.root, name, &event)))
		return 0;
	event_announce(event, script->request.log);
	return enable_plain(script, at, provider, name, probe_add(script, at, name, event));
}

static void refuse_provider(struct script *script, const struct description *description)
{
	const char *provider = description->provider;
	size_t letters = strcspn(provider, "$0123456789");

	if (text_starts(provider, "pid"))
		refuse(script, description->at,
		       "To see a process's functions: profile-997 /pid == $target/ { @[ustack()] = count(); }",
		       "the pid provider is not supported");
	else if (letters && provider[letters])
		refuse(script, description->at, "To see a process's own code, use ustack().",
		       "USDT probes, such as those of %.*s, are not supported", (int)letters,
		       provider);
	else
		refuse(script, description->at, "The providers are " PROVIDERS ".",
		       "the %s provider is not supported", provider);
}

static void refuse_site(struct script *script, const struct description *description)
{
	const char *nearest = nearest_site(script, description);
	bool is_function = !strcmp(description->provider, "fbt");
	const char *remedy =
		is_function ?
			"Write fbt:MODULE:FUNCTION:entry or :return. A function that was inlined has no probes, and a module must be loaded." :
			"Write sdt:::TRACEPOINT. To choose by subsystem, tracefs must be at " TRACEFS
			".";

	if (is_function && event_kprobe_type(script->request.root) < 0)
		refuse(script, description->at, "Tracepoints work without them: ktally -ln sdt:::",
		       "fbt is not available: this kernel has no kprobes (CONFIG_KPROBE_EVENTS)");
	refuse(script, description->at,
	       nearest ? script_text(script, "Did you mean '%s'?", nearest) : remedy,
	       "'%s' does not match any probe", description->text);
}

static const char *what_is_lacking(const struct static_probe *source,
				   const struct static_probe *next)
{
	if (source->kind == ON_LOCK_WAIT)
		return "the tracepoints of locks, which came with Linux 5.19";
	return next && next->is_fallback ?
		       "both kprobes and the tracepoint that came with Linux 6.16" :
		       source->source;
}

static void refuse_static(struct script *script, const struct description *description)
{
	const char *provider = description->provider;
	const struct static_probe *source;

	for (size_t i = 0; (source = static_probe_at(i)); i++) {
		if (!strcmp(source->provider, provider) &&
		    field_matches(description->name, source->name) &&
		    field_matches(description->module, "vmlinux") &&
		    field_matches(description->function, ""))
			refuse(script, description->at, "-x zdefs skips what does not exist.",
			       "%s:::%s is not available: this kernel lacks %s", provider,
			       source->name, what_is_lacking(source, static_probe_at(i + 1)));
	}
	refuse(script, description->at,
	       script_text(
		       script,
		       "`ktally -ln %s:::` lists those that Linux has. sdt and fbt reach the rest.",
		       provider),
	       "'%s' does not match any probe", description->text);
}

static void refuse_unmatched(struct script *script, const struct description *description)
{
	static const char *const names[] = { "BEGIN", "END", "ERROR", "profile-997", "tick-1s" };
	const char *provider = description->provider, *at = description->at;
	struct suggestion suggestion = { .word = description->name };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		suggestion_offer(&suggestion, names[i]);
	if (!field_is_wildcard(provider) && !is_among(provider, PROVIDERS " lx-syscall"))
		refuse_provider(script, description);
	else if (is_among(provider, "fbt sdt"))
		refuse_site(script, description);
	else if (is_among(provider, "sched proc io vminfo sysinfo lockstat"))
		refuse_static(script, description);
	else if (*provider && describes_syscalls(description))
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

/* Without a provider, the first that has a match is meant: read:entry is not every function's too. */
size_t description_resolve(struct script *script, const struct description *description)
{
	static size_t (*const providers[])(struct script *, const struct description *) = {
		enable_own,	      list_examples,	  enable_counter,   enable_syscalls,
		enable_static_probes, enable_tracepoints, enable_functions,
	};
	bool wants_all = script->listing && !*description->function && !*description->name &&
			 !*description->provider;
	size_t matches = 0;

	for (size_t i = 0; i < ARRAY_SIZE(providers) && (wants_all || !matches) && !script->error;
	     i++)
		matches += providers[i](script, description);
	if (!matches && !script->settings.zdefs)
		refuse_unmatched(script, description);
	return matches;
}
