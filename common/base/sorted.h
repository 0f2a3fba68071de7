/* Arrays of uint64_t, or of structures that begin with one, in ascending order. */
#pragma once
#include "common/base/memory.h"

static inline int by_leading_number(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* How many items are not above `limit`. */
static inline size_t count_up_to(const void *items, size_t count, size_t item_size, uint64_t limit)
{
	size_t passed = 0;

	for (size_t end = count; passed < end;) {
		size_t middle = passed + (end - passed) / 2;

		if (*(const uint64_t *)((const char *)items + middle * item_size) <= limit)
			passed = middle + 1;
		else
			end = middle;
	}
	return passed;
}

#define vec_count_up_to(vec, limit) count_up_to((vec)->items, (vec)->count, sizeof(*(vec)->items), limit)
