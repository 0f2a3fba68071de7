#include "analyzer/model/resident_advice.h"

#include <inttypes.h>

enum {
	NOTABLE_BYTES = 1000000, /* a cause is told if it has this much, and */
	NOTABLE_SHARE = 10,      /* one in so many bytes of the RSS */
	MISSED_PEAK_SHARE = 20,
	DEFAULT_MMAP_THRESHOLD = 131072,
	DEFAULT_MMAP_MAX = 65536,
};

#define SIZE(bytes) format_bytes((int64_t)(bytes)).text
#define say(analysis, list, ...) vec_push(&(analysis)->list, report_format((analysis)->report, __VA_ARGS__))
#define advise(analysis, setting, ...)                                                                                 \
	vec_push(&(analysis)->advice,                                                                                  \
	         (struct resident_advice){ setting, report_format((analysis)->report, __VA_ARGS__) })

static uint64_t part(const struct resident_analysis *analysis, enum resident_part which)
{
	return analysis->split.at[analysis->focus]->part_bytes[which];
}

static uint64_t fact(const struct resident_analysis *analysis, enum resident_fact which)
{
	return resident_fact(analysis->split.at[analysis->focus], which);
}

static uint64_t excess(uint64_t bytes, uint64_t over)
{
	return bytes > over ? bytes - over : 0;
}

static uint64_t program_rss(const struct resident_analysis *analysis)
{
	return analysis->split.rss_bytes[analysis->focus] - part(analysis, PART_TRACER);
}

bool resident_is_notable(const struct resident_analysis *analysis, uint64_t bytes)
{
	return bytes >= NOTABLE_BYTES && bytes >= program_rss(analysis) / NOTABLE_SHARE;
}

const struct site *resident_top_pinner(const struct resident_analysis *analysis)
{
	if (analysis->pinning.count == 0 ||
	    analysis->pinning.items[0].pinned_bytes < part(analysis, PART_HEAP_FREE) / 4)
		return NULL;
	return analysis->pinning.items[0].site;
}

static void explain_largest_part(struct resident_analysis *analysis)
{
	static const char *const descriptions[PART_COUNT] = {
		[PART_HEAP_LIVE] = "live heap: the peak and leak sections say whose",
		[PART_HEAP_OVERHEAD] = "malloc's overhead",
		[PART_HEAP_FREE] = "free heap, which the program has freed and the allocator has kept",
		[PART_MAPPED] = "memory that the program mapped itself: --ledger mapped says where",
		[PART_STACK] = "thread stacks",
		[PART_FILE] = "files, which the kernel can drop or share unless they were written to",
		[PART_OTHER] = "other memory",
	};
	enum resident_part largest = PART_HEAP_LIVE;

	for (int which = 0; which < PART_COUNT; which++)
		if (which != PART_TRACER && part(analysis, which) > part(analysis, largest))
			largest = which;
	say(analysis, explanations, "At the %s, %s is resident without the tracer. The largest part, %s, is %s.",
	    analysis->focus == MOMENT_PEAK ? "peak" : "end", SIZE(program_rss(analysis)), SIZE(part(analysis, largest)),
	    descriptions[largest]);
}

/* What fewer arenas could save: free space in all arenas but one, as far as the heap never needed it at one time. */
static uint64_t arena_waste(const struct resident_analysis *analysis)
{
	const struct ledger *heap = &analysis->report->profile.ledgers[LEDGER_HEAP];
	const struct resident_snapshot *peak = analysis->split.at[MOMENT_PEAK];
	uint64_t free_bytes = part(analysis, PART_HEAP_FREE), live_at_peak = peak->part_bytes[PART_HEAP_LIVE];
	double needed = MAX((double)live_at_peak, (double)heap->processes.items[peak->process].peak_bytes);

	if (live_at_peak >= NOTABLE_BYTES)
		needed += needed * (double)peak->part_bytes[PART_HEAP_OVERHEAD] / (double)live_at_peak;

	uint64_t held = part(analysis, PART_HEAP_LIVE) + part(analysis, PART_HEAP_OVERHEAD) + free_bytes;
	uint64_t never_needed = needed < (double)held ? held - (uint64_t)needed : 0;

	return MIN(never_needed, excess(free_bytes, fact(analysis, FACT_LARGEST_ARENA_FREE_BYTES)));
}

