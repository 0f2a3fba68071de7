/* What a resident snapshot knows beyond its parts. The numbers are part of the trace format: only add to the end. */
#pragma once
#include "common/trace/catalog.h"

enum resident_fact {
	FACT_OTHER_ALLOCATOR = 0, /* 1 if malloc is not glibc's: the heap is then every mapping that holds a block */
	FACT_BLOCKS_UNKNOWN = 1,  /* 1 if some live blocks were never recorded */
	FACT_GUESSED_BYTES = 2,   /* resident, but the kernel did not say where in their mapping */

	FACT_BLOCK_COUNT = 3,
	FACT_BLOCK_BYTES = 4,          /* as requested, resident or not */
	FACT_OWN_MAPPING_BYTES = 5,    /* of heap live: in blocks that malloc mapped one by one */
	FACT_LARGE_IN_ARENA_BYTES = 6, /* of heap live: in arenas, in blocks of LARGE_BLOCK_BYTES or more */

	FACT_ARENA_COUNT = 7,
	FACT_THREAD_ARENA_FREE_BYTES = 8,  /* of heap free: outside the main arena */
	FACT_LARGEST_ARENA_FREE_BYTES = 9, /* of heap free: in the one arena that has most */
	FACT_FREE_PAGE_BYTES = 10,         /* of heap free: in pages that hold no live block */
	FACT_FREE_TOP_BYTES = 11,          /* of those: above the last live block of their arena */

	FACT_UNSPLIT_HEAP_BYTES = 12, /* of other: heap that is either free or in unknown blocks */
	FACT_STATIC_DATA_BYTES = 13,  /* of other: anonymous memory that follows a module's data, its .bss */

	FACT_STACK_COUNT = 14,
	FACT_HUGE_PAGE_BYTES = 15,  /* in transparent huge pages */
	FACT_LAZY_FREE_BYTES = 16,  /* given up with MADV_FREE, and resident until the kernel needs them */
	FACT_SWAPPED_BYTES = 17,    /* not part of the RSS */
	FACT_AT_END = 18,           /* 1 if the process was waiting to exit or to be detached */
	FACT_JUST_FREED_BYTES = 19, /* by how much the heap fell in the last moments before that */

	FACT_THREAD_COUNT = 20,      /* those that have not ended */
	FACT_CACHEABLE_STACKS = 21,  /* how many of the stacks, the smallest first, glibc's cache has room for */
	FACT_HEAP_IS_ESTIMATED = 22, /* 1 if the heap's parts come from samples */
	FACT_COUNT,
};

/* From this size, a mapping of its own wastes less than a quarter of a block. */
enum { LARGE_BLOCK_BYTES = 16384 };

static inline uint64_t resident_fact(const struct resident_snapshot *snapshot, enum resident_fact fact)
{
	return fact < snapshot->facts.count ? snapshot->facts.items[fact] : 0;
}

static inline uint64_t resident_snapshot_rss(const struct resident_snapshot *snapshot)
{
	uint64_t sum = 0;

	for (int part = 0; part < PART_COUNT; part++)
		sum += snapshot->part_bytes[part];
	return sum;
}
