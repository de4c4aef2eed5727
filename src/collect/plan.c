// SPDX-License-Identifier: MIT
/* Compiles a query into the read-only data that drives the BPF programs. */
#include "internal.h"

#include <string.h>
#include <sys/stat.h>

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */
#ifdef __x86_64__
#define BREAKPOINTS_ADVANCE true
#else
#define BREAKPOINTS_ADVANCE false
#endif

/* A kt_thread has room for one span, and for one absence. */
static struct error *plan_timing(struct kt_plan *plan, const struct event *event, size_t probe)
{
	const struct event_info *info = event_info(event);
	__u8 *timed = info->begin == HOOK_SWITCH ? &plan->absence.probe : &plan->span.probe;

	if (*timed != KT_NO_PROBE)
		return error_remedy(
			error_usage("%s cannot be timed in the same run as another such wait",
				    event->name),
			"wall includes off-cpu: the key state tells its rows apart.");
	*timed = probe;
	plan->span.begins_at_call |= info->begin == HOOK_SYSCALL_ENTRY;
	plan->absence.is_wall |= info->needs_clock;
	if (event->ration)
		plan->absence.stack_pause_ns = NS_PER_S / event->ration;
	return NULL;
}

static struct error *add_probe(struct plan *plan, const struct query *query, size_t number)
{
	const struct event *event = query->probes.at[number];
	struct kt_probe *probe = &plan->wire.probes[number];

	*probe = (struct kt_probe){
		.first_action = plan->action_count,
		.period = event->period,
		.pause_ns = event_is_paced(event) ? NS_PER_S / event->frequency : 0,
		.has_varying_period = event->frequency && event_is_hardware(event),
		.is_hardware = event_is_hardware(event),
		.has_address = event_has_addresses(event),
		.is_fault = event_is_fault(event),
		.keeps_tlb_misses = event->keeps_tlb_misses,
		.times_threads = event->times_threads,
		.keeps_idle = event->keeps_idle,
		.has_stacks = !event_info(event)->has_no_stacks,
		.ignores_exit = event->kind == EVENT_END,
		.is_past_breakpoint = BREAKPOINTS_ADVANCE && event->kind != EVENT_FUNCTION_RETURN,
		.is_rationed = event->ration && !event_info(event)->begin,
	};
	plan->wire.has_ticks |= event->is_on_one_cpu;
	if (event->kind == EVENT_ERROR)
		plan->wire.error_action = plan->action_count;
	TRY(plan_actions(plan, query, number));
	probe->action_count = plan->action_count - probe->first_action;
	for (int i = 0; i < KT_HOOK_ARGUMENTS; i++) {
		probe->hook_arguments |= plan->wire.used_ops[KT_OP_HOOK_ARGUMENT + i] << i;
		plan->wire.used_ops[KT_OP_HOOK_ARGUMENT + i] = false;
	}
	for (size_t i = probe->first_action; i < plan->action_count; i++) {
		probe->names_user_code |= plan->wire.actions[i].names_user_code;
		probe->has_locks |= (schema_keys(&plan->actions[i].statement->schema) &
				     (KEY_BIT(KEY_LOCK) | KEY_BIT(KEY_REASON))) != 0;
	}
	return event_info(event)->begin ? plan_timing(&plan->wire, event, number) : NULL;
}

static struct error *add_probes(struct plan *plan, const struct query *query, bool of_errors)
{
	for (size_t i = 0; i < query->probes.len; i++) {
		if ((query->probes.at[i]->kind == EVENT_ERROR) == of_errors)
			TRY(add_probe(plan, query, i));
	}
	return NULL;
}