static void explain_arenas(struct resident_analysis *analysis)
{
	uint64_t waste = arena_waste(analysis);

	if (fact(analysis, FACT_ARENA_COUNT) < 2 || !resident_is_notable(analysis, waste))
		return;
	say(analysis, explanations,
	    "malloc has %" PRIu64 " arenas, and a thread reuses only what was freed in its own. The per-thread arenas "
	    "hold %s of the free heap, and no one arena more than %s.",
	    fact(analysis, FACT_ARENA_COUNT), SIZE(fact(analysis, FACT_THREAD_ARENA_FREE_BYTES)),
	    SIZE(fact(analysis, FACT_LARGEST_ARENA_FREE_BYTES)));
	advise(analysis, "glibc.malloc.arena_max=1",
	       "Threads then share one arena and reuse each other's free memory, which saves up to %s. If they "
	       "allocate at the same time they will wait for each other: 2 or 4 is a compromise.",
	       SIZE(waste));
}

static double bytes_allocated_from(const struct ledger *heap, unsigned first_bucket)
{
	double sum = 0;

	for (unsigned bucket = first_bucket; bucket < HISTOGRAM_BUCKETS; bucket++)
		sum += (double)heap->bytes_by_size[bucket];
	return sum;
}

/* Either small blocks were never enough to leave that much free, or large ones were seen in the arenas. */
static bool large_blocks_left_the_holes(const struct resident_analysis *analysis, const struct ledger *heap)
{
	uint64_t half_of_free = part(analysis, PART_HEAP_FREE) / 2;
	uint64_t at_peak = resident_fact(analysis->split.at[MOMENT_PEAK], FACT_LARGE_IN_ARENA_BYTES);
	double large = bytes_allocated_from(heap, histogram_bucket(LARGE_BLOCK_BYTES));

	return (large > (double)half_of_free && bytes_allocated_from(heap, 0) - large < (double)half_of_free) ||
	       excess(at_peak, fact(analysis, FACT_LARGE_IN_ARENA_BYTES)) >= half_of_free;
}

/* The highest power of two below which the large blocks are too few to matter. Fewer mappings are faster. */
static uint64_t choose_mmap_threshold(const struct resident_analysis *analysis, const struct ledger *heap)
{
	double large = bytes_allocated_from(heap, histogram_bucket(LARGE_BLOCK_BYTES));
	double tolerated = (double)part(analysis, PART_HEAP_FREE) / NOTABLE_SHARE;
	uint64_t threshold = DEFAULT_MMAP_THRESHOLD;

	while (threshold > LARGE_BLOCK_BYTES &&
	       large - bytes_allocated_from(heap, histogram_bucket(threshold)) > tolerated)
		threshold /= 2;
	return threshold;
}

static void advise_mmap_threshold(struct resident_analysis *analysis, const struct ledger *heap)
{
	uint64_t threshold = choose_mmap_threshold(analysis, heap);
	uint64_t mappings = part(analysis, PART_HEAP_FREE) / threshold;

	/* A block that fits in the heap's padding is never mapped, so a lower threshold needs the padding gone. */
	advise(analysis,
	       report_format(analysis->report, "glibc.malloc.mmap_threshold=%" PRIu64 "%s", threshold,
	                     threshold < DEFAULT_MMAP_THRESHOLD ? ":glibc.malloc.top_pad=0" : ""),
	       "The free space was left by large blocks. From %s up, each then gets a mapping of its own, which free() "
	       "gives back at once, for two system calls and fresh page faults per block.%s%s",
	       SIZE(threshold),
	       threshold == DEFAULT_MMAP_THRESHOLD ? " Unless it is set, glibc raises this threshold as it goes." : "",
	       mappings > DEFAULT_MMAP_MAX ? " Only 65,536 blocks are mapped at a time (mmap_max)." : "");
}

