// SPDX-License-Identifier: MIT
/* Subroutines that are one operation, and casts. */
#include "internal.h"

#include <string.h>

#define DEFAULT_COPY_SIZE 256

static const struct expr *null_fault(struct query *query)
{
	return expr_unary(query, KT_OP_FAIL, KT_BAD_ADDRESS, fold_number(query, 0));
}

/* Each copy has room of its own, so that it lasts through the firing. */
static int64_t room_for_copy(struct lowering *lowering, const struct node *call,
			     const struct expr *size)
{
	struct script *script = lowering->script;
	uint64_t bytes = script->settings.scratchsize ?: DEFAULT_COPY_SIZE, words;

	if (size->op == KT_OP_CONSTANT) {
		bytes = script->settings.scratchsize ?: KT_LARGEST_COPY;
		if ((uint64_t)size->value > bytes)
			refuse(script, call->operands[1]->start,
			       "Copy only the part that is needed.",
			       "copyin() can copy at most %llu bytes", (unsigned long long)bytes);
		bytes = MIN(bytes, (uint64_t)size->value);
	}
	words = (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
	return kt_place(layout_scratch(script, words) / sizeof(uint64_t), words);
}

/* NULL goes on with the string that an earlier call in the clause was given. */
static void prepare_token(struct lowering *lowering, const struct node *call, struct expr *token)
{
	const struct node *string = call->operands[0];
	struct query *query = lowering->query;
	const struct expr *before = NULL, *kept;

	if (string->type.is_constant || !lowering->token_rest) {
		kept = layout_keep(lowering, token->operands[0], &before);
		kept = fold_choice(query, kept, kept,
				   string->type.is_constant ? fold_number(query, NOT_NULL_EMPTY) :
							      null_fault(query));
		token->operands[0] = fold_sequence(query, before, kept);
	}
	if (!lowering->token_rest)
		lowering->token_rest = expr_leaf(
			query, KT_OP_SCRATCH,
			layout_scratch(lowering->script, storage_string_words(&query->storage)));
	token->operands[2] = lowering->token_rest;
}

const struct expr *lower_subroutine(struct lowering *lowering, const struct node *call,
				    const struct expr **arguments)
{
	const struct function *function = call->function;
	struct expr expr = { .op = function->op };
	struct query *query = lowering->query;

	for (size_t i = 0; i < strlen(function->parameters); i++) {
		expr.operands[i] =
			i < call->count ? arguments[i] : fold_number(query, function->last);
		if (function->parameters[i] == 's' && node_is_null(call->operands[i]) &&
		    (i || expr.op != KT_OP_TOKEN))
			expr.operands[i] = null_fault(query);
	}
	if (function->type.kind == TYPE_STRING)
		expr.value = layout_temporary(lowering);
	if (expr.op == KT_OP_COPY_IN)
		expr.value = room_for_copy(lowering, call, arguments[1]);
	if (expr.op == KT_OP_TOKEN)
		prepare_token(lowering, call, &expr);
	return expr_new(query, expr);
}

static bool fits(struct type from, struct type to)
{
	return from.is_unsigned == to.is_unsigned ? from.size <= to.size :
						    from.is_unsigned && from.size < to.size;
}

const struct expr *lower_cast(struct lowering *lowering, const struct node *cast,
			      const struct expr *operand)
{
	struct type from = cast->operands[0]->type;
	struct query *query = lowering->query;
	int64_t most = KT_LONGEST_STRING;

	if (cast->type.kind != TYPE_STRING)
		return operand->op == KT_OP_LOAD && fits(from, cast->type) ?
			       operand :
			       fold_narrow(query, operand, cast->type);
	if (from.kind == TYPE_STRING)
		return operand;
	if (from.kind == TYPE_ARRAY && from.size)
		most = cast->type.is_short ? MIN(from.size, KT_COMM_SIZE - 1) : from.size;
	return expr_new(query, (struct expr){ KT_OP_READ_STRING,
					      layout_temporary(lowering),
					      { operand, fold_number(query, most) } });
}
