// SPDX-License-Identifier: MIT
/* What depends on the probe: its arguments, its name and id, and whether a clause is for it. */
#include "internal.h"

#include <stdlib.h>

/* Places in struct pt_regs, in words, which are ABI. */
#if defined(__x86_64__)
static const uint8_t argument_registers[] = { 14, 13, 12, 11, 9, 8 };
#define RESULT_REGISTER 10
#define STACK_REGISTER 19
#elif defined(__aarch64__)
static const uint8_t argument_registers[] = { 0, 1, 2, 3, 4, 5, 6, 7 };
#define RESULT_REGISTER 0
#define STACK_REGISTER 31
#define LINK_REGISTER 30
#else
static const uint8_t argument_registers[] = { 10, 11, 12, 13, 14, 15, 16, 17 };
#define RESULT_REGISTER 10
#define STACK_REGISTER 2
#define LINK_REGISTER 1
#endif

/* A fault's tag has the number of its clause, what is to be added to the id, and the id. */
#define TAG_ADDS_SYSCALL 0x100
#define TAG_ADDS_SITE 0x200
#define TAG_ID_SHIFT 16

static const struct expr *leaf(const struct lowering *lowering, enum kt_op op)
{
	return expr_leaf(lowering->query, op, 0);
}

static const struct expr *word_at(struct query *query, const struct expr *address, int64_t index)
{
	return fold_load(query, fold_offset(query, address, 8 * index), (struct type)INT64);
}

static const struct expr *context_word(const struct lowering *lowering, int64_t index)
{
	return word_at(lowering->query, leaf(lowering, KT_OP_CONTEXT), index);
}

typedef uint64_t site_word_fn(struct script *script, const struct site *site, int64_t detail);

/* A word for each site: a constant if it is the same at all of them, and otherwise from a table. */
static const struct expr *by_site(struct lowering *lowering, site_word_fn *word_of, int64_t detail)
{
	const number_list *sites = &lowering->enabling->sites;
	struct script *script = lowering->script;
	AUTO_FREE uint64_t *words = mem_zeroed(script->sites.len, sizeof(*words));
	bool varies = false;

	vec_for_each(number, sites) {
		words[*number] = word_of(script, &script->sites.at[*number], detail);
		varies |= words[*number] != words[sites->at[0]];
	}
	if (!varies)
		return fold_number(lowering->query, (int64_t)words[sites->at[0]]);
	return expr_unary(lowering->query, KT_OP_ENTRY,
			  layout_table(script, words, script->sites.len),
			  leaf(lowering, KT_OP_SITE));
}

static uint64_t field_of(struct script *script, const struct site *site, int64_t kind)
{
	return layout_constant(script, kind == BUILTIN_MODULE ? site->module :
				       kind == BUILTIN_NAME   ? site->name :
								site->function);
}

/* A tracepoint of a module without BTF is taken to have it. */
static uint64_t has_argument(struct script *script, const struct site *site, int64_t number)
{
	struct ktype hook;

	return !kernel_type_find(script, NULL, NULL, SPACE_TRACEPOINT, site->name, &hook) ||
	       number < hook.count;
}

static const struct expr *function_argument(const struct lowering *lowering, int64_t number)
{
	int64_t on_stack = number - (int64_t)ARRAY_SIZE(argument_registers);

	if (on_stack < 0)
		return context_word(lowering, argument_registers[number]);
#ifndef LINK_REGISTER
	on_stack++; /* past the return address */
#endif
	return word_at(lowering->query, context_word(lowering, STACK_REGISTER), on_stack);
}

static const struct expr *function_caller(const struct lowering *lowering)
{
#ifdef LINK_REGISTER
	return context_word(lowering, LINK_REGISTER);
#else
	return word_at(lowering->query, context_word(lowering, STACK_REGISTER), 0);
#endif
}

uint32_t fault_tag(const struct enabling *enabling)
{
	uint32_t id = enabling_first_id(enabling) +
		      (enabling->sites.len == 1 ? enabling->sites.at[0] : 0);

	return id << TAG_ID_SHIFT | (enabling_is_syscall(enabling) ? TAG_ADDS_SYSCALL : 0) |
	       (enabling->sites.len > 1 ? TAG_ADDS_SITE : 0) | (uint8_t)enabling->clause;
}

