// SPDX-License-Identifier: MIT
/*
 * A part is what one key adds to a path: a value, or a stack from its outermost frame.
 *
 *   labels  [name, hue, hue off the CPU, what to say beside the name, what a marker means or null]
 *   places  [label, line or -1]. The first two are [none] and [hidden], which the page puts in
 *   parts   one run of numbers. For each part: how many places it shares with the one before,
 *           how many follow, its nearness, and those that follow
 *
 * Parts are sorted, so that most of each is shared.
 */
#include "html.h"

#include <string.h>

struct page_place {
	uint32_t id, label;
	int32_t line;
};

static uint32_t add_place(struct page_parts *parts, const struct label *label, int32_t line)
{
	uint64_t key = (uint64_t)label->id << 32 | (uint32_t)line;
	struct page_place *place = hashset_get(&parts->place_index, key);

	if (!place) {
		place = ARENA_NEW(&parts->arena, struct page_place);
		*place = (struct page_place){ parts->places.len, label->id, line };
		hashset_put(&parts->place_index, key, place);
		vec_push(&parts->places, place);
	}
	return place->id;
}

static uint32_t shared_depth(const struct page_part *a, const struct page_part *b)
{
	uint32_t depth = 0;

	while (depth < a->depth && depth < b->depth && a->places[depth] == b->places[depth])
		depth++;
	return depth;
}

static int compare_parts(const void *first, const void *second)
{
	const struct page_part *a = *(const struct page_part *const *)first,
			       *b = *(const struct page_part *const *)second;
	uint32_t shared = shared_depth(a, b);

	if (shared < a->depth && shared < b->depth)
		return COMPARE(a->places[shared], b->places[shared]);
	ORDER_BY(COMPARE(a->depth, b->depth));
	return COMPARE(a->nearness, b->nearness);
}

static bool same_part(const void *item, const void *key)
{
	return !compare_parts(&item, &key);
}

/* Of the places in `scratch`. */
static const struct page_part *intern_part(struct page_parts *parts, enum nearness nearness)
{
	struct page_part wanted = { 0, nearness, parts->scratch.len, parts->scratch.at }, *part;
	size_t size = wanted.depth * sizeof(*wanted.places);
	uint64_t hash = size ? hash_bytes(wanted.places, size) : 0;

	part = hashset_find(&parts->index, hash, same_part, &wanted);
	if (part)
		return part;
	wanted.places = size ? arena_copy(&parts->arena, wanted.places, size) : NULL;
	part = arena_copy(&parts->arena, &wanted, sizeof(wanted));
	hashset_add(&parts->index, hash, part);
	vec_push(&parts->all, part);
	return part;
}

static const struct page_part *add_part(struct page_parts *parts, const struct profile *profile,
					const struct step *steps, size_t count,
					const struct report_options *options)
{
	const struct frame *real = NULL;

	parts->scratch.len = 0;
	for (const struct step *step = steps; step < steps + count; step++) {
		const struct label *label = label_of(&parts->labels, step);
		int32_t line = NO_LINE;

		if (key_info(label->kind)->type == CELL_FRAME) {
			if (!real || !(step->cell.frame->flags & FRAME_INLINED))
				real = step->cell.frame;
			line = page_lines_add(&parts->lines, profile, step, real, options);
		}
		vec_push(&parts->scratch, add_place(parts, label, line));
	}
	return intern_part(parts, count ? step_nearness(&steps[count - 1]) : NEAR_NO_CODE);
}

void page_parts_open(struct page_parts *parts)
{
	*parts = (struct page_parts){};
	add_place(parts, labels_marker(&parts->labels, MARKER_NONE), NO_LINE);
	add_place(parts, labels_marker(&parts->labels, MARKER_HIDDEN), NO_LINE);
}

void page_parts_add(struct page_parts *parts, const struct table *table,
		    const struct ranked_row *row, const struct report_options *options,
		    const struct page_part **found)
{
	const struct path *path = labels_path(&parts->labels, table, row, TREE_TOP_DOWN);
	const struct schema *schema = &table->spec.schema;
	size_t end = 0;

	for (size_t place = 0; place < MAX(schema->count, 1); place++) {
		size_t first = end, key = path_key_at(schema, place);

		while (end < path->steps.len && (!row->key || path->steps.at[end].key == key))
			end++;
		found[place] = add_part(parts, table->profile, path->steps.at + first, end - first,
					options);
	}
}

static const char *aside(const struct label *label)
{
	if (label->kind == KEY_FUNC && label->cell.frame->flags & FRAME_INLINED)
		return label->is_of_waker ? "inlined in wstack" : "inlined";
	if (label->is_of_waker)
		return label->kind == KEY_FUNC ? "wstack" : "";
	if (label->kind != KEY_FUNC && key_info(label->kind)->type != CELL_NUMBER)
		return key_info(label->kind)->name;
	return "";
}

static void open_member(struct json *json, const char *name)
{
	json->wants_new_line = true;
	json_open(json, name, JSON_PACKED_ARRAY);
}

static void write_labels(const struct labels *labels, struct json *json)
{
	open_member(json, "labels");
	vec_for_each(at, &labels->all) {
		const struct label *label = *at;
		AUTO_BUFFER struct buffer name = {};

		format_label(&name, label);
		json_open(json, NULL, JSON_ARRAY);
		json_text(json, NULL, name.text);
		json_text(json, NULL, hue_info(hue_of(label))->name);
		json_text(json, NULL, hue_info(hue_off_cpu(label))->name);
		json_text(json, NULL, aside(label));
		json_text(json, NULL, marker_meaning(label));
		json_close(json);
	}
	json_close(json);
}

static void write_places(const struct page_parts *parts, struct json *json)
{
	open_member(json, "places");
	vec_for_each(place, &parts->places) {
		json_open(json, NULL, JSON_ARRAY);
		json_number(json, NULL, (*place)->label);
		json_signed(json, NULL, (*place)->line);
		json_close(json);
	}
	json_close(json);
}

void page_parts_write(struct page_parts *parts, struct json *json)
{
	write_labels(&parts->labels, json);
	write_places(parts, json);
	page_lines_write(&parts->lines, json);
	vec_sort(&parts->all, compare_parts);
	open_member(json, "parts");
	for (size_t i = 0; i < parts->all.len; i++) {
		struct page_part *part = parts->all.at[i];
		uint32_t shared = i ? shared_depth(parts->all.at[i - 1], part) : 0;

		part->id = i;
		json_number(json, NULL, shared);
		json_number(json, NULL, part->depth - shared);
		json_number(json, NULL, part->nearness);
		for (uint32_t level = shared; level < part->depth; level++)
			json_number(json, NULL, part->places[level]);
	}
	json_close(json);
}

void page_parts_release(struct page_parts *parts)
{
	labels_release(&parts->labels);
	page_lines_release(&parts->lines);
	vec_release(&parts->places);
	vec_release(&parts->all);
	hashset_release(&parts->place_index);
	hashset_release(&parts->index);
	vec_release(&parts->scratch);
	arena_release(&parts->arena);
}
