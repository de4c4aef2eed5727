// SPDX-License-Identifier: MIT
/* Which BPF programs a query needs, and attaching those that are not on a counter. */
#include "internal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "ktally.skel.h"

static bool is_plain(const struct kt_plan *plan)
{
	return plan->probes[0].action_count == 1 && !plan->longest_action && !plan->needs_process &&
	       !plan->has_records && !plan_uses_any(plan, KT_OP_STACK_DEPTH, KT_OP_USER_CALLER);
}

/* NULL for HOOK_SWITCH: on_switch is not a probe's own, as D's vtimestamp needs it too. */
static struct bpf_program *program_for(const struct collector *collector, enum hook_type type)
{
	const struct ktally_bpf *bpf = collector->bpf;
	bool is_classic = collector->uses_classic;
	struct bpf_program *const programs[HOOK_TYPES] = {
		[HOOK_COUNTER] = bpf->progs.on_sample,
		[HOOK_KPROBE] = bpf->progs.on_kprobe,
		[HOOK_TRACEPOINT] = bpf->progs.on_tracepoint,
		[HOOK_FUNCTIONS] =
			collector->has_multi_links ? bpf->progs.on_kprobes : bpf->progs.on_kprobe,
		[HOOK_SYSCALL_ENTRY] =
			is_classic ? bpf->progs.classic_entry : bpf->progs.on_syscall_entry,
		[HOOK_SYSCALL_RETURN] =
			is_classic ? bpf->progs.classic_return : bpf->progs.on_syscall_return,
		[HOOK_CONTENTION_BEGIN] = bpf->progs.on_lock_begin,
		[HOOK_CONTENTION_END] = bpf->progs.on_lock_end,
		[HOOK_COLLECTOR] = bpf->progs.on_request,
	};

	return programs[type];
}

static struct bpf_program *call_begin_program(const struct collector *collector)
{
	return collector->uses_classic ? collector->bpf->progs.classic_call_begin :
					 collector->bpf->progs.on_call_begin;
}

static struct hook *add_hook(struct collector *collector, struct bpf_program *program,
			     unsigned int probe, const char *tracepoint)
{
	struct hook *hook =
		vec_push(&collector->hooks, (struct hook){ program, probe, .copy = -1 });

	if (tracepoint)
		vec_push(&hook->tracepoints, tracepoint);
	return hook;
}

/* Without cookies, a site that must be told from the others needs a copy of the program. */
static void add_target_hooks(struct collector *collector, struct bpf_program *program, size_t probe)
{
	const struct event *event = collector->query->probes.at[probe];
	bool has_cookies = program == collector->bpf->progs.on_kprobes;
	bool needs_copies = event->sites.len && collector->plan.wire.used_ops[KT_OP_SITE];
	struct hook *hook = NULL;

	for (size_t i = 0; i < event->targets.len; i++) {
		if (!hook || (needs_copies && !has_cookies)) {
			hook = add_hook(collector, program, probe, NULL);
			hook->first_target = i;
		}
		if (needs_copies)
			hook->site = has_cookies ? KT_SITE_IN_COOKIE : event->sites.at[i].number;
		hook->end_target = i + 1;
		if (event->kind == EVENT_TRACEPOINT)
			vec_push(&hook->tracepoints, event->targets.at[i]);
	}
}

static void add_event_hook(struct collector *collector, size_t probe, bool begins_span)
{
	static const char *const tracepoints[HOOK_TYPES] = {
		[HOOK_SYSCALL_ENTRY] = "sys_enter",
		[HOOK_SYSCALL_RETURN] = "sys_exit",
		[HOOK_CONTENTION_BEGIN] = "contention_begin",
		[HOOK_CONTENTION_END] = "contention_end",
	};
	const struct event *event = collector->query->probes.at[probe];
	const struct event_info *info = event_info(event);
	enum hook_type where = begins_span ? info->begin : info->fire;
	struct bpf_program *program = program_for(collector, where);
	const struct ktally_bpf *bpf = collector->bpf;

	if (!program)
		return;
	if (where == HOOK_COUNTER && !probe && is_plain(&collector->plan.wire))
		program = bpf->progs.plain_sample;
	else if (where == HOOK_SYSCALL_ENTRY && begins_span)
		program = call_begin_program(collector);
	if (where == HOOK_TRACEPOINT || where == HOOK_FUNCTIONS)
		add_target_hooks(collector, program, probe);
	else
		add_hook(collector, program, probe, tracepoints[where]);
}

/* The last on a function runs first, so an entry sees its caller before a return hides that. */
static void add_event_hooks(struct collector *collector, bool of_returns)
{
	for (size_t i = 0; i < collector->query->probes.len; i++) {
		if ((collector->query->probes.at[i]->kind == EVENT_FUNCTION_RETURN) != of_returns)
			continue;
		add_event_hook(collector, i, false);
		add_event_hook(collector, i, true);
	}
}

