/* The encodings that DWARF adds to those of common/base/bytes.h. Numbers are in this machine's byte order. */
#pragma once
#include <string.h>

#include "common/base/bytes.h"

/* `size` is at most 8. */
static inline uint64_t cursor_fixed(struct cursor *in, size_t size)
{
	uint64_t value = 0;

	if (size == 0 || size > sizeof(value) || size > cursor_left(in))
		return cursor_reject(in);
	memcpy((char *)&value + (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : sizeof(value) - size), in->next, size);
	in->next += size;
	return value;
}

static inline int64_t cursor_sleb128(struct cursor *in)
{
	const uint8_t *first = in->next;
	uint64_t value = cursor_varint(in);
	size_t bits = 7 * (in->next - first);

	return (int64_t)(!in->failed && bits < 64 && in->next[-1] & 0x40 ? value | UINT64_MAX << bits : value);
}

/* Steps over a string. Gives "" after a failure. */
static inline const char *cursor_string(struct cursor *in)
{
	size_t length = cursor_left(in) ? strnlen((const char *)in->next, cursor_left(in)) : 0;
	struct cursor text = cursor_take(in, length + 1);

	return text.failed ? "" : (const char *)text.next;
}

/* The length that starts a unit or a table, which also tells how wide its offsets are. */
static inline uint64_t cursor_initial_length(struct cursor *in, size_t *offset_size)
{
	uint64_t length = cursor_fixed(in, sizeof(uint32_t));

	*offset_size = length == UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
	return length == UINT32_MAX ? cursor_fixed(in, sizeof(uint64_t)) : length;
}

static inline struct cursor cursor_from(struct cursor in, uint64_t offset)
{
	cursor_take(&in, offset);
	return in;
}
