// SPDX-License-Identifier: MIT
/* Tells the BPF programs which tasks the user asked for. */
#include "internal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/stat.h>

#include "ktally.skel.h"

static bool bit_test(const uint64_t *bits, uint64_t id)
{
	return __atomic_load_n(&bits[id % KT_PID_LIMIT / 64], __ATOMIC_SEQ_CST) >> id % 64 & 1;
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

bool filter_marks_process(const struct collector *collector, uint64_t pid)
{
	return collector->process_bits && bit_test(collector->process_bits, pid);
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

/* The fork hook marks only the children of marked processes, so scan until a scan adds none. */
static void mark_descendants(struct collector *collector, const number_list *ancestors)
{
	number_list descendants = {};

	do {
		descendants.len = 0;
		descendants_find(ancestors, &descendants);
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
	struct stat status;

	TRY(cgroup_open(path, &fd));
	if (fstat(fd, &status) ||
	    bpf_map_update_elem(bpf_map__fd(collector->bpf->maps.chosen_cgroup), &slot, &fd, 0))
		return error_system(errno, "cannot select the cgroup %s", path);
	collector->shared->cgroup_id = status.st_ino;
	return NULL;
}

static struct error *find_namespace(struct collector *collector)
{
	int failure = (int)object_call(program_fd(collector, collector->bpf->progs.find_namespace),
				       0, -1);

	return failure ? error_system(-failure, "cannot find ktally's pid namespace") : NULL;
}

struct error *filter_install(struct collector *collector)
{
	const struct target *target = &collector->query->target;
	struct ktally_bpf *bpf = collector->bpf;
	uint64_t *thread_bits;

	if (collector->plan.wire.filter.pid_namespace)
		TRY(find_namespace(collector));
	if (target->cgroup)
		TRY(select_cgroup(collector, target->cgroup));
	if (bpf_program__autoload(bpf->progs.follow_fork))
		TRY(object_attach(collector, program_fd(collector, bpf->progs.follow_fork),
				  "sched_process_fork"));
	TRY(mark_processes(collector));
	return mark_ids(collector, bpf->maps.thread_bits, &target->tids, &thread_bits);
}
