/* SPDX-License-Identifier: MIT */
/* Enough of protobuf's encoding to write one gzipped message, without holding it in memory. */
#ifndef KTALLY_REPORT_PROTOBUF_H
#define KTALLY_REPORT_PROTOBUF_H

#include "internal.h"

#include <zlib.h>

void proto_put_varint(struct buffer *message, uint64_t number);
void proto_put_number(struct buffer *message, int field, uint64_t number); /* 0 is left out */
/* Moves `part`, which may also be a string or a packed list, into the message. */
void proto_put_message(struct buffer *message, int field, struct buffer *part);

/* The outermost message. */
struct gzip_writer {
	FILE *out;
	z_stream stream;
	struct buffer pending;
};

void gzip_begin(struct gzip_writer *gzip, FILE *out);
void gzip_put_number(struct gzip_writer *gzip, int field, uint64_t number);
void gzip_put_message(struct gzip_writer *gzip, int field, struct buffer *part);
void gzip_end(struct gzip_writer *gzip);

/* Ids for the things that messages refer to: 1, 2, 3... in order of first use. */
struct numbering {
	struct hashset index;
	struct arena arena;
};

/* Sets the id of these bytes, and returns whether they are new. */
bool numbering_add(struct numbering *numbering, const void *bytes, size_t size, uint64_t *id);
void numbering_release(struct numbering *numbering);

#endif
