/* Sizes, lifetimes, processes, threads and suppressions. */
#include "analyzer/render/html/page_data.h"

enum { LISTED_OWNERS = 24, LISTED_SUPPRESSIONS = 50 };

/* From the first bucket that holds anything to the last. `bytes` may be NULL. */
static void write_histogram(struct page_data *page, const char *key, const int64_t *counts, const int64_t *bytes,
                            uint64_t unit)
{
	struct json *json = &page->json;
	unsigned first = 0, end = HISTOGRAM_BUCKETS;

	while (end > 0 && counts[end - 1] == 0)
		end--;
	while (first < end && counts[first] == 0)
		first++;
	json_begin_array(json, key);
	for (unsigned bucket = first; bucket < end; bucket++) {
		uint64_t below = UINT64_C(1) << bucket;

		json_begin_object(json, NULL);
		json_uint(json, "from", below / 2 * unit);
		json_uint(json, "below", below * unit);
		json_int(json, "count", counts[bucket]);
		json_int(json, "bytes", bytes ? bytes[bucket] : 0);
		json_end_object(json);
	}
	json_end_array(json);
}

/* A process or a thread. */
struct owner_row {
	uint32_t id;
	name_id name;
	struct short_text ended;
	const struct costs *costs;
};

typedef VEC(struct owner_row) owner_rows;

static int compare_owners(const void *a, const void *b)
{
	const struct costs *left = ((const struct owner_row *)a)->costs, *right = ((const struct owner_row *)b)->costs;

	if (left->peak_bytes != right->peak_bytes)
		return COMPARE(right->peak_bytes, left->peak_bytes);
	return left->allocations != right->allocations ? COMPARE(right->allocations, left->allocations)
	                                               : COMPARE(left, right);
}

/* Frees the list. */
static void write_owners(struct page_data *page, const char *key, owner_rows *owners)
{
	struct json *json = &page->json;

	vec_sort(owners, compare_owners);
	owners->count = page_listed(page, owners->count, LISTED_OWNERS, key);
	json_begin_array(json, key);
	vec_for(owner, owners) {
		json_begin_object(json, NULL);
		json_uint(json, "id", owner->id);
		page_string(page, "name", catalog_text(&page->report->profile.catalog, owner->name));
		json_string(json, "ended", owner->ended.text);
		page_cost_members(page, owner->costs, NULL, NULL);
		json_end_object(json);
	}
	json_end_array(json);
	vec_free(owners);
}

static void write_processes(struct page_data *page)
{
	const struct profile *profile = &page->report->profile;
	const struct ledger *ledger = page->report->ledger;
	owner_rows owners = { 0 };

	for (size_t i = 0; i < ledger->processes.count; i++) {
		const struct process *process = &profile->catalog.processes.items[i];

		if (profile->selected_processes.items[i])
			vec_push(&owners,
			         (struct owner_row){ process->pid, process->command, process_ending_text(process),
			                             &ledger->processes.items[i] });
	}
	write_owners(page, "processes", &owners);
}

static void write_threads(struct page_data *page)
{
	const struct ledger *ledger = page->report->ledger;
	owner_rows owners = { 0 };

	for (size_t i = 0; i < ledger->threads.count; i++) {
		const struct thread *thread = &page->report->profile.catalog.threads.items[i];

		if (ledger->threads.items[i].allocations != 0)
			vec_push(&owners,
			         (struct owner_row){ thread->tid, thread->name, .costs = &ledger->threads.items[i] });
	}
	write_owners(page, "threads", &owners);
}

static void write_suppressions(struct page_data *page)
{
	struct json *json = &page->json;
	size_t count = page_listed(page, page->report->suppressions.count, LISTED_SUPPRESSIONS, "suppressions");

	json_begin_array(json, "suppressions");
	for (size_t i = 0; i < count; i++) {
		const struct suppression_use *use = &page->report->suppressions.items[i];

		json_begin_object(json, NULL);
		page_string(page, "pattern", use->pattern);
		page_string(page, "origin", use->origin);
		json_int(json, "allocations", use->allocations);
		json_int(json, "bytes", use->bytes);
		json_end_object(json);
	}
	json_end_array(json);
}

void page_write_tables(struct page_data *page)
{
	const struct ledger *ledger = page->report->ledger;

	write_histogram(page, "sizes", ledger->allocations_by_size, ledger->bytes_by_size, 1);
	write_histogram(page, "lifetimes", ledger->frees_by_age, NULL, page->report->profile.catalog.tick_ms);
	write_processes(page);
	write_threads(page);
	write_suppressions(page);
}
