#include "recorder/leaks/marking.h"

enum { REACHED = 1, SEEN = 2, STARTED_A_SEARCH = 4, CHARGED = 8 };

void marking_init(struct marking *marking, struct pointer_graph *graph)
{
	*marking = (struct marking){ graph, .states = xcalloc((size_t)graph->index->count + 1, 1) };
	prefer_huge_pages(marking->states, graph->index->count);
}

void marking_destroy(struct marking *marking)
{
	holders_destroy(&marking->holders);
	vec_free(&marking->queue);
	free(marking->states);
}

static void reach(void *context, uint32_t block)
{
	struct marking *marking = context;

	pointer_graph_prefetch(marking->graph, block);
	if (marking->states[block])
		return;
	marking->states[block] = REACHED;

	bool has_targets = pointer_graph_has_targets(marking->graph, block);
	uint32_t chain = holders_add(&marking->holders, marking->chain, block_index_class(marking->graph->index, block),
	                             has_targets);

	if (has_targets)
		vec_push(&marking->queue, (struct reached_block){ block, chain });
}

static void follow_queue(struct marking *marking)
{
	enum { MIN_DROPPED = 4096 };

	while (marking->queue_head < marking->queue.count) {
		struct reached_block next = marking->queue.items[marking->queue_head++];

		if (marking->queue_head >= MIN_DROPPED && marking->queue_head * 2 > marking->queue.count) {
			marking->queue.count -= marking->queue_head;
			__builtin_memmove(marking->queue.items, marking->queue.items + marking->queue_head,
			                  marking->queue.count * sizeof(next));
			marking->queue_head = 0;
		}
		marking->chain = next.chain;
		pointer_graph_visit(marking->graph, next.block, reach, marking);
	}
	marking->queue.count = marking->queue_head = 0;
}

/* malloc's lists point at a chunk's header, whose first word is also the last of the block before. */
static bool is_next_chunk(struct block_index *index, uint64_t address)
{
	struct indexed_block block = block_index_floor(index, address);

	return index->sizes_per_doubling == 0 && block.id != NO_BLOCK &&
	       address == block.address + block_index_usable_size(index, block.id) - sizeof(size_t);
}

/* jemalloc's TLS has the starts of the large regions that it has looked up lately, and a block may span one. */
static bool is_region_key(struct block_index *index, uint64_t address)
{
	enum { SMALLEST_REGION_BYTES = 1 << 24 };

	return address % SMALLEST_REGION_BYTES == 0 && block_index_floor(index, address).address != address;
}

static void reach_from_words(void *context, uint64_t address, const uint64_t *words, size_t count)
{
	struct marking *marking = context;
	struct block_index *index = marking->graph->index;

	for (size_t i = 0; i < count; i++) {
		uint32_t block = block_index_target(index, words[i]);

		if (block == NO_BLOCK || marking->states[block] ||
		    (marking->root->is_libcs && is_next_chunk(index, words[i])) ||
		    (marking->root->is_allocators_too && is_region_key(index, words[i])))
			continue;
		marking->chain = holders_begin_chain(&marking->holders, marking->root, address + i * sizeof(*words));
		reach(marking, block);
	}
}

/* A block is no root, wherever it lies. Small gaps between blocks are read together with them. */
struct gap_scan {
	struct marking *marking;
	struct block_cursor cursor;
	struct address_range block; /* the next that does not end before the words in hand */
};

static void reach_from_gaps(void *context, uint64_t address, const uint64_t *words, size_t count)
{
	struct gap_scan *scan = context;
	const struct block_index *index = scan->marking->graph->index;

	for (uint64_t at = address, end = address + count * sizeof(*words); at < end;) {
		if (scan->block.end <= at) {
			bool has_more = block_index_next(index, &scan->cursor);
			struct indexed_block next = scan->cursor.block;

			scan->block = has_more ? (struct address_range){ next.address,
				                                         (next.address +
				                                          block_index_class(index, next.id)->size) &
				                                                 -sizeof(*words) }
			                       : (struct address_range){ UINT64_MAX, UINT64_MAX };
			continue;
		}
		if (at < scan->block.start)
			reach_from_words(scan->marking, at, words + (at - address) / sizeof(*words),
			                 (MIN(scan->block.start, end) - at) / sizeof(*words));
		at = scan->block.end;
	}
}

