// SPDX-License-Identifier: MIT
/*
 * Puts Python's frames where the interpreter's loop ran them. Each call of the loop has a group of
 * frames: one until 3.10, and since then all that Python called without going through C.
 */
#include "internal.h"

#include <string.h>

struct splice {
	struct processes *processes;
	const struct process *process;
	const struct user_chain *chain;
	struct word_span rest;
	frame_list *frames;
	struct cut cut;
};

static union kt_python_frame frame_at(struct word_span words, size_t position)
{
	return (union kt_python_frame){ .word = words.at[position] };
}

static size_t count_groups(struct word_span words)
{
	size_t groups = 0;

	for (size_t i = 0; i < words.len; i++)
		groups += frame_at(words, i).ends_group;
	return groups;
}

/* Returns whether the group was all there. */
static bool add_group(struct splice *splice)
{
	while (splice->rest.len) {
		union kt_python_frame word = frame_at(splice->rest, 0);
		struct image image;
		struct frame frame;

		splice->rest = (struct word_span){ splice->rest.at + 1, splice->rest.len - 1 };
		if (word.code_id && !python_code_frame(splice->process, word, &frame, &image))
			break;
		/* 3.13 calls __init__ from a frame of its own making, which no traceback shows. */
		if (word.code_id && strcmp(frame.file, "__init__") != 0)
			vec_push(splice->frames, profile_frame(splice->processes->profile, &frame));
		if (word.ends_group)
			return true;
	}
	splice->rest.len = 0;
	return false;
}

static bool add_all_groups(struct splice *splice)
{
	bool is_complete = true;

	while (splice->rest.len && is_complete)
		is_complete = add_group(splice);
	return is_complete;
}

static bool is_interpreters(const struct location *location)
{
	return location->file && location->file->python;
}

/* One mark does for all that is missing. */
static void mark_gap(struct splice *splice, const struct location *loop)
{
	const struct python_build *build = loop->file->python;
	const struct user_chain *chain = splice->chain;

	splice->cut = (struct cut){ CUT_PYTHON, build->version };
	if (!build->layout.interpreters)
		splice->cut.reason = CUT_UNKNOWN_PYTHON;
	else if (chain->python.len == KT_PYTHON_FRAMES)
		splice->cut = (struct cut){ CUT_DEPTH, loop->frame->image->name };
	else if (chain->python_is_cut)
		splice->cut.reason = CUT_PYTHON_THREADS;
	vec_push(splice->frames, profile_marker(splice->processes->profile, MARKER_CUT));
}

/* Gives each loop its group. What lies between two in the interpreter's file is how one called. */
static void interleave(struct splice *splice, const struct location *first,
		       const struct location *last)
{
	frame_list *frames = splice->frames;
	bool has_python = false;

	for (const struct location *location = first; location <= last; location++) {
		size_t before = frames->len;

		if (!location->runs_python) {
			if (!has_python || !splice->rest.len || !is_interpreters(location))
				vec_push(frames, location->frame);
			continue;
		}
		if (!splice->cut.reason && !add_group(splice)) {
			mark_gap(splice, location);
			before = frames->len;
		}
		has_python |= frames->len > before;
		if (frames->len == before)
			vec_push(frames, location->frame);
	}
}

/*
 * With more groups than loops, or fewer, there is no telling which belongs where. Python's own
 * order is still true, so its frames stand together, in place of all from one loop to the other.
 */
static void add_unplaced(struct splice *splice, const struct location *first,
			 const struct location *last, bool lacks_groups)
{
	bool has_gap = !add_all_groups(splice) || lacks_groups;

	for (const struct location *location = first; location <= last; location++)
		has_gap |= !is_interpreters(location);
	if (has_gap)
		mark_gap(splice, last);
}

static void add_native(struct splice *splice, const struct location *from,
		       const struct location *to)
{
	for (; from < to; from++)
		vec_push(splice->frames, from->frame);
}

struct cut python_splice(struct processes *processes, const struct user_chain *chain,
			 const location_list *native, bool is_whole, frame_list *frames)
{
	struct splice splice = { processes, process_of(processes, chain->pid), chain, chain->python,
				 .frames = frames };
	const struct location *end = native->at + native->len, *first = end, *last = NULL;
	size_t loops = 0, groups = count_groups(chain->python);

	vec_for_each(location, native) {
		loops += location->runs_python;
		first = location->runs_python ? MIN(first, location) : first;
		last = location->runs_python ? location : last;
	}
	add_native(&splice, native->at, first);
	if (!last)
		return splice.cut;
	/* A loop that is the leaf has no group yet as it begins, and none any more as it ends. */
	if (is_whole && groups && groups != loops && !chain->python_is_cut)
		add_unplaced(&splice, first, last, groups + (first == native->at) < loops);
	else
		interleave(&splice, first, last);
	add_native(&splice, last + 1, end);
	/* Python knows its callers even where the native ones were lost. */
	if (!is_whole && splice.rest.len) {
		vec_push(frames, profile_marker(processes->profile, MARKER_CUT));
		add_all_groups(&splice);
	}
	return splice.cut;
}
