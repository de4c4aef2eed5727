// SPDX-License-Identifier: MIT
/* Names for generated code whose perf map came after its samples, as Java's does at exit. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

static struct nameless *nameless_at(const struct processes *processes, const struct frame *frame)
{
	return hashset_get(&processes->nameless_by_address,
			   frame->address << 1 | (frame->flags & FRAME_RETURN));
}

void nameless_add(struct processes *processes, struct user_file *file, const struct frame *frame)
{
	struct nameless *nameless = nameless_at(processes, frame);
	bool is_return = frame->flags & FRAME_RETURN;

	if (nameless) {
		nameless->file = nameless->file == file ? file : NULL;
		return;
	}
	nameless = *vec_push(&processes->nameless, NEW(struct nameless));
	*nameless = (struct nameless){ frame->address, is_return, file,
				       .advice = runtime_naming_advice(file) };
	hashset_put(&processes->nameless_by_address, frame->address << 1 | is_return, nameless);
}

static const struct symbol *late_symbol(const struct nameless *nameless)
{
	return nameless->file ?
		       perf_map_find(nameless->file, nameless->address - nameless->is_return) :
		       NULL;
}

static void add_name(void *processes, enum key_kind kind, const struct frame *frame,
		     struct profile *to, frame_list *out)
{
	bool is_candidate =
		!frame->function && frame->image && frame->image->kind == IMAGE_GENERATED;
	const struct nameless *nameless = is_candidate ? nameless_at(processes, frame) : NULL;
	const struct symbol *symbol = nameless ? late_symbol(nameless) : NULL;
	struct frame named = *frame;

	if (symbol) {
		frame_set_symbol(&named, symbol);
		named = frame_reduce(&named, key_info(kind)->detail);
	}
	vec_push(out, profile_frame(to, &named));
}

static bool gains_names(struct processes *processes)
{
	bool gains = false;

	vec_for_each(each, &processes->nameless) {
		struct nameless *nameless = *each;

		if (!nameless->file)
			continue;
		perf_map_refresh(nameless->file);
		nameless->advice = runtime_naming_advice(nameless->file);
		gains |= nameless->file->map_has_changed && !nameless->is_named &&
			 late_symbol(nameless);
	}
	vec_for_each(file, &processes->files)
		(*file)->map_has_changed = false;
	return gains;
}

struct profile *processes_name_late(struct processes *processes)
{
	struct profile *named;

	if (!gains_names(processes))
		return NULL;
	named = profile_rewrite_by_key(processes->profile, add_name, processes);
	/* Some frames are in no row, and serve to tell the kernel's namesakes apart. */
	vec_for_each(frame, &processes->profile->frames) {
		if ((*frame)->function)
			profile_frame(named, *frame);
	}
	vec_for_each(nameless, &processes->nameless)
		(*nameless)->is_named = late_symbol(*nameless);
	return named;
}

void nameless_sweep(struct processes *processes)
{
	vec_for_each(each, &processes->nameless) {
		if ((*each)->file && !(*each)->file->is_in_use)
			(*each)->file = NULL;
	}
}

void nameless_explain(struct processes *processes)
{
	vec_for_each(each, &processes->nameless) {
		const char *advice = (*each)->advice;

		vec_for_each(given, &processes->advice_given)
			advice = advice == *given ? NULL : advice;
		if (advice)
			log_say(processes->log, LOG_NOTICE, "%s",
				*vec_push(&processes->advice_given, advice));
	}
}

void nameless_clear(struct processes *processes)
{
	vec_for_each(nameless, &processes->nameless)
		free(*nameless);
	vec_release(&processes->nameless);
	hashset_release(&processes->nameless_by_address);
}
