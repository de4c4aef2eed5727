// SPDX-License-Identifier: MIT
/* From a row's keys to the code that it is about: its leaf, and its path from the root. */
#include "rows.h"

#include <string.h>

struct row_frames row_frames(const struct schema *schema, const union cell *key, int position)
{
	if (position < 0)
		return (struct row_frames){};
	if (key_info(schema->kinds[position])->type == CELL_STACK)
		return (struct row_frames){ key[position].stack->frames,
					    key[position].stack->depth };
	return (struct row_frames){ &key[position].frame, 1 };
}

static bool is_way_of_waiting(const struct frame *frame, enum table_role role)
{
	return role_waits(role) &&
	       (frame_is_scheduler(frame) || (role == ROLE_LOCK_WAIT && frame_is_locking(frame)));
}

/* Every thread leaves the CPU in the scheduler, so what tells them apart is who called it. */
struct row_frames frames_from_leaf(struct row_frames stack, enum table_role role)
{
	size_t skipped = 0;

	for (size_t i = 0; i + 1 < stack.depth; i++) {
		if (stack.at[i]->flags & FRAME_INLINED)
			continue;
		if (!is_way_of_waiting(stack.at[i], role))
			break;
		skipped = i + 1;
	}
	return skipped ? (struct row_frames){ stack.at + skipped, stack.depth - skipped } : stack;
}

/* The position of the function that a frame was inlined into, or its own. */
static size_t real_position(struct row_frames stack, size_t position)
{
	while (position + 1 < stack.depth && stack.at[position]->flags & FRAME_INLINED)
		position++;
	return position;
}

struct frame frame_for_key(struct row_frames stack, enum table_role role, enum key_kind kind,
			   bool may_be_cut)
{
	size_t first = 0, real;
	struct frame frame;

	stack = frames_from_leaf(stack, role);
	real = real_position(stack, first);
	if (may_be_cut && real < stack.depth && is_way_of_waiting(stack.at[real], role))
		real = stack.depth;
	if (kind == KEY_CALLER && real < stack.depth && !frame_is_outside_kernel(stack.at[real]))
		real = real_position(stack, first = real + 1);
	if (real >= stack.depth)
		return (struct frame){ .function = may_be_cut ? MARKER_CUT : MARKER_NONE,
				       .flags = FRAME_MARKER };
	frame = *stack.at[kind == KEY_LINE ? first : real];
	frame.file = stack.at[first]->file;
	frame.line = stack.at[first]->line;
	return frame;
}

/* Whether the key's innermost frame is an instruction, and not only a function or a module. */
static bool gives_leaf(const struct key_info *key)
{
	return key->traits & TRAIT_LEAF && key->detail == DETAIL_ADDRESS;
}

bool schema_has_leaves(const struct schema *schema)
{
	for (size_t i = 0; i < schema->count; i++) {
		if (gives_leaf(key_info(schema->kinds[i])))
			return true;
	}
	return false;
}

/* The kernel before user code, and then an address that was asked for before any stack. */
static bool is_better_leaf(const struct key_info *a, const struct key_info *b)
{
	if ((a->traits ^ b->traits) & TRAIT_KERNEL_CODE)
		return a->traits & TRAIT_KERNEL_CODE;
	if ((a->traits ^ b->traits) & TRAIT_ADDRESS)
		return a->traits & TRAIT_ADDRESS;
	return a->rank > b->rank;
}

const struct frame *row_leaf(const struct table_spec *spec, const union cell *key)
{
	const struct key_info *best = NULL;
	const struct frame *leaf = NULL;

	for (size_t i = 0; i < spec->schema.count; i++) {
		const struct key_info *info = key_info(spec->schema.kinds[i]);
		struct row_frames frames;
		const struct frame *frame;

		if (!gives_leaf(info) || (best && !is_better_leaf(info, best)))
			continue;
		frames = row_frames(&spec->schema, key, (int)i);
		if (spec->schema.kinds[i] == KEY_STACK)
			frames = frames_from_leaf(frames, spec->role);
		frame = frames.depth ? frames.at[real_position(frames, 0)] : NULL;
		if (frame && !(frame->flags & FRAME_MARKER)) {
			best = info;
			leaf = frame;
		}
	}
	return leaf;
}

bool spec_is_wall(const struct table_spec *spec)
{
	return spec->role == ROLE_OFF_CPU && !strcmp(spec->event, "wall");
}