static void explain_holes(struct resident_analysis *analysis)
{
	const struct ledger *heap = &analysis->report->profile.ledgers[LEDGER_HEAP];
	uint64_t pages = fact(analysis, FACT_FREE_PAGE_BYTES), top = fact(analysis, FACT_FREE_TOP_BYTES);
	uint64_t scraps = excess(part(analysis, PART_HEAP_FREE), pages);
	const struct site *site = resident_top_pinner(analysis);
	const char *pinner = site ? report_brief_name(analysis->report, site->where.function_id) : NULL;

	if (resident_is_notable(analysis, excess(pages, top)))
		say(analysis, explanations,
		    "free() gives back only the top of an arena, and %s of free pages lie below live blocks%s%s.",
		    SIZE(pages - top), pinner ? ", chiefly those of " : "", pinner ? pinner : "");
	if (resident_is_notable(analysis, top))
		say(analysis, explanations,
		    "%s is free above the last live block of its arena. It stays because of trim_threshold or top_pad, "
		    "or below small freed blocks that malloc caches without merging them.",
		    SIZE(top));
	if (resident_is_notable(analysis, scraps))
		say(analysis, explanations,
		    "%s is free in pages that also hold live blocks. No setting can give that back.", SIZE(scraps));

	if (resident_is_notable(analysis, pages) && large_blocks_left_the_holes(analysis, heap))
		advise_mmap_threshold(analysis, heap);
	if (resident_is_notable(analysis, pages))
		advise(analysis, NULL, "Call malloc_trim(0) after freeing in bulk. It gives back up to %s.",
		       SIZE(pages));
	if (pinner)
		advise(analysis, NULL,
		       "Keep the long-lived blocks of %s apart from short-lived ones: allocate them beforehand, or "
		       "from a pool of their own.",
		       pinner);
}

static void explain_free_heap(struct resident_analysis *analysis)
{
	if (!resident_is_notable(analysis, part(analysis, PART_HEAP_FREE)))
		return;
	if (fact(analysis, FACT_JUST_FREED_BYTES) > part(analysis, PART_HEAP_FREE) / 2)
		say(analysis, explanations,
		    "The program freed %s just before it ended. If that was its final clean-up, the free heap does no "
		    "harm, and the peak is what matters.",
		    SIZE(fact(analysis, FACT_JUST_FREED_BYTES)));
	if (fact(analysis, FACT_HEAP_IS_ESTIMATED)) {
		advise(analysis, NULL, "Record without --sample to see what keeps the free heap resident.");
		return;
	}
	if (fact(analysis, FACT_OTHER_ALLOCATOR)) {
		advise(analysis, NULL,
		       "glibc's tunables do not apply to this allocator. Look for its own purge or decay setting.");
		return;
	}
	explain_arenas(analysis);
	explain_holes(analysis);
}

