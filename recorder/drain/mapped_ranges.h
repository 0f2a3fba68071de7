/* One process's live mappings of anonymous and shared memory, which can be cut into pieces. */
#pragma once
#include "common/base/memory.h"

struct mapping {
	uint32_t class_id; /* NO_CLASS: it is the allocator's, and in no ledger */
	uint32_t tick;
	uint32_t pieces;
};

struct piece {
	uint64_t start, end;
	struct mapping *mapping; /* shared by its pieces, and freed with the last */
};

typedef VEC(struct piece) piece_list;

/* Zeroed, it is empty. */
struct mapped_ranges {
	void *tree;
};

/* The pieces that each unfinished unmap of one thread has taken out, innermost last. */
typedef VEC(piece_list) pending_unmaps;

/* The range must be free. */
void mapped_ranges_insert(struct mapped_ranges *ranges, struct piece piece);

/* Moves all that lies in [start, end) to `taken`, cutting pieces that reach beyond. */
void mapped_ranges_take(struct mapped_ranges *ranges, uint64_t start, uint64_t end, piece_list *taken);

/* The size of the piece that starts there, or 0. */
uint64_t mapped_ranges_bytes_from(const struct mapped_ranges *ranges, uint64_t start);

/* By ascending address. The ranges still own the mappings. */
void mapped_ranges_list(const struct mapped_ranges *ranges, piece_list *list);

/* Returns whether it was the mapping's last piece. */
bool piece_drop(const struct piece *piece);

void mapped_ranges_destroy(struct mapped_ranges *ranges);
void pending_unmaps_destroy(pending_unmaps *pending);
