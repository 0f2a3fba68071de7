/* The number of allocations of each exact size, as heaptrack_print's -H writes it. A zeroed histogram is empty. */
#pragma once
#include "analyzer/export/sink.h"

struct size_count {
	uint64_t size;
	uint64_t counted;
	double estimated; /* what the blocks of sampled traces stand for */
};

struct size_histogram {
	VEC(struct size_count) sizes;
	struct idmap index_of_size; /* plus 1 */
};

/* `sample_bytes` is 0 unless the block was sampled. */
void size_histogram_add(struct size_histogram *histogram, uint64_t size, uint64_t count, uint64_t sample_bytes);

/* Nothing may be added afterwards. */
void size_histogram_write(struct size_histogram *histogram, struct sink *sink);

void size_histogram_destroy(struct size_histogram *histogram);
