// SPDX-License-Identifier: MIT
/* D's subroutines, aggregating functions and actions. */
#include "internal.h"

#include <string.h>

#define WHOLE INT32_MAX /* a length or a position past any string's */

/* clang-format off */
#define SUBROUTINE(at_least, at_most, letters) \
	FUNCTION_SUBROUTINE, at_least, at_most, .parameters = (letters)
#define AGGREGATING(at_least, at_most, how) FUNCTION_AGGREGATING, at_least, at_most, .measure = (how)
#define IS(operation, result) .op = (operation), .type = result
#define DEFINED(text) .definition = (text)

static const struct type nothing;
#define ADDRESS { TYPE_POINTER, 8, .is_unsigned = true, .target = &nothing }

static const struct function functions[] = {
	{ "progenyof", "(PID)", SUBROUTINE(1, 1, "i"), IS(KT_OP_PROGENY_OF, INT32) },
	{ "copyin", "(ADDRESS, BYTES)", SUBROUTINE(2, 2, "pi"), IS(KT_OP_COPY_IN, ADDRESS) },
	{ "copyinstr", "(ADDRESS[, BYTES])", SUBROUTINE(1, 2, "pi"),
	  IS(KT_OP_READ_USER_STRING, STRING), .last = WHOLE },
	{ "d_path", "(PATH)", SUBROUTINE(1, 1, "p"), IS(KT_OP_PATH, STRING) },
	{ "fds", "[DESCRIPTOR]", SUBROUTINE(1, 1, "i"), DEFINED("*(fileinfo_t *)__file($a)") },

	{ "strlen", "(STRING)", SUBROUTINE(1, 1, "s"), IS(KT_OP_STRLEN, INT64) },
	{ "strjoin", "(STRING, STRING)", SUBROUTINE(2, 2, "ss"), IS(KT_OP_JOIN, STRING) },
	{ "substr", "(STRING, START[, LENGTH])", SUBROUTINE(2, 3, "sii"),
	  IS(KT_OP_SUBSTRING, STRING), .last = WHOLE },
	{ "index", "(STRING, PART[, START])", SUBROUTINE(2, 3, "ssi"), IS(KT_OP_INDEX, INT32) },
	{ "rindex", "(STRING, PART[, START])", SUBROUTINE(2, 3, "ssi"),
	  IS(KT_OP_RINDEX, INT32), .last = WHOLE },
	{ "strstr", "(STRING, PART)", SUBROUTINE(2, 2, "ss"), DEFINED("__from($a, index($a, $b))") },
	{ "strchr", "(STRING, CHARACTER)", SUBROUTINE(2, 2, "si"),
	  DEFINED("__from($a, index($a, __string($b)))") },
	{ "strrchr", "(STRING, CHARACTER)", SUBROUTINE(2, 2, "si"),
	  DEFINED("__from($a, rindex($a, __string($b)))") },
	{ "strtok", "(STRING, DELIMITERS)", SUBROUTINE(2, 2, "ss"), IS(KT_OP_TOKEN, STRING) },
	{ "basename", "(PATH)", SUBROUTINE(1, 1, "s"), IS(KT_OP_BASENAME, STRING) },
	{ "dirname", "(PATH)", SUBROUTINE(1, 1, "s"), IS(KT_OP_DIRNAME, STRING) },
	{ "cleanpath", "(PATH)", SUBROUTINE(1, 1, "s"), IS(KT_OP_CLEANPATH, STRING) },
	{ "toupper", "(STRING)", SUBROUTINE(1, 1, "si"), IS(KT_OP_CHANGE_CASE, STRING), .last = 'a' },
	{ "tolower", "(STRING)", SUBROUTINE(1, 1, "si"), IS(KT_OP_CHANGE_CASE, STRING), .last = 'A' },
	{ "lltostr", "(INTEGER)", SUBROUTINE(1, 1, "i"), IS(KT_OP_DECIMAL, STRING) },

	{ "rand", "()", SUBROUTINE(0, 0, ""), DEFINED("(int)(__random() >> 1)") },
	{ "getmajor", "(DEVICE)", SUBROUTINE(1, 1, "i"), DEFINED("(int)((uint32_t)$a >> 20)") },
	{ "getminor", "(DEVICE)", SUBROUTINE(1, 1, "i"), DEFINED("(int)($a & 0xfffff)") },
	{ "htons", "(INTEGER)", SUBROUTINE(1, 1, "i"), DEFINED("(uint16_t)(htonll($a) >> 48)") },
	{ "ntohs", "(INTEGER)", SUBROUTINE(1, 1, "i"), DEFINED("htons($a)") },
	{ "htonl", "(INTEGER)", SUBROUTINE(1, 1, "i"), DEFINED("(uint32_t)(htonll($a) >> 32)") },
	{ "ntohl", "(INTEGER)", SUBROUTINE(1, 1, "i"), DEFINED("htonl($a)") },
	{ "htonll", "(INTEGER)", SUBROUTINE(1, 1, "i"), IS(KT_OP_SWAP_BYTES, UINT64) },
	{ "ntohll", "(INTEGER)", SUBROUTINE(1, 1, "i"), IS(KT_OP_SWAP_BYTES, UINT64) },

	{ "func", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_FUNC },
	{ "sym", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_FUNC },
	{ "mod", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_MOD },
	{ "ufunc", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_UFUNC },
	{ "usym", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_UFUNC },
	{ "umod", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_UMOD },
	{ "uaddr", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_UADDR },
	{ "stack", "([FRAMES])", FUNCTION_STACK, 0, 1, .key = KEY_STACK },
	{ "ustack", "([FRAMES])", FUNCTION_STACK, 0, 2, .key = KEY_USTACK },

	{ "count", "()", AGGREGATING(0, 0, MEASURE_COUNT) },
	{ "sum", "(VALUE)", AGGREGATING(1, 1, MEASURE_SUM) },
	{ "min", "(VALUE)", AGGREGATING(1, 1, MEASURE_MIN) },
	{ "max", "(VALUE)", AGGREGATING(1, 1, MEASURE_MAX) },
	{ "avg", "(VALUE)", AGGREGATING(1, 1, MEASURE_AVERAGE) },
	{ "stddev", "(VALUE)", AGGREGATING(1, 1, MEASURE_DEVIATION) },
	{ "quantize", "(VALUE[, INCREMENT])", AGGREGATING(1, 2, MEASURE_HISTOGRAM) },
	{ "lquantize", "(VALUE, LOW, HIGH[, STEP[, INCREMENT]])",
	  AGGREGATING(3, 5, MEASURE_HISTOGRAM) },
	{ "llquantize", "(VALUE, FACTOR, LOW, HIGH, STEPS[, INCREMENT])",
	  AGGREGATING(5, 6, MEASURE_HISTOGRAM) },

	{ "printf", "(FORMAT, VALUE...)", FUNCTION_PRINTF, 1, .most = 1 + MAX_ARGUMENTS },
	{ "trace", "(VALUE)", FUNCTION_TRACE, 1, .most = 1 },
	{ "exit", "(STATUS)", FUNCTION_EXIT, 1, .most = 1 },
	{ "printa", "([FORMAT, ]@NAME...)", FUNCTION_PRINTA, 1, .most = 1 + MAX_ARGUMENTS },
	{ "trunc", "(@NAME[, ROWS])", FUNCTION_TRUNC, 1, .most = 2 },
	{ "clear", "(@NAME)", FUNCTION_CLEAR, 1, .most = 1 },
	{ "normalize", "(@NAME, DIVISOR)", FUNCTION_NORMALIZE, 2, .most = 2 },
	{ "denormalize", "(@NAME)", FUNCTION_DENORMALIZE, 1, .most = 1 },

	{ "__task", "()", SUBROUTINE(0, 0, ""), IS(KT_OP_TASK, ADDRESS) },
	{ "__id", "(TASK)", SUBROUTINE(1, 1, "p"), IS(KT_OP_ID_OF, INT32) },
	{ "__file", "(DESCRIPTOR)", SUBROUTINE(1, 1, "i"), IS(KT_OP_FILE_OF, ADDRESS) },
	{ "__random", "()", SUBROUTINE(0, 0, ""), IS(KT_OP_RANDOM, INT64) },
	{ "__string", "(CHARACTER)", SUBROUTINE(1, 1, "i"), IS(KT_OP_CHARACTER_STRING, STRING) },
	{ "__arguments", "(ADDRESS, BYTES)", SUBROUTINE(2, 2, "pi"), IS(KT_OP_READ_ARGUMENTS, STRING) },
	{ "__command", "(MM)", SUBROUTINE(1, 1, "p"),
	  DEFINED("$a && $a->arg_end ? __arguments($a->arg_start, $a->arg_end - $a->arg_start - 1)"
		  " : execname") },
	/* A pipe, a socket or an eventfd is in no folder. */
	{ "__name", "(PATH, FILE)", SUBROUTINE(2, 2, "sp"),
	  DEFINED("$a != \"\" ? $a : strjoin(strjoin(\"<\", ((fileinfo_t *)$b)->fi_fs), \">\")") },
	{ "__from", "(STRING, START)", SUBROUTINE(2, 2, "si"), DEFINED("$b < 0 ? NULL : substr($a, $b)") },
};
/* clang-format on */

const struct function *function_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (!strcmp(functions[i].name, name))
			return &functions[i];
	}
	return NULL;
}

void refuse_unknown_function(struct script *script, const char *at, const char *name)
{
	struct suggestion suggestion = { .word = name };

	if (!strcmp(name, "hist") || !strcmp(name, "str"))
		suggestion.word = *name == 'h' ? "quantize" : "copyinstr";
	for (size_t i = 0; i < ARRAY_SIZE(functions) && *functions[i].name != '_'; i++)
		suggestion_offer(&suggestion, functions[i].name);
	refuse(script, at, script_text(script, "Did you mean %s()?", suggestion.nearest),
	       "unknown function '%s'", name);
}
