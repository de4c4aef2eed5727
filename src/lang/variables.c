// SPDX-License-Identifier: MIT
/* Variables: finding them, and giving them their places in the kernel. */
#include "internal.h"

#include <string.h>

static const struct {
	const char *prefix, *name;
	unsigned int slots;
} scopes[] = {
	[SCOPE_GLOBAL] = { "", "global", KT_GLOBALS },
	[SCOPE_THREAD] = { "self->", "self->", KT_THREAD_LOCALS },
	[SCOPE_CLAUSE] = { "this->", "this->", SCRATCH_LOCAL },
};

struct variable *variable_find(const struct script *script, enum scope scope, const char *name)
{
	vec_for_each(variable, &script->variables) {
		if ((*variable)->scope == scope && !strcmp((*variable)->name, name))
			return *variable;
	}
	return NULL;
}

static void refuse_too_many(struct script *script, const struct variable *variable)
{
	refuse(script, variable->at, "Use one of them again. One that holds execname counts twice.",
	       "more than %u %s variables", scopes[variable->scope].slots,
	       scopes[variable->scope].name);
}

struct variable *variable_add(struct script *script, const char *at, enum scope scope,
			      const char *name)
{
	struct variable *variable = variable_find(script, scope, name);
	unsigned int others = 0;

	if (variable)
		return variable;
	variable = ARENA_NEW(&script->arena, struct variable);
	*variable = (struct variable){ .name = name, .at = at, .scope = scope, .type = INT64 };
	vec_for_each(other, &script->variables)
		others += (*other)->scope == scope;
	if (others < scopes[scope].slots)
		vec_push(&script->variables, variable);
	else
		refuse_too_many(script, variable);
	return variable;
}

static void collect(struct script *script, const struct script_clause *clause, struct node *node)
{
	if (node->kind == NODE_ASSIGN && node->operands[0]->kind == NODE_VARIABLE) {
		const struct node *target = node->operands[0];
		struct assignment **last =
			&variable_add(script, target->at, target->scope, target->text)->assignments;

		while (*last)
			last = &(*last)->next;
		*last = ARENA_NEW(&script->arena, struct assignment);
		**last = (struct assignment){ .clause = clause, .value = node->operands[1] };
	}
	for (size_t i = 0; i < node->count; i++)
		collect(script, clause, node->operands[i]);
}

/* A clause may read a variable that only a later one assigns. */
void variables_collect(struct script *script)
{
	vec_for_each(clause, &script->clauses) {
		if (clause->predicate)
			collect(script, clause, clause->predicate);
		for (struct node *statement = clause->statements; statement;
		     statement = statement->next)
			collect(script, clause, statement);
	}
}

void variables_place(struct script *script)
{
	unsigned int used[ARRAY_SIZE(scopes)] = {};

	vec_for_each(each, &script->variables) {
		struct variable *variable = *each;

		variable->slot = used[variable->scope];
		used[variable->scope] += 1 + variable->type.is_task_name;
		if (used[variable->scope] > scopes[variable->scope].slots)
			refuse_too_many(script, variable);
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
