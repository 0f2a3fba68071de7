/* The lines of a text that is plain, gzip or zstd (told by its first bytes), in bounded memory. */
#pragma once
#include <zlib.h>
#include <zstd.h>

#include "common/protocol/base.h"

enum lines_state {
	LINES_MORE,
	LINES_ENDED,
	LINES_CUT,     /* the data ends inside a line or a compressed frame */
	LINES_DAMAGED, /* `damage` says how */
};

struct lines {
	const uint8_t *data;
	size_t size, consumed;
	enum lines_state state;
	const char *damage;

	size_t (*decode)(struct lines *lines, char *out, size_t room);
	ZSTD_DStream *zstd;
	z_stream gzip;
	bool inside_frame;

	char *buffer;
	size_t capacity, filled, handed_out;
	bool skipping; /* the rest of a line that was too long */
};

enum { LINES_PADDING_BYTES = 8 };

/* Whole lines: `end` is just past a newline. The padding after it may be read. */
struct line_block {
	const char *begin, *end;
	size_t consumed; /* of the data, for showing progress */
	bool shortened;  /* it is the start of one line that exceeds the capacity */
};

/* Borrows the data. The structure must not move afterwards. */
void lines_open(struct lines *lines, const uint8_t *data, size_t size, size_t capacity);

/* The block is valid until the next call. After false, `state` says why there is no more. */
bool lines_next(struct lines *lines, struct line_block *block);

void lines_close(struct lines *lines);
