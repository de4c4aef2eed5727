// SPDX-License-Identifier: MIT
/* Gives every expression a type. */
#include "internal.h"

const char *type_name(struct type type)
{
	static const char *const names[] = { "nothing", "an integer", "a string", "a symbol",
					     "a stack" };

	return names[type.kind];
}

struct type check_value(struct script *script, const struct script_clause *clause,
			struct node *node)
{
	if (!check_node(script, clause, node).kind)
		refuse(script, node->at, "Make it a statement of its own.", "this has no value");
	return node->type;
}

void check_integer(struct script *script, const struct script_clause *clause, struct node *node)
{
	struct type type = check_value(script, clause, node);

	if (type.kind != TYPE_INTEGER)
		refuse(script, node->start,
		       type.kind == TYPE_STRING ?
			       "A string can be compared: execname == \"name\"." :
			       "Stacks and symbols can only be keys, or be printed.",
		       "an integer is needed here, not %s", type_name(type));
}

bool check_argument_count(struct script *script, const struct node *call)
{
	const struct function *function = call->function;

	if (call->count >= function->fewest && call->count <= function->most)
		return true;
	refuse(script, call->at,
	       script_text(script, "Write %s%s.", function->name, function->usage),
	       "%s() has too %s arguments", function->name,
	       call->count < function->fewest ? "few" : "many");
	return false;
}

/* As in C, if int had 64 bits. */
static struct type promote(struct type a, struct type b)
{
	return (struct type){
		.kind = TYPE_INTEGER,
		.size = MAX(MAX(a.size, b.size), 4),
		.is_unsigned = (a.is_unsigned && a.size == 8) || (b.is_unsigned && b.size == 8),
	};
}

static bool has_only_counters(const struct script *script, const struct script_clause *clause)
{
	for (size_t i = 0; i < KT_MAX_PROBES; i++) {
		if (clause->probes >> i & 1 && script->probes[i].kind != EVENT_COUNTER)
			return false;
	}
	return true;
}

static struct type check_builtin(struct script *script, const struct script_clause *clause,
				 const struct node *node)
{
	/* In a counter's probe the arguments are addresses, and a signed kernel one would be negative. */
	if (node->builtin->kind == BUILTIN_ARGUMENT && has_only_counters(script, clause))
		return (struct type)UINT64;
	if (node->builtin->kind == BUILTIN_CALLER && !has_only_counters(script, clause))
		refuse(script, node->at, "Use stack() or ustack().",
		       "caller is known only in profile, tick and cpc probes");
	return node->builtin->type;
}

/* An undeclared variable is a string if any value is, or else 64 bits with its first value's sign. */
static void variable_infer(struct script *script, struct variable *variable)
{
	struct error *earlier;

	if (variable->is_inferred)
		return;
	variable->is_inferred = true;
	/* A value may depend on the variable itself. Real errors come again when it is checked. */
	earlier = TAKE(script->error);
	for (struct assignment *each = variable->assignments; each; each = each->next) {
		struct type type = check_node(script, each->clause, each->value);

		variable->type.is_task_name |= type.is_task_name;
		if (!variable->is_declared && type.kind == TYPE_STRING)
			variable->type.kind = TYPE_STRING;
		if (!variable->is_declared && each == variable->assignments)
			variable->type.is_unsigned = type.is_unsigned && type.size == 8;
	}
	error_free(script->error);
	script->error = earlier;
}

static struct type check_variable(struct script *script, struct node *node)
{
	node->variable = variable_find(script, node->scope, node->text);
	if (!node->variable) {
		refuse_unknown_variable(script, node);
		return (struct type)INT64;
	}
	variable_infer(script, node->variable);
	return node->variable->type;
}

/* Where a string is expected, 0 and NULL are the empty one. */
static void match_types(struct script *script, const struct node *node, struct node *a,
			struct node *b)
{
	struct node *zero = a->type.kind == TYPE_STRING ? b : a, *other = zero == a ? b : a;

	if (other->type.kind == TYPE_STRING && zero->kind == NODE_NUMBER && !zero->number) {
		zero->kind = NODE_STRING;
		zero->text = "";
		zero->type = (struct type)STRING;
	}
	if (a->type.kind != b->type.kind)
		refuse(script, node->at,
		       "Make both integers or both strings: a string has \"quotes\", and a string "
		       "argument is $$1.",
		       "one side is %s and the other %s", type_name(a->type), type_name(b->type));
	else if (a->type.kind > TYPE_STRING)
		refuse(script, node->at, "Stacks and symbols can only be keys, or be printed.",
		       "%s cannot be compared, chosen or stored", type_name(a->type));
}

static bool has_assignment(const struct node *node)
{
	for (size_t i = 0; i < node->count; i++) {
		if (has_assignment(node->operands[i]))
			return true;
	}
	return node->kind == NODE_ASSIGN;
}

