// SPDX-License-Identifier: MIT
/* The types that depend on the probe: those of its arguments, and of some built-in variables. */
#include "internal.h"

#include <ctype.h>
#include <string.h>

#define USE_RAW "Cast an untyped one, as in (struct file *)arg0."

static const char *static_argument(const struct enabling *enabling, uint64_t number)
{
	return number < MAX_PROBE_ARGUMENTS ? enabling->source->arguments[number] : NULL;
}

struct type type_of_builtin(const struct checking *checking, struct node *node)
{
	const struct enabling *enabling = checking->enabling;
	const struct builtin *builtin = node->builtin;
	const char *definition = builtin->definition;
	enum event_kind kind = enabling->kind;

	if (builtin->kind == BUILTIN_ARGUMENT && enabling->source)
		definition = static_argument(enabling, builtin->name[3] - '0') ?: "0";
	if (definition && !node->definition)
		node->definition = parse_definition(checking->script, definition, node);
	/* In a counter's probe the arguments are addresses, and a signed kernel one would be negative. */
	if (builtin->kind == BUILTIN_ARGUMENT && enabling->has_only_counters && !enabling->source)
		return (struct type)UINT64;
	if (builtin->kind == BUILTIN_CALLER && kind != EVENT_COUNTER &&
	    kind != EVENT_FUNCTION_ENTRY && kind < EVENT_BEGIN)
		refuse(checking->script, node->at, "Use stack() or ustack().",
		       "caller is known only in profile, tick, cpc and fbt's entry probes");
	return builtin->type;
}

/* A structure that takes two registers moves the parameters after it. */
static bool is_in_register(const struct ktype *function, unsigned int number)
{
	for (unsigned int i = 0; i <= number; i++) {
		struct ktype type = ktype_parameter(function, i);

		if (!type.kind || type.size > sizeof(uint64_t) ||
		    (i == number && type.kind == KTYPE_RECORD))
			return false;
	}
	return true;
}

static struct type type_at_site(const struct checking *checking, const struct node *node,
				const struct site *site, uint64_t number)
{
	bool is_function = *site->function,
	     is_return = checking->enabling->kind == EVENT_FUNCTION_RETURN;
	const char *name = is_function ? site->function : site->name;
	struct script *script = checking->script;
	struct ktype function, type = {};

	if (!kernel_type_find(script, node->at, is_function ? site->module : NULL,
			      is_function ? SPACE_FUNCTION : SPACE_TRACEPOINT, name, &function))
		refuse(script, node->at, USE_RAW, "the kernel's BTF does not have the types of %s",
		       name);
	else if (is_return && !number)
		return (struct type)INT64;
	else if (is_return && number == 1)
		type = ktype_target(&function);
	else if (!is_return && number < function.count &&
		 (!is_function || is_in_register(&function, number)))
		type = ktype_parameter(&function, number);
	else if (!is_return && number < function.count && ktype_parameter(&function, number).kind)
		type.kind = KTYPE_RECORD;
	if (type.kind == KTYPE_RECORD)
		refuse(script, node->at, "Use arg0 to arg9, which are its registers.",
		       "a structure that %s passes by value is not supported", name);
	if (!type.kind)
		refuse(script, node->at,
		       is_return ? "args[1] is the result, if there is one." : "They count from 0.",
		       "%s:%s has no args[%lld]", site->function, site->name, (long long)number);
	return type_from_kernel(script, &type);
}

static struct type type_at_sites(const struct checking *checking, const struct node *node,
				 uint64_t number)
{
	const number_list *sites = &checking->enabling->sites;
	struct script *script = checking->script;
	const struct site *first = &script->sites.at[sites->at[0]];
	struct type type = type_at_site(checking, node, first, number);

	for (size_t i = 1; i < sites->len && !script->error; i++) {
		const struct site *other = &script->sites.at[sites->at[i]];

		if (!types_equal(type, type_at_site(checking, node, other, number)))
			refuse(script, node->at, "Give each a clause of its own. " USE_RAW,
			       "args[%lld] has one type in %s:%s, and another in %s:%s",
			       (long long)number, first->function, first->name, other->function,
			       other->name);
	}
	return type;
}

struct type type_of_typed_argument(const struct checking *checking, struct node *node)
{
	const struct node *index = node_literal(node->operands[0]);
	const struct enabling *enabling = checking->enabling;
	struct script *script = checking->script;
	struct node raw = { NODE_HOOK_ARGUMENT, node->start, node->end, .text = NULL };

	if (node->definition || script->error)
		return (struct type){};
	if (!index || index->kind != NODE_NUMBER) {
		refuse(script, node->at, "Write args[0].", "the index of args must be a number");
	} else if (enabling->sites.len) {
		raw.number = index->number;
		raw.type = type_at_sites(checking, node, index->number);
		node->definition = script->error ? NULL : node_new(script, raw, NULL);
	} else if (enabling->source && static_argument(enabling, index->number)) {
		node->definition =
			parse_definition(script, static_argument(enabling, index->number), node);
	} else {
		refuse(script, node->at,
		       enabling->source ? "docs/d-probes.md lists its arguments." :
					  "Use arg0 to arg5.",
		       "%s:::%s has no args[%lld]", enabling->provider, enabling->name,
		       (long long)index->number);
	}
	return (struct type){};
}

struct type type_of_hook_argument(const struct checking *checking, struct node *node)
{
	const struct static_probe *source = checking->enabling->source;
	struct script *script = checking->script;
	struct ktype hook = {};

	if (!node->text) /* it stands for args[N] */
		return node->type;
	if (source->kind != ON_TRACEPOINT)
		return (struct type)INT64;
	kernel_type_find(script, node->at, "vmlinux", SPACE_TRACEPOINT, source->source, &hook);
	for (unsigned int i = 0; i < hook.count; i++) {
		struct ktype type = ktype_parameter(&hook, i);

		if (isdigit((unsigned char)*node->text) ?
			    i != node->number :
			    type.kind != KTYPE_POINTER ||
				    strcmp(ktype_target(&type).name, node->text) != 0)
			continue;
		node->number = i;
		return type_from_kernel(script, &type);
	}
	refuse(script, node->at,
	       "Use the tracepoint itself, by sdt, and please report this kernel's version.",
	       "this kernel's %s has other arguments than %s:::%s needs", source->source,
	       source->provider, source->name);
	return (struct type){};
}
