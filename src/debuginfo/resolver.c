// SPDX-License-Identifier: MIT
/* From a symbol reference to frames, for the running kernel or for another machine's symbol table. */
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct named {
	const struct symbol *symbol;
	struct named *namesake; /* the next one */
};

struct known_image {
	const char *name, *given_id;
	const struct image *image;
	bool is_listed; /* in the symbol table */
	bool gets_no_lines; /* and the log has been told why */
};

struct resolver {
	struct debuginfo *debuginfo;
	struct profile *profile;
	bool is_live, has_anchor;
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

/* Names come in order of address, so a line that the table repeats follows its twin. */
static void index_name(struct resolver *resolver, const struct symbol *symbol)
{
	uint64_t hash = hash_text(symbol->name);
	struct named *first = hashset_find(&resolver->names, hash, has_name, symbol->name);
	struct named *named = ARENA_NEW(&resolver->arena, struct named);

	named->symbol = symbol;
	if (!first) {
		hashset_add(&resolver->names, hash, named);
	} else if ((first->namesake ?: first)->symbol->address != symbol->address) {
		named->namesake = first->namesake;
		first->namesake = named;
	}
}

/* A trace may use any of a function's names. */
static void index_names(struct resolver *resolver)
{
	const struct symtab *symtab = &resolver->symtab;
	size_t next = 0;

	hashset_reserve(&resolver->names, symtab->symbols.len);
	vec_for_each(symbol, &symtab->symbols) {
		while (next < symtab->aliases.len &&
		       symtab->aliases.at[next].address == symbol->address)
			index_name(resolver, &symtab->aliases.at[next++]);
		index_name(resolver, symbol);
	}
}

static const struct named *first_named(struct resolver *resolver, const char *name)
{
	if (!resolver->names.count && resolver->symtab.symbols.len)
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

static bool lists_image(const struct symtab *symtab, const char *name)
{
	vec_for_each(symbol, &symtab->symbols) {
		if (!strcmp(symbol->module ?: "vmlinux", name))
			return true;
	}
	return false;
}

/* For code whose build id nobody knows: that of a file in the options which fits it, or NULL. */
static const char *guess_build_id(struct resolver *resolver, const struct image *image)
{
	const char *module = image->kind == IMAGE_KERNEL ? NULL : image->name;
	struct debuginfo *debuginfo = resolver->debuginfo;

	vec_for_each(path, &debuginfo->options.paths) {
		AUTO(debug_file_guard) struct debug_file *file = NULL;
		AUTO(error_guard) struct error *error = NULL;

		if (!image_has_file_name(image, *path))
			continue;
		error = debug_file_open(*path, &file);
		if (!error && lists_image(&resolver->symtab, image->name) &&
		    !debug_file_has_layout(file, &resolver->symtab, module))
			error = error_new("its functions do not lie as the symbol table says");
		if (!error) {
			debug_file_free(debuginfo->preopened);
			debuginfo->preopened = TAKE(file);
			return debuginfo->preopened->build_id;
		}
		log_say(debuginfo->options.log, LOG_WARNING, "skipped %s: %s", *path, error->cause);
	}
	return NULL;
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
		image.build_id = guess_build_id(resolver, &image);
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
		.given_id = profile_text(resolver->profile, id),
	};

	vec_for_each(known, &resolver->images) {
		if (known->name == image.name && known->given_id == image.given_id)
			return known->image;
	}
	image.image = identify(resolver, image.name, id);
	image.is_listed = lists_image(&resolver->symtab, image.name);
	return vec_push(&resolver->images, image)->image;
}

static struct known_image *known_as(struct resolver *resolver, const struct image *image)
{
	struct known_image *known = resolver->images.at;

