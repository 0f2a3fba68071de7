/* One process as a source of events: its shared memory, and what the recorder remembers between its records. */
#pragma once
#include "common/protocol/protocol.h"
#include "recorder/drain/block_table.h"
#include "recorder/drain/mapped_ranges.h"
#include "recorder/drain/ring_reader.h"
#include "recorder/recording.h"
#include "recorder/resident.h"

#define NO_THREAD UINT32_MAX

/* A ring, and the thread that has it now. */
struct lane {
	struct ring_reader reader;
	struct lane *first; /* the thread's first lane, which keeps the last allocations for all of them */
	uint32_t thread;
	uint64_t last_block, last_mapping; /* addresses; 0 once freed */
	uint64_t stack_address;
	uint64_t next_stamp;
	uint64_t deferred_stamp; /* of a record that was too new for the last round */
	VEC(struct block) parked_blocks;
	parked_ranges parked_ranges;
};

struct source_module {
	uint64_t key_offset, bias;
	uint32_t module; /* in the catalog */
	bool announced, is_shim;
};

struct source {
	struct recording *recording;
	uint32_t process;
	pid_t pid;

	struct process_header *header;
	void *frontier;
	size_t ring_stride, max_rings;
	bool use_tsc;
	VEC(struct lane *) lanes;
	VEC(struct lane *) due; /* those with records in this round, as a heap by stamp */
	uint64_t horizon;

	struct block_table blocks;
	struct mapped_ranges ranges;
	VEC(struct source_module) modules;
	VEC(struct address_range) own_memory;

	uint64_t record_count;
	const char *corruption; /* why it can be read no further, or NULL */
	bool announced_exit, stopped, has_paused;
	int exit_status;
};

/*
 * Creates the rings file and returns its descriptor, for the welcome, whose fields about the rings it fills in.
 * Returns -1 with errno set on failure. Close the source either way.
 */
int source_open(struct source *source, struct recording *recording, struct welcome *welcome);
void source_close(struct source *source);

/* Maps the rings that the process has taken since the last call. */
bool source_find_lanes(struct source *source);

/* In the heap ledger. */
uint64_t source_live_bytes(const struct source *source);

/* Notes the cause and returns false. */
bool source_reject(struct source *source, const char *cause);

/* The catalog's id of a stack that the process has sent. */
bool source_stack_of(struct source *source, uint64_t hash, uint32_t *stack);

/* Marks change the owner, so that blocks allocated before and after one are of different kinds. */
static inline uint64_t lane_owner(const struct lane *lane, const struct recording *recording)
{
	return hash_word(recording->catalog.marks.count << 32, lane->thread);
}
