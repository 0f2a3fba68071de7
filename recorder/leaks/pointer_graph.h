/*
 * Which blocks each block points to. A read of another process takes a microsecond, so the small blocks are read in
 * one sweep and their pointers kept, at a few bytes each. A large block is read when it is asked about.
 */
#pragma once
#include "common/base/bytes.h"
#include "recorder/leaks/block_index.h"
#include "recorder/leaks/process_memory.h"

struct pointer_graph {
	struct block_index *index;
	struct process_memory *memory;
	buffer lists;        /* for each block, the bytes of its list, then each target as a difference */
	VEC(size_t) offsets; /* of every few lists */
};

void pointer_graph_build(struct pointer_graph *graph, struct block_index *index, struct process_memory *memory);
void pointer_graph_destroy(struct pointer_graph *graph);

/* Starts the reads that the next two need, so that they overlap with each other and with the caller's. */
void pointer_graph_prefetch(const struct pointer_graph *graph, uint32_t block);

/* It may be true of a block that points nowhere. */
bool pointer_graph_has_targets(const struct pointer_graph *graph, uint32_t block);

typedef void target_visitor(void *context, uint32_t target);

/* A target may come more than once. */
void pointer_graph_visit(const struct pointer_graph *graph, uint32_t block, target_visitor *visit, void *context);
