// SPDX-License-Identifier: MIT
/* cpc:::EVENT-MODE[-ATTRIBUTES]-COUNT, in the spellings of illumos, Solaris and Oracle Linux. */
#include "internal.h"

#include <inttypes.h>
#include <sched.h>
#include <string.h>

#define USAGE \
	"Write cpc:::EVENT-MODE-COUNT, as in cpc:::cycles-all-1000000. MODE is user, kernel or all."

/* The generic events of Solaris, then the platform events that published scripts use. */
static const struct {
	const char *name, *event;
} aliases[] = {
	{ "PAPI_tot_cyc", "cycles" },
	{ "PAPI_tot_ins", "instructions" },
	{ "PAPI_ref_cyc", "ref-cycles" },
	{ "PAPI_tlb_dm", "tlb-data-misses" },
	{ "PAPI_tlb_im", "iTLB-load-misses" },
	{ "PAPI_tlb_tl", "tlb-misses" },
	{ "PAPI_tlb_sd", "tlb:tlb_flush" },
	{ "PAPI_br_ins", "branches" },
	{ "PAPI_br_msp", "branch-misses" },
	{ "PAPI_l1_dcm", "L1-dcache-load-misses" },
	{ "PAPI_l1_ldm", "L1-dcache-load-misses" },
	{ "PAPI_l1_stm", "L1-dcache-store-misses" },
	{ "PAPI_l1_dcr", "L1-dcache-loads" },
	{ "PAPI_l1_dcw", "L1-dcache-stores" },
	{ "PAPI_l1_icm", "L1-icache-load-misses" },
	{ "PAPI_l1_ica", "L1-icache-loads" },
	{ "PAPI_l3_tca", "cache-references" },
	{ "PAPI_l3_tcm", "cache-misses" },
	{ "IC_miss", "L1-icache-load-misses" },
	{ "DC_miss", "L1-dcache-load-misses" },
	{ "BU_cpu_clk_unhalted", "cycles" },
};

static const struct mode {
	const char *word, *modifier;
} modes[] = { { "-user-", ":u" }, { "-kernel-", ":k" }, { "-all-", "" } };

const char *cpc_alias_of(const char *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (!strcmp(event, aliases[i].event))
			return aliases[i].name;
	}
	return NULL;
}

static const struct mode *mode_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		if (strstr(name, modes[i].word))
			return &modes[i];
	}
	return NULL;
}

bool is_cpc_name(const char *name)
{
	return mode_of(name);
}

static struct error *parse_in_mode(const char *root, const char *name, const struct mode *mode,
				   struct event **event)
{
	/* A tracepoint is always in the kernel, and takes no modifier. */
	bool is_implied = text_starts(name, "tlb:") && !strcmp(mode->modifier, ":k");
	AUTO_FREE char *whole = text_format("%s%s", name, is_implied ? "" : mode->modifier);

	return event_parse(root, whole, event);
}

static struct error *find_event(const char *root, const char *name, const struct mode *mode,
				struct event **event)
{
	struct suggestion suggestion = { .word = name };
	AUTO_FREE char *dashed = text_copy(name);

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (!strcasecmp(name, aliases[i].name))
			return parse_in_mode(root, aliases[i].event, mode, event);
		suggestion_offer(&suggestion, aliases[i].name);
	}
	if (text_starts(name, "PAPI_"))
		return error_remedy(error_new("Linux has no generic event for %s", name),
				    "Did you mean %s? `ktally -ln cpc:::` lists what works here.",
				    suggestion.nearest);
	for (char *at = dashed; (at = strchr(at, '_'));)
		*at = '-';
	if (!error_discard(parse_in_mode(root, dashed, mode, event)))
		return NULL;
	return parse_in_mode(root, name, mode, event);
}

