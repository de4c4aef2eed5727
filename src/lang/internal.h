/* SPDX-License-Identifier: MIT */
/*
 * The passes, in order:
 *
 *   cpp.c, lexer.c             text to tokens
 *   parser.c, expression.c     tokens to trees, and a clause to an enabling for each of its probes
 *   check*.c, infer.c          a type for every node, and a table for every aggregation
 *   lower*.c                   trees to the query
 *
 * A script keeps its first error. A pass goes on with harmless values after one, so that it needs
 * no error paths, and the next pass does not run. Each section below uses only those above it.
 */
#ifndef KTALLY_LANG_INTERNAL_H
#define KTALLY_LANG_INTERNAL_H

#include "ksym.h"
#include "tree.h"

#define MAX_NESTING 64
#define MAX_NODES 20000
#define MAX_CLAUSES KT_MAX_ACTIONS
#define MAX_ARGUMENTS (MAX_KEYS - 1) /* a bucket, or which probe fired, takes the last place */
#define NAMED_LOCALS (KT_CLAUSE_LOCALS / 2) /* the others hold parts of a statement */
#define DEFAULT_STRING_SIZE 256
#define SIMPLIFY "Work out a part of it first, in a this-> variable."

struct source {
	const char *path; /* NULL for -n */
	const char *text; /* without a BOM, and with \n for every line ending */
	bool is_preprocessed;
	const char *first_description;
	size_t matches;
};

struct call_set {
	const char *patterns;
	int number;
};

/* The first statement that feeds an aggregation. */
struct feeder {
	const struct enabling *enabling;
	const struct node *statement;
};

/* The query's memory, as it is given out. */
struct layout {
	struct hashset constants, tables; /* their offsets, by what they hold */
	number_list temporaries; /* offsets in scratch, for the strings within one statement */
};

struct script {
	struct script_request request;
	struct query *query;
	struct error *error;
	const char *blamed; /* where to show an error that is in a definition */
	struct script_settings settings;
	text_list cpp_options;
	struct buffer *listing; /* of the probes that are matched, or NULL */
	bool *argument_is_used;

	VEC(struct source) sources;
	size_t clause_count;
	VEC(struct enabling *) enablings;
	const char *probe_keys[KT_MAX_PROBES]; /* what tells the query's probes apart */
	VEC(struct site) sites;
	struct hashset site_numbers;
	VEC(struct call_set) call_sets;
	uint32_t announced_aliases; /* a bit for each of Solaris's names for calls */
	VEC(struct variable *) variables;
	VEC(struct feeder) feeders;
	VEC(struct node *) inlines; /* each is a cast, with the inline's name */
	VEC(struct variable) typedefs;
	size_t node_count, longest_literal;

	struct ktypes *ktypes; /* these two are read when first needed */
	struct symtab symbols;
	struct layout layout;
	int64_t boot_time_ns; /* walltimestamp less timestamp */
	struct arena arena;
};

/* ---- errors.c ---- */

#define CPP_INPUT "<stdin>" /* what line markers call the script itself */

/* Formats into the script's arena. */
const char *script_text(struct script *script, const char *format, ...) PRINTF_LIKE(2);
/* `at` points into a source or a definition, or is NULL. `remedy` may be NULL. */
void refuse(struct script *script, const char *at, const char *remedy, const char *format, ...)
	PRINTF_LIKE(4);
/* The same for an error from elsewhere, which it takes. Returns whether there was one. */
bool refuse_for(struct script *script, const char *at, struct error *error);
void format_place(const struct script *script, const char *at, struct buffer *text);
/* Of a line from cpp such as # 12 "file", gives the file with its quotes; otherwise NULL. */
const char *line_marker(const char *line, unsigned long *number);

/* ---- settings.c and cpp.c ---- */

void apply_setting(struct script *script, const char *at, const char *text);
void obey_directive(struct script *script, const char *start);
void cpp_prepare_input(const char *text, struct buffer *input);
void cpp_drop_system_headers(const char *text, struct buffer *kept);
void preprocess(struct script *script, struct source *source);

/* ---- names.c, functions.c and providers.c: tables ---- */

/* Each returns NULL if there is none. */
const struct operation *operation_find(const char *sign, size_t length);
const struct builtin *builtin_find(const char *name);
const struct function *function_find(const char *name);
bool constant_find(const char *name, int64_t *value);
/* These two are for names that a script may use for variables of its own instead. */
const struct builtin *weak_builtin_find(const char *name);
bool weak_constant_find(const char *name, int64_t *value);
bool is_among(const char *name, const char *names); /* which have blanks between them */
/* Refuses a word of D that is out of scope, and returns whether this was one. */
bool refuse_if_unsupported(struct script *script, const char *at, const char *name, bool is_call);
void refuse_unknown_function(struct script *script, const char *at, const char *name);
void offer_builtins(struct suggestion *suggestion);

