// SPDX-License-Identifier: MIT
/* Copies a profile, frame by frame, through a function. */
#include "internal.h"

#include <string.h>

static struct span copy_frame(struct copier *copier, enum key_kind kind, const struct frame *frame)
{
	struct span **spans = &copier->spans[copier->ignores_key ? 0 : kind], *span;

	*spans = *spans ?: mem_zeroed(copier->frame_count, sizeof(**spans));
	span = &(*spans)[frame->id];
	if (!span->count) {
		span->first = copier->rewritten.len;
		copier->rewrite(copier->context, kind, frame, copier->to, &copier->rewritten);
		span->count = copier->rewritten.len - span->first;
	}
	return *span;
}

/* Leaves them in `scratch`. */
static void copy_frames(struct copier *copier, enum key_kind kind, const struct stack *stack)
{
	copier->scratch.len = 0;
	for (size_t i = 0; i < stack->depth; i++) {
		struct span span = copy_frame(copier, kind, stack->frames[i]);

		for (size_t j = 0; j < span.count; j++)
			vec_push(&copier->scratch, copier->rewritten.at[span.first + j]);
	}
	if (copier->edit_stack)
		copier->edit_stack(copier->context, kind, &copier->scratch);
}

union cell copy_cell(struct copier *copier, enum key_kind kind, union cell cell)
{
	size_t first;

	switch (key_info(kind)->type) {
	case CELL_TEXT:
		return (union cell){ .text = profile_text(copier->to, cell.text) };
	case CELL_FRAME:
		first = copy_frame(copier, kind, cell.frame).first;
		return (union cell){ .frame = copier->rewritten.at[first] };
	case CELL_STACK:
		copy_frames(copier, kind, cell.stack);
		return (union cell){ .stack = profile_stack(copier->to, copier->scratch.at,
							    copier->scratch.len) };
	default:
		return cell;
	}
}

void copy_row(struct copier *copier, struct table *to, const struct row *row)
{
	const struct schema *schema = &to->spec.schema;
	union cell key[MAX_KEYS];

	for (size_t i = 0; i < schema->count; i++)
		key[i] = copy_cell(copier, schema->kinds[i], row->key[i]);
	table_add(to, key, &row->totals);
}

static void queue_key(struct copier *copier, struct row_queue *queue, const union cell *key)
{
	const struct schema *schema = &queue->table->spec.schema;

	for (size_t i = 0; i < schema->count; i++) {
		if (queue->table->stack_keys & 1U << i) {
			copy_frames(copier, schema->kinds[i], key[i].stack);
			row_queue_set_stack(queue, i, &copier->scratch);
		} else {
			row_queue_key(queue)[i] = copy_cell(copier, schema->kinds[i], key[i]);
		}
	}
}

void copy_rows(struct copier *copier, struct table *to, const struct table *from)
{
	AUTO(row_queue_finish) struct row_queue queue = { .table = to };

	accounts_add(&to->accounts, &from->accounts);
	if (!to->stack_keys)
		hashset_reserve(&to->index, from->rows.len);
	hashset_reserve(&to->profile->stack_index, from->profile->stack_index.count);
	vec_for_each(row, &from->rows) {
		if (from->profile->lender == to->profile)
			memcpy(row_queue_key(&queue), (*row)->key,
			       to->spec.schema.count * sizeof(union cell));
		else
			queue_key(copier, &queue, (*row)->key);
		row_queue_push(&queue, &(*row)->totals);
	}
}

void copier_begin(struct copier *copier, struct profile *to, const struct profile *from,
		  keyed_rewrite_fn *rewrite, void *context)
{
	*copier = (struct copier){
		.to = to, .rewrite = rewrite, .context = context, .frame_count = from->frames.len
	};
	copier->rewritten.at = vec_grow(NULL, &copier->rewritten.cap, from->frames.len,
					sizeof(const struct frame *));
}

void keep_frame(void *context, enum key_kind kind, const struct frame *frame, struct profile *to,
		frame_list *out)
{
	vec_push(out, profile_frame(to, frame));
}

void copier_open(struct copier *copier, struct profile *to, const struct profile *from)
{
	copier_begin(copier, to, from, keep_frame, NULL);
	copier->ignores_key = true;
	vec_for_each(frame, &from->frames)
		copy_frame(copier, KEY_STACK, *frame);
}

void copier_release(struct copier *copier)
{
	vec_release(&copier->rewritten);
	vec_release(&copier->scratch);
	for (size_t i = 0; i < KEY_KINDS; i++)
		guard_free(&copier->spans[i]);
}

static struct profile *copy_tables(struct copier *copier, const struct profile *from)
{
	vec_for_each(table, &from->tables)
		copy_rows(copier, profile_add_table(copier->to, &(*table)->spec), *table);
	return copier->to;
}

struct profile *profile_copy(const struct profile *from)
{
	AUTO(copier_release) struct copier copier = {};

	copier_open(&copier, profile_new(&from->origin), from);
	return copy_tables(&copier, from);
}

static struct profile *copy_profile(const struct profile *from, keyed_rewrite_fn *rewrite,
				    void *context, bool ignores_key)
{
	AUTO(copier_release) struct copier copier = {};

	copier_begin(&copier, profile_new(&from->origin), from, rewrite, context);
	copier.ignores_key = ignores_key;
	return copy_tables(&copier, from);
}

struct profile *profile_rewrite_by_key(const struct profile *from, keyed_rewrite_fn *rewrite,
				       void *context)
{
	return copy_profile(from, rewrite, context, false);
}

struct plain_rewrite {
	frame_rewrite_fn *rewrite;
	void *context;
};

static void ignore_key(void *context, enum key_kind kind, const struct frame *frame,
		       struct profile *to, frame_list *out)
{
	const struct plain_rewrite *plain = context;

	plain->rewrite(plain->context, frame, to, out);
}

struct profile *profile_rewrite(const struct profile *from, frame_rewrite_fn *rewrite,
				void *context)
{
	return copy_profile(from, ignore_key, &(struct plain_rewrite){ rewrite, context }, true);
}
