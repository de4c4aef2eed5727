// SPDX-License-Identifier: MIT
/*
 * What each process had mapped, and when. Rows are named up to a second after their samples, by
 * which time the process may have unloaded a library, run another program or gone.
 */
#include "internal.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#define MANY_REGIONS 4096

void process_free(struct process *process)
{
	hashset_release(&process->python_codes);
	hashset_release(&process->python_threads);
	arena_release(&process->arena);
	vec_release(&process->regions);
	free(process);
}

struct process *process_of(struct processes *processes, int pid)
{
	struct process *process = hashset_get(&processes->by_pid, pid);

	if (!process) {
		process = *vec_push(&processes->all, NEW(struct process));
		*process = (struct process){ .pid = pid, .stale_ns = 1, .may_be_gone = true };
		hashset_put(&processes->by_pid, pid, process);
	}
	return process;
}

static bool is_same_code(const struct region *a, const struct region *b)
{
	return a->file == b->file && a->bias == b->bias;
}

struct user_file *process_anonymous_code(struct processes *processes, struct process *process)
{
	process->anonymous = process->anonymous ?: user_file_anonymous(processes, process->pid);
	return process->anonymous;
}

static void make_generated(struct processes *processes, struct process *process,
			   struct region *region)
{
	region->file = process_anonymous_code(processes, process);
	region->bias = 0;
	region->is_unproven = false;
}

/* Servers move their code to huge pages. But a compiler can also get an unloaded library's place. */
static bool prove_copy(const struct processes *processes, const struct process *process,
		       struct region *region)
{
	region->is_unproven = !user_file_is_in(processes, process->pid, region);
	return !region->is_unproven;
}

/* Gives it the file whose code was at its start, if there is one. */
static void take_over_file(const struct process *process, struct region *fresh)
{
	vec_for_each(old, &process->regions) {
		if (old->until_ns == STILL_THERE && !old->file->is_anonymous &&
		    fresh->start - old->start < old->end - old->start) {
			fresh->file = old->file;
			fresh->bias = old->bias;
		}
	}
}

static struct region region_of(struct processes *processes, struct process *process,
			       const struct user_mapping *mapping, uint64_t mapped_ns)
{
	struct user_file *file = user_file_of(processes, process->pid, mapping, mapped_ns);
	struct region region = {
		.start = mapping->start,
		.end = mapping->end,
		.since_ns = mapped_ns,
		.until_ns = STILL_THERE,
		.file = file,
		.bias = mapping->start - mapping->offset,
		.is_anonymous = !file || !file->inode || mapping->follows_file,
	};

	if (!file)
		take_over_file(process, &region);
	if (!region.file)
		make_generated(processes, process, &region);
	else if (!file || mapping->follows_file)
		prove_copy(processes, process, &region);
	/* Its perf map's folder must be found while the process lives. */
	if (region.is_unproven || region.file->is_foreign)
		process_anonymous_code(processes, process);
	python_note_region(processes, process, &region);
	return region;
}

/* The kernel reports no unmapping, so a region lasts until another takes its place. */
static void add_region(struct process *process, struct region fresh)
{
	region_list *regions = &process->regions;

	for (size_t i = regions->len; i--;) {
		struct region old = regions->at[i];

		if (old.until_ns != STILL_THERE || old.end <= fresh.start || fresh.end <= old.start)
			continue;
		regions->at[i].until_ns = fresh.since_ns;
		if (old.start < fresh.start)
			vec_push(regions, old)->end = fresh.start;
		if (old.end > fresh.end)
			vec_push(regions, old)->start = fresh.end;
	}
	vec_push(regions, fresh);
}

static void read_regions(struct processes *processes, struct process *process, region_list *regions)
{
	AUTO_BUFFER struct buffer text = {};
	mapping_list mappings = {};

	if (processes->proc_is_ours)
		proc_maps_read(process->pid, &text, &mappings);
	vec_for_each(mapping, &mappings)
		vec_push(regions, region_of(processes, process, mapping, 0));
	vec_release(&mappings);
}