static void explain_other_causes(struct resident_analysis *analysis)
{
	static const struct {
		enum resident_fact fact;
		const char *rest;
	} causes[] = {
		{ FACT_UNSPLIT_HEAP_BYTES,
		  "of \"other\" is malloc's heap, either free or in blocks that were not recorded" },
		{ FACT_STATIC_DATA_BYTES,
		  "of \"other\" follows the data of the program or a library: static variables" },
		{ FACT_HUGE_PAGE_BYTES,
		  "is in transparent huge pages, where one touched byte makes a whole page resident" },
		{ FACT_LAZY_FREE_BYTES, "was given up with MADV_FREE, and counts only until the kernel needs it" },
		{ FACT_SWAPPED_BYTES, "more is swapped out, and is in no part" },
	};
	uint64_t untouched = excess(fact(analysis, FACT_BLOCK_BYTES), part(analysis, PART_HEAP_LIVE));

	if (resident_is_notable(analysis, part(analysis, PART_HEAP_OVERHEAD)))
		say(analysis, explanations,
		    "malloc's overhead is %s for %s live blocks. Fewer, larger blocks would need less.",
		    SIZE(part(analysis, PART_HEAP_OVERHEAD)),
		    format_count((int64_t)fact(analysis, FACT_BLOCK_COUNT)).text);
	if (resident_is_notable(analysis, part(analysis, PART_STACK)))
		say(analysis, explanations,
		    "Stacks hold %s (%" PRIu64 " of them). Each stays as deep as it has ever been.",
		    SIZE(part(analysis, PART_STACK)), fact(analysis, FACT_STACK_COUNT));
	for (size_t i = 0; i < LENGTH(causes); i++)
		if (resident_is_notable(analysis, fact(analysis, causes[i].fact)))
			say(analysis, explanations, "%s %s.", SIZE(fact(analysis, causes[i].fact)), causes[i].rest);
	if (resident_is_notable(analysis, untouched))
		say(analysis, explanations, "%s more is allocated but not resident, as it is untouched or swapped out.",
		    SIZE(untouched));
}

static void note_method(struct resident_analysis *analysis, const struct catalog *catalog)
{
	const struct resident_split *split = &analysis->split;
	uint64_t guessed = MAX(resident_fact(split->at[MOMENT_PEAK], FACT_GUESSED_BYTES),
	                       resident_fact(split->at[MOMENT_END], FACT_GUESSED_BYTES));

	if (fact(analysis, FACT_OTHER_ALLOCATOR))
		say(analysis, caveats,
		    "malloc is not glibc's but that of %s, so the split is an estimate: free heap is the rest of each "
		    "mapping that holds a live block, overhead included. Its other mappings count as mapped or other.",
		    split->process->allocator ? catalog_text(catalog, split->process->allocator) : "another allocator");
	if (fact(analysis, FACT_HEAP_IS_ESTIMATED))
		say(analysis, caveats, "The heap's parts are estimates, since allocations were sampled.");
	if (fact(analysis, FACT_BLOCKS_UNKNOWN))
		say(analysis, caveats,
		    "Not all live blocks are known: %s. The heap's parts are lower bounds, and the rest of the heap is "
		    "in \"other\".",
		    catalog->sample_bytes && !fact(analysis, FACT_HEAP_IS_ESTIMATED) ? "allocations were sampled"
		    : catalog->windowed ? "some are older than the recording"
		                        : "some were inherited through fork, or their events were lost");
	if (guessed > 0)
		say(analysis, caveats,
		    "The kernel did not say where %s of the resident pages lie, so their part is a guess.",
		    SIZE(guessed));
}

static void note_moments(struct resident_analysis *analysis)
{
	const struct resident_split *split = &analysis->split;
	uint64_t highest = split->process->peak_rss_bytes, missed = excess(highest, split->rss_bytes[MOMENT_PEAK]);

	if (missed >= NOTABLE_BYTES && missed > highest / MISSED_PEAK_SHARE)
		say(analysis, caveats, "The RSS reached %s between snapshots. \"Peak\" is the highest that was split.",
		    SIZE(highest));
	if (!resident_fact(split->at[MOMENT_END], FACT_AT_END))
		say(analysis, caveats,
		    "The process did not wait for a last snapshot. \"End\" is from %s before it ended.",
		    format_duration(excess(split->process->ended_ms, split->at[MOMENT_END]->time_ms)).text);
}

void resident_explain(struct resident_analysis *analysis)
{
	explain_largest_part(analysis);
	explain_free_heap(analysis);
	explain_other_causes(analysis);
	note_method(analysis, &analysis->report->profile.catalog);
	note_moments(analysis);
}
