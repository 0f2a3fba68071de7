/* One process's events: its shared memory, and what the recorder remembers between its records. */
#pragma once
#include "common/protocol/protocol.h"
#include "recorder/drain/generated_code.h"
#include "recorder/drain/last_blocks.h"
#include "recorder/drain/mapped_ranges.h"
#include "recorder/drain/ring_reader.h"
#include "recorder/drain/turnover.h"
#include "recorder/recording.h"
#include "recorder/resident/watch.h"

#define NO_THREAD MAX_THREAD_ID

/* A ring, and the thread that has it now. */
struct ring_state {
	struct ring_reader reader;
	struct ring_state *first; /* the thread's first ring, which keeps the last addresses for all of them */
	enum thread_id thread;
	struct last_blocks last_blocks;
	uint64_t last_mapping;
	uint64_t next_freed_bytes; /* from RECORD_FREED_SIZE */
	uint64_t stack_address;
	uint64_t next_stamp;
	uint64_t deferred_stamp; /* of a record that was too new for the last round */
	VEC(struct block) pending_frees;
	pending_unmaps pending_unmaps;
	char *started_program;     /* by an exec that has not been seen to fail, or NULL */
	bool is_replacing_process; /* that exec is the process's own */
};

/* Sets a block aside while a realloc runs. False if the ring has too many such blocks. */
bool ring_state_begin_free(struct ring_state *ring, struct block block);

/* Takes it back. False if there is none at this address. */
bool ring_state_end_free(struct ring_state *ring, uint64_t address, struct block *block);

enum { RECENT_FREES = 4096 };

enum patching { PATCHING_NONE, PATCHING_WANTED, PATCHING_DONE, PATCHING_FAILED };

struct stream_module {
	uint64_t key_offset, bias, mapped_address;
	uint32_t module; /* in the catalog */
	uint32_t unloads;
	bool announced, is_shim, is_executable;
	bool may_hide_allocator, was_running; /* the second: before it was patched */
	enum patching patching;
};

struct process_stream {
	struct recording *recording;
	enum process_id process;
	pid_t pid;

	struct process_header *header;
	void *next_ring_page;
	size_t ring_stride, max_rings;
	bool use_counter;
	VEC(struct ring_state *) rings;
	VEC(struct ring_state *) due; /* those with records in this round, as a heap by stamp */
	uint64_t round_limit;         /* this round takes the records with lower stamps */
	uint64_t busy_until_tick;     /* of the run */
	bool was_tallied;             /* so `due` is out of date */

	struct block_table blocks;
	struct idmap survivors; /* of the garbage collection that is being reported */
	struct older_frees older_frees;
	VEC(struct address_range) recent_frees; /* unless it is seen from its start: memory that is in no older block */
	size_t free_count;
	struct mapped_ranges ranges;
	VEC(struct stream_module) modules;
	struct stream_module no_module;
	struct generated_code generated_code;
	VEC(struct address_range) own_memory;

	uint64_t record_count;
	const char *corruption; /* why it can be read no further, or NULL */
	bool announced_exit, stopped, has_paused;
	bool is_seen_from_start; /* not attached to, delayed or forked */
	bool has_unseen_calls;   /* some calls to its allocator pass the hooks by */
	struct exit_record exit;
	const struct ring_state *exiting_ring;
};

/*
 * Creates the rings file and returns its descriptor, for the welcome, whose fields about the rings it fills in.
 * Returns -1 with errno set on failure. Close the stream either way.
 */
int process_stream_open(struct process_stream *stream, struct recording *recording, struct welcome *welcome);
void process_stream_close(struct process_stream *stream);

/* Maps the rings that the process has taken since the last call. */
bool process_stream_map_rings(struct process_stream *stream);

/* Whether its records are still taken. */
static inline bool process_stream_is_open(const struct process_stream *stream)
{
	return !stream->corruption && !stream->stopped && !stream->recording->is_at_limit;
}

void process_stream_remember_free(struct process_stream *stream, struct address_range freed);

/* In the heap ledger. */
uint64_t process_stream_live_bytes(const struct process_stream *stream);

/* Notes the cause and returns false. */
bool process_stream_reject(struct process_stream *stream, const char *cause);

/* The catalog's id of a stack that the process has sent. */
bool process_stream_find_stack(struct process_stream *stream, uint64_t hash, enum stack_id *stack);

/* A block from an earlier file has a tick below 0, which has wrapped around. */
static inline uint64_t block_age_ms(const struct block *block, const struct recording *recording)
{
	return (uint64_t)(uint32_t)(recording->now_ms / TICK_MS - block->tick) * TICK_MS + recording->now_ms % TICK_MS;
}

/* Marks change the owner, so that blocks allocated before and after one are of different classes. */
static inline uint64_t ring_state_owner(const struct ring_state *ring, const struct recording *recording)
{
	return hash_word(recording->catalog.marks.count << 32, ring->thread);
}
