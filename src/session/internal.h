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
	frame_list waker_frames, other_frames, kept; /* more scratch */
};

/* ---- stacks.c ---- */

/* A raw row, with its kernel stack named and the tracer's own frames left off. */
struct sample {
	struct session *session;
	const struct raw_row *raw;
	const struct frame *const *frames;
	size_t depth;
	bool is_cut;
};

struct sample sample_of(struct session *session, const struct raw_row *raw);
enum table_role sample_role(const struct sample *sample);
enum context sample_context(const struct sample *sample);
const struct frame *sample_marker(const struct sample *sample, const char *label);
const char *sample_outside_kernel(const struct sample *sample); /* its marker, in user mode */
/* `wanted` is the most frames to keep, or 0. */
const struct stack *sample_stack(const struct sample *sample, enum key_kind kind, size_t wanted);
/* What ended the row's wait, if that was no task: a marker. Otherwise NULL. */
const char *sample_waker_marker(const struct sample *sample);

/* ---- memory.c, and then texts.c ---- */

/* `words` are the key's. */
const char *data_text(const struct sample *sample, const uint64_t *words, struct buffer *scratch);
const char *lock_text(const struct sample *sample, const uint64_t *words, struct buffer *scratch);

const char *sample_text(const struct sample *sample, enum key_kind kind, const uint64_t *words,
			struct buffer *scratch);

/* ---- row.c ---- */

/* A collect_sink's `row`: names a raw row and adds it to the profile. */
void session_add_row(void *context, const struct raw_row *raw);

#endif
