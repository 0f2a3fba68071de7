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

#ifdef XTRACK_ISAL

/* ISA-L inflates more than twice as fast as zlib and, unlike libdeflate, can stop and go on. */
static void *start_zlib(void)
{
	struct inflate_state *state = xreallocarray(NULL, 1, sizeof(*state));

	isal_inflate_init(state);
	state->crc_flag = ISAL_ZLIB;
	return state;
}

static bool step_zlib(struct section *section, size_t end)
{
	struct inflate_state *state = section->stream;
	size_t before = section->ready;

	state->next_in = (uint8_t *)section->input.next;
	state->avail_in = MIN(cursor_left(&section->input), UINT_MAX);
	state->next_out = section->data + before;
	state->avail_out = MIN(end - before, UINT_MAX);
	if (isal_inflate(state) != ISAL_DECOMP_OK)
		return false;
	section->input.next = state->next_in;
	section->ready = state->next_out - section->data;
	return section->ready > before;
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

static bool step_zlib(struct section *section, size_t end)
{
	z_stream *stream = section->stream;

	stream->next_in = section->input.next;
	stream->avail_in = MIN(cursor_left(&section->input), UINT_MAX);
	stream->next_out = section->data + section->ready;
	stream->avail_out = MIN(end - section->ready, UINT_MAX);

	int status = inflate(stream, Z_NO_FLUSH);

	section->input.next = stream->next_in;
	section->ready = stream->next_out - section->data;
	return status == Z_OK;
}

static void end_zlib(void *stream)
{
	inflateEnd(stream);
	free(stream);
}

#endif

static bool step_zstd(struct section *section, size_t end)
{
	ZSTD_inBuffer in = { section->input.next, cursor_left(&section->input), 0 };
	ZSTD_outBuffer out = { section->data, end, section->ready };
	bool going = !ZSTD_isError(ZSTD_decompressStream(section->stream, &out, &in)) &&
	             (in.pos > 0 || out.pos > section->ready);

	section->input.next += in.pos;
	section->ready = out.pos;
	return going;
}

static bool step_copy(struct section *section, size_t end)
{
	memcpy(section->data + section->ready, section->input.next + section->ready, end - section->ready);
	section->ready = end;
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
	struct section section = { .data = room, .size = stored.size, .step = step_copy, .input = stored.bytes };

	if (stored.method == COMPRESSION_ZLIB) {
		section.step = step_zlib;
		section.stream = start_zlib();
	} else if (stored.method == COMPRESSION_ZSTD) {
		section.step = step_zstd;
		if (!(section.stream = ZSTD_createDStream()))
			memory_exhausted();
	}
	return section;
}

void section_end(struct section *section)
{
	if (section->step == step_zlib)
		end_zlib(section->stream);
	else if (section->step == step_zstd)
		ZSTD_freeDStream(section->stream);
	section->step = NULL;
}

struct cursor section_prefix(struct section *section, uint64_t end)
{
	while (section->step && section->ready < MIN(end, section->size)) {
		size_t step_end = MIN(MAX(end, section->ready + STEP_BYTES), section->size);

		if (!section->step(section, step_end) || section->ready == section->size)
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
