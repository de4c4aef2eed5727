// SPDX-License-Identifier: MIT
/* Checks statements: that each aggregation has one shape, and that formats fit their arguments. */
#include "internal.h"

#include <string.h>

/* Sets node->aggregation: to the next free index, if it returns false. */
static bool aggregation_find(const struct script *script, struct node *node)
{
	for (node->aggregation = 0; node->aggregation < script->feeders.len; node->aggregation++) {
		if (!strcmp(aggregation_target(script, node->aggregation)->text, node->text))
			return true;
	}
	return false;
}

static void aggregation_add(const struct checking *checking, const struct node *statement)
{
	struct script *script = checking->script;
	const struct node *target = statement->operands[0];
	struct table_spec spec = {
		.role = ROLE_AGGREGATION,
		.event = "",
		.name = target->text,
		.measure = statement->operands[1]->function->measure,
		.shows_idle = true,
	};

	if (script->feeders.len == KT_MAX_AGGREGATIONS)
		refuse(script, target->at, "Merge some, with a string as their first key.",
		       "more than %d aggregations", KT_MAX_AGGREGATIONS);
	vec_push(&script->feeders, (struct feeder){ checking->enabling, statement });
	vec_push(&script->query->aggregations, spec);
}

static bool are_alike(const struct node *a, const struct node *b)
{
	if (type_is_scalar(a->type))
		return type_is_scalar(b->type);
	return a->type.kind == b->type.kind &&
	       (a->type.kind == TYPE_STRING || a->function->key == b->function->key);
}

static void check_same_shape(struct script *script, const struct node *target,
			     const struct node *call)
{
	static const char remedy[] = "Give this one a name of its own, such as @other.";
	struct table_spec *spec = &script->query->aggregations.at[target->aggregation];
	const struct node *first = script->feeders.at[target->aggregation].statement;
	const struct node *keys = first->operands[0];

	if (call->function != first->operands[1]->function)
		refuse(script, call->at, remedy, "%s is already a %s()", target->text,
		       first->operands[1]->text);
	if (target->count != keys->count) {
		refuse(script, target->at, remedy, "%s has %zu key%s elsewhere", target->text,
		       keys->count, plural(keys->count));
		return;
	}
	for (size_t i = 0; i < target->count; i++) {
		const struct node *key = target->operands[i];

		if (!are_alike(key, keys->operands[i]))
			refuse(script, key->start, remedy,
			       "key %zu of %s is of another type elsewhere", i + 1, target->text);
		spec->key_sizes[i] = MAX(spec->key_sizes[i], key->type.size);
		/* A key that any statement fills from outside must be escaped when it is printed. */
		if (key->type.is_task_name)
			spec->schema.kinds[i] = KEY_EXECNAME;
		else if (key->type.kind == TYPE_STRING && !key->type.is_constant &&
			 !spec->schema.kinds[i])
			spec->schema.kinds[i] = KEY_STRING;
	}
}

static void check_key(const struct checking *checking, struct node **key)
{
	check_node(checking, *key);
	need_key(checking->script, key);
	if ((*key)->type.target && (*key)->type.target->kind == TYPE_RECORD &&
	    !(*key)->type.target->record)
		refuse(checking->script, (*key)->start, "Choose one of its members.",
		       "%s has no value of its own", (*key)->type.target->name);
}

static void check_integer(const struct checking *checking, struct node *node)
{
	check_node(checking, node);
	need_integer(checking->script, node);
}

