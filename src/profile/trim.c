// SPDX-License-Identifier: MIT
/* Cuts stacks to the depth that their key says. */
#include "internal.h"

size_t stack_length_at_depth(const struct stack *stack, size_t depth)
{
	for (size_t i = 0; depth && i < stack->depth; i++) {
		if (!(stack->frames[i]->flags & FRAME_INLINED) && !--depth)
			return i + 1;
	}
	return 0;
}

/* The position of the key whose stacks may be deeper than it says, or -1. */
static int overlong_key(const struct table_spec *spec)
{
	int position = schema_find(&spec->schema, KEY_STACK);

	return spec->role == ROLE_OFF_CPU && position >= 0 && spec->key_depths[position] ?
		       position :
		       -1;
}

static const struct stack *trim_stack(struct profile *profile, const struct stack *stack,
				      size_t depth)
{
	return profile_stack(profile, stack->frames,
			     stack_length_at_depth(stack, depth) ?: stack->depth);
}

static void trim_table(struct copier *copier, const struct table *from)
{
	struct table *to = profile_add_table(copier->to, &from->spec);
	int position = overlong_key(&from->spec);

	to->accounts = from->accounts;
	vec_for_each(row, &from->rows) {
		union cell key[MAX_KEYS];

		for (size_t i = 0; i < from->spec.schema.count; i++)
			key[i] = copy_cell(copier, from->spec.schema.kinds[i], (*row)->key[i]);
		if (position >= 0)
			key[position].stack = trim_stack(copier->to, key[position].stack,
							 from->spec.key_depths[position]);
		table_add(to, key, &(*row)->totals);
	}
}

struct profile *profile_trim(const struct profile *from)
{
	AUTO(copier_release) struct copier copier = {};
	bool is_needed = false;

	vec_for_each(table, &from->tables)
		is_needed |= overlong_key(&(*table)->spec) >= 0;
	if (!is_needed)
		return NULL;
	copier_open(&copier, profile_new(&from->origin), from);
	vec_for_each(table, &from->tables)
		trim_table(&copier, *table);
	return copier.to;
}
