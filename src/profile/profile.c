// SPDX-License-Identifier: MIT
/* A profile's life, and the one copy that it keeps of each text, image, frame and stack. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

struct profile *profile_new(const struct origin *origin)
{
	struct profile *profile = NEW(struct profile);

	profile->origin = *origin;
	profile->origin.host = profile_text(profile, origin->host);
	profile->origin.kernel = profile_text(profile, origin->kernel);
	profile->origin.architecture = profile_text(profile, origin->architecture);
	profile->origin.command_line = profile_text(profile, origin->command_line);
	profile->origin.missing_hooks = profile_text(profile, origin->missing_hooks);
	profile->origin.shortened_by = profile_text(profile, origin->shortened_by);
	return profile;
}

void profile_drop_tables(struct profile *profile, role_set roles)
{
	size_t kept = 0;

	vec_for_each(table, &profile->tables) {
		if (roles & ROLE_BIT((*table)->spec.role)) {
			vec_release(&(*table)->rows);
			hashset_release(&(*table)->index);
		} else {
			profile->tables.at[kept++] = *table;
		}
	}
	profile->tables.len = kept;
}

const struct table *profile_table(const struct profile *profile, enum table_role role)
{
	vec_for_each(table, &profile->tables) {
		if ((*table)->spec.role == role)
			return *table;
	}
	return NULL;
}

role_set profile_roles(const struct profile *profile)
{
	role_set roles = 0;

	vec_for_each(table, &profile->tables)
		roles |= ROLE_BIT((*table)->spec.role);
	return roles;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	profile_drop_tables(profile, ~0U);
	vec_release(&profile->tables);
	vec_release(&profile->frames);
	vec_release(&profile->images);
	hashset_release(&profile->text_index);
	hashset_release(&profile->image_index);
	hashset_release(&profile->frame_index);
	hashset_release(&profile->stack_index);
	arena_release(&profile->arena);
	free(profile);
}

void profiles_release(profile_list *profiles)
{
	vec_for_each(profile, profiles)
		profile_free(*profile);
	vec_release(profiles);
}

struct table *profile_add_table(struct profile *profile, const struct table_spec *spec)
{
	struct table *table = ARENA_NEW(&profile->arena, struct table);

	table->profile = profile;
	table->spec = *spec;
	table->spec.event = profile_text(profile, spec->event);
	table->spec.name = profile_text(profile, spec->name);
	for (size_t i = 0; i < spec->schema.count; i++) {
		table->spec.key_names[i] = profile_text(profile, spec->key_names[i]);
		table->stack_keys |= (key_info(spec->schema.kinds[i])->type == CELL_STACK) << i;
	}
	vec_push(&profile->tables, table);
	return table;
}

static bool same_text(const void *item, const void *key)
{
	return !strcmp(item, key);
}

const char *profile_text(struct profile *profile, const char *text)
{
	uint64_t hash = hash_text(text);
	char *own;

	if (!text)
		return NULL;
	own = hashset_find(&profile->text_index, hash, same_text, text);
	if (!own) {
		own = arena_text(&profile->arena, text, strlen(text));
		hashset_add(&profile->text_index, hash, own);
	}
	return own;
}

static bool same_image(const void *item, const void *key)
{
	const struct image *a = item, *b = key;

	if (a == b)
		return true;
	if (!a || !b || a->kind != b->kind || text_compare(a->name, b->name) ||
	    text_compare(a->path, b->path) || text_compare(a->build_id, b->build_id) ||
	    a->section_count != b->section_count)
		return false;
	for (size_t i = 0; i < a->section_count; i++) {
		if (a->sections[i].address != b->sections[i].address)
			return false;
	}
	return true;
}

static uint64_t hash_image(const struct image *image)
{
	return image ? hash_mix(hash_text(image->name), hash_text(image->build_id)) : 0;
}

static const struct section *copy_sections(struct profile *profile, const struct image *image)
{
	struct section *own =
		arena_copy(&profile->arena, image->sections, image->section_count * sizeof(*own));

	for (size_t i = 0; i < image->section_count; i++)
		own[i].name = profile_text(profile, own[i].name);
	return own;
}

const struct image *profile_image(struct profile *profile, const struct image *image)
{
	struct image *own;
	uint64_t hash;

	if (!image)
		return NULL;
	hash = hash_image(image);
	own = hashset_find(&profile->image_index, hash, same_image, image);
	if (own)
		return own;

	own = arena_copy(&profile->arena, image, sizeof(*image));
	own->name = profile_text(profile, image->name);
	own->path = profile_text(profile, image->path);
	own->build_id = profile_text(profile, image->build_id);
	own->sections = copy_sections(profile, image);
	hashset_add(&profile->image_index, hash, own);
	vec_push(&profile->images, own);
	return own;
}

bool same_frame(const void *item, const void *key)
{
	const struct frame *a = item, *b = key;

	return a->address == b->address && a->line == b->line && a->offset == b->offset &&
	       a->size == b->size && a->flags == b->flags &&
	       !text_compare(a->function, b->function) && !text_compare(a->file, b->file) &&
	       same_image(a->image, b->image);
}

/* By contents and not by pointers, so that a frame that is known takes one search. */
static uint64_t hash_frame(const struct frame *frame)
{
	uint64_t hash = hash_mix((uint64_t)frame->line << 32 | frame->offset, frame->address);

	hash = hash_mix(hash, hash_image(frame->image));
	return hash_mix(hash, hash_text(frame->function));
}

