#include "analyzer/model/breakdown.h"

#include <math.h>
#include <string.h>

#include "analyzer/model/internals.h"
#include "analyzer/model/top.h"

enum { MAPPINGS_MIN_BYTES = 1000000, MAPPINGS_MIN_PERCENT = 10 };

static owner_list list_owners(const struct profile *profile, enum ledger_id ledger, bool threads)
{
	const struct catalog *catalog = &profile->catalog;
	owner_list owners = { 0 };

	for (size_t id = 0; id < (threads ? catalog->threads.count : catalog->processes.count); id++) {
		const struct thread *thread = threads ? &catalog->threads.items[id] : NULL;
		const struct process *process = &catalog->processes.items[thread ? thread->process : id];
		struct owner owner = {
			.process = process,
			.tid = thread ? thread->tid : 0,
			.name = catalog_text(catalog, thread ? thread->name : process->command),
			.costs = thread ? profile->ledgers[ledger].threads.items[id]
			                : profile->ledgers[ledger].processes.items[id],
		};

		owner.allocated = owner.costs.allocations != 0;
		if (thread ? owner.allocated : profile->selected_processes.items[id])
			vec_push(&owners, owner);
	}
	return owners;
}

/* The nth of one name pairs with the nth of that name. The first is the program itself, whatever it is called. */
static uint64_t pairing_key(const owner_list *owners, const struct owner *owner, struct idmap *seen)
{
	const char *end = owner->name + (owner->tid ? strlen(owner->name) : strcspn(owner->name, " "));
	const char *slash = memrchr(owner->name, '/', end - owner->name), *name = slash ? slash + 1 : owner->name;
	uint64_t key = owner == owners->items ? 0 : hash_bytes(1, name, end - name);

	idmap_put(seen, key, idmap_get(seen, key) + 1);
	return hash_word(key, idmap_get(seen, key));
}

owner_list report_owners(const struct report *report, bool threads)
{
	owner_list owners = list_owners(&report->profile, report->options.ledger, threads);
	AUTO_FREE owner_list before = list_owners(&report->baseline, report->options.ledger, threads);
	AUTO_IDMAP by_key = { 0 }, seen_after = { 0 }, seen_before = { 0 };

	vec_for(owner, &owners)
		owner->title = threads ? owner->name
		                       : report_process_title(report,
		                                              owner->process - report->profile.catalog.processes.items);
	for (size_t i = 0; report->is_diff && i < owners.count; i++)
		idmap_put(&by_key, pairing_key(&owners, &owners.items[i], &seen_after), i + 1);
	vec_for(old, &before) {
		uint64_t key = pairing_key(&before, old, &seen_before);
		struct owner *owner = vec_item_for(
			&owners, &by_key, key,
			(struct owner){
				.process = old->process, .tid = old->tid, .name = old->name, .title = old->name });

		costs_add(&owner->costs, &old->costs, -1);
		owner->allocated |= old->allocated;
	}
	return owners;
}

ranking top_owners(const owner_list *owners, size_t limit)
{
	struct top top = { .limit = limit };

	vec_for(owner, owners)
		if (owner->allocated) /* a peak of 0 still has its place in the table */
			top_offer(&top, owner - owners->items, owner->costs.peak_bytes ?: 1, owner->costs.allocations);
	return top_finish(&top);
}

static bucket_list list_buckets(const int64_t *counts, const int64_t *bytes, uint64_t unit)
{
	bucket_list buckets = { 0 };
	unsigned first = 0, end = HISTOGRAM_BUCKETS;

	while (first < end && counts[first] == 0)
		first++;
	while (end > first && counts[end - 1] == 0)
		end--;
	for (unsigned i = first; i < end; i++) {
		uint64_t above = UINT64_C(1) << i;

		vec_push(&buckets,
		         (struct bucket){ above / 2 * unit, above * unit - 1, counts[i], bytes ? bytes[i] : 0 });
	}
	return buckets;
}

bucket_list report_sizes(const struct report *report)
{
	const struct ledger *before = &report->baseline.ledgers[report->options.ledger];
	int64_t counts[HISTOGRAM_BUCKETS], bytes[HISTOGRAM_BUCKETS];

	for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		counts[i] = wrapping_difference(report->ledger->allocations_by_size[i], before->allocations_by_size[i]);
		bytes[i] = wrapping_difference(report->ledger->bytes_by_size[i], before->bytes_by_size[i]);
	}
	return list_buckets(counts, bytes, 1);
}

