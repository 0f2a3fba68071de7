/* Derives a frame's rule from one step of libunwind, which is given made-up registers and memory. */
#pragma once
#include "preload/unwind/cached/rule_cache.h"

/* False if libunwind is not there, or knows nothing about that address. Leaves the rule's module alone. */
bool observed_rule_find(uint64_t ip, union frame_rule *rule);
