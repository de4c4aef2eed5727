/* SPDX-License-Identifier: MIT */
/* A script as the parser leaves it and the checker annotates it. All of it lives in one arena. */
#ifndef KTALLY_LANG_TREE_H
#define KTALLY_LANG_TREE_H

#include "ktype.h"
#include "lang.h"

#define MAX_ARRAY_KEYS 8
#define MAX_PROBE_ARGUMENTS 4 /* of a static probe */

/* A record or an array is never copied: its value is its address. */
enum type_kind {
	TYPE_NONE,
	TYPE_INTEGER,
	TYPE_POINTER,
	TYPE_STRING,
	TYPE_SYMBOL,
	TYPE_STACK,
	TYPE_RECORD,
	TYPE_ARRAY,
};

struct type {
	enum type_kind kind;
	uint32_t size; /* in bytes; 0 for a string */
	bool is_unsigned;
	/* An integer that nobody gave a type: it has 64 bits whatever its size, and prints signed. */
	bool is_loose;
	bool is_task_name; /* a string that may be execname */
	bool is_short; /* one that is no longer than that */
	bool is_constant; /* one of the query's constants, so it need never be copied */
	const struct type *target; /* of a pointer or an array */
	const char *name; /* of a record */
	const struct ktype *record; /* NULL for a view, such as psinfo_t */
};

/* clang-format off */
#define INT32 { .kind = TYPE_INTEGER, .size = 4 }
#define INT64 { .kind = TYPE_INTEGER, .size = 8 }
#define UINT64 { .kind = TYPE_INTEGER, .size = 8, .is_unsigned = true, .is_loose = true }
#define STRING { .kind = TYPE_STRING }
#define CONSTANT_STRING { .kind = TYPE_STRING, .is_constant = true }
/* clang-format on */

enum operation_kind {
	OPERATION_ARITHMETIC,
	OPERATION_SHIFT,
	OPERATION_COMPARISON,
	OPERATION_AND,
	OPERATION_OR,
	OPERATION_XOR,
};

/* A binary operator. Comparisons are made of == and <, by swapping and negating. */
struct operation {
	const char *sign;
	unsigned int precedence;
	enum operation_kind kind;
	enum kt_op op, unsigned_op;
	bool swaps, negates;
};

enum builtin_kind {
	BUILTIN_PLAIN, /* the kernel's operation as it is */
	BUILTIN_DEFINED,
	BUILTIN_ARGUMENT,
	BUILTIN_ERRNO,
	BUILTIN_CALLER,
	BUILTIN_OF_STACK, /* plain, in a probe that has stacks */
	BUILTIN_WALL_TIME,
	BUILTIN_TASK_NAME,
	BUILTIN_PROBE_ID,
	BUILTIN_ENABLING_ID,
	BUILTIN_PROVIDER,
	BUILTIN_MODULE,
	BUILTIN_FUNCTION,
	BUILTIN_NAME,
};

/*
 * Much of D is defined in D. In a definition, $a and $b are the operands of what it defines, $0 and
 * on are the arguments of the probe's hook, and $bio is the one of those that is a struct bio *.
 * Names that begin with __ are for definitions alone.
 */
struct builtin {
	const char *name;
	struct type type;
	enum builtin_kind kind;
	enum kt_op op;
	enum key_kind key;
	const char *definition;
};

struct function {
	const char *name, *usage;
	enum function_kind kind;
	size_t fewest, most; /* arguments */
	enum key_kind key;
	enum measure measure;

	/* Of a subroutine, which is one operation or has a definition. */
	const char *parameters; /* s for a string, i for an integer, p for that or a pointer */
	const char *definition;
	enum kt_op op;
	struct type type;
	int64_t last; /* the operand of a parameter that has no argument */
};

enum scope {
	SCOPE_GLOBAL,
	SCOPE_THREAD,
	SCOPE_CLAUSE,
};

struct variable {
	const char *name, *at;
	enum scope scope;
	struct type type; /* of its elements, if it has keys */
	bool is_declared;
	size_t key_count;
	struct type keys[MAX_ARRAY_KEYS]; /* TYPE_NONE until one is seen */
	struct assignment {
		const struct enabling *enabling;
		struct node *node;
		struct assignment *next;
	} * assignments;
	unsigned int slot; /* a word of its scope, an offset of a string, or an array's number */
};

