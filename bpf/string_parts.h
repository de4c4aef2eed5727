/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/* Strings that are taken apart: paths and tokens. */
#ifndef KTALLY_BPF_STRING_PARTS_H
#define KTALLY_BPF_STRING_PARTS_H

#include "string.h"

static __always_inline long short_string(__u64 to, __u8 character)
{
	__u64 *word = words_at(to);

	if (word)
		*word = character;
	return (long)to;
}

/* Goes back from `end` over slashes, or over all else, and returns where that leaves it. */
GLOBAL_FUNCTION long skip_back(__u64 string, __u64 end, int over_slashes)
{
	if (!USES_PATHS)
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < plan.geometry.string_size; i++, end--) {
		__u64 is_slash = ((__u64)(byte_at(string, end - 1) ^ '/') - 1) >> 63;
		/* A jump on `end` would give it new bounds at each turn, too many for Linux 6.18. */
		__u64 must_stop = (is_slash ^ (__u32)over_slashes) | (end - 1) >> 63;

		keep_in_register(must_stop);
		if (must_stop)
			break;
	}
	return (long)end;
}

GLOBAL_FUNCTION long split_path(__u64 to, __u64 path, __u32 op)
{
	__s64 length, start, end;

	if (!USES_PATHS)
		return 0;
	length = string_length(path);
	end = skip_back(path, length, true);
	if (!end)
		return short_string(to, length ? '/' : '.');
	start = skip_back(path, end, false);
	if (op == KT_OP_BASENAME)
		return slice(to, path, start, end);
	return start ? slice(to, path, 0, skip_back(path, start, true) ?: 1) :
		       short_string(to, '.');
}

static __always_inline void prepend(struct kt_cleaning *cleaning, __u8 character)
{
	__u8 *byte = bytes_at(--cleaning->start);

	if (byte)
		*byte = character;
}

static __always_inline bool is_boundary(__u64 path, __s64 position)
{
	__u8 character = position < 0 ? 0 : byte_at(path, position);

	return !character || character == '/';
}

/* At the last byte of a component. */
static __always_inline void judge_component(struct kt_cleaning *cleaning, __u64 path, __s64 last)
{
	bool has_dot = byte_at(path, last) == '.';

	cleaning->is_dropping = true;
	if (has_dot && is_boundary(path, last - 1))
		return;
	if (has_dot && byte_at(path, last - 1) == '.' && is_boundary(path, last - 2))
		cleaning->parents++;
	else if (cleaning->parents)
		cleaning->parents--;
	else
		cleaning->is_dropping = false;
	if (!cleaning->is_dropping && cleaning->start != cleaning->end)
		prepend(cleaning, '/');
}

/*
 * A path is cleaned from its end, so that each ".." is known before what it cancels. Those that are
 * left over go in front, one for each position below 0. Returns whether there is more to do.
 */
GLOBAL_FUNCTION int clean_byte(__u32 index, __u64 path, __s64 position)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_cleaning *cleaning;

	if (!USES(KT_OP_CLEANPATH) || !percpu)
		return false;
	cleaning = &percpu->cleaning;
	if (position < 0 && (!cleaning->parents || byte_at(path, 0) == '/'))
		return false;
	if (position < 0) {
		cleaning->parents--;
		if (cleaning->start != cleaning->end)
			prepend(cleaning, '/');
		prepend(cleaning, '.');
		prepend(cleaning, '.');
	} else if (!is_boundary(path, position)) {
		if (is_boundary(path, position + 1))
			judge_component(cleaning, path, position);
		if (!cleaning->is_dropping)
			prepend(cleaning, byte_at(path, position));
	}
	return true;
}

GLOBAL_FUNCTION long clean_path(__u32 index, __u64 to, __u64 path)
{
	struct kt_percpu *percpu = percpu_at(index);
	struct kt_cleaning *cleaning;
	__s64 length;

	if (!USES(KT_OP_CLEANPATH) || !percpu)
		return 0;
	length = string_length(path);
	cleaning = &percpu->cleaning;
	*cleaning = (struct kt_cleaning){ .start = to + length, .end = to + length };
#pragma nounroll
	for (__u64 i = 1; i <= 2ULL * plan.geometry.string_size; i++) {
		if (!clean_byte(index, path, length - (__s64)i))
			break;
	}
	if (byte_at(path, 0) == '/')
		prepend(cleaning, '/');
	if (length && cleaning->start == cleaning->end)
		prepend(cleaning, '.');
	return slice(to, cleaning->start, 0, (__s64)(cleaning->end - cleaning->start));
}

GLOBAL_FUNCTION int is_among(__u64 character, __u64 set)
{
	__u64 *words = words_at(set);

	if (!USES(KT_OP_TOKEN) || !words)
		return false;
#pragma nounroll
	for (__u64 i = 0; i < plan.geometry.string_words; i++) {
		if (zero_bytes(words[i] ^ character * LOW_BITS))
			return true;
		if (ends_string(words[i]))
			break;
	}
	return false;
}

/* Goes on from `start` over delimiters, or over all else, and returns where that leaves it. */
GLOBAL_FUNCTION long skip_forward(__u64 string, __s64 start, __u64 delimiters, int over_them)
{
	if (!USES(KT_OP_TOKEN))
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < plan.geometry.string_size; i++, start++) {
		__u8 character = byte_at(string, start);

		if (!character || is_among(character, delimiters) != over_them)
			break;
	}
	return start;
}

/* Takes the first token out of `rest`, which it makes a copy of `string` first unless that is 0. */
static __always_inline long next_token(__u64 to, __u64 string, __u64 delimiters, __u64 rest)
{
	__s64 start, end;

	string = string ?: rest;
	start = skip_forward(string, 0, delimiters, true);
	end = skip_forward(string, start, delimiters, false);
	slice(to, string, start, end);
	slice(rest, string, end, end + plan.geometry.string_size);
	return (long)to;
}

#endif
