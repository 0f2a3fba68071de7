#include "recorder/leaks/holders.h"

enum {
	MAX_CHAINS = 1 << 17,
	MAX_GLOBAL_CHAINS = 1 << 15, /* past it, the pointers of a large table share a chain with their neighbours */
	SHARED_GLOBAL_BYTES = 4096,
	MAX_HOLDINGS = 1 << 18,
	MIN_STACK_SHARE = 1000, /* one part in so many of the live bytes */
	MAX_STACKS = 256,
	ROWS_PER_STACK = 4,
};

static uint32_t chain_number(struct holders *holders, uint64_t key, struct chain chain)
{
	vec_extend(&holders->chains, 1);
	return vec_item_for(&holders->chains, &holders->chain_numbers, key, chain) - holders->chains.items;
}

uint32_t holders_begin_chain(struct holders *holders, const struct root *root, uint64_t address)
{
	uint64_t place = root->kind != HOLDER_GLOBAL                 ? 0
	                 : holders->chains.count < MAX_GLOBAL_CHAINS ? address
	                                                             : address / SHARED_GLOBAL_BYTES;
	uint64_t key =
		hash_word(hash_word(hash_word(hash_word(1, root->kind), root->tid), root->mapping_stack), root->name);

	return chain_number(holders, hash_word(key, place), (struct chain){ root, .address = address });
}

/* A list or a tree leads through one stack again and again, so a chain ends before the first such block. */
static uint32_t chain_before(const struct holders *holders, uint32_t chain, enum stack_id stack)
{
	for (uint32_t link = chain; holders->chains.items[link].length > 0; link = holders->chains.items[link].parent)
		if (holders->chains.items[link].stack == stack && !holders->chains.items[link].is_cut)
			return holders->chains.items[link].parent;
	return chain;
}

static uint32_t extend(struct holders *holders, uint32_t parent, enum stack_id stack)
{
	struct chain chain = holders->chains.items[parent];

	if (chain.is_cut || holders->chains.count >= MAX_CHAINS)
		return chain.is_cut ? parent : 0;
	chain.is_cut = chain.length == LIMIT_HOLDER_PATH;
	chain.parent = parent;
	chain.stack = chain.is_cut ? EMPTY_STACK : stack;
	chain.length++;
	return chain_number(holders, hash_word(hash_word(0, parent), chain.stack), chain);
}

uint32_t holders_add(struct holders *holders, uint32_t chain, const struct allocation_class *block, bool has_targets)
{
	if (chain == 0)
		return 0;
	if (chain != holders->last_chain || holders->holdings.items[holders->last_holding].stack != block->stack) {
		struct holding none = { block->stack, .chain = chain_before(holders, chain, block->stack) };
		uint64_t key = (uint64_t)none.chain << 32 | none.stack;

		if (holders->holdings.count >= MAX_HOLDINGS && idmap_get(&holders->holding_numbers, key) == 0)
			return chain;

		struct holding *holding = vec_item_for(&holders->holdings, &holders->holding_numbers, key, none);

		holders->last_holding = holding - holders->holdings.items;
		holders->last_chain = chain;
	}

	struct holding *holding = &holders->holdings.items[holders->last_holding];

	holding->sum.bytes += block->size;
	holding->sum.blocks++;
	if (has_targets && holding->onward_chain == 0)
		holding->onward_chain = extend(holders, holding->chain, holding->stack);
	return holding->onward_chain;
}

/* 0 if the module is on no stack, so that the trace does not have it. */
static uint32_t frame_of_global(struct process_stream *stream, const struct root *root, uint64_t address)
{
	vec_for(module, &stream->modules)
		if (module->announced && !module->is_shim && module->module != 0 && module->bias == root->module_bias)
			return stack_table_frame(stream->recording, module, address);
	return 0;
}

