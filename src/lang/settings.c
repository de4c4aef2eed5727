// SPDX-License-Identifier: MIT
/* DTrace's options, from -x and #pragma D option. */
#include "internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define NOWHERE SIZE_MAX /* for a value that is only checked */

enum setting_kind {
	SETTING_FLAG,
	SETTING_NUMBER,
	SETTING_SIZE, /* with k, m or g. One over `max` is lowered to that. */
};

struct setting {
	const char *name;
	size_t member;
	enum setting_kind kind;
	uint64_t min, max;
};

#define AT(name) .member = offsetof(struct script_settings, name)

static const struct setting settings[] = {
	{ "quiet", AT(quiet) },
	{ "defaultargs", AT(defaultargs) },
	{ "argref", AT(argref) },
	{ "zdefs", AT(zdefs) },
	{ "cpp", AT(cpp) },
	{ "aggsortkey", AT(layout.order.is_by_key) },
	{ "aggsortrev", AT(layout.order.is_reversed) },
	{ "aggsortkeypos", AT(layout.order.first_key), SETTING_NUMBER, 0, MAX_KEYS },
	{ "aggsortpos", AT(aggsortpos), SETTING_NUMBER, 0, KT_MAX_AGGREGATIONS },
	{ "stackframes", AT(stackframes), SETTING_NUMBER, 1, UINT32_MAX },
	{ "ustackframes", AT(ustackframes), SETTING_NUMBER, 1, UINT32_MAX },
	{ "stackindent", AT(layout.indent), SETTING_NUMBER, 0, 200 },
	{ "strsize", AT(strsize), SETTING_SIZE, 2, KT_LONGEST_STRING },
	{ "dynvarsize", AT(dynvarsize), SETTING_SIZE, 1, UINT32_MAX },
	{ "scratchsize", AT(scratchsize), SETTING_SIZE, 8, KT_LARGEST_COPY },
	/* DTrace could not hold one record, or one row, in less. */
	{ "bufsize", NOWHERE, SETTING_SIZE, 64, UINT64_MAX },
	{ "aggsize", NOWHERE, SETTING_SIZE, 16, UINT64_MAX },
};

/* They size and pace DTrace's buffers. ktally drains its own whenever they need it. */
static const char *const needless[] = {
	"aggrate",    "bufresize", "cleanrate", "maxframes", "statusrate",
	"switchrate", "nspec",	   "specsize",	NULL,
};

static const char *const unsupported[] = {
	"destructive", "flowindent", "bufpolicy", "cpu",      "agghist", "aggpack",
	"aggzoom",     "rawbytes",   "grabanon",  "evaltime", NULL,
};

static const struct {
	const char *name, *flag;
} for_cpp[] = { { "define", "-D" }, { "undef", "-U" }, { "incdir", "-I" } };

static struct error *store_flag(bool *flag, const char *value)
{
	AUTO_FREE char *word = text_copy(value ?: "yes");

	for (char *letter = word; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	*flag = is_among(word, "yes true on set enable enabled 1");
	if (*flag || is_among(word, "no false off unset disable disabled 0"))
		return NULL;
	return error_usage("'%s' is neither true nor false", value);
}

static struct error *read_size(const struct setting *setting, const char *value, uint64_t *size)
{
	static const char units[] = "kmgt";
	const char *unit;
	char *end;

	*size = strtoull(value, &end, 0);
	unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
	if (!isdigit((unsigned char)*value) || (*end && !unit))
		return error_usage("'%s' is not a size, such as 512 or 4m", value);
	if (unit)
		*size = MIN(*size, 1 << 20) << 10 * (unit - units + 1);
	if (*size < setting->min)
		return error_usage("it must be at least %llu", (unsigned long long)setting->min);
	*size = MIN(*size, setting->max);
	return NULL;
}

static struct error *store(struct script *script, const struct setting *setting, const char *value)
{
	uint64_t unused;
	void *member = setting->member == NOWHERE ? (void *)&unused :
						    (char *)&script->settings + setting->member;

	if (setting->kind == SETTING_FLAG)
		return store_flag(member, value);
	if (!value)
		return error_usage("it needs a value, as in %s=20", setting->name);
	return setting->kind == SETTING_SIZE ?
		       read_size(setting, value, member) :
		       parse_number(value, setting->min, setting->max, member);
}

static bool pass_to_cpp(struct script *script, const char *at, const char *name, const char *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(for_cpp); i++) {
		if (strcmp(name, for_cpp[i].name) != 0)
			continue;
		if (at || !value || !*value)
			refuse(script, at, script_text(script, "Write -x %s=VALUE.", name),
			       "the option %s goes on the command line, with a value", name);
		script->settings.cpp = true;
		vec_push(&script->cpp_options,
			 script_text(script, "%s%s", for_cpp[i].flag, value ?: ""));
		return true;
	}
	return false;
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
		error = store(script, known, value);
		if (error)
			refuse_for(script, at, error_prefix(error, "option %s", name));
		return;
	}
	if (text_is_one_of(name, needless) || pass_to_cpp(script, at, name, value))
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

static void obey_option(struct script *script, const char *at)
{
	size_t length = strcspn(at, BLANKS "\n;/");
	const char *rest = at + length + strspn(at + length, BLANKS ";");

	if (!strchr("\n/", *rest))
		refuse(script, rest,
		       "Give each option a line of its own, and no blanks round its =.",
		       "unexpected text after an option");
	apply_setting(script, at, arena_text(&script->arena, at, length));
}

/* As in DTrace, the pragmas that it does not know are for other readers. */
static void obey_pragma(struct script *script, const char *start, const char *at)
{
	if (skip_word(&at, "option"))
		obey_option(script, at);
	else if (skip_word(&at, "error"))
		refuse(script, start, NULL, "the program says: %.*s", (int)strcspn(at, "\n"), at);
	else if (skip_word(&at, "depends_on") && skip_word(&at, "library"))
		refuse(script, start, "Leave it out.", "only a library can depend on a library");
	else if (skip_word(&at, "attributes") && !strchr(BLANKS, at[strcspn(at, BLANKS "\n")] ?: 1))
		refuse(script, start, "Leave it out.", "this pragma needs attributes and a name");
}

void obey_directive(struct script *script, const char *start)
{
	const char *at = start + 1 + strspn(start + 1, BLANKS);
	unsigned long line;

	if (start[1] == '!' || skip_word(&at, "ident") || line_marker(start, &line))
		return;
	if (!skip_word(&at, "pragma"))
		refuse(script, start,
		       "Add -x cpp to the command, or write: inline int NAME = 1; A comment is /* like this */.",
		       "this line needs the C preprocessor");
	else if (skip_word(&at, "D"))
		obey_pragma(script, start, at);
}
