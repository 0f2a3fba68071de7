/* Divides a process's address space by who is known to own it, from smaps and from what the recorder has seen. */
#pragma once
#include "common/trace/resident_fact.h"
#include "recorder/resident/watch.h"

/* One anonymous mapping of the kernel's, with some resident pages. It may have merged several owners' memory. */
struct region {
	uint64_t start, end;
	uint64_t rss_bytes, shared_bytes;
	size_t first_span, span_count;
};

enum owner {
	OWNER_UNKNOWN,
	OWNER_STATIC_DATA, /* these three are told by their neighbours, and may have merged with a block */
	OWNER_TRACER_DATA,
	OWNER_STACK,
	OWNER_MAPPED,
	OWNER_TRACER,
	OWNER_HEAP,
};

/* Part of a region. Whatever its owner, live blocks may turn out to lie in it. */
struct owned_range {
	uint64_t start, end;
	enum owner owner;
	uint64_t arena;         /* of a thread heap: the address of its arena; 0 for the main one */
	uint64_t previous_heap; /* of a thread heap: where the heap below it in that arena starts, or 0 */
};

struct memory_layout {
	VEC(struct region) regions; /* both ascending */
	VEC(struct owned_range) spans;
};

/*
 * Adds to the snapshot the mappings that have a single owner and no blocks, and leaves the others in the layout.
 * Fails if the process is gone or is no longer the traced image. Destroy the layout either way.
 */
bool layout_read(struct memory_layout *layout, const struct resident_subject *subject,
                 struct resident_snapshot *snapshot, struct names *names);
void layout_destroy(struct memory_layout *layout);
