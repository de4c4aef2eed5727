// SPDX-License-Identifier: MIT
/* Compiles a query into the read-only data that drives the BPF programs. */
#include "internal.h"

#include <string.h>
#include <sys/stat.h>

/* The most frames between the helper that takes a stack and the tracepoint that it is for. */
#define TRACER_FRAMES 10
/* Every thread has room for one of these, and a stack that sleeps is seldom deep. */
#define PARKED_KERNEL_FRAMES 64
#define INITIAL_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

static bool is_user_key(enum key_kind kind)
{
	return key_info(kind)->traits & TRAIT_USER_CODE;
}

/*
 * A precise event's sample comes with its stacks, each behind a marker. They are taken whole,
 * because before Linux 5.18 bpf_get_stack() fills a shorter buffer from the wrong end.
 */
static bool comes_with_stacks(const struct event *event)
{
	return event->sources.len && event->sources.at[0].attr.sample_type & PERF_SAMPLE_CALLCHAIN;
}

static unsigned int kernel_frames_for(enum key_kind kind, const struct key_source *source)
{
	if (kind == KEY_CONTEXT)
		return KT_MAX_FRAMES;
	if (source->value || is_user_key(kind))
		return 0;
	if (kind == KEY_STACK)
		return source->depth ?: KT_MAX_FRAMES;
	return kind == KEY_CALLER ? 2 : key_info(kind)->type == CELL_FRAME;
}

static unsigned int kernel_depth_for(const struct plan *plan, const struct event *event,
				     const struct statement *statement)
{
	const struct event_info *info = event_info(event);
	unsigned int depth = 0, limit = plan->wire.geometry.full_depth;

	for (size_t i = 0; i < statement->schema.count; i++) {
		enum key_kind kind = statement->schema.kinds[i];

		depth = MAX(depth, kernel_frames_for(kind, &statement->keys[i]));
		/* Only the stack can tell a call's own work from an interrupt's. */
		if (kind == KEY_SYSCALL && info->can_interrupt)
			depth = KT_MAX_FRAMES;
	}
	if (!depth)
		return 0;
	if (info->is_in_scheduler)
		return MIN(PARKED_KERNEL_FRAMES, limit);
	if (info->runs_in_tracepoint)
		depth += TRACER_FRAMES;
	else if (!event_is_counter(event)) /* no sampled address stands in for a stack of one */
		depth = MAX(depth, 2);
	else if (depth > 1 && comes_with_stacks(event))
		depth = limit;
	return MIN(depth, limit);
}

static unsigned int key_length(const struct kt_action *action, unsigned int kernel_depth)
{
	unsigned int length = action->key_words + kt_stack_length(0, kernel_depth);

	/* In Python, a few frames can take a whole stack to find. */
	if (action->user_depth)
		length += KT_MAX_FRAMES + kt_stack_length(KT_STACK_PYTHON, KT_PYTHON_FRAMES);
	return length + (action->names_user_code ? kt_stack_length(KT_STACK_USER, 0) : 0);
}

static void plan_stacks(struct plan *plan, struct kt_action *action, const struct event *event,
			const struct statement *statement)
{
	struct kt_geometry *geometry = &plan->wire.geometry;

	action->kernel_depth = kernel_depth_for(plan, event, statement);
	for (size_t i = 0; i < statement->schema.count; i++) {
		enum key_kind kind = statement->schema.kinds[i];
		unsigned int wanted = comes_with_stacks(event) ? 0 : statement->keys[i].depth;
		unsigned int depth = MIN(wanted ?: KT_MAX_FRAMES, KT_MAX_FRAMES);

		if (kind == KEY_USTACK)
			action->user_depth = MAX(action->user_depth, depth);
		action->names_user_code |= is_user_key(kind);
		plan->wire.follows_code |= key_info(kind)->type == CELL_FRAME && !is_user_key(kind);
	}
	plan->wire.follows_code |= action->kernel_depth > 0;
	plan->wire.needs_process |= action->names_user_code;
	plan->wire.needs_user_stack |= action->user_depth > 0;
	plan->wire.needs_registers |= plan->wire.needs_user_stack;
	geometry->longest_key =
		MAX(geometry->longest_key, key_length(action, geometry->full_depth));
}

