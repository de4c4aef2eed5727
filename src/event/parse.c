// SPDX-License-Identifier: MIT
/* From what the user wrote to an event, or to the nearest names that would work. */
#include "internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MODIFIERS "ukpGH"
#define LONGEST_NAME 512
#define SUGGESTIONS 3

struct modifiers {
	bool user, kernel, guest, host;
	unsigned int precision;
};

static bool is_modifiers(const char *text)
{
	return *text && !text[strspn(text, MODIFIERS)];
}

static struct error *unknown_modifiers(const char *text)
{
	return error_remedy(
		error_usage("unknown event modifier ':%s'", text),
		"Use :u for user mode alone, :k for kernel mode alone, "
		":G for guests, :H for the host, and :p, :pp or :ppp for precise addresses.");
}

/* Cuts them off the end of the name, where each group follows a colon or the closing slash. */
static void take_modifiers(char *name, struct modifiers *modifiers)
{
	for (;;) {
		char *mark = strrchr(name, ':') ?: strrchr(name, '/');

		if (!mark || !is_modifiers(mark + 1))
			return;
		for (const char *letter = mark + 1; *letter; letter++) {
			modifiers->user |= *letter == 'u';
			modifiers->kernel |= *letter == 'k';
			modifiers->guest |= *letter == 'G';
			modifiers->host |= *letter == 'H';
			modifiers->precision += *letter == 'p';
		}
		mark[*mark == '/'] = '\0';
	}
}

/*
 * A precise sample has the address of an earlier instruction, and the other registers of the
 * interrupt. Only the callchain that its driver saves is unwound from a set that fits together.
 * Without it, the kernel lets no program that takes stacks attach to an event with a 'p'. AMD's IBS
 * is precise even with none, and the kernel does not check that.
 */
static bool needs_callchain(const struct event_source *source)
{
	return source->attr.precise_ip || text_starts(source->pmu ?: "", "ibs_");
}

static void apply_modifiers(const struct modifiers *modifiers, struct event_source *source)
{
	struct perf_event_attr *attr = &source->attr;

	if (modifiers->user || modifiers->kernel) {
		attr->exclude_user = !modifiers->user;
		attr->exclude_kernel = !modifiers->kernel;
		attr->exclude_hv = 1;
	}
	source->has_guest_modifier = modifiers->guest || modifiers->host;
	if (source->has_guest_modifier) {
		attr->exclude_guest = !modifiers->guest;
		attr->exclude_host = !modifiers->host;
	}
	attr->precise_ip = modifiers->precision;
	if (needs_callchain(source))
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
}

void catalog_add_common(struct catalog *catalog)
{
	generic_events_list(catalog);
	tracepoints_list(NULL, false, catalog);
}

static struct error *unknown_event(const struct pmus *pmus, const char *name)
{
	AUTO(catalog_release) struct catalog catalog = {};
	AUTO(error_guard) struct error *no_vendor = vendor_check();
	struct suggestion suggestion = { .word = name };

	catalog_add_common(&catalog);
	pmu_aliases_list(pmus, &catalog);
	if (pmus->cores)
		vendor_events_list(&catalog);
	vec_for_each(entry, &catalog.entries)
		suggestion_offer(&suggestion, entry->name);
	return error_remedy(error_usage("unknown event '%s'%s%s", name, no_vendor ? "; " : "",
					no_vendor ? no_vendor->cause : ""),
			    "Did you mean '%s'? `ktally list` shows the events that work here.",
			    suggestion.nearest);
}

static void add_tlb_misses(const struct pmus *pmus, bool has_fetches, struct event *event)
{
	static const char *const parts[] = { "dTLB-load-misses", "dTLB-store-misses",
					     "iTLB-load-misses" };
	struct perf_event_attr attr = {};

	for (size_t i = 0; i < ARRAY_SIZE(parts) - !has_fetches; i++) {
		generic_event_find(parts[i], &attr);
		source_add_to_cores(event, attr, pmus, parts[i]);
	}
}

static struct error *parse_pmu_event(const struct pmus *pmus, char *name, struct event *event)
{
	const char *pmu = strsep(&name, "/"), *terms = strsep(&name, "/");

	if (!*pmu || !name)
		return error_remedy(error_usage("'%s' is not an event", event->name),
				    "Write a PMU's event like cpu/event=0x08,umask=0x0e/.");
	if (*name)
		return unknown_modifiers(name + (*name == ':'));
	return terms_parse(pmus, pmu, terms, event);
}

static struct error *parse_counter(const struct pmus *pmus, char *name, struct event *event)
{
	struct perf_event_attr attr = {};

	if (strchr(name, '/'))
		return parse_pmu_event(pmus, name, event);
	if (!strcasecmp(name, TLB_MISSES) || !strcasecmp(name, TLB_DATA_MISSES))
		add_tlb_misses(pmus, !strcasecmp(name, TLB_MISSES), event);
	else if (generic_event_find(name, &attr) || raw_event_find(name, &attr))
		source_add_to_cores(event, attr, pmus, NULL);
	else
		TRY(alias_parse(pmus, name, event));
	if (!event->sources.len)
		TRY(vendor_parse(pmus, name, event));
	return event->sources.len ? NULL : unknown_event(pmus, name);
}

/* libpfm4 has colons too: skl::INST_RETIRED:ANY_P:c=1. A subsystem's name is in lower case. */
static bool is_tracepoint(const char *before_colon, const char *after)
{
	return !before_colon[strspn(before_colon, "abcdefghijklmnopqrstuvwxyz0123456789_-")] &&
	       !strpbrk(after, ":=");
}

