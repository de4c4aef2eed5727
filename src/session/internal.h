/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_SESSION_INTERNAL_H
#define KTALLY_SESSION_INTERNAL_H

#include "collect.h"
#include "usym.h"
#include "session.h"
#include "ksym.h"

struct session {
	const struct query *query;
	struct collector *collector;
	struct symbolizer *symbolizer;
	struct processes *processes;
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

#endif
