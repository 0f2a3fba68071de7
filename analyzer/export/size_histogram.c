#include "analyzer/export/size_histogram.h"

#include <inttypes.h>

#include "common/protocol/sampling.h"

void size_histogram_add(struct size_histogram *histogram, uint64_t size, uint64_t count, uint64_t sample_bytes)
{
	uint32_t index = idmap_number(&histogram->index_of_size, size);

	if (index > histogram->sizes.count)
		vec_push(&histogram->sizes, (struct size_count){ .size = size });
	if (sample_bytes == 0)
		histogram->sizes.items[index - 1].counted += count;
	else
		histogram->sizes.items[index - 1].estimated += (double)count * sampling_weight(size, sample_bytes);
}

static int by_size(const void *left, const void *right)
{
	return COMPARE(((const struct size_count *)left)->size, ((const struct size_count *)right)->size);
}

void size_histogram_write(struct size_histogram *histogram, struct sink *sink)
{
	/* Many sizes with a weight of 1.4 must not each count as 1. */
	double carry = 0;

	vec_sort(&histogram->sizes, by_size);
	vec_for(entry, &histogram->sizes) {
		int64_t estimate = entry->estimated > 0 ? llround(entry->estimated + carry) : 0;

		carry += entry->estimated - (double)estimate;
		sink_print(sink, "%" PRIu64 "\t%" PRIu64 "\n", entry->size, entry->counted + estimate);
	}
}

void size_histogram_destroy(struct size_histogram *histogram)
{
	vec_free(&histogram->sizes);
	idmap_destroy(&histogram->index_of_size);
}
