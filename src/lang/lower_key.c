// SPDX-License-Identifier: MIT
/* The keys of aggregations and the arguments of records, and the tables that aggregations fill. */
#include "internal.h"

#include <string.h>

#define MOST_BUCKETS 65535

static int64_t lower_constant(const struct lowering *lowering, const struct node *node, int64_t min,
			      int64_t max)
{
	const struct expr *value = lower_integer(lowering, node);

	if (value->op != KT_OP_CONSTANT)
		refuse(lowering->script, node->start, "Use a number, an inline or $1.",
		       "this must be a constant");
	else if (value->value < min || value->value > max)
		refuse(lowering->script, node->start, "Choose a number in that range.",
		       "this must be between %lld and %lld", (long long)min, (long long)max);
	return MAX(min, MIN(value->value, max));
}

static bool is_caller(const struct node *node)
{
	return node->kind == NODE_BUILTIN && node->builtin->kind == BUILTIN_CALLER;
}

/* A key that --by also offers gets the same kind, so a one-liner and flags give the same rows. */
static enum key_kind kind_of(const struct node *node)
{
	if (node->type.kind > TYPE_STRING)
		return node->function->key == KEY_FUNC && is_caller(node->operands[0]) ?
			       KEY_CALLER :
			       node->function->key;
	if (node->kind == NODE_BUILTIN)
		return node->builtin->key;
	if (node->type.kind == TYPE_INTEGER)
		return KEY_NUMBER;
	return node->type.is_task_name ? KEY_EXECNAME : KEY_TEXT;
}

static unsigned int depth_of(const struct lowering *lowering, const struct node *call)
{
	const struct script_settings *settings = &lowering->script->settings;
	uint64_t depth =
		call->function->key == KEY_STACK ? settings->stackframes : settings->ustackframes;

	if (call->count)
		depth = lower_constant(lowering, call->operands[0], 1, UINT32_MAX);
	/* More than the kernel can take means whole stacks, which end in [cut] if they do not fit. */
	return depth > KT_MAX_FRAMES ? 0 : depth;
}

void lower_key(const struct lowering *lowering, const struct node *node, enum key_kind address_kind,
	       struct statement *statement)
{
	struct key_source *key = &statement->keys[statement->schema.count];
	enum key_kind kind = address_kind ?: kind_of(node);

	if (kind == KEY_SYSCALL && probe_is_syscall(lowering->probe)) {
		key->value = expr_leaf(lowering->query, KT_OP_SYSCALL, 0);
	} else if (node->type.kind == TYPE_STRING) {
		struct words words = lower_string(lowering, node, kind == KEY_EXECNAME);

		*key = (struct key_source){ .value = words.first, .second_word = words.second };
		kind = kind == KEY_SYSCALL ? KEY_TEXT : kind;
	} else if (node->type.kind == TYPE_STACK) {
		key->depth = depth_of(lowering, node);
	} else {
		node = node->type.kind == TYPE_SYMBOL ? node->operands[0] : node;
		key->value = lower_integer(lowering, node);
		key->is_return_address = is_caller(node);
	}
	statement->schema.kinds[statement->schema.count++] = kind;
}

static bool is_linear(const struct node *call)
{
	return !strcmp(call->function->name, "lquantize");
}

struct buckets lower_buckets(const struct lowering *lowering, const struct node *call)
{
	const int64_t limit = INT64_MAX / 2;
	struct buckets buckets = { .step = 1 };
	int64_t levels;

	if (!is_linear(call))
		return (struct buckets){};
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

static bool has_key_named(const struct table_spec *spec, const char *name)
{
	for (size_t i = 0; i < spec->schema.count; i++) {
		if (!strcmp(spec_key_name(spec, i), name))
			return true;
	}
	return false;
}

/* A key is named after its kind. A plain number, or a second key of a kind, after its source text. */
static void declare_key(const struct lowering *lowering, const struct node *node,
			struct table_spec *spec)
{
	struct script *script = lowering->script;
	size_t i = spec->schema.count;
	enum key_kind kind = node->address_kind ?: kind_of(node);
	const char *name = key_info(kind)->name;

	if (kind == KEY_NUMBER || (kind == KEY_TEXT && node->kind != NODE_STRING) ||
	    has_key_named(spec, name))
		name = script_text(script, "%.*s", (int)(node->end - node->start), node->start);
	if (has_key_named(spec, name) || !strcmp(name, key_info(KEY_BUCKET)->name))
		name = script_text(script, "%s#%zu", name, i + 1);
	if (spec->schema.kinds[i] != KEY_EXECNAME) /* which the checker has set */
		spec->schema.kinds[i] = kind;
	spec->key_names[i] = name;
	if (node->type.kind == TYPE_STACK)
		spec->key_depths[i] = MIN(depth_of(lowering, node), UINT8_MAX);
	spec->schema.count++;
}

void lower_aggregation(struct script *script, size_t index)
{
	/* Other probes fold some of arg0 to arg5 to 0, which would then pass for constants. */
	static const struct probe_name entry = { "syscall", "entry", EVENT_SYSCALL_ENTRY };
	const struct lowering lowering = { script, script->query, &entry };
	const struct node *target = aggregation_target(script, index);
	struct table_spec *spec = &script->query->aggregations.at[index];

	spec->buckets = lower_buckets(&lowering, script->feeders.at[index]->operands[1]);
	for (size_t i = 0; i < target->count; i++)
		declare_key(&lowering, target->operands[i], spec);
	if (spec->measure == MEASURE_HISTOGRAM)
		spec->schema.kinds[spec->schema.count++] = KEY_BUCKET;
}
