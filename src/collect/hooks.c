// SPDX-License-Identifier: MIT
/* Which BPF programs a query needs, and attaching those that are not on a counter. */
#include "internal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ktally.skel.h"

static bool is_plain(const struct kt_plan *plan)
{
	return plan->probes[0].action_count == 1 && !plan->longest_action && !plan->needs_process &&
	       !plan->has_records;
}

static struct bpf_program *entry_program(const struct collector *collector)
{
	return collector->uses_classic ? collector->bpf->progs.classic_entry :
					 collector->bpf->progs.on_syscall_entry;
}

static struct bpf_program *return_program(const struct collector *collector)
{
	return collector->uses_classic ? collector->bpf->progs.classic_return :
					 collector->bpf->progs.on_syscall_return;
}

struct bpf_program *hooks_program_of(const struct collector *collector, size_t probe)
{
	static const char *const prefixes[] = {
		[EVENT_COUNTER] = "sample",
		[EVENT_TRACEPOINT] = "tracepoint",
		[EVENT_KPROBE] = "kprobe",
	};
	enum event_kind kind = collector->query->probes.at[probe]->kind;
	const struct ktally_bpf *bpf = collector->bpf;
	AUTO_FREE char *name = NULL;

	switch (kind) {
	case EVENT_OFF_CPU:
		return bpf->progs.on_wakeup;
	case EVENT_SYSCALL_ENTRY:
		return entry_program(collector);
	case EVENT_SYSCALL_RETURN:
		return return_program(collector);
	case EVENT_BEGIN:
		return bpf->progs.on_begin;
	case EVENT_END:
		return bpf->progs.on_end;
	default:
		if (kind == EVENT_COUNTER && !probe && is_plain(&collector->plan.wire))
			return bpf->progs.plain_sample;
		name = text_format("%s_%zu", prefixes[kind], probe);
		return bpf_object__find_program_by_name(bpf->obj, name);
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

void hooks_choose(struct collector *collector)
{
	const struct kt_plan *plan = &collector->plan.wire;
	struct ktally_bpf *bpf = collector->bpf;
	const struct {
		struct bpf_program *program;
		bool is_needed;
	} helpers[] = {
		{ bpf->progs.table_in_use, true },
		{ bpf->progs.name_address, collector->can_name },
		{ bpf->progs.find_namespace, plan->filter.pid_namespace != 0 },
		{ bpf->progs.find_registers, plan->needs_registers },
		{ bpf->progs.examine_thread, sleepers_are_wanted(collector) },
		{ bpf->progs.follow_fork, follows_forks(plan) },
		{ bpf->progs.follow_module, plan->follows_modules },
		{ bpf->progs.forget_thread, plan->follows_threads },
		{ bpf->progs.on_switch, collector->plan.follows_switches },
		{ entry_program(collector), plan->times_calls },
	};
	struct bpf_program *program;

	bpf_object__for_each_program(program, bpf->obj) bpf_program__set_autoload(program, false);
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		bpf_program__set_autoload(helpers[i].program, helpers[i].is_needed);
	for (size_t i = 0; i < collector->query->probes.len; i++)
		bpf_program__set_autoload(hooks_program_of(collector, i), true);
}

/*
 * A task's user registers are at the top of its kernel stack, whose size BTF does not give. So try
 * each size, with and without x86's FRED padding, until they hold the number of the call that asks.
 */
static struct error *find_registers(const struct collector *collector)
{
	uint32_t number;

	for (uint64_t size = 8 << 10; size <= 256 << 10; size *= 2) {
		for (uint64_t padding = 0; padding <= 16; padding += 8) {
			if (!object_call(collector->bpf->progs.find_registers, size - padding, -1,
					 &number) &&
			    number == SYS_bpf)
				return NULL;
		}
	}
	return error_remedy(
		error_new("cannot find a task's saved registers in this kernel"),
		"Leave out the keys syscall and ustack, and please report this kernel's version.");
}

static struct error *attach_kprobe(struct collector *collector, size_t probe)
{
	const struct event *event = collector->query->probes.at[probe];
	int fd;

	/* A program on a kprobe runs on every CPU, whichever one the descriptor is for. */
	TRY(event_open(event, &event->sources.at[0], collector->online.at[0], &fd));
	vec_push(&collector->links, fd);
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF,
		  bpf_program__fd(hooks_program_of(collector, probe))) ||
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
		return error_system(errno, "cannot attach to %s", event->name);
	return NULL;
}

static struct error *attach_probe(struct collector *collector, size_t probe)
{
	const struct event *event = collector->query->probes.at[probe];
	AUTO(error_guard) struct error *error = NULL;

	if (event->kind == EVENT_KPROBE)
		return attach_kprobe(collector, probe);
	if (event->kind == EVENT_TRACEPOINT)
		error = object_attach(collector, hooks_program_of(collector, probe), event->hook);
	return error ? event_explain_tracepoint(event, error->number) : NULL;
}

static struct error *attach_hook(struct collector *collector, const struct bpf_program *program,
				 const char *tracepoint)
{
	if (!bpf_program__autoload(program))
		return NULL;
	if (bpf_program__type(program) == BPF_PROG_TYPE_TRACEPOINT)
		return classic_attach(collector, program, tracepoint);
	return object_attach(collector, program, tracepoint);
}

struct error *hooks_attach(struct collector *collector)
{
	struct ktally_bpf *bpf = collector->bpf;
	/* Whatever ends a thing is attached before whatever begins it. */
	const struct {
		const struct bpf_program *program;
		const char *tracepoint;
	} hooks[] = {
		{ bpf->progs.follow_module, "module_free" },
		{ bpf->progs.follow_module, "module_load" },
		{ bpf->progs.forget_thread, "sched_process_exit" },
		{ bpf->progs.on_wakeup, "sched_wakeup" },
		{ bpf->progs.on_switch, "sched_switch" },
		{ return_program(collector), "sys_exit" },
		{ entry_program(collector), "sys_enter" },
	};

	if (collector->plan.wire.needs_registers)
		TRY(find_registers(collector));
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++)
		TRY(attach_hook(collector, hooks[i].program, hooks[i].tracepoint));
	for (size_t i = 0; i < collector->query->probes.len; i++)
		TRY(attach_probe(collector, i));
	return NULL;
}

struct error *hooks_fire(struct collector *collector, const struct percpu *percpu)
{
	uint32_t ignored;
	int failure = object_call(hooks_program_of(collector, percpu->probe),
				  percpu_index(collector, percpu), -1, &ignored);

	if (failure)
		return error_system(-failure, "cannot run %s",
				    collector->query->probes.at[percpu->probe]->name);
	collector_read_sideband(collector);
	return NULL;
}

/* The kernel skips a tracepoint's program that is already running on that CPU. */
static uint64_t skips_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);

	if (program && bpf_program__autoload(program))
		bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
	return info.recursion_misses;
}

uint64_t hooks_missed(const struct collector *collector, size_t probe)
{
	return skips_of(hooks_program_of(collector, probe));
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
		{ return_program(collector), "counts of system calls may be low", for_calls },
		{ entry_program(collector), "counts or times of system calls may be low",
		  for_calls },
	};

	for (size_t i = 0; i < ARRAY_SIZE(hooks) && !collector->announced_skips; i++) {
		collector->announced_skips = skips_of(hooks[i].program);
		if (collector->announced_skips)
			log_say(collector->log, LOG_WARNING,
				"%s: the kernel skipped a hook while a task was preempted in BPF; %s",
				hooks[i].effect, hooks[i].remedy);
	}
}