static void check_feeding(const struct checking *checking, struct node *statement)
{
	struct script *script = checking->script;
	struct node *target = statement->operands[0], *call = statement->operands[1];

	if (statement->operation || call->kind != NODE_CALL ||
	    call->function->kind != FUNCTION_AGGREGATING) {
		refuse(script, statement->operation ? statement->at : call->start,
		       "Write = and then count(), sum(), min(), max(), avg(), stddev(), quantize(), "
		       "lquantize() or llquantize().",
		       "an aggregation takes an aggregating function");
		return;
	}
	check_argument_count(script, call);
	for (size_t i = 0; i < target->count; i++)
		check_key(checking, &target->operands[i]);
	for (size_t i = 0; i < call->count; i++)
		check_integer(checking, call->operands[i]);
	if (script->error)
		return;
	if (!aggregation_find(script, target))
		aggregation_add(checking, statement);
	check_same_shape(script, target, call);
}

static enum key_kind address_kind(const struct conversion *conversion, struct type type)
{
	if (!type_is_scalar(type) || (conversion->letter != 'a' && conversion->letter != 'A'))
		return 0;
	return conversion->letter == 'a' ? KEY_ADDR : KEY_UADDR;
}

static void check_printed(const struct checking *checking, const struct conversion *conversion,
			  struct node **value)
{
	if (type_is_text(check_node(checking, *value)) && strchr("sS", conversion->letter))
		need_string(checking->script, value);
	need_key(checking->script, value);
	format_check(checking->script, conversion, (*value)->start, (*value)->type);
	(*value)->address_kind = address_kind(conversion, (*value)->type);
}

static void check_printf(const struct checking *checking, struct node *call)
{
	struct script *script = checking->script;
	size_t next = 1;

	call->format = format_parse(script, call->operands[0]);
	for (const struct conversion *each = call->format; each->letter; each = each->next) {
		size_t stars = (each->width == AMOUNT_STAR) + (each->precision == AMOUNT_STAR);

		if (each->is_of_value)
			refuse(script, call->at, "Use printa().", "printf() has no %%@");
		if (next + stars >= call->count) {
			refuse(script, call->end - 1, "Add it, or write %% for a percent sign.",
			       "the format's %%%c has no argument", each->letter);
			return;
		}
		while (stars--)
			check_integer(checking, call->operands[next++]);
		check_printed(checking, each, &call->operands[next++]);
	}
	if (next < call->count)
		refuse(script, call->operands[next]->start, "Add one, such as %d or %s.",
		       "the format has no conversion for this argument");
}

static bool check_named(struct script *script, struct node *node)
{
	struct suggestion suggestion = { .word = node->text };

	if (node->kind != NODE_AGGREGATION || node->count) {
		refuse(script, node->start, "Write its name alone, such as @ or @calls.",
		       "an aggregation is needed here");
		return false;
	}
	if (aggregation_find(script, node))
		return true;
	vec_for_each(spec, &script->query->aggregations)
		suggestion_offer(&suggestion, spec->name);
	refuse(script, node->at,
	       suggestion.nearest ? script_text(script, "Did you mean %s?", suggestion.nearest) :
				    "Feed it in some clause: @name[key] = count();",
	       "nothing is ever counted in %s", node->text);
	return false;
}

static void check_joinable(struct script *script, const struct node *first,
			   const struct node *other, bool has_format)
{
	const struct node *a = script->feeders.at[first->aggregation].statement;
	const struct node *b = script->feeders.at[other->aggregation].statement;
	bool has_histogram = a->operands[1]->function->measure == MEASURE_HISTOGRAM ||
			     b->operands[1]->function->measure == MEASURE_HISTOGRAM;
	bool can = a->operands[0]->count == b->operands[0]->count && !(has_format && has_histogram);

	for (size_t i = 0; can && i < a->operands[0]->count; i++)
		can = are_alike(a->operands[0]->operands[i], b->operands[0]->operands[i]);
	if (!can)
		refuse(script, other->at, "Give each a printa() of its own.",
		       "one printa() can print only aggregations with keys of the same types, and "
		       "one format no histograms");
}

