// SPDX-License-Identifier: MIT
/* The session's side of user code: which processes to follow, and a notice of cut stacks. */
#include "internal.h"

#include <stdlib.h>

/* A few always are: a sample can land in a prologue, or in the dynamic loader. */
#define NOTEWORTHY_PERCENT 10

void user_open(struct session *session, const struct log *log)
{
	const struct target *target = &session->query->target;
	struct processes *processes = processes_new(log, proc_is_ours());
	number_list descendants = {};

	session->user = (struct user_code){ .processes = processes, .log = log };
	if (!collector_follows_processes(session->collector))
		return;
	if (target->tids.len || !target->pids.len) /* no command makes this 0, which means all */
		processes_follow(processes, target->command_pid);
	vec_for_each(pid, &target->pids)
		processes_follow(processes, (int)*pid);
	if (target->has_descendants)
		descendants_find(&target->pids, &descendants);
	vec_for_each(pid, &descendants)
		processes_follow(processes, (int)*pid);
	vec_release(&descendants);
}

void user_close(struct user_code *user)
{
	processes_free(user->processes);
	buffer_release(&user->suspect);
}

void user_note_process(void *context, const struct process_event *event)
{
	struct session *session = context;

	processes_note(session->user.processes, event);
}

/* A running vote, in which the code behind most of the cuts is sure to come out ahead. */
static void blame(struct user_code *user, const struct frame *culprit, uint64_t count)
{
	const char *name = culprit->image->name;

	user->broken += count;
	if (!text_compare(name, user->suspect.text)) {
		user->lead += count;
	} else if (count <= user->lead) {
		user->lead -= count;
	} else {
		user->lead = count - user->lead;
		buffer_truncate(&user->suspect, 0);
		buffer_puts(&user->suspect, name);
	}
}

bool name_user_stack(struct session *session, const struct raw_row *raw,
		     const struct raw_stack *stack, frame_list *frames)
{
	struct user_code *user = &session->user;
	struct user_chain taken = { stack->pid, stack->frames, stack->depth, stack->likely_return,
				    stack->is_cut };
	struct chain_status chain = processes_stack(user->processes, &taken, raw->when, frames);

	if (frames->len)
		user->stacks += raw->totals.count;
	if (chain.broken_at)
		blame(user, chain.broken_at, raw->totals.count);
	return chain.is_cut;
}

void user_explain_cuts(struct user_code *user)
{
	if (user->was_explained || !user->broken ||
	    100 * user->broken < NOTEWORTHY_PERCENT * user->stacks)
		return;
	user->was_explained = true;
	log_say(user->log, LOG_NOTICE,
		"%.0f%% of user stacks lack frames, marked " MARKER_CUT ", at code without frame "
		"pointers such as %s; build it with -fno-omit-frame-pointer",
		100.0 * (double)user->broken / (double)user->stacks, buffer_text(&user->suspect));
}
