/* Stamps order the records of one process's threads. */
#pragma once
#include "common/protocol/arch/cpu.h"
#include "common/protocol/ring.h"
/* Without the CPU's counter, stamps come from one in the header. */
static inline uint64_t stamp_take_shared(struct process_header *header)
{
	/* acq_rel: pairs with stamp_round_limit(), which then sees every record published before an earlier stamp. */
	return atomic_fetch_add_explicit(&header->next_stamp, 1, memory_order_acq_rel);
}

/* A round drains the records with lower stamps. Whatever such a record depends on is published by now. */
static inline uint64_t stamp_round_limit(struct process_header *header, bool use_counter)
{
	if (!HAVE_STAMP_COUNTER || !use_counter)
		return atomic_load_explicit(&header->next_stamp, memory_order_acquire);

	uint64_t now = stamp_counter_read();

	stamp_counter_fence();
	return now;
}
