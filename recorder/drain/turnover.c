#include "recorder/drain/turnover.h"

#include <math.h>

#include "common/protocol/limits.h"

enum { STEPS_PER_DOUBLING = 8, MAX_PADDING_BYTES = 32, MAX_OBSERVED_STACKS = 4096 };

/* An allocator rounds a size up by at most this factor, or by MAX_PADDING_BYTES. */
static const double MAX_ROUNDING = 1.26;

/* A group of blocks that needs no more than this many times the frees that are left takes them first. */
static const double GOOD_FIT = 1.15;

/* Frees that match no size go to the groups that were matched at least this far, as when a cache's values grow. */
static const double PARTLY_MATCHED = 0.25;

static size_t size_class_of(uint64_t bytes)
{
	unsigned doublings = histogram_bucket(bytes / STEPS_PER_DOUBLING / 2);

	return (size_t)doublings * STEPS_PER_DOUBLING + (bytes >> doublings);
}

void older_frees_add(struct older_frees *frees, uint64_t usable_bytes)
{
	frees->has_all_sizes &= usable_bytes > 0 && usable_bytes <= LIMIT_BLOCK_BYTES;
	if (!frees->has_all_sizes)
		return;

	size_t size_class = size_class_of(usable_bytes);

	vec_extend(&frees->by_size, size_class + 1);
	frees->by_size.items[size_class].blocks++;
	frees->by_size.items[size_class].bytes =
		MIN(frees->by_size.items[size_class].bytes + usable_bytes, LIMIT_BLOCK_BYTES);
}

/* The live blocks of one stack in one size class. */
struct group {
	enum stack_id stack;
	double blocks, bytes;
	double replaced; /* the share of them that frees were found for */
};

typedef VEC(struct group) group_list;

static int by_blocks(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return COMPARE(b->blocks, a->blocks) ?: COMPARE(a->stack, b->stack);
}

static group_list live_groups(const struct cost_counter *heap, enum process_id process)
{
	group_list groups = { 0 };
	AUTO_IDMAP by_key = { 0 }, seen = { 0 };

	vec_for(id, &heap->processes.items[process].classes) {
		const struct allocation_class *alloc_class = &heap->classes.items[*id];

		if (alloc_class->process != process || alloc_class->live_bytes == 0 || idmap_get(&seen, *id))
			continue;

		uint64_t key = (uint64_t)alloc_class->stack << 16 | size_class_of(alloc_class->size);
		struct group *group =
			vec_item_for(&groups, &by_key, key, (struct group){ .stack = alloc_class->stack });

		idmap_put(&seen, *id, 1);
		group->blocks += alloc_class->live_blocks;
		group->bytes += (double)alloc_class->live_bytes;
	}
	vec_sort(&groups, by_blocks);
	return groups;
}

/* `left` counts the unmatched frees by size class. */
static void match(struct group *group, double *left, size_t class_count, bool only_if_it_fits)
{
	double size = group->bytes / group->blocks, wanted = group->blocks * (1 - group->replaced), available = 0;
	size_t first = size_class_of((uint64_t)size);
	size_t end = MIN(size_class_of((uint64_t)fmax(size * MAX_ROUNDING, size + MAX_PADDING_BYTES)) + 1, class_count);

	for (size_t i = first; i < end; i++)
		available += left[i];
	if (only_if_it_fits && wanted > available * GOOD_FIT)
		return;
	for (size_t i = first; i < end; i++) {
		double taken = fmin(wanted, left[i]);

		left[i] -= taken;
		wanted -= taken;
		group->replaced += taken / group->blocks;
	}
}

static void share_out(group_list *groups, double spare_bytes)
{
	double wanted_bytes = 0;

	vec_for(group, groups)
		wanted_bytes += group->replaced >= PARTLY_MATCHED ? group->bytes * (1 - group->replaced) : 0;
	vec_for(group, groups)
		if (group->replaced >= PARTLY_MATCHED && wanted_bytes > 0)
			group->replaced += (1 - group->replaced) * fmin(spare_bytes / wanted_bytes, 1);
}

static int by_bytes(const void *left, const void *right)
{
	const struct observation *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->stack, b->stack);
}

static void observe_stacks(const group_list *groups, enum process_id process, observation_list *observations)
{
	AUTO_FREE observation_list stacks = { 0 };
	AUTO_IDMAP by_stack = { 0 };

	vec_for(group, groups) {
		struct observation none = { OBSERVED_TURNOVER, process, .stack = group->stack };

		if (group->replaced > 0)
			vec_item_for(&stacks, &by_stack, group->stack, none)->bytes +=
				(uint64_t)round(group->bytes * group->replaced);
	}
	vec_sort(&stacks, by_bytes);
	stacks.count = MIN(stacks.count, MAX_OBSERVED_STACKS);
	vec_for(stack, &stacks)
		vec_push(observations, *stack);
}

void turnover_observe(const struct older_frees *frees, const struct cost_counter *heap, enum process_id process,
                      observation_list *observations)
{
	size_t class_count = frees->by_size.count;

	if (!frees->has_all_sizes || process >= heap->processes.count)
		return;

	AUTO_FREE group_list groups = live_groups(heap, process);
	AUTO_FREE double *left = xcalloc(class_count + 1, sizeof(*left));
	struct observation total = { OBSERVED_OLDER_FREES, .process = process };
	double spare_bytes = 0;

	for (size_t i = 0; i < class_count; i++) {
		left[i] = (double)frees->by_size.items[i].blocks;
		total.bytes += frees->by_size.items[i].bytes;
	}
	/* So a cache takes all its frees, and a leak of the same size is left over, whichever of them is larger. */
	vec_for(group, &groups)
		match(group, left, class_count, true);
	vec_for(group, &groups)
		match(group, left, class_count, false);
	for (size_t i = 0; i < class_count; i++)
		if (left[i] > 0)
			spare_bytes += (double)frees->by_size.items[i].bytes * left[i] /
			               (double)frees->by_size.items[i].blocks;
	share_out(&groups, spare_bytes);
	vec_push(observations, total);
	observe_stacks(&groups, process, observations);
}
