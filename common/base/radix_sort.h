/* For lists so long that qsort() would show in a profile. */
#pragma once
#include <string.h>

#include "common/base/memory.h"

/* Sorts stably by `key_of`, which takes an item's address and gives a uint64_t. It skips the bits that all keys share.
 */
#define radix_sort(list, length, key_of)                                                                               \
	({                                                                                                             \
		enum { DIGITS_ = 256 };                                                                                \
		size_t count_ = (length);                                                                              \
		__typeof__(*(list)) *spare_ = xreallocarray(NULL, count_, sizeof(*(list))), *from_ = (list),           \
				    *to_ = spare_;                                                                     \
		uint64_t differing_ = 0;                                                                               \
                                                                                                                       \
		for (size_t i_ = 1; i_ < count_; i_++)                                                                 \
			differing_ |= key_of(&from_[i_]) ^ key_of(from_);                                              \
		while (differing_ != 0) {                                                                              \
			unsigned shift_ = __builtin_ctzll(differing_);                                                 \
			size_t starts_[DIGITS_ + 1] = { 0 };                                                           \
                                                                                                                       \
			for (size_t i_ = 0; i_ < count_; i_++)                                                         \
				starts_[(key_of(&from_[i_]) >> shift_) % DIGITS_ + 1]++;                               \
			for (size_t digit_ = 1; digit_ < DIGITS_; digit_++)                                            \
				starts_[digit_] += starts_[digit_ - 1];                                                \
			for (size_t i_ = 0; i_ < count_; i_++)                                                         \
				to_[starts_[(key_of(&from_[i_]) >> shift_) % DIGITS_]++] = from_[i_];                  \
			SWAP(from_, to_);                                                                              \
			differing_ &= ~((uint64_t)(DIGITS_ - 1) << shift_);                                            \
		}                                                                                                      \
		if (from_ == spare_)                                                                                   \
			memcpy(to_, from_, count_ * sizeof(*from_));                                                   \
		free(spare_);                                                                                          \
	})
