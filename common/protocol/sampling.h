/* Poisson sampling by bytes: the rule that the shim applies and the estimates that follow from it. */
#pragma once
#include <math.h>

#include "common/protocol/base.h"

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

/* One thread's countdown to its next sample. Zeroed but for a seed in `random`, it is ready. */
struct sampler {
	uint64_t countdown; /* bytes that can pass before there is more to do */
	uint64_t random;
	bool ends_in_sample; /* if not, the countdown only ends in a new draw */
};

/* An exponentially distributed distance. Integers only, since the shim must leave the floating-point flags alone. */
static inline uint64_t sampler_draw(struct sampler *sampler, uint64_t sample_bytes)
{
	enum { FRACTION_BITS = 24, LN2_FRACTION = 11629080 };

	sampler->random += 0x9e3779b97f4a7c15u;

	uint64_t uniform = hash_word(hash_word(0, sampler->random), 0x2545f4914f6cdd1du) | 1;
	int leading_zeros = __builtin_clzll(uniform);
	uint64_t mantissa = uniform << leading_zeros >> 32, minus_log2 = (uint64_t)(leading_zeros + 1) << FRACTION_BITS;

	/* Each squaring of the mantissa, which is in [1, 2), yields one more bit of its logarithm. */
	for (int bit = FRACTION_BITS - 1; bit >= 0; bit--) {
		mantissa = mantissa * mantissa >> 31;
		minus_log2 -= mantissa >> 32 << bit;
		mantissa >>= mantissa >> 32;
	}
	return ((minus_log2 * LN2_FRACTION >> FRACTION_BITS) * sample_bytes >> FRACTION_BITS) + 1;
}

/* The fast path for a block that is not sampled. If this returns false, ask sampler_decide(). */
static inline bool sampler_passes(struct sampler *sampler, uint64_t size)
{
	if (unlikely(sampling_length(size) >= sampler->countdown))
		return false;
	sampler->countdown -= sampling_length(size);
	return true;
}

/* Whether to sample a block that sampler_passes() did not let pass. */
static inline bool sampler_decide(struct sampler *sampler, uint64_t size, uint64_t sample_bytes)
{
	/* The distances have no memory, so a long one can be cut short. That way a new rate soon takes effect. */
	enum { MAX_COUNTDOWN = 1 << 20 };
	uint64_t overshoot = sampling_length(size) - sampler->countdown;
	bool sampled = sampler->ends_in_sample || sampler_draw(sampler, sample_bytes) <= overshoot;
	uint64_t distance = sampler_draw(sampler, sample_bytes);

	sampler->ends_in_sample = distance <= MAX_COUNTDOWN;
	sampler->countdown = MIN(distance, MAX_COUNTDOWN);
	return sampled;
}
