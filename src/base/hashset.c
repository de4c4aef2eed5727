// SPDX-License-Identifier: MIT
/* Open addressing with linear probing, at most half full. */
#include "base.h"

#include <stdlib.h>
#include <string.h>

uint64_t hash_bytes(const void *bytes, size_t size)
{
	const char *next = bytes;
	uint64_t hash = size, word;

	for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		hash = hash_mix(hash, word);
	}
	for (word = 0; size--;)
		word = word << 8 | (unsigned char)next[size];
	return hash_mix(hash, word);
}

uint64_t hash_text(const char *text)
{
	return text ? hash_bytes(text, strlen(text)) : 0;
}

void *hashset_find(const struct hashset *set, uint64_t hash, hashset_match_fn *match,
		   const void *key)
{
	size_t mask = set->capacity - 1;

	if (!set->count)
		return NULL;
	for (size_t i = hash & mask; set->slots[i].item; i = (i + 1) & mask) {
		if (set->slots[i].hash == hash && (!match || match(set->slots[i].item, key)))
			return set->slots[i].item;
	}
	return NULL;
}

static void place(struct hashset *set, struct hashset_slot slot)
{
	size_t mask = set->capacity - 1, i = slot.hash & mask;

	while (set->slots[i].item)
		i = (i + 1) & mask;
	set->slots[i] = slot;
}

void hashset_reserve(struct hashset *set, size_t count)
{
	struct hashset old = *set;

	if (2 * count <= set->capacity)
		return;
	for (set->capacity = 16; set->capacity < 2 * count;)
		set->capacity *= 2;
	set->slots = mem_zeroed(set->capacity, sizeof(*set->slots));
	for (size_t i = 0; i < old.capacity; i++) {
		if (old.slots[i].item)
			place(set, old.slots[i]);
	}
	free(old.slots);
}

void hashset_add(struct hashset *set, uint64_t hash, void *item)
{
	hashset_reserve(set, ++set->count);
	place(set, (struct hashset_slot){ hash, item });
}

void *hashset_get(const struct hashset *set, uint64_t key)
{
	return hashset_find(set, hash_mix(0, key), NULL, NULL);
}

void hashset_put(struct hashset *set, uint64_t key, void *item)
{
	hashset_add(set, hash_mix(0, key), item);
}

void hashset_release(struct hashset *set)
{
	free(set->slots);
	*set = (struct hashset){};
}
