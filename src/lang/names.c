// SPDX-License-Identifier: MIT
/* The words of D: those that work, and for the others, the nearest thing that does. */
#include "internal.h"

#include <errno.h>
#include <string.h>

/* clang-format off */
static const struct operation operations[] = {
	{ "||", 1, .kind = OPERATION_OR },
	{ "^^", 2, .kind = OPERATION_XOR },
	{ "&&", 3, .kind = OPERATION_AND },
	{ "|",  4, .op = KT_OP_OR },
	{ "^",  5, .op = KT_OP_XOR },
	{ "&",  6, .op = KT_OP_AND },
	{ "==", 7, OPERATION_COMPARISON, .op = KT_OP_EQUAL },
	{ "!=", 7, OPERATION_COMPARISON, KT_OP_EQUAL, .negates = true },
	{ "<",  8, OPERATION_COMPARISON, KT_OP_LESS, .unsigned_op = KT_OP_LESS_UNSIGNED },
	{ ">",  8, OPERATION_COMPARISON, KT_OP_LESS, KT_OP_LESS_UNSIGNED, .swaps = true },
	{ ">=", 8, OPERATION_COMPARISON, KT_OP_LESS, KT_OP_LESS_UNSIGNED, .negates = true },
	{ "<=", 8, OPERATION_COMPARISON, KT_OP_LESS, KT_OP_LESS_UNSIGNED, true, true },
	{ "<<", 9, OPERATION_SHIFT, .op = KT_OP_SHIFT_LEFT },
	{ ">>", 9, OPERATION_SHIFT, KT_OP_SHIFT_RIGHT, .unsigned_op = KT_OP_SHIFT_RIGHT_UNSIGNED },
	{ "+", 10, .op = KT_OP_ADD },
	{ "-", 10, .op = KT_OP_SUBTRACT },
	{ "*", 11, .op = KT_OP_MULTIPLY },
	{ "/", 11, .op = KT_OP_DIVIDE, KT_OP_DIVIDE_UNSIGNED },
	{ "%", 11, .op = KT_OP_REMAINDER, KT_OP_REMAINDER_UNSIGNED },
};

