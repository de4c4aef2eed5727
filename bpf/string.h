/* SPDX-License-Identifier: (MIT OR GPL-2.0) */
/*
 * Comparing, searching and cutting strings. Each loop is in a global function of its own, so that
 * the verifier walks it once, and only if the plan uses it.
 */
#ifndef KTALLY_BPF_STRING_H
#define KTALLY_BPF_STRING_H

#include "memory.h"

#define LOW_BITS 0x0101010101010101ULL
#define HIGH_BITS (0x80 * LOW_BITS)

#define USES_PATHS (USES(KT_OP_BASENAME) | USES(KT_OP_DIRNAME))
#define USES_SEARCHES (USES(KT_OP_INDEX) | USES(KT_OP_RINDEX))

/* Has 0x80 in place of each byte that is 0, and 0 in place of the others. */
static __always_inline __u64 zero_bytes(__u64 word)
{
	return ~(((word & ~HIGH_BITS) + ~HIGH_BITS) | word) & HIGH_BITS;
}

static __always_inline __u8 byte_at(__u64 string, __u64 position)
{
	__u8 *byte = bytes_at(string + position);

	return byte ? *byte : 0;
}

/* Ends the string after that many bytes, or as many as it may have, and returns it. */
static __always_inline long finish_string(__u64 string, __u64 length)
{
	__u64 *last;

	length = length < plan.geometry.string_size ? length : plan.geometry.string_size;
	last = words_at(string + length);
	if (last)
		*last &= (1ULL << 8 * (length % 8)) - 1;
	return (long)string;
}

GLOBAL_FUNCTION long set_string(__u64 string, __u64 destination, __u64 room)
{
	__u64 *from = words_at(string), *to = words_at(destination);

	if (USES(KT_OP_SET_STRING) && from && to)
		copy_string(to, from, room);
	return (long)destination;
}

GLOBAL_FUNCTION long hash_string(__u64 hash, __u64 string)
{
	__u64 *words = words_at(string);

	if (!(USES(KT_OP_HASH_STRING) | plan.has_strings) || !words)
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < plan.geometry.string_words; i++) {
		hash = kt_hash_text(hash, words[i]);
		if (ends_string(words[i]))
			break;
	}
	return (long)hash;
}

GLOBAL_FUNCTION long compare_strings(__u64 first, __u64 second)
{
	__u64 *a = words_at(first), *b = words_at(second), x = 0, y = 0;

	if (!USES(KT_OP_COMPARE) || !a || !b)
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < plan.geometry.string_words; i++) {
		x = a[i];
		y = b[i];
		if (x != y || ends_string(x))
			break;
	}
	if (x == y)
		return 0;
	/* With its first byte highest, a word orders as its text does. */
	return __builtin_bswap64(x) < __builtin_bswap64(y) ? -1 : 1;
}

GLOBAL_FUNCTION long string_length(__u64 string)
{
	__u64 *words = words_at(string), length = 0;

	if (!plan.measures_strings || !words)
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < plan.geometry.string_words; i++) {
		length += 8 - ((zero_bytes(words[i]) >> 7) * LOW_BITS >> 56);
		if (ends_string(words[i]))
			break;
	}
	return (long)length;
}

/* Of `length` bytes from any offset. Returns how many there were. */
static __always_inline __u64 copy_bytes(__u64 to, __u64 from, __u64 length)
{
	__u8 *target = bytes_at(to), *source = bytes_at(from);
	long size;

	keep_in_register(length);
	if (!target || !source || length > plan.geometry.string_size)
		return 0;
	size = bpf_probe_read_kernel_str(target, length + 1, source);
	return size > 0 ? size - 1 : 0;
}

/* The bytes from `start` up to `end`, or to the string's own. `start` is not past that. */
GLOBAL_FUNCTION long slice(__u64 to, __u64 string, __s64 start, __s64 end)
{
	__u64 length = end > start ? end - start : 0;

	if (!plan.measures_strings)
		return 0;
	length = length < plan.geometry.string_size ? length : plan.geometry.string_size;
	return finish_string(to, copy_bytes(to, string + start, length));
}

/* As in Perl, a negative start is from the end, and a negative length leaves that many out. */
GLOBAL_FUNCTION long substring(__u64 to, __u64 string, __s64 start, __s64 length)
{
	__s64 size, end;

	if (!USES(KT_OP_SUBSTRING))
		return 0;
	size = string_length(string);
	start += start < 0 ? size : 0;
	end = length < 0 ? size + length : start + (length >> 32 ? 1LL << 32 : length);
	start = start < 0 ? 0 : start;
	return slice(to, string, start < size ? start : size, end);
}

GLOBAL_FUNCTION long join(__u64 to, __u64 first, __u64 second)
{
	__u64 length;

	if (!USES(KT_OP_JOIN))
		return 0;
	length = copy_bytes(to, first, plan.geometry.string_size);
	length += copy_bytes(to + length, second, plan.geometry.string_size - length);
	return finish_string(to, length);
}

GLOBAL_FUNCTION int has_prefix(__u64 offset, __u64 prefix)
{
	__u8 *text = bytes_at(offset), *wanted = bytes_at(prefix);

	if (!USES_SEARCHES || !text || !wanted)
		return false;
#pragma nounroll
	for (__u64 i = 0; i < plan.geometry.string_size && wanted[i]; i++) {
		if (text[i] != wanted[i])
			return false;
	}
	return true;
}

/* `step` is 1 or -1. */
GLOBAL_FUNCTION long find_string(__u64 string, __u64 wanted, __s64 start, __s64 step)
{
	__s64 length;

	if (!USES_SEARCHES)
		return -1;
	length = string_length(string);
	start = start > length ? length : start;
	if (start < 0 && (step > 0 || !byte_at(wanted, 0)))
		start = 0;
#pragma nounroll
	for (__u64 i = 0; i <= plan.geometry.string_size; i++, start += step) {
		__u64 position = start;

		keep_in_register(position);
		if (position > (__u64)length)
			break;
		if (has_prefix(string + position, wanted))
			return (long)position;
	}
	return -1;
}

#endif