bool collector_has_program(const struct collector *collector, const char *symbol)
{
	size_t before_name = strlen("bpf_prog_0123456789abcdef_");

	return text_starts(symbol, "bpf_prog_") && strlen(symbol) > before_name &&
	       bpf_object__find_program_by_name(collector->bpf->obj, symbol + before_name);
}

/* Without children to follow, the hook only guards against a pid that is used again. */
static bool follows_forks(const struct kt_plan *plan)
{
	if (plan->filter.progenitor || (plan->filter.by_process && plan->filter.follow_children))
		return true;
	return (plan->filter.by_process || plan->filter.by_thread) && plan->can_read_kernel;
}

/* For other events, the probe may be there only to give them the key lock. */
static bool counts_lock_waits(const struct plan *plan)
{
	return plan_has_span(&plan->wire) && !plan->wire.span.begins_at_call &&
	       plan->wire.probes[plan->wire.span.probe].action_count;
}

static bool follows_returns(const struct query *query)
{
	vec_for_each(event, &query->probes) {
		if ((*event)->kind == EVENT_FUNCTION_RETURN)
			return true;
	}
	return false;
}

/* A hook that ends something is attached before the one that begins it, so that no end is missed. */
void hooks_choose(struct collector *collector)
{
	const struct kt_plan *plan = &collector->plan.wire;
	struct ktally_bpf *bpf = collector->bpf;
	const struct {
		struct bpf_program *program;
		bool is_needed;
		const char *tracepoint;
	} helpers[] = {
		{ bpf->progs.table_in_use, true, NULL },
		{ bpf->progs.name_address, collector->can_name, NULL },
		{ bpf->progs.find_namespace, plan->filter.pid_namespace != 0, NULL },
		{ bpf->progs.find_registers, plan->needs_registers, NULL },
		{ bpf->progs.follow_fork, follows_forks(plan), NULL }, /* filter.c attaches it */
		{ bpf->progs.missed_returns, follows_returns(collector->query), NULL },
		{ bpf->progs.on_waking, plan_has_wakers(plan), "sched_waking" },
		{ bpf->progs.on_wakeup, plan_has_absences(plan) || plan->span.begins_at_call,
		  "sched_wakeup" },
	};

	if (plan->follows_modules) {
		struct hook *hook =
			add_hook(collector, bpf->progs.follow_module, KT_NO_PROBE, "module_free");

		vec_push(&hook->tracepoints, "module_load");
	}
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
		if (helpers[i].is_needed)
			add_hook(collector, helpers[i].program, KT_NO_PROBE, helpers[i].tracepoint);
	}
	if (collector->plan.follows_switches)
		add_hook(collector, bpf->progs.on_switch,
			 plan->has_sleepers ? KT_SLEEPERS : KT_NO_PROBE, "sched_switch");
	add_event_hooks(collector, true);
	add_event_hooks(collector, false);
	/* After any probe there, which needs the thread. wall follows one to its last switch. */
	if (plan->follows_threads && !plan->absence.is_wall)
		add_hook(collector, bpf->progs.forget_thread, KT_NO_PROBE, "sched_process_exit");
	if (counts_lock_waits(&collector->plan) && event_kprobe_type("") >= 0) {
		add_hook(collector, bpf->progs.on_spin_end, plan->span.probe, NULL);
		add_hook(collector, bpf->progs.on_spin_begin, plan->span.probe, NULL);
	}
}

int hooks_program_of(const struct collector *collector, size_t probe)
{
	vec_for_each(hook, &collector->hooks) {
		if (hook->probe == probe)
			return hook->copy;
	}
	return -1;
}

/*
 * A task's user registers are at the top of its kernel stack, whose size BTF does not give. So try
 * each size, with and without x86's FRED padding, until they hold the number of the call that asks.
 */
static struct error *find_registers(const struct collector *collector)
{
	int program = program_fd(collector, collector->bpf->progs.find_registers);

	for (uint64_t size = 8 << 10; size <= 256 << 10; size *= 2) {
		for (uint64_t padding = 0; padding <= 16; padding += 8) {
			if (object_call(program, size - padding, -1) == SYS_bpf)
				return NULL;
		}
	}
	return error_remedy(
		error_new("cannot find a task's saved registers in this kernel"),
		"Leave out the keys syscall and ustack, and please report this kernel's version.");
}

static struct error *attach_classic(struct collector *collector, int program, const char *name)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.config = classic_tracepoint_id(name),
					.disabled = true };

	if (attach_by_perf(collector, program, attr) >= 0)
		return NULL;
	return event_explain_errno(error_system(errno, "cannot attach to the tracepoint %s", name));
}

static struct error *do_without_contention(const struct collector *collector,
					   const struct hook *hook)
{
	if (counts_lock_waits(&collector->plan))
		return event_explain_no_contention();
	if (hook->program == collector->bpf->progs.on_lock_begin)
		log_say(collector->log, LOG_NOTICE,
			"before Linux 5.19, the key lock names only futexes; for the kernel's "
			"locks, add the keys reason and stack");
	return NULL;
}

