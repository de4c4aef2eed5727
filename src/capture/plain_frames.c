// SPDX-License-Identifier: MIT
/*
 * Most of a small record is frames, and protobuf-c is slow over many small messages. So those that
 * are laid out just as ktally writes them are read here. The library judges all the rest.
 */
#include "internal.h"

#include <string.h>

#define NUMBER_TAG(field) ((field) << 3)
#define BYTES_TAG(field) ((field) << 3 | 2)
#define LONGEST_LENGTH 5 /* in bytes */

struct cursor {
	const uint8_t *next, *end;
};

static inline bool take_number(struct cursor *in, uint8_t tag, uint64_t *number)
{
	const uint8_t *next = in->next;

	if (next == in->end || *next++ != tag)
		return false;
	*number = 0;
	for (unsigned int shift = 0; shift < 64 && next < in->end; shift += 7) {
		*number |= (uint64_t)(*next & 0x7f) << shift;
		if (*next++ < 0x80) {
			in->next = next;
			return true;
		}
	}
	return false;
}

static inline bool take_bytes(struct cursor *in, uint8_t tag, struct cursor *bytes)
{
	struct cursor rest = *in;
	uint64_t size;

	if (!take_number(&rest, tag, &size) || rest.next - in->next > 1 + LONGEST_LENGTH ||
	    size > (size_t)(rest.end - rest.next))
		return false;
	*bytes = (struct cursor){ rest.next, rest.next + size };
	in->next = bytes->end;
	return true;
}

static inline const char *take_text(struct cursor *in, uint8_t tag, struct arena *arena)
{
	struct cursor text;

	if (!take_bytes(in, tag, &text))
		return NULL;
	return arena_text(arena, (const char *)text.next, text.end - text.next);
}

static bool parse_frame(struct cursor in, struct arena *arena, struct frame *frame)
{
	uint64_t image, line, offset, size, flags;

	if (!take_number(&in, NUMBER_TAG(1), &frame->address) ||
	    !take_number(&in, NUMBER_TAG(2), &image))
		return false;
	frame->function = take_text(&in, BYTES_TAG(3), arena);
	frame->file = take_text(&in, BYTES_TAG(4), arena);
	if (!take_number(&in, NUMBER_TAG(5), &line) || !take_number(&in, NUMBER_TAG(6), &offset) ||
	    !take_number(&in, NUMBER_TAG(7), &size) || !take_number(&in, NUMBER_TAG(8), &flags))
		return false;
	frame->id = image;
	frame->line = line;
	frame->offset = offset;
	frame->size = size;
	frame->flags = flags;
	return in.next == in.end;
}

size_t take_plain_frames(struct buffer *record, struct arena *arena, stored_frame_list *frames)
{
	const uint8_t *start = (const uint8_t *)record->text;
	struct cursor in = { start, start + record->len }, field;
	size_t before, taken = 0;

	while (take_bytes(&in, BYTES_TAG(1), &field) || take_bytes(&in, BYTES_TAG(2), &field))
		;
	before = in.next - start;
	while (take_bytes(&in, BYTES_TAG(3), &field)) {
		if (!parse_frame(field, arena, vec_push(frames, (struct frame){}))) {
			frames->len--;
			break;
		}
		taken = in.next - start - before;
	}
	memmove(record->text + taken, record->text, before);
	return taken;
}
