/* The hexadecimal fields of a line of a heaptrack file. */
#pragma once
#include <endian.h>
#include <string.h>

#include "analyzer/read/heaptrack/lines.h"

/* The rest of a line in a block. A field that is missing or out of range sets `failed` and gives 0. */
struct fields {
	const char *next;
	const struct line_block *block;
	bool failed;
};

static inline bool fields_ended(const struct fields *fields)
{
	return *fields->next == '\n';
}

/* Whether the line was well formed and has been read to its end. */
static inline bool fields_complete(const struct fields *fields)
{
	return !fields->failed && fields_ended(fields);
}

#define IN_EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* The top bit of each byte that lies in the range. */
static inline uint64_t bytes_in_range(uint64_t bytes, uint8_t first, uint8_t last)
{
	uint64_t low_bits = bytes & IN_EACH_BYTE(0x7f);

	return (low_bits + IN_EACH_BYTE(0x80 - first)) & ~(low_bits + IN_EACH_BYTE(0x7f - last)) & ~bytes &
	       IN_EACH_BYTE(0x80);
}

/* Shifts up to eight digits into `value` and returns how many. All at once, since a loop's end is unpredictable. */
ALWAYS_INLINE unsigned read_hex_digits(const char *text, uint64_t *value)
{
	uint64_t bytes;

	memcpy(&bytes, text, sizeof(bytes));
	bytes = le64toh(bytes);

	uint64_t letters = bytes_in_range(bytes, 'a', 'f');
	uint64_t others = (bytes_in_range(bytes, '0', '9') | letters) ^ IN_EACH_BYTE(0x80);
	unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : sizeof(bytes);
	uint64_t digits = __builtin_bswap64((bytes & IN_EACH_BYTE(0x0f)) + (letters >> 7) * 9);

	digits = (digits | digits >> 4) & 0x00ff00ff00ff00ff;
	digits = (digits | digits >> 8) & 0x0000ffff0000ffff;
	digits = (digits | digits >> 16) & 0x00000000ffffffff;
	*value = *value << 4 * count | digits >> 4 * (sizeof(bytes) - count);
	return count;
}

/* A space and a number that is at most `max`. Digits past the sixteenth are left, and fail whatever is read next. */
ALWAYS_INLINE uint64_t fields_number(struct fields *fields, uint64_t max)
{
	uint64_t value = 0;
	unsigned count = 0;

	if (likely(*fields->next == ' ')) {
		count = read_hex_digits(fields->next + 1, &value);
		if (unlikely(count == sizeof(value)))
			count += read_hex_digits(fields->next + 1 + count, &value);
		fields->next += 1 + count;
	}
	if (likely(count > 0 && value <= max && !fields->failed))
		return value;
	fields->failed = true;
	return 0;
}
