#include "preload/malloc_params.h"

enum {
	SMALLEST_PAGE = 4096,
	TCACHE_BINS = 64,
	TCACHE_BIN_STEP = 16,
	TCACHE_FIRST_BIN_REQUEST = 24,
	OLDEST_KNOWN_MINOR = 28,
	NEWEST_KNOWN_MINOR = 43,
	LARGE_TCACHE_MINOR = 42, /* from here on, the tcache limit is not stored as it was given */
};

/* The structure is a head, a middle and a tail, the same in every release. Only the gaps between them vary. */
struct params {
	struct {
		size_t trim_threshold, top_pad, mmap_threshold, arena_test, arena_max;
	} head;
	struct {
		int mappings, mmap_max, most_mappings, fixed_threshold;
	} middle;
	struct {
		size_t mapped_bytes, most_mapped_bytes, heap_start;
		size_t tcache_bins, tcache_max, tcache_count, tcache_unsorted_limit;
	} tail;
};

struct params_layout {
	size_t middle, tail, size; /* in bytes */
};

static struct params_layout layout_of(unsigned minor)
{
	struct params params;
	size_t huge_page_fields = minor >= 35 ? 2 * sizeof(size_t) + sizeof(int) : 0;
	size_t huge_page_mode = minor >= 43 ? sizeof(size_t) : 0;
	size_t middle = sizeof(params.head) + huge_page_mode + huge_page_fields;
	size_t tail = (middle + sizeof(params.middle) + sizeof(size_t) - 1) & -sizeof(size_t);

	return (struct params_layout){ middle, tail, tail + sizeof(params.tail) };
}

static struct params copy_params(const char *place, struct params_layout layout)
{
	struct params params;

	__builtin_memcpy(&params.head, place, sizeof(params.head));
	__builtin_memcpy(&params.middle, place + layout.middle, sizeof(params.middle));
	__builtin_memcpy(&params.tail, place + layout.tail, sizeof(params.tail));
	return params;
}

static bool bins_fit_limit(size_t bins, size_t limit, unsigned minor)
{
	if (bins == 0 || bins > TCACHE_BINS)
		return false;

	size_t largest = TCACHE_FIRST_BIN_REQUEST + (bins - 1) * TCACHE_BIN_STEP;

	if (minor >= LARGE_TCACHE_MINOR)
		return limit + TCACHE_BIN_STEP > largest && limit <= malloc_tunable(TUNABLE_TCACHE_MAX, minor).max * 2;
	return limit <= largest && (bins == 1 || limit + TCACHE_BIN_STEP > largest);
}

/* Tests only what holds under any settings, and also while other threads are inside malloc. */
static bool is_plausible(const struct params *params, unsigned minor)
{
	return bins_fit_limit(params->tail.tcache_bins, params->tail.tcache_max, minor) &&
	       params->tail.tcache_count <= UINT16_MAX && params->head.arena_test > 0 &&
	       (params->middle.fixed_threshold == 1 ||
	        (params->middle.fixed_threshold == 0 &&
	         (uint64_t)params->middle.mmap_max == malloc_tunable(TUNABLE_MMAP_MAX, minor).initial)) &&
	       params->middle.mappings >= 0 && params->middle.most_mappings >= 0 &&
	       params->tail.mapped_bytes % SMALLEST_PAGE == 0 && params->tail.most_mapped_bytes % SMALLEST_PAGE == 0 &&
	       (params->tail.heap_start == 0 || params->tail.heap_start >= SMALLEST_PAGE);
}

const void *malloc_params_find(const void *data, size_t size, unsigned glibc_minor)
{
	struct params_layout layout = layout_of(glibc_minor);
	const char *found = NULL;

	if (glibc_minor < OLDEST_KNOWN_MINOR || glibc_minor > NEWEST_KNOWN_MINOR)
		return NULL;
	for (size_t offset = -(uintptr_t)data % sizeof(size_t); offset + layout.size <= size;
	     offset += sizeof(size_t)) {
		const char *place = (const char *)data + offset;
		struct params params = copy_params(place, layout);

		if (!is_plausible(&params, glibc_minor))
			continue;
		if (found)
			return NULL;
		found = place;
	}
	return found;
}

static void observe(struct tunable_description *description, enum malloc_tunable_id id, uint64_t value)
{
	description->observed[id] = value;
	description->observed_mask |= 1u << id;
}

void malloc_params_read(const void *place, struct tunable_description *description)
{
	struct params params = copy_params(place, layout_of(description->glibc_minor));

	if (params.tail.heap_start == 0 && params.tail.most_mapped_bytes == 0)
		return;
	observe(description, TUNABLE_MMAP_THRESHOLD, params.head.mmap_threshold);
	observe(description, TUNABLE_TRIM_THRESHOLD, params.head.trim_threshold);
	observe(description, TUNABLE_TOP_PAD, params.head.top_pad);
	observe(description, TUNABLE_MMAP_MAX, params.middle.mmap_max);
	observe(description, TUNABLE_ARENA_MAX, params.head.arena_max);
	observe(description, TUNABLE_ARENA_TEST, params.head.arena_test);
	observe(description, TUNABLE_TCACHE_COUNT, params.tail.tcache_count);
	observe(description, TUNABLE_TCACHE_UNSORTED_LIMIT, params.tail.tcache_unsorted_limit);
	if (description->glibc_minor < LARGE_TCACHE_MINOR)
		observe(description, TUNABLE_TCACHE_MAX, params.tail.tcache_max);
	if (params.middle.fixed_threshold)
		description->flags |= DESCRIBED_FIXED_THRESHOLD;
}