static const struct expr *id_from_tag(const struct lowering *lowering, const struct expr *tag)
{
	struct query *query = lowering->query;
	const struct expr *zero = fold_number(query, 0);
	const struct expr *call = query_traces_calls(query) ? leaf(lowering, KT_OP_SYSCALL) : zero;
	const struct expr *site = lowering->script->sites.len ? leaf(lowering, KT_OP_SITE) : zero;

	site = fold_choice(query, fold_with(query, KT_OP_AND, tag, TAG_ADDS_SITE), site, zero);
	return fold_binary(query, KT_OP_ADD, fold_with(query, KT_OP_SHIFT_RIGHT, tag, TAG_ID_SHIFT),
			   fold_choice(query, fold_with(query, KT_OP_AND, tag, TAG_ADDS_SYSCALL),
				       fold_with(query, KT_OP_MULTIPLY, call, 2), site));
}

/* As in Oracle's DTrace: the probe's id, the clause's number, 0, the fault, and what is to blame. */
static const struct expr *error_argument(const struct lowering *lowering, int64_t number)
{
	static const uint64_t codes[KT_FAULTS] = {
		[KT_BAD_ADDRESS] = 1,	   [KT_BAD_USER_ADDRESS] = 1, [KT_BAD_INDEX] = 11,
		[KT_DIVISION_BY_ZERO] = 4, [KT_NO_SCRATCH] = 5,	      [KT_ARRAYS_FULL] = 5,
	};
	struct query *query = lowering->query;

	switch (number) {
	case 1:
		return id_from_tag(lowering, leaf(lowering, KT_OP_FAULT_TAG));
	case 2:
		return fold_with(query, KT_OP_AND, leaf(lowering, KT_OP_FAULT_TAG), UINT8_MAX);
	case 4:
		return expr_unary(query, KT_OP_ENTRY,
				  layout_table(lowering->script, codes, KT_FAULTS),
				  leaf(lowering, KT_OP_FAULT));
	case 5:
		return leaf(lowering, KT_OP_FAULT_VALUE);
	default:
		return fold_number(query, 0);
	}
}

const struct expr *lower_hook_argument(struct lowering *lowering, int64_t number)
{
	static const enum kt_op of_lock[] = { KT_OP_LOCK, KT_OP_LOCK_KIND, KT_OP_SPAN_LATENCY,
					      KT_OP_SPAN_BLOCKED };
	const struct enabling *enabling = lowering->enabling;
	enum event_kind kind = enabling->kind;
	struct query *query = lowering->query;

	if (kind == EVENT_SYSCALL_ENTRY && number < 6)
		return expr_leaf(query, KT_OP_ARGUMENT, number);
	/* As the caller of libc sees it: -1, with the reason in errno. */
	if (kind == EVENT_SYSCALL_RETURN && number < 2)
		return expr_choose(query, leaf(lowering, KT_OP_ERRNO), fold_number(query, -1),
				   leaf(lowering, KT_OP_RESULT));
	if (kind == EVENT_COUNTER && number < 2)
		return leaf(lowering, number ? KT_OP_USER_PC : KT_OP_KERNEL_PC);
	if (kind == EVENT_TRACEPOINT && enabling->source)
		return number < KT_HOOK_ARGUMENTS ? leaf(lowering, KT_OP_HOOK_ARGUMENT + number) :
						    context_word(lowering, number);
	if (kind == EVENT_TRACEPOINT && enabling->sites.len)
		return fold_both(query, by_site(lowering, has_argument, number),
				 context_word(lowering, number));
	if (kind == EVENT_FUNCTION_ENTRY)
		return function_argument(lowering, number);
	if (kind == EVENT_FUNCTION_RETURN && number < 2)
		return number ? context_word(lowering, RESULT_REGISTER) : fold_number(query, -1);
	if (kind == EVENT_LOCK_WAIT)
		return leaf(lowering, of_lock[number]);
	return kind == EVENT_ERROR ? error_argument(lowering, number) : fold_number(query, 0);
}

static const struct expr *call_name(const struct lowering *lowering)
{
	struct script *script = lowering->script;
	const struct expr *call = leaf(lowering, KT_OP_SYSCALL);
	int64_t unknown = layout_constant(script, MARKER_UNKNOWN);
	struct query *query = lowering->query;
	uint64_t names[KT_SYSCALL_IDS];

	for (int id = 0; id < KT_SYSCALL_IDS; id++)
		names[id] = syscall_name(id) ? layout_constant(script, syscall_name(id)) : unknown;
	return fold_choice(
		query, fold_with(query, KT_OP_LESS_UNSIGNED, call, KT_SYSCALL_IDS),
		expr_unary(query, KT_OP_ENTRY, layout_table(script, names, KT_SYSCALL_IDS), call),
		fold_number(query, unknown));
}

