/* What the steps of a tally share. They are declared in the order in which tally.c runs them. */
#pragma once
#include "recorder/drain/process_stream.h"
#include "recorder/tally/merge_tree.h"

/* A private copy of a record. */
struct tally_event {
	union {
		uint64_t head;      /* as a record's first word, without RECORD_STAMPED */
		int64_t live_bytes; /* once counted: the sum of this ring's events so far */
	};
	uint32_t time; /* its stamp, from the tally's first */
	union {
		uint32_t class_id;     /* of an allocation: or DEFERRED_CLASS plus an index into `deferred` */
		uint32_t usable_bytes; /* of a free: what the allocator says, or 0 */
		uint32_t deferred;     /* of a RECORD_THREAD */
		uint32_t row;          /* once counted */
	};
};

#define DEFERRED_CLASS (UINT32_C(1) << 31)

static inline enum record_tag tally_event_tag(uint64_t head)
{
	return head & 0xff;
}

static inline uint64_t tally_event_address(uint64_t head)
{
	return head >> RECORD_OPERAND_SHIFT;
}

/* Whether it puts a block in the table or takes one out. */
static inline bool tally_event_uses_table(uint64_t head)
{
	return tally_event_tag(head) <= RECORD_FREE_BEGIN;
}

/* A copy of such an event, among the others of its shard. */
struct table_access {
	uint64_t head;
	union {
		uint32_t time;
		uint32_t born_tick; /* once matched */
	};
	uint32_t class_id; /* once matched: of the block that was at the address, or NO_CLASS */
};

enum { ACCESSES_PER_CACHE_LINE = 64 / sizeof(struct table_access) };

/* Work for the main thread, since it changes the catalog: a sized record, or the first allocation of a class. */
struct deferred_record {
	struct record record;
	uint32_t event;
	uint64_t stack_hash, size; /* of an allocation */
	uint32_t result;           /* its class; of a sized record, the ring's thread afterwards */
};

/* Events that the trace need not tell apart. */
struct tally_row {
	uint64_t kind; /* see tally_kind() */
	uint32_t class_id;
	uint32_t count, count_to_peak;
};

/* A free that the shim did not see, just before this event. */
struct missed_free {
	uint32_t event, row;
};

struct regrowth_count {
	uint32_t older, newer, count;
};

struct class_change {
	uint32_t class_id;
	struct block_counts counts;
};

/* What a ring adds to one side of the peak. */
struct tally_side {
	struct encoded_rows rows;
	VEC(struct class_change) changes;
};

enum { SIDE_TO_PEAK, SIDE_AFTER_PEAK, SIDE_COUNT };

struct ring_tally {
	struct process_tally *process;
	struct ring_state *state;
	enum thread_id first_thread;
	struct last_blocks last_blocks; /* as they were before the deferred records */

	VEC(struct tally_event) events;
	bool is_full;            /* and so the tally ends, although it could go on */
	VEC(uint32_t) positions; /* in the ring, after each event */
	VEC(struct deferred_record) deferred;
	VEC(struct table_access) accesses;
	uint32_t shard_starts[BLOCK_SHARDS + 1];

	VEC(struct tally_row) rows; /* row 0 is for events that change nothing */
	VEC(struct missed_free) missed_frees;
	VEC(uint32_t) older_frees; /* their usable bytes */
	VEC(struct regrowth_count) regrowth;
	VEC(struct address_range) recent_frees;
	struct idmap numbers, regrowth_numbers; /* each step has its own use for the first */

	struct tally_side sides[SIDE_COUNT];
	int64_t frees_by_age[HISTOGRAM_BUCKETS];
};

/* The moment after one event. */
struct tally_peak {
	int64_t rise; /* above the live bytes at the start; 0 if there is no such moment */
	uint32_t time, ring, event;
};

enum { PEAK_SEARCHES = 32 };

struct process_tally {
	struct process_stream *stream;
	struct ring_tally *rings;
	size_t ring_count, event_count;
	uint64_t last_tick;
	uint64_t first_stamp;
	_Atomic uint64_t last_stamp; /* falls as rings are found to have a record that must keep its place */
	uint32_t end_time;           /* after the last event */
	int64_t net_bytes;
	struct tally_peak candidates[PEAK_SEARCHES], peak;
	bool may_go_on;
};

/* decode.c: copies records and looks up their classes. It changes nothing else, so the tally may still be dropped. */
void tally_decode(struct ring_tally *ring);

/* How many of the ring's events come before this time. */
size_t tally_events_before(const struct ring_tally *ring, uint64_t time);

/* deferred.c, on the main thread. False, with the cause in the stream, at an impossible record. */
bool tally_apply_deferred(struct process_tally *process);

/* match.c: finds the block that each free frees. */
void tally_sort_by_shard(struct ring_tally *ring);
void tally_match(struct process_tally *process, unsigned shard);

/* count.c: follows one thread, for its temporaries and reallocs. */
void tally_count(struct ring_tally *ring);

/* peak.c: searches one of `parts` equal stretches of time. */
struct tally_peak tally_find_peak(const struct process_tally *process, unsigned part, unsigned parts);

/* encode.c */
void tally_encode(struct ring_tally *ring);
