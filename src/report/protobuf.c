// SPDX-License-Identifier: MIT
#include "protobuf.h"

#include <string.h>

#define CHUNK (64 << 10)
#define WITH_GZIP_HEADER 16

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2,
};

void proto_put_varint(struct buffer *message, uint64_t number)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; number >= 0x80; number >>= 7)
		bytes[size++] = number | 0x80;
	bytes[size++] = number;
	buffer_add(message, bytes, size);
}

void proto_put_number(struct buffer *message, int field, uint64_t number)
{
	if (!number)
		return;
	proto_put_varint(message, field << 3 | WIRE_VARINT);
	proto_put_varint(message, number);
}

void proto_put_message(struct buffer *message, int field, struct buffer *part)
{
	proto_put_varint(message, field << 3 | WIRE_BYTES);
	proto_put_varint(message, part->len);
	buffer_add(message, part->text, part->len);
	buffer_truncate(part, 0);
}

void gzip_begin(struct gzip_writer *gzip, FILE *out)
{
	*gzip = (struct gzip_writer){ .out = out };
	if (deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
			 MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		mem_exhausted();
}

static void compress_pending(struct gzip_writer *gzip, int flush)
{
	uint8_t packed[CHUNK];

	gzip->stream.next_in = (uint8_t *)gzip->pending.text;
	gzip->stream.avail_in = gzip->pending.len;
	do {
		gzip->stream.next_out = packed;
		gzip->stream.avail_out = sizeof(packed);
		deflate(&gzip->stream, flush);
		fwrite(packed, 1, sizeof(packed) - gzip->stream.avail_out, gzip->out);
	} while (!gzip->stream.avail_out);
	gzip->stream.next_out = NULL;
	buffer_truncate(&gzip->pending, 0);
}

void gzip_put_number(struct gzip_writer *gzip, int field, uint64_t number)
{
	proto_put_number(&gzip->pending, field, number);
}

void gzip_put_message(struct gzip_writer *gzip, int field, struct buffer *part)
{
	proto_put_message(&gzip->pending, field, part);
	if (gzip->pending.len >= CHUNK)
		compress_pending(gzip, Z_NO_FLUSH);
}

void gzip_end(struct gzip_writer *gzip)
{
	compress_pending(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
	buffer_release(&gzip->pending);
}

struct numbered {
	const void *bytes;
	size_t size;
	uint64_t id;
};

static bool same_bytes(const void *item, const void *key)
{
	const struct numbered *a = item, *b = key;

	return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

bool numbering_add(struct numbering *numbering, const void *bytes, size_t size, uint64_t *id)
{
	struct numbered entry = { bytes, size, numbering->index.count + 1 };
	uint64_t hash = hash_bytes(bytes, size);
	const struct numbered *known = hashset_find(&numbering->index, hash, same_bytes, &entry);

	*id = known ? known->id : entry.id;
	if (known)
		return false;
	entry.bytes = arena_copy(&numbering->arena, bytes, size);
	hashset_add(&numbering->index, hash, arena_copy(&numbering->arena, &entry, sizeof(entry)));
	return true;
}

void numbering_release(struct numbering *numbering)
{
	hashset_release(&numbering->index);
	arena_release(&numbering->arena);
}
