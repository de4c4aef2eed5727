// SPDX-License-Identifier: MIT
/* The capture file: a signature, then records with checksums. See docs/capture-format.md. */
#include "internal.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

/* Read as a record's size, its first four bytes are over the limit, so the two cannot be confused. */
#define MAGIC "\x89KTALLY\n"
#define MAGIC_SIZE 8
#define LARGEST_RECORD (1U << 30)
#define FIRST_READ (1U << 20)

/* Numbers are little-endian. */
union header {
	struct {
		char magic[MAGIC_SIZE];
		uint32_t version;
	};
	struct {
		uint32_t size; /* 0 ends the capture */
		uint32_t size_checksum; /* tells a damaged size from a file that was cut short */
		uint32_t checksum;
	};
};

static uint32_t checksum(const void *bytes, size_t size)
{
	return htole32(crc32_z(0, bytes, size));
}

void capture_begin(FILE *out)
{
	union header header = { .version = htole32(CAPTURE_VERSION) };

	memcpy(header.magic, MAGIC, MAGIC_SIZE);
	fwrite(&header, sizeof(header), 1, out);
}

static void write_record(FILE *out, const struct buffer *bytes)
{
	union header header = { .size = htole32(bytes->len) };

	header.size_checksum = checksum(&header.size, sizeof(header.size));
	header.checksum = checksum(buffer_text(bytes), bytes->len);
	fwrite(&header, sizeof(header), 1, out);
	fwrite(buffer_text(bytes), 1, bytes->len, out);
}

void capture_append(FILE *out, const struct profile *profile, const struct capture_notes *notes)
{
	AUTO_BUFFER struct buffer bytes = {};

	record_encode(profile, notes, &bytes);
	if (bytes.len <= LARGEST_RECORD) {
		write_record(out, &bytes);
		return;
	}
	fgetc(out); /* stdio's only way to mark an output stream as failed */
	errno = EMSGSIZE;
}

void capture_end(FILE *out)
{
	write_record(out, &(struct buffer){});
}

/* Fewer than `size` bytes mean the end of the file. Memory is spent only as bytes come. */
static struct error *read_bytes(struct capture_reader *reader, size_t size, struct buffer *bytes)
{
	for (size_t got = 1; got && bytes->len < size;) {
		size_t step = MIN(MAX(bytes->len, FIRST_READ), size - bytes->len);

		bytes->text = vec_grow(bytes->text, &bytes->cap, bytes->len + step + 1, 1);
		got = fread(bytes->text + bytes->len, 1, step, reader->in);
		buffer_truncate(bytes, bytes->len + got);
	}
	return ferror(reader->in) ? error_system(errno, "cannot read %s", reader->name) : NULL;
}

/* `fault` continues "the record at byte N". */
static struct error *bad_record(const struct capture_reader *reader, struct error *fault)
{
	struct error *error = error_new("%s: the record at byte %" PRIu64 " %s", reader->name,
					reader->offset, fault->cause);

	if (fault->remedy)
		error = error_remedy(error, "%s", fault->remedy);
	else if (reader->records)
		error = error_remedy(error,
				     "Copy the file again, or read what comes before: "
				     "head -c %" PRIu64 " FILE | ktally report -",
				     reader->offset);
	else
		error = error_remedy(error, "Copy the file again, in binary mode.");
	error_free(fault);
	return error;
}

static void warn_of_cut(const struct capture_reader *reader)
{
	log_say(reader->log, LOG_WARNING,
		"%s is cut short after %" PRIu64 " whole record%s, at byte %" PRIu64
		": its run was killed or still goes on, or the copy is incomplete",
		reader->name, reader->records, plural(reader->records), reader->offset);
}

static struct error *reach_end(struct capture_reader *reader, bool is_cut)
{
	reader->is_done = true;
	if (!reader->records)
		return error_remedy(error_new("%s %s", reader->name,
					      is_cut ?
						      "is cut short before its first whole record" :
						      "holds no record"),
				    "Copy the file again, or record it again.");
	if (is_cut)
		warn_of_cut(reader);
	return NULL;
}

static struct error *enter_capture(struct capture_reader *reader, const union header *header)
{
	uint32_t version = le32toh(header->version);

