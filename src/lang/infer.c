// SPDX-License-Identifier: MIT
/*
 * The types of variables, from their assignments. One is a string if any value is, or else a
 * pointer, or else an integer of 64 bits with its first value's sign.
 */
#include "internal.h"

#include <string.h>

static struct type type_of_stored(struct script *script, const struct assignment *assignment)
{
	const struct checking checking = { script, assignment->enabling };
	struct type type = check_node(&checking, assignment->node->operands[1]);

	/* A value may depend on a variable that has no type yet. Real errors come again later. */
	error_free(TAKE(script->error));
	if (type.kind == TYPE_ARRAY && !type_is_text(type))
		return pointer_to(script, *type.target);
	if (type.kind == TYPE_ARRAY)
		return (struct type){ TYPE_STRING,
				      .is_short = type.size && type.size <= KT_COMM_SIZE };
	return type;
}

/* Its size is only for show: in sizeof, a column's width, and %x of a negative number. */
static struct type integer_for(struct type known, struct type value, bool is_first)
{
	bool is_wide = value.size == 8 || (value.size == 4 && value.is_unsigned);

	known.kind = TYPE_INTEGER;
	known.size = MAX(known.size, is_wide ? 8 : 4);
	if (is_first) {
		known.is_unsigned = value.is_unsigned && value.size >= 4;
		known.is_loose = value.is_loose || value.size < 8;
	}
	known.is_loose |= !known.is_unsigned;
	return known;
}

static struct type take_in(const struct variable *variable, struct type value, bool is_first)
{
	struct type known = variable->type;

	if (known.kind == TYPE_STRING && type_is_text(value))
		value = (struct type)STRING;
	if (value.kind == TYPE_STRING && (known.kind == TYPE_STRING || !variable->is_declared))
		return string_type_of_both(known, value);
	if (variable->is_declared || known.kind > TYPE_INTEGER)
		return known;
	if (value.kind == TYPE_INTEGER)
		return integer_for(known, value, is_first);
	return value.kind == TYPE_POINTER ? value : known;
}

static bool are_same(struct type a, struct type b)
{
	return a.kind == b.kind && a.size == b.size && a.is_unsigned == b.is_unsigned &&
	       a.is_loose == b.is_loose && a.is_task_name == b.is_task_name &&
	       a.is_short == b.is_short && a.is_constant == b.is_constant;
}

/* A type can depend on any other, so this goes round until none changes. */
static void settle(struct script *script)
{
	bool has_changed = true;

	for (size_t round = 0; has_changed && round < script->variables.len + 4; round++) {
		has_changed = false;
		vec_for_each(each, &script->variables) {
			struct variable *variable = *each;
			struct type before = variable->type;

			for (const struct assignment *next = variable->assignments; next;
			     next = next->next)
				variable->type = take_in(variable, type_of_stored(script, next),
							 next == variable->assignments);
			has_changed |= !are_same(before, variable->type);
		}
	}
}

static bool is_set_only_by_later_begin(const struct variable *variable, size_t clause)
{
	for (const struct assignment *each = variable->assignments; each; each = each->next) {
		if (each->enabling->kind != EVENT_BEGIN || each->enabling->clause <= clause)
			return false;
	}
	return variable->scope == SCOPE_GLOBAL && !variable->is_declared;
}

/* DTrace refuses every use before the first assignment. This is the one case that ktally does. */
static void check_order(struct script *script, const struct node *node, size_t clause)
{
	if (node->variable && is_set_only_by_later_begin(node->variable, clause))
		refuse(script, node->at, "Put its BEGIN first, or declare it.",
		       "%s gives its type to another variable before it has one itself",
		       node->variable->name);
	for (size_t i = 0; i < node->count; i++)
		check_order(script, node->operands[i], clause);
}

void variables_infer(struct script *script)
{
	vec_for_each(each, &script->variables) {
		struct type *type = &(*each)->type;

		type->is_constant = type->is_short = type->kind == TYPE_STRING;
	}
	settle(script);
	vec_for_each(each, &script->variables) {
		if (!(*each)->type.kind)
			(*each)->type = integer_for((struct type){}, (struct type)INT32, true);
	}
	settle(script);
	vec_for_each(each, &script->variables) {
		const struct assignment *first = (*each)->assignments;

		if ((*each)->is_declared)
			continue;
		memset((*each)->keys, 0, sizeof((*each)->keys)); /* they were of unsettled types */
		if ((*each)->scope == SCOPE_GLOBAL)
			check_order(script, first->node->operands[1], first->enabling->clause);
	}
}
