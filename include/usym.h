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
/* Every sample taken before this time has been named. */
void processes_forget(struct processes *processes, uint64_t before_ns);
/* Code that has no name otherwise gets one from there. It must outlive the processes. */
void processes_use_debuginfo(struct processes *processes, struct debuginfo *debuginfo);
/* Frames go into this profile from now on. */
void processes_use_profile(struct processes *processes, struct profile *profile);

const struct frame *processes_frame(struct processes *processes, int pid, uint64_t address,
				    struct time_span when);

struct chain_status {
	bool is_cut; /* outer frames are missing */
	const struct frame *broken_at; /* the innermost frame whose code broke the chain, or NULL */
};

/* Appends the frames that can be trusted, leaf first, with a MARKER_CUT for each gap among them. */
struct chain_status processes_stack(struct processes *processes, const struct user_chain *chain,
				    struct time_span when, frame_list *frames);

#endif
