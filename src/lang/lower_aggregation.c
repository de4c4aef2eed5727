// SPDX-License-Identifier: MIT
/* Aggregations: the tables that they fill, and the statements that feed them. */
#include "internal.h"

#include <string.h>

#define MOST_BUCKETS 65535

static struct buckets linear_buckets(struct lowering *lowering, const struct node *call)
{
	const int64_t limit = INT64_MAX / 2;
	struct buckets buckets = { .step = 1 };
	int64_t levels;

	buckets.low = lower_constant(lowering, call->operands[1], -limit, limit - 1);
	buckets.high = lower_constant(lowering, call->operands[2], buckets.low + 1, limit);
	if (call->count > 3)
		buckets.step =
			lower_constant(lowering, call->operands[3], 1, buckets.high - buckets.low);
	levels = (buckets.high - buckets.low) / buckets.step;
	if (levels > MOST_BUCKETS)
		refuse(lowering->script, call->at, "Use a larger step, or quantize().",
		       "lquantize() would have more than %d buckets", MOST_BUCKETS);
	buckets.high = buckets.low + levels * buckets.step;
	return buckets;
}

/* 0 if it does not fit. */
static int64_t power_of(int64_t factor, int64_t exponent)
{
	int64_t power = 1;

	while (exponent--) {
		if (__builtin_mul_overflow(power, factor, &power))
			return 0;
	}
	return power;
}

/* Every bucket must have a whole width, except below the factor, where they are 1 wide. */
static struct buckets log_buckets(struct lowering *lowering, const struct node *call,
				  int64_t *scale)
{
	int64_t factor = lower_constant(lowering, call->operands[1], 2, UINT16_MAX);
	int64_t low = lower_constant(lowering, call->operands[2], 0, 62);
	int64_t high = lower_constant(lowering, call->operands[3], low, 62);
	int64_t steps = lower_constant(lowering, call->operands[4], 1, UINT16_MAX);
	struct buckets buckets = { power_of(factor, low), power_of(factor, high + 1), steps,
				   factor };

	if (!buckets.high)
		refuse(lowering->script, call->operands[3]->start, "Lower it.",
		       "the last bucket would be beyond 63 bits");
	if (MAX(steps, factor) % MIN(steps, factor) || power_of(factor, MAX(low, 1) + 1) % steps)
		refuse(lowering->script, call->operands[4]->start,
		       "With a factor of 10, use 2, 5, 10, 20 or 100.",
		       "%lld steps do not divide the powers of %lld evenly", (long long)steps,
		       (long long)factor);
	if ((high - low + 1) * steps > MOST_BUCKETS)
		refuse(lowering->script, call->at, "Use fewer steps.",
		       "llquantize() would have more than %d buckets", MOST_BUCKETS);
	*scale = kt_log_scale(factor, steps, low, high);
	return buckets;
}

static struct buckets buckets_of(struct lowering *lowering, const struct node *call, int64_t *scale)
{
	if (!strcmp(call->function->name, "lquantize"))
		return linear_buckets(lowering, call);
	if (!strcmp(call->function->name, "llquantize"))
		return log_buckets(lowering, call, scale);
	return (struct buckets){};
}

void lower_aggregation(struct script *script, size_t index)
{
	const struct feeder *feeder = &script->feeders.at[index];
	struct lowering lowering = { script, script->query, .enabling = feeder->enabling };
	const struct node *target = aggregation_target(script, index);
	struct table_spec *spec = &script->query->aggregations.at[index];
	int64_t unused;

	spec->buckets = buckets_of(&lowering, feeder->statement->operands[1], &unused);
	for (size_t i = 0; i < target->count; i++)
		declare_key(&lowering, target->operands[i], spec);
	if (spec->measure == MEASURE_HISTOGRAM)
		spec->schema.kinds[spec->schema.count++] = KEY_BUCKET;
}

static const struct expr *linear_bucket(struct lowering *lowering, const struct expr *given,
					const struct buckets *buckets)
{
	struct query *query = lowering->query;
	const struct expr *before = NULL, *value = layout_keep(lowering, given, &before);
	const struct expr *excess =
		fold_with(query, KT_OP_REMAINDER_UNSIGNED,
			  fold_with(query, KT_OP_SUBTRACT, value, buckets->low), buckets->step);
	const struct expr *not_below =
		fold_choice(query, fold_with(query, KT_OP_LESS, value, buckets->high),
			    fold_binary(query, KT_OP_SUBTRACT, value, excess),
			    fold_number(query, buckets->high));

	return fold_sequence(query, before,
			     fold_choice(query, fold_with(query, KT_OP_LESS, value, buckets->low),
					 fold_number(query, buckets->low - 1), not_below));
}

static void lower_histogram(struct lowering *lowering, const struct node *call,
			    const struct buckets *wanted, struct statement *statement)
{
	const struct expr *value = lower_value(lowering, call->operands[0]);
	int64_t scale = 0;
	struct buckets buckets = buckets_of(lowering, call, &scale);
	struct query *query = lowering->query;

	if (memcmp(&buckets, wanted, sizeof(buckets)) != 0)
		refuse(lowering->script, call->at, "Use the same ones, or another aggregation.",
		       "this aggregation has other bounds or another step elsewhere");
	if (buckets.step && !buckets.factor)
		value = linear_bucket(lowering, value, &buckets);
	else
		value = expr_unary(query, buckets.factor ? KT_OP_LOG_ROUND_DOWN : KT_OP_ROUND_DOWN,
				   scale, value);
	statement->keys[statement->schema.count].value = value;
	statement->schema.kinds[statement->schema.count++] = KEY_BUCKET;
	statement->value = call->count == call->function->most ?
				   lower_value(lowering, call->operands[call->count - 1]) :
				   fold_number(query, 1);
}

/* The values are added up as well: trees share out their width by sums, and a deviation needs one. */
static void lower_spread(struct lowering *lowering, const struct node *call,
			 struct statement *statement)
{
	const struct expr *before = NULL;
	const struct expr *value =
		layout_keep(lowering, lower_value(lowering, call->operands[0]), &before);
	struct query *query = lowering->query;

	statement->value = before ?: value;
	if (call->function->measure != MEASURE_DEVIATION) {
		statement->extreme = value;
		return;
	}
	statement->second_value = expr_unary(query, KT_OP_SQUARE, 0, value);
	statement->third_value = expr_unary(query, KT_OP_SQUARE, 1, value);
	statement->fourth_value = expr_unary(query, KT_OP_SQUARE, 2, value);
}

void lower_feeding(struct lowering *lowering, const struct node *node, struct statement *statement)
{
	const struct node *target = node->operands[0], *call = node->operands[1];
	const struct node *first = aggregation_target(lowering->script, target->aggregation);
	const struct table_spec *spec = &lowering->query->aggregations.at[target->aggregation];

	statement->kind = KT_ACTION_COUNT;
	statement->aggregation = target->aggregation;
	for (size_t i = 0; i < target->count; i++)
		lower_key(lowering, target->operands[i], first->operands[i]->address_kind,
			  statement);
	if (spec->measure == MEASURE_HISTOGRAM)
		lower_histogram(lowering, call, &spec->buckets, statement);
	else if (spec->measure == MEASURE_COUNT)
		statement->value = fold_number(lowering->query, 1);
	else if (spec->measure == MEASURE_SUM || spec->measure == MEASURE_AVERAGE)
		statement->value = lower_value(lowering, call->operands[0]);
	else
		lower_spread(lowering, call, statement);
}
