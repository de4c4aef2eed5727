// SPDX-License-Identifier: MIT
/* Names for stripped programs, from --debuginfo and --debuginfod: during a run, or after it. */
#include "internal.h"

struct name_rewrite {
	struct debuginfo *debuginfo;
	struct arena arena;
};

static bool has_places(const struct debuginfo *debuginfo)
{
	return debuginfo->options.paths.len || debuginfo->options.uses_debuginfod;
}

/* Most programs have no file among those given. Only one with this program's name is reported. */
static void explain_mismatch(struct search *search)
{
	vec_for_each(attempt, &search->result.attempts) {
		if (attempt->detail && image_has_file_name(&search->image, attempt->path))
			log_say(search->debuginfo->options.log, LOG_NOTICE,
				"no names for %s: %s: %s (%s)", search->image.name, attempt->path,
				debug_outcome_name(attempt->outcome), attempt->detail);
	}
}

static const struct symbol *find_symbol(struct search *search, uint64_t address)
{
	struct debug_file *file = search->result.file;

	if (!file && !search->was_explained)
		explain_mismatch(search);
	search->was_explained = true;
	if (file && !file->functions.symbols.len) {
		functions_add(&file->functions, file->elf, SHT_SYMTAB);
		functions_finish(&file->functions);
	}
	return file ? symtab_find(&file->functions, address) : NULL;
}

const struct symbol *debuginfo_symbol(struct debuginfo *debuginfo, const struct image *image,
				      uint64_t address)
{
	return has_places(debuginfo) ? find_symbol(search_for(debuginfo, NULL, image), address) :
				       NULL;
}

static const struct symbol *missing_symbol(struct debuginfo *debuginfo, const struct frame *frame)
{
	struct search *search;

	/* Without a path it is the vDSO, or a file that could not be read. */
	if (frame->function || !frame->address || !frame->image ||
	    frame->image->kind != IMAGE_USER || !frame->image->path)
		return NULL;
	search = search_for(debuginfo, NULL, frame->image);
	search_servers(search);
	return find_symbol(search, frame->address - (frame->flags & FRAME_RETURN));
}

static void add_name(void *context, enum key_kind kind, const struct frame *frame,
		     struct profile *to, frame_list *out)
{
	struct name_rewrite *rewrite = context;
	const struct symbol *symbol = missing_symbol(rewrite->debuginfo, frame);
	struct frame named = *frame;

	if (symbol) {
		frame_set_symbol(&named, symbol);
		named.function = symbol_demangle(symbol->name, &rewrite->arena);
		named = frame_reduce(&named, key_info(kind)->detail);
	}
	vec_push(out, profile_frame(to, &named));
}

static bool gains_names(const struct profile *profile, struct debuginfo *debuginfo)
{
	vec_for_each(frame, &profile->frames) {
		if (missing_symbol(debuginfo, *frame))
			return true;
	}
	return false;
}

struct profile *profile_add_names(const struct profile *from, struct debuginfo *debuginfo)
{
	struct name_rewrite rewrite = { .debuginfo = debuginfo };
	struct profile *to;

	if (!has_places(debuginfo) || !gains_names(from, debuginfo))
		return NULL;
	to = profile_rewrite_by_key(from, add_name, &rewrite);
	arena_release(&rewrite.arena);
	return to;
}
