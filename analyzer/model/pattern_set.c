#include "analyzer/model/pattern_set.h"

#include <string.h>

#include "analyzer/model/pattern.h"

/* Fragments are counted by hash. A collision only makes one look more common than it is. */
enum { FRAGMENT_BYTES = sizeof(uint64_t), COUNTERS = 1 << 18 };

struct fragment {
	uint64_t bytes; /* the last in the lowest place; none is 0, so this also gives the length */
	unsigned length;
};

static struct fragment append(struct fragment fragment, char byte)
{
	return (struct fragment){ fragment.bytes << 8 | (uint8_t)byte, MIN(fragment.length + 1, FRAGMENT_BYTES) };
}

static bool is_literal(const char *pattern, const char *at)
{
	return *at != '\0' && *at != '*' && !(*at == '^' && at == pattern) && !(*at == '$' && at[1] == '\0');
}

/* Steps `at` to the end of the next run of eight literal bytes, or of a whole piece that is shorter. */
static bool next_fragment(const char *pattern, const char **at, struct fragment *fragment)
{
	while (**at) {
		*fragment = is_literal(pattern, *at) ? append(*fragment, **at) : (struct fragment){ 0 };
		++*at;
		if (fragment->length == FRAGMENT_BYTES || (fragment->length > 0 && !is_literal(pattern, *at)))
			return true;
	}
	return false;
}

static size_t counter_of(struct fragment fragment)
{
	return hash_word(0, fragment.bytes) % COUNTERS;
}

/* The one that the fewest patterns share, and of those the longest. It is empty for a pattern such as "*". */
static struct fragment rarest_fragment(const char *pattern, const uint32_t *counters)
{
	struct fragment fragment = { 0 }, best = { 0 };

	for (const char *at = pattern; next_fragment(pattern, &at, &fragment);) {
		int order = COMPARE(counters[counter_of(fragment)], counters[counter_of(best)]);

		if (best.length == 0 || order < 0 || (order == 0 && fragment.length >= best.length))
			best = fragment;
	}
	return best;
}

/* The numbers of the patterns, without those that repeat an earlier one and so can never be first. */
static size_t list_distinct(const char *const *patterns, size_t count, uint32_t *numbers)
{
	AUTO_IDMAP seen = { 0 };
	size_t distinct = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t key = hash_bytes(0, patterns[i], strlen(patterns[i]));
		uint32_t earlier = idmap_get(&seen, key);

		if (earlier && strcmp(patterns[earlier - 1], patterns[i]) == 0)
			continue;
		idmap_put(&seen, key, i + 1);
		numbers[distinct++] = i + 1;
	}
	return distinct;
}

void pattern_set_init(struct pattern_set *set, const char *const *patterns, size_t count)
{
	AUTO_FREE uint32_t *counters = xcalloc(COUNTERS, sizeof(*counters)),
			   *numbers = xcalloc(count + 1, sizeof(*numbers));
	size_t distinct = list_distinct(patterns, count, numbers);

	*set = (struct pattern_set){
		.patterns = patterns,
		.next = xcalloc(count + 1, sizeof(*set->next)),
		.tried_in = xcalloc(count + 1, sizeof(*set->tried_in)),
	};
	for (size_t i = 0; i < distinct; i++) {
		const char *pattern = patterns[numbers[i] - 1];
		struct fragment fragment = { 0 };

		for (const char *at = pattern; next_fragment(pattern, &at, &fragment);)
			counters[counter_of(fragment)]++;
	}
	for (size_t i = distinct; i-- > 0;) {
		struct fragment fragment = rarest_fragment(patterns[numbers[i] - 1], counters);

		set->next[numbers[i]] = idmap_get(&set->first_by_fragment, fragment.bytes);
		idmap_put(&set->first_by_fragment, fragment.bytes, numbers[i]);
		set->fragment_lengths |= 1u << fragment.length;
	}
}

/* The lower of `best` and the first match among the patterns with this fragment. */
static uint32_t try_fragment(struct pattern_set *set, uint64_t bytes, const char *text, uint32_t best)
{
	uint32_t number = idmap_get(&set->first_by_fragment, bytes);

	if (number == 0 || set->tried_in[number] == set->searches)
		return best;
	set->tried_in[number] = set->searches;
	for (; number != 0 && number < best; number = set->next[number])
		if (pattern_matches(set->patterns[number - 1], text, false))
			return number;
	return best;
}

uint32_t pattern_set_first_match(struct pattern_set *set, const char *text)
{
	struct fragment window = { 0 };

	set->searches++;

	uint32_t best = try_fragment(set, 0, text, UINT32_MAX);

	for (const char *at = text; *at; at++) {
		window = append(window, *at);
		for (unsigned length = 1; length <= window.length; length++) {
			uint64_t mask = UINT64_MAX >> 8 * (FRAGMENT_BYTES - length);

			if (set->fragment_lengths & 1u << length)
				best = try_fragment(set, window.bytes & mask, text, best);
		}
	}
	return best == UINT32_MAX ? 0 : best;
}

void pattern_set_destroy(struct pattern_set *set)
{
	idmap_destroy(&set->first_by_fragment);
	free(set->next);
	free(set->tried_in);
}
