// SPDX-License-Identifier: MIT
/* Opens a file that anyone may have made, and unpacks it as the module loader would. */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define LARGEST_UNPACKED (1 << 30)
#define LARGEST_COPIED (32 << 20)
#define LARGEST_XZ_MEMORY (256 << 20)
#define CHUNK (64 << 10)

struct stream {
	int from, to;
	uint64_t offset;
	size_t written, limit;
	uint8_t in[CHUNK], out[CHUNK];
};

/* A failure to read looks like an early end, which each format notices. */
static size_t take(struct stream *stream)
{
	ssize_t size =
		TEMP_FAILURE_RETRY(pread(stream->from, stream->in, CHUNK, (off_t)stream->offset));

	stream->offset += MAX(size, 0);
	return MAX(size, 0);
}

static struct error *put(struct stream *stream, const void *bytes, size_t size)
{
	stream->written += size;
	if (stream->written > stream->limit)
		return error_new("it unpacks to more than the limit of 1 GiB");
	/* A short write sets no errno. The one after it does. */
	for (ssize_t done; size; size -= done, bytes = (const char *)bytes + done) {
		done = write(stream->to, bytes, size);
		if (done < 0)
			return error_system(errno, "cannot hold it in memory");
	}
	return NULL;
}

static struct error *broken(const char *format)
{
	return error_new("its %s data is truncated or corrupt", format);
}

static struct error *copy_plain(struct stream *stream)
{
	for (size_t size; (size = take(stream));)
		TRY(put(stream, stream->in, size));
	return NULL;
}

static struct error *unpack_gzip(struct stream *stream)
{
	AUTO(inflateEnd) z_stream gzip = {};
	int status = inflateInit2(&gzip, MAX_WBITS + 16);

	while (status == Z_OK) {
		if (!gzip.avail_in) {
			gzip.next_in = stream->in;
			gzip.avail_in = take(stream);
		}
		gzip.next_out = stream->out;
		gzip.avail_out = CHUNK;
		status = inflate(&gzip, Z_NO_FLUSH);
		TRY(put(stream, stream->out, CHUNK - gzip.avail_out));
	}
	return status == Z_STREAM_END ? NULL : broken("gzip");
}

static struct error *unpack_xz(struct stream *stream)
{
	AUTO(lzma_end) lzma_stream xz = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&xz, LARGEST_XZ_MEMORY, 0);

	while (status == LZMA_OK) {
		if (!xz.avail_in) {
			xz.next_in = stream->in;
			xz.avail_in = take(stream);
		}
		xz.next_out = stream->out;
		xz.avail_out = CHUNK;
		status = lzma_code(&xz, LZMA_RUN);
		TRY(put(stream, stream->out, CHUNK - xz.avail_out));
	}
	return status == LZMA_STREAM_END ? NULL : broken("xz");
}

static void zstd_guard(ZSTD_DStream **zstd)
{
	ZSTD_freeDStream(*zstd);
}

static struct error *unpack_zstd(struct stream *stream)
{
	AUTO(zstd_guard) ZSTD_DStream *zstd = ZSTD_createDStream();
	ZSTD_inBuffer in = { .src = stream->in };

	if (!zstd)
		mem_exhausted();
	for (size_t wanted = 1; wanted;) {
		ZSTD_outBuffer out = { .dst = stream->out, .size = CHUNK };

		if (in.pos == in.size)
			in = (ZSTD_inBuffer){ .src = stream->in, .size = take(stream) };
		wanted = ZSTD_decompressStream(zstd, &out, &in);
		if (ZSTD_isError(wanted) || (wanted && !in.size && !out.pos))
			return broken("zstd");
		TRY(put(stream, stream->out, out.pos));
	}
	return NULL;
}

typedef struct error *unpack_fn(struct stream *stream);

static unpack_fn *choose_unpacker(int fd)
{
	char magic[8] = "";

	if (pread(fd, magic, sizeof(magic) - 1, 0) < 0)
		return copy_plain;
	if (text_starts(magic, "\x1f\x8b"))
		return unpack_gzip;
	if (text_starts(magic, "\3757zXZ"))
		return unpack_xz;
	return text_starts(magic, "\x28\xb5\x2f\xfd") ? unpack_zstd : copy_plain;
}

/* A module's author may well overwrite it while it is mapped, and another user may do so on purpose. */
static bool can_be_mapped(const struct stat *status)
{
	return status->st_size > LARGEST_COPIED && user_is_trusted(status->st_uid);
}

static struct error *unpack_to_memory(unpack_fn *unpack, int from, uint64_t offset, size_t limit,
				      int *fd)
{
	AUTO_FREE struct stream *stream = NEW(struct stream);
	struct error *error;

	stream->from = from;
	stream->offset = offset;
	stream->limit = limit;
	stream->to = *fd = memfd_create("ktally-debug-file", MFD_CLOEXEC);
	if (*fd < 0)
		return error_system(errno, "cannot hold it in memory");
	error = unpack(stream);
	if (error)
		guard_close(fd);
	return error;
}

struct error *unpack_xz_at(int from, uint64_t offset, size_t limit, int *fd)
{
	return unpack_to_memory(unpack_xz, from, offset, limit, fd);
}

struct error *unpack_file(const char *path, int *fd, struct stat *status)
{
	AUTO_CLOSE int from = -1;
	unpack_fn *unpack;

	TRY(file_open_regular(path, &from, status));
	if (!status->st_size)
		return error_new("it is empty");
	unpack = choose_unpacker(from);
	if (unpack != copy_plain || !can_be_mapped(status)) {
		if (status->st_size > LARGEST_UNPACKED)
			return error_new("it is over the limit of 1 GiB for a file that is packed, "
					 "or another user's");
		return unpack_to_memory(unpack, from, 0, LARGEST_UNPACKED, fd);
	}
	*fd = fcntl(from, F_DUPFD_CLOEXEC, 0);
	return *fd < 0 ? error_system(errno, "cannot open it") : NULL;
}