static struct error *add_key_word(struct plan *plan, struct kt_action *action,
				  const struct expr *value)
{
	unsigned int word = action->key_words++;

	if (action->key_words == KT_MAX_KEY_WORDS)
		return error_new("a row's keys take more than %d words", KT_MAX_KEY_WORDS - 1);
	plan->wire.geometry.most_key_words =
		MAX(plan->wire.geometry.most_key_words, action->key_words);
	return code_place(plan, value, word, &action->key_cells[word]);
}

static struct error *plan_key_words(struct plan *plan, struct kt_action *action,
				    struct plan_action *layout)
{
	static const struct expr rest_of_name = { .op = KT_OP_COMM, .value = 1 };
	const struct statement *statement = layout->statement;

	for (size_t i = 0; i < statement->schema.count; i++) {
		const struct expr *value = statement->keys[i].value;

		layout->key_word[i] = value ? action->key_words : -1;
		if (value)
			TRY(add_key_word(plan, action, value));
		if (statement->keys[i].second_word)
			TRY(add_key_word(plan, action, statement->keys[i].second_word));
		else if (value && statement->schema.kinds[i] == KEY_EXECNAME)
			TRY(add_key_word(plan, action, &rest_of_name));
	}
	return NULL;
}

static struct error *plan_amounts(struct plan *plan, struct kt_action *action,
				  const struct statement *statement)
{
	const struct expr *amounts[] = { statement->value, statement->second_value,
					 statement->extreme };

	plan->wire.has_extras |= statement->second_value || statement->extreme;
	for (unsigned int i = 0; i < ARRAY_SIZE(amounts); i++) {
		if (amounts[i])
			TRY(code_place(plan, amounts[i], action->key_words + i,
				       &action->amount_cells[i]));
	}
	return NULL;
}

static struct error *add_action(struct plan *plan, const struct query *query,
				const struct clause *clause, size_t position)
{
	const struct statement *statement = &clause->statements.at[position];
	const struct event *event = query->probes.at[clause->probe];
	struct kt_action *action = &plan->wire.actions[plan->action_count];
	struct plan_action *layout = &plan->actions[plan->action_count];

	if (plan->action_count + clause->statements.len - position > KT_MAX_ACTIONS)
		return error_remedy(
			error_new("the query has more than %d statements", KT_MAX_ACTIONS),
			"A clause counts once for each of its probes. Split it into two runs.");
	*layout = (struct plan_action){ .statement = statement, .event = event };
	action->kind = statement->kind;
	action->aggregation = statement->aggregation;
	action->next_clause = plan->action_count++ + clause->statements.len - position;
	action->first_insn = plan->insn_count;
	if (clause->predicate && !position) {
		TRY(code_emit_expr(plan, clause->predicate, 0));
		TRY(code_emit(plan, KT_OP_REQUIRE, 0, 0));
	}
	TRY(plan_key_words(plan, action, layout));
	TRY(plan_amounts(plan, action, statement));
	action->end_insn = plan->insn_count;
	if (action->end_insn - action->first_insn > KT_LONGEST_ACTION)
		return error_remedy(
			error_new("a statement needs more than %d instructions", KT_LONGEST_ACTION),
			"Work out a part of it first, in a variable.");

	plan->wire.longest_action = MAX(plan->wire.longest_action,
					(unsigned int)(action->end_insn - action->first_insn));
	plan->wire.has_records |=
		action->kind == KT_ACTION_RECORD || action->kind == KT_ACTION_STOP;
	if (action->kind == KT_ACTION_COUNT)
		plan->aggregations_of[clause->probe] |= 1U << statement->aggregation;
	plan_stacks(plan, action, event, statement);
	return NULL;
}

static struct error *plan_span(struct kt_span_plan *span, const struct event *event, size_t probe)
{
	const struct event_info *info = event_info(event);

	if (span->probe != KT_NO_PROBE) /* a kt_thread has room for one */
		return error_usage("%s cannot be timed in the same run as another wait",
				   event->name);
	*span = (struct kt_span_plan){
		.probe = probe,
		.begins_at_switch = info->begin.type == HOOK_SWITCH,
		.ends_at_switch = info->fire.type == HOOK_SWITCH,
		.begins_at_call = info->begin.type == HOOK_SYSCALL_ENTRY,
	};
	return NULL;
}

static struct error *add_probe(struct plan *plan, const struct query *query, size_t number)
{
	const struct event *event = query->probes.at[number];
	struct kt_probe *probe = &plan->wire.probes[number];

