/* Buffered output that may be compressed. The first failure is kept for sink_finish(). */
#pragma once
#include <zlib.h>
#include <zstd.h>

#include "analyzer/model/report.h"
#include "common/base/bytes.h"

/* The caller opens and closes the file, and discards it after a failure. */
struct export_file {
	FILE *out;        /* NULL: not wanted */
	const char *path; /* for messages; a heaptrack file is compressed if this ends in .gz or .zst */
};

enum compression { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_ZSTD };

enum { SINK_CHUNK_BYTES = 128 << 10 };

struct sink {
	buffer pending; /* append here, and call sink_drain() now and then */
	struct export_file file;
	enum compression compression;
	z_stream gzip;
	ZSTD_CCtx *zstd;
	uint8_t *packed;
	int error; /* an errno value */
};

/* The sink must not move afterwards. */
void sink_init(struct sink *sink, struct export_file file, enum compression compression);

void sink_write_pending(struct sink *sink, bool is_last);

static inline void sink_drain(struct sink *sink)
{
	if (sink->pending.count >= SINK_CHUNK_BYTES)
		sink_write_pending(sink, false);
}

void sink_print(struct sink *sink, const char *format, ...) PRINTF_LIKE(2);

/* Ends the compressed stream and flushes the file. */
bool sink_finish(struct sink *sink, struct xt_error *err);

/* Accepts a zeroed sink. */
void sink_destroy(struct sink *sink);