enum node_kind {
	NODE_NUMBER,
	NODE_STRING,
	NODE_BUILTIN,
	NODE_VARIABLE,
	NODE_AGGREGATION, /* its operands are the keys */
	NODE_CALL,
	NODE_CAST,
	NODE_SIZEOF,
	NODE_NEGATE,
	NODE_COMPLEMENT,
	NODE_NOT,
	NODE_BINARY,
	NODE_CHOICE,
	NODE_ASSIGN, /* with an operation for += and the like, and for ++ and -- */
	NODE_DEREFERENCE,
	NODE_ADDRESS,
	NODE_MEMBER,
	NODE_INDEX, /* what is indexed, and then the index or the keys */
	NODE_TYPED_ARGUMENT, /* args[N] */
	/* In definitions. */
	NODE_PARAMETER,
	NODE_HOOK_ARGUMENT,
	NODE_EITHER, /* the first operand that makes sense in this kernel */
	/* Statements, which keep a clause a flat list. */
	NODE_IF,
	NODE_ELSE,
	NODE_END_IF,
	NODE_AGAIN, /* if its operand is not 0, the probe's clauses run again, but for the first */
};

struct node {
	enum node_kind kind;
	const char *start, *end, *at; /* its text, and where a caret goes */
	const char *text; /* a name, or a string's value */
	int64_t number;
	enum scope scope;
	bool yields_old_value; /* as x++ does */
	bool has_arrow; /* of a member */
	const struct operation *operation;
	const struct builtin *builtin;
	const struct function *function;
	struct node **operands;
	size_t count;
	unsigned int height;
	struct node *owner; /* of a parameter: the node that its definition stands for */
	struct node *next; /* the next statement */

	/* From the checker, unless the parser can tell. */
	struct type type;
	struct node *definition; /* which then gives its value */
	struct variable *variable; /* also of an element */
	uint32_t bit_offset, bits; /* of a member */
	size_t aggregation; /* its index in the query */
	const struct conversion *format;
	enum key_kind address_kind; /* of an integer that a format shows with %a or %A */

	const struct expr *value; /* of an operand, while its owner's definition is lowered */
};

/* provider:module:function:name. A field that was left out is "". */
struct description {
	const char *at, *text;
	const char *provider, *module, *function, *name;
};

enum source_kind {
	ON_TRACEPOINT,
	ON_FUNCTION, /* the entry to those that match a pattern */
	ON_CALL, /* patterns of system calls, joined by commas */
	ON_RETURN, /* the same; $0 is the result */
	ON_EVENT, /* a software event, by its name */
	ON_LOCK_WAIT, /* its end: $0 to $3 are the lock, its kind, the time, and of that, asleep */
};

/* One source of a probe of sched, proc and their like. A probe may have several. */
struct static_probe {
	const char *provider, *name;
	enum source_kind kind;
	const char *source;
	const char *condition; /* it and the rest are definitions, or NULL */
	const char *arguments[MAX_PROBE_ARGUMENTS];
	unsigned int fewest; /* arguments that a tracepoint must have */
	bool is_fallback; /* for a kernel that lacks the source before it */
	bool is_for_bio_disks; /* such as md and zram. Without one, it would only cost time */
	const char *first, *next; /* it fires for each item of a list, which these step through */
};

/* A function, or a tracepoint, of fbt or sdt. */
struct site {
	const char *module, *function, *name;
};

/* A clause, for one source of firings. It has its own trees, since types depend on the probe. */
struct enabling {
	const char *at;
	size_t clause; /* its number in the script */
	size_t probe; /* the query's */
	enum event_kind kind;
	const char *provider, *name;
	const char *calls; /* on a syscall probe: patterns, or NULL for every call */
	number_list sites;
	const struct static_probe *source;
	bool has_only_counters; /* among all the probes of its clause */
	struct node *condition, *predicate, *statements; /* the condition is its source's */
};

#endif