const struct frame *profile_frame(struct profile *profile, const struct frame *frame)
{
	uint64_t hash = hash_frame(frame);
	struct frame *own = hashset_find(&profile->frame_index, hash, same_frame, frame);

	if (own)
		return own;
	own = arena_copy(&profile->arena, frame, sizeof(*frame));
	own->function = profile_text(profile, frame->function);
	own->file = profile_text(profile, frame->file);
	own->image = profile_image(profile, frame->image);
	own->id = profile->frames.len;
	hashset_add(&profile->frame_index, hash, own);
	vec_push(&profile->frames, own);
	return own;
}

/* Each step fetches what the next will read, for a whole batch, so that the cache misses overlap. */
void profile_find_frames(const struct profile *profile, const struct frame *frames, size_t count,
			 const struct frame **found)
{
	const struct hashset *index = &profile->frame_index;
	uint64_t hashes[32];

	for (size_t size; count; count -= size, frames += size, found += size) {
		size = MIN(count, ARRAY_SIZE(hashes));
		for (size_t i = 0; i < size; i++)
			hashset_prefetch(index, hashes[i] = hash_frame(&frames[i]));
		for (size_t i = 0; i < size; i++) {
			found[i] = hashset_find(index, hashes[i], NULL, NULL);
			if (found[i]) {
				__builtin_prefetch(found[i]);
				__builtin_prefetch(found[i] + 1); /* its name, as a rule */
			}
		}
		for (size_t i = 0; i < size; i++) {
			if (found[i] && !same_frame(found[i], &frames[i]))
				found[i] = hashset_find(index, hashes[i], same_frame, &frames[i]);
		}
	}
}

const struct frame *profile_marker(struct profile *profile, const char *label)
{
	return profile_frame(profile, &(struct frame){ .function = label, .flags = FRAME_MARKER });
}

struct stack_key {
	const struct frame *const *frames;
	size_t depth, size;
};

static bool same_stack(const void *item, const void *key)
{
	const struct stack *stack = item;
	const struct stack_key *wanted = key;

	return stack->depth == wanted->depth &&
	       (!wanted->size || !memcmp(stack->frames, wanted->frames, wanted->size));
}

const struct stack *intern_stack(struct profile *profile, const struct frame *const *frames,
				 size_t depth, uint64_t hash)
{
	struct stack_key key = { frames, depth, depth * sizeof(const struct frame *) };
	struct stack *own = hashset_find(&profile->stack_index, hash, same_stack, &key);

	if (own)
		return own;
	own = arena_alloc(&profile->arena, sizeof(*own) + key.size);
	own->depth = depth;
	own->id = profile->stack_index.count + 1;
	if (depth)
		memcpy(own->frames, frames, key.size);
	hashset_add(&profile->stack_index, hash, own);
	return own;
}

const struct stack *profile_stack(struct profile *profile, const struct frame *const *frames,
				  size_t depth)
{
	return intern_stack(profile, frames, depth, hash_stack(frames, depth));
}
