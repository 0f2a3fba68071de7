/* Any bytes give an error, or a profile whose ids are valid and whose figures add up. */
#include <assert.h>

#include "analyzer/read/heaptrack_reader.h"
#include "common/base/bytes.h"

/* Lets short inputs reach the events. */
static const char preamble[] = "v 10100 2\nX demo\nI 1000 1\ns main\ns f\ni 1 0 1\ni 2 1 2 1 7\nt 1 0\nt 2 1\n"
			       "a 8 1\n+ 0\na 20 2\n+ 1\n";

static const struct load_request requests[] = {
	{ .detailed_timeline = false },
	{ .detailed_timeline = true },
	{ .filter = { .from = { .set = true, .ms = 10 }, .to = { .set = true, .ms = 100 } } },
	{ .filter = { .function = "f", .process = "demo", .min_size = 2 } },
};

static void check(const struct profile *profile)
{
	const struct catalog *catalog = &profile->catalog;
	const struct ledger *heap = &profile->ledgers[LEDGER_HEAP];
	struct costs sum = { 0 };

	for (size_t id = 1; id < catalog->stacks.count; id++)
		assert(catalog->stacks.items[id].parent < id &&
		       catalog->stacks.items[id].frame < catalog->frames.count);
	vec_for(frame, &catalog->frames)
		assert(frame->module < catalog->modules.count &&
		       frame->first_symbol + frame->symbol_count <= catalog->symbols.count);
	vec_for(row, &heap->stacks) {
		assert(row->stack < catalog->stacks.count);
		assert(row->costs.leaked_bytes >= 0 && row->costs.temporary <= row->costs.allocations);
		costs_add(&sum, &row->costs, 1);
	}
	for (int metric = 0; metric < METRIC_COUNT; metric++)
		assert(sum.metric[metric] == heap->totals.metric[metric]);
	assert(heap->totals.leaked_bytes <= heap->totals.peak_bytes);
}

static void read_and_check(const uint8_t *data, size_t size, const struct load_request *request)
{
	struct profile profile = { 0 };
	struct xt_error err;

	catalog_init(&profile.catalog);
	if (heaptrack_recognise(data, size) && heaptrack_read(&profile, "input", data, size, request, &err))
		check(&profile);
	profile_destroy(&profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct load_request *request = &requests[size % LENGTH(requests)];
	buffer continued = { 0 };

	if (size == 0)
		return 0;
	read_and_check(data, size, request);
	buffer_bytes(&continued, preamble, sizeof(preamble) - 1);
	buffer_bytes(&continued, data, size);
	read_and_check(continued.items, continued.count, request);
	vec_free(&continued);
	return 0;
}
