#include "analyzer/read/heaptrack/lines.h"

#include <limits.h>
#include <string.h>

#include "common/base/memory.h"

enum { GZIP_ONLY_WINDOW_BITS = 16 + MAX_WBITS };

static void set_damaged(struct lines *lines, const char *damage)
{
	lines->state = LINES_DAMAGED;
	lines->damage = damage;
}

/* A decoder may still hold output when its input is used up, so only a call that yields nothing is the end. */
static size_t end_if_drained(struct lines *lines, size_t produced)
{
	if (produced == 0 && lines->consumed == lines->size && lines->state == LINES_MORE)
		lines->state = lines->inside_frame ? LINES_CUT : LINES_ENDED;
	return produced;
}

static size_t decode_plain(struct lines *lines, char *out, size_t room)
{
	size_t count = MIN(room, lines->size - lines->consumed);

	memcpy(out, lines->data + lines->consumed, count);
	lines->consumed += count;
	return end_if_drained(lines, count);
}

static size_t decode_zstd(struct lines *lines, char *out, size_t room)
{
	/* A call that fails does not tell what it decoded before, so each gets about one block at most. */
	enum { STEP_BYTES = 4096 };
	ZSTD_inBuffer input = { lines->data, MIN(lines->size, lines->consumed + STEP_BYTES), lines->consumed };
	ZSTD_outBuffer output = { out, room, 0 };
	size_t result = ZSTD_decompressStream(lines->zstd, &output, &input);

	if (ZSTD_isError(result))
		set_damaged(lines, ZSTD_getErrorName(result));
	else if (input.pos > lines->consumed || output.pos > 0)
		lines->inside_frame = result != 0;
	lines->consumed = input.pos;
	return end_if_drained(lines, output.pos);
}

static size_t decode_gzip(struct lines *lines, char *out, size_t room)
{
	z_stream *stream = &lines->gzip;

	stream->next_in = (Bytef *)lines->data + lines->consumed;
	stream->avail_in = MIN(lines->size - lines->consumed, UINT_MAX);
	stream->next_out = (Bytef *)out;
	stream->avail_out = room;

	int result = inflate(stream, Z_NO_FLUSH);

	lines->consumed = stream->next_in - lines->data;
	lines->inside_frame = result != Z_STREAM_END && stream->total_in > 0;
	if (result == Z_STREAM_END)
		inflateReset(stream); /* another member may follow */
	else if (result != Z_OK && result != Z_BUF_ERROR)
		set_damaged(lines, stream->msg ? stream->msg : zError(result));
	return end_if_drained(lines, room - stream->avail_out);
}

static bool starts_with(const struct lines *lines, const char *magic)
{
	return lines->size >= strlen(magic) && memcmp(lines->data, magic, strlen(magic)) == 0;
}

void lines_open(struct lines *lines, const uint8_t *data, size_t size, size_t capacity)
{
	bool ready = true;

	*lines = (struct lines){ .data = data, .size = size, .decode = decode_plain, .capacity = capacity };
	lines->buffer = xreallocarray(NULL, capacity + LINES_PADDING_BYTES, 1);
	if (starts_with(lines, "\x28\xb5\x2f\xfd")) {
		lines->decode = decode_zstd;
		lines->zstd = ZSTD_createDStream();
		ready = lines->zstd != NULL;
	} else if (starts_with(lines, "\x1f\x8b")) {
		lines->decode = decode_gzip;
		ready = inflateInit2(&lines->gzip, GZIP_ONLY_WINDOW_BITS) == Z_OK;
	}
	if (!ready)
		set_damaged(lines, "out of memory");
}

static void refill(struct lines *lines)
{
	lines->filled -= lines->handed_out;
	memmove(lines->buffer, lines->buffer + lines->handed_out, lines->filled);
	lines->handed_out = 0;
	while (lines->state == LINES_MORE && lines->filled < lines->capacity)
		lines->filled += lines->decode(lines, lines->buffer + lines->filled, lines->capacity - lines->filled);
}

bool lines_next(struct lines *lines, struct line_block *block)
{
	for (refill(lines); lines->skipping && lines->filled > 0; refill(lines)) {
		const char *newline = memchr(lines->buffer, '\n', lines->filled);

		lines->skipping = !newline;
		lines->handed_out = newline ? (size_t)(newline + 1 - lines->buffer) : lines->filled;
	}

	char *newline = memrchr(lines->buffer, '\n', lines->filled);

	if (!newline && lines->filled < lines->capacity) {
		if (lines->state == LINES_ENDED && (lines->filled > 0 || lines->skipping))
			lines->state = LINES_CUT;
		return false;
	}
	if (!newline) {
		lines->skipping = true;
		newline = &lines->buffer[lines->capacity - 1];
		*newline = '\n';
	}
	*block = (struct line_block){ lines->buffer, newline + 1, lines->consumed, lines->skipping };
	lines->handed_out = block->end - block->begin;
	return true;
}

void lines_close(struct lines *lines)
{
	if (lines->decode == decode_gzip)
		inflateEnd(&lines->gzip);
	ZSTD_freeDStream(lines->zstd);
	free(lines->buffer);
}
