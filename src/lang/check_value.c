// SPDX-License-Identifier: MIT
/* The types of operators and calls. */
#include "internal.h"

#define ONLY_PRINTED "Stacks and symbols can only be keys, or be printed."

static void refuse_type(struct script *script, const struct node *node, const char *needed)
{
	static const char *const remedies[] = {
		[TYPE_NONE] = "Make it a statement of its own.",
		[TYPE_INTEGER] =
			"For the text at an address, use copyinstr() or stringof(); for a number's, lltostr().",
		[TYPE_POINTER] = "Cast it, as in (uintptr_t)p or stringof(p).",
		[TYPE_STRING] = "A string can be compared: execname == \"name\".",
		[TYPE_SYMBOL] = ONLY_PRINTED,
		[TYPE_STACK] = ONLY_PRINTED,
		[TYPE_RECORD] = "Choose one of its members, or take its address with &.",
		[TYPE_ARRAY] = "Choose one of its elements.",
	};

	if (node->type.kind)
		refuse(script, node->start, remedies[node->type.kind], "%s is needed here, not %s",
		       needed, type_name(script, node->type));
	refuse(script, node->at, remedies[TYPE_NONE], "this has no value");
}

void need_value(struct script *script, const struct node *node)
{
	if (!node->type.kind)
		refuse_type(script, node, "a value");
}

void need_integer(struct script *script, const struct node *node)
{
	if (node->type.kind != TYPE_INTEGER)
		refuse_type(script, node, "an integer");
}

void need_scalar(struct script *script, const struct node *node)
{
	if (!type_is_scalar(node->type))
		refuse_type(script, node, "an integer");
}

static struct type string_from(struct type type)
{
	if (type.kind == TYPE_STRING)
		return type;
	return (struct type){ TYPE_STRING, .is_short = type.kind == TYPE_ARRAY && type.size &&
						       type.size <= KT_COMM_SIZE };
}

static void convert(struct script *script, struct node **node, struct type type)
{
	struct node cast = { NODE_CAST, (*node)->start, (*node)->end, .count = 1, .type = type };

	*node = node_new(script, cast, node);
}

void need_string(struct script *script, struct node **node)
{
	if (type_is_text((*node)->type))
		convert(script, node, string_from((*node)->type));
	else if ((*node)->type.kind != TYPE_STRING && !node_is_null(*node))
		refuse_type(script, *node, "a string");
}

/* An array stands for its text, or else for its first element's address. */
static void decay(struct script *script, struct node **node)
{
	struct type type = (*node)->type;

	if (type.kind == TYPE_ARRAY)
		convert(script, node,
			type_is_text(type) ? string_from(type) : pointer_to(script, *type.target));
}

void need_key(struct script *script, struct node **node)
{
	decay(script, node);
	if (!(*node)->type.kind || (*node)->type.kind == TYPE_RECORD)
		refuse_type(script, *node, "a value");
}

static void refuse_mixture(struct script *script, const char *at, struct type a, struct type b)
{
	bool has_string = a.kind == TYPE_STRING || b.kind == TYPE_STRING;

	if (a.kind == b.kind && a.kind > TYPE_STRING)
		refuse(script, at,
		       a.kind == TYPE_RECORD ? "Use its members, or its address." : ONLY_PRINTED,
		       "%s cannot be compared, chosen or stored", type_name(script, a));
	refuse(script, at,
	       has_string ?
		       "Make both integers or both strings: a string has \"quotes\", and a string argument is $$1." :
		       "Cast one to the other's type.",
	       "one side is %s and the other %s", type_name(script, a), type_name(script, b));
}

static bool pointers_agree(struct type a, struct type b)
{
	return a.kind == TYPE_POINTER && b.kind == TYPE_POINTER &&
	       (!a.target->kind || !b.target->kind || types_equal(a, b));
}

void need_type(struct script *script, const char *at, struct type type, struct node **value)
{
	need_value(script, *value);
	if (type.kind == TYPE_STRING && type_is_text((*value)->type))
		need_string(script, value);
	else if ((*value)->type.kind == TYPE_ARRAY)
		convert(script, value, pointer_to(script, *(*value)->type.target));
	if (node_is_null(*value) && type.kind <= TYPE_STRING)
		return;
	if (type.kind == TYPE_POINTER ? !pointers_agree(type, (*value)->type) :
					type.kind != (*value)->type.kind || type.kind > TYPE_STRING)
		refuse_mixture(script, at, type, (*value)->type);
}

/* Makes two operands of one kind, and returns it. Beside a string or a pointer, 0 is one too. */
static struct type match(struct script *script, const char *at, struct node **a, struct node **b)
{
	struct node **leader, **other;

	need_value(script, *a);
	need_value(script, *b);
	decay(script, a);
	decay(script, b);
	leader = node_is_null(*a) || (*b)->type.kind == TYPE_STRING ? b : a;
	other = leader == a ? b : a;
	if ((*a)->type.kind == TYPE_INTEGER && !node_is_null(*a))
		need_type(script, at, (*a)->type, b);
	else
		need_type(script, at, (*leader)->type, other);
	return (*leader)->type;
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

static struct type type_of_pointer_sum(struct script *script, const struct node *node)
{
	const struct node *a = node->operands[0], *b = node->operands[1];
	bool subtracts = node->operation->op == KT_OP_SUBTRACT;
	struct type pointer = a->type.kind == TYPE_POINTER ? a->type : b->type;

