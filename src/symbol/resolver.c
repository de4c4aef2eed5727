// SPDX-License-Identifier: MIT
/* From a mention to frames, for the running kernel or for another machine's symbol table. */
#include "debug.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct named {
	const struct symbol *symbol;
	struct named *namesake; /* the next one */
};

struct known_image {
	const char *name, *mentioned_id;
	const struct image *image;
	bool gets_no_lines; /* and the log has been told why */
};

struct resolver {
	struct debuginfo *debuginfo;
	struct profile *profile;
	bool is_live, has_landmark;
	struct symtab symtab;
	struct error *symtab_error; /* without the table, debug files still know names */
	struct hashset names; /* made on first use: addresses need none */
	VEC(struct known_image) images;
	struct arena arena;
};

static bool has_name(const void *named, const void *name)
{
	return !strcmp(((const struct named *)named)->symbol->name, name);
}

static void index_names(struct resolver *resolver)
{
	hashset_reserve(&resolver->names, resolver->symtab.symbols.len);
	vec_for_each(symbol, &resolver->symtab.symbols) {
		struct named *named = ARENA_NEW(&resolver->arena, struct named);
		uint64_t hash = hash_text(symbol->name);
		struct named *first = hashset_find(&resolver->names, hash, has_name, symbol->name);

		named->symbol = symbol;
		if (first) {
			named->namesake = first->namesake;
			first->namesake = named;
		} else {
			hashset_add(&resolver->names, hash, named);
		}
	}
}

static const struct named *first_named(struct resolver *resolver, const char *name)
{
	if (!resolver->names.count)
		index_names(resolver);
	return hashset_find(&resolver->names, hash_text(name), has_name, name);
}

struct error *resolver_new(const char *kallsyms, struct debuginfo *debuginfo,
			   struct profile *profile, struct resolver **made)
{
	AUTO(resolver_guard) struct resolver *resolver = NEW(struct resolver);
	AUTO_FREE char *live = text_format("%s/proc/kallsyms", debuginfo->options.root);

	*resolver = (struct resolver){ debuginfo, profile, .is_live = !kallsyms };
	if (kallsyms)
		TRY(kallsyms_read(kallsyms, &resolver->symtab));
	else
		resolver->symtab_error = kallsyms_read(live, &resolver->symtab);
	*made = TAKE(resolver);
	return NULL;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	symtab_release(&resolver->symtab);
	error_free(resolver->symtab_error);
	hashset_release(&resolver->names);
	vec_release(&resolver->images);
	arena_release(&resolver->arena);
	free(resolver);
}

static const struct image *identify(struct resolver *resolver, const char *name, const char *id)
{
	const struct debuginfo_options *options = &resolver->debuginfo->options;
	const char *module = strcmp(name, "vmlinux") ? name : NULL;
	struct image image = { module ? IMAGE_MODULE : IMAGE_KERNEL, name, .build_id = id }, live;

	if (!strcmp(name, "bpf") || text_starts(name, "__builtin__")) {
		image.kind = IMAGE_GENERATED;
	} else if (!id && resolver->is_live &&
		   image_of_running(options->root, module, &resolver->arena, &live)) {
		image = live;
	} else if (!id) {
		image.build_id =
			debuginfo_presume_build(resolver->debuginfo, &image, &resolver->symtab);
		if (image.build_id)
			log_say(options->log, LOG_NOTICE,
				"taking --debuginfo's %s on trust: there is no build id to compare",
				name);
	}
	return profile_image(resolver->profile, &image);
}

static const struct image *image_named(struct resolver *resolver, const char *name, const char *id)
{
	struct known_image image = {
		.name = profile_text(resolver->profile, name ?: "vmlinux"),
		.mentioned_id = profile_text(resolver->profile, id),
	};

	vec_for_each(known, &resolver->images) {
		if (known->name == image.name && known->mentioned_id == image.mentioned_id)
			return known->image;
	}
	image.image = identify(resolver, image.name, id);
	return vec_push(&resolver->images, image)->image;
}

static const struct frame *frame_in(struct resolver *resolver, const struct symbol *symbol,
				    uint32_t offset, const struct mention *mention)
{
	struct frame frame = {
		.address = symbol->address ? symbol->address + offset : 0,
		.image = image_named(resolver, symbol->module, mention->build_id),
		.function = symbol->name,
		.offset = offset,
		.size = symbol->size,
		.flags = FRAME_HAS_OFFSET | (mention->is_return ? FRAME_RETURN : 0),
	};

	return profile_frame(resolver->profile, &frame);
}

