/*
 * Decompresses a section only as far as it is needed. All of libc's debug information takes longer to inflate than
 * many programs run, and the frames that most traces have lie in its first part.
 */
#pragma once
#include "common/base/bytes.h"

enum { COMPRESSION_NONE, COMPRESSION_ZLIB, COMPRESSION_ZSTD }; /* as in Elf64_Chdr */

struct stored_section {
	unsigned method;
	struct cursor bytes;
	size_t size; /* once inflated */
};

/* Gives an empty one for an unknown method, or a size that so few bytes cannot yield. */
struct stored_section compressed_section(unsigned method, struct cursor bytes, size_t size);

/* A zeroed section is empty. */
struct section {
	uint8_t *data; /* never moves; only the first `ready` bytes are filled in */
	size_t size, ready;

	bool (*step)(struct section *section, size_t end); /* fills in more; NULL once no more will come */
	struct cursor input;
	void *stream; /* the decompressor's */
};

static inline struct section section_over(struct cursor bytes)
{
	return (struct section){ .data = (uint8_t *)bytes.next,
		                 .size = cursor_left(&bytes),
		                 .ready = cursor_left(&bytes) };
}

/* A section that will be inflated, or copied, into `room`. Borrows both. */
struct section section_start(struct stored_section stored, uint8_t *room);
void section_end(struct section *section);

/* Inflates a section up to `end` at least, and gives all that is ready. That is less if it is short or damaged. */
struct cursor section_prefix(struct section *section, uint64_t end);

/* Appends the contents of a whole .xz stream. */
bool inflate_xz(struct cursor input, buffer *out);
