/* SPDX-License-Identifier: MIT */
/* A script as the parser leaves it and the checker annotates it. All of it lives in one arena. */
#ifndef KTALLY_LANG_TREE_H
#define KTALLY_LANG_TREE_H

#include "lang.h"

enum type_kind {
	TYPE_NONE,
	TYPE_INTEGER,
	TYPE_STRING,
	TYPE_SYMBOL,
	TYPE_STACK,
};

/* Arithmetic is on 64 bits. A smaller size matters to casts, variables and column widths. */
struct type {
	enum type_kind kind;
	uint8_t size;
	bool is_unsigned;
	bool is_task_name; /* a string that may be execname */
};

/* clang-format off */
#define INT32 { .kind = TYPE_INTEGER, .size = 4 }
#define INT64 { .kind = TYPE_INTEGER, .size = 8 }
#define UINT64 { .kind = TYPE_INTEGER, .size = 8, .is_unsigned = true }
#define STRING { .kind = TYPE_STRING }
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
	BUILTIN_ARGUMENT,
	BUILTIN_ERRNO,
	BUILTIN_CALLER,
	BUILTIN_WALL_TIME,
	BUILTIN_PROVIDER,
	BUILTIN_MODULE,
	BUILTIN_FUNCTION,
	BUILTIN_NAME,
};

struct builtin {
	const char *name;
	struct type type;
	enum builtin_kind kind;
	enum kt_op op;
	enum key_kind key;
};

struct function {
	const char *name, *usage;
	enum function_kind kind;
	size_t fewest, most; /* arguments */
	enum key_kind key;
	enum measure measure;
};

enum scope {
	SCOPE_GLOBAL,
	SCOPE_THREAD,
	SCOPE_CLAUSE,
};

struct variable {
	const char *name, *at;
	enum scope scope;
	struct type type;
	bool is_declared, is_inferred;
	struct assignment {
		const struct script_clause *clause;
		struct node *value;
		struct assignment *next;
	} * assignments;
	unsigned int slot;
};

enum node_kind {
	NODE_NUMBER,
	NODE_STRING,
	NODE_BUILTIN,
	NODE_VARIABLE,
	NODE_AGGREGATION, /* its operands are the keys */
	NODE_CALL,
	NODE_CAST,
	NODE_NEGATE,
	NODE_COMPLEMENT,
	NODE_NOT,
	NODE_BINARY,
	NODE_CHOICE,
	NODE_ASSIGN, /* with an operation for += and the like, and for ++ and -- */
};

struct node {
	enum node_kind kind;
	const char *start, *end, *at; /* its text, and where a caret goes */
	const char *text; /* a name, or a string's value */
	int64_t number;
	enum scope scope;
	bool yields_old_value; /* as x++ does */
	const struct operation *operation;
	const struct builtin *builtin;
	const struct function *function;
	struct node **operands;
	size_t count;
	unsigned int height;
	struct node *next; /* the next statement */

	/* From the checker, unless the parser can tell. */
	struct type type;
	struct variable *variable;
	size_t aggregation; /* its index in the query */
	const struct conversion *format;
	enum key_kind address_kind; /* of an integer that a format shows with %a or %A */
};

/* provider:module:function:name. A field that was left out is "". */
struct description {
	const char *at, *text;
	const char *provider, *module, *function, *name;
};

struct script_clause {
	const char *at;
	uint32_t probes; /* a bit for each of the query's */
	const char
		*calls[KT_MAX_PROBES]; /* for a syscall probe: patterns, or NULL for every call */
	struct node *predicate, *statements;
};

struct call_set {
	const char *patterns;
	int number;
};

#endif
