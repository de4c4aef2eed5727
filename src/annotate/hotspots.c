// SPDX-License-Identifier: MIT
/* Which instruction each row was at, and which functions those add up to. */
#include "internal.h"

/* In order of preference. A sample in user mode has only a marker in the kernel's keys. */
static const enum key_kind address_keys[] = { KEY_ADDR, KEY_STACK, KEY_LINE, KEY_UADDR,
					      KEY_USTACK };

bool table_has_addresses(const struct table *table)
{
	enum measure measure = table->spec.measure;

	if (measure != MEASURE_SAMPLES && measure != MEASURE_TIME && measure != MEASURE_COUNT)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(address_keys); i++) {
		if (schema_find(&table->spec.schema, address_keys[i]) >= 0)
			return true;
	}
	return false;
}

/* A wait belongs to the call that led to the scheduler. */
static const struct frame *leaf_of_stack(const struct stack *stack, bool is_wait)
{
	size_t i = is_wait ? context_scheduler_depth(stack->frames, stack->depth) : 0;

	while (i < stack->depth && stack->frames[i]->flags & FRAME_INLINED)
		i++;
	return i < stack->depth ? stack->frames[i] : NULL;
}

static const struct frame *leaf_of_row(const struct table *table, const struct row *row)
{
	for (size_t i = 0; i < ARRAY_SIZE(address_keys); i++) {
		enum key_kind kind = address_keys[i];
		int position = schema_find(&table->spec.schema, kind);
		bool is_wait = kind == KEY_STACK && table->spec.measure == MEASURE_TIME;
		const struct frame *leaf;

		if (position < 0)
			continue;
		leaf = key_info(kind)->type == CELL_STACK ?
			       leaf_of_stack(row->key[position].stack, is_wait) :
			       row->key[position].frame;
		if (leaf && !(leaf->flags & FRAME_MARKER))
			return leaf;
	}
	return NULL;
}

/* Not by address, so that one build's samples add up across loads, boots and hosts. */
static int compare_functions(const struct frame *a, const struct frame *b)
{
	ORDER_BY(text_compare(a->image->name, b->image->name));
	ORDER_BY(text_compare(a->function, b->function));
	ORDER_BY(text_compare(a->image->build_id, b->image->build_id));
	return COMPARE(a->size, b->size);
}

static bool holds_frame(const void *hotspot, const void *frame)
{
	return !compare_functions(((const struct hotspot *)hotspot)->frame, frame);
}

void hotspot_add(struct hotspot *hotspot, struct hit *hit)
{
	hotspot->frame = hit->frame;
	hotspot->count += hit->count;
	hotspot->weight += hit->weight;
	vec_push(&hotspot->hits, hit);
}

int hotspot_compare(const struct hotspot *a, const struct hotspot *b)
{
	ORDER_BY(COMPARE(b->weight, a->weight));
	return compare_functions(a->frame, b->frame);
}

static int heavier_first(const void *first, const void *second)
{
	return hotspot_compare(*(struct hotspot *const *)first, *(struct hotspot *const *)second);
}

static void group_by_function(struct hotspots *hotspots, struct hit *hits, size_t count)
{
	AUTO(hashset_release) struct hashset index = {};

	for (struct hit *hit = hits; hit < hits + count; hit++) {
		struct hotspot *hotspot;
		uint64_t hash;

		if (!hit->frame)
			continue;
		hash = hash_text(hit->frame->function);
		hotspot = hashset_find(&index, hash, holds_frame, hit->frame);
		if (!hotspot) {
			hotspot = ARENA_NEW(&hotspots->arena, struct hotspot);
			hashset_add(&index, hash, hotspot);
			vec_push(&hotspots->functions, hotspot);
		}
		hotspot_add(hotspot, hit);
	}
	vec_sort(&hotspots->functions, heavier_first);
}

void hotspots_find(const struct table *table, struct hotspots *hotspots)
{
	size_t frame_count = table->profile->frames.len;
	struct hit *hits = arena_alloc(&hotspots->arena, (frame_count + 1) * sizeof(*hits));
	bool has_periods = table->spec.measure != MEASURE_COUNT && table->totals.sum > 0;

	hotspots->weight = has_periods ? table_weight(table) : (double)table_samples(table);
	vec_for_each(row, &table->rows) {
		const struct frame *leaf = leaf_of_row(table, *row);
		const struct totals *totals = &(*row)->totals;
		bool is_named = leaf && leaf->function && !(leaf->flags & FRAME_UNCERTAIN);
		struct hit *hit;

		if (!is_named || !leaf->image || !(leaf->flags & FRAME_HAS_OFFSET)) {
			hotspots->unplaced += totals->count;
			hotspots->lacks_offsets |= is_named;
			continue;
		}
		hit = &hits[leaf->id];
		hit->frame = leaf;
		hit->offset = leaf->offset - (leaf->offset && leaf->flags & FRAME_RETURN);
		hit->count += totals->count;
		hit->weight += has_periods ? (double)totals->sum : (double)totals->count;
	}
	group_by_function(hotspots, hits, frame_count);
}

void hotspots_release(struct hotspots *hotspots)
{
	vec_for_each(hotspot, &hotspots->functions)
		vec_release(&(*hotspot)->hits);
	vec_release(&hotspots->functions);
	arena_release(&hotspots->arena);
}