bucket_list report_lifetimes(const struct report *report)
{
	const struct ledger *before = &report->baseline.ledgers[report->options.ledger];
	int64_t counts[HISTOGRAM_BUCKETS] = { 0 };

	for (int i = 0; i < HISTOGRAM_BUCKETS && !report->profile.from_heaptrack && !report->baseline.from_heaptrack;
	     i++)
		counts[i] = wrapping_difference(report->ledger->frees_by_age[i], before->frees_by_age[i]);
	return list_buckets(counts, NULL, report->profile.catalog.tick_ms);
}

static struct site_lifetimes lifetimes_of(const struct site *site, const int64_t *by_age, uint64_t tick_ms)
{
	struct site_lifetimes lifetimes = { site, .freed = by_age[0] };
	int64_t later = 0;

	for (int bucket = HISTOGRAM_BUCKETS / 2; bucket > 0; bucket--) {
		later = wrapping_sum(later, by_age[bucket]);
		if (later > 0 && lifetimes.longest_ms == 0)
			lifetimes.longest_ms = tick_ms << bucket;
		if (later > lifetimes.freed / 2 && lifetimes.median_ms == 0)
			lifetimes.median_ms = tick_ms << bucket;
	}
	lifetimes.within_tick = MAX(wrapping_difference(lifetimes.freed, later), 0);
	lifetimes.median_ms = lifetimes.median_ms ?: tick_ms;
	lifetimes.longest_ms = lifetimes.longest_ms ?: tick_ms;
	return lifetimes;
}

site_lifetime_list report_site_lifetimes(const struct report *report, size_t limit)
{
	AUTO_FREE VEC(struct { int64_t blocks[HISTOGRAM_BUCKETS]; }) ages = { 0 };
	AUTO_FREE site_lifetime_list all = { 0 };
	AUTO_IDMAP by_site = { 0 }, chosen = { 0 };
	struct top most = { .limit = limit }, most_later = { .limit = (limit + 1) / 2 };
	site_lifetime_list shown = { 0 };

	if (report->is_diff || report->profile.from_heaptrack || !report->options.request.detailed_timeline)
		return shown;
	vec_for(age, &report->ledger->ages) {
		uint32_t number = idmap_number(&by_site, report_site_of(report, age->stack)->id);

		vec_extend(&ages, number);
		ages.items[number - 1].blocks[age->bucket] =
			wrapping_sum(ages.items[number - 1].blocks[age->bucket], age->blocks);
	}
	vec_for(site, &report->sites) {
		uint32_t number = idmap_get(&by_site, (*site)->id);

		if (number == 0 || !ages.items)
			continue;

		struct site_lifetimes one =
			lifetimes_of(*site, ages.items[number - 1].blocks, report->profile.catalog.tick_ms);

		top_offer(&most, all.count, MAX(one.freed, 0), 0);
		top_offer(&most_later, all.count, wrapping_difference(one.freed, one.within_tick), 0);
		vec_push(&all, one);
	}

	AUTO_FREE ranking first = top_finish(&most), second = top_finish(&most_later);

	first.count = MIN(first.count, limit - MIN(limit, second.count));
	vec_for(index, &second)
		vec_push(&first, *index);
	for (size_t i = 0; all.items && i < first.count; i++)
		if (idmap_number(&chosen, first.items[i]) > shown.count)
			vec_push(&shown, all.items[first.items[i]]);
	return shown;
}

bool mappings_matter(const struct report *report, int64_t bytes)
{
	double heap = (double)report->profile.ledgers[LEDGER_HEAP].totals.peak_bytes;

	return fabs((double)bytes) >= fmax(MAPPINGS_MIN_BYTES, heap * MAPPINGS_MIN_PERCENT / 100);
}

mapping_list report_mappings(const struct report *report, size_t limit)
{
	const struct ledger *mapped = &report->profile.ledgers[LEDGER_MAPPED];
	mapping_list sites = { 0 }, largest = { 0 };
	AUTO_IDMAP by_site = { 0 };
	struct top top = { .limit = limit };

	if (report->is_diff || report->ledger == mapped || !mappings_matter(report, mapped->totals.peak_bytes))
		return largest;
	vec_for(row, &mapped->stacks) {
		const struct site *site = report_site_of(report, row->stack);
		struct mapping_site *sum =
			vec_item_for(&sites, &by_site, site->id, (struct mapping_site){ .site = site });

		costs_add(&sum->costs, &row->costs, 1);
	}
	vec_for(site, &sites)
		top_offer(&top, site - sites.items, site->costs.peak_bytes, site->costs.allocations);

	AUTO_FREE ranking best = top_finish(&top);

	for (size_t i = 0; sites.items && i < best.count; i++)
		vec_push(&largest, sites.items[best.items[i]]);
	vec_free(&sites);
	return largest;
}
