/* The trace being made: the catalog and the two ledgers, and when they are written. */
#pragma once
#include "common/protocol/ring.h"
#include "common/trace/catalog_writer.h"
#include "common/trace/samples_writer.h"
#include "recorder/allocators/entry_points.h"
#include "recorder/drain/event_sink.h"
#include "recorder/drain/regrowth.h"
#include "recorder/drain/stack_table.h"
#include "recorder/tally/tally.h"
#include "recorder/tunable_report.h"
#include "symbols/symbolizer.h"

enum { TICK_MS = 10 };

/* What a module's file says about an allocator in it. */
struct module_allocator {
	bool is_inspected, has_read_messages;
	struct linked_allocator found;
	enum allocator_family by_messages;
};

/* The file before this one in a rotating set. Threads may name its stacks until they learn of the rotation. */
struct earlier_file {
	struct catalog catalog;
	struct stack_table stacks;
	uint32_t *carried_stacks; /* by its ids; 0 until this file has it */
};

struct recording {
	struct catalog catalog;
	struct event_sink sinks[LEDGER_COUNT];
	struct stack_table stacks;
	struct trace_part part;
	struct earlier_file earlier;
	struct costs earlier_totals;
	uint64_t earlier_lost_events;
	VEC(struct module_allocator) allocators; /* by module */
	struct regrowth regrowth;
	struct tallier tallier;
	struct tunable_report tunables;
	uint64_t tick;   /* of the events being drained */
	uint64_t now_ms; /* since the file began; the owner keeps this up to date */
	uint64_t unwinder_differences;
	bool libunwind_failed;

	struct shared_control *control; /* optional */
	struct symbolizer *symbolizer;  /* optional */
	struct symbol_search search;

	struct trace_writer *writer;
	struct catalog_writer catalog_writer;
	struct samples_writer samples;
	uint64_t flushed_ms;
	size_t full_bytes;  /* so many bytes of events make a frame */
	uint64_t max_bytes; /* of the file; 0 if there is no limit */
	bool is_at_limit;   /* no more events are taken */
};

struct recording_result {
	struct costs totals;
	uint64_t lost_events;
	int write_error;
};

/* Borrows `fd`. The recording must not move. */
void recording_init(struct recording *recording, int fd, const char *command, uint64_t sample_bytes, bool with_symbols);

/* The same for the first file of a rotating set. */
void recording_init_set(struct recording *recording, int fd, const char *command, uint64_t sample_bytes,
                        bool with_symbols);

/* Finishes the file, and returns the errno of a write that failed. Call the next function then, whatever the result. */
int recording_end_file(struct recording *recording);

/* Goes on in a new file, from `shift_ms` of the last one. The caller then carries the processes and their blocks over.
 */
void recording_begin_file(struct recording *recording, int fd, uint64_t shift_ms, size_t carried_processes);

static inline uint64_t recording_run_ms(const struct recording *recording)
{
	return recording->part.start_ms + recording->now_ms;
}

/* The tick of this file in which that time of the run lies. */
static inline uint64_t recording_tick_at(const struct recording *recording, uint64_t run_ms)
{
	return (run_ms - MIN(run_ms, recording->part.start_ms)) / TICK_MS;
}

/* Writes the summary and the closing frame, and frees everything. Every process must have been ended. */
struct recording_result recording_finish(struct recording *recording);

enum process_id recording_add_process(struct recording *recording, struct process process);

/* The entry, which will be written again. */
struct process *recording_edit_process(struct recording *recording, enum process_id process);

void recording_end_process(struct recording *recording, enum process_id process, enum ending ending, uint32_t code);

static inline void recording_advance(struct recording *recording, uint64_t tick)
{
	recording->tick = MAX(recording->tick, tick);
}

void recording_mark(struct recording *recording, enum process_id process, name_id name);

/* Adds a note to the trace, and says it on stderr if it is new. */
void recording_note(struct recording *recording, enum note_level level, const char *format, ...) PRINTF_LIKE(3);

/* Keeps symbols coming, and writes what has gathered if it is time. */
void recording_maintain(struct recording *recording);
void recording_flush(struct recording *recording);

static inline void recording_flush_if_full(struct recording *recording, const struct event_sink *sink)
{
	if (unlikely(event_writer_size(&sink->events) > recording->full_bytes))
		recording_flush(recording);
}

void recording_limit_size(struct recording *recording, uint64_t max_bytes);

/* Whether one more frame of events could take the finished file past its limit. Once true, it stays so. */
bool recording_check_limit(struct recording *recording);

/* Whether so many more bytes are far from that limit. */
bool recording_has_room(struct recording *recording, uint64_t bytes);
