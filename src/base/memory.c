// SPDX-License-Identifier: MIT
#include "base.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Sanitized builds make it 0, so that each object has a block whose end is guarded. */
#ifndef ARENA_BLOCK_SIZE
#define ARENA_BLOCK_SIZE (64 << 10)
#endif
#define FIRST_BLOCK_SIZE 256

struct arena_block {
	struct arena_block *next;
	size_t size;
	uint64_t bytes[];
};

/*
 * The one place outside cli that prints or exits. Nothing useful can follow a failed allocation,
 * and an error path behind each one would bury the code.
 */
void mem_exhausted(void)
{
	fprintf(stderr,
		"ktally: out of memory\n  %s\n"
		"  Or keep fewer rows: report by interval (-i), or use fewer keys.\n",
		shortage_remedy(ENOMEM));
	exit(1);
}

void *mem_zeroed(size_t count, size_t size)
{
	void *block = calloc(count ?: 1, size ?: 1);

	if (!block)
		mem_exhausted();
	return block;
}

void *mem_resize(void *block, size_t count, size_t size)
{
	block = reallocarray(block, count ?: 1, size ?: 1);
	if (!block)
		mem_exhausted();
	return block;
}

void guard_free(void *pointer_to_pointer)
{
	void **pointer = pointer_to_pointer;

	free(*pointer);
	*pointer = NULL;
}

void guard_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void guard_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
	*file = NULL;
}

/* Blocks double up to a limit, because some runs keep thousands of arenas that hold little. */
static void add_block(struct arena *arena, size_t least)
{
	size_t step = arena->blocks ? 2 * arena->blocks->size : FIRST_BLOCK_SIZE;
	size_t size = MAX(least, MIN(ARENA_BLOCK_SIZE, step));
	struct arena_block *block = mem_zeroed(1, sizeof(*block) + size);

	block->next = arena->blocks;
	block->size = size;
	*arena = (struct arena){ block, (char *)block->bytes, size };
}

void *arena_alloc(struct arena *arena, size_t size)
{
	void *object;

	size = (MAX(size, 1) + 7) & ~(size_t)7;
	if (size > arena->left)
		add_block(arena, size);
	object = arena->next;
	arena->next += size;
	arena->left -= size;
	return object;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, size);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
	return memcpy(arena_alloc(arena, length + 1), text, length);
}

void arena_release(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->next;
		free(block);
	}
	*arena = (struct arena){};
}

void *vec_grow(void *items, size_t *cap, size_t wanted, size_t size)
{
	if (items && wanted <= *cap)
		return items;
	*cap = MAX(wanted, MAX(*cap * 2, 8));
	return mem_resize(items, *cap, size);
}
