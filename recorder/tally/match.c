#include "recorder/tally/steps.h"

enum { BATCH_ACCESSES = 64 };

void tally_sort_by_shard(struct ring_tally *ring)
{
	struct tally_event *events = ring->events.items, *end = events + ring->events.count;
	uint32_t next[BLOCK_SHARDS] = { 0 };

	for (const struct tally_event *event = events; event < end; event++)
		next[block_shard_of(tally_event_address(event->head))] += tally_event_uses_table(event->head);
	for (unsigned shard = 0; shard < BLOCK_SHARDS; shard++) {
		ring->shard_starts[shard + 1] = ring->shard_starts[shard] + next[shard];
		next[shard] = ring->shard_starts[shard];
	}
	vec_reserve(&ring->accesses, ring->events.count);

	struct table_access *accesses = ring->accesses.items;

	for (struct tally_event *event = events; event < end; event++) {
		if (unlikely(!tally_event_uses_table(event->head)))
			continue;
		/* The sizes of frees are lower than this bit. */
		if (unlikely(event->class_id & DEFERRED_CLASS))
			event->class_id = ring->deferred.items[event->class_id - DEFERRED_CLASS].result;
		accesses[next[block_shard_of(tally_event_address(event->head))]++] =
			(struct table_access){ event->head, { event->time }, event->class_id };
	}
}

ALWAYS_INLINE void apply(struct block_shard *shard, struct table_access *access, uint32_t tick)
{
	struct block block = { tally_event_address(access->head), access->class_id, tick };
	struct block *slot = block_shard_slot(shard, block.address);

	access->class_id = slot->address ? slot->class_id : NO_CLASS;
	access->born_tick = slot->tick;
	if (tally_event_tag(access->head) == RECORD_ALLOCATE)
		block_shard_put(shard, slot, block);
	else if (likely(slot->address))
		block_shard_remove(shard, slot);
}

struct access_list {
	struct table_access *next, *end;
};

static void apply_list(struct block_shard *shard, struct access_list list, uint32_t tick)
{
	enum { PREFETCH_DISTANCE = 16 };

	for (struct table_access *access = list.next; access < list.end; access++) {
		if (list.end - access > PREFETCH_DISTANCE)
			block_shard_prefetch(shard, tally_event_address(access[PREFETCH_DISTANCE].head));
		apply(shard, access, tick);
	}
}

static void apply_merged(struct block_shard *shard, struct access_list *lists, size_t count, uint32_t tick)
{
	AUTO_FREE struct merge_tree tree = merge_tree_make(count);
	struct table_access *batch[BATCH_ACCESSES];

	for (uint32_t list = 0; list < count; list++)
		merge_tree_set(tree, list, lists[list].next->time);
	for (uint64_t first = merge_tree_first(tree); merge_tree_has_item(first);) {
		size_t taken = 0;

		for (; taken < BATCH_ACCESSES && merge_tree_has_item(first); taken++) {
			struct access_list *list = &lists[(uint32_t)first];

			batch[taken] = list->next++;
			block_shard_prefetch(shard, tally_event_address(batch[taken]->head));
			first = merge_tree_set(tree, first, list->next < list->end ? list->next->time : NO_TIME);
		}
		for (size_t i = 0; i < taken; i++)
			apply(shard, batch[i], tick);
	}
}

void tally_match(struct process_tally *process, unsigned index)
{
	uint32_t tick = process->stream->recording->sinks[LEDGER_HEAP].counter.tick;
	AUTO_FREE VEC(struct access_list) lists = { 0 };

	for (struct ring_tally *ring = process->rings; ring < process->rings + process->ring_count; ring++)
		if (ring->shard_starts[index] < ring->shard_starts[index + 1])
			vec_push(&lists, (struct access_list){ ring->accesses.items + ring->shard_starts[index],
			                                       ring->accesses.items + ring->shard_starts[index + 1] });
	if (lists.count == 0)
		return;

	/* A copy, since the next shard's count is on the same cache line. */
	struct block_shard shard = process->stream->blocks.shards[index];

	if (lists.count == 1)
		apply_list(&shard, lists.items[0], tick);
	else
		apply_merged(&shard, lists.items, lists.count, tick);
	process->stream->blocks.shards[index] = shard;
}
