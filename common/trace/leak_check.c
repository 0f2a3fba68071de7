#include "common/trace/leak_check.h"

void leak_checks_place_next(const struct leak_checks *leaks, struct leak_check *check)
{
	const struct leak_check *last = leaks->checks.count > 0 ? vec_last(&leaks->checks) : NULL;

	check->first_lost = last ? last->first_lost + last->lost_count : 0;
	check->first_holder = last ? last->first_holder + last->holder_count : 0;
}

void leak_checks_add(struct leak_checks *leaks, struct leak_check check)
{
	leak_checks_place_next(leaks, &check);
	check.lost_count = leaks->lost.count - check.first_lost;
	check.holder_count = leaks->holders.count - check.first_holder;
	vec_push(&leaks->checks, check);
}

struct block_sum leak_check_lost(const struct leak_checks *leaks, const struct leak_check *check)
{
	struct block_sum sum = { 0 };

	for (size_t i = 0; i < check->lost_count; i++) {
		const struct lost_row *row = &leaks->lost.items[check->first_lost + i];

		sum.bytes += row->direct.bytes + row->indirect.bytes;
		sum.blocks += row->direct.blocks + row->indirect.blocks;
	}
	return sum;
}

void leak_checks_destroy(struct leak_checks *leaks)
{
	vec_free(&leaks->checks);
	vec_free(&leaks->lost);
	vec_free(&leaks->holders);
}