static struct holder_row row_of(const struct holders *holders, struct process_stream *stream,
                                const struct holding *holding, uint64_t last_address)
{
	const struct chain *chain = &holders->chains.items[holding->chain];
	const struct root *root = chain->root;
	struct holder_row row = {
		.stack = holding->stack,
		.held = holding->sum,
		.kind = root->kind,
		.tid = root->tid,
		.name = root->name,
		.mapping_stack = root->mapping_stack,
		.path_length = chain->length - chain->is_cut,
		.is_path_cut = chain->is_cut,
	};

	if (root->kind == HOLDER_GLOBAL) {
		row.first_frame = frame_of_global(stream, root, chain->address);
		row.last_frame = frame_of_global(stream, root, last_address ?: chain->address);
	}
	for (; chain->length > 0; chain = &holders->chains.items[chain->parent])
		if (!chain->is_cut)
			row.path[chain->length - 1] = chain->stack;
	return row;
}

/* The rest may be the many pointers of one table, so those of one module become a row with a first and last address. */
static void add_rest(const struct holders *holders, struct process_stream *stream, const struct holding *rest,
                     const struct holding *end)
{
	const struct root *root = holders->chains.items[rest->chain].root;
	struct holding sum = { rest->stack, .chain = rest->chain };
	uint64_t first_address = UINT64_MAX, last_address = 0;

	for (; rest < end; rest++) {
		const struct chain *chain = &holders->chains.items[rest->chain];

		if (chain->root->kind != root->kind || chain->root->name != root->name ||
		    chain->root->tid != root->tid || chain->root->mapping_stack != root->mapping_stack)
			continue;
		sum.sum.bytes += rest->sum.bytes;
		sum.sum.blocks += rest->sum.blocks;
		first_address = MIN(first_address, chain->address);
		last_address = MAX(last_address, chain->address);
	}

	struct holder_row row = row_of(holders, stream, &sum, last_address);

	if (root->kind == HOLDER_GLOBAL)
		row.first_frame = frame_of_global(stream, root, first_address);
	vec_push(&stream->recording->catalog.leaks.holders, row);
}

static int by_stack_and_bytes(const void *left, const void *right)
{
	const struct holding *a = left, *b = right;

	return COMPARE(a->stack, b->stack) ?: COMPARE(b->sum.bytes, a->sum.bytes) ?: COMPARE(a->chain, b->chain);
}

struct stack_holdings {
	uint64_t bytes;
	const struct holding *first, *end;
};

static int by_bytes(const void *left, const void *right)
{
	const struct stack_holdings *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->first, b->first);
}

void holders_finish(struct holders *holders, struct process_stream *stream, uint64_t live_bytes)
{
	AUTO_FREE VEC(struct stack_holdings) stacks = { 0 };

	vec_sort(&holders->holdings, by_stack_and_bytes);
	vec_for(holding, &holders->holdings) {
		if (stacks.count == 0 || vec_last(&stacks)->first->stack != holding->stack)
			vec_push(&stacks, (struct stack_holdings){ .first = holding });
		vec_last(&stacks)->bytes += holding->sum.bytes;
		vec_last(&stacks)->end = holding + 1;
	}
	vec_sort(&stacks, by_bytes);
	stacks.count = MIN(stacks.count, (size_t)MAX_STACKS);
	vec_for(stack, &stacks) {
		const struct holding *next = stack->first;

		if (stack->bytes < live_bytes / MIN_STACK_SHARE)
			break;
		for (; next < stack->end && next < stack->first + ROWS_PER_STACK; next++)
			vec_push(&stream->recording->catalog.leaks.holders, row_of(holders, stream, next, 0));
		if (next < stack->end)
			add_rest(holders, stream, next, stack->end);
	}
	holders_destroy(holders);
}

void holders_destroy(struct holders *holders)
{
	vec_free(&holders->chains);
	vec_free(&holders->holdings);
	idmap_destroy(&holders->chain_numbers);
	idmap_destroy(&holders->holding_numbers);
}