static void follow_one(struct processes *processes, int pid)
{
	struct process *process = process_of(processes, pid);

	process->stale_ns = process->regions.len = 0;
	read_regions(processes, process, &process->regions);
	process->may_be_gone = !process->regions.len;
}

void processes_follow(struct processes *processes, int pid)
{
	number_list pids = {};

	processes->follows_all |= !pid;
	if (pid)
		vec_push(&pids, pid);
	else if (processes->proc_is_ours)
		proc_list_ids("/proc", &pids);
	vec_for_each(each, &pids)
		follow_one(processes, (int)*each);
	vec_release(&pids);
}

static bool is_among(const struct region *region, const region_list *regions)
{
	vec_for_each(other, regions) {
		if (is_same_code(region, other) && other->start <= region->start &&
		    region->end <= other->end)
			return true;
	}
	return false;
}

/* What was mapped before events were lost, and is not seen afterwards, may have gone at once. */
static void end_stale(struct process *process, uint64_t gap_end_ns, const region_list *seen)
{
	vec_for_each(region, &process->regions) {
		if (process->stale_ns && region->until_ns > process->stale_ns &&
		    region->since_ns < gap_end_ns && !is_among(region, seen))
			region->until_ns = process->stale_ns;
	}
	process->stale_ns = 0;
}

static void reread_maps(struct processes *processes, struct process *process, uint64_t gap_end_ns)
{
	region_list seen = {};

	read_regions(processes, process, &seen);
	end_stale(process, gap_end_ns, &seen);
	process->regions_seen = seen.len;
	vec_for_each(region, &seen) {
		region->since_ns = clock_monotonic_ns();
		add_region(process, *region);
	}
	vec_release(&seen);
}

static void begin_program(struct processes *processes, struct process *process, uint64_t time_ns)
{
	end_stale(process, processes->gap_end_ns, &(region_list){});
	vec_for_each(region, &process->regions)
		region->until_ns = MIN(region->until_ns, time_ns);
	process->anonymous = NULL;
	rule_table_set_python(processes, process, &(struct kt_python){});
	process->gone_ns = 0;
	if (time_ns < processes->gap_end_ns)
		process->stale_ns = time_ns;
}

static void note_fork(struct processes *processes, const struct process_event *event)
{
	const struct process *parent = hashset_get(&processes->by_pid, event->parent);
	struct process *child = process_of(processes, event->pid);

	begin_program(processes, child, event->time_ns);
	if (!parent || parent->stale_ns)
		child->stale_ns = event->time_ns;
	for (size_t i = 0; parent && parent != child && i < parent->regions.len; i++) {
		struct region region = parent->regions.at[i];

		if (region.until_ns != STILL_THERE)
			continue;
		/* A region is stale if it is older than the gap, so a stale parent's must stay older. */
		region.since_ns = parent->stale_ns ?
					  MIN(event->time_ns, processes->gap_end_ns - 1) :
					  event->time_ns;
		if (region.file->is_anonymous)
			region.file = process_anonymous_code(processes, child);
		vec_push(&child->regions, region);
	}
	if (parent)
		rule_table_set_python(processes, child, &parent->python);
}

static void note_gap(struct processes *processes, const struct process_event *event)
{
	if (!processes->gap_end_ns)
		log_say(processes->log, LOG_WARNING,
			"processes came or mapped code faster than ktally could follow, so some "
			"user frames have no name; give it more CPU, as with `nice -n -10`");
	processes->gap_end_ns = event->time_ns;
	processes->follows_all = true; /* a lost fork may have made anyone a descendant */
	vec_for_each(each, &processes->all) {
		struct process *process = *each;

		process->stale_ns = MIN(process->stale_ns ?: UINT64_MAX, event->since_ns ?: 1);
		process->may_be_gone = true;
	}
}

