// SPDX-License-Identifier: MIT
/* Variables: finding them, and their assignments. */
#include "internal.h"

#include <string.h>

#define MOST_THREAD_LOCALS 32

static const struct {
	const char *prefix, *name;
	unsigned int slots;
} scopes[] = {
	[SCOPE_GLOBAL] = { "", "global", KT_GLOBALS },
	[SCOPE_THREAD] = { "self->", "self->", MOST_THREAD_LOCALS },
	[SCOPE_CLAUSE] = { "this->", "this->", NAMED_LOCALS },
};

struct variable *variable_find(const struct script *script, enum scope scope, const char *name)
{
	vec_for_each(variable, &script->variables) {
		if ((*variable)->scope == scope && !strcmp((*variable)->name, name))
			return *variable;
	}
	return NULL;
}

struct variable *variable_add(struct script *script, const char *at, enum scope scope,
			      const char *name)
{
	struct variable *variable = variable_find(script, scope, name);
	unsigned int others = 0;

	if (variable)
		return variable;
	variable = ARENA_NEW(&script->arena, struct variable);
	*variable = (struct variable){ .name = name, .at = at, .scope = scope };
	vec_for_each(other, &script->variables)
		others += (*other)->scope == scope;
	if (others < scopes[scope].slots)
		vec_push(&script->variables, variable);
	else
		refuse(script, at, "Use one of them again.", "more than %u %s variables",
		       scopes[scope].slots, scopes[scope].name);
	return variable;
}

static void note_assignment(struct script *script, const struct enabling *enabling,
			    struct node *node)
{
	const struct node *target = node->operands[0];
	size_t keys = target->kind == NODE_INDEX ? target->count - 1 : 0;
	struct variable *variable;
	struct assignment **last;

	target = keys ? target->operands[0] : target;
	if (target->kind != NODE_VARIABLE)
		return;
	if (keys > MAX_ARRAY_KEYS)
		refuse(script, target->at, "Join some with strjoin().",
		       "an array has more than %d keys", MAX_ARRAY_KEYS);
	variable = variable_add(script, target->at, target->scope, target->text);
	if (!variable->is_declared && !variable->assignments)
		variable->key_count = keys;
	for (last = &variable->assignments; *last;)
		last = &(*last)->next;
	*last = ARENA_NEW(&script->arena, struct assignment);
	**last = (struct assignment){ .enabling = enabling, .node = node };
}

static void collect(struct script *script, const struct enabling *enabling, struct node *node)
{
	for (; node; node = node->next) {
		if (node->kind == NODE_ASSIGN)
			note_assignment(script, enabling, node);
		for (size_t i = 0; i < node->count; i++)
			collect(script, enabling, node->operands[i]);
	}
}

/* A clause may read a variable that only a later one assigns. */
void variables_collect(struct script *script)
{
	vec_for_each(enabling, &script->enablings) {
		collect(script, *enabling, (*enabling)->predicate);
		collect(script, *enabling, (*enabling)->statements);
	}
	vec_for_each(variable, &script->variables) {
		if ((*variable)->key_count && (*variable)->scope == SCOPE_CLAUSE)
			refuse(script, (*variable)->at, "Make it global, or self->.",
			       "this->%s cannot be an array", (*variable)->name);
	}
}

void refuse_unknown_variable(struct script *script, const struct node *node)
{
	struct suggestion suggestion = { .word = node->text };
	const char *prefix = "",
		   *remedy = "Assign it a value in some clause. A string needs \"quotes\".";

	if (node->scope == SCOPE_GLOBAL)
		offer_builtins(&suggestion);
	vec_for_each(variable, &script->variables) {
		suggestion_offer(&suggestion, (*variable)->name);
		if (suggestion.nearest == (*variable)->name)
			prefix = scopes[(*variable)->scope].prefix;
	}
	if (node->scope == SCOPE_GLOBAL && function_find(node->text))
		remedy = script_text(script, "It is a function: write %s%s.", node->text,
				     function_find(node->text)->usage);
	else if (suggestion.nearest && suggestion.distance <= MIN(4, strlen(node->text)))
		remedy = script_text(script, "Did you mean '%s%s'?", prefix, suggestion.nearest);
	refuse(script, node->at, remedy, "unknown variable '%s%s'", scopes[node->scope].prefix,
	       node->text);
}