static const struct builtin builtins[] = {
	{ "arg0", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg1", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg2", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg3", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg4", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg5", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "errno", INT32, BUILTIN_ERRNO, .key = KEY_ERRNO },
	{ "pid", INT32, BUILTIN_PLAIN, KT_OP_PID, KEY_PID },
	{ "ppid", INT32, BUILTIN_PLAIN, KT_OP_PPID, KEY_NUMBER },
	{ "tid", INT32, BUILTIN_PLAIN, KT_OP_TID, KEY_TID },
	{ "uid", INT32, BUILTIN_PLAIN, KT_OP_UID, KEY_UID },
	{ "cpu", INT32, BUILTIN_PLAIN, KT_OP_CPU, KEY_CPU },
	{ "caller", UINT64, BUILTIN_CALLER, .key = KEY_NUMBER },
	{ "timestamp", UINT64, BUILTIN_PLAIN, KT_OP_TIMESTAMP, KEY_NUMBER },
	{ "vtimestamp", UINT64, BUILTIN_PLAIN, KT_OP_VTIMESTAMP, KEY_NUMBER },
	{ "walltimestamp", INT64, BUILTIN_WALL_TIME, .key = KEY_NUMBER },
	{ "execname", { TYPE_STRING, .is_task_name = true }, .key = KEY_EXECNAME },
	{ "probeprov", STRING, BUILTIN_PROVIDER, .key = KEY_TEXT },
	{ "probemod", STRING, BUILTIN_MODULE, .key = KEY_TEXT },
	{ "probefunc", STRING, BUILTIN_FUNCTION, .key = KEY_SYSCALL },
	{ "probename", STRING, BUILTIN_NAME, .key = KEY_TEXT },
};

static const struct function functions[] = {
	{ "progenyof", "(PID)", FUNCTION_PROGENY, 1, .most = 1 },
	{ "func", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_FUNC },
	{ "sym", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_FUNC },
	{ "mod", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_MOD },
	{ "ufunc", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_UFUNC },
	{ "usym", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_UFUNC },
	{ "umod", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_UMOD },
	{ "uaddr", "(ADDRESS)", FUNCTION_SYMBOL, 1, 1, .key = KEY_UADDR },
	{ "stack", "([FRAMES])", FUNCTION_STACK, 0, 1, .key = KEY_STACK },
	{ "ustack", "([FRAMES])", FUNCTION_STACK, 0, 2, .key = KEY_USTACK },
	{ "count", "()", FUNCTION_AGGREGATING, 0, 0, .measure = MEASURE_COUNT },
	{ "sum", "(VALUE)", FUNCTION_AGGREGATING, 1, 1, .measure = MEASURE_SUM },
	{ "min", "(VALUE)", FUNCTION_AGGREGATING, 1, 1, .measure = MEASURE_MIN },
	{ "max", "(VALUE)", FUNCTION_AGGREGATING, 1, 1, .measure = MEASURE_MAX },
	{ "avg", "(VALUE)", FUNCTION_AGGREGATING, 1, 1, .measure = MEASURE_AVERAGE },
	{ "quantize", "(VALUE[, INCREMENT])", FUNCTION_AGGREGATING, 1, 2,
	  .measure = MEASURE_HISTOGRAM },
	{ "lquantize", "(VALUE, LOW, HIGH[, STEP[, INCREMENT]])", FUNCTION_AGGREGATING, 3, 5,
	  .measure = MEASURE_HISTOGRAM },
	{ "printf", "(FORMAT, VALUE...)", FUNCTION_PRINTF, 1, .most = 1 + MAX_ARGUMENTS },
	{ "trace", "(VALUE)", FUNCTION_TRACE, 1, .most = 1 },
	{ "exit", "(STATUS)", FUNCTION_EXIT, 1, .most = 1 },
	{ "printa", "([FORMAT, ]@NAME...)", FUNCTION_PRINTA, 1, .most = 1 + MAX_ARGUMENTS },
	{ "trunc", "(@NAME[, ROWS])", FUNCTION_TRUNC, 1, .most = 2 },
	{ "clear", "(@NAME)", FUNCTION_CLEAR, 1, .most = 1 },
	{ "normalize", "(@NAME, DIVISOR)", FUNCTION_NORMALIZE, 2, .most = 2 },
	{ "denormalize", "(@NAME)", FUNCTION_DENORMALIZE, 1, .most = 1 },
};

#define SIGNED(bytes) { .kind = TYPE_INTEGER, .size = (bytes) }
#define UNSIGNED(bytes) { .kind = TYPE_INTEGER, .size = (bytes), .is_unsigned = true }

static const struct {
	const char *names;
	struct type type;
} types[] = {
	{ "char int8_t", SIGNED(1) },
	{ "short int16_t", SIGNED(2) },
	{ "int signed int32_t pid_t id_t processorid_t", SIGNED(4) },
	{ "long int64_t intptr_t ssize_t off_t time_t hrtime_t longlong_t", SIGNED(8) },
	{ "uint8_t uchar_t", UNSIGNED(1) },
	{ "uint16_t ushort_t", UNSIGNED(2) },
	{ "unsigned uint32_t uint_t uid_t gid_t", UNSIGNED(4) },
	{ "uint64_t uintptr_t size_t ulong_t u_longlong_t", UNSIGNED(8) },
	{ "string", STRING },
};

static const struct {
	const char *names;
	bool are_calls;
	const char *reason, *remedy;
} unsupported[] = {
	{ "curthread curpsinfo curlwpsinfo curcpu curproc", false, "it reads a kernel structure",
	  "Use execname, which is the thread's name, or pid, ppid, tid, uid or cpu." },
	{ "fds", false, "it reads a kernel structure",
	  "Count by the descriptor, arg0, and look it up in /proc/PID/fd." },
	{ "args uregs regs arg6 arg7 arg8 arg9", false, "arguments are plain integers here",
	  "Use arg0 to arg5." },
	{ "zonename cwd gid ucaller stackdepth ustackdepth epid ipl", false,
	  "ktally does not collect it", "Use execname, uid, stack() or ustack(), or --cgroup." },
	{ "struct union typedef enum translator xlate sizeof offsetof stringof void float double",
	  false, "the only types are integers and strings",
	  "Use a variable for each integer, and inline for a constant." },
	{ "if else while for do", false, "a clause has no control flow",
	  "Use ?:, or another clause with a /predicate/." },
	{ "system stop raise panic breakpoint chill copyout copyoutstr freopen", true,
	  "it is destructive, and ktally only observes",
	  "Print what you need with printf(), and have another program act on it." },
	{ "copyin copyinstr copyinto tracemem alloca bcopy", true, "it reads memory",
	  "Count by the argument itself, or by ustack() to see who passed it." },
	{ "strlen strjoin strstr strchr strrchr strtok substr index rindex basename dirname "
	  "cleanpath lltostr toupper tolower", true, "strings can only be compared and stored",
	  "Compare with ==, or give each part a key of its own." },
	{ "stddev llquantize", true, "it is not among the aggregating functions",
	  "To see the spread, use quantize() or lquantize()." },
	{ "speculation speculate commit discard", true, "there is no speculative tracing",
	  "Keep the values in self-> variables, and print them in a later clause." },
	{ "jstack", true, "there are no stack helpers", "Use ustack()." },
	{ "setopt", true, "options are fixed at the start", "Use -x or #pragma D option." },
	{ "rand", true, "there is no random source", "Use the low bits of timestamp." },
};
/* clang-format on */

#define FIND_BY_NAME(table, wanted)                                 \
	({                                                          \
		typeof(&(table)[0]) found_ = NULL;                  \
		for (size_t i_ = 0; i_ < ARRAY_SIZE(table); i_++) { \
			if (!strcmp((table)[i_].name, wanted))      \
				found_ = &(table)[i_];              \
		}                                                   \
		found_;                                             \
	})

static bool is_among(const char *name, const char *names)
{
	for (size_t length; *names; names += length + (names[length] == ' ')) {
		length = strcspn(names, " ");
		if (!strncmp(name, names, length) && !name[length])
			return true;
	}
	return false;
}

const struct operation *operation_find(const char *sign, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		if (!strncmp(operations[i].sign, sign, length) && !operations[i].sign[length])
			return &operations[i];
	}
	return NULL;
}

