// SPDX-License-Identifier: MIT
/* DTrace's options, from -x and #pragma D option. */
#include "internal.h"

#include <string.h>

#define BLANKS " \t"

struct setting {
	const char *name;
	size_t member;
	uint64_t min, max; /* both 0 for a flag */
};

#define AT(name) .member = offsetof(struct script_settings, name)

static const struct setting settings[] = {
	{ "quiet", AT(quiet) },
	{ "defaultargs", AT(defaultargs) },
	{ "argref", AT(argref) },
	{ "zdefs", AT(zdefs) },
	{ "aggsortkey", AT(layout.order.is_by_key) },
	{ "aggsortrev", AT(layout.order.is_reversed) },
	{ "aggsortpos", AT(aggsortpos), 0, KT_MAX_AGGREGATIONS },
	{ "stackframes", AT(stackframes), 1, UINT32_MAX },
	{ "ustackframes", AT(ustackframes), 1, UINT32_MAX },
	{ "stackindent", AT(layout.indent), 0, 200 },
};

/* They size and pace DTrace's buffers. ktally drains its own whenever they need it. */
static const char *const needless[] = {
	"aggsize",    "aggrate",    "bufsize", "bufresize", "cleanrate", "dynvarsize", "maxframes",
	"statusrate", "switchrate", "strsize", "nspec",	    "specsize",	 NULL,
};

static const char *const unsupported[] = {
	"destructive", "flowindent", "bufpolicy", "cpu",      "aggsortkeypos", "agghist",
	"aggpack",     "aggzoom",    "rawbytes",  "grabanon", "evaltime",      NULL,
};

static struct error *store(const struct setting *setting, void *member, const char *value)
{
	static const char *const yes[] = { "yes", "true", "on", "set", "enable", "1", NULL };
	static const char *const no[] = { "no", "false", "off", "unset", "disable", "0", NULL };

	if (setting->max)
		return value ? parse_number(value, setting->min, setting->max, member) :
			       error_usage("it needs a value, as in %s=20", setting->name);
	*(bool *)member = !value || text_is_one_of(value, yes);
	if (*(bool *)member || text_is_one_of(value, no))
		return NULL;
	return error_usage("'%s' is neither true nor false", value);
}

void apply_setting(struct script *script, const char *at, const char *text)
{
	AUTO_FREE char *name = text_copy(text);
	struct suggestion suggestion = { .word = name };
	char *value = name;

	strsep(&value, "=");
	for (const struct setting *known = settings; known < settings + ARRAY_SIZE(settings);
	     known++) {
		struct error *error;

		suggestion_offer(&suggestion, known->name);
		if (strcmp(name, known->name) != 0)
			continue;
		error = store(known, (char *)&script->settings + known->member, value);
		if (error)
			refuse_for(script, at, error_prefix(error, "option %s", name));
		return;
	}
	if (text_is_one_of(name, needless))
		return;
	for (const char *const *other = needless; *other; other++)
		suggestion_offer(&suggestion, *other);
	if (text_is_one_of(name, unsupported))
		refuse(script, at, strcmp(name, "cpu") ? "Leave it out." : "Choose CPUs with -C.",
		       "the option %s is not supported", name);
	else
		refuse(script, at, script_text(script, "Did you mean '%s'?", suggestion.nearest),
		       "unknown option '%s'", name);
}

/* Steps over the word and the blanks after it, if it is there. */
static bool skip_word(const char **at, const char *word)
{
	if (!text_starts(*at, word) || !strchr(BLANKS "\n", (*at)[strlen(word)]))
		return false;
	*at += strlen(word);
	*at += strspn(*at, BLANKS);
	return true;
}

void obey_directive(struct script *script, const char *start)
{
	const char *at = start + 1 + strspn(start + 1, BLANKS), *rest;
	size_t length;

	if (start[1] == '!' || skip_word(&at, "ident"))
		return;
	if (!skip_word(&at, "pragma")) {
		refuse(script, start,
		       "For a constant, write: inline int NAME = 1; A comment is /* like this */.",
		       "the C preprocessor is not supported");
		return;
	}
	/* As in DTrace, other pragmas are for other readers. */
	if (!skip_word(&at, "D") || !skip_word(&at, "option"))
		return;
	length = strcspn(at, BLANKS "\n;/");
	rest = at + length + strspn(at + length, BLANKS ";");
	if (!strchr("\n/", *rest))
		refuse(script, rest,
		       "Give each option a line of its own, and no blanks round its =.",
		       "unexpected text after an option");
	apply_setting(script, at, arena_text(&script->arena, at, length));
}