	*probe = (struct kt_probe){
		.first_action = plan->action_count,
		.period = event->period,
		.pause_ns = event->frequency ? NS_PER_S / event->frequency : 0,
		.has_varying_period = event->frequency && !event->is_clock,
		.is_hardware = event_is_hardware(event),
	};
	plan->wire.has_ticks |= event->is_on_one_cpu;
	vec_for_each(clause, &query->clauses) {
		for (size_t i = 0; clause->probe == number && i < clause->statements.len; i++)
			TRY(add_action(plan, query, clause, i));
	}
	probe->action_count = plan->action_count - probe->first_action;
	return event_info(event)->begin.type ? plan_span(&plan->wire.span, event, number) : NULL;
}

/* What follows from the operations used: each flag lets the verifier drop some code. */
static void derive_needs(struct plan *plan)
{
	struct kt_plan *wire = &plan->wire;
	bool has_span = wire->span.probe != KT_NO_PROBE;
	const __u8 *uses = wire->used_ops;

	if (!uses[KT_OP_PROGENY_OF])
		wire->filter.progenitor = 0;
	plan->follows_switches = has_span || uses[KT_OP_VTIMESTAMP];
	wire->follows_threads = plan->follows_switches || uses[KT_OP_SET_THREAD_LOCAL];
	wire->has_sleepers = (wire->span.begins_at_switch || wire->span.begins_at_call) &&
			     !wire->filter.command_pid;
	wire->needs_registers |=
		uses[KT_OP_SYSCALL] || uses[KT_OP_IN_SYSCALL_SET] || uses[KT_OP_ARGUMENT];
	wire->needs_time = wire->follows_code || wire->needs_process || wire->has_records ||
			   plan->follows_switches || uses[KT_OP_TIMESTAMP];
	if (has_span) {
		const struct kt_action *parked =
			&wire->actions[wire->probes[wire->span.probe].first_action];

		wire->geometry.parked_words = key_length(parked, parked->kernel_depth);
	}
}

static void plan_syscall_sets(struct kt_plan *wire, const struct query *query)
{
	static const char *const forks[] = { "fork", "vfork", "clone", "clone3" };

	wire->wants_all_calls = !query->narrows_syscalls;
	memcpy(wire->syscall_sets, query->syscall_sets, sizeof(wire->syscall_sets));
	for (size_t i = 0; wire->span.begins_at_call && i < ARRAY_SIZE(forks); i++)
		syscall_set_add(wire->syscall_sets, KT_SET_OF_FORKS, forks[i]);
}

static uint32_t own_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) || status.st_ino == INITIAL_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}

static void plan_filter(const struct target *target, struct kt_filter *filter)
{
	*filter = (struct kt_filter){
		.by_process = target->pids.len > 0,
		.command_pid = target->command_pid,
		.subreaper_pid = target->subreaper_pid,
		.by_thread = target->tids.len > 0,
		.by_cgroup = target->cgroup != NULL,
		.by_comm = target->comm != NULL,
		.progenitor = target->progenitor,
		.follow_children = target->follows_children || target->progenitor,
		.keeps_others = target->keeps_others,
		.pid_namespace = own_pid_namespace(),
	};
	filter->is_on = filter->by_process || filter->by_thread || filter->by_cgroup ||
			filter->by_comm || filter->command_pid || target->cpus.len;
	if (target->comm)
		memcpy(filter->comm, target->comm, strnlen(target->comm, KT_COMM_SIZE - 1));
}

struct error *plan_compile(const struct query *query, unsigned int full_depth, struct plan *plan)
{
	struct kt_plan *wire = &plan->wire;

	if (query->probes.len > KT_MAX_PROBES)
		return error_remedy(error_usage("more than %d events", KT_MAX_PROBES),
				    "Sample the others in a second run.");
	if (query->aggregations.len > KT_MAX_AGGREGATIONS)
		return error_new("more than %d aggregations", KT_MAX_AGGREGATIONS);
	wire->span.probe = KT_NO_PROBE;
	wire->geometry.full_depth = full_depth;
	plan_filter(&query->target, &wire->filter);
	for (size_t i = 0; i < query->probes.len; i++)
		TRY(add_probe(plan, query, i));
	derive_needs(plan);
	plan_syscall_sets(wire, query);
	return NULL;
}