const struct builtin *builtin_find(const char *name)
{
	return FIND_BY_NAME(builtins, name);
}

const struct function *function_find(const char *name)
{
	return FIND_BY_NAME(functions, name);
}

const struct type *type_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (is_among(name, types[i].names))
			return &types[i].type;
	}
	return NULL;
}

bool constant_find(const char *name, int64_t *value)
{
	for (*value = 1; *name == 'E' && *value <= EHWPOISON; ++*value) {
		if (!text_compare(name, strerrorname_np((int)*value)))
			return true;
	}
	*value = 0;
	return !strcmp(name, "NULL");
}

bool refuse_if_unsupported(struct script *script, const char *at, const char *name, bool is_call)
{
	for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++) {
		if ((is_call || !unsupported[i].are_calls) &&
		    is_among(name, unsupported[i].names)) {
			refuse(script, at, unsupported[i].remedy, "%s%s is not supported: %s", name,
			       unsupported[i].are_calls ? "()" : "", unsupported[i].reason);
			return true;
		}
	}
	return false;
}

void refuse_unknown_function(struct script *script, const char *at, const char *name)
{
	struct suggestion suggestion = { .word = strcmp(name, "hist") ? name : "quantize" };

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		suggestion_offer(&suggestion, functions[i].name);
	refuse(script, at, script_text(script, "Did you mean %s()?", suggestion.nearest),
	       "unknown function '%s'", name);
}

void offer_builtins(struct suggestion *suggestion)
{
	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++)
		suggestion_offer(suggestion, builtins[i].name);
	if (!strcmp(suggestion->word, "comm"))
		*suggestion = (struct suggestion){ suggestion->word, "execname", 0 };
}
