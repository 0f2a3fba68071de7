/* The rows in which a trace stores events whose order it has given up: a class, a kind of event, and how many. */
#pragma once
#include "common/base/bytes.h"

enum { TALLY_ALLOCATION = 0 };

static inline uint64_t tally_kind_of_free(uint32_t age_ticks, bool is_temporary)
{
	return 1 + 2 * (uint64_t)age_ticks + is_temporary;
}

static inline uint32_t tally_kind_age(uint64_t kind)
{
	return (kind - 1) / 2;
}

static inline bool tally_kind_is_temporary(uint64_t kind)
{
	return kind != TALLY_ALLOCATION && kind % 2 == 0;
}

struct block_counts {
	uint64_t allocations, frees, temporary;
};

static inline void block_counts_add(struct block_counts *counts, uint64_t kind, uint64_t count)
{
	*(kind == TALLY_ALLOCATION ? &counts->allocations : &counts->frees) += count;
	counts->temporary += tally_kind_is_temporary(kind) ? count : 0;
}

/* Rows in ascending order of class and kind, as the trace has them. Zeroed, it is empty. */
struct encoded_rows {
	buffer classes, kinds, counts;
	size_t count;
	uint32_t last_class;
	uint64_t last_kind;
};

static inline void encoded_rows_add(struct encoded_rows *rows, uint32_t class_id, uint64_t kind, uint32_t count)
{
	buffer_varint(&rows->classes, class_id - rows->last_class);
	buffer_varint(&rows->kinds, kind - (class_id == rows->last_class ? rows->last_kind : 0));
	buffer_varint(&rows->counts, count);
	rows->last_class = class_id;
	rows->last_kind = kind;
	rows->count++;
}

static inline void encoded_rows_clear(struct encoded_rows *rows)
{
	rows->classes.count = rows->kinds.count = rows->counts.count = rows->count = 0;
	rows->last_kind = rows->last_class = 0;
}

static inline void encoded_rows_destroy(struct encoded_rows *rows)
{
	vec_free(&rows->classes);
	vec_free(&rows->kinds);
	vec_free(&rows->counts);
}
