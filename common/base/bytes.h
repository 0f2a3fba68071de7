/* Writing bytes and LEB128 numbers to a buffer, and reading them back with bounds checks. */
#pragma once
#include "common/base/memory.h"

enum { VARINT_MAX_BYTES = 10 };

typedef VEC(uint8_t) buffer;

void buffer_bytes(buffer *out, const void *data, size_t size);

/* Appends what `fd` gives, until it ends or the buffer holds more than `limit`. A failure sets errno. */
bool buffer_read(buffer *out, int fd, size_t limit);

/* A length, then that many bytes. */
void buffer_sized(buffer *out, const void *data, size_t size);

static inline void buffer_varint(buffer *out, uint64_t value)
{
	vec_reserve(out, out->count + VARINT_MAX_BYTES);

	uint8_t *next = out->items + out->count;

	for (; value >= 0x80; value >>= 7)
		*next++ = value | 0x80;
	*next++ = value;
	out->count = next - out->items;
}

static inline void buffer_array(buffer *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_varint(out, numbers[i]);
}

#define buffer_numbers(out, ...)                                                                                       \
	buffer_array(out, (const uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

/* Zigzag: numbers near zero stay short, whatever their sign. */
static inline void buffer_signed(buffer *out, int64_t value)
{
	buffer_varint(out, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

/* A read that fails sets `failed` and gives 0, as do all later ones, so a caller checks once per record. */
struct cursor {
	const uint8_t *next, *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ data, size ? (const uint8_t *)data + size : data, false };
}

static inline size_t cursor_left(const struct cursor *in)
{
	return in->end - in->next;
}

static inline uint64_t cursor_reject(struct cursor *in)
{
	in->failed = true;
	in->next = in->end;
	return 0;
}

static inline uint64_t cursor_varint(struct cursor *in)
{
	uint64_t value = 0;

	if (likely(in->next < in->end && *in->next < 0x80))
		return *in->next++;
	for (unsigned shift = 0; likely(in->next < in->end && shift < 64); shift += 7) {
		uint8_t byte = *in->next++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return cursor_reject(in);
}

static inline int64_t cursor_signed(struct cursor *in)
{
	uint64_t value = cursor_varint(in);

	return (int64_t)(value >> 1 ^ -(value & 1));
}

/* A number that must be less than `limit`. */
static inline uint64_t cursor_below(struct cursor *in, uint64_t limit)
{
	uint64_t value = cursor_varint(in);

	return likely(value < limit) ? value : cursor_reject(in);
}

/* Steps over the next `size` bytes and returns a cursor over them. */
struct cursor cursor_take(struct cursor *in, size_t size);

/* Reads what buffer_sized() wrote. */
struct cursor cursor_sized(struct cursor *in);