static void derive_needs_of_calls(struct kt_plan *wire, const struct query *query)
{
	__u8 *uses = wire->used_ops;

	wire->describes_calls = uses[KT_OP_FILE] || uses[KT_OP_LOCK_KIND] || uses[KT_OP_OUTCOME];
	wire->needs_names = uses[KT_OP_FILE] || uses[KT_OP_REGION] || uses[KT_OP_LOCK];
	wire->needs_drafts = wire->needs_names || uses[KT_OP_PATH];
	wire->needs_vmas = wire->needs_user_stack || uses[KT_OP_REGION] || uses[KT_OP_LOCK];
	for (size_t i = 0; i < query->probes.len; i++)
		wire->needs_vmas |= wire->needs_names && wire->probes[i].has_address;
	uses[KT_OP_SYSCALL] |= wire->describes_calls;
}

/* What follows from the operations used: each flag lets the verifier drop some code. */
static void derive_needs(struct plan *plan)
{
	struct kt_plan *wire = &plan->wire;
	const __u8 *uses = wire->used_ops;

	wire->measures_strings = plan_uses_any(wire, KT_OP_STRLEN, KT_OP_RINDEX) ||
				 plan_uses_any(wire, KT_OP_DECIMAL, KT_OP_CLEANPATH);
	if (!uses[KT_OP_PROGENY_OF])
		wire->filter.progenitor = 0;
	plan->follows_switches =
		plan_has_span(wire) || plan_has_absences(wire) || uses[KT_OP_VTIMESTAMP];
	wire->follows_threads =
		plan->follows_switches || wire->geometry.local_words || uses[KT_OP_OUTCOME];
	wire->has_sleepers =
		(plan_has_absences(wire) || wire->span.begins_at_call) && !wire->filter.command_pid;
	wire->needs_registers |= uses[KT_OP_SYSCALL] || uses[KT_OP_IN_SYSCALL_SET] ||
				 uses[KT_OP_ARGUMENT] || wire->needs_vmas;
	wire->needs_time = wire->follows_code || wire->needs_process || wire->has_records ||
			   plan->follows_switches || uses[KT_OP_TIMESTAMP] || wire->needs_names ||
			   wire->describes_calls;
}

static void plan_syscalls(struct kt_plan *wire, const struct query *query)
{
	static const char *const forks[] = { "fork", "vfork", "clone", "clone3" };

	for (size_t id = 0; wire->describes_calls && id < KT_SYSCALL_IDS; id++)
		wire->calls[id] = syscall_operand(syscall_name((int64_t)id));
	wire->sigreturns[0] = wire->sigreturns[1] = KT_BETWEEN_CALLS;
	for (int id = 0; query_traces_calls(query) && id < KT_SYSCALL_IDS; id++) {
		if (!text_compare(syscall_name(id), "rt_sigreturn"))
			wire->sigreturns[id / KT_SYSCALL_32] = (__s16)id;
	}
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
		.omits_self = target->omits_self,
		.pid_namespace = own_pid_namespace(),
	};
	filter->is_on = filter->by_process || filter->by_thread || filter->by_cgroup ||
			filter->by_comm || filter->command_pid || filter->omits_self ||
			target->cpus.len;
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
	wire->span.probe = wire->absence.probe = wire->absence.waker_probe = KT_NO_PROBE;
	wire->geometry.full_depth = full_depth;
	plan_filter(&query->target, &wire->filter);
	wire->error_action = wire->only_action = KT_NO_ACTION;
	wire->span.parks = !query->omits_open_spans;
	storage_plan(&wire->geometry, &query->storage);
	TRY(add_probes(plan, query, false));
	TRY(add_probes(plan, query, true));
	if (wire->absence.waker_kernel_depth)
		wire->absence.waker_probe = query->probes.len;
	wire->absence.has_reasons = (query_keys(query) & KEY_BIT(KEY_REASON)) != 0;
	derive_needs_of_calls(wire, query);
	derive_needs(plan);
	for (size_t i = 0; i < query->probes.len; i++)
		plan_steps(plan, i);
	plan_slots(wire);
	plan_syscalls(wire, query);
	return NULL;
}
