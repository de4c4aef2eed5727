// SPDX-License-Identifier: MIT
/* pmu/term=value,.../: sysfs says which bits each term sets, and which terms an alias stands for. */
#include "internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"

struct encoder {
	const struct pmus *pmus;
	const struct pmu *pmu;
	const char *written; /* the user's own terms */
	struct perf_event_attr attr;
};

bool raw_event_find(const char *name, struct perf_event_attr *attr)
{
	const char *digits;

	if (*name != 'r')
		return false;
	digits = name + (text_starts(name, "r0x") ? 3 : 1);
	if (!*digits || digits[strspn(digits, HEX_DIGITS)] || strlen(digits) > 16)
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = strtoull(digits, NULL, 16);
	return true;
}

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
	if (!strcmp(name, "config"))
		return &attr->config;
	if (!strcmp(name, "config1"))
		return &attr->config1;
	return !strcmp(name, "config2") ? &attr->config2 : NULL;
}

/* "config:0-7,32-35" spreads a value over those bits, its lowest first. */
static struct error *deposit(struct encoder *encoder, const char *term, char *format,
			     uint64_t value)
{
	__u64 *field = config_field(&encoder->attr, strsep(&format, ":"));
	AUTO_CPU_LIST cpu_list bits = {}; /* they are written as CPUs are */

	if (!field || !format || error_discard(cpu_list_parse(format, &bits)) ||
	    bits.at[bits.len - 1] > 63)
		return error_new("the term '%s' of %s sets bits that ktally does not know", term,
				 encoder->pmu->name);
	vec_for_each(bit, &bits) {
		*field = (*field & ~(1ULL << *bit)) | (value & 1) << *bit;
		value >>= 1;
	}
	if (value)
		return error_usage("the value of '%s' does not fit in its %zu bit%s", term,
				   bits.len, plural(bits.len));
	return NULL;
}

static struct error *unknown_term(const struct pmu *pmu, const char *term)
{
	AUTO(arena_release) struct arena arena = {};
	struct error *error = error_usage("%s has no term or event '%s'", pmu->name, term);
	struct suggestion suggestion = { .word = term };
	text_list names = {};

	if (!strcmp(term, "period") || !strcmp(term, "freq"))
		return error_remedy(error, "Set the rate with --period or -F.");
	pmu_names(pmu, "format", &arena, &names);
	pmu_names(pmu, "events", &arena, &names);
	suggestion_offer(&suggestion, "config");
	vec_for_each(name, &names)
		suggestion_offer(&suggestion, *name);
	vec_release(&names);
	return error_remedy(error, "Did you mean '%s'?", suggestion.nearest);
}

/* A term without a value is 1. */
static struct error *set_term(struct encoder *encoder, const char *term, const char *text)
{
	AUTO_BUFFER struct buffer format = {};
	__u64 *field = config_field(&encoder->attr, term);
	uint64_t value = 1;

	if (!field && !(pmu_read(encoder->pmu, "format", term, &format) && format.len))
		return unknown_term(encoder->pmu, term);
	if (text)
		TRY(parse_number(text, 0, UINT64_MAX, &value));
	if (!field)
		return deposit(encoder, term, format.text, value);
	*field = value;
	return NULL;
}

/* In an alias, "ldlat=?" leaves the value to the user. */
static struct error *expand_alias(struct encoder *encoder, char *terms)
{
	while (terms) {
		char *value = strsep(&terms, ",");
		const char *term = strsep(&value, "=");
		AUTO_FREE char *given = text_format("%s=", term);

		if (text_compare(value, "?"))
			TRY(set_term(encoder, term, value));
		else if (!strstr(encoder->written, given))
			return error_usage("it needs a value for '%s'", term);
	}
	return NULL;
}

static bool read_alias(const struct pmu *pmu, const char *name, struct buffer *terms)
{
	AUTO_FREE char *lower = text_copy(name);

	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return (pmu_read(pmu, "events", name, terms) || pmu_read(pmu, "events", lower, terms)) &&
	       terms->len;
}