static struct error *parse_with_colon(const char *root, char *name, struct event *event,
				      bool *is_hook)
{
	AUTO_FREE char *first = text_copy_part(name, strcspn(name, ":"));
	const char *rest = name + strlen(first) + 1;
	struct perf_event_attr attr;

	if (!*rest || !strcmp(first, TLB_MISSES) || !strcmp(first, TLB_DATA_MISSES) ||
	    generic_event_find(first, &attr) || raw_event_find(first, &attr))
		return unknown_modifiers(rest);
	*is_hook = !strcmp(first, "kprobe") || is_tracepoint(first, rest);
	if (!*is_hook)
		return NULL;
	return !strcmp(first, "kprobe") ? kprobe_parse(root, rest, event) :
					  tracepoint_parse(root, first, rest, event);
}

static bool find_named_kind(const char *name, enum event_kind *kind)
{
	for (enum event_kind each = 0; each < EVENT_KINDS; each++) {
		if (!text_compare(name, event_kinds[each].name)) {
			*kind = each;
			return true;
		}
	}
	return false;
}

static struct error *parse_name(const char *root, struct event *event)
{
	AUTO_FREE char *name = text_copy(event->name);
	struct modifiers modifiers = {};
	struct perf_event_attr attr = {};
	AUTO_PMUS pmus = {};
	bool is_hook;

	take_modifiers(name, &modifiers);
	if (modifiers.precision > 3)
		return unknown_modifiers("pppp");
	is_hook = find_named_kind(name, &event->kind);
	if (strchr(name, ':'))
		TRY(parse_with_colon(root, name, event, &is_hook));
	if (is_hook && strcmp(name, event->name) != 0)
		return error_usage("%s takes no modifier: it is always in the kernel, and precise",
				   name);
	if (is_hook)
		return NULL;

	/* A software event is the same on every CPU, so sysfs need not be read. */
	if (!generic_event_find(name, &attr) || attr.type != PERF_TYPE_SOFTWARE)
		pmus_read(root, &pmus);
	TRY(parse_counter(&pmus, name, event));
	vec_for_each(source, &event->sources)
		apply_modifiers(&modifiers, source);
	event->is_clock = !event_is_hardware(event) &&
			  event->sources.at[0].attr.config <= PERF_COUNT_SW_TASK_CLOCK;
	/* The kernel would take the modifier, and ignore it. */
	if (!event_is_hardware(event) && modifiers.guest != modifiers.host)
		return error_remedy(
			error_usage(
				"%s cannot tell guests from the host: only hardware counters can",
				name),
			"Leave out the '%c'. A clock shows time in virtual machines as [guest].",
			modifiers.guest ? 'G' : 'H');
	sources_prune(event, &pmus, !*root);
	return NULL;
}

struct error *event_parse(const char *root, const char *name, struct event **result)
{
	AUTO(event_guard) struct event *event = NEW(struct event);
	struct error *error;

	if (strlen(name) > LONGEST_NAME)
		return error_usage("an event's name is longer than %d bytes", LONGEST_NAME);
	event->name = text_copy(name);
	error = parse_name(root, event);
	if (error)
		return error->number == ENODEV ? suggest_others(event, error) : error;
	/* The others are rare enough to take every occurrence. */
	if (event->is_clock || event_is_hardware(event))
		event->frequency = DEFAULT_FREQUENCY;
	else
		event->period = 1;
	*result = TAKE(event);
	return NULL;
}

int event_try(const char *name)
{
	AUTO(event_guard) struct event *event = NULL;
	int number = 0;

	error_discard(event_parse("", name, &event));
	if (!event)
		return ENOENT;
	event_set_rate(event, "", 0, 0, NULL);
	vec_for_each(source, &event->sources)
		number = number ?: source_try(source, sampling_attr(event, source));
	return number;
}

struct candidate {
	const char *name;
	size_t distance, position;
};

static int nearer_first(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;

	ORDER_BY(COMPARE(a->distance, b->distance));
	return COMPARE(a->position, b->position);
}

static void add_nearest_working(struct buffer *text, const char *wanted)
{
	AUTO(catalog_release) struct catalog catalog = {};
	VEC(struct candidate) candidates = {};
	AUTO_PMUS pmus = {};
	size_t found = 0;

	pmus_read("", &pmus);
	generic_events_list(&catalog);
	pmu_aliases_list(&pmus, &catalog);
	vec_for_each(entry, &catalog.entries) {
		struct suggestion suggestion = { .word = wanted };
		bool is_related = strcasestr(wanted, "tlb") && strcasestr(entry->name, "tlb");

		suggestion_offer(&suggestion, entry->name);
		if (entry->group != GROUP_SOFTWARE && strcmp(entry->name, wanted) != 0)
			vec_push(&candidates,
				 (struct candidate){ entry->name,
						     suggestion.distance +
							     (is_related ? 0 : UINT8_MAX),
						     candidates.len });
	}
	vec_sort(&candidates, nearer_first);
	vec_for_each(candidate, &candidates) {
		if (pmus.cores && found < SUGGESTIONS && !event_try(candidate->name))
			buffer_printf(text, "%s%s", found++ ? ", " : "", candidate->name);
	}
	vec_release(&candidates);
}

struct error *suggest_others(const struct event *event, struct error *error)
{
	AUTO_BUFFER struct buffer nearest = {};

	add_nearest_working(&nearest, event->name);
	if (nearest.len)
		return error_remedy(error,
				    "The nearest that work here: %s. `ktally list` shows them all.",
				    nearest.text);
#ifdef __x86_64__
	if (strcasestr(event->name, "tlb"))
		return error_remedy(error, "These need no PMU: -e tlb:tlb_flush for TLB flushes, "
					   "-e page-faults for memory, -e cpu-clock for time.");
#endif
	return error_remedy(error,
			    "These need no PMU: -e cpu-clock for time, -e page-faults for memory.");
}
