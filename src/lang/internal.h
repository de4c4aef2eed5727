/* SPDX-License-Identifier: MIT */
/*
 * The passes, in order:
 *
 *   lexer.c                    text to tokens
 *   parser.c, expression.c     tokens to clauses and trees, with names.c, probes.c and settings.c
 *   check.c, check_action.c    a type for every node, and a table for every aggregation
 *   lower*.c                   trees to the query, once for each probe of a clause
 *
 * A script keeps its first error. A pass goes on with harmless values after one, so that it needs
 * no error paths, and the next pass does not run.
 */
#ifndef KTALLY_LANG_INTERNAL_H
#define KTALLY_LANG_INTERNAL_H

#include "tree.h"

#define MAX_NESTING 64
#define MAX_NODES 20000
#define MAX_CLAUSES KT_MAX_ACTIONS
#define MAX_ARGUMENTS (MAX_KEYS - 1) /* a bucket or a system call takes the last place */
#define SCRATCH_LOCAL (KT_CLAUSE_LOCALS - 1)

struct source {
	const char *path; /* NULL for -n */
	const char *text; /* without a BOM, and with \n for every line ending */
	const char *first_description;
	size_t matches;
};

/* How DTrace would name one of the query's probes. */
struct probe_name {
	const char *provider, *name;
	enum event_kind kind;
};

struct script {
	struct script_request request;
	struct query *query;
	struct error *error;
	struct script_settings settings;
	bool only_lists; /* so descriptions are kept, not resolved */
	bool *argument_is_used;

	VEC(struct source) sources;
	VEC(struct description) descriptions; /* if only_lists */
	VEC(struct script_clause) clauses;
	VEC(struct variable *) variables;
	VEC(const struct node *) feeders; /* the first statement that feeds each aggregation */
	VEC(struct node *) inlines; /* each is a cast, with the inline's name */
	VEC(struct call_set) call_sets;
	struct probe_name probes[KT_MAX_PROBES];
	size_t node_count;
	int64_t boot_time_ns; /* walltimestamp less timestamp */
	struct arena arena;
};

/* ---- script.c and errors.c ---- */

struct script *script_parse(const struct script_request *request, struct query *query,
			    bool only_lists);
/* Formats into the script's arena. */
const char *script_text(struct script *script, const char *format, ...) PRINTF_LIKE(2);
/* `at` points into a source, or is NULL. `remedy` may be NULL. */
void refuse(struct script *script, const char *at, const char *remedy, const char *format, ...)
	PRINTF_LIKE(4);
/* The same for an error from elsewhere, which it takes. Returns whether there was one. */
bool refuse_for(struct script *script, const char *at, struct error *error);
void format_place(const struct script *script, const char *at, struct buffer *text);

/* ---- lexer.c ---- */

enum token_kind {
	TOKEN_END,
	TOKEN_NAME,
	TOKEN_AGGREGATION,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_SIGN,
};

struct token {
	enum token_kind kind;
	const char *start, *end;
	const char *text; /* a name, a sign, or a string's value */
	int64_t number;
	struct type type; /* of a number */
};

/* Steps over blanks, comments and pragmas, and obeys those. */
const char *skip_blanks(struct script *script, const char *at);
void refuse_character(struct script *script, const char *at);
/* `token->start` is at a dollar sign. */
void read_macro(struct script *script, struct token *token);
void check_arguments_are_used(struct script *script);

struct parser {
	struct script *script;
	struct token token; /* the next one */
	const char *taken_end; /* of the one before it */
	unsigned int depth;
};

struct token parser_take(struct parser *parser);
bool parser_sees(const struct parser *parser, const char *word);
bool parser_accepts(struct parser *parser, const char *word);
void parser_expect(struct parser *parser, const char *word, const char *remedy);
void parser_refuse(struct parser *parser, const char *expected, const char *remedy);

/* ---- settings.c ---- */

void apply_setting(struct script *script, const char *at, const char *text);
void obey_directive(struct script *script, const char *start);

/* ---- parser.c and expression.c ---- */

void parse_source(struct script *script, struct source *source);
bool parse_type(struct parser *parser, struct type *type);
struct node *parse_expression(struct parser *parser);
struct node *node_cast(struct parser *parser, const char *start, struct type type,
		       struct node *operand);

/* ---- names.c ---- */