const struct static_probe *static_probe_at(size_t index); /* NULL past the last */
bool view_exists(const char *name);
const char *view_member(const char *view, struct suggestion *wanted); /* its definition */

/* ---- types.c ---- */

/* Refuses the script if it cannot read the kernel's types at all. */
bool kernel_type_find(struct script *script, const char *at, const char *module,
		      enum ktype_space space, const char *name, struct ktype *type);
struct type type_from_kernel(struct script *script, const struct ktype *type);
struct type pointer_to(struct script *script, struct type target);
const char *type_name(struct script *script, struct type type);
bool types_equal(struct type a, struct type b);
bool type_is_text(struct type type); /* a pointer to characters, or an array of them */
struct type common_type(struct type a, struct type b); /* C's, of two scalars */

static inline bool type_is_scalar(struct type type)
{
	return type.kind == TYPE_INTEGER || type.kind == TYPE_POINTER;
}

/* A variable of any other type holds one word. */
static inline bool type_is_copied(struct type type)
{
	return type.kind == TYPE_STRING && !type.is_constant;
}

/* ---- lexer.c ---- */

enum token_kind {
	TOKEN_END,
	TOKEN_NAME,
	TOKEN_AGGREGATION,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_SIGN,
	TOKEN_PARAMETER,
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
	struct node *owner; /* while it reads a definition */
	text_list assigned; /* the names that are variables so far, and so are no types */
};

struct token parser_take(struct parser *parser);
bool parser_sees(const struct parser *parser, const char *word);
bool parser_accepts(struct parser *parser, const char *word);
void parser_expect(struct parser *parser, const char *word, const char *remedy);
void parser_refuse(struct parser *parser, const char *expected, const char *remedy);

/* ---- node.c, type_names.c and expression.c ---- */

/* Keeps a node, with a copy of the list of its operands. */
struct node *node_new(struct script *script, struct node node, struct node *const *operands);
struct node *node_copy(struct script *script, const struct node *node); /* NULL stays NULL */
bool node_is_constant(const struct node *node); /* it is made of numbers alone */
bool node_is_null(const struct node *node);
const struct node *node_literal(const struct node *node); /* behind any inline, or NULL */
bool node_is_feeding(const struct node *statement); /* of an aggregation */

bool parser_sees_type(struct parser *parser);
struct type parse_base_type(struct parser *parser);
struct type parse_stars(struct parser *parser, struct type type);

struct node *parse_expression(struct parser *parser);
struct node *node_number(struct parser *parser, const char *start, int64_t value);
struct node *node_pair(struct parser *parser, struct node node, struct node *a, struct node *b);
struct node *node_cast(struct parser *parser, const char *start, struct type type,
		       struct node *operand);
struct node *parse_definition(struct script *script, const char *text, struct node *owner);

/* ---- cpc.c, enabling.c, sites.c, static_probes.c, syscall_probes.c, examples.c, probes.c ---- */

/* Ids of probes. */
#define FIRST_OTHER_ID 4
#define FIRST_EXAMPLE_ID 100
#define FIRST_STATIC_ID 500
#define FIRST_SYSCALL_ID 1000
#define FIRST_SITE_ID 10000

bool is_cpc_name(const char *name);
MUST_CHECK struct error *cpc_parse(const char *root, const char *name, struct event **event);
/* Another system's name for an event, or NULL. */
const char *cpc_alias_of(const char *event);

bool field_matches(const char *pattern, const char *text);
bool field_is_wildcard(const char *pattern);
/* The number of the query's probe with this key, or -1. */
int probe_find(const struct script *script, const char *key);
/* Takes the event. Returns -1 if there are too many. */
int probe_add(struct script *script, const char *at, const char *key, struct event *event);
/* The same, for a kind of event that needs nothing more, unless the query has it already. */
int probe_of_kind(struct script *script, const char *at, const char *key, enum event_kind kind);
/* The latest clause's enabling for that probe and source, new if need be. NULL for probe -1. */
struct enabling *enable(struct script *script, const char *at, int probe, struct enabling like);
bool enabling_is_syscall(const struct enabling *enabling); /* of the provider syscall */
/* Of its first probe, to which a system call's id twice, or a site's number, is added. */
unsigned int enabling_first_id(const struct enabling *enabling);
void list_probe(struct script *script, unsigned int id, const char *provider, struct site site);

