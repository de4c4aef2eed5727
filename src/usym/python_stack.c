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
	struct word_span rest;
	frame_list *frames;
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

static size_t count_loops(const location_list *native)
{
	size_t loops = 0;

	vec_for_each(location, native)
		loops += location->runs_python;
	return loops;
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

/* What lies between two groups in the interpreter's own file is how one called the other. */
static bool is_plumbing(const struct splice *splice, const struct location *location,
			size_t groups_added, size_t loops_left)
{
	return groups_added && loops_left && splice->rest.len && location->file &&
	       location->file->python;
}

static struct cut explain_gap(const struct python_build *build, const struct user_chain *chain)
{
	if (!build->layout.interpreters)
		return (struct cut){ CUT_UNKNOWN_PYTHON, build->version };
	return (struct cut){ chain->python_is_cut ? CUT_DEPTH : CUT_PYTHON, build->version };
}

struct cut python_splice(struct processes *processes, const struct user_chain *chain,
			 const location_list *native, bool is_whole, frame_list *frames)
{
	struct splice splice = { processes, process_of(processes, chain->pid), chain->python,
				 frames };
	size_t loops = count_loops(native), groups_added = 0;
	/* The innermost loop has no group yet as it begins, and none any more as it ends. */
	bool is_idle = is_whole && !chain->python_is_cut &&
		       loops == count_groups(chain->python) + 1 &&
		       (chain->python.len || splice.process->python.interpreters);
	struct cut cut = {};

	vec_for_each(location, native) {
		size_t before = frames->len;

		if (!location->runs_python) {
			if (!is_plumbing(&splice, location, groups_added, loops))
				vec_push(frames, location->frame);
			continue;
		}
		loops--;
		if (!is_idle && !cut.reason && !add_group(&splice)) {
			cut = explain_gap(location->file->python, chain);
			vec_push(frames, profile_marker(processes->profile, MARKER_CUT));
			before = frames->len;
		}
		is_idle = false;
		groups_added += frames->len > before;
		if (frames->len == before)
			vec_push(frames, location->frame);
	}
	return cut;
}