static struct type check_binary(struct script *script, const struct script_clause *clause,
				struct node *node)
{
	struct node *a = node->operands[0], *b = node->operands[1];

	if (node->operation->kind == OPERATION_COMPARISON) {
		check_value(script, clause, a);
		check_value(script, clause, b);
		match_types(script, node, a, b);
		return (struct type)INT32;
	}
	check_integer(script, clause, a);
	check_integer(script, clause, b);
	if (node->operation->kind == OPERATION_SHIFT)
		return promote(a->type, a->type);
	return node->operation->kind == OPERATION_ARITHMETIC ? promote(a->type, b->type) :
							       (struct type)INT32;
}

static struct type check_choice(struct script *script, const struct script_clause *clause,
				struct node *node)
{
	struct node *a = node->operands[1], *b = node->operands[2];

	check_integer(script, clause, node->operands[0]);
	check_value(script, clause, a);
	check_value(script, clause, b);
	match_types(script, node, a, b);
	if (a->type.kind != TYPE_STRING && b->type.kind != TYPE_STRING)
		return promote(a->type, b->type);
	/* The condition may be evaluated once for each word of the string. */
	if (has_assignment(node->operands[0]))
		refuse(script, node->at, "Assign in a statement before this one.",
		       "a choice between strings cannot assign in its condition");
	return (struct type){ TYPE_STRING,
			      .is_task_name = a->type.is_task_name || b->type.is_task_name };
}

static struct type check_assignment(struct script *script, const struct script_clause *clause,
				    struct node *node)
{
	struct node *target = node->operands[0], *value = node->operands[1];

	if (target->kind != NODE_VARIABLE) {
		refuse(script, node->at,
		       target->kind == NODE_AGGREGATION ?
			       "Give it a statement of its own: @name[key] = count();" :
			       "To compare, write ==. A variable of your own needs another name.",
		       "'%.*s' cannot be assigned to here",
		       (int)MIN(target->end - target->start, 40), target->start);
		return (struct type)INT64;
	}
	if (node->operation) {
		check_integer(script, clause, target);
		check_integer(script, clause, value);
		return target->type;
	}
	check_value(script, clause, target);
	check_value(script, clause, value);
	match_types(script, node, target, value);
	if (value->type.is_task_name && !target->type.is_task_name)
		refuse(script, node->at, "Assign execname to it directly.",
		       "the type of '%s' depends on itself", target->text);
	return target->type.kind == TYPE_STRING ? (struct type){} : target->type;
}

static struct type check_call(struct script *script, const struct script_clause *clause,
			      struct node *node)
{
	const struct function *function = node->function;

	if (function->kind == FUNCTION_AGGREGATING)
		refuse(script, node->at,
		       script_text(script, "Write @name[key] = %s%s;", function->name,
				   function->usage),
		       "%s() must be assigned to an aggregation", function->name);
	if (function->kind >= FUNCTION_AGGREGATING || !check_argument_count(script, node))
		return (struct type){};
	for (size_t i = 0; i < node->count; i++)
		check_integer(script, clause, node->operands[i]);
	if (function->kind == FUNCTION_PROGENY)
		return (struct type)INT32;
	return (struct type){ .kind = function->kind == FUNCTION_STACK ? TYPE_STACK : TYPE_SYMBOL };
}

static struct type check_cast(struct script *script, const struct script_clause *clause,
			      struct node *node)
{
	if (node->type.kind == TYPE_INTEGER) {
		check_integer(script, clause, node->operands[0]);
		return node->type;
	}
	if (check_value(script, clause, node->operands[0]).kind == TYPE_STRING)
		return node->operands[0]->type;
	refuse(script, node->at, "Count by the value itself, or print it with printf().",
	       "%s cannot be made into a string", type_name(node->operands[0]->type));
	return node->type;
}

static struct type type_of(struct script *script, const struct script_clause *clause,
			   struct node *node)
{
	switch (node->kind) {
	case NODE_NUMBER:
	case NODE_STRING:
		return node->type;
	case NODE_BUILTIN:
		return check_builtin(script, clause, node);
	case NODE_VARIABLE:
		return check_variable(script, node);
	case NODE_AGGREGATION:
		refuse(script, node->at, "Print it with printa(), or count in a variable as well.",
		       "an aggregation's value cannot be read");
		return (struct type)INT64;
	case NODE_CALL:
		return check_call(script, clause, node);
	case NODE_CAST:
		return check_cast(script, clause, node);
	case NODE_BINARY:
		return check_binary(script, clause, node);
	case NODE_CHOICE:
		return check_choice(script, clause, node);
	case NODE_ASSIGN:
		return check_assignment(script, clause, node);
	default:
		check_integer(script, clause, node->operands[0]);
		return node->kind == NODE_NOT ?
			       (struct type)INT32 :
			       promote(node->operands[0]->type, (struct type)INT32);
	}
}

struct type check_node(struct script *script, const struct script_clause *clause, struct node *node)
{
	return node->type = type_of(script, clause, node);
}
