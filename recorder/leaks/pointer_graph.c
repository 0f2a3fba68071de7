#include "recorder/leaks/pointer_graph.h"

enum { LISTS_PER_OFFSET = 8, LARGE_BYTES = 2048, MAX_GAP_BYTES = 16384, EXPECTED_LIST_BYTES = 12 };

static bool is_large(const struct block_index *index, uint32_t block)
{
	return block_index_class(index, block)->size >= LARGE_BYTES;
}

/* Reads from this block on, as far as small blocks follow closely. Returns where the window ends. */
static uint64_t read_window(const struct pointer_graph *graph, const struct block_cursor *at)
{
	const struct index_page *page = &graph->index->pages.items[at->page], *last = vec_last(&graph->index->pages);
	uint64_t start = at->block.address, limit = start + MEMORY_WINDOW_BYTES;

	while (page < last && page[1].address < limit && page[1].address - page->address <= MAX_GAP_BYTES)
		page++;

	uint64_t end = MIN(page->address + INDEX_PAGE_BYTES + LARGE_BYTES + sizeof(uint64_t), limit);

	process_memory_read(graph->memory, start, graph->memory->window, end - start);
	block_index_prefetch(graph->index, graph->memory->window, (end - start) / sizeof(uint64_t));
	return end;
}

static void list_targets(struct block_index *index, uint32_t block, const uint64_t *words, size_t count, buffer *list)
{
	uint32_t last = block;

	for (size_t i = 0; i < count; i++) {
		uint32_t target = block_index_target(index, words[i]);

		if (target == NO_BLOCK || target == last || target == block)
			continue;
		buffer_signed(list, (int64_t)target - last);
		last = target;
	}
}

void pointer_graph_build(struct pointer_graph *graph, struct block_index *index, struct process_memory *memory)
{
	struct block_cursor next = { 0 };
	struct address_range window = { 0 };
	AUTO_FREE buffer list = { 0 };

	*graph = (struct pointer_graph){ index, .memory = memory };
	vec_reserve(&graph->lists, (size_t)index->count * EXPECTED_LIST_BYTES);
	vec_reserve(&graph->offsets, index->count / LISTS_PER_OFFSET + 1);
	prefer_huge_pages(graph->lists.items, graph->lists.capacity);
	prefer_huge_pages(graph->offsets.items, graph->offsets.capacity * sizeof(*graph->offsets.items));
	for (bool has_more = block_index_next(index, &next); has_more;) {
		struct block_cursor at = next;
		uint64_t start = at.block.address, end = start + block_index_usable_size(index, at.block.id);

		has_more = block_index_next(index, &next);
		end = has_more ? MIN(end, next.block.address) : end;
		list.count = 0;
		if (!is_large(index, at.block.id) && !memory->is_late) {
			if (end > window.end)
				window = (struct address_range){ start, read_window(graph, &at) };
			list_targets(index, at.block.id, memory->window + (start - window.start) / sizeof(uint64_t),
			             (end - start) / sizeof(uint64_t), &list);
		}
		if (at.block.id % LISTS_PER_OFFSET == 0)
			vec_push(&graph->offsets, graph->lists.count);
		buffer_varint(&graph->lists, list.count);
		if (list.count > 0)
			buffer_bytes(&graph->lists, list.items, list.count);
	}
}

void pointer_graph_destroy(struct pointer_graph *graph)
{
	vec_free(&graph->lists);
	vec_free(&graph->offsets);
}

static struct cursor list_of(const struct pointer_graph *graph, uint32_t block)
{
	struct cursor in = cursor_over(graph->lists.items, graph->lists.count);

	in.next += graph->offsets.items[block / LISTS_PER_OFFSET];
	for (unsigned skipped = 0;; skipped++) {
		size_t bytes = cursor_varint(&in);

		if (skipped == block % LISTS_PER_OFFSET)
			return cursor_over(in.next, bytes);
		in.next += bytes;
	}
}

void pointer_graph_prefetch(const struct pointer_graph *graph, uint32_t block)
{
	__builtin_prefetch(&graph->index->class_ids[block]);
	__builtin_prefetch(&graph->offsets.items[block / LISTS_PER_OFFSET]);
}

bool pointer_graph_has_targets(const struct pointer_graph *graph, uint32_t block)
{
	struct cursor list = list_of(graph, block);

	return cursor_left(&list) > 0 || is_large(graph->index, block);
}

struct large_visit {
	struct block_index *index;
	target_visitor *visit;
	void *context;
};

static void visit_words(void *context, uint64_t address UNUSED, const uint64_t *words, size_t count)
{
	const struct large_visit *large = context;

	for (size_t i = 0; i < count; i++) {
		uint32_t target = block_index_target(large->index, words[i]);

		if (target != NO_BLOCK)
			large->visit(large->context, target);
	}
}

void pointer_graph_visit(const struct pointer_graph *graph, uint32_t block, target_visitor *visit, void *context)
{
	struct block_index *index = graph->index;
	struct cursor list = list_of(graph, block);

	for (uint32_t target = block; cursor_left(&list) > 0;)
		visit(context, target += (uint32_t)cursor_signed(&list));
	if (!is_large(index, block))
		return;

	uint64_t start = block_index_address(index, block), end = start + block_index_usable_size(index, block);

	if (block + 1 < index->count)
		end = MIN(end, block_index_address(index, block + 1));
	process_memory_scan(graph->memory, (struct address_range){ start, end }, visit_words,
	                    &(struct large_visit){ index, visit, context });
}