	while (known->image != image)
		known++;
	return known;
}

static const struct frame *frame_in(struct resolver *resolver, const struct symbol *symbol,
				    uint32_t offset, const struct symref *symref)
{
	struct frame frame = {
		.address = symbol->address ? symbol->address + offset : 0,
		.image = image_named(resolver, symbol->module, symref->build_id),
		.function = symbol->name,
		.offset = offset,
		.size = symbol->size,
		.flags = FRAME_HAS_OFFSET | (symref->is_return ? FRAME_RETURN : 0),
	};

	return profile_frame(resolver->profile, &frame);
}

static struct error *find_address(struct resolver *resolver, const struct symref *symref,
				  frame_list *frames)
{
	const struct symbol *symbol =
		symtab_find(&resolver->symtab, symref->address - symref->is_return);
	const struct error *error = resolver->symtab_error;

	if (error)
		return error_remedy(error_new("%s", error->cause), "%s",
				    error->remedy ?: "Give a symbol table with --kallsyms.");
	if (!symbol)
		return error_remedy(error_new("0x%" PRIx64 " is in no function", symref->address),
				    "Addresses change at each boot: give --kallsyms a copy of "
				    "/proc/kallsyms from the same one.");
	vec_push(frames, frame_in(resolver, symbol, symref->address - symbol->address, symref));
	return NULL;
}

/* The table cannot tell where a module's last function ends, and takes the end of its page. */
static bool may_reach(const struct symbol *symbol, uint32_t offset)
{
	return offset <= symbol->size ||
	       (symbol->module && (symbol->address + symbol->size) % SMALLEST_PAGE == 0);
}

static bool could_mean(const struct symref *symref, const struct symbol *symbol, bool is_alone)
{
	if (symref->module && strcmp(symref->module, symbol->module ?: "vmlinux") != 0)
		return false;
	if (!symref->size)
		return symref->offset < symbol->size;
	return symref->size == symbol->size || (is_alone && may_reach(symbol, symref->offset));
}

/* Returns how many functions of the table could be meant. `frames` may be NULL. */
static size_t find_listed(struct resolver *resolver, const struct symref *symref,
			  frame_list *frames)
{
	const struct named *first = first_named(resolver, symref->function);
	size_t count = 0;

	for (const struct named *named = first; named; named = named->namesake) {
		if (!could_mean(symref, named->symbol, !first->namesake))
			continue;
		count++;
		if (frames)
			vec_push(frames, frame_in(resolver, named->symbol, symref->offset, symref));
	}
	return count;
}

static struct debug_file *file_of(struct resolver *resolver, const struct frame *frame)
{
	return debuginfo_search(resolver->debuginfo, &resolver->profile->origin, frame->image)
		->file;
}

/* Functions whose sizes happen to agree may still have moved to other lines. */
static void check_build(struct resolver *resolver, const struct frame *frame, uint32_t size)
{
	struct known_image *known = known_as(resolver, frame->image);
	struct debug_file *file = size && !known->gets_no_lines ? file_of(resolver, frame) : NULL;
	struct file_function function;

	if (!file || !debug_file_locate(file, frame, resolver->profile, &function) ||
	    debug_file_has_size(file, &function, size))
		return;
	known->gets_no_lines = true;
	log_say(resolver->debuginfo->options.log, LOG_WARNING,
		"no lines for %s from here on: the size of %s shows that the text is from "
		"another build; give that build's files to --kallsyms and --debuginfo",
		frame->image->name, frame->function);
}

static bool is_in_debug_file(struct resolver *resolver, const struct frame *frame)
{
	struct debug_file *file = file_of(resolver, frame);
	struct file_function function;

	/* The kernel's size takes in the padding after a function. */
	return file && debug_file_locate(file, frame, NULL, &function) &&
	       (frame->offset <= function.size ||
		debug_file_has_size(file, &function, frame->size));
}

/* A trace is taken at its word about code that nothing here describes. */
static bool is_beyond_checking(struct resolver *resolver, const struct symref *symref,
			       const struct frame *frame)
{
	return symref->is_in_text && symref->size && !file_of(resolver, frame) &&
	       (symref->build_id || !known_as(resolver, frame->image)->is_listed);
}

static struct error *no_such_function(const struct symref *symref)
{
	return error_remedy(
		error_new("%s has no function %s that reaches offset 0x%" PRIx32,
			  symref->module ?: "the kernel", symref->function, symref->offset),
		"Offsets are in hex. For another kernel, give its table to --kallsyms. For a module "
		"that is not loaded, write MODULE`FUNCTION+OFFSET and give its file to --debuginfo.");
}

/* The table has nothing for a module that is not loaded, and no address for another build. */
static struct error *find_unlisted(struct resolver *resolver, const struct symref *symref,
				   frame_list *frames)
{
	const struct symbol unlisted = { .name = symref->function,
					 .module = symref->module,
					 .size = symref->size };
	const struct frame *frame = frame_in(resolver, &unlisted, symref->offset, symref);

	if (is_in_debug_file(resolver, frame) || is_beyond_checking(resolver, symref, frame) ||
	    find_listed(resolver, symref, NULL)) {
		vec_push(frames, frame);
		return NULL;
	}
	check_build(resolver, frame, symref->size);
	return resolver->symtab_error ? find_address(resolver, symref, frames) :
					no_such_function(symref);
}

struct error *resolver_find(struct resolver *resolver, const struct symref *symref,
			    frame_list *frames)
{
	if (!symref->function)
		return find_address(resolver, symref, frames);
	if (symref->size && symref->offset > symref->size)
		return error_remedy(error_new("offset 0x%" PRIx32
					      " is beyond %s, whose size is given as 0x%" PRIx32,
					      symref->offset, symref->function, symref->size),
				    "The form is FUNCTION+OFFSET/SIZE, both in hex.");
	if (!symref->build_id && find_listed(resolver, symref, frames))
		return NULL;
	return find_unlisted(resolver, symref, frames);
}

/* A function that every kernel has once, from which debug_file_locate() learns the slide. */
static void add_anchor(struct resolver *resolver)
{
	resolver->has_anchor = true;
	vec_for_each(symbol, &resolver->symtab.symbols) {
		if (!symbol->module && !strcmp(symbol->name, "schedule")) {
			frame_in(resolver, symbol, 0, &(struct symref){});
			return;
		}
	}
}

void resolver_lines(struct resolver *resolver, const struct symref *symref,
		    const struct frame *frame, source_chain *chain)
{
	const struct log *log = resolver->debuginfo->options.log;
	const struct image *image = frame->image;

	chain->len = 0;
	if (image->kind == IMAGE_GENERATED || known_as(resolver, image)->gets_no_lines)
		return;
	if (image->kind == IMAGE_KERNEL && !resolver->has_anchor)
		add_anchor(resolver);
	if (!image->build_id) {
		log_say(log, LOG_WARNING,
			"no lines for %s: it is not running here, so no file can be matched to it; "
			"give --debuginfo the file itself",
			image->name);
		known_as(resolver, image)->gets_no_lines = true;
	}
	check_build(resolver, frame, symref->size);
	if (!known_as(resolver, image)->gets_no_lines)
		debuginfo_lines(resolver->debuginfo, resolver->profile, frame, chain);
}