bool row_is_off_cpu(const struct table_spec *spec, const union cell *key)
{
	int state = schema_find_best(&spec->schema, KEY_BIT(KEY_STATE) | KEY_BIT(KEY_REASON));
	struct row_frames stack =
		row_frames(&spec->schema, key, schema_find(&spec->schema, KEY_STACK));

	if (state >= 0 && key[state].text && !name_is_marker(key[state].text))
		return strcmp(key[state].text, "running") != 0;
	if (spec_is_wall(spec))
		return frames_from_leaf(stack, spec->role).depth < stack.depth;
	return spec->role == ROLE_OFF_CPU || spec->role == ROLE_CALL_WAITS;
}

enum nearness step_nearness(const struct step *last)
{
	unsigned int traits = key_info(last->kind)->traits;

	if (!(traits & TRAIT_LEAF))
		return NEAR_NO_CODE;
	if (frame_is_outside_kernel(last->cell.frame) ||
	    frame_is_marker(last->cell.frame, MARKER_HIDDEN))
		return NEAR_STAND_IN;
	return traits & TRAIT_USER_CODE ? NEAR_USER : NEAR_KERNEL;
}

size_t path_key_at(const struct schema *schema, size_t place)
{
	int kernel = schema_find(schema, KEY_STACK), user = schema_find(schema, KEY_USTACK);
	bool swaps = kernel >= 0 && user > kernel && ((int)place == kernel || (int)place == user);

	return swaps ? kernel + user - place : place;
}

static void add_steps(const struct schema *schema, const union cell *key, size_t at,
		      struct path *path)
{
	enum key_kind kind = schema->kinds[at];
	struct step step = { kind, key[at], at, kind == KEY_WSTACK };

	if (key_info(kind)->type != CELL_STACK) {
		vec_push(&path->steps, step);
		return;
	}
	if (kind == KEY_WSTACK && key[at].stack->depth &&
	    schema_keys(schema) & (KEY_BIT(KEY_STACK) | KEY_BIT(KEY_USTACK)))
		vec_push(&path->steps,
			 (struct step){ KEY_TEXT, { .text = MARKER_WOKEN_BY }, at, true });
	for (size_t depth = key[at].stack->depth; depth--;) {
		step.cell.frame = key[at].stack->frames[depth];
		vec_push(&path->steps, step);
	}
}

void row_path(const struct schema *schema, const union cell *key, struct path *path)
{
	path->steps.len = 0;
	for (size_t place = 0; place < schema->count; place++)
		add_steps(schema, key, path_key_at(schema, place), path);
}

/* The position of the key whose innermost frame was running, or -1 if none is about such code. */
static int running_key(const struct schema *schema, const union cell *key)
{
	enum nearness nearest = NEAR_STAND_IN;
	int found = -1;

	for (size_t place = 0; place < schema->count; place++) {
		int at = (int)path_key_at(schema, place);
		struct row_frames frames = row_frames(schema, key, at);
		enum nearness nearness =
			frames.depth ? step_nearness(&(struct step){ .kind = schema->kinds[at],
								     .cell.frame = frames.at[0] }) :
				       NEAR_NO_CODE;

		if (nearness >= nearest) {
			nearest = nearness;
			found = at;
		}
	}
	return found;
}

static void add_reversed(const struct schema *schema, const union cell *key, size_t at,
			 struct path *path)
{
	size_t first = path->steps.len;

	add_steps(schema, key, at, path);
	if (path->steps.len == first)
		return;
	first += path->steps.at[first].kind != schema->kinds[at]; /* MARKER_WOKEN_BY still leads */
	for (size_t last = path->steps.len - 1; first < last; first++, last--) {
		struct step outer = path->steps.at[first];

		path->steps.at[first] = path->steps.at[last];
		path->steps.at[last] = outer;
	}
}

void row_path_reversed(const struct schema *schema, const union cell *key, struct path *path)
{
	int running = running_key(schema, key);
	int waker = running < 0 ? -1 : schema_find(schema, KEY_WSTACK);

	path->steps.len = 0;
	for (size_t place = schema->count; place--;) {
		size_t at = path_key_at(schema, place), first = path->steps.len;

		if ((int)at != waker)
			add_reversed(schema, key, at, path);
		if ((int)at != running && path->steps.len == first + 1 &&
		    step_nearness(&path->steps.at[first]) == NEAR_STAND_IN)
			path->steps.len = first;
	}
	if (waker >= 0)
		add_reversed(schema, key, waker, path);
}