/* Each enables the clause for the probes that match, and returns how many DTrace would count. */
size_t enable_functions(struct script *script, const struct description *description);
size_t enable_tracepoints(struct script *script, const struct description *description);
size_t enable_static_probes(struct script *script, const struct description *description);
size_t enable_syscalls(struct script *script, const struct description *description);
size_t list_examples(struct script *script, const struct description *description);
size_t description_resolve(struct script *script, const struct description *description);

/* The query's probe on the entries to the kernel's own functions that match, or -1 if none do. */
int probe_on_functions(struct script *script, const char *at, const char *pattern);
const char *nearest_site(struct script *script, const struct description *description);
/* After the last clause: closes the loops of the probes that step through lists. */
void close_lists(struct script *script);
/* The number of a set of the calls that match any of a list of patterns, joined by commas. */
int call_set_for(struct script *script, const char *at, const char *patterns);
bool describes_syscalls(const struct description *description);
/* Reads one at `at`, and returns where it ends. */
const char *description_read(struct script *script, const char *at,
			     struct description *description);

/* ---- variables.c, statement.c and parser.c ---- */

struct variable *variable_find(const struct script *script, enum scope scope, const char *name);
struct variable *variable_add(struct script *script, const char *at, enum scope scope,
			      const char *name);
void variables_collect(struct script *script);
void refuse_unknown_variable(struct script *script, const struct node *node);

void parse_declaration(struct parser *parser, enum scope scope);
struct node *parse_statements(struct parser *parser); /* up to and with the closing brace */
void parse_source(struct script *script, struct source *source);

/* ---- check_value.c, check_memory.c and check_probe.c: one node, whose operands have types ---- */

struct checking {
	struct script *script;
	const struct enabling *enabling;
};

void need_value(struct script *script, const struct node *node);
void need_integer(struct script *script, const struct node *node);
void need_scalar(struct script *script, const struct node *node);
void need_condition(struct script *script, const struct node *node);
struct type string_type_of_both(struct type a, struct type b);
/* Puts a cast in front of characters. */
void need_string(struct script *script, struct node **node);
void need_key(struct script *script, struct node **node); /* a value that can be printed */
/* Makes the value fit a variable or a key of that type. */
void need_type(struct script *script, const char *at, struct type type, struct node **value);
bool check_argument_count(struct script *script, const struct node *call);
struct type type_of_binary(struct script *script, struct node *node);
struct type type_of_choice(struct script *script, struct node *node);
struct type type_of_assignment(struct script *script, struct node *node);
struct type type_of_cast(struct script *script, struct node *node);
struct type type_of_call(struct script *script, struct node *node);
/* The next four may give the node a definition instead. */
struct type type_of_member(struct script *script, struct node *node);
struct type type_of_builtin(const struct checking *checking, struct node *node);
struct type type_of_typed_argument(const struct checking *checking, struct node *node);
struct type type_of_hook_argument(const struct checking *checking, struct node *node);
struct type type_of_element(struct script *script, struct node *node);
struct type type_of_index(struct script *script, struct node *node);
struct type type_of_dereference(struct script *script, const struct node *node);
struct type type_of_address(struct script *script, const struct node *node);
struct type type_of_sizeof(struct script *script, struct node *node);

/* ---- check.c, infer.c, format.c and check_action.c ---- */

/* Any type, or none. */
struct type check_node(const struct checking *checking, struct node *node);
void variables_infer(struct script *script);
const struct conversion *format_parse(struct script *script, const struct node *string);
void format_check(struct script *script, const struct conversion *conversion, const char *at,
		  struct type type);
void check_script(struct script *script);

/* The @name[KEY, ...] of the first statement that feeds an aggregation. */
static inline const struct node *aggregation_target(const struct script *script, size_t index)
{
	return script->feeders.at[index].statement->operands[0];
}

/* ---- fold.c ---- */

/* Like expr_binary() and expr_choose(), but these work out what is constant. */
const struct expr *fold_number(struct query *query, int64_t number);
const struct expr *fold_binary(struct query *query, enum kt_op op, const struct expr *a,
			       const struct expr *b);
const struct expr *fold_with(struct query *query, enum kt_op op, const struct expr *a, int64_t b);
const struct expr *fold_choice(struct query *query, const struct expr *condition,
			       const struct expr *then, const struct expr *otherwise);