	if (!pointer.target->size)
		refuse(script, node->at, "Cast it to char *, or to uintptr_t.",
		       "what this points at has no size");
	if (subtracts && types_equal(a->type, b->type))
		return (struct type)INT64;
	need_integer(script, a->type.kind == TYPE_POINTER || subtracts ? b : a);
	return pointer;
}

static struct type type_of_arithmetic(struct script *script, const struct node *node)
{
	const struct node *a = node->operands[0], *b = node->operands[1];
	enum kt_op op = node->operation->op;

	if ((op == KT_OP_ADD || op == KT_OP_SUBTRACT) &&
	    (a->type.kind == TYPE_POINTER || b->type.kind == TYPE_POINTER))
		return type_of_pointer_sum(script, node);
	need_integer(script, a);
	need_integer(script, b);
	return common_type(a->type, node->operation->kind == OPERATION_SHIFT ? a->type : b->type);
}

struct type type_of_binary(struct script *script, struct node *node)
{
	struct node **operands = node->operands;

	if (node->operation->kind < OPERATION_COMPARISON) {
		for (size_t i = 0; i < node->count; i++) {
			if (operands[i]->type.kind == TYPE_ARRAY)
				convert(script, &operands[i],
					pointer_to(script, *operands[i]->type.target));
		}
		return type_of_arithmetic(script, node);
	}
	if (node->operation->kind > OPERATION_COMPARISON) {
		need_condition(script, operands[0]);
		need_condition(script, operands[1]);
	} else if (!type_is_scalar(operands[0]->type) || !type_is_scalar(operands[1]->type)) {
		match(script, node->at, &operands[0], &operands[1]);
	}
	return (struct type)INT32;
}

/* A string variable by itself asks whether it has been set. */
void need_condition(struct script *script, const struct node *node)
{
	if (node->type.kind != TYPE_STRING || !node->variable)
		need_scalar(script, node);
}

struct type string_type_of_both(struct type a, struct type b)
{
	/* One that is no string is NULL. */
	a = a.kind == TYPE_STRING ? a : b;
	b = b.kind == TYPE_STRING ? b : a;
	a.is_task_name |= b.is_task_name;
	a.is_short &= b.is_short;
	a.is_constant &= b.is_constant;
	return a;
}

struct type type_of_choice(struct script *script, struct node *node)
{
	struct node **operands = node->operands;
	struct type type = match(script, node->at, &operands[1], &operands[2]);

	need_condition(script, operands[0]);
	if (type.kind == TYPE_STRING)
		return string_type_of_both(operands[1]->type, operands[2]->type);
	return type.kind == TYPE_INTEGER ? common_type(operands[1]->type, operands[2]->type) : type;
}

static void refuse_target(struct script *script, const struct node *node)
{
	const struct node *target = node->operands[0];
	const char *remedy = "To compare, write ==. A variable of your own needs another name.";

	if (target->kind >= NODE_DEREFERENCE)
		remedy = "ktally only reads: only the program's own variables can be changed.";
	refuse(script, node->at, remedy, "'%.*s' cannot be assigned to here",
	       (int)MIN(target->end - target->start, 40), target->start);
}

struct type type_of_assignment(struct script *script, struct node *node)
{
	const struct node *target = node->operands[0];

	if (!target->variable)
		refuse_target(script, node);
	else if (!node->operation)
		need_type(script, node->at, target->type, &node->operands[1]);
	else if (type_of_arithmetic(script, node).kind != target->type.kind)
		refuse_mixture(script, node->at, target->type, node->operands[1]->type);
	return target->type;
}

struct type type_of_cast(struct script *script, struct node *node)
{
	struct type from = node->operands[0]->type, to = node->type;
	bool is_address = type_is_scalar(from) || from.kind == TYPE_ARRAY;

	need_value(script, node->operands[0]);
	if (to.kind == TYPE_STRING && (is_address || from.kind == TYPE_STRING))
		return string_from(from);
	if (!type_is_scalar(to) || !is_address)
		refuse(script, node->at,
		       from.kind == TYPE_STRING ?
			       "For one of its characters, write s[0]." :
			       "Cast an integer or a pointer, to one of those or to a string.",
		       "%s cannot be made into %s", type_name(script, from), type_name(script, to));
	return to;
}

static struct type type_of_subroutine(struct script *script, struct node *call)
{
	const struct function *function = call->function;

	for (size_t i = 0; i < call->count; i++) {
		if (function->parameters[i] == 's')
			need_string(script, &call->operands[i]);
		else if (function->parameters[i] == 'p')
			need_scalar(script, call->operands[i]);
		else
			need_integer(script, call->operands[i]);
	}
	if (function->definition && !call->definition && !script->error)
		call->definition = parse_definition(script, function->definition, call);
	return function->type;
}

struct type type_of_call(struct script *script, struct node *node)
{
	const struct function *function = node->function;

	if (function->kind == FUNCTION_AGGREGATING)
		refuse(script, node->at,
		       script_text(script, "Write @name[key] = %s%s;", function->name,
				   function->usage),
		       "%s() must be assigned to an aggregation", function->name);
	if (function->kind >= FUNCTION_AGGREGATING || !check_argument_count(script, node))
		return (struct type){};
	if (function->kind == FUNCTION_SUBROUTINE)
		return type_of_subroutine(script, node);
	for (size_t i = 0; i < node->count; i++)
		need_scalar(script, node->operands[i]);
	return (struct type){ .kind = function->kind == FUNCTION_STACK ? TYPE_STACK : TYPE_SYMBOL };
}