static const struct expr *probe_field(struct lowering *lowering, enum builtin_kind kind)
{
	const struct enabling *enabling = lowering->enabling;
	const char *text = kind == BUILTIN_PROVIDER ? enabling->provider :
			   kind == BUILTIN_NAME	    ? enabling->name :
						      "";

	if (enabling->sites.len && kind != BUILTIN_PROVIDER)
		return by_site(lowering, field_of, kind);
	if (enabling_is_syscall(enabling) && kind == BUILTIN_FUNCTION)
		return call_name(lowering);
	return fold_number(lowering->query, layout_constant(lowering->script, text));
}

static int64_t enabling_id(const struct lowering *lowering)
{
	int64_t index = 0;

	while (lowering->script->enablings.at[index] != lowering->enabling)
		index++;
	return index + 1;
}

const struct expr *lower_builtin(struct lowering *lowering, const struct builtin *builtin)
{
	enum event_kind kind = lowering->enabling->kind;
	struct query *query = lowering->query;
	const struct expr *zero = fold_number(query, 0);

	switch (builtin->kind) {
	case BUILTIN_ARGUMENT:
		return lower_hook_argument(lowering, builtin->name[3] - '0');
	case BUILTIN_ERRNO:
		return kind == EVENT_SYSCALL_RETURN ? leaf(lowering, KT_OP_ERRNO) : zero;
	case BUILTIN_CALLER:
		if (kind == EVENT_FUNCTION_ENTRY)
			return function_caller(lowering);
		return kind == EVENT_COUNTER ? leaf(lowering, KT_OP_CALLER) : zero;
	case BUILTIN_OF_STACK:
		return kind >= EVENT_BEGIN && kind != EVENT_ERROR ? zero :
								    leaf(lowering, builtin->op);
	case BUILTIN_WALL_TIME:
		return fold_with(query, KT_OP_ADD, leaf(lowering, KT_OP_TIMESTAMP),
				 lowering->script->boot_time_ns);
	case BUILTIN_TASK_NAME:
		return expr_leaf(query, KT_OP_TASK_NAME, layout_temporary(lowering));
	case BUILTIN_PROBE_ID:
		return id_from_tag(lowering, fold_number(query, fault_tag(lowering->enabling)));
	case BUILTIN_ENABLING_ID:
		return fold_number(query, enabling_id(lowering));
	case BUILTIN_PLAIN:
		return leaf(lowering, builtin->op);
	default:
		return probe_field(lowering, builtin->kind);
	}
}

const struct expr *lower_which(struct lowering *lowering)
{
	if (enabling_is_syscall(lowering->enabling))
		return leaf(lowering, KT_OP_SYSCALL);
	return lowering->enabling->sites.len > 1 ? leaf(lowering, KT_OP_SITE) : NULL;
}

static const struct expr *is_at_own_site(struct lowering *lowering)
{
	const struct enabling *enabling = lowering->enabling;
	struct script *script = lowering->script;
	AUTO_FREE uint64_t *words = mem_zeroed(script->sites.len, sizeof(*words));
	size_t count = 0;

	vec_for_each(number, &enabling->sites)
		count += !words[*number]++;
	if (count == lowering->query->probes.at[enabling->probe]->sites.len)
		return NULL;
	if (count == 1)
		return fold_with(lowering->query, KT_OP_EQUAL, leaf(lowering, KT_OP_SITE),
				 (int64_t)enabling->sites.at[0]);
	return expr_unary(lowering->query, KT_OP_ENTRY,
			  layout_table(script, words, script->sites.len),
			  leaf(lowering, KT_OP_SITE));
}

const struct expr *lower_is_enabled(struct lowering *lowering)
{
	const struct enabling *enabling = lowering->enabling;

	if (enabling->sites.len)
		return is_at_own_site(lowering);
	if (enabling->calls)
		return expr_leaf(lowering->query, KT_OP_IN_SYSCALL_SET,
				 call_set_for(lowering->script, enabling->at, enabling->calls));
	/* A query that is narrowed would also leave out the waits of other calls. */
	lowering->query->narrows_syscalls &=
		!enabling_is_syscall(enabling) && enabling->kind != EVENT_LOCK_WAIT;
	return NULL;
}
