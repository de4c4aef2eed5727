/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* D's associative arrays. They share one map, where an element goes by the hash of its keys. */
#ifndef KTALLY_BPF_ARRAYS_H
#define KTALLY_BPF_ARRAYS_H

#include "memory.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u64));
} elements SEC(".maps");

static __always_inline __u64 *element_find(__u64 key)
{
	return bpf_map_lookup_elem(&elements, &key);
}

/* Adds an element of 0, or removes one. As in thread_add(), an NMI must not wait for its own CPU. */
GLOBAL_FUNCTION int change_elements(__u32 index, __u64 key, int is_wanted)
{
	struct kt_percpu *percpu = percpu_at(index), *first = percpu_at(percpu_index(0));
	long failure = 0;

	if (!plan.geometry.element_words || !percpu || !first)
		return 0;
	if (READ_ONCE(first->is_changing_arrays) == bpf_get_current_task())
		return (int)fail(percpu, KT_ARRAYS_BUSY, 0);
	WRITE_ONCE(first->is_changing_arrays, bpf_get_current_task());
	if (is_wanted)
		failure = bpf_map_update_elem(&elements, &key, zeroes, BPF_NOEXIST);
	else
		failure = bpf_map_delete_elem(&elements, &key);
	WRITE_ONCE(first->is_changing_arrays, 0);
	if ((int)failure && (int)failure != -EEXIST && (int)failure != -ENOENT)
		fail(percpu, (int)failure == -E2BIG ? KT_ARRAYS_FULL : KT_ARRAYS_BUSY, 0);
	return 0;
}

/* Returns the element, or NULL if it is not wanted or has no room. */
static __always_inline __u64 *element_to_write(__u32 index, __u64 key, bool is_wanted)
{
	__u64 *element = element_find(key);

	if (element && is_wanted)
		return element;
	if (element || is_wanted)
		change_elements(index, key, is_wanted);
	return is_wanted ? element_find(key) : NULL;
}

GLOBAL_FUNCTION long access_element(__u32 index, __u32 op, __u64 key, __u64 value)
{
	__u64 *element;

	if (!plan.geometry.element_words)
		return 0;
	if (op == KT_OP_ELEMENT || (op == KT_OP_ADD_TO_ELEMENT && !value)) {
		element = element_find(key);
		return element ? (long)*element : 0;
	}
	element = element_to_write(index, key, value);
	if (!element)
		return 0;
	if (op == KT_OP_SET_ELEMENT)
		return (long)(*element = value);
	__sync_fetch_and_add(element, value);
	value = READ_ONCE(*element);
	if (!value)
		change_elements(index, key, false);
	return (long)value;
}

/* Copies between the element and `string`, and returns that. */
GLOBAL_FUNCTION long access_string_element(__u32 index, __u32 op, __u64 key, __u64 string)
{
	__u64 *words = words_at(string), *element;

	if (plan.geometry.element_words != plan.geometry.string_words || !words)
		return 0;
	if (op == KT_OP_STRING_ELEMENT) {
		element = element_find(key);
		if (!element)
			return 0;
		copy_string(words, element, plan.geometry.string_words);
	} else if ((element = element_to_write(index, key, *words))) {
		copy_string(element, words, plan.geometry.string_words);
	}
	return (long)string;
}

#endif
