// SPDX-License-Identifier: MIT
/* The kernel tells rows apart by hash alone, so a collision would count under the wrong stack. */
#include "support.h"
#include "wire.h"

#define DEPTH 40
#define STACKS 1000000
#define KERNEL_TEXT 0xffffffff81000000ULL

struct chain {
	size_t depth;
	__u64 frames[DEPTH + KT_BLOCK_WORDS];
};

static uint64_t hash_of(const struct chain *chain)
{
	__u64 hash = kt_hash_word(0, chain->depth); /* as a label does */

	for (size_t i = 0; i < chain->depth; i += KT_BLOCK_WORDS)
		hash = kt_hash_block(hash, &chain->frames[i], chain->depth - i);
	return hash;
}

/* Its frames are 16-byte aligned, so an odd address is never one of them. */
static struct chain ordinary_chain(void)
{
	struct chain chain = { .depth = DEPTH };
	uint64_t seed = 2;

	for (size_t i = 0; i < DEPTH; i++)
		chain.frames[i] = KERNEL_TEXT + (i << 16) + (random_next(&seed) & 0xfff0);
	return chain;
}

static void assert_is_new(struct hashset *seen, const struct chain *chain)
{
	uint64_t hash = hash_of(chain);

	assert_null(hashset_get(seen, hash));
	hashset_put(seen, hash, seen);
}

TEST(a_million_near_identical_stacks_get_a_million_hashes)
{
	AUTO(hashset_release) struct hashset seen = {};
	const struct chain base = ordinary_chain();

	assert_is_new(&seen, &base);
	for (size_t i = 0; i < DEPTH; i++) {
		for (size_t j = 0; j < i; j++) {
			struct chain swapped = base;

			swapped.frames[i] = base.frames[j];
			swapped.frames[j] = base.frames[i];
			assert_is_new(&seen, &swapped);
		}
	}
	for (uint64_t i = 0; seen.count < STACKS; i++) {
		uint64_t stranger = KERNEL_TEXT + i / DEPTH * 2 + 1;
		struct chain changed = base, added = base;
		size_t at = i % DEPTH;

		changed.frames[at] = stranger;
		assert_is_new(&seen, &changed);

		memcpy(&added.frames[at + 1], &base.frames[at], (DEPTH - at) * sizeof(__u64));
		added.frames[at] = stranger;
		added.depth++;
		assert_is_new(&seen, &added);
	}
}

TEST(each_depth_of_a_recursion_gets_its_own_hash)
{
	AUTO(hashset_release) struct hashset seen = {};
	struct chain chain = {};

	while (chain.depth < DEPTH) {
		chain.frames[chain.depth++] = KERNEL_TEXT;
		assert_is_new(&seen, &chain);
	}
}

/* The low bits choose the bucket, and a long chain there costs duplicate rows. */
TEST(aligned_addresses_spread_over_the_buckets)
{
	unsigned int buckets[2048] = {};

	for (uint64_t i = 0; i < ARRAY_SIZE(buckets); i++) {
		struct chain chain = { .depth = 1, .frames = { KERNEL_TEXT + i * 4096 } };

		assert_true(++buckets[hash_of(&chain) % ARRAY_SIZE(buckets)] <= 8);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_million_near_identical_stacks_get_a_million_hashes),
		cmocka_unit_test(each_depth_of_a_recursion_gets_its_own_hash),
		cmocka_unit_test(aligned_addresses_spread_over_the_buckets),
	};

	return cmocka_run_group_tests_name("stack_hash", tests, NULL, NULL);
}