const struct expr *fold_not(struct query *query, const struct expr *a);
const struct expr *fold_truth(struct query *query, const struct expr *a); /* 0 or 1 */
/* These two take NULL for a part that is not there. */
const struct expr *fold_sequence(struct query *query, const struct expr *a, const struct expr *b);
const struct expr *fold_both(struct query *query, const struct expr *a, const struct expr *b);
/* `less` is the operation that orders these operands. */
const struct expr *fold_comparison(struct query *query, const struct operation *operation,
				   enum kt_op less, const struct expr *a, const struct expr *b);
const struct expr *fold_narrow(struct query *query, const struct expr *value, struct type type);
const struct expr *fold_offset(struct query *query, const struct expr *address, int64_t offset);
const struct expr *fold_load(struct query *query, const struct expr *address, struct type type);

/* ---- layout.c ---- */

struct lowering {
	struct script *script;
	struct query *query;
	const struct enabling *enabling;
	const struct expr *token_rest; /* strtok()'s string in this clause, or NULL */
	bool is_guarded; /* by a predicate or an if, so it may never run */
	unsigned int temporaries, locals; /* in use in this statement */
};

#define NOT_NULL_EMPTY 8 /* the offset of a second "" */

void layout_begin(struct script *script); /* gives the variables their places */
int64_t layout_constant(struct script *script, const char *text);
int64_t layout_table(struct script *script, const uint64_t *words, size_t count);
int64_t layout_scratch(struct script *script, size_t words);
int64_t layout_temporary(struct lowering *lowering); /* for a string */
/* Returns what gives the value again and again, once `*before`, which it adds to, has run. */
const struct expr *layout_keep(struct lowering *lowering, const struct expr *value,
			       const struct expr **before);
unsigned int variable_words(const struct script *script, const struct variable *variable);

/* ---- lower_variable.c, lower_operator.c, lower_builtin.c and lower_call.c: one node each ---- */

/* A variable, or with the hash of some keys, an element of one. */
struct place {
	const struct variable *variable;
	const struct expr *key;
};

const struct expr *element_key(struct query *query, const struct variable *variable,
			       const struct expr *const *keys);
const struct expr *place_load(struct lowering *lowering, struct place place);
/* Each yields what it stored, not yet narrowed. */
const struct expr *place_store(struct lowering *lowering, struct place place,
			       const struct expr *value);
const struct expr *place_add(struct lowering *lowering, struct place place,
			     const struct expr *amount);

/* As C converts an operand, or a result, of arithmetic. */
const struct expr *lower_conversion(struct query *query, const struct expr *value, struct type to);
/* Into bytes, if `pointer` is one or an array. */
const struct expr *lower_scaled(struct query *query, const struct expr *count, struct type pointer);
/* Of a binary operator, or of the one in an assignment; but not of && or ||. */
const struct expr *lower_operator(struct lowering *lowering, const struct node *node,
				  const struct expr *a, const struct expr *b);
const struct expr *lower_builtin(struct lowering *lowering, const struct builtin *builtin);
const struct expr *lower_hook_argument(struct lowering *lowering, int64_t number);
/* Which system call or site it is, where the enabling has several; otherwise NULL. */
const struct expr *lower_which(struct lowering *lowering);
const struct expr *lower_is_enabled(struct lowering *lowering); /* or NULL for always */
uint32_t fault_tag(const struct enabling *enabling);
const struct expr *lower_subroutine(struct lowering *lowering, const struct node *call,
				    const struct expr **arguments);
const struct expr *lower_cast(struct lowering *lowering, const struct node *cast,
			      const struct expr *operand);

/* ---- lower_expression.c, lower_key.c, lower_aggregation.c, lower_statement.c and lower.c ---- */

const struct expr *lower_value(struct lowering *lowering, const struct node *node);
const struct expr *lower_truth(struct lowering *lowering, const struct node *node); /* 0 or not */
/* Any expression, for the sake of its assignments and faults. */
const struct expr *lower_effects(struct lowering *lowering, const struct node *node);
int64_t lower_constant(struct lowering *lowering, const struct node *node, int64_t min,
		       int64_t max);

/* Adds a key to a statement. `address_kind` is 0, or the kind of key that names an integer. */
void lower_key(struct lowering *lowering, const struct node *node, enum key_kind address_kind,
	       struct statement *statement);
void declare_key(struct lowering *lowering, const struct node *node, struct table_spec *spec);
/* Completes the table that the checker began: its keys' kinds, names and depths, and its buckets. */
void lower_aggregation(struct script *script, size_t index);
void lower_feeding(struct lowering *lowering, const struct node *node, struct statement *statement);
void lower_statements(struct lowering *lowering, struct clause *clause);
void lower_script(struct script *script);

#endif