/* Each returns NULL if there is none. */
const struct operation *operation_find(const char *sign, size_t length);
const struct builtin *builtin_find(const char *name);
const struct function *function_find(const char *name);
const struct type *type_find(const char *name);
bool constant_find(const char *name, int64_t *value);
/* Refuses a word of D that is out of scope, and returns whether this was one. */
bool refuse_if_unsupported(struct script *script, const char *at, const char *name, bool is_call);
void refuse_unknown_function(struct script *script, const char *at, const char *name);
void offer_builtins(struct suggestion *suggestion);

/* ---- probes.c and cpc.c ---- */

#define FIRST_SYSCALL_ID 1000

/* Reads one at `at`, and returns where it ends. */
const char *description_read(struct script *script, const char *at,
			     struct description *description);
/* Adds its probes to the query and to the clause, and returns how many DTrace would count. */
size_t description_resolve(struct script *script, const struct description *description,
			   struct script_clause *clause);
bool field_matches(const char *pattern, const char *text);
/* The number of a set of the calls that match any of a list of patterns, joined by commas. */
int call_set_for(struct script *script, const char *at, const char *patterns);

bool is_cpc_name(const char *name);
MUST_CHECK struct error *cpc_parse(const char *root, const char *name, struct event **event);
/* Another system's name for an event, or NULL. */
const char *cpc_alias_of(const char *event);

/* ---- check.c, check_action.c and variables.c ---- */

void check_script(struct script *script);
struct type check_value(struct script *script, const struct script_clause *clause,
			struct node *node);
void check_integer(struct script *script, const struct script_clause *clause, struct node *node);
/* Any type, or none. */
struct type check_node(struct script *script, const struct script_clause *clause,
		       struct node *node);
bool check_argument_count(struct script *script, const struct node *call);
const char *type_name(struct type type);

struct variable *variable_find(const struct script *script, enum scope scope, const char *name);
struct variable *variable_add(struct script *script, const char *at, enum scope scope,
			      const char *name);
void variables_collect(struct script *script);
void variables_place(struct script *script);
void refuse_unknown_variable(struct script *script, const struct node *node);

/* ---- format.c ---- */

const struct conversion *format_parse(struct script *script, const struct node *string);
void format_check(struct script *script, const struct conversion *conversion, const char *at,
		  struct type type);

/* ---- lower.c, lower_key.c, lower_expression.c and fold.c ---- */

struct lowering {
	struct script *script;
	struct query *query;
	const struct probe_name *probe;
};

/*
 * A string is one word, its index in query.texts. If its type is a task's name, it is two words,
 * which hold the bytes themselves.
 */
struct words {
	const struct expr *first, *second;
};

void lower_script(struct script *script);
const struct expr *lower_integer(const struct lowering *lowering, const struct node *node);
/* Any expression, for the sake of its assignments. */
const struct expr *lower_effects(const struct lowering *lowering, const struct node *node);
struct words lower_string(const struct lowering *lowering, const struct node *node, bool as_bytes);
void texts_begin(struct script *script);

/* Adds a key to a statement. `address_kind` is 0, or the kind of key that names an integer. */
void lower_key(const struct lowering *lowering, const struct node *node, enum key_kind address_kind,
	       struct statement *statement);
struct buckets lower_buckets(const struct lowering *lowering, const struct node *call);
/* Completes the table that the checker began: its keys' kinds, names and depths, and its buckets. */
void lower_aggregation(struct script *script, size_t index);

/* The @name[KEY, ...] of the first statement that feeds an aggregation. */
static inline const struct node *aggregation_target(const struct script *script, size_t index)
{
	return script->feeders.at[index]->operands[0];
}

static inline bool probe_is_syscall(const struct probe_name *probe)
{
	return probe->kind == EVENT_SYSCALL_ENTRY || probe->kind == EVENT_SYSCALL_RETURN;
}

/* Like expr_binary() and expr_choose(), but these work out what is constant. */
const struct expr *fold_number(struct query *query, int64_t number);
const struct expr *fold_binary(struct query *query, enum kt_op op, const struct expr *a,
			       const struct expr *b);
const struct expr *fold_with(struct query *query, enum kt_op op, const struct expr *a, int64_t b);
const struct expr *fold_choice(struct query *query, const struct expr *condition,
			       const struct expr *then, const struct expr *otherwise);
const struct expr *fold_not(struct query *query, const struct expr *a);
const struct expr *fold_truth(struct query *query, const struct expr *a); /* 0 or 1 */
/* Evaluates both, and has the value of the second. */
const struct expr *fold_sequence(struct query *query, const struct expr *a, const struct expr *b);
/* `less` is the operation that orders these operands. */
const struct expr *fold_comparison(struct query *query, const struct operation *operation,
				   enum kt_op less, const struct expr *a, const struct expr *b);

#endif
