/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_SESSION_INTERNAL_H
#define KTALLY_SESSION_INTERNAL_H

#include "collect.h"
#include "usym.h"
#include "session.h"
#include "ksym.h"

struct user_code {
	struct processes *processes;
	const struct log *log;
	uint64_t stacks, broken; /* in samples */
	struct buffer suspect; /* the image that broke the most, by a vote */
	uint64_t lead;
	bool was_explained;
};

struct session {
	const struct query *query;
	struct collector *collector;
	struct symbolizer *symbolizer;
	struct user_code user;
	struct cgroup_names cgroups;
	row_observer_fn *observer;
	void *observer_context;

	struct profile *profile;
	uint64_t interval_start_ns; /* monotonic */
	frame_list frames; /* scratch: the kernel stack of the row being named */
	frame_list other_frames, kept; /* more scratch */
};

/* A collect_sink's `row`: names a raw row and adds it to the profile. */
void session_add_row(void *context, const struct raw_row *raw);

/* ---- user.c ---- */

void user_open(struct session *session, const struct log *log);
void user_close(struct user_code *user);
/* A collect_sink's `process`. */
void user_note_process(void *context, const struct process_event *event);
/* Appends the frames, leaf first, and returns whether outer ones are missing. */
bool name_user_stack(struct session *session, const struct raw_row *raw,
		     const struct raw_stack *stack, frame_list *frames);
/* Says once, if it is so, that many stacks were cut. */
void user_explain_cuts(struct user_code *user);

#endif