static bool can_do_without(const struct collector *collector, const char *name)
{
	static const char *const optional[] = { "contention_begin", "contention_end",
						"sched_waking", "sys_exit", NULL };

	return collector->query->has_optional_hooks && text_is_one_of(name, optional);
}

static struct error *attach_tracepoint(struct collector *collector, const struct hook *hook,
				       const char *name)
{
	AUTO(error_guard) struct error *error = NULL;

	if (bpf_program__type(hook->program) == BPF_PROG_TYPE_TRACEPOINT)
		return attach_classic(collector, hook->copy, name);
	error = object_attach(collector, hook->copy, name);
	if (error && error->number == ENOENT && can_do_without(collector, name)) {
		buffer_printf(&collector->missing_hooks, "%s%s",
			      collector->missing_hooks.len ? ", " : "", name);
		return NULL;
	}
	if (error && error->number == ENOENT && text_starts(name, "contention_"))
		return do_without_contention(collector, hook);
	if (!error || hook->program != collector->bpf->progs.on_tracepoint)
		return TAKE(error);
	return event_explain_tracepoint(collector->query->probes.at[hook->probe], name,
					error->number);
}

struct error *hooks_attach_apart(struct collector *collector, const struct hook *hook, int *link)
{
	size_t known = collector->links.len;

	TRY(attach_tracepoint(collector, hook, hook->tracepoints.at[0]));
	*link = collector->links.len > known ? collector->links.at[--collector->links.len] : -1;
	return NULL;
}

static struct error *attach_hook(struct collector *collector, const struct hook *hook)
{
	struct ration *ration = &collector->ration;

	if (hook->probe < KT_MAX_PROBES && collector->plan.wire.probes[hook->probe].is_rationed) {
		TRY(hooks_attach_apart(collector, hook, &ration->link));
		ration->hook = ration->link >= 0 ? hook : NULL;
		return NULL;
	}
	if (hook->end_target && !hook->tracepoints.len)
		TRY(kprobes_attach_sites(collector, hook));
	else if (hook->program == collector->bpf->progs.on_kprobe)
		TRY(kprobes_attach_sources(collector, hook));
	vec_for_each(name, &hook->tracepoints)
		TRY(attach_tracepoint(collector, hook, *name));
	return NULL;
}

struct error *hooks_attach(struct collector *collector)
{
	if (collector->plan.wire.needs_registers)
		TRY(find_registers(collector));
	vec_for_each(hook, &collector->hooks)
		TRY(attach_hook(collector, hook));
	if (counts_lock_waits(&collector->plan))
		kprobes_attach_to_spinlocks(collector);
	kprobes_warn_of_refusals(collector);
	return NULL;
}

/* The kernel skips a tracepoint's program that is already running on that CPU. */
static uint64_t skips_of(int program)
{
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);

	if (program >= 0)
		bpf_obj_get_info_by_fd(program, &info, &size);
	return info.recursion_misses;
}

uint64_t hooks_missed(const struct collector *collector, size_t probe)
{
	enum hook_type where = event_info(collector->query->probes.at[probe])->fire;
	uint64_t skips = 0;

	vec_for_each(hook, &collector->hooks) {
		if (hook->probe == probe && hook->program == program_for(collector, where))
			skips += skips_of(hook->copy);
	}
	return skips;
}

/* No interrupt fires these, so only preemption can get them skipped, and Linux 7 allows that. */
void hooks_warn_of_skips(struct collector *collector)
{
	const char *own_cpus = "give the target CPUs of its own";
	const char *for_calls = collector->uses_classic ?
					own_cpus :
					"where ktally can read tracefs at " TRACEFS
					", it uses hooks that are not preempted";
	const struct {
		const struct bpf_program *program;
		const char *effect, *remedy;
	} hooks[] = {
		{ collector->bpf->progs.follow_fork, "children of the target may be missing",
		  own_cpus },
		{ collector->plan.follows_switches ? NULL : collector->bpf->progs.forget_thread,
		  "a new thread may have begun with the self-> of one that had exited", own_cpus },
		{ program_for(collector, HOOK_SYSCALL_RETURN), "counts of system calls may be low",
		  for_calls },
		{ collector->plan.wire.span.begins_at_call ?
			  call_begin_program(collector) :
			  program_for(collector, HOOK_SYSCALL_ENTRY),
		  "counts or times of system calls may be low", for_calls },
	};

	for (size_t i = 0; i < ARRAY_SIZE(hooks) && !collector->announced_skips; i++) {
		collector->announced_skips =
			hooks[i].program && skips_of(program_fd(collector, hooks[i].program));
		if (collector->announced_skips)
			log_say(collector->log, LOG_WARNING,
				"%s: the kernel skipped a hook while a task was preempted in BPF; %s",
				hooks[i].effect, hooks[i].remedy);
	}
}
