// SPDX-License-Identifier: MIT
/* One search for each image, however many profiles it appears in, and one explanation. */
#include "debug.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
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
	vec_for_each(search, &debuginfo->searches) {
		vec_release(&(*search)->result.attempts);
		symtab_release(&(*search)->names);
		debug_file_free((*search)->result.file);
		debug_file_free((*search)->result.stripped);
	}
	debug_file_free(debuginfo->presumed);
	vec_release(&debuginfo->searches);
	vec_release(&debuginfo->folder_files);
	arena_release(&debuginfo->arena);
	free(debuginfo);
}

static const char *keep(struct debuginfo *debuginfo, const char *text)
{
	return text ? arena_text(&debuginfo->arena, text, strlen(text)) : NULL;
}

/* The id goes into paths and URLs, and may have come from someone else's capture. */
static bool has_sound_id(const struct search *search)
{
	const char *id = search->image.build_id;

	return id && *id && !id[strspn(id, "0123456789abcdef")];
}

void search_servers(struct search *search)
{
	if (!search->has_asked_servers && has_sound_id(search) && !search->result.file &&
	    search->debuginfo->options.uses_debuginfod)
		search_debuginfod(search);
	search->has_asked_servers = true;
}

static struct search *known_search(const struct debuginfo *debuginfo, const struct image *image,
				   bool is_for_names)
{
	vec_for_each(known, &debuginfo->searches) {
		if ((*known)->is_for_names == is_for_names &&
		    !text_compare((*known)->image.name, image->name) &&
		    !text_compare((*known)->image.build_id, image->build_id))
			return *known;
	}
	return NULL;
}

static struct search *new_search(struct debuginfo *debuginfo, const struct image *image)
{
	struct search *search = ARENA_NEW(&debuginfo->arena, struct search);

	search->debuginfo = debuginfo;
	search->image.kind = image->kind;
	search->image.name = keep(debuginfo, image->name);
	search->image.path = keep(debuginfo, image->path);
	search->image.build_id = keep(debuginfo, image->build_id);
	return *vec_push(&debuginfo->searches, search);
}

static struct search *search_for(struct debuginfo *debuginfo, const struct origin *origin,
				 const struct image *image)
{
	struct search *search = known_search(debuginfo, image, false);

	if (search)
		return search;
	search = new_search(debuginfo, image);
	search->release = keep(debuginfo, origin->kernel);
	search->architecture = keep(debuginfo, origin->architecture);
	if (has_sound_id(search))
		search_this_machine(search);
	search_servers(search);
	if (!search->result.file)
		search_explain(search);
	return search;
}

struct search *search_for_names(struct debuginfo *debuginfo, const struct image *image)
{
	struct search *search = known_search(debuginfo, image, true);

	if (search)
		return search;
	search = new_search(debuginfo, image);
	search->is_for_names = true;
	if (has_sound_id(search))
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

		/* A bad file deserves a word even when a good one makes up for it. */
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

static bool lists_image(const struct symtab *symtab, const char *module)
{
	vec_for_each(symbol, &symtab->symbols) {
		if (!text_compare(symbol->module, module))
			return true;
	}
	return false;
}

const char *debuginfo_presume_build(struct debuginfo *debuginfo, const struct image *image,
				    const struct symtab *symtab)
{
	const char *module = image->kind == IMAGE_KERNEL ? NULL : image->name;

	vec_for_each(path, &debuginfo->options.paths) {
		AUTO(debug_file_guard) struct debug_file *file = NULL;
		AUTO(error_guard) struct error *error = NULL;

		if (!image_has_file_name(image, *path))
			continue;
		error = debug_file_open(*path, &file);
		if (!error && lists_image(symtab, module) &&
		    !debug_file_has_layout(file, symtab, module))
			error = error_new("its functions do not lie as the symbol table says");
		if (!error) {
			debug_file_free(debuginfo->presumed);
			debuginfo->presumed = TAKE(file);
			return keep(debuginfo, debuginfo->presumed->build_id);
		}
		log_say(debuginfo->options.log, LOG_WARNING, "skipped %s: %s", *path, error->cause);
	}
	return NULL;
}

static void explain_gap(struct search *search, const struct frame *frame, bool was_located)
{
	if (search->gap_was_explained)
		return;
	search->gap_was_explained = true;
	log_say(search->debuginfo->options.log, LOG_NOTICE,
		"no lines for some frames of %s, such as %s+0x%x: %s %s", search->image.name,
		frame->function, frame->offset, search->result.file->path,
		was_located ? "has none for that code, which is assembly or was built without -g" :
			      "has no one function that fits; if names repeat, addresses tell them "
			      "apart (run as root, with kernel.kptr_restrict below 2)");
}

bool debuginfo_lines(struct debuginfo *debuginfo, const struct profile *profile,
		     const struct frame *frame, source_chain *chain)
{
	struct file_function function;
	struct debug_file *file;
	bool is_located;

	chain->len = 0;
	if (frame->image && frame->image->kind == IMAGE_USER && frame->address) {
		file = debuginfo_file(debuginfo, &profile->origin, frame->image);
		return file && debug_file_lines(
				       file, frame->address - (frame->flags & FRAME_RETURN), chain);
	}
	if (!frame->image || frame->image->kind == IMAGE_GENERATED || !frame->function ||
	    !(frame->flags & FRAME_HAS_OFFSET) || frame->flags & FRAME_UNCERTAIN)
		return false;
	file = debuginfo_file(debuginfo, &profile->origin, frame->image);
	if (!file)
		return false;
	is_located = debug_file_locate(file, frame, profile, &function);
	if (is_located) {
		bool follows_call = frame->offset && frame->flags & FRAME_RETURN;

		debug_file_lines(file, function.address + frame->offset - follows_call, chain);
	}
	if (!chain->len)
		explain_gap(search_for(debuginfo, &profile->origin, frame->image), frame,
			    is_located);
	return chain->len;
}