/* Takes a term that names a whole event, if this is one. */
static struct error *take_event(struct encoder *encoder, const char *term, bool *is_event)
{
	AUTO_BUFFER struct buffer alias = {};
	struct perf_event_attr named = {};

	*is_event = true;
	if (read_alias(encoder->pmu, term, &alias))
		return expand_alias(encoder, alias.text);
	if (raw_event_find(term, &named)) {
		encoder->attr.config = named.config;
	} else if (encoder->pmu->is_core && !strcmp(term, encoder->written) &&
		   generic_event_find(term, &named) && named.type != PERF_TYPE_SOFTWARE) {
		encoder->attr = named;
		if (encoder->pmus->cores > 1)
			source_aim(&encoder->attr, encoder->pmu);
	} else {
		*is_event = false;
	}
	return NULL;
}

/* The event goes first, wherever it is written, so that the other terms amend it. */
static struct error *encode(const struct pmus *pmus, const struct pmu *pmu, const char *terms,
			    struct event *event)
{
	struct encoder encoder = { pmus, pmu, terms, { .type = pmu->type } };
	AUTO_BUFFER struct buffer amendments = {};
	AUTO_FREE char *copy = text_copy(terms);
	size_t events = 0;

	for (char *rest = *copy ? copy : NULL; rest;) {
		const char *term = strsep(&rest, ",");
		bool is_event;

		TRY(take_event(&encoder, term, &is_event));
		events += is_event;
		if (!is_event && !text_starts(term, "name="))
			buffer_printf(&amendments, ",%s", term);
	}
	if (events > 1)
		return error_remedy(error_usage("it names several events"),
				    "Give each its own -e.");
	for (char *rest = amendments.len ? amendments.text + 1 : NULL; rest;) {
		char *value = strsep(&rest, ",");
		const char *term = strsep(&value, "=");

		TRY(set_term(&encoder, term, value));
	}
	source_add(event, &encoder.attr, pmu, NULL);
	return NULL;
}

static struct error *encode_named(const struct pmus *pmus, const struct pmu *pmu, const char *terms,
				  struct event *event)
{
	struct error *error = encode(pmus, pmu, terms, event);

	return error ? error_prefix(error, "event '%s'", event->name) : NULL;
}

static struct error *unknown_pmu(const struct pmus *pmus, const char *name,
				 const struct event *event)
{
	AUTO_BUFFER struct buffer cause = {};
	const char *separator = "; its CPUs have ";

	if (!pmus->cores)
		return refuse_absent(event, no_pmu_cause());
	buffer_printf(&cause, "this machine has no PMU called '%s'", name);
	vec_for_each(pmu, &pmus->all) {
		if (!pmu->is_core)
			continue;
		buffer_printf(&cause, "%s%s", separator, pmu->name);
		separator = " and ";
	}
	return refuse_absent(event, cause.text);
}

struct error *terms_parse(const struct pmus *pmus, const char *pmu_name, const char *terms,
			  struct event *event)
{
	/* These take an address in their terms, or cannot run a program for perf events. */
	static const char *const probes[] = { "kprobe", "uprobe", "tracepoint", "breakpoint",
					      NULL };

	if (text_is_one_of(pmu_name, probes))
		return error_remedy(error_usage("the %s PMU cannot be used by its terms", pmu_name),
				    "Write kprobe:FUNCTION, or SUBSYSTEM:NAME for a tracepoint.");
	vec_for_each(pmu, &pmus->all) {
		if (!strcmp(pmu->name, pmu_name))
			return encode_named(pmus, pmu, terms, event);
	}
	return unknown_pmu(pmus, pmu_name, event);
}

struct error *alias_parse(const struct pmus *pmus, const char *alias, struct event *event)
{
	AUTO_BUFFER struct buffer terms = {};

	vec_for_each(pmu, &pmus->all) {
		if (read_alias(pmu, alias, &terms))
			TRY(encode_named(pmus, pmu, alias, event));
	}
	return NULL;
}
