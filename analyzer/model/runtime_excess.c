#include "analyzer/model/runtime_excess.h"

#include "analyzer/model/known_code.h"
#include "common/protocol/sampling.h"
#include "common/trace/resident_fact.h"

enum {
	MAX_POOL_THREADS = 128, /* more that still run at the end are taken for a leak of threads */
	SPARE_STACKS = 12,      /* glibc's cache overflows by the detached threads that end at the same moment */
	MIN_SAMPLES = 3,        /* with fewer, an estimate may stand for a single block */
};

/* One leak of a runtime's blocks. Sorted, those of a process and use are together, and within them those of a call. */
struct entry {
	uint32_t process, use, caller;
	uint32_t source; /* its stack; its thread if the use is counted by threads */
	size_t leak;
	double blocks, bytes;
};

/* The entries of one caller. A call may keep blocks at many stacks, so its calls are the blocks at the fullest one. */
struct group {
	const struct entry *first, *end;
	double calls, bytes;
	double load; /* its share of the limit */
};

struct limit {
	double calls, bytes;
};

static int compare_entries(const void *first, const void *second)
{
	const struct entry *a = first, *b = second;

	return COMPARE(a->process, b->process) ?: COMPARE(a->use, b->use) ?: COMPARE(a->caller, b->caller) ?: COMPARE(a->source, b->source);
}

/* Of equal ones, the later callers go first, since a start-up comes before the work. */
static int compare_groups(const void *first, const void *second)
{
	const struct group *a = first, *b = second;

	return COMPARE(b->load, a->load) ?: COMPARE(b->first->caller, a->first->caller);
}

/* By process: the threads that may hold blocks without being leaked, as they still run or their stacks are cached. */
static uint64_t *find_thread_limits(const struct catalog *catalog)
{
	uint64_t *limits = xcalloc(catalog->processes.count + 1, sizeof(*limits));

	for (size_t process = 0; process < catalog->processes.count; process++)
		limits[process] = MAX_POOL_THREADS + SPARE_STACKS;
	vec_for(snapshot, &catalog->snapshots) {
		uint64_t running = resident_fact(snapshot, FACT_THREAD_COUNT);
		uint64_t ended = MAX(resident_fact(snapshot, FACT_STACK_COUNT), running) - running;
		uint64_t cached = MIN(ended, resident_fact(snapshot, FACT_CACHEABLE_STACKS));
		bool is_final = running > 0 && resident_fact(snapshot, FACT_AT_END);

		if (snapshot->moment == MOMENT_END)
			limits[snapshot->process] =
				(is_final ? MIN(running, MAX_POOL_THREADS) : MAX_POOL_THREADS) + cached + SPARE_STACKS;
	}
	return limits;
}

static struct entry entry_of(const struct profile *profile, const struct leak *leak, struct runtime_block block)
{
	bool by_thread = use_terms[block.use].limit == LIMIT_THREADS_OWN;
	struct entry entry = {
		.process = profile->catalog.threads.items[leak->thread].process,
		.use = block.use,
		.caller = by_thread ? 0 : block.caller,
		.source = by_thread ? leak->thread : leak->stack,
		.leak = leak - profile->ledgers[LEDGER_HEAP].leaks.items,
		.blocks = (double)leak->allocations,
		.bytes = (double)leak->bytes,
	};

	if (profile->catalog.sample_bytes > 0 && leak->allocations > 0 && leak->bytes > 0) {
		double weight = sampling_weight(leak->bytes / leak->allocations, profile->catalog.sample_bytes);

		if (entry.blocks / weight < MIN_SAMPLES - 0.5) {
			entry.blocks /= weight;
			entry.bytes /= weight;
		}
	}
	return entry;
}

static struct group group_from(const struct entry *first, const struct entry *end)
{
	struct group group = { .first = first, .end = first };
	double at_source = 0;

	for (; group.end < end && group.end->caller == first->caller; group.end++) {
		bool is_new_source = group.end == first || group.end->source != group.end[-1].source;

		at_source = (is_new_source ? 0 : at_source) + group.end->blocks;
		group.bytes += group.end->bytes;
		if (use_terms[first->use].limit == LIMIT_THREADS_OWN)
			group.calls += is_new_source;
		else
			group.calls = MAX(group.calls, at_source);
	}
	return group;
}

/* Takes out whole callers, the largest first, until the others are within the limit. */
static void mark_excess(const struct entry *first, const struct entry *end, struct limit limit, bool *excess)
{
	AUTO_FREE VEC(struct group) groups = { 0 };
	struct limit sum = { 0 };

	while (first < end) {
		struct group group = group_from(first, end);

		group.load = MAX(group.calls / limit.calls, group.bytes / limit.bytes);
		sum = (struct limit){ sum.calls + group.calls, sum.bytes + group.bytes };
		vec_push(&groups, group);
		first = group.end;
	}
	vec_sort(&groups, compare_groups);
	vec_for(group, &groups) {
		if (sum.calls <= limit.calls && sum.bytes <= limit.bytes)
			break;
		sum = (struct limit){ sum.calls - group->calls, sum.bytes - group->bytes };
		for (const struct entry *entry = group->first; entry < group->end; entry++)
			excess[entry->leak] = true;
	}
}

bool *runtime_excess_find(const struct profile *profile, const struct runtime_block *blocks)
{
	const struct ledger *ledger = &profile->ledgers[LEDGER_HEAP];
	bool *excess = xcalloc(ledger->leaks.count + 1, sizeof(*excess));
	AUTO_FREE uint64_t *thread_limits = find_thread_limits(&profile->catalog);
	AUTO_FREE VEC(struct entry) entries = { 0 };
	bool has_python = false;

	/* Python never unloads an extension, so its user could do nothing about those. */
	vec_for(module, &profile->catalog.modules)
		has_python |= is_python_interpreter(catalog_text(&profile->catalog, module->path));
	vec_for(leak, &ledger->leaks)
		if (use_terms[blocks[leak->stack].use].limit != LIMIT_NONE &&
		    !(has_python && blocks[leak->stack].use == USE_LOADER))
			vec_push(&entries, entry_of(profile, leak, blocks[leak->stack]));
	vec_sort(&entries, compare_entries);
	for (size_t start = 0, end = 0; start < entries.count; start = end) {
		const struct entry *first = &entries.items[start];
		const struct use_terms *terms = &use_terms[first->use];
		struct limit limit = {
			.calls = terms->limit == LIMIT_CALLS ? terms->calls : (double)thread_limits[first->process],
			.bytes = terms->bytes ? (double)terms->bytes : HUGE_VAL,
		};

		while (end < entries.count && entries.items[end].process == first->process &&
		       entries.items[end].use == first->use)
			end++;
		mark_excess(first, entries.items + end, limit, excess);
	}
	return excess;
}
