// SPDX-License-Identifier: MIT
/* Rows on their way into a table, a few at a time, so that their cache misses overlap. */
#include "internal.h"

#include <string.h>

static struct profile *owner_of_stacks(const struct row_queue *queue)
{
	return queue->table->profile->lender ?: queue->table->profile;
}

void row_queue_set_stack(struct row_queue *queue, size_t position, const frame_list *frames)
{
	struct queued_stack stack = { &row_queue_key(queue)[position], queue->frames.len,
				      frames->len, hash_stack(frames->at, frames->len) };

	hashset_prefetch(&owner_of_stacks(queue)->stack_index, stack.hash);
	queue->frames.len += stack.depth;
	queue->frames.at = vec_grow(queue->frames.at, &queue->frames.cap, queue->frames.len,
				    sizeof(const struct frame *));
	if (stack.depth)
		memcpy(queue->frames.at + stack.first, frames->at,
		       stack.depth * sizeof(const struct frame *));
	vec_push(&queue->stacks, stack);
}

static void flush(struct row_queue *queue)
{
	vec_for_each(stack, &queue->stacks)
		stack->cell->stack =
			intern_stack(owner_of_stacks(queue), queue->frames.at + stack->first,
				     stack->depth, stack->hash);
	for (size_t i = 0; i < queue->count; i++)
		table_prefetch(queue->table, queue->rows[i].key);
	for (size_t i = 0; i < queue->count; i++)
		table_add(queue->table, queue->rows[i].key, &queue->rows[i].totals);
	queue->count = queue->stacks.len = queue->frames.len = 0;
}

void row_queue_push(struct row_queue *queue, const struct totals *totals)
{
	queue->rows[queue->count++].totals = *totals;
	if (queue->count == ARRAY_SIZE(queue->rows))
		flush(queue);
}

void row_queue_finish(struct row_queue *queue)
{
	flush(queue);
	vec_release(&queue->stacks);
	vec_release(&queue->frames);
}
