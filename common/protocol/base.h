/* Definitions that every part uses, the shim included. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define XTRACK_VERSION "0.1.0"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define SWAP(a, b)                                                                                                     \
	({                                                                                                             \
		__typeof__(a) swapped_ = (a);                                                                          \
		(a) = (b);                                                                                             \
		(b) = swapped_;                                                                                        \
	})
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define HIDDEN __attribute__((visibility("hidden"))) /* on a variable of the shim: reached without the GOT */
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

/* Folds one word into a running hash. For a given hash, different words give different results. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
	return hash ^ hash >> 32;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
	const char *bytes = data;
	uint64_t word;

	for (hash = hash_word(hash, size); size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
		__builtin_memcpy(&word, bytes, sizeof(word));
		hash = hash_word(hash, word);
	}
	for (word = 0; size > 0; size--)
		word = word << 8 | (uint8_t)bytes[size - 1];
	return hash_word(hash, word);
}
