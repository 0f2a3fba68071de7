/* Statistics that assume nothing about how run times are distributed, and that one slow run cannot sway. */
#pragma once
#include "common/base/memory.h"

typedef VEC(double) samples;

/* 0 if there are none. It sorts them. */
double samples_median(samples *values);

/*
 * The chance that `low` would rank at least this far below `high` if both came from one distribution: the exact
 * one-sided Mann-Whitney test. A tie counts against `low`.
 */
double samples_chance_of_lower(const samples *low, const samples *high);
