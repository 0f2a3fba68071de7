#include "analyzer/export/sink.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS, GZIP_MEMORY_LEVEL = 8 };

void sink_init(struct sink *sink, struct export_file file, enum compression compression)
{
	bool ready = true;

	*sink = (struct sink){ .file = file, .compression = compression, .packed = xcalloc(SINK_CHUNK_BYTES, 1) };
	vec_reserve(&sink->pending, SINK_CHUNK_BYTES);
	if (compression == COMPRESSION_GZIP) {
		ready = deflateInit2(&sink->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
		                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
	} else if (compression == COMPRESSION_ZSTD) {
		sink->zstd = ZSTD_createCCtx();
		ready = sink->zstd && !ZSTD_isError(ZSTD_CCtx_setParameter(sink->zstd, ZSTD_c_checksumFlag, 1));
	}
	if (!ready)
		sink->error = ENOMEM;
}

static void write_bytes(struct sink *sink, const uint8_t *data, size_t size)
{
	if (sink->error == 0 && fwrite(data, 1, size, sink->file.out) != size)
		sink->error = errno;
}

static void write_gzip(struct sink *sink, bool is_last)
{
	z_stream *stream = &sink->gzip;

	stream->next_in = sink->pending.items;
	stream->avail_in = sink->pending.count;
	do {
		stream->next_out = sink->packed;
		stream->avail_out = SINK_CHUNK_BYTES;
		deflate(stream, is_last ? Z_FINISH : Z_NO_FLUSH);
		write_bytes(sink, sink->packed, SINK_CHUNK_BYTES - stream->avail_out);
	} while (stream->avail_out == 0);
}

static void write_zstd(struct sink *sink, bool is_last)
{
	ZSTD_inBuffer input = { sink->pending.items, sink->pending.count, 0 };
	size_t unflushed;

	do {
		ZSTD_outBuffer output = { sink->packed, SINK_CHUNK_BYTES, 0 };

		unflushed = ZSTD_compressStream2(sink->zstd, &output, &input, is_last ? ZSTD_e_end : ZSTD_e_continue);
		if (ZSTD_isError(unflushed))
			sink->error = ENOMEM;
		write_bytes(sink, sink->packed, output.pos);
	} while (sink->error == 0 && (input.pos < input.size || (is_last && unflushed > 0)));
}

void sink_write_pending(struct sink *sink, bool is_last)
{
	if (sink->error != 0 || sink->compression == COMPRESSION_NONE)
		write_bytes(sink, sink->pending.items, sink->pending.count);
	else if (sink->compression == COMPRESSION_GZIP)
		write_gzip(sink, is_last);
	else
		write_zstd(sink, is_last);
	sink->pending.count = 0;
}

void sink_print(struct sink *sink, const char *format, ...)
{
	buffer *pending = &sink->pending;

	for (;;) {
		size_t room = pending->capacity - pending->count;
		va_list arguments;

		va_start(arguments, format);

		int length = vsnprintf((char *)pending->items + pending->count, room, format, arguments);

		va_end(arguments);
		if (length < 0) {
			sink->error = errno;
			return;
		}
		if ((size_t)length < room) {
			pending->count += length;
			sink_drain(sink);
			return;
		}
		vec_reserve(pending, pending->count + length + 1);
	}
}

bool sink_finish(struct sink *sink, struct xt_error *err)
{
	sink_write_pending(sink, true);
	if (sink->error == 0 && fflush(sink->file.out) != 0)
		sink->error = errno;
	return sink->error == 0 || failure(err, "%s: %s", sink->file.path, strerror(sink->error));
}

void sink_destroy(struct sink *sink)
{
	if (sink->compression == COMPRESSION_GZIP)
		deflateEnd(&sink->gzip);
	ZSTD_freeCCtx(sink->zstd);
	free(sink->packed);
	vec_free(&sink->pending);
}