/* Skips the large blocks, so that they are not read twice. */
static void scan_root(struct marking *marking, const struct root *root)
{
	enum { SKIPPED_BYTES = 32 << 10 };
	struct block_index *index = marking->graph->index;
	struct gap_scan scan = { marking, .cursor = block_index_seek(index, root->range.start) };
	struct block_cursor ahead = scan.cursor;
	uint64_t start = root->range.start;

	marking->root = root;
	if (root->values)
		reach_from_words(marking, 0, root->values->items, root->values->count);
	while (start < root->range.end && block_index_next(index, &ahead) && ahead.block.address < root->range.end) {
		uint64_t size = block_index_class(index, ahead.block.id)->size;

		if (size < SKIPPED_BYTES)
			continue;
		if (start < ahead.block.address)
			process_memory_scan(marking->graph->memory,
			                    (struct address_range){ start, ahead.block.address }, reach_from_gaps,
			                    &scan);
		start = MAX(start, ahead.block.address + size);
	}
	if (start < root->range.end)
		process_memory_scan(marking->graph->memory, (struct address_range){ start, root->range.end },
		                    reach_from_gaps, &scan);
}

static int turn_of(const struct root *root)
{
	static const int turns[HOLDER_KIND_COUNT] = {
		[HOLDER_GLOBAL] = 0,      [HOLDER_TLS] = 1,       [HOLDER_STACK] = 2,  [HOLDER_MAPPING] = 3,
		[HOLDER_OLDER_BLOCK] = 3, [HOLDER_REGISTERS] = 2, [HOLDER_KERNEL] = 3,
	};

	return root->is_libcs ? turns[HOLDER_TLS] : turns[root->kind];
}

void marking_follow_roots(struct marking *marking, const struct root *roots, size_t count)
{
	enum { TURNS = 4 };

	for (int turn = 0; turn < TURNS; turn++) {
		for (const struct root *root = roots; root < roots + count; root++)
			if (turn_of(root) == turn)
				scan_root(marking, root);
		follow_queue(marking);
	}
}

void marking_keep(struct marking *marking, uint32_t block)
{
	marking->chain = 0;
	reach(marking, block);
	follow_queue(marking);
}

struct lost_search {
	struct marking *marking;
	uint8_t flag;
	VEC(uint32_t) pending;
	struct block_sum sum;
};

static void find_lost_target(void *context, uint32_t block)
{
	struct lost_search *search = context;
	struct marking *marking = search->marking;

	if (marking->states[block] & (REACHED | search->flag))
		return;
	marking->states[block] |= search->flag;
	search->sum.bytes += block_index_class(marking->graph->index, block)->size;
	search->sum.blocks++;
	vec_push(&search->pending, block);
}

/* Flags the block and all lost ones that it leads to. Returns the sum of those that were not flagged yet. */
static struct block_sum search_from(struct lost_search *search, uint32_t block)
{
	search->marking->states[block] |= search->flag;
	search->sum = (struct block_sum){ 0 };
	vec_push(&search->pending, block);
	while (search->pending.count > 0)
		pointer_graph_visit(search->marking->graph, search->pending.items[--search->pending.count],
		                    find_lost_target, search);
	return search->sum;
}

/*
 * A block from which the first pass starts is reached from no earlier start, though perhaps from a later one. So in
 * reverse order, each start that has not been charged yet is one that nothing else leads to.
 */
void marking_find_lost(struct marking *marking, lost_visitor *visit, void *context)
{
	struct lost_search search = { marking, .flag = SEEN };
	uint32_t count = marking->graph->index->count;

	for (uint32_t block = 0; block < count; block++) {
		if (marking->states[block] == 0) {
			marking->states[block] = STARTED_A_SEARCH;
			search_from(&search, block);
		}
	}
	search.flag = CHARGED;
	for (uint32_t block = count; block-- > 0;)
		if ((marking->states[block] & (STARTED_A_SEARCH | CHARGED)) == STARTED_A_SEARCH)
			visit(context, block, search_from(&search, block));
	vec_free(&search.pending);
}