static struct error *find_address(struct resolver *resolver, const struct mention *mention,
				  frame_list *frames)
{
	const struct symbol *symbol =
		symtab_find(&resolver->symtab, mention->address - mention->is_return);
	const struct error *error = resolver->symtab_error;

	if (error)
		return error_remedy(error_new("%s", error->cause), "%s",
				    error->remedy ?: "Give a symbol table with --kallsyms.");
	if (!symbol)
		return error_remedy(error_new("0x%" PRIx64 " is in no function", mention->address),
				    "Addresses change at each boot: give --kallsyms a copy of "
				    "/proc/kallsyms from the same one.");
	vec_push(frames, frame_in(resolver, symbol, mention->address - symbol->address, mention));
	return NULL;
}

static bool could_mean(const struct mention *mention, const struct symbol *symbol, bool is_alone)
{
	if (mention->module && strcmp(mention->module, symbol->module ?: "vmlinux") != 0)
		return false;
	if (mention->size)
		return is_alone || mention->size == symbol->size;
	return mention->offset < symbol->size;
}

static bool is_in_debug_file(struct resolver *resolver, const struct frame *frame)
{
	struct debug_file *file =
		debuginfo_search(resolver->debuginfo, &resolver->profile->origin, frame->image)
			->file;
	struct file_function function;

	return file && debug_file_locate(file, frame, NULL, &function);
}

static struct error *find_function(struct resolver *resolver, const struct mention *mention,
				   frame_list *frames)
{
	const struct symbol unlisted = { .name = mention->function,
					 .module = mention->module,
					 .size = mention->size };
	const struct named *first = first_named(resolver, mention->function);
	size_t before = frames->len;
	const struct frame *frame;

	for (const struct named *named = first; named && !mention->build_id;
	     named = named->namesake) {
		if (could_mean(mention, named->symbol, !first->namesake))
			vec_push(frames,
				 frame_in(resolver, named->symbol, mention->offset, mention));
	}
	if (frames->len > before)
		return NULL;
	/* The table has one name for each function, and none for a module that is not loaded. */
	frame = frame_in(resolver, &unlisted, mention->offset, mention);
	if (mention->size || is_in_debug_file(resolver, frame)) {
		vec_push(frames, frame);
		return NULL;
	}
	if (resolver->symtab_error)
		return find_address(resolver, mention, frames);
	return error_remedy(error_new("%s has no function %s that reaches offset 0x%" PRIx32,
				      mention->module ?: "the kernel", mention->function,
				      mention->offset),
			    "Offsets are in hex. For a module that is not loaded, write "
			    "MODULE`FUNCTION+OFFSET and give its file to --debuginfo.");
}

struct error *resolver_find(struct resolver *resolver, const struct mention *mention,
			    frame_list *frames)
{
	return mention->function ? find_function(resolver, mention, frames) :
				   find_address(resolver, mention, frames);
}

static struct known_image *known_as(struct resolver *resolver, const struct image *image)
{
	struct known_image *known = resolver->images.at;

	while (known->image != image)
		known++;
	return known;
}

/* A function that every kernel has once, from which debug_file_locate() learns the slide. */
static void add_landmark(struct resolver *resolver)
{
	resolver->has_landmark = true;
	vec_for_each(symbol, &resolver->symtab.symbols) {
		if (!symbol->module && !strcmp(symbol->name, "schedule")) {
			frame_in(resolver, symbol, 0, &(struct mention){});
			return;
		}
	}
}

static bool has_other_size(struct resolver *resolver, const struct frame *frame, uint32_t size)
{
	struct debug_file *file =
		debuginfo_file(resolver->debuginfo, &resolver->profile->origin, frame->image);
	struct file_function function;

	return file && debug_file_locate(file, frame, resolver->profile, &function) &&
	       !debug_file_has_size(file, &function, size);
}

void resolver_lines(struct resolver *resolver, const struct mention *mention,
		    const struct frame *frame, source_chain *chain)
{
	const struct log *log = resolver->debuginfo->options.log;
	const struct image *image = frame->image;

	chain->len = 0;
	if (image->kind == IMAGE_GENERATED || known_as(resolver, image)->gets_no_lines)
		return;
	if (image->kind == IMAGE_KERNEL && !resolver->has_landmark)
		add_landmark(resolver);
	if (!image->build_id) {
		log_say(log, LOG_WARNING,
			"no lines for %s: it is not running here, so no file can be matched to it; "
			"give --debuginfo the file itself",
			image->name);
	} else if (mention->size && has_other_size(resolver, frame, mention->size)) {
		/* Functions whose sizes happen to agree may still have moved to other lines. */
		log_say(log, LOG_WARNING,
			"no lines for %s from here on: the size of %s shows that the text is from "
			"another build; give that build's files to --kallsyms and --debuginfo",
			image->name, frame->function);
	} else {
		debuginfo_lines(resolver->debuginfo, resolver->profile, frame, chain);
		return;
	}
	known_as(resolver, image)->gets_no_lines = true;
}