void processes_note(struct processes *processes, const struct process_event *event)
{
	struct process *process;

	if (event->change == PROCESS_UNREPORTED) {
		note_gap(processes, event);
		return;
	}
	if (!processes->follows_all && !hashset_get(&processes->by_pid, event->pid) &&
	    !hashset_get(&processes->by_pid, event->parent))
		return;
	process = process_of(processes, event->pid);
	if (event->change == PROCESS_FORKED)
		note_fork(processes, event);
	else if (event->change == PROCESS_EXECUTED)
		begin_program(processes, process, event->time_ns);
	else if (event->change == PROCESS_MAPPED)
		add_region(process, region_of(processes, process, &event->mapping, event->time_ns));
	else
		process->may_be_gone = true;
}

struct process *process_as_of(struct processes *processes, int pid, uint64_t time_ns)
{
	struct process *process = process_of(processes, pid);

	if (process->stale_ns && time_ns >= process->stale_ns)
		reread_maps(processes, process, processes->gap_end_ns);
	return process;
}

const struct region *processes_find(struct processes *processes, int pid, uint64_t address,
				    struct time_span when)
{
	struct time_span held = { .first_ns = UINT64_MAX };
	const struct region *found = NULL;
	struct process *process;

	if (pid <= 0)
		return NULL;
	process = process_as_of(processes, pid, when.last_ns);
	vec_for_each(region, &process->regions) {
		if (address < region->start || address >= region->end ||
		    region->since_ns > when.last_ns || region->until_ns <= when.first_ns)
			continue;
		if (region->is_unproven && !prove_copy(processes, process, region))
			make_generated(processes, process, region);
		if (found && !is_same_code(found, region))
			return NULL;
		found = region;
		held.first_ns = MIN(held.first_ns, region->since_ns);
		held.last_ns = MAX(held.last_ns, region->until_ns);
	}
	return held.first_ns <= when.first_ns && when.last_ns < held.last_ns ? found : NULL;
}

uint64_t processes_last_held(const struct processes *processes, int pid, uint64_t address,
			     uint64_t before_ns)
{
	const struct process *process = hashset_get(&processes->by_pid, pid);
	uint64_t last_ns = 0;

	for (size_t i = 0; process && i < process->regions.len; i++) {
		const struct region *region = &process->regions.at[i];

		if (region->start <= address && address < region->end &&
		    region->until_ns <= before_ns)
			last_ns = MAX(last_ns, region->until_ns - 1);
	}
	return last_ns;
}

/* No record tells of an unmapping, so code at ever new addresses would pile up. */
static void end_unmapped(struct processes *processes, struct process *process)
{
	uint64_t now = clock_monotonic_ns();
	size_t standing = 0;

	vec_for_each(region, &process->regions)
		standing += region->until_ns == STILL_THERE;
	if (standing < MAX(MANY_REGIONS, 2 * process->regions_seen))
		return;
	process->stale_ns = process->stale_ns ?: now;
	reread_maps(processes, process, now);
}

/* Returns whether the process is still needed. If so, its files are marked as in use. */
static bool prune(struct process *process, uint64_t before_ns)
{
	size_t kept = 0;

	if (process->gone_ns && process->gone_ns < before_ns)
		return false;
	/* The exit of its first thread is not the end of the others. */
	if (process->may_be_gone && !process->gone_ns && kill(process->pid, 0) && errno == ESRCH)
		process->gone_ns = clock_monotonic_ns();
	vec_for_each(region, &process->regions) {
		if (region->until_ns < before_ns)
			continue;
		region->file->is_in_use = true;
		process->regions.at[kept++] = *region;
	}
	process->regions.len = kept;
	if (process->anonymous)
		process->anonymous->is_in_use = true;
	return true;
}

void processes_prune(struct processes *processes, uint64_t before_ns)
{
	size_t kept = 0;

	hashset_release(&processes->by_pid);
	vec_for_each(process, &processes->all) {
		end_unmapped(processes, *process);
		if (prune(*process, before_ns)) {
			hashset_put(&processes->by_pid, (*process)->pid, *process);
			processes->all.at[kept++] = *process;
		} else {
			process_free(*process);
		}
	}
	processes->all.len = kept;
}
