#include "preload/sampled_blocks.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/system.h"

enum { BUCKETS = 1 << 13, BUCKET_ADDRESSES = 8, OVERFLOWED = UINT8_MAX };

_Atomic uint8_t sampled_filter[1 << SAMPLED_FILTER_BITS];

static _Atomic uint64_t (*buckets)[BUCKET_ADDRESSES];

void sampled_blocks_reset(void)
{
	if (!buckets) {
		buckets = system_allocate(BUCKETS * sizeof(*buckets));
		return;
	}
	memset(sampled_filter, 0, sizeof(sampled_filter));
	syscall(SYS_madvise, buckets, BUCKETS * sizeof(*buckets), MADV_DONTNEED);
}

static bool replace_in_bucket(size_t slot, uint64_t from, uint64_t to)
{
	for (int i = 0; buckets && i < BUCKET_ADDRESSES; i++) {
		_Atomic uint64_t *entry = &buckets[slot % BUCKETS][i];

		if (*entry == from && atomic_compare_exchange_strong(entry, &(uint64_t){ from }, to))
			return true;
	}
	return false;
}

/* Returns whether the count has overflowed. */
static bool count_in_filter(size_t slot, int step)
{
	uint8_t count = sampled_filter[slot];

	while (count != OVERFLOWED &&
	       !atomic_compare_exchange_weak(&sampled_filter[slot], &count, MAX(count + step, 0)))
		continue;
	return count == OVERFLOWED;
}

void sampled_blocks_add(uint64_t address)
{
	size_t slot = sampled_slot(address);

	/* With no room for the address, every free in this slot is published, and the recorder sorts them out. */
	if (replace_in_bucket(slot, 0, cpu_untagged(address)))
		count_in_filter(slot, 1);
	else
		sampled_filter[slot] = OVERFLOWED;
}

bool sampled_blocks_remove(uint64_t address)
{
	size_t slot = sampled_slot(address);

	if (!sampled_blocks_may_hold(address))
		return false;

	bool found = replace_in_bucket(slot, cpu_untagged(address), 0);

	return count_in_filter(slot, -found) || found;
}
