// SPDX-License-Identifier: MIT
/* Loads from and stores to variables, and the elements of arrays. */
#include "internal.h"

const struct expr *element_key(struct query *query, const struct variable *variable,
			       const struct expr *const *keys)
{
	const struct expr *hash = expr_leaf(
		query, variable->scope == SCOPE_THREAD ? KT_OP_THREAD_HASH : KT_OP_CONSTANT,
		(int64_t)kt_hash_text(0, variable->slot));

	for (size_t i = 0; i < variable->key_count; i++) {
		if (variable->keys[i].kind == TYPE_STRING)
			hash = expr_binary(query, KT_OP_HASH_STRING, hash, keys[i]);
		else
			hash = fold_binary(query, KT_OP_HASH, hash,
					   fold_narrow(query, keys[i], variable->keys[i]));
	}
	return hash;
}

/* Of one that is global, or local to a clause. */
static const struct expr *string_of(struct query *query, const struct variable *variable)
{
	return expr_leaf(query, variable->scope == SCOPE_GLOBAL ? KT_OP_CONSTANT : KT_OP_SCRATCH,
			 variable->slot);
}

static const struct expr *load_string(struct lowering *lowering, struct place place)
{
	const struct variable *variable = place.variable;
	struct query *query = lowering->query;

	if (place.key)
		return expr_unary(query, KT_OP_STRING_ELEMENT, layout_temporary(lowering),
				  place.key);
	if (variable->scope != SCOPE_THREAD)
		return string_of(query, variable);
	return expr_unary(query, KT_OP_THREAD_STRING,
			  kt_place(variable->slot, variable_words(lowering->script, variable)),
			  expr_leaf(query, KT_OP_SCRATCH, layout_temporary(lowering)));
}

/* An integer is narrowed when it is read, so that adding to one can be atomic. */
const struct expr *place_load(struct lowering *lowering, struct place place)
{
	static const enum kt_op ops[] = { KT_OP_GLOBAL, KT_OP_THREAD_LOCAL, KT_OP_CLAUSE_LOCAL };
	const struct variable *variable = place.variable;
	struct query *query = lowering->query;

	if (type_is_copied(variable->type))
		return load_string(lowering, place);
	return fold_narrow(query,
			   place.key ? expr_unary(query, KT_OP_ELEMENT, 0, place.key) :
				       expr_leaf(query, ops[variable->scope], variable->slot),
			   variable->type);
}

const struct expr *place_store(struct lowering *lowering, struct place place,
			       const struct expr *value)
{
	static const enum kt_op ops[] = { KT_OP_SET_GLOBAL, KT_OP_SET_THREAD_LOCAL,
					  KT_OP_SET_CLAUSE_LOCAL };
	const struct variable *variable = place.variable;
	int64_t where = kt_place(variable->slot, variable_words(lowering->script, variable));
	bool is_copied = type_is_copied(variable->type);
	struct query *query = lowering->query;

	if (place.key)
		return expr_binary(query, is_copied ? KT_OP_SET_STRING_ELEMENT : KT_OP_SET_ELEMENT,
				   place.key, value);
	if (!is_copied)
		return expr_unary(query, ops[variable->scope], variable->slot, value);
	if (variable->scope == SCOPE_THREAD)
		return expr_unary(query, KT_OP_SET_THREAD_STRING, where, value);
	return expr_new(
		query,
		(struct expr){ KT_OP_SET_STRING, where, { value, string_of(query, variable) } });
}

const struct expr *place_add(struct lowering *lowering, struct place place,
			     const struct expr *amount)
{
	struct query *query = lowering->query;

	if (place.key)
		return expr_binary(query, KT_OP_ADD_TO_ELEMENT, place.key, amount);
	if (place.variable->scope == SCOPE_GLOBAL)
		return expr_unary(query, KT_OP_ADD_TO_GLOBAL, place.variable->slot, amount);
	return place_store(lowering, place,
			   fold_binary(query, KT_OP_ADD, place_load(lowering, place), amount));
}
