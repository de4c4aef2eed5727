// SPDX-License-Identifier: MIT
/* DWARF's numbers, from bytes that anyone may have written. libdw keeps its own readers private. */
#include "program_internal.h"

#include <string.h>

uint64_t bytes_unsigned(struct bytes *bytes, size_t size)
{
	uint64_t number = 0;

	bytes->has_failed |= size > (size_t)(bytes->end - bytes->at) || size > sizeof(number);
	for (size_t i = 0; i < size && !bytes->has_failed; i++)
		number |= (uint64_t)*bytes->at++ << 8 * i;
	return number;
}

uint32_t word_at(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static int64_t extend_sign(uint64_t number, size_t bits)
{
	uint64_t sign = bits && bits < 64 ? 1ULL << (bits - 1) : 0;

	return (int64_t)((number ^ sign) - sign);
}

int64_t bytes_signed(struct bytes *bytes, size_t size)
{
	return extend_sign(bytes_unsigned(bytes, size), 8 * size);
}

uint64_t bytes_long_uleb(struct bytes *bytes)
{
	uint64_t number = 0, byte = 0x80;

	for (int shift = 0; byte & 0x80 && shift < 64; shift += 7) {
		byte = bytes_unsigned(bytes, 1);
		number |= (byte & 0x7f) << shift;
	}
	bytes->has_failed |= byte >> 7;
	return number;
}

int64_t bytes_sleb(struct bytes *bytes)
{
	const uint8_t *start = bytes->at;
	uint64_t number = bytes_uleb(bytes);

	return extend_sign(number, 7 * (bytes->at - start));
}

struct bytes bytes_take(struct bytes *bytes, uint64_t size)
{
	const uint8_t *start = bytes->at;

	bytes->has_failed |= size > (uint64_t)(bytes->end - start);
	bytes->at += bytes->has_failed ? 0 : size;
	return (struct bytes){ .at = start, .end = bytes->at };
}

struct bytes bytes_block(struct bytes *bytes)
{
	return bytes_take(bytes, bytes_uleb(bytes));
}
