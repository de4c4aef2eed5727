/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_SESSION_INTERNAL_H
#define KTALLY_SESSION_INTERNAL_H

#include "collect.h"
#include "session.h"
#include "symbol.h"

struct session {
	const struct query *query;
	struct collector *collector;
	struct symbolizer *symbolizer;
	struct cgroup_names cgroups;
	bool traces_calls;

	struct profile *profile;
	uint64_t interval_start_ns; /* monotonic */
	frame_list frames; /* scratch: the kernel stack of the row being named */
	frame_list other_frames, kept; /* more scratch */
};

/* A collect_sink's `row`: names a raw row and adds it to the profile. */
void session_add_row(void *context, const struct raw_row *raw);

/* ---- user.c ---- */

const struct frame *name_user_address(struct session *session, int pid, uint64_t address,
				      struct time_span when);
/* Appends the frames, leaf first, and returns whether outer ones are missing. */
bool name_user_stack(struct session *session, const struct raw_user_stack *raw,
		     struct time_span when, frame_list *frames);

#endif
