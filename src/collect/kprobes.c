// SPDX-License-Identifier: MIT
/* Attaching to the kernel's functions: one by one through perf, or many to a link. */
#include "internal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ktally.skel.h"

#define KRETPROBE 1 /* in the config of a kprobe */
#define MOST_SINGLE_PROBES 1024 /* each takes the kernel a grace period to remove */
#define OF_A_LINK (1ULL << 32) /* see missed_returns() */

/* A program on a kprobe runs on every CPU, whichever one the descriptor is for. */
struct error *kprobes_attach_sources(struct collector *collector, const struct hook *hook)
{
	const struct event *event = collector->query->probes.at[hook->probe];
	int fd;

	vec_for_each(source, &event->sources) {
		TRY(event_open(event, source, collector->online.at[0], &fd));
		vec_push(&collector->links, fd);
		if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, hook->copy) ||
		    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
			return error_system(errno, "cannot attach to %s", event->name);
	}
	return NULL;
}

/* So does one on a classic tracepoint, even though the event is never enabled. */
int attach_by_perf(struct collector *collector, int program, struct perf_event_attr attr)
{
	int fd;

	attr.size = sizeof(attr);
	fd = (int)syscall(SYS_perf_event_open, &attr, -1, collector->online.at[0], -1,
			  PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -1;
	vec_push(&collector->links, fd);
	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) ? -1 : fd;
}

static bool probe_slow_path(struct collector *collector, const char *function)
{
	const struct ktally_bpf *bpf = collector->bpf;
	struct perf_event_attr entry = { .type = event_kprobe_type(""),
					 .kprobe_func = (uintptr_t)function,
					 .disabled = true };
	struct perf_event_attr exit = entry;

	exit.config = KRETPROBE;
	return bpf_program__autoload(bpf->progs.on_spin_end) &&
	       attach_by_perf(collector, program_fd(collector, bpf->progs.on_spin_end), exit) >=
		       0 &&
	       attach_by_perf(collector, program_fd(collector, bpf->progs.on_spin_begin), entry) >=
		       0;
}

/* After the tracepoints: a kernel that has those has return probes that take no lock. */
void kprobes_attach_to_spinlocks(struct collector *collector)
{
	if (!probe_slow_path(collector, "native_queued_spin_lock_slowpath") &&
	    !probe_slow_path(collector, "queued_spin_lock_slowpath"))
		log_say(collector->log, LOG_NOTICE,
			"without kprobes, lock-wait can miss a spinlock's first waiter, and in some "
			"virtual machines all; plain ktally shows their time in queued_spin_lock_slowpath");
}

/* A kernel that has such links gets as far as reading their addresses. */
static bool kernel_has_multi_links(void)
{
	static const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV },
						   { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, kind, .expected_attach_type = BPF_TRACE_KPROBE_MULTI);
	LIBBPF_OPTS(bpf_link_create_opts, unreadable,
		    .kprobe_multi = { .cnt = 1, .addrs = (const unsigned long *)8 });
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", nothing,
					       ARRAY_SIZE(nothing), &kind);

	return bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &unreadable) == -EFAULT;
}

struct error *kprobes_plan(struct collector *collector)
{
	const struct query *query = collector->query;
	size_t functions = 0;

	vec_for_each(event, &query->probes)
		functions += event_info(*event)->fire == HOOK_FUNCTIONS ? (*event)->sites.len : 0;
	collector->has_multi_links = functions && kernel_has_multi_links();
	for (size_t i = 0; collector->has_multi_links && i < query->probes.len; i++)
		collector->plan.wire.probes[i].is_past_breakpoint &=
			query->probes.at[i]->kind == EVENT_KPROBE;
	if (collector->has_multi_links || functions <= MOST_SINGLE_PROBES)
		return NULL;
	return error_remedy(
		error_new(
			"%zu probes on functions are more than the %d that this kernel can attach "
			"and remove in reasonable time",
			functions, MOST_SINGLE_PROBES),
		"Narrow the wildcard. Linux 5.18 with CONFIG_FPROBE takes more.");
}

