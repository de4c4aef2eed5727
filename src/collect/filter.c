// SPDX-License-Identifier: MIT
/* Tells the BPF programs which tasks the user asked for. */
#include "internal.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/stat.h>

#include "ktally.skel.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

static uint32_t own_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) || status.st_ino == INITIAL_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}

void filter_compile(const struct target *target, struct kt_filter *filter)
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

static bool bit_test(const uint64_t *bits, uint64_t id)
{
	return bits &&
	       __atomic_load_n(&bits[id % KT_PID_LIMIT / 64], __ATOMIC_SEQ_CST) >> id % 64 & 1;
}

/* Returns whether any of them is new. */
static bool bits_set(uint64_t *bits, const number_list *ids)
{
	bool has_new = false;

	vec_for_each(id, ids) {
		has_new |= !bit_test(bits, *id);
		__atomic_fetch_or(&bits[*id % KT_PID_LIMIT / 64], 1ULL << *id % 64,
				  __ATOMIC_SEQ_CST);
	}
	return has_new;
}

bool filter_has_process(const struct collector *collector, int pid)
{
	const struct kt_filter *filter = &collector->plan.wire.filter;

	return (!filter->by_process && !filter->by_thread) ||
	       bit_test(collector->process_bits, pid);
}

bool filter_has_thread(const struct collector *collector, int tid)
{
	return bit_test(collector->thread_bits, tid);
}

static struct error *mark_ids(struct collector *collector, const struct bpf_map *map,
			      const number_list *ids, uint64_t **bits)
{
	if (!ids->len)
		return NULL;
	TRY(object_map(collector, map, (void **)bits));
	bits_set(*bits, ids);
	return NULL;
}

/* The hook passes on only the marks that are there, so look again until a look finds none to add. */
static void mark_descendants(struct collector *collector, const number_list *ancestors)
{
	number_list descendants = {};

	do {
		descendants.len = 0;
		family_find(ancestors, &descendants);
	} while (bits_set(collector->process_bits, &descendants));
	vec_release(&descendants);
}

static struct error *mark_processes(struct collector *collector)
{
	const struct target *target = &collector->query->target;
	uint64_t progenitor = collector->plan.wire.filter.progenitor;
	const number_list *pids =
		progenitor ? &(number_list){ .at = &progenitor, .len = 1 } : &target->pids;

	if (target->has_descendants && !proc_is_ours())
		return error_remedy(
			error_new(
				"cannot find descendants: /proc is not of ktally's pid namespace"),
			"Mount one that is, as `unshare --mount-proc` does; or list them after -p.");
	TRY(mark_ids(collector, collector->bpf->maps.process_bits, pids, &collector->process_bits));
	if (target->has_descendants || progenitor)
		mark_descendants(collector, pids);
	return NULL;
}

static struct error *select_cgroup(struct collector *collector, const char *path)
{
	AUTO_CLOSE int fd = -1;
	uint32_t slot = 0;
	int failure;

	TRY(cgroup_open(path, &fd));
	failure =
		bpf_map_update_elem(bpf_map__fd(collector->bpf->maps.chosen_cgroup), &slot, &fd, 0);
	return failure ? error_system(-failure, "cannot select the cgroup %s", path) : NULL;
}

static struct error *find_namespace(struct collector *collector)
{
	uint32_t ignored;
	int failure = object_call(collector->bpf->progs.find_namespace, 0, -1, &ignored);

	return failure ? error_system(-failure, "cannot find ktally's pid namespace") : NULL;
}

struct error *filter_install(struct collector *collector)
{
	const struct kt_filter *filter = &collector->plan.wire.filter;
	const struct target *target = &collector->query->target;
	struct ktally_bpf *bpf = collector->bpf;

	if (filter->pid_namespace)
		TRY(find_namespace(collector));
	if (target->cgroup)
		TRY(select_cgroup(collector, target->cgroup));
	if (bpf_program__autoload(bpf->progs.follow_fork))
		TRY(object_attach(collector, bpf->progs.follow_fork, "sched_process_fork"));
	TRY(mark_processes(collector));
	return mark_ids(collector, bpf->maps.thread_bits, &target->tids, &collector->thread_bits);
}
