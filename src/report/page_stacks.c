// SPDX-License-Identifier: MIT
/*
 * The stacks of a page, which all its events and intervals share.
 *
 *   labels  [name, hue, what to say beside the name]
 *   lines   ["file:line", its text or null]
 *   places  [label, line or -1]
 *   stacks  one run of numbers. For each stack: how many places it shares with the one before,
 *           how many follow, the position of the running one, and those that follow
 *
 * Stacks are sorted, so that most of each is shared.
 */
#include "flame.h"

#include <string.h>

#define NO_LINE (-1)

struct page_place {
	uint32_t id, label;
	int32_t line;
};

struct page_line {
	const struct frame *frame; /* any that is at the line */
	const struct frame *real; /* the same, or the one that it was inlined into */
	const struct profile *profile;
	int32_t id;
};

static bool same_line(const void *item, const void *key)
{
	const struct frame *a = ((const struct page_line *)item)->frame, *b = key;

	/* Two programs can each have a main.c. */
	return a->line == b->line && !strcmp(a->file, b->file) &&
	       !text_compare(a->image ? a->image->name : NULL, b->image ? b->image->name : NULL);
}

static int32_t add_line(struct page_stacks *all, const struct frame *frame,
			const struct frame *real)
{
	struct page_line *line;
	uint64_t hash;

	if (!frame || !frame->file)
		return NO_LINE;
	hash = hash_mix(hash_text(frame->file), frame->line);
	line = hashset_find(&all->line_index, hash, same_line, frame);
	if (!line) {
		line = ARENA_NEW(&all->arena, struct page_line);
		*line = (struct page_line){ frame, real, all->labels.source,
					    (int32_t)all->lines.len };
		hashset_add(&all->line_index, hash, line);
		vec_push(&all->lines, line);
	}
	return line->id;
}

static uint32_t add_place(struct page_stacks *all, const struct label *label, int32_t line)
{
	uint64_t key = (uint64_t)label->id << 32 | (uint32_t)line;
	struct page_place *place = hashset_get(&all->place_index, key);

	if (!place) {
		place = ARENA_NEW(&all->arena, struct page_place);
		*place = (struct page_place){ all->places.len, label->id, line };
		hashset_put(&all->place_index, key, place);
		vec_push(&all->places, place);
	}
	return place->id;
}

static uint32_t shared_depth(const struct page_stack *a, const struct page_stack *b)
{
	uint32_t depth = 0;

	while (depth < a->depth && depth < b->depth && a->places[depth] == b->places[depth])
		depth++;
	return depth;
}

static int compare_stacks(const void *first, const void *second)
{
	const struct page_stack *a = *(const struct page_stack *const *)first,
				*b = *(const struct page_stack *const *)second;
	uint32_t shared = shared_depth(a, b);

	if (shared < a->depth && shared < b->depth)
		return COMPARE(a->places[shared], b->places[shared]);
	ORDER_BY(COMPARE(a->depth, b->depth));
	return COMPARE(a->running, b->running);
}

static bool same_stack(const void *item, const void *key)
{
	return !compare_stacks(&item, &key);
}

const struct page_stack *page_stacks_add(struct page_stacks *all, const struct table *table,
					 const struct ranked_row *row)
{
	const struct path *path = labels_path(&all->labels, table, row);
	struct page_stack wanted = { .running = path->leaf, .depth = path->steps.len }, *stack;
	size_t size = path->steps.len * sizeof(*wanted.places);
	const struct frame *real = NULL;
	uint64_t hash;

	all->scratch.len = 0;
	vec_for_each(step, &path->steps) {
		const struct label *label = label_of(&all->labels, step);
		const struct frame *frame =
			key_info(label->kind)->type == CELL_FRAME ? step->cell.frame : NULL;

		if (!real || !frame || !(frame->flags & FRAME_INLINED))
			real = frame;
		vec_push(&all->scratch, add_place(all, label, add_line(all, frame, real)));
	}
	wanted.places = all->scratch.at;
	hash = hash_bytes(wanted.places, size);
	stack = hashset_find(&all->stack_index, hash, same_stack, &wanted);
	if (stack)
		return stack;
	wanted.places = arena_copy(&all->arena, wanted.places, size);
	stack = arena_copy(&all->arena, &wanted, sizeof(wanted));
	hashset_add(&all->stack_index, hash, stack);
	vec_push(&all->stacks, stack);
	return stack;
}

static const char *aside(const struct label *label)
{
	if (hue_of(label) == HUE_INLINED)
		return "inlined";
	if (label->kind == KEY_CALLER || key_info(label->kind)->type == CELL_TEXT)
		return key_info(label->kind)->name;
	return "";
}

static void open_member(struct json *json, const char *name)
{
	json->wants_new_line = true;
	json_open(json, name, JSON_PACKED_ARRAY);
}

static void write_labels(const struct page_stacks *all, struct json *json)
{
	open_member(json, "labels");
	vec_for_each(label, &all->labels.all) {
		AUTO_BUFFER struct buffer name = {};

		format_label(&name, *label);
		json_open(json, NULL, JSON_ARRAY);
		json_text(json, NULL, name.text);
		json_text(json, NULL, hue_name(hue_of(*label)));
		json_text(json, NULL, aside(*label));
		json_close(json);
	}
	json_close(json);
	open_member(json, "places");
	vec_for_each(place, &all->places) {
		json_open(json, NULL, JSON_ARRAY);
		json_number(json, NULL, (*place)->label);
		json_signed(json, NULL, (*place)->line);
		json_close(json);
	}
	json_close(json);
}

static void write_lines(const struct page_stacks *all, const struct report_options *options,
			struct json *json)
{
	open_member(json, "lines");
	vec_for_each(line, &all->lines) {
		const struct frame *frame = (*line)->frame;
		AUTO_BUFFER struct buffer where = {}, text = {};

		format_line(&where, frame);
		if (options->read_source)
			options->read_source(options->source_context, (*line)->profile,
					     (*line)->real, frame, &text);
		json_open(json, NULL, JSON_ARRAY);
		json_text(json, NULL, where.text);
		json_text(json, NULL, text.text);
		json_close(json);
	}
	json_close(json);
}

void page_stacks_write(struct page_stacks *all, const struct report_options *options,
		       struct json *json)
{
	write_labels(all, json);
	write_lines(all, options, json);
	vec_sort(&all->stacks, compare_stacks);
	open_member(json, "stacks");
	for (size_t i = 0; i < all->stacks.len; i++) {
		struct page_stack *stack = all->stacks.at[i];
		uint32_t shared = i ? shared_depth(all->stacks.at[i - 1], stack) : 0;

		stack->id = i;
		json_number(json, NULL, shared);
		json_number(json, NULL, stack->depth - shared);
		json_number(json, NULL, stack->running);
		for (uint32_t level = shared; level < stack->depth; level++)
			json_number(json, NULL, stack->places[level]);
	}
	json_close(json);
}

void page_stacks_release(struct page_stacks *all)
{
	labels_release(&all->labels);
	vec_release(&all->places);
	vec_release(&all->lines);
	vec_release(&all->stacks);
	hashset_release(&all->place_index);
	hashset_release(&all->line_index);
	hashset_release(&all->stack_index);
	vec_release(&all->scratch);
	arena_release(&all->arena);
}
