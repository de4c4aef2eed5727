// SPDX-License-Identifier: MIT
/* Numbers, times and CPU lists, as people and sysfs write them. */
#include "base.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DURATION_MAX_NS (NS_PER_S * 3600 * 24 * 3650)

struct error *parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, text_starts(text, "0x") ? 16 : 10);
	if (!isdigit((unsigned char)*text) || *end)
		return error_usage("'%s' is not a whole number", text);
	if (errno || *number < min || *number > max)
		return error_usage("%s is not between %" PRIu64 " and %" PRIu64, text, min, max);
	return NULL;
}

struct error *parse_duration(const char *text, uint64_t *ns)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "", NS_PER_S },	{ "s", NS_PER_S },	  { "ms", NS_PER_MS },
		{ "m", 60 * NS_PER_S }, { "h", 3600 * NS_PER_S }, { "d", 86400 * NS_PER_S },
		{ "sec", NS_PER_S },	{ "min", 60 * NS_PER_S },
	};
	size_t digits = strspn(text, "0123456789.");
	char *end;
	double amount = strtod(text, &end);

	for (size_t i = 0; digits && end == text + digits && i < ARRAY_SIZE(units); i++) {
		if (strcmp(end, units[i].name) != 0)
			continue;
		amount *= (double)units[i].ns;
		if (amount < (double)NS_PER_MS || amount > (double)DURATION_MAX_NS)
			return error_usage("%s is not between 1ms and ten years", text);
		*ns = (uint64_t)(amount + 0.5); /* NOLINT(bugprone-incorrect-roundings): positive */
		return NULL;
	}
	return error_remedy(error_usage("'%s' is not a time", text),
			    "Write it like 10, 10s, 250ms, 2m or 1.5h.");
}

struct error *parse_date(const char *text, uint64_t *wall_ns)
{
	struct tm date = {}, zone = {};
	const char *rest = strptime(text, "%FT%R", &date) ?: strptime(text, "%F %R", &date);
	uint64_t fraction = 0;
	int day = date.tm_mday;
	time_t seconds;

	if (rest && *rest == ':')
		rest = strptime(rest, ":%S", &date);
	if (rest && *rest == '.') {
		for (uint64_t unit = NS_PER_S / 10; isdigit((unsigned char)*++rest); unit /= 10)
			fraction += (*rest - '0') * unit;
	}
	rest = rest ? strptime(rest, "%z", &zone) : NULL;
	seconds = timegm(&date) - zone.tm_gmtoff;
	/* timegm() turns the 30th of February into a day in March. */
	if (!rest || *rest || date.tm_mday != day || seconds < 0 || seconds > UINT32_MAX)
		return error_remedy(
			error_usage("'%s' is not a date, a time and a zone", text),
			"Write it like 2025-03-01T14:30:05Z or 2025-03-01T15:30+01:00.");
	*wall_ns = seconds * NS_PER_S + fraction;
	return NULL;
}

static struct error *mark_cpu_range(char *range, bool *listed)
{
	const char *first = strsep(&range, "-");
	uint64_t from, to;

	TRY(parse_number(first, 0, CPU_NUMBER_MAX, &from));
	TRY(parse_number(range ?: first, from, CPU_NUMBER_MAX, &to));
	memset(listed + from, true, to - from + 1);
	return NULL;
}

struct error *cpu_list_parse(const char *text, cpu_list *cpus)
{
	AUTO_FREE bool *listed = mem_zeroed(CPU_NUMBER_MAX + 1, sizeof(*listed));
	AUTO_FREE char *copy = text_copy(text);
	const bool *end = listed + CPU_NUMBER_MAX + 1;

	for (char *rest = copy; rest;) {
		struct error *error = mark_cpu_range(strsep(&rest, ","), listed);

		if (error)
			return error_remedy(error_prefix(error, "in '%s'", text),
					    "Write a CPU list like 0-3,8.");
	}
	cpus->len = 0;
	for (const bool *at = listed; (at = memchr(at, true, end - at)); at++)
		vec_push(cpus, at - listed);
	return NULL;
}

static int compare_cpus(const void *a, const void *b)
{
	return COMPARE(*(const unsigned int *)a, *(const unsigned int *)b);
}

bool cpu_list_has(const cpu_list *cpus, unsigned int cpu)
{
	return cpus->len && bsearch(&cpu, cpus->at, cpus->len, sizeof(cpu), compare_cpus);
}

void format_time(struct buffer *text, uint64_t wall_ns)
{
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct tm calendar;
	char date[32];

	strftime(date, sizeof(date), "%FT%T", gmtime_r(&seconds, &calendar));
	buffer_printf(text, "%s.%03uZ", date, (unsigned int)(wall_ns % NS_PER_S / NS_PER_MS));
}
