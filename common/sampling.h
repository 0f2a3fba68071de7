/* Poisson sampling by bytes: the rule that the shim applies and the estimates that follow from it. */
#pragma once
#include <math.h>

#include "common/base.h"

/* What a block takes off the distance to the next sample. The extra byte gives empty blocks a chance too. */
static inline uint64_t sampling_length(uint64_t size)
{
	return size + 1;
}

/* How many blocks of this size one sampled block stands for: the inverse of its chance to be sampled. */
static inline double sampling_weight(uint64_t size, uint64_t sample_bytes)
{
	return -1 / expm1(-(double)sampling_length(size) / (double)sample_bytes);
}
