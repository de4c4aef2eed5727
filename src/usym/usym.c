// SPDX-License-Identifier: MIT
/* The life of the whole: what it is given, what it says, and what it forgets. */
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

struct processes *processes_new(const struct log *log, bool proc_is_ours)
{
	struct processes *processes = NEW(struct processes);

	processes->log = log;
	processes->proc_is_ours = proc_is_ours;
	return processes;
}

void processes_free(struct processes *processes)
{
	if (!processes)
		return;
	vec_for_each(process, &processes->all)
		process_free(*process);
	vec_release(&processes->all);
	hashset_release(&processes->by_pid);
	nameless_clear(processes);
	user_files_sweep(processes);
	vec_release(&processes->files);
	vec_for_each(unwound, &processes->unwound)
		(*unwound)->parked_task = 0;
	unwound_forget(processes, UINT64_MAX);
	vec_release(&processes->unwound);
	vec_for_each(tally, &processes->cuts)
		free(tally->subject);
	vec_release(&processes->cuts);
	vec_release(&processes->advice_given);
	free(processes);
}

void processes_use_profile(struct processes *processes, struct profile *profile, bool continues)
{
	processes->profile = profile;
	processes->profile_number++;
	if (!continues)
		nameless_clear(processes);
}

void processes_use_debuginfo(struct processes *processes, struct debuginfo *debuginfo)
{
	processes->debuginfo = debuginfo;
}

void processes_use_rules(struct processes *processes, struct kt_rules *rules)
{
	processes->rules = rules;
}

void processes_expire_maps(struct processes *processes)
{
	vec_for_each(file, &processes->files)
		(*file)->is_read &= !(*file)->is_anonymous;
}

void processes_forget(struct processes *processes, uint64_t before_ns)
{
	before_ns -= MIN(before_ns, GRACE_NS);
	unwound_forget(processes, before_ns);
	processes_prune(processes, before_ns);
	nameless_sweep(processes);
	user_files_sweep(processes);
	processes_expire_maps(processes);
}

void processes_explain(struct processes *processes, bool is_last)
{
	if (is_last && processes->stacks)
		log_say(processes->log, LOG_DETAIL, "%" PRIu64 " user stacks needed a snapshot",
			processes->snapshots);
	cuts_explain(processes);
	nameless_explain(processes);
}
