// SPDX-License-Identifier: MIT
/* One search for each image, however many profiles it appears in, and one explanation. */
#include "internal.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct error *debuginfo_new(const struct debuginfo_options *options, struct debuginfo **debuginfo)
{
	vec_for_each(path, &options->paths) {
		if (access(*path, F_OK))
			return error_remedy(
				error_system(errno, "cannot find %s", *path),
				"Give --debuginfo a vmlinux, a module, a program or a folder.");
	}
	*debuginfo = NEW(struct debuginfo);
	(*debuginfo)->options = *options;
	return NULL;
}

void debuginfo_free(struct debuginfo *debuginfo)
{
	if (!debuginfo)
		return;
	vec_for_each(search, &debuginfo->searches)
		search_release(*search);
	debug_file_free(debuginfo->preopened);
	vec_release(&debuginfo->searches);
	vec_release(&debuginfo->folder_files);
	arena_release(&debuginfo->arena);
	free(debuginfo);
}

static void search_for_lines(struct search *search, const struct origin *origin)
{
	search->release = search_text(search, origin->kernel);
	search->architecture = search_text(search, origin->architecture);
	if (search_has_sound_id(search))
		search_this_machine(search);
	search_servers(search);
	if (!search->result.file)
		search_explain(search);
}

struct search *search_for(struct debuginfo *debuginfo, const struct origin *origin,
			  const struct image *image)
{
	enum search_goal goal = origin ? FIND_LINES : FIND_NAMES;
	struct search *search;

	vec_for_each(known, &debuginfo->searches) {
		if ((*known)->goal == goal && !text_compare((*known)->image.name, image->name) &&
		    !text_compare((*known)->image.build_id, image->build_id))
			return *known;
	}
	search = *vec_push(&debuginfo->searches, ARENA_NEW(&debuginfo->arena, struct search));
	*search = (struct search){ goal, debuginfo, .image.kind = image->kind };
	search->image.name = search_text(search, image->name);
	search->image.path = search_text(search, image->path);
	search->image.build_id = search_text(search, image->build_id);
	if (origin)
		search_for_lines(search, origin);
	else if (search_has_sound_id(search))
		search_given_paths(search);
	return search;
}

const struct debug_search *debuginfo_search(struct debuginfo *debuginfo,
					    const struct origin *origin, const struct image *image)
{
	return &search_for(debuginfo, origin, image)->result;
}

static void explain_search(struct search *search)
{
	const struct log *log = search->debuginfo->options.log;
	const struct debug_search *result = &search->result;

	search->was_explained = true;
	vec_for_each(attempt, &result->attempts) {
		bool is_bad =
			attempt->outcome >= DEBUG_FOREIGN && attempt->outcome <= DEBUG_DAMAGED;

		/* A bad file is reported even if a good one was found after it. */
		if (is_bad && result->file)
			log_say(log, LOG_NOTICE, "skipped %s: %s", attempt->path, attempt->detail);
		else
			log_say(log, LOG_DETAIL, "lines for %s: %s: %s", search->image.name,
				attempt->path, debug_outcome_name(attempt->outcome));
	}
	/* Most libraries come without lines, and nobody has lines for the vDSO. */
	if (!result->file && (search->image.kind != IMAGE_USER || search->image.path))
		log_say(log, search->image.kind == IMAGE_USER ? LOG_NOTICE : LOG_WARNING,
			"no lines for %s: %s; %s", search->image.name, result->reason,
			result->remedy);
}

struct debug_file *debuginfo_file(struct debuginfo *debuginfo, const struct origin *origin,
				  const struct image *image)
{
	struct search *search = search_for(debuginfo, origin, image);

	if (!search->was_explained)
		explain_search(search);
	return search->result.file;
}
