/* Finds the first of many patterns that matches a text, in time that hardly depends on how many there are. */
#pragma once
#include "common/base/idmap.h"
#include "common/base/memory.h"

/*
 * Each pattern is filed under a fragment: up to eight bytes that any text which it matches must contain. A text is
 * then tried only against the patterns whose fragments it has.
 */
struct pattern_set {
	const char *const *patterns;
	struct idmap first_by_fragment; /* to a pattern's number, which is its index plus 1 */
	uint32_t *next;                 /* by number: the next higher one with the same fragment, or 0 */
	uint64_t *tried_in;             /* by number: the last search that tried its fragment */
	uint64_t searches;
	unsigned fragment_lengths; /* a bit for each length in use */
};

/* Borrows the patterns, which are those of pattern_matches(). */
void pattern_set_init(struct pattern_set *set, const char *const *patterns, size_t count);

/* The index plus 1 of the first pattern that matches a part of the text; 0 if none does. */
uint32_t pattern_set_first_match(struct pattern_set *set, const char *text);

void pattern_set_destroy(struct pattern_set *set);