/* Returns a descriptor, or -1 and sets errno. */
static int attach_by_link(struct collector *collector, const struct hook *hook,
			  const struct event_site *sites, size_t count)
{
	bool is_return = collector->query->probes.at[hook->probe]->kind == EVENT_FUNCTION_RETURN;
	AUTO_FREE unsigned long *addresses = mem_resize(NULL, count, sizeof(*addresses));
	AUTO_FREE __u64 *cookies = mem_resize(NULL, count, sizeof(*cookies));
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .kprobe_multi = { .flags = is_return ? BPF_F_KPROBE_MULTI_RETURN : 0,
				      .cnt = count,
				      .addrs = addresses,
				      .cookies = cookies });
	int link;

	for (size_t i = 0; i < count; i++) {
		addresses[i] = sites[i].address;
		cookies[i] = sites[i].number;
	}
	link = bpf_link_create(hook->copy, 0, BPF_TRACE_KPROBE_MULTI, &options);
	if (link >= 0)
		vec_push(&collector->links, link);
	return MAX(link, -1);
}

static bool is_refusal(int number)
{
	return number == EINVAL || number == ENOENT || number == EILSEQ || number == EOPNOTSUPP ||
	       number == EBUSY;
}

static struct error *explain_refusal(struct collector *collector, const struct event *event,
				     size_t target, int number)
{
	struct error *error;

	if (is_refusal(number) && event->sites.at[target].is_optional) {
		collector->refused_sites++;
		collector->refused_function = event->targets.at[target];
		return NULL;
	}
	error = error_system(number, "cannot attach to the function %s", event->targets.at[target]);
	if (!is_refusal(number))
		return event_explain_errno(error);
	return error_remedy(error,
			    "The kernel keeps probes out of some functions. Probe a caller.");
}

/* A link fails as a whole, so one that does is split until the functions to blame stand alone. */
static struct error *attach_range(struct collector *collector, const struct hook *hook,
				  size_t first, size_t end)
{
	const struct event *event = collector->query->probes.at[hook->probe];
	bool is_return = event->kind == EVENT_FUNCTION_RETURN;
	size_t middle = (first + end) / 2;
	int fd = -1;

	errno = EINVAL;
	if (collector->has_multi_links)
		fd = attach_by_link(collector, hook, &event->sites.at[first], end - first);
	else if (middle == first)
		fd = attach_by_perf(
			collector, hook->copy,
			(struct perf_event_attr){ .type = event_kprobe_type(""),
						  .config = is_return ? KRETPROBE : 0,
						  .kprobe_addr = event->sites.at[first].address,
						  .disabled = true });
	if (fd >= 0 && is_return)
		vec_push(&collector->return_probes, fd);
	if (fd >= 0)
		return NULL;
	if (middle == first || !is_refusal(errno))
		return explain_refusal(collector, event, first, errno);
	return attach_range(collector, hook, first, middle) ?:
		       attach_range(collector, hook, middle, end);
}

struct error *kprobes_attach_sites(struct collector *collector, const struct hook *hook)
{
	return attach_range(collector, hook, hook->first_target, hook->end_target);
}

void kprobes_warn_of_refusals(const struct collector *collector)
{
	if (collector->refused_sites)
		log_say(collector->log, LOG_WARNING,
			"left out %zu probe%s that the kernel does not allow, as on %s",
			collector->refused_sites, plural(collector->refused_sites),
			collector->refused_function);
}

void kprobes_count_misses(struct collector *collector)
{
	vec_for_each(fd, &collector->return_probes) {
		int64_t missed =
			object_call(program_fd(collector, collector->bpf->progs.missed_returns),
				    *fd | (collector->has_multi_links ? OF_A_LINK : 0), -1);

		collector->missed_returns += MAX(missed, 0);
	}
}
