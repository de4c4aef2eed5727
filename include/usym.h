/* SPDX-License-Identifier: MIT */
/* Names for user addresses: what each process had mapped and when, and its frames. */
#ifndef KTALLY_USYM_H
#define KTALLY_USYM_H

#include "profile.h"

struct debuginfo;
struct processes;

struct processes *processes_new(const struct log *log, bool proc_is_ours);
void processes_free(struct processes *processes);
/*
 * Reads what a process has mapped, or all of them for pid 0, and follows it and its descendants.
 * Call it when events are already being kept, and before the first sample is taken.
 */
void processes_follow(struct processes *processes, int pid);
/* Events must come in order of time, and soon: files are opened here, while they can be. */
void processes_note(struct processes *processes, const struct process_event *event);
/* Perf maps grow. Each is looked at again when it is next needed. */
void processes_expire_maps(struct processes *processes);
/* Every sample taken before this time has been named. */
void processes_forget(struct processes *processes, uint64_t before_ns);
/* Code that has no name otherwise gets one from there. It must outlive the processes. */
void processes_use_debuginfo(struct processes *processes, struct debuginfo *debuginfo);
/* The table that the kernel unwinds by, or NULL. Give it before following any process. */
void processes_use_rules(struct processes *processes, struct kt_rules *rules);
/* Frames go into this profile from now on. It `continues` if it has the rows of the last. */
void processes_use_profile(struct processes *processes, struct profile *profile, bool continues);
/* After the events before it, and soon: the kernel sends more like it until then. */
void processes_add_snapshot(struct processes *processes, const struct snapshot *snapshot);

const struct frame *processes_frame(struct processes *processes, int pid, uint64_t address,
				    struct time_span when);

/* One of a process's, or of the kernel's. */
struct variable {
	const char *image; /* NULL for vmlinux */
	const char *name;
	uint64_t offset, size;
};

/* `path` is of the file that was mapped at the address, or NULL if none was. */
bool processes_variable(struct processes *processes, int pid, uint64_t address, const char *path,
			struct time_span when, struct variable *variable);

struct stack_request {
	struct time_span when;
	uint64_t count; /* of its samples */
	size_t depth; /* the frames that will be kept; 0 for all */
};

/*
 * Appends the frames that can be trusted, leaf first, with a MARKER_CUT for each gap among them.
 * Returns whether outer ones are missing.
 */
bool processes_stack(struct processes *processes, const struct user_chain *chain,
		     struct stack_request request, frame_list *frames);
/* A copy of the profile with the names that perf maps have gained since, or NULL if none have. */
struct profile *processes_name_late(struct processes *processes);
/* Says why stacks so far were cut or lack names, and what to do. It says each thing once. */
void processes_explain(struct processes *processes, bool is_last);

#endif