	if (!version)
		return error_new("%s is corrupt: no capture has version 0", reader->name);
	if (version > CAPTURE_VERSION)
		return error_remedy(error_new("%s is a capture of the newer version %" PRIu32
					      ", and this ktally reads up to version %d",
					      reader->name, version, CAPTURE_VERSION),
				    "Read it with a ktally as new as the one that wrote it.");
	if (reader->is_inside)
		warn_of_cut(reader);
	reader->is_inside = reader->begins_run = true;
	reader->offset += sizeof(*header);
	return NULL;
}

static struct error *read_record(struct capture_reader *reader, const union header *header,
				 struct profile **profile)
{
	AUTO_BUFFER struct buffer bytes = {};
	uint32_t size = le32toh(header->size);
	struct error *fault = NULL;

	if (!reader->is_inside)
		return bad_record(reader, error_new("is corrupt: it follows the capture's end"));
	if (header->size_checksum != checksum(&header->size, sizeof(header->size)) ||
	    size > LARGEST_RECORD)
		return bad_record(reader, error_new("is corrupt: its size is damaged"));
	TRY(read_bytes(reader, size, &bytes));
	if (bytes.len < size)
		return reach_end(reader, true);
	if (header->checksum != checksum(buffer_text(&bytes), size))
		return bad_record(reader, error_new("is corrupt: its checksum is wrong"));
	if (size)
		fault = reader->skips_tables ?
				record_decode_heading(&bytes, &reader->notes, profile) :
				record_decode(&bytes, reader->sum, &reader->notes, profile);
	if (fault)
		return bad_record(reader, fault);
	reader->is_inside = size != 0;
	reader->records += size != 0;
	reader->offset += sizeof(*header) + size;
	return NULL;
}

static struct error *read_other_kind(struct capture_reader *reader, const struct buffer *head,
				     struct profile **profile)
{
	static const char not_compressed[] =
		"Unpack it, or pipe it in: zcat FILE | ktally report -";
	static const char from_perf[] =
		"ktally reads it once folded: "
		"perf script -i FILE | stackcollapse-perf.pl | ktally report -";
	static const char from_ktally[] = "Record a capture with: ktally -o FILE.ktally";
	static const struct {
		const char *start, *kind, *remedy;
	} kinds[] = {
		{ "PERFILE2", "a perf.data file", from_perf },
		{ "2ELIFREP", "a perf.data file", from_perf },
		{ "\x1f\x8b", "compressed with gzip, or a pprof profile", not_compressed },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd", "Unpack it with unzstd." },
		{ "\3757zXZ", "compressed with xz", "Unpack it with unxz." },
		{ "\177ELF", "an ELF file", "Debug files go after --debuginfo." },
		{ "{\"", "JSON", from_ktally },
		{ "count,weight", "a report in CSV", from_ktally },
		{ "\x89KTALLY\r", "a capture whose line endings were converted",
		  "Copy the file again, in binary mode." },
	};

	reader->is_done = reader->begins_run = true;
	if (!head->len)
		return error_remedy(error_new("%s is empty", reader->name), "%s", from_ktally);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (text_starts(head->text, kinds[i].start))
			return error_remedy(error_new("%s is %s, and ktally reads only captures "
						      "and folded stacks",
						      reader->name, kinds[i].kind),
					    "%s", kinds[i].remedy);
	}
	return unfold(reader->in, reader->name, head, profile);
}

static struct error *read_item(struct capture_reader *reader, struct profile **profile)
{
	AUTO_BUFFER struct buffer head = {};
	union header header;
	bool has_magic;

	TRY(read_bytes(reader, sizeof(header), &head));
	has_magic = head.len && !memcmp(head.text, MAGIC, MIN(head.len, MAGIC_SIZE));
	if (!reader->offset && !has_magic)
		return read_other_kind(reader, &head, profile);
	if (head.len < sizeof(header))
		return reach_end(reader, head.len || reader->is_inside);
	memcpy(&header, head.text, sizeof(header));
	return has_magic ? enter_capture(reader, &header) : read_record(reader, &header, profile);
}

struct error *capture_next(struct capture_reader *reader, struct profile **profile)
{
	*profile = NULL;
	reader->begins_run = false;
	while (!*profile && !reader->is_done)
		TRY(read_item(reader, profile));
	return NULL;
}