/* An integer key that a format prints with %a or %A is named like a frame, in each aggregation. */
static void name_addresses(struct script *script, const struct node *call, size_t key,
			   enum key_kind kind)
{
	for (size_t i = 1; kind && i < call->count; i++) {
		const struct node *target =
			aggregation_target(script, call->operands[i]->aggregation);

		target->operands[key]->address_kind = kind;
	}
}

static void check_printa_format(struct script *script, struct node *call)
{
	const struct node *first = aggregation_target(script, call->operands[1]->aggregation);
	const char *at = call->operands[0]->start;
	size_t key = 0;

	call->format = format_parse(script, call->operands[0]);
	if (script->error)
		return;
	for (const struct conversion *each = call->format; each->letter; each = each->next) {
		if (each->width == AMOUNT_STAR || each->precision == AMOUNT_STAR)
			refuse(script, at, "Write the number.",
			       "printa() takes no * in its format");
		if (each->is_of_value) {
			format_check(script, each, at, (struct type)INT64);
			continue;
		}
		if (key == first->count) {
			refuse(script, at, "The conversion for the value has an @, as in %@d.",
			       "the format has more conversions than %s has keys", first->text);
			return;
		}
		format_check(script, each, at, first->operands[key]->type);
		name_addresses(script, call, key, address_kind(each, first->operands[key]->type));
		key++;
	}
}

static void check_on_aggregation(const struct checking *checking, struct node *call)
{
	struct script *script = checking->script;
	bool is_printa = call->function->kind == FUNCTION_PRINTA;
	bool has_format =
		is_printa && call->count > 1 && call->operands[0]->kind != NODE_AGGREGATION;

	for (size_t i = has_format; i < call->count; i++) {
		if (i && !is_printa)
			check_integer(checking, call->operands[i]);
		else if (!check_named(script, call->operands[i]))
			return;
		else if (i > has_format)
			check_joinable(script, call->operands[has_format], call->operands[i],
				       has_format);
	}
	if (call->function->kind == FUNCTION_NORMALIZE)
		script->settings.normalized |= 1U << call->operands[0]->aggregation;
	if (has_format)
		check_printa_format(script, call);
}

static void check_condition(const struct checking *checking, struct node *node)
{
	if (!node)
		return;
	check_node(checking, node);
	need_condition(checking->script, node);
}

static void check_statement(const struct checking *checking, struct node *node)
{
	enum function_kind kind = node->kind == NODE_CALL ? node->function->kind : FUNCTION_NONE;

	if (node->kind >= NODE_IF)
		check_condition(checking, node->count ? node->operands[0] : NULL);
	else if (node_is_feeding(node))
		check_feeding(checking, node);
	else if (kind <= FUNCTION_AGGREGATING)
		check_node(checking, node);
	else if (!check_argument_count(checking->script, node))
		return;
	else if (kind == FUNCTION_PRINTF)
		check_printf(checking, node);
	else if (kind == FUNCTION_TRACE)
		check_key(checking, &node->operands[0]);
	else if (kind == FUNCTION_EXIT)
		check_integer(checking, node->operands[0]);
}

static void check_enabling(const struct checking *checking)
{
	const struct enabling *enabling = checking->enabling;

	check_condition(checking, enabling->condition);
	check_condition(checking, enabling->predicate);
	for (struct node *node = enabling->statements; node && !checking->script->error;
	     node = node->next)
		check_statement(checking, node);
}

void check_script(struct script *script)
{
	variables_collect(script);
	if (!script->error)
		variables_infer(script);
	for (size_t i = 0; i < script->enablings.len && !script->error; i++)
		check_enabling(&(struct checking){ script, script->enablings.at[i] });
	/* Now that every aggregation is known. */
	vec_for_each(enabling, &script->enablings) {
		for (struct node *node = (*enabling)->statements; node && !script->error;
		     node = node->next) {
			if (node->kind == NODE_CALL && node->function->kind >= FUNCTION_PRINTA)
				check_on_aggregation(&(struct checking){ script, *enabling }, node);
		}
	}
}
