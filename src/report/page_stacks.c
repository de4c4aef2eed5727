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

#include <inttypes.h>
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

static uint32_t add_place(struct page_stacks *all, const struct step *step,
			  const struct frame *real)
{
	int32_t line = add_line(all, step->frame, real);
	uint64_t key = (uint64_t)step->label->id << 32 | (uint32_t)line;
	struct page_place *place = hashset_get(&all->place_index, key);

	if (!place) {
		place = ARENA_NEW(&all->arena, struct page_place);
		*place = (struct page_place){ all->places.len, step->label->id, line };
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

static const struct page_stack *add_path(struct page_stacks *all, size_t running)
{
	struct page_stack wanted = { .running = running, .depth = all->path.len }, *stack;
	size_t size = all->path.len * sizeof(*wanted.places);
	const struct frame *real = NULL;
	uint64_t hash;

	all->scratch.len = 0;
	vec_for_each(step, &all->path) {
		if (!real || !step->frame || !(step->frame->flags & FRAME_INLINED))
			real = step->frame;
		vec_push(&all->scratch, add_place(all, step, real));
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

/* How surely a key's last level is the code that was running. */
static int nearness(enum key_kind kind, union cell cell)
{
	switch (kind) {
	case KEY_STACK:
		return cell.stack->depth && !frame_is_outside_kernel(cell.stack->frames[0]) ? 3 : 1;
	case KEY_FUNC:
	case KEY_LINE:
	case KEY_ADDR:
		return 3;
	case KEY_USTACK:
	case KEY_UFUNC:
	case KEY_UADDR:
		return 2;
	default:
		return 0;
	}
}

/* That is not always the path's end: think of --by stack,pid. */
static size_t running_level(const struct schema *schema, const struct row *row)
{
	size_t end = 0, running = 0;
	int best = 0;

	for (size_t position = 0; position < schema->count; position++) {
		size_t i = schema_path_key(schema, (int)position);
		enum key_kind kind = schema->kinds[i];
		size_t levels = key_info(kind)->type == CELL_STACK ? row->key[i].stack->depth : 1;

		end += levels;
		if (levels && nearness(kind, row->key[i]) >= best) {
			best = nearness(kind, row->key[i]);
			running = end - 1;
		}
	}
	return running;
}

const struct page_stack *page_stacks_add_row(struct page_stacks *all, const struct table *table,
					     const struct row *row)
{
	labels_of_row(&all->labels, table, row, &all->path);
	return add_path(all, running_level(&table->spec.schema, row));
}

const struct page_stack *page_stacks_add_marker(struct page_stacks *all, const char *marker)
{
	all->path.len = 0;
	vec_push(&all->path, (struct step){ .label = labels_marker(&all->labels, marker) });
	return add_path(all, 0);
}

static const char *aside(const struct label *label)
{
	if (hue_of(label) == HUE_INLINED)
		return "inlined";
	if (label->kind == KEY_CALLER || key_info(label->kind)->type == CELL_TEXT)
		return key_info(label->kind)->name;
	return "";
}

static void write_labels(const struct page_stacks *all, struct buffer *json)
{
	buffer_puts(json, ",\n\"labels\": [");
	vec_for_each(label, &all->labels.all) {
		AUTO_BUFFER struct buffer name = {};

		format_label(&name, *label);
		buffer_puts(json, (*label)->id ? ",[" : "[");
		json_string(json, name.text);
		buffer_printf(json, ",\"%s\",\"%s\"]", hue_name(hue_of(*label)), aside(*label));
	}
	buffer_puts(json, "],\n\"places\": [");
	vec_for_each(place, &all->places)
		buffer_printf(json, "%s[%" PRIu32 ",%" PRId32 "]", (*place)->id ? "," : "",
			      (*place)->label, (*place)->line);
	buffer_putc(json, ']');
}

static void write_lines(const struct page_stacks *all, const struct report_options *options,
			struct buffer *json)
{
	buffer_puts(json, ",\n\"lines\": [");
	vec_for_each(line, &all->lines) {
		const struct frame *frame = (*line)->frame;
		AUTO_BUFFER struct buffer where = {}, text = {};

		buffer_add_printable(&where, frame->file);
		buffer_printf(&where, ":%" PRIu32, frame->line);
		if (options->read_source)
			options->read_source(options->source_context, (*line)->profile,
					     (*line)->real, frame, &text);
		buffer_puts(json, (*line)->id ? ",[" : "[");
		json_string(json, where.text);
		buffer_putc(json, ',');
		json_string(json, text.text);
		buffer_putc(json, ']');
	}
	buffer_putc(json, ']');
}

void page_stacks_write(struct page_stacks *all, const struct report_options *options,
		       struct buffer *json)
{
	write_labels(all, json);
	write_lines(all, options, json);
	vec_sort(&all->stacks, compare_stacks);
	buffer_puts(json, ",\n\"stacks\": [");
	for (size_t i = 0; i < all->stacks.len; i++) {
		struct page_stack *stack = all->stacks.at[i];
		uint32_t shared = i ? shared_depth(all->stacks.at[i - 1], stack) : 0;

		stack->id = i;
		buffer_printf(json, "%s%" PRIu32 ",%" PRIu32 ",%" PRIu32, i ? "," : "", shared,
			      stack->depth - shared, stack->running);
		for (uint32_t level = shared; level < stack->depth; level++)
			buffer_printf(json, ",%" PRIu32, stack->places[level]);
	}
	buffer_putc(json, ']');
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
	vec_release(&all->path);
	vec_release(&all->scratch);
	arena_release(&all->arena);
}
