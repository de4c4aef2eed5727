// SPDX-License-Identifier: MIT
/* The words of D: those that work, and for the others, the nearest thing that does. */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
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

#define DEFINED(text) .kind = BUILTIN_DEFINED, .definition = (text)

static const struct builtin builtins[] = {
	{ "arg0", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg1", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg2", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg3", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg4", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg5", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg6", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg7", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg8", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "arg9", INT64, BUILTIN_ARGUMENT, .key = KEY_NUMBER },
	{ "errno", INT32, BUILTIN_ERRNO, .key = KEY_ERRNO },
	{ "pid", INT32, BUILTIN_PLAIN, KT_OP_PID, .key = KEY_PID },
	{ "ppid", INT32, BUILTIN_PLAIN, KT_OP_PPID, .key = KEY_NUMBER },
	{ "tid", INT32, BUILTIN_PLAIN, KT_OP_TID, .key = KEY_TID },
	{ "uid", INT32, BUILTIN_PLAIN, KT_OP_UID, .key = KEY_UID },
	{ "gid", INT32, BUILTIN_PLAIN, KT_OP_GID, .key = KEY_NUMBER },
	{ "cpu", INT32, BUILTIN_PLAIN, KT_OP_CPU, .key = KEY_CPU },
	{ "caller", UINT64, BUILTIN_CALLER, .key = KEY_NUMBER },
	{ "timestamp", UINT64, BUILTIN_PLAIN, KT_OP_TIMESTAMP, .key = KEY_NUMBER },
	{ "vtimestamp", UINT64, BUILTIN_PLAIN, KT_OP_VTIMESTAMP, .key = KEY_NUMBER },
	{ "walltimestamp", INT64, BUILTIN_WALL_TIME, .key = KEY_NUMBER },
	{ "ucaller", UINT64, BUILTIN_OF_STACK, KT_OP_USER_CALLER, .key = KEY_NUMBER },
	{ "stackdepth", INT32, BUILTIN_OF_STACK, KT_OP_STACK_DEPTH, .key = KEY_NUMBER },
	{ "ustackdepth", INT32, BUILTIN_OF_STACK, KT_OP_USER_DEPTH, .key = KEY_NUMBER },
	{ "execname", { TYPE_STRING, .is_task_name = true, .is_short = true }, BUILTIN_TASK_NAME,
	  .key = KEY_EXECNAME },
	{ "epid", INT32, BUILTIN_ENABLING_ID, .key = KEY_NUMBER },
	{ "probeprov", CONSTANT_STRING, BUILTIN_PROVIDER, .key = KEY_TEXT },
	{ "probemod", CONSTANT_STRING, BUILTIN_MODULE, .key = KEY_TEXT },
	{ "probefunc", CONSTANT_STRING, BUILTIN_FUNCTION, .key = KEY_SYSCALL },
	{ "probename", CONSTANT_STRING, BUILTIN_NAME, .key = KEY_TEXT },
	{ "curthread", DEFINED("(struct task_struct *)__task()") },
	{ "curpsinfo", DEFINED("(psinfo_t *)__task()") },
	{ "curlwpsinfo", DEFINED("(lwpsinfo_t *)__task()") },
	{ "curcpu", DEFINED("(cpuinfo_t *)cpu") },
	{ "cwd", DEFINED("d_path(&curthread->fs->pwd)") },
};

static const struct builtin weak_builtins[] = {
	{ "id", INT32, BUILTIN_PROBE_ID, .key = KEY_NUMBER },
	{ "execargs", DEFINED("curpsinfo->pr_psargs") },
};

#define CONSTANT(name) { #name, name }

static const struct {
	const char *name;
	int64_t value;
} weak_constants[] = {
	{ "DTRACEFLT_UNKNOWN", 0 }, { "DTRACEFLT_BADADDR", 1 }, { "DTRACEFLT_BADALIGN", 2 },
	{ "DTRACEFLT_ILLOP", 3 }, { "DTRACEFLT_DIVZERO", 4 }, { "DTRACEFLT_NOSCRATCH", 5 },
	{ "DTRACEFLT_BADINDEX", 11 },
	{ "B_READ", 0x40 }, { "B_WRITE", 0x100 },
	{ "SSLEEP", 1 }, { "SRUN", 2 }, { "SZOMB", 3 }, { "SSTOP", 4 },
	CONSTANT(CLD_EXITED), CONSTANT(CLD_KILLED), CONSTANT(CLD_DUMPED),
	CONSTANT(O_ACCMODE), CONSTANT(O_RDONLY), CONSTANT(O_WRONLY), CONSTANT(O_RDWR),
	CONSTANT(O_CREAT), CONSTANT(O_EXCL), CONSTANT(O_TRUNC), CONSTANT(O_APPEND),
	CONSTANT(O_NONBLOCK), CONSTANT(O_SYNC), CONSTANT(O_DSYNC), CONSTANT(O_DIRECT),
	CONSTANT(O_CLOEXEC), CONSTANT(AT_FDCWD),
};

static const struct {
	const char *names;
	bool are_calls;
	const char *reason, *remedy;
} unsupported[] = {
	{ "curproc zonename ipl", false, "it is Solaris's own",
	  "Use curpsinfo, or curthread, which is Linux's task_struct. For a zone, use --cgroup." },
	{ "uregs regs", false, "registers are not read", "Use arg0 to arg9, or ustack()." },
	{ "typedef enum", false, "a clause cannot define a type", "Put it before the clause." },
	{ "offsetof", false, "members are found by name", "Write (uintptr_t)&p->member - (uintptr_t)p." },
	{ "extern", false, "nothing is linked", "Leave it out." },
	{ "translator xlate", false, "there are no translators",
	  "Read the kernel's members, as in curthread->tgid, or use curpsinfo." },
	{ "float double", false, "there is no floating point", "Scale it: write x * 3 / 2 for x * 1.5." },
	{ "while for do", false, "a clause has no loops", "Use if, or let a tick probe repeat it." },
	{ "system stop raise panic breakpoint chill copyout copyoutstr freopen", true,
	  "it is destructive, and ktally only reads",
	  "Print what you need with printf(), and have another program act on it." },
	{ "alloca bcopy copyinto", true, "it writes to memory",
	  "Read the kernel's through a pointer, and a process's with copyin() or copyinstr()." },
	{ "tracemem print", true, "memory is not dumped", "Print its members with printf()." },
	{ "speculation speculate commit discard", true, "there is no speculative tracing",
	  "Keep the values in self-> variables, and print them in a later clause." },
	{ "jstack", true, "there are no stack helpers", "Use ustack()." },
	{ "setopt", true, "options are fixed at the start", "Use -x or #pragma D option." },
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

bool is_among(const char *name, const char *names)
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

const struct builtin *weak_builtin_find(const char *name)
{
	return FIND_BY_NAME(weak_builtins, name);
}

bool weak_constant_find(const char *name, int64_t *value)
{
	typeof(&weak_constants[0]) constant = FIND_BY_NAME(weak_constants, name);

	for (*value = 1; text_starts(name, "SIG") && *value < SIGRTMIN; ++*value) {
		if (!text_compare(name + strlen("SIG"), sigabbrev_np((int)*value)))
			return true;
	}
	*value = constant ? constant->value : 0;
	return constant;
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

void offer_builtins(struct suggestion *suggestion)
{
	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++)
		suggestion_offer(suggestion, builtins[i].name);
	if (!strcmp(suggestion->word, "comm"))
		*suggestion = (struct suggestion){ suggestion->word, "execname", 0 };
}
