/* The hash function of an ELF file's DT_GNU_HASH table. */
#pragma once
#include "common/protocol/base.h"

struct gnu_hash_header {
	uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
};

static inline uint32_t gnu_hash(const char *name)
{
	uint32_t hash = 5381;

	for (; *name; name++)
		hash = hash * 33 + (uint8_t)*name;
	return hash;
}
