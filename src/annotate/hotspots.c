// SPDX-License-Identifier: MIT
/* Which instruction each row was at, and which functions those add up to. */
#include "internal.h"

bool table_has_addresses(const struct table *table)
{
	enum measure measure = table->spec.measure;

	return (measure == MEASURE_SAMPLES || measure == MEASURE_TIME ||
		measure == MEASURE_COUNT) &&
	       schema_has_leaves(&table->spec.schema);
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
		const struct frame *leaf = row_leaf(&table->spec, (*row)->key);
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