/* "0x1-cmask_0x2" is ",umask=0x1,cmask=0x2" in the terms of sysfs. */
static struct error *format_terms(char *attributes, struct buffer *terms, uint64_t *umask)
{
	while (attributes) {
		char *attribute = strsep(&attributes, "-"), *cut = strrchr(attribute, '_');
		const char *name = cut ? attribute : "umask";
		uint64_t value;

		if (cut)
			*cut = '\0';
		if (error_discard(parse_number(cut ? cut + 1 : attribute, 0, UINT64_MAX, &value)))
			return error_remedy(
				error_new("'%s' is not a mask or an attribute", attribute),
				"Write a mask like 0x4f, or attributes like umask_0x1-cmask_0x2.");
		if (!strcmp(name, "umask"))
			*umask = value;
		buffer_printf(terms, ",%s=%#" PRIx64, name, value);
	}
	return NULL;
}

/* Finds the event's code, then has the PMU's own description say where each attribute goes. */
static struct error *find_amended(const char *root, const char *name, const struct mode *mode,
				  char *attributes, struct event **event)
{
	AUTO(event_guard) struct event *plain = NULL;
	AUTO(error_guard) struct error *unknown = NULL;
	AUTO_BUFFER struct buffer terms = {};
	AUTO_FREE char *masked = NULL;
	AUTO_FREE char *whole = NULL;
	const struct event_source *source;
	uint64_t umask = 0;

	TRY(format_terms(attributes, &terms, &umask));
	/* libpfm4 refuses some events unless they come with a mask. */
	masked = text_format("%s:%#" PRIx64, name, umask);
	unknown = find_event(root, name, mode, &plain);
	if (unknown && umask)
		error_discard(parse_in_mode(root, masked, mode, &plain));
	if (unknown && (!plain || plain->kind != EVENT_COUNTER))
		return TAKE(unknown);
	source = plain->sources.at;
	if (plain->sources.len != 1 || source->attr.type < PERF_TYPE_RAW)
		return error_remedy(
			error_new("%s takes no mask or attribute", name),
			"Those amend one event of one PMU. Use the CPU's own name for it, "
			"or a code such as r00c0.");
	whole = text_format("%s/config=%#llx,config1=%#llx%s/", source->pmu ?: "cpu",
			    source->attr.config, source->attr.config1, terms.text);
	return parse_in_mode(root, whole, mode, event);
}

/* The collector would find out too, but could not point at the probe, and would advise flags. */
static struct error *check_opens(const struct event *event)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it thinks an error can be NULL */
	const struct event_source *source = event->sources.at;
	AUTO(error_guard) struct error *error = NULL;
	AUTO_CLOSE int fd = -1;

	if (event->kind != EVENT_COUNTER || source->attr.type == PERF_TYPE_SOFTWARE)
		return NULL;
	error = event_open(event, source,
			   source->cpus.len ? source->cpus.at[0] : (unsigned int)sched_getcpu(),
			   &fd);
	if (!error || !text_starts(error->cause, "cannot sample"))
		return NULL;
	return error_remedy(TAKE(error), "`ktally -ln cpc:::` lists the counters that work here. "
					 "profile-997 and cpc:::page_faults-all-1 need no PMU.");
}

struct error *cpc_parse(const char *root, const char *name, struct event **result)
{
	const struct mode *mode = mode_of(name);
	AUTO_FREE char *copy = text_copy(name);
	AUTO(event_guard) struct event *event = NULL;
	char *attributes, *count;
	uint64_t period;

	if (!mode)
		return error_remedy(error_new("'%s' has no mode and count", name), USAGE);
	count = strrchr(copy, '-') + 1;
	attributes = strstr(copy, mode->word);
	*attributes = count[-1] = '\0';
	attributes += strlen(mode->word);
	if (error_discard(parse_number(count, 1, INT64_MAX, &period)))
		return error_remedy(error_new("'%s' is not a count of events", count), USAGE);
	if (attributes == count)
		TRY(find_event(root, copy, mode, &event));
	else
		TRY(find_amended(root, copy, mode, attributes, &event));
	event_set_rate(event, root, 0, period, NULL);
	if (!*root)
		TRY(check_opens(event));
	*result = TAKE(event);
	return NULL;
}
