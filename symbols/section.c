#include "symbols/section.h"

#define ZLIB_CONST
#include <limits.h>
#include <lzma.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#ifdef XTRACK_ISAL
#include <isa-l/igzip_lib.h>
#endif

enum {
	STEP_BYTES = 64 << 10,
	MOST_RATIO = 1100, /* a little above the best that deflate can do */
	XZ_MOST_BYTES = 256 << 20,
};

struct inflater {
	struct cursor input;
	uint8_t *output;
	size_t filled;
	ZSTD_DStream *zstd;
	void *zlib; /* both are NULL for a plain copy */
};

#ifdef XTRACK_ISAL

/* ISA-L inflates more than twice as fast as zlib and, unlike libdeflate, can stop and go on. */
static void *start_zlib(void)
{
	struct inflate_state *state = xreallocarray(NULL, 1, sizeof(*state));

	isal_inflate_init(state);
	state->crc_flag = ISAL_ZLIB;
	return state;
}

static bool step_zlib(struct inflater *inflater, size_t end)
{
	struct inflate_state *state = inflater->zlib;
	size_t before = inflater->filled;

	state->next_in = (uint8_t *)inflater->input.next;
	state->avail_in = MIN(cursor_left(&inflater->input), UINT_MAX);
	state->next_out = inflater->output + before;
	state->avail_out = MIN(end - before, UINT_MAX);
	if (isal_inflate(state) != ISAL_DECOMP_OK)
		return false;
	inflater->input.next = state->next_in;
	inflater->filled = state->next_out - inflater->output;
	return inflater->filled > before;
}

static void end_zlib(void *state)
{
	free(state);
}

#else

static void *start_zlib(void)
{
	z_stream *stream = xcalloc(1, sizeof(*stream));

	inflateInit(stream); /* after a failure, inflate() fails too */
	return stream;
}

static bool step_zlib(struct inflater *inflater, size_t end)
{
	z_stream *stream = inflater->zlib;

	stream->next_in = inflater->input.next;
	stream->avail_in = MIN(cursor_left(&inflater->input), UINT_MAX);
	stream->next_out = inflater->output + inflater->filled;
	stream->avail_out = MIN(end - inflater->filled, UINT_MAX);

	int status = inflate(stream, Z_NO_FLUSH);

	inflater->input.next = stream->next_in;
	inflater->filled = stream->next_out - inflater->output;
	return status == Z_OK;
}

static void end_zlib(void *stream)
{
	inflateEnd(stream);
	free(stream);
}

#endif

static bool step_zstd(struct inflater *inflater, size_t end)
{
	ZSTD_inBuffer in = { inflater->input.next, cursor_left(&inflater->input), 0 };
	ZSTD_outBuffer out = { inflater->output, end, inflater->filled };
	bool going = !ZSTD_isError(ZSTD_decompressStream(inflater->zstd, &out, &in)) &&
	             (in.pos > 0 || out.pos > inflater->filled);

	inflater->input.next += in.pos;
	inflater->filled = out.pos;
	return going;
}

static bool step_copy(struct inflater *inflater, size_t end)
{
	memcpy(inflater->output + inflater->filled, inflater->input.next + inflater->filled, end - inflater->filled);
	inflater->filled = end;
	return true;
}

struct stored_section compressed_section(unsigned method, struct cursor bytes, size_t size)
{
	bool is_known = method == COMPRESSION_ZLIB || method == COMPRESSION_ZSTD;

	if (!is_known || size == 0 || size / MOST_RATIO >= cursor_left(&bytes))
		return (struct stored_section){ 0 };
	return (struct stored_section){ method, bytes, size };
}

struct section section_start(struct stored_section stored, uint8_t *room)
{
	struct inflater *inflater = xcalloc(1, sizeof(*inflater));

	inflater->input = stored.bytes;
	inflater->output = room;
	if (stored.method == COMPRESSION_ZLIB)
		inflater->zlib = start_zlib();
	if (stored.method == COMPRESSION_ZSTD && !(inflater->zstd = ZSTD_createDStream()))
		memory_exhausted();
	return (struct section){ .data = room, .size = stored.size, .inflater = inflater };
}

void section_end(struct section *section)
{
	if (!section->inflater)
		return;
	if (section->inflater->zlib)
		end_zlib(section->inflater->zlib);
	ZSTD_freeDStream(section->inflater->zstd);
	free(section->inflater);
	section->inflater = NULL;
}

struct cursor section_prefix(struct section *section, uint64_t end)
{
	while (section->inflater && section->ready < MIN(end, section->size)) {
		struct inflater *inflater = section->inflater;
		size_t step_end = MIN(MAX(end, section->ready + STEP_BYTES), section->size);
		bool going = (inflater->zstd ? step_zstd : inflater->zlib ? step_zlib : step_copy)(inflater, step_end);

		section->ready = inflater->filled;
		if (!going || section->ready == section->size)
			section_end(section);
	}
	return cursor_over(section->data, section->ready);
}

bool inflate_xz(struct cursor input, buffer *out)
{
	lzma_stream stream = { .next_in = input.next, .avail_in = cursor_left(&input) };
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MOST_BYTES, 0);

	while (status == LZMA_OK && out->count < XZ_MOST_BYTES) {
		vec_reserve(out, out->count + STEP_BYTES);
		stream.next_out = out->items + out->count;
		stream.avail_out = out->capacity - out->count;
		status = lzma_code(&stream, LZMA_FINISH);
		out->count = stream.next_out - out->items;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}
